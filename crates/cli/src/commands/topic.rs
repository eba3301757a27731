use crate::failure::{Failure, Outcome};
use crate::{connection::Connection, contract_args::ContractArgs, input, limits, output::Output, units};
use soapbox_protocol::Name;
use soapbox_protocol::broker::{CreateTopic, ListTopics, Mode, RemoveTopic, ShowTopic, Topic, UpdateTopic, Validation};
use std::{path::PathBuf, time::Duration};

/// Make and change topics: each is a name and one operation of a contract
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// Create a topic from a WSDL or a schema. You become its first publisher
    Create {
        #[command(flatten)]
        definition: Definition,
        /// push: the broker checks, stores and delivers. pull: the provider SDK announces, and serves each body itself
        #[arg(long, value_name = "push|pull", default_value_t)]
        mode: Mode,
    },
    /// Make a new version of a topic. What you leave out stays as it is
    #[command(mut_arg("wsdl", optional))]
    Update {
        #[command(flatten)]
        definition: Definition,
        /// Keep no SOAP headers from now on
        #[arg(long, conflicts_with = "keep_headers")]
        keep_no_headers: bool,
        /// Go ahead even if the change breaks publishers or subscribers
        #[arg(long)]
        force: bool,
    },
    /// List the topics
    List {
        /// With the built-in topic of events
        #[arg(long)]
        all: bool,
    },
    /// Show a topic's settings and counts
    Show {
        /// The topic
        topic: Name,
    },
    /// Remove a topic with its messages, publishers and subscribers
    Remove {
        /// The topic
        topic: Name,
    },
}

#[derive(Debug, clap::Args)]
pub(super) struct Definition {
    /// The topic: 1-64 of A-Z, a-z, 0-9, _ and -
    topic: Name,
    #[command(flatten)]
    contract: ContractArgs,
    /// Refuse a message that breaks the schema, deliver and count it, or check nothing [new topic: strict]
    #[arg(long, value_name = "strict|warn|off")]
    validate: Option<Validation>,
    /// A SOAP header to pass on to subscribers, as NAME or {NAMESPACE}NAME; may be repeated. Others are dropped
    #[arg(long = "keep-header", value_name = "NAME")]
    keep_headers: Vec<String>,
    /// What SOAP publishers are answered with, if the operation has an output [new topic: the smallest valid reply]
    #[arg(long, value_name = "FILE")]
    reply: Option<PathBuf>,
    /// How long to keep a message once every subscriber has it [new topic: 24h]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    replay_window: Option<Duration>,
    /// The most room that its messages may take, from 1MiB; 0 for no limit but the disk [new topic: 0]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    max_size: Option<u64>,
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let client = self.connection.client().await?;
        match self.verb {
            Verb::Create { definition, mode } => {
                changed(out, "created", &client.call(&creation(definition.update(false)?, mode)).await?)
            }
            Verb::Update { definition, keep_no_headers, force } => {
                let mut request = definition.update(keep_no_headers)?;
                if serde_json::json!(request) == serde_json::json!({"name": request.name}) {
                    return Err(Failure::usage(
                        "there is nothing to change: name a WSDL, or give a setting such as --validate",
                    ));
                }
                request.force = force;
                let topic = client.call(&request).await?;
                changed(out, if topic.changed.is_empty() { "nothing differs in" } else { "updated" }, &topic)
            }
            Verb::List { all } => {
                let mut request = ListTopics::new();
                request.all = all;
                out.result(&client.list(request).await?, |topics| table(out, topics))
            }
            Verb::Show { topic } => out.result(&client.call(&ShowTopic::new(topic)).await?, |topic| show(out, topic)),
            Verb::Remove { topic } => {
                let removed = client.call(&RemoveTopic::new(topic)).await?;
                out.result(&removed, |_| out.line(format!("removed the topic {}", removed.name)))
            }
        }
    }
}

impl Definition {
    /// The settings that were given, with the files that they name.
    pub(super) fn update(self, keep_no_headers: bool) -> Outcome<UpdateTopic> {
        let mut request = UpdateTopic::new(self.topic);
        request.contract = self.contract.bundle_if_named()?.map(|bundle| serde_json::json!(bundle));
        request.reply = self.reply.map(|file| input::read_text(&file, limits::MESSAGE_BYTES_MOST)).transpose()?;
        request.keep_headers = (keep_no_headers || !self.keep_headers.is_empty()).then_some(self.keep_headers);
        (request.operation, request.validate) = (self.contract.options.operation, self.validate);
        (request.replay_window, request.max_size) = (self.replay_window, self.max_size);
        Ok(request)
    }
}

/// The request for a new topic with the `given` settings.
pub(super) fn creation(given: UpdateTopic, mode: Mode) -> CreateTopic {
    let mut request = CreateTopic::new(given.name, given.contract.unwrap_or_default());
    (request.operation, request.reply, request.mode) = (given.operation, given.reply, mode);
    (request.validate, request.keep_headers) =
        (given.validate.unwrap_or_default(), given.keep_headers.unwrap_or_default());
    (request.replay_window, request.max_size) = (given.replay_window, given.max_size.filter(|bytes| *bytes > 0));
    request
}

pub(super) fn contract_is_optional(command: clap::Command) -> clap::Command {
    command.mut_arg("wsdl", optional)
}

fn optional(arg: clap::Arg) -> clap::Arg {
    arg.required_unless_present(clap::builder::Resettable::Reset)
}

fn changed(out: Output, verb: &str, topic: &Topic) -> Outcome {
    out.result(topic, |Topic { name, operation, version, warnings, .. }| {
        warnings.iter().for_each(|warning| out.warn(warning));
        out.line(format!("{verb} the topic {name}: operation {operation}, version {version}"))
    })
}

fn table(out: Output, topics: &[Topic]) -> Outcome {
    let rows = topics.iter().map(|topic| {
        [
            topic.name.to_string(),
            topic.operation.clone(),
            topic.version.to_string(),
            topic.mode.to_string(),
            topic.publishers.to_string(),
            topic.subscribers.to_string(),
            topic.messages.to_string(),
            units::size(topic.bytes),
        ]
    });
    out.table(["name", "operation", "version", "mode", "publishers", "subscribers", "messages", "size"], rows)
}

fn show(out: Output, topic: &Topic) -> Outcome {
    let fields = [
        ("name", topic.name.to_string()),
        ("operation", topic.operation.clone()),
        ("version", topic.version.to_string()),
        ("contract", topic.contract.clone()),
        ("created", units::time(topic.created)),
        ("mode", topic.mode.to_string()),
        ("validate", topic.validate.to_string()),
        ("kept headers", topic.keep_headers.join(", ")),
        ("reply", topic.reply.clone().unwrap_or_default()),
        ("replay window", units::duration(topic.replay_window)),
        ("publishers", topic.publishers.to_string()),
        ("subscribers", topic.subscribers.to_string()),
        ("messages", topic.messages.to_string()),
        ("invalid messages", topic.invalid.to_string()),
        ("size", units::size(topic.bytes)),
        ("max size", topic.max_size.map(units::size).unwrap_or_default()),
        ("last sequence", topic.last_sequence.to_string()),
    ];
    out.fields(fields.into_iter().chain(topic.warnings.iter().map(|warning| ("warning", warning.clone()))))
}
