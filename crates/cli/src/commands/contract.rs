mod describe;
mod diff;
mod inspect;
mod message;

use crate::{contract_args::ContractOptions, failure::Outcome, output::Output};
use soapbox_contract::{Contract, Interface, Limits};

/// Read a WSDL, and check, make and convert its messages. None of this needs a node
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    Inspect(inspect::Inspect),
    Validate(message::Validate),
    Sample(message::Sample),
    Convert(message::Convert),
    Schema(describe::JsonSchema),
    Rust(describe::Rust),
    Diff(diff::Diff),
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        match self.verb {
            Verb::Inspect(verb) => verb.run(out),
            Verb::Validate(verb) => verb.run(out),
            Verb::Sample(verb) => verb.run(out),
            Verb::Convert(verb) => verb.run(out),
            Verb::Schema(verb) => verb.run(out),
            Verb::Rust(verb) => verb.run(out),
            Verb::Diff(verb) => verb.run(out),
        }
    }
}

/// The chosen operation of the contract at `entry`.
fn interface(entry: &str, options: &ContractOptions) -> Outcome<Interface> {
    Ok(Contract::read(options.bundle(entry)?, Limits::default())?.interface(options.operation.as_deref())?)
}

/// Prints text that is not JSON: as it is, or with `--json` as one string.
fn print_text(out: Output, text: &str) -> Outcome {
    out.result(text, |text| out.document(text))
}
