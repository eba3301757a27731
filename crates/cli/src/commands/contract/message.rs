//! The commands that check, make and convert messages.

use crate::contract_args::{ContractArgs, ContractOptions};
use crate::failure::{Failure, Outcome};
use crate::{input, output::Output};
use serde_json::json;
use soapbox_contract::{Interface, Limits, decode};
use soapbox_protocol::ErrorCode;
use std::path::Path;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Xml,
    Json,
}

/// A contract and a message. The parser cannot skip an optional first argument when flags may follow it.
#[derive(Debug, clap::Args)]
struct Files {
    /// The contract: a file or a URL. Leave it out with --xsd
    #[arg(value_name = "WSDL")]
    first: String,
    /// The message: an envelope, a bare body or JSON; - for standard input
    #[arg(value_name = "FILE", required_unless_present = "xsd", conflicts_with = "xsd")]
    second: Option<String>,
    /// In place of a WSDL, a schema: a file or a URL
    #[arg(long, value_name = "FILE", requires = "element")]
    xsd: Option<String>,
    #[command(flatten)]
    options: ContractOptions,
}

impl Files {
    fn interface(&self) -> Outcome<Interface> {
        super::interface(self.xsd.as_ref().unwrap_or(&self.first), &self.options)
    }

    fn message(&self) -> &Path {
        Path::new(self.second.as_ref().unwrap_or(&self.first))
    }
}

/// Check a message against an operation, as the broker would. The status is 1 if it is invalid
#[derive(Debug, clap::Args)]
pub(super) struct Validate {
    #[command(flatten)]
    files: Files,
    /// Check it as the operation's reply
    #[arg(long)]
    reply: bool,
}

impl Validate {
    pub(super) fn run(self, out: Output) -> Outcome {
        let mut schema = self.files.interface()?.compile()?;
        let bytes = input::read(self.files.message(), Limits::default().message_bytes)?;
        let checked = decode(&bytes, None)
            .and_then(|text| if self.reply { schema.check_reply(&text) } else { schema.check(&text, &[]) });
        let errors = checked.map_or_else(|rejection| rejection.problems, |checked| checked.problems);
        let valid = errors.is_empty();
        out.result(&json!({"valid": valid, "errors": errors, "warnings": schema.warnings()}), |_| {
            schema.warnings().iter().for_each(|warning| out.warn(warning));
            errors.iter().try_for_each(|error| out.line(error))?;
            out.line(format!("{} is {}", input::name(self.files.message()), if valid { "valid" } else { "not valid" }))
        })?;
        if valid { Ok(()) } else { Err(Failure::Reported) }
    }
}

/// Print a valid message for an operation
#[derive(Debug, clap::Args)]
pub(super) struct Sample {
    #[command(flatten)]
    contract: ContractArgs,
    /// XML by default, and JSON with --json
    #[arg(long)]
    format: Option<Format>,
    /// Vary the counts, choices and values. The same seed gives the same message
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl Sample {
    pub(super) fn run(self, out: Output) -> Outcome {
        let mut schema = self.contract.interface()?.compile()?;
        let xml = match self.seed {
            Some(seed) => schema.random_sample(seed)?,
            None => schema.sample()?,
        };
        match self.format.unwrap_or(if out.is_json() { Format::Json } else { Format::Xml }) {
            Format::Xml => super::print_text(out, &xml),
            Format::Json => out.document(&schema.interface().to_indented_json(&xml)?),
        }
    }
}

/// Print a message as XML or as JSON. One that is invalid is converted too, with warnings
#[derive(Debug, clap::Args)]
pub(super) struct Convert {
    #[command(flatten)]
    files: Files,
    /// The form to print
    #[arg(long)]
    to: Format,
}

impl Convert {
    pub(super) fn run(self, out: Output) -> Outcome {
        let (interface, path) = (self.files.interface()?, self.files.message());
        let text = input::read_text(path, Limits::default().message_bytes)?;
        let message = match interface.compile() {
            Ok(mut schema) => schema.check(&text, &[]).map(|checked| {
                checked.problems.iter().for_each(|problem| out.warn(problem));
                checked.message
            }),
            Err(uncheckable) => {
                out.warn(uncheckable);
                interface.unwrap(&text, &[])
            }
        };
        let unreadable = |why| Failure::new(ErrorCode::InvalidMessage, format!("{}: {why}", input::name(path)));
        let body = message.map_err(unreadable)?.body;
        match self.to {
            Format::Json => out.document(&interface.to_indented_json(&body)?),
            Format::Xml if soapbox_contract::is_json(&text) => {
                super::print_text(out, &interface.to_indented_xml(&text)?)
            }
            Format::Xml => super::print_text(out, &body),
        }
    }
}
