use crate::{connection::Connection, failure::Outcome, limits, output::Output, units};
use soapbox_protocol::Name;
use soapbox_protocol::broker::{Format, ListMessages, ShowTopic, StoredMessage};

/// Print a topic's latest messages, a line each, and then new ones as they come
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The topic
    topic: Name,
    /// Begin with this many of the latest messages
    #[arg(long, short = 'n', value_name = "N", default_value_t = 10)]
    last: u64,
    /// Begin at this sequence instead
    #[arg(long, value_name = "SEQUENCE", conflicts_with = "last")]
    from: Option<u64>,
    /// The form of the messages [default: xml]
    #[arg(long, value_name = "xml|json|soap11|soap12")]
    format: Option<Format>,
    /// Exit at the end of what is stored now
    #[arg(long)]
    no_follow: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let client = self.connection.client().await?;
        let latest = client.call(&ShowTopic::new(self.topic.clone())).await?.last_sequence;
        let end = if self.no_follow { latest } else { u64::MAX };
        let after = self.from.map_or(latest.saturating_sub(self.last), |from| from.saturating_sub(1));
        let mut request = ListMessages::new(self.topic, after);
        request.format = self.format;
        let mut is_waiting = false;
        while request.after < end {
            let began = request.after;
            match client.call(&request).await {
                Ok(messages) => {
                    let mut wanted = messages.items.iter().take_while(|message| message.sequence <= end);
                    wanted.try_for_each(|message| out.result(message, |message| out.line(line(message))))?;
                    (request.after, is_waiting) = (messages.next, false);
                }
                Err(error) if error.is_transient() && !self.no_follow => {
                    if !std::mem::replace(&mut is_waiting, true) {
                        out.warn(format!("waiting for the node: {error}"));
                    }
                }
                Err(error) => return Err(error.into()),
            }
            if request.after == began {
                if self.no_follow {
                    break;
                }
                tokio::time::sleep(limits::TAIL_INTERVAL).await;
            }
        }
        Ok(())
    }
}

fn line(message: &StoredMessage) -> String {
    let body = message.body.as_deref().unwrap_or("(held by its provider)");
    let body = body.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    format!("{}  {}  {}  {body}", message.sequence, units::time(message.received), message.publisher)
}
