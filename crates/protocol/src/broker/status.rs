use crate::Name;
use std::time::SystemTime;

operation! {
    /// Tells which nodes are live, what each owns, and how NATS is. It answers as far as it can while NATS is unwell.
    broker."status" for Admin -> Status,
    GET "/status";
    GetStatus {}
}

record! {
    /// The answer to [`GetStatus`].
    Status {
        /// The live nodes, the oldest first.
        nodes: Vec<NodeStatus>,
        /// The installation's streams and buckets, by name.
        streams: Vec<StreamStatus>,
        /// What needs attention, for people. It is empty when all is well.
        problems: Vec<String>,
    }
}

record! {
    /// A live node.
    NodeStatus {
        /// It is new at each start.
        id: String,
        /// The name of its machine.
        host: String,
        /// Where it listens for HTTP.
        http: String,
        /// Its version of Soapbox.
        version: String,
        /// When it started.
        #[serde(with = "crate::Spelled::<SystemTime>")]
        started: SystemTime,
    }
    optional {
        /// The name of the NATS server that it is connected to.
        nats_server: String,
        /// That server's version.
        nats_version: String,
        /// The topics that it delivers.
        topics: Vec<Name>,
        /// The groups whose links it keeps.
        groups: Vec<Name>,
        /// How many runs it has in hand.
        runs: u64,
    }
}

record! {
    /// A stream or a bucket in JetStream.
    StreamStatus {
        /// What NATS calls it.
        name: String,
    }
    optional {
        /// How many copies it should have, or 0 if it does not answer.
        replicas: usize,
        /// The size of one copy.
        bytes: u64,
        /// The server that takes its writes, if there is one.
        leader: Option<String>,
        /// The servers whose copies are behind or out of reach.
        behind: Vec<String>,
    }
}
