use super::words;
use crate::Name;
use std::time::SystemTime;

/// The built-in topic on which nodes publish each [`Event`].
pub const EVENTS_TOPIC: &str = "soapbox-events";

words! {
    /// What an [`Event`] tells of.
    EventKind {
        /// A subscriber has been out of reach three times in a row.
        SubscriberFailing = "subscriber_failing",
        /// Such a subscriber has acknowledged again.
        SubscriberRecovered = "subscriber_recovered",
        /// A subscriber has been paused, by a person or by its own 410.
        SubscriberPaused = "subscriber_paused",
        /// A message has become a dead letter.
        DeadLetter = "dead_letter",
        /// A subscriber has passed over messages.
        MessagesSkipped = "messages_skipped",
        /// A topic is near its limit.
        TopicFilling = "topic_filling",
        /// A topic refuses publishes.
        TopicFull = "topic_full",
        /// JetStream has run out of room, so every topic does.
        StoreFull = "store_full",
        /// A run waits for a person.
        RunParked = "run_parked",
    }
}

record! {
    /// Something that an operator may want to hear of. This is the JSON form of a message on [`EVENTS_TOPIC`].
    Event {
        /// What has happened.
        kind: EventKind,
        /// When.
        #[serde(with = "crate::Spelled::<SystemTime>")]
        time: SystemTime,
        /// The same for people.
        text: String,
    }
    optional {
        /// The topic that it is about.
        #[serde(skip_serializing_if = "Option::is_none")]
        topic: Option<Name>,
        /// The subscriber.
        #[serde(skip_serializing_if = "Option::is_none")]
        subscriber: Option<Name>,
        /// The message.
        #[serde(skip_serializing_if = "Option::is_none")]
        sequence: Option<u64>,
        /// How many messages were skipped.
        #[serde(skip_serializing_if = "Option::is_none")]
        count: Option<u64>,
        /// The run.
        #[serde(skip_serializing_if = "Option::is_none")]
        run: Option<Name>,
    }
}

impl Event {
    /// One that is happening now.
    #[doc(hidden)]
    pub fn now(kind: EventKind, text: impl Into<String>) -> Self {
        Self::new(kind, SystemTime::now(), text.into())
    }
}
