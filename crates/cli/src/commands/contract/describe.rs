use crate::{contract_args::ContractArgs, failure::Outcome, output::Output};

/// Print a JSON Schema for the JSON form of an operation's message
#[derive(Debug, clap::Args)]
pub(super) struct JsonSchema {
    #[command(flatten)]
    contract: ContractArgs,
}

impl JsonSchema {
    pub(super) fn run(self, out: Output) -> Outcome {
        out.result(&self.contract.interface()?.json_schema()?, |schema| out.document(&format!("{schema:#}")))
    }
}

/// Print a Rust module: serde types for an operation's message, and a trait for its subscribers
#[derive(Debug, clap::Args)]
pub(super) struct Rust {
    #[command(flatten)]
    contract: ContractArgs,
    /// Leave out the trait, for a program that does not use the subscriber SDK
    #[arg(long)]
    types_only: bool,
}

impl Rust {
    pub(super) fn run(self, out: Output) -> Outcome {
        let interface = self.contract.interface()?;
        super::print_text(out, &if self.types_only { interface.rust_types() } else { interface.rust() }?)
    }
}
