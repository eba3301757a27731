use super::publisher::Member;
use crate::{connection::Connection, failure::Outcome, limits, output::Output, units};
use soapbox_protocol::Name;
use soapbox_protocol::broker::{
    AddSubscriber, Format, ListSubscribers, RemoveSubscriber, ShowSubscriber, Subscriber, Target,
};
use soapbox_protocol::wire::{clipped, subjects};
use std::time::Duration;

/// Say who is called with a topic's messages, and see how far each has come
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// Add a subscriber, which gets every message from now on. Adding it again replaces its settings and keeps its place
    ///
    /// With --url it is called over HTTP; with only --format, by plain NATS requests; with neither, through the SDK.
    Add(Subscription),
    /// List a topic's subscribers
    List {
        /// The topic
        topic: Name,
    },
    /// Show a subscriber's settings, counts and last error
    Show(Member),
    /// Remove a subscriber, and forget what it was owed
    Remove(Member),
}

#[derive(Debug, clap::Args)]
struct Subscription {
    #[command(flatten)]
    member: Member,
    /// Where to POST each message
    #[arg(long)]
    url: Option<String>,
    /// The form of its messages. With --url, the contract's SOAP version by default
    #[arg(long, value_name = "soap11|soap12|xml|json")]
    format: Option<Format>,
    /// How long a call may take [default: 15s]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    timeout: Option<Duration>,
    /// The first wait after a failure, which then doubles [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    retry_delay: Option<Duration>,
    /// Send its messages with gzip
    #[arg(long, requires = "url")]
    gzip: bool,
    /// For the SDK: above this size send a notice, and the body only if the handler asks
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size, conflicts_with_all = ["url", "format"])]
    pull_above: Option<u64>,
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let client = self.connection.client().await?;
        match self.verb {
            Verb::Add(subscription) => out.result(&client.call(&subscription.request()).await?, |added| {
                out.line(format!("{} subscribes to {}: {}", added.name, added.topic, called(added)))
            }),
            Verb::List { topic } => out.result(&client.list(ListSubscribers::new(topic)).await?, |all| table(out, all)),
            Verb::Show(Member { topic, user }) => {
                out.result(&client.call(&ShowSubscriber::new(topic, user)).await?, |subscriber| show(out, subscriber))
            }
            Verb::Remove(Member { topic, user }) => {
                let removed = client.call(&RemoveSubscriber::new(topic.clone(), user)).await?;
                out.result(&removed, |_| out.line(format!("{} no longer subscribes to {topic}", removed.name)))
            }
        }
    }
}

impl Subscription {
    fn request(self) -> AddSubscriber {
        let mut request = AddSubscriber::new(self.member.topic, self.member.user);
        request.url = self.url;
        request.format = self.format;
        request.timeout = self.timeout;
        request.retry_delay = self.retry_delay;
        request.gzip = self.gzip;
        request.pull_above = self.pull_above;
        request
    }
}

fn called(subscriber: &Subscriber) -> String {
    let format = subscriber.format.map(|format| format.to_string()).unwrap_or_default();
    match (&subscriber.url, subscriber.target) {
        (Some(url), _) => format!("{format}{} to {url}", if subscriber.gzip { " with gzip" } else { "" }),
        (None, Target::Nats) => format!("{format} to {}", subjects::push(&subscriber.name, &subscriber.topic)),
        (None, _) => "through the subscriber SDK".to_owned(),
    }
}

/// An error that a subscriber has recovered from is left to `show`.
pub(super) fn table(out: Output, subscribers: &[Subscriber]) -> Outcome {
    let rows = subscribers.iter().map(|subscriber| {
        let trouble = subscriber.last_error.clone().filter(|_| subscriber.failures > 0);
        [
            subscriber.name.to_string(),
            subscriber.target.to_string(),
            subscriber.format.map_or_else(|| "-".to_owned(), |format| format.to_string()),
            subscriber.acknowledged.to_string(),
            subscriber.pending.to_string(),
            trouble.map_or_else(|| "ok".to_owned(), |why| format!("failing: {}", clipped(why, limits::CELL_BYTES))),
        ]
    });
    out.table(["name", "target", "format", "acknowledged", "pending", "state"], rows)
}

fn show(out: Output, subscriber: &Subscriber) -> Outcome {
    out.fields([
        ("name", subscriber.name.to_string()),
        ("topic", subscriber.topic.to_string()),
        ("called", called(subscriber)),
        ("pull above", subscriber.pull_above.map(units::size).unwrap_or_default()),
        ("timeout", units::duration(subscriber.timeout)),
        ("retry delay", units::duration(subscriber.retry_delay)),
        ("cursor", subscriber.cursor.to_string()),
        ("acknowledged", subscriber.acknowledged.to_string()),
        ("pending", subscriber.pending.to_string()),
        ("last acknowledged", subscriber.last_acknowledged_at.map(units::time).unwrap_or_default()),
        ("failures in a row", subscriber.failures.to_string()),
        ("last error", subscriber.last_error.clone().unwrap_or_default()),
        ("last error at", subscriber.last_error_at.map(units::time).unwrap_or_default()),
    ])
}
