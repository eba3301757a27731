use super::{Subscriber, words};
use crate::{Error, ErrorCode, Name};
use std::time::{Duration, SystemTime};
use std::{fmt, str::FromStr};

/// A place in a topic to deliver from. It is written `beginning`, a sequence, a time in UTC, or a duration ago.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "serde_json::Value", into = "String")]
#[non_exhaustive]
pub enum Start {
    /// The oldest message that is kept.
    Beginning,
    /// The message with this sequence.
    Sequence(u64),
    /// The first message received at this time or later.
    Time(SystemTime),
}

impl FromStr for Start {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let ago = || SystemTime::now().checked_sub(crate::parse_duration(text)?);
        let time = || humantime::parse_rfc3339_weak(text).ok().or_else(ago).map(|at| at.max(SystemTime::UNIX_EPOCH));
        let beginning = text.eq_ignore_ascii_case("beginning").then_some(Self::Beginning);
        beginning.or(text.parse().ok().map(Self::Sequence)).or_else(|| time().map(Self::Time)).ok_or_else(|| {
            let forms =
                "a sequence, a time in UTC such as 2026-03-11T05:46:00Z, a duration ago such as 2h, or `beginning`";
            Error::new(ErrorCode::BadRequest, format!("write {forms}"))
        })
    }
}

impl TryFrom<serde_json::Value> for Start {
    type Error = Error;

    fn try_from(value: serde_json::Value) -> Result<Self, Error> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl From<Start> for String {
    fn from(start: Start) -> Self {
        start.to_string()
    }
}

impl fmt::Display for Start {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Beginning => formatter.write_str("beginning"),
            Self::Sequence(sequence) => sequence.fmt(formatter),
            Self::Time(time) => humantime::format_rfc3339(*time).fmt(formatter),
        }
    }
}

words! {
    /// What the end of a call means.
    Verdict {
        /// The subscriber has the message.
        Acknowledged = "acknowledged",
        /// It cannot take any message just now.
        Outage = "outage",
        /// It objects to this message.
        Refusal = "refusal",
        /// It wants no more.
        Gone = "gone",
    }
}

record! {
    /// One call to a subscriber.
    Attempt {
        /// The message, or the last of a frame's. 0 for a heartbeat or a test.
        sequence: u64,
        /// When it ended.
        #[serde(with = "crate::Spelled::<SystemTime>")]
        time: SystemTime,
        /// What its end means.
        verdict: Verdict,
    }
    optional {
        /// How long it took, unless it was a frame.
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        took: Option<Duration>,
        /// The reply's HTTP status.
        status: Option<u16>,
        /// Why it failed.
        error: Option<String>,
        /// The start of the reply.
        reply: Option<String>,
    }
}

record! {
    /// A subscriber's latest failed calls and its latest successes, since its topic last changed owner.
    Attempts {
        /// The newest first.
        items: Vec<Attempt>,
    }
}

record! {
    /// A test call, with its secrets hidden.
    Exchange {
        /// Where it went.
        to: String,
        /// How it ended.
        attempt: Attempt,
    }
    optional {
        /// The headers that were sent.
        request_headers: Vec<(String, String)>,
        /// The body that was sent, before any gzip.
        request: String,
        /// The reply's headers.
        reply_headers: Vec<(String, String)>,
    }
}

operation! {
    /// Stops calling a subscriber, and keeps its backlog. No attempt starts once this has answered.
    broker."subscriber-pause" for Subscriber(topic, name) -> Subscriber,
    POST "/topics/{topic}/subscribers/{name}/pause";
    PauseSubscriber {
        /// The topic.
        topic: Name,
        /// The subscriber.
        name: Name,
    }
}

operation! {
    /// Calls a paused subscriber again. Only an admin can end a pause that somebody else made.
    broker."subscriber-resume" for Subscriber(topic, name) -> Subscriber,
    POST "/topics/{topic}/subscribers/{name}/resume";
    ResumeSubscriber {
        /// The topic.
        topic: Name,
        /// The subscriber.
        name: Name,
    }
}

operation! {
    /// Ends the wait before a failing subscriber's next try.
    broker."subscriber-retry-now" for Subscriber(topic, name) -> Subscriber,
    POST "/topics/{topic}/subscribers/{name}/retry-now";
    RetrySubscriber {
        /// The topic.
        topic: Name,
        /// The subscriber.
        name: Name,
    }
}

operation! {
    /// Passes over the message that a subscriber is at, and counts it as skipped.
    broker."subscriber-skip" for Subscriber(topic, name) -> Subscriber,
    POST "/topics/{topic}/subscribers/{name}/skip";
    SkipMessages {
        /// The topic.
        topic: Name,
        /// The subscriber.
        name: Name,
    }
    optional {
        /// Passes over every pending message up to and including this one instead.
        through: Option<u64>,
    }
}

operation! {
    /// Moves a subscriber back, so that it is sent messages again. Only an admin can go back past its start.
    broker."subscriber-replay" for Subscriber(topic, name) -> Subscriber,
    POST "/topics/{topic}/subscribers/{name}/replay";
    ReplayMessages {
        /// The topic.
        topic: Name,
        /// The subscriber.
        name: Name,
        /// The first message to send again.
        from: Start,
    }
}

operation! {
    /// Lists a subscriber's recent calls.
    broker."attempt-list" for Subscriber(topic, name) -> Attempts,
    GET "/topics/{topic}/subscribers/{name}/attempts";
    ListAttempts {
        /// The topic.
        topic: Name,
        /// The subscriber.
        name: Name,
    }
}

operation! {
    /// Calls a subscriber once, with a message that is marked as a test and is in no log.
    broker."subscriber-test" for Subscriber(topic, name) -> Exchange,
    POST "/topics/{topic}/subscribers/{name}/test";
    TestSubscriber {
        /// The topic.
        topic: Name,
        /// The subscriber.
        name: Name,
    }
    optional {
        /// The message: by default, a sample made from the schema.
        message: Option<String>,
    }
}
