mod find;
mod import;
mod register;
mod search;

use crate::failure::{Failure, Outcome};
use crate::{connection::Connection, output::Output, units};
use soapbox_protocol::registry::{
    AddAttachment, GetAttachment, GetContract, ListServices, RemoveAttachment, RemoveService, RenewService,
    ResolveService, Service, ShowService,
};
use soapbox_protocol::{ErrorCode, Name};
use std::collections::BTreeMap;
use std::{fmt::Display, path::PathBuf, str::FromStr};

pub(super) use find::table as ranked_table;
pub(super) use search::table as hits_table;

/// Register services in the catalog, and find them
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    group: Group,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Args)]
pub(super) struct Group {
    /// The group of the catalog [default: default; find and search cover all that you may read]
    #[arg(id = "group", long = "group", global = true, value_name = "GROUP")]
    pub(super) name: Option<Name>,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    Register(Box<register::Args>),
    Import(import::Args),
    Find(find::Args),
    Search(search::Args),
    /// List the services, and the topics among them
    List {
        /// Only those that perform this task
        #[arg(long)]
        task: Option<Name>,
    },
    /// Show a service with its scores
    Show {
        /// The service
        name: Name,
    },
    /// Start a service's time to live again
    Renew {
        /// The service
        name: Name,
    },
    /// Print a service's WSDL, or a file that it imports
    Contract {
        /// The service
        name: Name,
        /// The imported file. With --json, they are all listed
        file: Option<String>,
    },
    /// Attach a file to a service, in place of any of the same name
    Attach {
        /// The service
        name: Name,
        /// The file
        file: PathBuf,
    },
    /// Print a file that is attached to a service
    Attachment {
        /// The service
        name: Name,
        /// The attachment
        filename: String,
    },
    /// Take an attachment from a service
    Detach {
        /// The service
        name: Name,
        /// The attachment
        filename: String,
    },
    /// End a conflict between sites' edits of a service
    Resolve(super::group::Resolution),
    /// Remove a service
    Remove {
        /// The service
        name: Name,
    },
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let (client, group) = (self.connection.client().await?, self.group.name);
        macro_rules! call {
            ($request:expr) => {{
                let mut request = $request;
                request.group = group;
                client.call(&request).await?
            }};
        }
        let done = |verb, service: Service| out.result(&service, |_| out.line(format!("{verb} {}", service.name)));
        match self.verb {
            Verb::Register(args) => args.run(&client, group, out).await,
            Verb::Find(args) => args.run(&client, group, out).await,
            Verb::Search(args) => args.run(&client, group, out).await,
            Verb::Import(args) => args.run(&client, group, out).await,
            Verb::List { task } => {
                let mut request = ListServices::new();
                (request.group, request.task) = (group, task);
                out.result(&client.list(request).await?, |services| table(out, services))
            }
            Verb::Show { name } => out.result(&call!(ShowService::new(name)), |service| show(out, service)),
            Verb::Renew { name } => done("renewed the service", call!(RenewService::new(name))),
            Verb::Contract { name, file } => {
                let mut request = GetContract::new(name);
                request.file = file;
                out.result(&call!(request), |file| out.document(&file.text))
            }
            Verb::Attach { name, file } => {
                done("attached it to", call!(AddAttachment::new(name, register::attachment(&file)?)))
            }
            Verb::Attachment { name, filename } => {
                out.result(&call!(GetAttachment::new(name, filename)), |file| out.file(&file.content))
            }
            Verb::Detach { name, filename } => done("took it from", call!(RemoveAttachment::new(name, filename))),
            Verb::Resolve(resolution) => {
                let mut request = ResolveService::new(resolution.name.clone());
                request.keep = resolution.keep.clone();
                resolution.report(&call!(request), out)
            }
            Verb::Remove { name } => {
                let removed = call!(RemoveService::new(name));
                out.result(&removed, |_| out.line(format!("removed the service {}", removed.name)))
            }
        }
    }
}

/// The two sides of `NAME=VALUE`.
pub(super) fn assignment<'a>(text: &'a str, form: &str) -> Outcome<(&'a str, &'a str)> {
    let sides = text.split_once('=').map(|(name, value)| (name.trim(), value));
    sides.ok_or_else(|| Failure::new(ErrorCode::BadRequest, format!("{text:?} has no value: write {form}")))
}

/// What a repeated flag has given. `read` makes a value of a name and its text.
fn assignments<K: FromStr<Err: Display> + Ord, V>(
    texts: &[String],
    form: &str,
    read: impl Fn(&str, &str) -> Outcome<V>,
) -> Outcome<BTreeMap<K, V>> {
    let mut given = BTreeMap::new();
    for text in texts {
        let (name, value) = assignment(text, form)?;
        let key = name.parse().map_err(|cause| Failure::new(ErrorCode::BadRequest, cause))?;
        if given.insert(key, read(name, value)?).is_some() {
            return Err(Failure::new(ErrorCode::BadRequest, format!("{name} is given twice")));
        }
    }
    Ok(given)
}

pub(super) fn number(text: &str, what: &str) -> Outcome<f64> {
    let finite = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    finite.ok_or_else(|| {
        Failure::new(ErrorCode::BadRequest, format!("{what} must be a number such as 12.5, with no unit, not {text:?}"))
    })
}

fn text(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Where a service is called.
fn address(service: &Service) -> String {
    if service.topic { format!("(the topic {})", service.name) } else { text(service.endpoint.as_ref()) }
}

fn scores(service: &Service) -> String {
    Vec::from_iter(service.scores.iter().map(|(feature, score)| format!("{feature}={score}"))).join(" ")
}

fn table(out: Output, services: &[Service]) -> Outcome {
    let rows = services.iter().map(|it| [it.name.to_string(), text(it.task.as_ref()), scores(it), address(it)]);
    out.table(["name", "task", "scores", "endpoint"], rows)
}

fn show(out: Output, service: &Service) -> Outcome {
    out.fields(facts(service))
}

/// All that there is to say of a service, by label.
pub(super) fn facts(service: &Service) -> Vec<(&'static str, String)> {
    let fields = [
        ("name", service.name.to_string()),
        ("group", service.group.to_string()),
        ("owner", super::group::user(&service.owner, service.site.as_ref())),
        ("registered", units::time(service.registered)),
        ("time to live", text(service.ttl.map(units::duration))),
        ("expires", text(service.expires.map(units::time))),
        ("task", text(service.task.as_ref())),
        ("endpoint", address(service)),
        ("contract", text(service.contract.as_ref())),
        ("operation", text(service.operation.as_ref())),
        ("restore", text(service.restore.as_ref())),
        ("restore input", text(service.restore_input.as_ref())),
        ("abort", text(service.abort.as_ref())),
        ("abort input", text(service.abort_input.as_ref())),
        ("idempotent", text(service.idempotent.then_some("yes"))),
    ];
    let features = service.scores.iter().map(|(feature, score)| match service.values.get(feature) {
        Some(value) => ("feature", format!("{feature}={value}, which scores {score}")),
        None => ("feature", format!("{feature} has no value, which scores {score}")),
    });
    let free = service.fields.iter().map(|(name, text)| ("field", format!("{name}={text}")));
    let files = service.attachments.iter().map(|it| ("attachment", format!("{} ({})", it.name, units::size(it.bytes))));
    let conflicts = service.conflicts.iter().map(|loser| {
        (
            "conflict",
            format!("with a version from {}: see `soapbox group conflicts {}`", text(loser.site.as_ref()), loser.group),
        )
    });
    fields.into_iter().chain(features).chain(free).chain(files).chain(conflicts).collect()
}
