//! Every subject that a user touches.
//!
//! A user publishes only under `soapbox.v1.api.USER.>`, replies and acknowledgements included, and hears only their
//! inbox and what is addressed to them. So NATS permissions alone can keep one user from speaking as another.
//!
//! Arguments are [`Name`](crate::Name)s, tokens of our own, or `*` in a subscription. `soapbox` stands
//! for the installation's [`Prefix`].

use crate::Prefix;
use std::fmt::Display;

/// The prefix of a user's reply subjects.
pub fn inbox(user: &str) -> String {
    format!("_INBOX.{user}")
}

/// Whether `subject` lies under `prefix`.
pub fn is_under(subject: &str, prefix: &str) -> bool {
    subject.strip_prefix(prefix).is_some_and(|rest| rest.starts_with('.'))
}

/// The user who sent a message on any subject under `soapbox.v1.api`.
pub fn sender(subject: &str) -> &str {
    subject.split('.').nth(3).unwrap_or_default()
}

/// The topic in a subject made by [`Prefix::publish`], [`Prefix::batch`] or [`Prefix::fetch`].
pub fn topic(subject: &str) -> &str {
    subject.split('.').nth(6).unwrap_or_default()
}

/// Where the sender of a request on `subject` sends or asks for the rest of one large body.
pub fn chunk(subject: &str, token: &str) -> String {
    format!("{}.v1.api.{}.chunk.{token}", subject.split('.').next().unwrap_or_default(), sender(subject))
}

#[doc(hidden)]
impl Prefix {
    /// Where `user` asks `service` to do `verb`.
    pub fn api(&self, user: &str, service: &str, verb: &str) -> String {
        format!("{self}.v1.api.{user}.{service}.{verb}")
    }

    /// Where `user` publishes one message.
    pub fn publish(&self, user: &str, topic: &str) -> String {
        format!("{self}.v1.api.{user}.broker.publish.{topic}")
    }

    /// The same through one node, as its own gateway does.
    pub fn publish_through(&self, user: &str, topic: &str, node: &str) -> String {
        format!("{}.{node}", self.publish(user, topic))
    }

    /// Where `user` publishes a batch through any node, or through the one that holds their lane.
    pub fn batch(&self, user: &str, topic: &str, node: Option<&str>) -> String {
        match node {
            Some(node) => format!("{self}.v1.api.{user}.broker.batch.{topic}.{node}"),
            None => format!("{self}.v1.api.{user}.broker.batch.{topic}"),
        }
    }

    /// Where `user` fetches a body from the broker.
    pub fn fetch(&self, user: &str, topic: &str) -> String {
        format!("{self}.v1.api.{user}.broker.fetch.{topic}")
    }

    /// Where the broker calls a plain NATS subscriber.
    pub fn push(&self, user: &str, topic: &str) -> String {
        format!("{self}.v1.push.{user}.{topic}")
    }

    /// The prefix under which a plain NATS subscriber answers.
    pub fn push_reply(&self, user: &str) -> String {
        format!("{self}.v1.api.{user}.reply")
    }

    /// Where the broker sends frames to one instance of the subscriber SDK.
    pub fn frames(&self, user: &str, topic: &str, instance: impl Display) -> String {
        format!("{self}.v1.frames.{user}.{topic}.{instance}")
    }

    /// Where the broker asks a subscriber's instances to attach.
    pub fn roll_call(&self, user: &str, topic: &str) -> String {
        format!("{self}.v1.frames.{user}.{topic}")
    }

    /// Where the broker sends a frame once for all the subscribers that are keeping up.
    pub fn shared(&self, topic: &str, channel: impl Display) -> String {
        format!("{self}.v1.shared.{topic}.{channel}")
    }

    /// Where the subscriber SDK reports on a session.
    pub fn report(&self, user: &str, topic: &str, session: impl Display) -> String {
        format!("{self}.v1.api.{user}.report.{topic}.{session}")
    }

    /// Where `user` fetches a body from the instance of a provider that announced it.
    pub fn pull(&self, user: &str, provider: &str, topic: &str, instance: impl Display) -> String {
        format!("{self}.v1.api.{user}.to.{provider}.pull.{topic}.{instance}")
    }

    /// The prefix under which `provider` answers `user`.
    pub fn pull_reply(&self, provider: &str, user: &str) -> String {
        format!("{self}.v1.api.{provider}.to.{user}.reply")
    }

    /// Where AdaFF asks the service that `user` provides to `perform`, `restore` or `abort`.
    pub fn call(&self, user: &str, service: &str, verb: &str) -> String {
        format!("{self}.v1.call.{user}.{service}.{verb}")
    }

    /// The prefix under which `user` answers AdaFF's calls.
    pub fn call_reply(&self, user: &str) -> String {
        format!("{self}.v1.api.{user}.answer")
    }

    /// A subject that only nodes use.
    pub fn internal(&self, rest: impl Display) -> String {
        format!("{self}.v1.{rest}")
    }

    /// The name of a stream, a bucket or an object store.
    pub fn store(&self, rest: impl Display) -> String {
        format!("{self}_{rest}")
    }
}
