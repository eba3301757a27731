//! A site's registers in one group, and the feed of their changes.

use super::register::{Register, Value};
use serde::{Deserialize, Serialize};
use soapbox_protocol::Name;
use std::collections::BTreeMap;
use std::ops::Bound;

/// How many writes by each site are known.
pub(crate) type Edits = BTreeMap<Name, u64>;

/// A stretch of a feed.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Changes<K> {
    /// Each key with the stamp of its register.
    pub(crate) stamps: Vec<(K, u64)>,
    /// The checkpoint of a reader who has all these.
    pub(crate) until: u64,
}

/// The feed has each key once, at its last change. Its positions mean something only within one incarnation.
#[derive(Debug, Clone)]
pub(crate) struct Ledger<K, V> {
    registers: BTreeMap<K, (u64, Register<V>)>,
    feed: BTreeMap<u64, K>,
    head: u64,
    edits: Edits,
}

impl<K, V> Default for Ledger<K, V> {
    fn default() -> Self {
        Self { registers: BTreeMap::new(), feed: BTreeMap::new(), head: 0, edits: Edits::new() }
    }
}

impl<K: Ord + Clone, V: Value> Ledger<K, V> {
    pub(crate) fn get(&self, key: &K) -> Option<&Register<V>> {
        self.registers.get(key).map(|(_, register)| register)
    }

    /// The registers from `start` on, in order of key.
    pub(crate) fn from(&self, start: Bound<&K>) -> impl Iterator<Item = (&K, &Register<V>)> {
        self.registers.range((start, Bound::Unbounded)).map(|(key, (_, register))| (key, register))
    }

    /// The position of the last change.
    pub(crate) fn head(&self) -> u64 {
        self.head
    }

    pub(crate) fn edits(&self) -> &Edits {
        &self.edits
    }

    /// Stores a register or forgets it, and gives back the one before. The feed moves only if the stamp has changed.
    pub(crate) fn set(&mut self, key: &K, new: Option<Register<V>>) -> Option<Register<V>> {
        let old = self.registers.remove(key);
        if let Some((position, old)) = &old {
            self.feed.remove(position);
            self.count(old, u64::wrapping_sub);
        }
        if let Some(new) = new {
            let position = match &old {
                Some((position, old)) if old.stamp() == new.stamp() => *position,
                _ => self.head + 1,
            };
            self.head = self.head.max(position);
            self.feed.insert(position, key.clone());
            self.count(&new, u64::wrapping_add);
            self.registers.insert(key.clone(), (position, new));
        }
        old.map(|(_, register)| register)
    }

    fn count(&mut self, register: &Register<V>, change: fn(u64, u64) -> u64) {
        for (writer, writes) in register.writes() {
            let edits = self.edits.entry(writer.site.clone()).or_default();
            *edits = change(*edits, writes);
        }
    }

    /// Up to `most` of the changes after a checkpoint.
    pub(crate) fn changes(&self, after: u64, most: usize) -> Changes<K> {
        let mut rest = self.feed.range((Bound::Excluded(after), Bound::Unbounded));
        let stamps = rest.by_ref().take(most).map(|(_, key)| (key.clone(), self.registers[key].1.stamp())).collect();
        Changes { stamps, until: rest.next().map_or(self.head, |(next, _)| next - 1) }
    }

    /// Whether a register with this stamp may have something that we lack.
    pub(crate) fn differs(&self, key: &K, stamp: u64) -> bool {
        self.get(key).is_none_or(|ours| ours.stamp() != stamp)
    }
}
