use super::{assignments, number, scores};
use crate::failure::{Failure, Outcome};
use crate::{contract_args::ContractOptions, input, limits, output::Output, units};
use soapbox_protocol::registry::{File, RegisterService};
use soapbox_protocol::{Client, Name};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Put a service in the catalog, in place of all that was registered under its name
#[derive(Debug, clap::Args)]
#[command(mut_arg("operation", |it| it.help("The operation that performs the task")))]
#[command(mut_arg("element", |it| it.requires("wsdl")), mut_arg("locations", |it| it.requires("wsdl")))]
pub(super) struct Args {
    /// The service: 1-64 of A-Z, a-z, 0-9, _ and -
    name: Name,
    /// The task that it performs
    #[arg(long)]
    task: Option<Name>,
    /// Its value for one of the task's features; give one for each
    #[arg(long = "feature", value_name = "NAME=VALUE")]
    values: Vec<String>,
    /// Where it takes HTTP
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// Its contract: a file, a URL, or - for standard input
    #[arg(long, value_name = "FILE")]
    wsdl: Option<String>,
    #[command(flatten)]
    contract: ContractOptions,
    /// The operation that undoes a call which has succeeded
    #[arg(long, value_name = "NAME")]
    restore: Option<String>,
    /// Its input, from the call's input and output [default: fields of the same names]
    #[arg(long, value_name = "JMESPATH", requires = "restore")]
    restore_input: Option<String>,
    /// The operation that stops a call whose outcome is not known
    #[arg(long, value_name = "NAME")]
    abort: Option<String>,
    /// Its input, likewise
    #[arg(long, value_name = "JMESPATH", requires = "abort")]
    abort_input: Option<String>,
    /// A call that is sent again with the same Idempotency-Key takes effect only once
    #[arg(long)]
    idempotent: bool,
    /// Anything else worth knowing, such as contact=ops@example.org; may be repeated
    #[arg(long = "field", value_name = "NAME=TEXT")]
    fields: Vec<String>,
    /// A file to keep with it; may be repeated
    #[arg(long = "attach", value_name = "FILE")]
    attachments: Vec<PathBuf>,
    /// Remove it after this long, unless it is renewed or registered again
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    ttl: Option<Duration>,
}

impl Args {
    pub(super) async fn run(self, client: &Client, group: Option<Name>, out: Output) -> Outcome {
        let mut request = RegisterService::new(self.name);
        let value = |name: &str, text: &str| number(text, &format!("the value of {name}"));
        request.values = assignments(&self.values, "--feature NAME=VALUE", value)?;
        request.fields = assignments(&self.fields, "--field NAME=TEXT", |_, text| Ok(text.to_owned()))?;
        let bundle = self.wsdl.map(|wsdl| self.contract.bundle(&wsdl)).transpose()?;
        request.contract = bundle.map(|bundle| serde_json::json!(bundle));
        request.attachments = self.attachments.iter().map(|path| attachment(path)).collect::<Outcome<_>>()?;
        (request.group, request.task, request.endpoint, request.ttl) = (group, self.task, self.endpoint, self.ttl);
        (request.operation, request.idempotent) = (self.contract.operation, self.idempotent);
        (request.restore, request.restore_input) = (self.restore, self.restore_input);
        (request.abort, request.abort_input) = (self.abort, self.abort_input);
        out.result(&client.call(&request).await?, |service| match scores(service).as_str() {
            "" => out.line(format!("registered the service {}", service.name)),
            scores => out.line(format!("registered the service {}, which scores {scores}", service.name)),
        })
    }
}

/// A file under its own name. Standard input is called `stdin`.
pub(super) fn attachment(path: &Path) -> Outcome<File> {
    let name = if path == input::STDIN { Some("stdin") } else { path.file_name().and_then(|name| name.to_str()) };
    let name = name.ok_or_else(|| Failure::usage(format!("{} must be a file whose name is text", path.display())))?;
    Ok(File::new(name.to_owned(), input::read(path, limits::ATTACHMENT_BYTES_MOST)?.into()))
}
