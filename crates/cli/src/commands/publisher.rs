use crate::{connection::Connection, failure::Outcome, output::Output};
use soapbox_protocol::Name;
use soapbox_protocol::broker::{AddPublisher, ListPublishers, RemovePublisher, ShowPublisher};

/// Say who may publish to a topic
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// Let a user publish to a topic
    Add(Member),
    /// List a topic's publishers
    List {
        /// The topic
        topic: Name,
    },
    /// Say whether a user is a publisher
    Show(Member),
    /// Stop a user from publishing. What they have published is still delivered
    Remove(Member),
}

/// A user's place in a topic.
#[derive(Debug, clap::Args)]
pub(super) struct Member {
    /// The topic
    pub(super) topic: Name,
    /// The user
    pub(super) user: Name,
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let client = self.connection.client().await?;
        let publisher = match self.verb {
            Verb::Add(Member { topic, user }) => client.call(&AddPublisher::new(topic, user)).await?,
            Verb::Show(Member { topic, user }) => client.call(&ShowPublisher::new(topic, user)).await?,
            Verb::List { topic } => {
                return out.result(&client.list(ListPublishers::new(topic)).await?, |publishers| {
                    out.table(["name"], publishers.iter().map(|publisher| [publisher.name.to_string()]))
                });
            }
            Verb::Remove(Member { topic, user }) => {
                let removed = client.call(&RemovePublisher::new(topic.clone(), user)).await?;
                return out.result(&removed, |_| out.line(format!("{} no longer publishes to {topic}", removed.name)));
            }
        };
        out.result(&publisher, |_| out.line(format!("{} may publish to {}", publisher.name, publisher.topic)))
    }
}
