use crate::contract_args::ContractOptions;
use crate::failure::{Failure, Outcome};
use crate::output::Output;
use soapbox_contract::diff;

/// Say what a new version of an operation changes, and whom that breaks. The status is 1 if it breaks anyone
#[derive(Debug, clap::Args)]
pub(super) struct Diff {
    /// The contract as it was: a file or a URL
    old: String,
    /// The contract as it is to be
    new: String,
    #[command(flatten)]
    options: ContractOptions,
}

impl Diff {
    pub(super) fn run(self, out: Output) -> Outcome {
        let [old, new] = [&self.old, &self.new].map(|entry| super::interface(entry, &self.options));
        let diff = diff(&old?, &new?)?;
        out.result(&diff, |diff| {
            diff.changes.iter().try_for_each(|change| out.line(change))?;
            let breaking = diff.changes.iter().filter(|change| change.is_breaking()).count();
            out.line(match (breaking, diff.changes.len()) {
                (_, 0) => "compatible: the messages are the same".to_owned(),
                (0, _) => "compatible".to_owned(),
                (_, all) => format!("breaking changes: {breaking} of {all}"),
            })
        })?;
        if diff.compatible { Ok(()) } else { Err(Failure::Reported) }
    }
}
