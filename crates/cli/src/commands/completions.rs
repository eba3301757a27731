use crate::{Arguments, failure::Outcome, output::Output};
use clap::CommandFactory;
use clap_complete::Shell;

/// Print a script that completes these commands in a shell
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "soapbox", &mut script);
        out.result(&*String::from_utf8_lossy(&script), |script| out.document(script))
    }
}
