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
        #[serde(with = "humantime_serde")]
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
        #[serde(with = "humantime_serde")]
        replay_window: Duration,
        /// How many publishers it has.
        publishers: u64,
        /// How many subscribers it has.
        subscribers: u64,
        /// How many messages it keeps.
        messages: u64,
        /// The room that its messages and contracts take.
        bytes: u64,
        /// The sequence of its latest message, or 0.
        last_sequence: u64,
        /// How many of the messages that it keeps were accepted although they broke the schema.
        invalid: u64,
        /// Flaws in the contract that were tolerated.
        warnings: Vec<String>,
    }
}

operation! {
    /// Creates a topic. The caller becomes its first publisher.
    broker."topic-create" for Admin -> Topic;
    CreateTopic {
        /// Its name.
        name: Name,
        /// The text of a self-contained WSDL, or a `soapbox_contract::Bundle`.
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
        #[serde(with = "humantime_serde")]
        replay_window: Option<Duration>,
    }
}

operation! {
    /// Makes a new version of a topic. What is left out stays as it is.
    broker."topic-update" for Admin -> Topic;
    UpdateTopic {
        /// The topic.
        name: Name,
    }
    optional {
        /// As in [`CreateTopic`].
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
        #[serde(with = "humantime_serde")]
        replay_window: Option<Duration>,
        /// Go ahead even if the change breaks publishers or subscribers.
        force: bool,
    }
}

operation! {
    /// Describes a topic.
    broker."topic-show" for Member(name) -> Topic;
    ShowTopic {
        /// The topic.
        name: Name,
    }
}

listing! {
    /// Lists the topics that the caller belongs to, or all of them for an admin.
    broker."topic-list" for User -> Topic;
    ListTopics {}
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
    broker."topic-remove" for Admin -> Removed;
    RemoveTopic {
        /// The topic.
        name: Name,
    }
}

record! {
    /// A WSDL or a schema.
    Document {
        /// Its XML.
        text: String,
    }
}

operation! {
    /// Fetches a topic's canonical WSDL, or a file that it refers to.
    broker."topic-document" for Member(topic) -> Document;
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
