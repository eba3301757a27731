use super::{publisher::Member, subscriber};
use crate::{connection::Connection, failure::Outcome, limits, output::Output, units};
use soapbox_protocol::broker::{DeadLetter, DiscardDeadLetters, ListDeadLetters, RedriveDeadLetters, ShowDeadLetter};
use soapbox_protocol::wire::clipped;

/// See the messages that a subscriber kept refusing, and send them again or discard them
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// List a subscriber's dead letters, the oldest first
    List(Member),
    /// Show one, with its last attempts and its body
    Show {
        #[command(flatten)]
        member: Member,
        /// The message
        sequence: u64,
    },
    /// Send them again. Each goes once it is acknowledged, and stays if it is refused
    Redrive {
        #[command(flatten)]
        member: Member,
        /// Only this one
        sequence: Option<u64>,
    },
    /// Remove one for good, or all
    #[command(visible_alias = "remove")]
    Discard {
        #[command(flatten)]
        member: Member,
        /// The message
        #[arg(required_unless_present = "all", value_name = "SEQUENCE|--all")]
        sequence: Option<u64>,
        /// All of the subscriber's
        #[arg(long, conflicts_with = "sequence")]
        all: bool,
    },
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let client = self.connection.client().await?;
        match self.verb {
            Verb::List(Member { topic, user }) => {
                out.result(&client.list(ListDeadLetters::new(topic, user)).await?, |all| table(out, all))
            }
            Verb::Show { member, sequence } => out
                .result(&client.call(&ShowDeadLetter::new(member.topic, member.user, sequence)).await?, |letter| {
                    show(out, letter)
                }),
            Verb::Redrive { member, sequence } => {
                let mut request = RedriveDeadLetters::new(member.topic, member.user);
                request.sequence = sequence;
                out.result(&client.call(&request).await?, |it| {
                    out.line(format!("dead letters to be sent again: {}", it.count))
                })
            }
            Verb::Discard { member, sequence, all } => {
                let mut request = DiscardDeadLetters::new(member.topic, member.user);
                (request.sequence, request.all) = (sequence, all);
                out.result(&client.call(&request).await?, |it| {
                    out.line(format!("dead letters discarded: {}", it.count))
                })
            }
        }
    }
}

fn table(out: Output, letters: &[DeadLetter]) -> Outcome {
    let rows = letters.iter().map(|it| {
        let error = clipped(
            format!("{}{}", if it.redriving { "(to be sent again) " } else { "" }, it.error),
            2 * limits::CELL_BYTES,
        );
        [it.sequence.to_string(), it.id.clone(), it.publisher.clone(), units::time(it.time), error]
    });
    out.table(["sequence", "id", "publisher", "time", "error"], rows)
}

fn show(out: Output, it: &DeadLetter) -> Outcome {
    out.fields([
        ("sequence", it.sequence.to_string()),
        ("id", it.id.clone()),
        ("publisher", it.publisher.clone()),
        ("last refused", units::time(it.time)),
        ("error", it.error.clone()),
    ])?;
    out.line("")?;
    subscriber::attempts(out, &it.attempts)?;
    out.line("")?;
    out.document(it.body.as_deref().unwrap_or("The broker does not have its body."))
}
