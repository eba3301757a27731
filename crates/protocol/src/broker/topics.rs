use super::words;
use crate::Name;
use std::time::{Duration, SystemTime};

words! {
    /// What a topic does with a well-formed message that breaks its schema.
    #[derive(Default)]
    Validation {
        /// Refuse it.
        #[default]
        Strict = "strict",
        /// Deliver it, tell the publisher, and count it.
        Warn = "warn",
        /// Do not look. For a contract whose schema cannot be compiled.
        Off = "off",
    }
}

words! {
    /// How the provider SDK's messages reach subscribers.
    #[derive(Default)]
    Mode {
        /// The broker checks, stores and delivers each message.
        #[default]
        Push = "push",
        /// The provider announces each message and serves it; the broker never sees the body.
        Pull = "pull",
    }
}

record! {
    /// A topic: a name, and one operation of a contract.
    Topic {
        /// Its name.
        name: Name,
        /// The operation whose input its messages are.
        operation: String,
        /// 1 at first, and one more with each update.
        version: u32,
        /// When it was created.
        #[serde(with = "crate::Spelled::<SystemTime>")]
        created: SystemTime,
    }
    optional {
        /// The SHA-256 of its contract, in hexadecimal.
        contract: String,
        /// How its messages are checked.
        validate: Validation,
        /// Push or pull.
        mode: Mode,
        /// The SOAP headers that travel on to subscribers.
        keep_headers: Vec<String>,
        /// What a SOAP publisher is answered with, if the operation has an output.
        reply: Option<String>,
        /// How long a message is kept once every subscriber has it.
        #[serde(with = "crate::Spelled::<Duration>")]
        replay_window: Duration,
        /// The most room that its messages may take.
        max_size: Option<u64>,
        /// How many publishers it has.
        publishers: u64,
        /// How many subscribers it has.
        subscribers: u64,
        /// How many messages it keeps.
        messages: u64,
        /// The room that its messages take.
        bytes: u64,
        /// The sequence of its latest message, or 0.
        last_sequence: u64,
        /// How many of the messages that it keeps were accepted although they broke the schema.
        invalid: u64,
        /// Flaws in the contract that were tolerated.
        warnings: Vec<String>,
        /// In the answer to a change: the settings that it changed, or `topic` if it made one.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        changed: Vec<String>,
    }
}

operation! {
    /// Creates a topic. The caller becomes its first publisher.
    broker."topic-create" for Admin -> Topic,
    POST "/topics" with contract => 201;
    CreateTopic {
        /// Its name.
        name: Name,
        /// The text of a self-contained WSDL, or a `soapbox_contract::Bundle`.
        #[cfg_attr(feature = "openapi", schemars(with = "crate::rest::Contract"))]
        contract: serde_json::Value,
    }
    optional {
        /// Needed when the contract has several operations.
        operation: Option<String>,
        /// How messages are checked.
        validate: Validation,
        /// Push or pull.
        mode: Mode,
        /// The SOAP headers that travel on, by local name or as `{namespace}name`.
        keep_headers: Vec<String>,
        /// The fixed reply of an operation with an output. By default, the smallest valid one.
        reply: Option<String>,
        /// How long a message is kept once every subscriber has it: 24 hours by default.
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        replay_window: Option<Duration>,
        /// The most bytes that its messages may take, from 1 MiB: by default, all that JetStream has.
        max_size: Option<u64>,
        /// Checks the request, but makes nothing.
        dry_run: bool,
    }
}

operation! {
    /// Makes a new version of a topic, unless nothing would differ. What is left out stays as it is.
    broker."topic-update" for Admin -> Topic,
    PATCH "/topics/{name}" with contract;
    UpdateTopic {
        /// The topic.
        name: Name,
    }
    optional {
        /// As in [`CreateTopic`].
        #[cfg_attr(feature = "openapi", schemars(with = "Option<crate::rest::Contract>"))]
        contract: Option<serde_json::Value>,
        /// As in [`CreateTopic`].
        operation: Option<String>,
        /// As in [`CreateTopic`].
        validate: Option<Validation>,
        /// As in [`CreateTopic`].
        keep_headers: Option<Vec<String>>,
        /// As in [`CreateTopic`].
        reply: Option<String>,
        /// As in [`CreateTopic`].
        #[serde(with = "crate::Spelled::<Option<Duration>>")]
        replay_window: Option<Duration>,
        /// As in [`CreateTopic`]. 0 takes the limit away.
        max_size: Option<u64>,
        /// Gives what is left out its default, as [`CreateTopic`] would. The contract and its operation stay.
        reset: bool,
        /// Checks the request and says what would change, but changes nothing.
        dry_run: bool,
        /// Go ahead even if the change breaks publishers or subscribers.
        force: bool,
    }
}

operation! {
    /// Describes a topic.
    broker."topic-show" for Member(name) -> Topic,
    GET "/topics/{name}";
    ShowTopic {
        /// The topic.
        name: Name,
    }
}

listing! {
    /// Lists the topics that the caller belongs to, or all of them for an admin.
    broker."topic-list" for User -> Topic,
    GET "/topics";
    ListTopics {}
    optional {
        /// With the built-in topic of events.
        all: bool,
    }
}

record! {
    /// The answer to a removal.
    Removed {
        /// What is gone.
        name: Name,
    }
}

operation! {
    /// Removes a topic with its messages, publishers and subscribers.
    broker."topic-remove" for Admin -> Removed,
    DELETE "/topics/{name}";
    RemoveTopic {
        /// The topic.
        name: Name,
    }
}

record! {
    /// A WSDL, a schema or a message.
    Document {
        /// Its XML.
        text: String,
    }
}

operation! {
    /// Fetches a topic's canonical WSDL, or a file that it refers to.
    broker."topic-document" for Member(topic) -> Document,
    GET "/topics/{topic}/contract";
    GetDocument {
        /// The topic.
        topic: Name,
        /// The URL at which the topic takes SOAP. Other files are referred to as `ADDRESS?xsd=FILE`.
        address: String,
    }
    optional {
        /// The file, if not the WSDL itself.
        file: Option<String>,
    }
}

operation! {
    /// Makes up a valid message for a topic, from its schema.
    broker."topic-sample" for Member(topic) -> Document,
    GET "/topics/{topic}/sample";
    GetSample {
        /// The topic.
        topic: Name,
    }
}

record! {
    /// What is going on in a topic just now, as its owner sees it.
    #[cfg_attr(feature = "openapi", schemars(rename = "TopicActivity"))]
    Activity {
        /// The topic.
        topic: Name,
    }
    optional {
        /// The messages stored each second, over the last five.
        published_per_second: f64,
        /// The acknowledgements each second, from all subscribers.
        delivered_per_second: f64,
        /// The most messages that any subscriber has pending.
        backlog: u64,
        /// The subscriber that has them.
        furthest_behind: Option<Name>,
        /// How many subscribers it has.
        subscribers: u64,
        /// How many of them are failing.
        failing: u64,
        /// How many are paused.
        paused: u64,
        /// The dead letters of them all.
        dead_letters: u64,
        /// Whether it is near its limit.
        filling: bool,
    }
}

operation! {
    /// Gives a topic's rates and backlog, and counts what needs attention.
    broker."topic-activity" for Admin -> Activity,
    GET "/topics/{topic}/activity";
    GetActivity {
        /// The topic.
        topic: Name,
    }
}
