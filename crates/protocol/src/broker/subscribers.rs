use super::{Removed, Start, SubscriberSettings, words};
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

words! {
    /// How a subscriber is doing.
    #[derive(Default)]
    Health {
        /// Its last call went well, or there has been none.
        #[default]
        Ok = "ok",
        /// Something holds it up.
        Failing = "failing",
        /// It is not called until it is resumed.
        Paused = "paused",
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
        /// Its settings, whose fields JSON has beside the others. Those that hold a secret are left out.
        #[serde(flatten)]
        settings: SubscriberSettings,
        /// The names of those that were left out.
        secrets: Vec<String>,
        /// How it is doing.
        state: Health,
        /// The same in words: what holds it up, and when it is tried next.
        status: String,
        /// When it is tried next, while it is failing.
        #[serde(with = "crate::Spelled::<Option<SystemTime>>")]
        next_try_at: Option<SystemTime>,
        /// The sequence of the last message that it is done with.
        cursor: u64,
        /// How many messages it has acknowledged. Dead, filtered and own messages are not counted.
        acknowledged: u64,
        /// How many messages follow its cursor, the one being tried included.
        pending: u64,
        /// How many dead letters it has.
        dead_letters: u64,
        /// How many messages it has passed over: by hand, by age, or for the size of its backlog.
        skipped: u64,
        /// How many times in a row calling it has failed; 0 while all is well.
        failures: u32,
        /// Why the latest failure happened. It stays after the subscriber recovers.
        last_error: Option<String>,
        /// When that was.
        #[serde(with = "crate::Spelled::<Option<SystemTime>>")]
        last_error_at: Option<SystemTime>,
        /// When the broker received the message at the cursor.
        #[serde(with = "crate::Spelled::<Option<SystemTime>>")]
        last_received_at: Option<SystemTime>,
        /// When the broker got the latest acknowledgement.
        #[serde(with = "crate::Spelled::<Option<SystemTime>>")]
        last_acknowledged_at: Option<SystemTime>,
        /// In the answer to a change: the settings that it changed, or `subscriber` if it added one.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        changed: Vec<String>,
        /// In the answer to a change: what is likely to be a slip.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
    }
}

operation! {
    /// Adds a subscriber, which gets every message published from now on. For one that exists, replaces its settings
    /// and keeps its place.
    broker."subscriber-add" for Admin -> Subscriber,
    PUT "/topics/{topic}/subscribers/{name}";
    AddSubscriber {
        /// The topic.
        topic: Name,
        /// The user.
        name: Name,
    }
    optional {
        /// Its settings, whose fields JSON has beside the others.
        #[serde(flatten)]
        settings: SubscriberSettings,
        /// Where a new subscriber starts, if not with the next message.
        from: Option<Start>,
        /// How long a secret that this replaces goes on signing beside the new one: 24 hours by default.
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        keep_old_secret: Option<Duration>,
        /// Checks the settings and says what would change, but changes nothing.
        dry_run: bool,
    }
}

operation! {
    /// Changes some of a subscriber's settings. It keeps the others, and its place.
    broker."subscriber-update" for Admin -> Subscriber,
    PATCH "/topics/{topic}/subscribers/{name}";
    UpdateSubscriber {
        /// The topic.
        topic: Name,
        /// The user.
        name: Name,
    }
    optional {
        /// The settings to replace, whose fields JSON has beside the others.
        #[serde(flatten)]
        settings: SubscriberSettings,
        /// The names of settings to take away.
        clear: Vec<String>,
        /// As in [`AddSubscriber`].
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        keep_old_secret: Option<Duration>,
    }
}

operation! {
    /// Describes a subscriber.
    broker."subscriber-show" for Subscriber(topic, name) -> Subscriber,
    GET "/topics/{topic}/subscribers/{name}";
    ShowSubscriber {
        /// The topic.
        topic: Name,
        /// The user.
        name: Name,
    }
}

listing! {
    /// Lists a topic's subscribers.
    broker."subscriber-list" for Admin -> Subscriber,
    GET "/topics/{topic}/subscribers";
    ListSubscribers {
        /// The topic.
        topic: Name,
    }
}

operation! {
    /// Removes a subscriber, and forgets what it was owed and its dead letters.
    broker."subscriber-remove" for Admin -> Removed,
    DELETE "/topics/{topic}/subscribers/{name}";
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
