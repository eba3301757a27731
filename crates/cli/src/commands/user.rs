use crate::{connection::Connection, failure::Outcome, output::Output, units};
use soapbox_protocol::Name;
use soapbox_protocol::access::{
    AddUser, GetNatsPermissions, ListUsers, RemoveUser, ReplaceToken, ShowUser, UpdateUser, User,
};

/// Say who may use a node that runs with --auth
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// Add a user, and print their token. It is never shown again
    Add {
        /// The user
        user: Name,
        /// Let them do anything
        #[arg(long)]
        admin: bool,
    },
    /// Make a user an admin, or an admin an ordinary user
    Update {
        /// The user
        user: Name,
        /// Whether they may do anything
        #[arg(long, value_name = "true|false", action = clap::ArgAction::Set, required = true)]
        admin: bool,
    },
    /// Give a user a new token, and revoke the old one
    Token {
        /// The user
        user: Name,
    },
    /// List the users
    List,
    /// Describe a user
    Show {
        /// The user
        user: Name,
    },
    /// Revoke a user's token and their rights in groups. Their places in topics stay
    Remove {
        /// The user
        user: Name,
    },
    /// Print the users and permissions for the configuration of NATS servers that you run yourself
    NatsPermissions,
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let client = self.connection.client().await?;
        let user = match self.verb {
            Verb::Add { user, admin } => {
                let mut request = AddUser::new(user);
                request.admin = admin;
                client.call(&request).await?
            }
            Verb::Update { user, admin } => {
                let mut request = UpdateUser::new(user);
                request.admin = Some(admin);
                client.call(&request).await?
            }
            Verb::Token { user } => client.call(&ReplaceToken::new(user)).await?,
            Verb::Show { user } => client.call(&ShowUser::new(user)).await?,
            Verb::List => {
                let row = |user: &User| [user.name.to_string(), role(user), groups(user), units::time(user.created)];
                return out.result(&client.list(ListUsers::new()).await?, |users| {
                    out.table(["name", "role", "groups", "added"], users.iter().map(row))
                });
            }
            Verb::Remove { user } => {
                let removed = client.call(&RemoveUser::new(user)).await?;
                return out.result(&removed, |removed| {
                    out.line(format!("{} can no longer sign in", removed.name))?;
                    out.line("A subscription of theirs stays, and its URL is still called, until `subscriber remove`")
                });
            }
            Verb::NatsPermissions => {
                let permissions = client.call(&GetNatsPermissions::new()).await?;
                return out.result(&permissions, |permissions| out.document(&permissions.config));
            }
        };
        out.result(&user, |user| match &user.token {
            // Alone on standard output, so that it can go straight into a variable or a file.
            Some(token) => {
                out.remark(format_args!("The token of {}, which is shown only this once:", user.name));
                out.line(token.reveal())
            }
            None => out.fields([
                ("User", user.name.to_string()),
                ("Role", role(user)),
                ("Groups", groups(user)),
                ("Added", units::time(user.created)),
            ]),
        })
    }
}

fn role(user: &User) -> String {
    if user.admin { "admin" } else { "user" }.to_owned()
}

fn groups(user: &User) -> String {
    user.groups.iter().map(|(group, right)| format!("{group} ({right})")).collect::<Vec<_>>().join(", ")
}
