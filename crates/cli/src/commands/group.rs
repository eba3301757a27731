use crate::{connection::Connection, failure::Outcome, output::Output};
use soapbox_protocol::Name;
use soapbox_protocol::access::{GrantRight, GroupRight, ListGrants, RevokeRight};

/// Say who may use a group of the catalog, such as `default`
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// Give a user a right in a group, in place of any that they had
    Grant {
        /// The group
        group: Name,
        /// The user
        user: Name,
        /// `read` finds services; `write` also registers them; `admin` also defines tasks and grants rights
        #[arg(value_name = "read|write|admin")]
        right: GroupRight,
    },
    /// Take a user's right in a group away
    Revoke {
        /// The group
        group: Name,
        /// The user
        user: Name,
    },
    /// List who has a right in a group
    Grants {
        /// The group
        group: Name,
    },
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let client = self.connection.client().await?;
        match self.verb {
            Verb::Grant { group, user, right } => {
                let grant = client.call(&GrantRight::new(group, user, right)).await?;
                out.result(&grant, |it| out.line(format!("{} has the {right} right in {}", it.name, it.group)))
            }
            Verb::Revoke { group, user } => {
                let removed = client.call(&RevokeRight::new(group.clone(), user)).await?;
                out.result(&removed, |it| out.line(format!("{} no longer has a right in {group}", it.name)))
            }
            Verb::Grants { group } => out.result(&client.list(ListGrants::new(group)).await?, |grants| {
                out.table(["name", "right"], grants.iter().map(|it| [it.name.to_string(), it.right.to_string()]))
            }),
        }
    }
}
