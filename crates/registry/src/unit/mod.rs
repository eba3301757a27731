//! The storage unit of Cheng, Chang and Zhang: a counting Bloom filter with a list at each counter.

mod block;
mod counters;
mod survey;
mod table;

pub use survey::{Probe, Survey};

use dashmap::DashMap;
use parking_lot::RwLock;
use std::any::{Any, TypeId};
use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use table::{SHAPE, Table};
use wyhash::WyHasherBuilder;

/// A map that threads share. A write holds its lock for the work of three blocks at most, however large it is.
///
/// The closures run under that lock, so they must not use the same unit.
pub struct Unit<K, V> {
    hasher: WyHasherBuilder,
    table: RwLock<Table<K, V>>,
}

impl<K: Hash + Eq, V> Default for Unit<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Hash + Eq, V> Unit<K, V> {
    /// An empty unit, with a seed of its own so that nobody can choose keys that share a block.
    pub fn new() -> Self {
        Self::with_seed(soapbox_protocol::wire::unique_number())
    }

    /// An empty unit that places its keys alike on every run.
    pub fn with_seed(seed: u64) -> Self {
        Self { hasher: WyHasherBuilder::new(seed), table: RwLock::new(Table::new()) }
    }

    /// How many keys it has.
    pub fn len(&self) -> usize {
        self.table.read().keys
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// What `look` makes of the key's value.
    #[inline]
    pub fn read<Q: Hash + Eq + ?Sized, R>(&self, key: &Q, look: impl FnOnce(&V) -> R) -> Option<R>
    where
        K: Borrow<Q>,
    {
        let hash = self.hash(key);
        let table = self.table.read();
        let block = table.block_of(hash);
        block.find(hash, key, SHAPE, || ()).map(|index| look(&block.items[index].value))
    }

    /// Sets the key's value, and gives back the one that it had.
    pub fn insert(&self, key: K, value: V) -> Option<V> {
        let hash = self.hash(&key);
        let mut table = self.table.write();
        if let Some(old) = table.get_mut(hash, &key) {
            return Some(std::mem::replace(old, value));
        }
        table.add(hash, key, value);
        None
    }

    /// Changes the key's value, which is the default if the key is new.
    pub fn upsert<R>(&self, key: K, change: impl FnOnce(&mut V) -> R) -> R
    where
        V: Default,
    {
        let hash = self.hash(&key);
        let mut table = self.table.write();
        if let Some(value) = table.get_mut(hash, &key) {
            return change(value);
        }
        let mut value = V::default();
        let outcome = change(&mut value);
        table.add(hash, key, value);
        outcome
    }

    /// Removes the key, and gives back its value.
    pub fn remove<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.table.write().remove(self.hash(key), key)
    }

    /// Changes the key's value, if it has one, and removes the key if `keep` says false.
    pub fn retain_at<Q: Hash + Eq + ?Sized>(&self, key: &Q, keep: impl FnOnce(&mut V) -> bool)
    where
        K: Borrow<Q>,
    {
        let hash = self.hash(key);
        let mut table = self.table.write();
        if table.get_mut(hash, key).is_some_and(|value| !keep(value)) {
            table.remove(hash, key);
        }
    }

    /// Shows every key and value, in no order.
    pub fn for_each(&self, mut look: impl FnMut(&K, &V)) {
        self.table.read().blocks().flat_map(|block| &block.items).for_each(|item| look(&item.key, &item.value));
    }

    /// Removes every key.
    pub fn clear(&self) {
        // Freed only once the lock is released.
        let _old = std::mem::replace(&mut *self.table.write(), Table::new());
    }

    #[inline]
    fn hash<Q: Hash + ?Sized>(&self, key: &Q) -> u64 {
        self.hasher.hash_one(key) >> block::LIST_BITS
    }
}

/// A node's one set of units: one for each task, and those of search.
#[derive(Default)]
pub struct Units(DashMap<(String, TypeId), Arc<dyn Any + Send + Sync>>);

impl Units {
    /// The unit called `name`, which is made if there is none.
    pub fn of<K, V>(&self, name: &str) -> Arc<Unit<K, V>>
    where
        K: Hash + Eq + Send + Sync + 'static,
        V: Send + Sync + 'static,
    {
        let key = (name.to_owned(), TypeId::of::<Unit<K, V>>());
        let unit = Arc::clone(&*self.0.entry(key).or_insert_with(|| Arc::new(Unit::<K, V>::new())));
        unit.downcast().expect("its type is part of its key")
    }

    /// Takes the unit called `name` out of the set.
    pub fn remove(&self, name: &str) {
        self.0.retain(|(held, _), _| held != name);
    }
}

#[cfg(test)]
mod tests;
