mod settings;
mod show;

pub(super) use settings::Flags;
pub(super) use show::{attempts, table};

use super::publisher::Member;
use crate::failure::{Failure, Outcome};
use crate::{connection::Connection, input, limits, output::Output};
use soapbox_protocol::broker::{
    AddSubscriber, ListAttempts, ListSubscribers, PauseSubscriber, RemoveSubscriber, ReplayMessages, ResumeSubscriber,
    RetrySubscriber, ShowSubscriber, SkipMessages, Start, Subscriber, SubscriberSettings, TestSubscriber,
    UpdateSubscriber, Verdict,
};
use soapbox_protocol::{Client, Name};
use std::path::PathBuf;

/// Say who is called with a topic's messages, see how far each has come, and steer them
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
    Add {
        #[command(flatten)]
        member: Member,
        /// Where a new subscriber starts: `beginning`, a sequence, a time in UTC, or a duration ago
        #[arg(long, value_name = "PLACE")]
        from: Option<Start>,
        #[command(flatten)]
        flags: Box<Flags>,
    },
    /// Change some of a subscriber's settings, such as its URL. It keeps the others, and its place
    Update {
        #[command(flatten)]
        member: Member,
        /// Settings to take away, such as filter,rate
        #[arg(long, value_name = "NAME", value_delimiter = ',')]
        clear: Vec<String>,
        #[command(flatten)]
        flags: Box<Flags>,
    },
    /// List a topic's subscribers
    List {
        /// The topic
        topic: Name,
    },
    /// Show a subscriber's settings and counts, and what holds it up
    Show(Member),
    /// List its recent calls, the newest first
    Attempts(Member),
    /// Call it once with a sample that is marked as a test, and show the exchange
    Test {
        #[command(flatten)]
        member: Member,
        /// The message to send instead
        file: Option<PathBuf>,
    },
    /// Stop calling it, and keep its backlog
    Pause(Member),
    /// Call it again after a pause
    Resume(Member),
    /// End the wait before its next try
    RetryNow(Member),
    /// Pass over the message that it is at
    Skip {
        #[command(flatten)]
        member: Member,
        /// Pass over every pending message up to and including this one
        #[arg(long, value_name = "SEQUENCE")]
        through: Option<u64>,
    },
    /// Send it messages again
    Replay {
        #[command(flatten)]
        member: Member,
        /// The first of them: `beginning`, a sequence, a time in UTC such as 2026-03-11T05:46:00Z, or a duration ago
        #[arg(long, value_name = "PLACE")]
        from: Start,
    },
    /// Remove a subscriber, and forget what it was owed and its dead letters
    Remove(Member),
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let client = self.connection.client().await?;
        let steered = match self.verb {
            Verb::Add { member, from, flags } => {
                let mut request = AddSubscriber::new(member.topic, member.user);
                (request.from, request.keep_old_secret, request.settings) =
                    (from, flags.keep_old_secret, flags.settings()?);
                let added = client.call(&request).await?;
                if from.is_some() && added.changed != ["subscriber"] {
                    out.warn(format!(
                        "{} was a subscriber already, and keeps its place: use `subscriber replay`",
                        added.name
                    ));
                }
                return changed(out, &client, &added);
            }
            Verb::Update { member, clear, flags } => {
                let mut request = UpdateSubscriber::new(member.topic, member.user);
                // Two settings are named in the plural, although their flags give one item each.
                let field = |name: String| if ["header", "namespace"].contains(&&*name) { name + "s" } else { name };
                request.clear = clear.into_iter().map(field).collect();
                (request.keep_old_secret, request.settings) = (flags.keep_old_secret, flags.settings()?);
                if request.clear.is_empty()
                    && request.keep_old_secret.is_none()
                    && request.settings == SubscriberSettings::default()
                {
                    return Err(Failure::usage(
                        "there is nothing to change: give a setting such as --url, or --clear one",
                    ));
                }
                return changed(out, &client, &client.call(&request).await?);
            }
            Verb::List { topic } => {
                return out.result(&client.list(ListSubscribers::new(topic)).await?, |all| table(out, all));
            }
            Verb::Show(Member { topic, user }) => {
                return out.result(&client.call(&ShowSubscriber::new(topic, user)).await?, |it| {
                    show::subscriber(out, client.prefix(), it)
                });
            }
            Verb::Attempts(Member { topic, user }) => {
                return out
                    .result(&client.call(&ListAttempts::new(topic, user)).await?.items, |all| attempts(out, all));
            }
            Verb::Test { member, file } => {
                let mut request = TestSubscriber::new(member.topic, member.user);
                request.message = file.map(|file| input::read_text(&file, limits::SETTING_FILE_BYTES)).transpose()?;
                let exchange = client.call(&request).await?;
                out.result(&exchange, |it| show::exchange(out, it))?;
                return if exchange.attempt.verdict == Verdict::Acknowledged { Ok(()) } else { Err(Failure::Reported) };
            }
            Verb::Remove(Member { topic, user }) => {
                let removed = client.call(&RemoveSubscriber::new(topic.clone(), user)).await?;
                return out.result(&removed, |_| out.line(format!("{} no longer subscribes to {topic}", removed.name)));
            }
            Verb::Pause(Member { topic, user }) => client.call(&PauseSubscriber::new(topic, user)).await?,
            Verb::Resume(Member { topic, user }) => client.call(&ResumeSubscriber::new(topic, user)).await?,
            Verb::RetryNow(Member { topic, user }) => client.call(&RetrySubscriber::new(topic, user)).await?,
            Verb::Replay { member, from } => client.call(&ReplayMessages::new(member.topic, member.user, from)).await?,
            Verb::Skip { member, through } => {
                let mut request = SkipMessages::new(member.topic, member.user);
                request.through = through;
                client.call(&request).await?
            }
        };
        out.result(&steered, |it| {
            out.line(format!("{} is at message {}, with {} pending: {}", it.name, it.cursor, it.pending, it.status))
        })
    }
}

fn changed(out: Output, client: &Client, subscriber: &Subscriber) -> Outcome {
    out.result(subscriber, |it| {
        it.warnings.iter().for_each(|warning| out.warn(warning));
        out.line(format!("{} subscribes to {}: {}", it.name, it.topic, show::called(client.prefix(), it)))?;
        match it.changed.is_empty() || it.changed == ["subscriber"] {
            true => Ok(()),
            false => out.line(format!("changed: {}", it.changed.join(", ").replace('_', "-"))),
        }
    })
}
