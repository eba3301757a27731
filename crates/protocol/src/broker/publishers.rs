use super::Removed;
use crate::Name;

record! {
    /// A user who may publish to a topic.
    Publisher {
        /// The topic.
        topic: Name,
        /// The user.
        name: Name,
    }
}

operation! {
    /// Lets a user publish to a topic. Doing so again changes nothing.
    broker."publisher-add" for Admin -> Publisher,
    PUT "/topics/{topic}/publishers/{name}";
    AddPublisher {
        /// The topic.
        topic: Name,
        /// The user.
        name: Name,
    }
}

operation! {
    /// Describes a publisher.
    broker."publisher-show" for Publisher(topic, name) -> Publisher,
    GET "/topics/{topic}/publishers/{name}";
    ShowPublisher {
        /// The topic.
        topic: Name,
        /// The user.
        name: Name,
    }
}

listing! {
    /// Lists a topic's publishers.
    broker."publisher-list" for Admin -> Publisher,
    GET "/topics/{topic}/publishers";
    ListPublishers {
        /// The topic.
        topic: Name,
    }
}

operation! {
    /// Stops a user from publishing to a topic. What they have published is still delivered.
    broker."publisher-remove" for Admin -> Removed,
    DELETE "/topics/{topic}/publishers/{name}";
    RemovePublisher {
        /// The topic.
        topic: Name,
        /// The user.
        name: Name,
    }
}
