//! What a NATS server must let each user do, and the one thing that it cannot check.

use crate::{Platform, limits};
use async_nats::{Request, RequestErrorKind};
use serde_json::json;
use soapbox_protocol::access::NatsUser;
use soapbox_protocol::wire::{chunks::unavailable, subjects};
use soapbox_protocol::{Error, Name, Prefix};

/// The NATS user that nodes connect as. No user of Soapbox can have a name with a dot.
pub const NODE_USER: &str = "soapbox.node";
/// The environment variable from which a NATS server, and a node, take that user's password.
pub const NODE_PASSWORD: &str = "SOAPBOX_NODE_PASSWORD";
/// Where the node that runs the NATS server hears that permissions have changed. The body names any user who has.
pub const CHANGES: &str = "permissions";
/// The nodes' reply subjects go on from here with a token that no user ever sees. `~` is in no name.
pub(crate) const NODE_INBOX: &str = "_INBOX.~node";

/// What may follow a user's own prefix in a subject that they publish on. `to` is left out: it depends on their topics.
const BRANCHES: [&str; 8] = ["broker", "registry", "index", "adaff", "chunk", "reply", "report", "answer"];

/// The permissions of `user`, who may hear every message of `topics`. An admin needs no more: the node tells admins from others.
///
/// `allow_responses` is never given. It would let a user who can message themselves publish anywhere.
pub fn of(prefix: &Prefix, user: &Name, password: &str, topics: &[Name]) -> NatsUser {
    let mut publish = Vec::from(BRANCHES.map(|branch| prefix.api(user, branch, ">")));
    publish.push(format!("{}.>", prefix.pull_reply(user, "*")));
    let mut subscribe = vec![
        format!("{}.>", subjects::inbox(user)),
        prefix.push(user, "*"),
        prefix.roll_call(user, ">"),
        prefix.call(user, "*", "*"),
        prefix.api("*", "to", &format!("{user}.>")),
    ];
    for topic in topics {
        publish.push(prefix.pull(user, "*", topic, "*"));
        subscribe.push(prefix.shared(topic, "*"));
    }
    NatsUser::new(user.clone(), password.to_owned(), publish, subscribe)
}

/// The `authorization` block of a NATS server.
pub fn config(users: &[NatsUser]) -> String {
    let mut text =
        format!("authorization {{\n  users = [\n    {{user: \"{NODE_USER}\", password: ${NODE_PASSWORD}}}\n");
    for NatsUser { name, password, publish, subscribe, .. } in users {
        let (password, publish, subscribe) = (json!(password), json!(publish), json!(subscribe));
        text += &format!(
            "    {{user: \"{name}\", password: {password}, permissions: {{\n      publish: {{allow: {publish}}}\n      \
             subscribe: {{allow: {subscribe}}}\n    }}}}\n"
        );
    }
    text + "  ]\n}\n"
}

/// Whether a node may answer `user` on `reply`. It would publish there with its own rights, and NATS checks none.
pub(crate) fn may_answer(user: &str, reply: &str) -> bool {
    subjects::is_under(reply, &subjects::inbox(user)) || subjects::is_under(reply, NODE_INBOX)
}

impl Platform {
    /// Returns once the embedded NATS server, if there is one, goes by the users and subscriptions as they are now.
    pub async fn update_permissions(&self, changed: Option<&Name>) -> Result<(), Error> {
        if !self.has_auth() {
            return Ok(());
        }
        let request = Request::new().payload(changed.map(Name::to_string).unwrap_or_default().into());
        match self
            .nats
            .send_request(self.prefix.internal(CHANGES), request.timeout(Some(limits::PERMISSIONS_TIMEOUT)))
            .await
        {
            Ok(reply) => Error::from_headers(reply.headers.as_ref()).map_or(Ok(()), Err),
            // The server is an operator's own.
            Err(cause) if cause.kind() == RequestErrorKind::NoResponders => Ok(()),
            Err(cause) => Err(unavailable(format!("the change is stored, but is not yet in force there: {cause}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_goes_only_to_the_askers_inbox_or_to_a_node() {
        assert!(may_answer("coast", "_INBOX.coast.a.b") && may_answer("coast", "_INBOX.~node.a.b"));
        for reply in ["_INBOX.coastguard.a", "_INBOX.coast", "_INBOX.a", "$JS.API.INFO", "soapbox.v1.api.coast.reply.a"]
        {
            assert!(!may_answer("coast", reply), "{reply}");
        }
    }
}
