use super::{Removed, words};
use crate::Name;
use std::time::{Duration, SystemTime};

words! {
    /// The form in which a message is delivered.
    Format {
        /// In a SOAP 1.1 envelope.
        Soap11 = "soap11",
        /// In a SOAP 1.2 envelope.
        Soap12 = "soap12",
        /// The bare body element.
        Xml = "xml",
        /// The body element's content as JSON, by the schema.
        Json = "json",
    }
}

words! {
    /// How a subscriber is called.
    Target {
        /// With frames, through the subscriber SDK.
        Sdk = "sdk",
        /// With one NATS request a message.
        Nats = "nats",
        /// With one POST a message.
        Http = "http",
    }
}

record! {
    /// A subscriber: its settings, and how far it has come.
    Subscriber {
        /// The topic.
        topic: Name,
        /// The user.
        name: Name,
        /// How it is called.
        target: Target,
    }
    optional {
        /// Where it is called, over HTTP.
        url: Option<String>,
        /// The form of its messages. The SDK chooses when it attaches.
        format: Option<Format>,
        /// How long a call may take.
        #[serde(with = "humantime_serde")]
        timeout: Duration,
        /// The first wait after a failure.
        #[serde(with = "humantime_serde")]
        retry_delay: Duration,
        /// Whether its messages are sent with gzip.
        gzip: bool,
        /// The size in bytes above which the SDK gets a notice in place of the body.
        pull_above: Option<u64>,
        /// The sequence of the last message that it is done with.
        cursor: u64,
        /// How many messages it has acknowledged. Its own are not sent to it, and not counted.
        acknowledged: u64,
        /// How many messages follow its cursor, the one being tried included.
        pending: u64,
        /// How many times in a row calling it has failed; 0 while all is well.
        failures: u32,
        /// Why the latest failure happened. It stays after the subscriber recovers.
        last_error: Option<String>,
        /// When that was.
        #[serde(with = "humantime_serde")]
        last_error_at: Option<SystemTime>,
        /// When the broker received the message at the cursor.
        #[serde(with = "humantime_serde")]
        last_received_at: Option<SystemTime>,
        /// When the broker got the latest acknowledgement.
        #[serde(with = "humantime_serde")]
        last_acknowledged_at: Option<SystemTime>,
    }
}

operation! {
    /// Adds a subscriber, which gets every message published from now on. For one that exists, replaces its settings
    /// and keeps its place.
    ///
    /// With a `url` it is called over HTTP; with only a `format`, by plain NATS requests; with neither, through the SDK.
    broker."subscriber-add" for Admin -> Subscriber;
    AddSubscriber {
        /// The topic.
        topic: Name,
        /// The user.
        name: Name,
    }
    optional {
        /// An `http` or `https` URL.
        url: Option<String>,
        /// With a `url`, the contract's SOAP version by default.
        format: Option<Format>,
        /// How long a call may take: 15 seconds by default.
        #[serde(with = "humantime_serde")]
        timeout: Option<Duration>,
        /// The first wait after a failure, which then doubles: 1 second by default.
        #[serde(with = "humantime_serde")]
        retry_delay: Option<Duration>,
        /// With a `url`: send messages with `Content-Encoding: gzip`.
        gzip: bool,
        /// For the SDK: the size in bytes above which it gets a notice, and fetches the body if its handler asks.
        pull_above: Option<u64>,
    }
}

operation! {
    /// Describes a subscriber.
    broker."subscriber-show" for Subscriber(topic, name) -> Subscriber;
    ShowSubscriber {
        /// The topic.
        topic: Name,
        /// The user.
        name: Name,
    }
}

listing! {
    /// Lists a topic's subscribers.
    broker."subscriber-list" for Admin -> Subscriber;
    ListSubscribers {
        /// The topic.
        topic: Name,
    }
}

operation! {
    /// Removes a subscriber, and forgets what it was owed.
    broker."subscriber-remove" for Admin -> Removed;
    RemoveSubscriber {
        /// The topic.
        topic: Name,
        /// The user.
        name: Name,
    }
}

operation! {
    /// Offers a running instance of the subscriber SDK for the caller's subscription.
    #[doc(hidden)]
    broker."subscriber-attach" for Subscriber(topic) -> Subscriber;
    Attach {
        /// The topic.
        topic: Name,
        /// Tells this instance from the subscriber's others.
        instance: u64,
        /// XML or JSON.
        format: Format,
    }
    optional {
        /// Takes the place of the subscriber's setting.
        pull_above: Option<u64>,
    }
}
