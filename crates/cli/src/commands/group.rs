mod conflicts;
mod status;

use crate::failure::Outcome;
use crate::{connection::Connection, input, limits, output::Output};
use soapbox_protocol::access::{GrantRight, GroupRight, ListGrants, RevokeRight};
use soapbox_protocol::registry::{
    CreateGroup, ForgetSite, GetInvite, Invitation, JoinGroup, LeaveGroup, ListConflicts, ListGroups, ReplaceKey,
    ShowGroupStatus,
};
use soapbox_protocol::{Error, Name};
use std::{path::Path, str::FromStr};

pub(super) use conflicts::Resolution;

/// Share a part of the catalog with other sites, and say who may use it
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    /// Make a group, and print the invite for other sites
    Create {
        /// The group: 1-64 of A-Z, a-z, 0-9, _ and -
        group: Name,
        /// A NATS server that all its sites can reach. It is trusted with nothing, and needs no JetStream
        #[arg(long, value_name = "URL")]
        link: String,
    },
    /// Print a group's invite again
    Invite {
        /// The group
        group: Name,
    },
    /// Join a group, or take its new key
    Join {
        /// The invite, or - to read it from standard input, where other users of the machine cannot see it
        #[arg(required = true)]
        invite: Vec<String>,
        /// How this site reaches the link, if not by the URL in the invite
        #[arg(long, value_name = "URL")]
        link: Option<String>,
    },
    /// List the groups
    List,
    /// Draw a group's sites, each with its lag
    Status {
        /// The group
        group: Name,
    },
    /// Show the edits that sites have made at the same time
    Conflicts {
        /// The group
        group: Name,
    },
    /// Replace a group's key, and print the new invite. Sites that do not join with it are shut out
    Rekey {
        /// The group
        group: Name,
        /// Also move to this link
        #[arg(long, value_name = "URL")]
        link: Option<String>,
    },
    /// Strike off a site that is gone or shut out, with its users' rights and its services that have a time to live
    Forget {
        /// The group
        group: Name,
        /// The site
        site: Name,
    },
    /// Take this site out of a group, and delete its copy
    Leave {
        /// The group
        group: Name,
        /// Leave even if that loses data: as the last site, or while cut off
        #[arg(long)]
        confirm: bool,
    },
    /// Give a user a right in a group, in place of any that they had
    Grant {
        /// The group
        group: Name,
        /// The user: NAME, or NAME@SITE for one of another site
        user: User,
        /// `read` finds services; `write` also registers them; `admin` also defines tasks and grants rights
        #[arg(value_name = "read|write|admin")]
        right: GroupRight,
    },
    /// Take a user's right in a group away
    Revoke {
        /// The group
        group: Name,
        /// The user: NAME, or NAME@SITE for one of another site
        user: User,
    },
    /// List who has a right in a group
    Grants {
        /// The group
        group: Name,
    },
}

#[derive(Debug, Clone)]
struct User {
    name: Name,
    site: Option<Name>,
}

impl FromStr for User {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (name, site) = text.split_once('@').map_or((text, None), |(name, site)| (name, Some(site)));
        Ok(Self { name: name.parse()?, site: site.map(str::parse).transpose()? })
    }
}

/// A user as people write them.
pub(super) fn user(name: &Name, site: Option<&Name>) -> String {
    site.map_or_else(|| name.to_string(), |site| format!("{name}@{site}"))
}

impl Args {
    pub(crate) async fn run(self, out: Output) -> Outcome {
        let client = self.connection.client().await?;
        match self.verb {
            Verb::Create { group, link } => invite(&client.call(&CreateGroup::new(group, link)).await?, out),
            Verb::Invite { group } => invite(&client.call(&GetInvite::new(group)).await?, out),
            Verb::Rekey { group, link } => {
                let mut request = ReplaceKey::new(group);
                request.link = link;
                invite(&client.call(&request).await?, out)
            }
            Verb::Join { invite, link } => {
                let invite = if invite == ["-"] {
                    input::read_text(Path::new("-"), limits::INVITE_BYTES)?
                } else {
                    invite.concat()
                };
                let mut request = JoinGroup::new(invite.as_str().into());
                request.link = link;
                out.result(&client.call(&request).await?, |it| status::print(it, out))
            }
            Verb::List => out.result(&client.list(ListGroups::new()).await?, |groups| {
                let rows = groups.iter().map(|it| {
                    let link = it.link.clone().unwrap_or_else(|| "(this site's own)".to_owned());
                    [it.name.to_string(), link, status::names(&it.sites)]
                });
                out.table(["name", "link", "sites"], rows)
            }),
            Verb::Status { group } => {
                out.result(&client.call(&ShowGroupStatus::new(group)).await?, |it| status::print(it, out))
            }
            Verb::Conflicts { group } => out
                .result(&client.list(ListConflicts::new(group.clone())).await?, |it| conflicts::print(&group, it, out)),
            Verb::Forget { group, site } => {
                let removed = client.call(&ForgetSite::new(group.clone(), site)).await?;
                out.result(&removed, |it| out.line(format!("struck {} off {group}", it.name)))
            }
            Verb::Leave { group, confirm } => {
                let mut request = LeaveGroup::new(group);
                request.confirm = confirm;
                out.result(&client.call(&request).await?, |it| out.line(format!("left the group {}", it.name)))
            }
            Verb::Grant { group, user: User { name, site }, right } => {
                let mut request = GrantRight::new(group, name, right);
                request.site = site;
                out.result(&client.call(&request).await?, |it| {
                    let proviso =
                        if request.site.is_some() { ", once their site has it and if they are its user" } else { "" };
                    out.line(format!(
                        "{} has the {right} right in {}{proviso}",
                        user(&it.name, it.site.as_ref()),
                        it.group
                    ))
                })
            }
            Verb::Revoke { group, user: User { name, site } } => {
                let mut request = RevokeRight::new(group.clone(), name);
                request.site = site;
                out.result(&client.call(&request).await?, |it| {
                    out.line(format!("{} no longer has a right in {group}", user(&it.name, request.site.as_ref())))
                })
            }
            Verb::Grants { group } => out.result(&client.list(ListGrants::new(group)).await?, |grants| {
                let rows = grants.iter().map(|it| [user(&it.name, it.site.as_ref()), it.right.to_string()]);
                out.table(["name", "right"], rows)
            }),
        }
    }
}

fn invite(invitation: &Invitation, out: Output) -> Outcome {
    out.result(invitation, |Invitation { name, invite, .. }| {
        out.remark(format_args!("The invite to {name}. Keep it secret: whoever has it can read and change the group."));
        out.line(invite.reveal())
    })
}
