//! What is stored of a topic.

use serde::{Deserialize, Serialize};
use soapbox_contract::SoapVersion;
use soapbox_platform::ContractKey;
use soapbox_platform::Record;
use soapbox_protocol::broker::{Mode, Validation};
use soapbox_protocol::{Name, wire::Time};
use std::{collections::BTreeSet, time::Duration};

/// Stored under the topic's name.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TopicRecord {
    /// Tells it from an earlier topic of the same name. All else of the topic is stored under this.
    pub(crate) id: u64,
    pub(crate) created: Time,
    pub(crate) version: u32,
    pub(crate) mode: Mode,
    pub(crate) edition: Edition,
    /// Oldest first. Stored messages are delivered by the contract that they were published under.
    pub(crate) earlier: Vec<Edition>,
    pub(crate) validate: Validation,
    pub(crate) keep_headers: Vec<String>,
    pub(crate) reply: Option<String>,
    /// Whether the reply is the user's, and so outlives an update.
    pub(crate) reply_given: bool,
    pub(crate) replay_window: Duration,
    pub(crate) max_size: Option<u64>,
    /// The room that its contracts take in its object store.
    pub(crate) contract_bytes: u64,
    pub(crate) warnings: Vec<String>,
    pub(crate) publishers: BTreeSet<Name>,
    /// To callers it is gone. Its owner clears it away, or the next one does after a crash.
    pub(crate) removing: bool,
}

impl Record for TopicRecord {
    const NAME: &'static str = "topics";
    const FORMAT: u32 = 1;
}

/// The operation that a topic had from one version on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Edition {
    pub(crate) since: u32,
    pub(crate) contract: ContractKey,
    pub(crate) operation: String,
    pub(crate) action: String,
    pub(crate) soap: SoapVersion,
    /// Whether its binding asks for WS-Addressing.
    pub(crate) addressing: bool,
}

impl TopicRecord {
    /// The edition of `version`, unless this record is too old to know.
    pub(crate) fn edition_of(&self, version: u32) -> Option<&Edition> {
        let mut newest_first = [&self.edition].into_iter().chain(self.earlier.iter().rev());
        newest_first.find(|edition| edition.since <= version && version <= self.version)
    }
}
