use super::Attempt;
use crate::Name;
use std::time::SystemTime;

record! {
    /// A message that a subscriber kept refusing, set aside so that those behind it could go on.
    DeadLetter {
        /// Its place in the topic.
        sequence: u64,
        /// Its id.
        id: String,
        /// Who published it.
        publisher: String,
        /// Why it was last refused.
        error: String,
        /// When that was.
        #[serde(with = "crate::Spelled::<SystemTime>")]
        time: SystemTime,
    }
    optional {
        /// Whether it is waiting to be sent again.
        redriving: bool,
        /// The last calls with it. Lists leave them out.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        attempts: Vec<Attempt>,
        /// The message, as XML. Lists leave it out, and in pull mode only its provider had it.
        #[serde(skip_serializing_if = "Option::is_none")]
        body: Option<String>,
    }
}

record! {
    /// How many dead letters an operation applied to.
    Counted {
        /// That number.
        count: u64,
    }
}

listing! {
    /// Lists a subscriber's dead letters, oldest first.
    broker."dead-letter-list" for Subscriber(topic, name) -> DeadLetter,
    GET "/topics/{topic}/subscribers/{name}/dead-letters";
    ListDeadLetters {
        /// The topic.
        topic: Name,
        /// The subscriber.
        name: Name,
    }
}

operation! {
    /// Describes a dead letter, with its body.
    broker."dead-letter-show" for Subscriber(topic, name) -> DeadLetter,
    GET "/topics/{topic}/subscribers/{name}/dead-letters/{sequence}";
    ShowDeadLetter {
        /// The topic.
        topic: Name,
        /// The subscriber.
        name: Name,
        /// Its sequence.
        sequence: u64,
    }
}

operation! {
    /// Sends dead letters again. Each is removed once it is acknowledged, and stays if it is refused.
    broker."dead-letter-redrive" for Subscriber(topic, name) -> Counted,
    POST "/topics/{topic}/subscribers/{name}/dead-letters/redrive";
    RedriveDeadLetters {
        /// The topic.
        topic: Name,
        /// The subscriber.
        name: Name,
    }
    optional {
        /// Only this one.
        sequence: Option<u64>,
    }
}

operation! {
    /// Removes dead letters for good.
    broker."dead-letter-discard" for Subscriber(topic, name) -> Counted,
    DELETE "/topics/{topic}/subscribers/{name}/dead-letters";
    DiscardDeadLetters {
        /// The topic.
        topic: Name,
        /// The subscriber.
        name: Name,
    }
    optional {
        /// The one to remove.
        sequence: Option<u64>,
        /// Removes them all instead.
        all: bool,
    }
}
