//! What the benchmark measures inside a unit.

use super::block::{Block, Item, LIST_BITS};
use super::counters::Shape;
use super::{SHAPE, Unit};
use std::hash::Hash;

/// What one lookup does.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Probe {
    /// Whether all of the key's counters are above zero. For a key that is absent, that is a false positive.
    pub passes_filter: bool,
    /// How many keys it is compared with.
    pub comparisons: usize,
}

impl<K: Hash + Eq, V> Unit<K, V> {
    /// Looks `key` up, and counts.
    pub fn probe(&self, key: &K) -> Probe {
        let (hash, table, mut comparisons) = (self.hash(key), self.table.read(), 0);
        let block = table.block_of(hash);
        block.find(hash, key, SHAPE, || comparisons += 1);
        let smallest = block.counters.smallest(SHAPE.positions(hash));
        Probe { passes_filter: block.counters.value(smallest) > 0, comparisons }
    }

    /// The memory that its blocks, keys and values take, apart from what those point to and the allocator's rounding.
    pub fn bytes(&self) -> usize {
        self.table.read().blocks().map(|block| size_of_val(block) + size_of_val(&*block.items)).sum()
    }
}

/// The paper's experiment: means over the stored keys.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Survey {
    /// The value of a key's smallest counter.
    pub counter: f64,
    /// The length of the list that its lookup searches.
    pub list: f64,
}

impl Survey {
    /// Of `keys` keys in one block with the paper's proportions, and counters that go up to 65,535.
    ///
    /// # Panics
    ///
    /// Unless there are 1 to 128 counters and 1 to 8 hashes.
    pub fn of_one_block(keys: u64, counters: u8, hashes: u8, seed: u64) -> Self {
        assert!((1..=128).contains(&counters) && (1..=8).contains(&hashes), "no block has that shape");
        let item = |key: u64| Item::new(wyhash::wyhash(&key.to_le_bytes(), seed) >> LIST_BITS, key, ());
        let block = Block::<_, _, 16>::of((0..keys).map(item).collect(), Shape { counters, hashes });
        let mut sum = Self { counter: 0., list: 0. };
        for list in block.items.chunk_by(|one, next| one.list() == next.list()) {
            let share = list.len() as f64 / keys as f64;
            sum.counter += share * f64::from(block.counters.value(list[0].list()));
            sum.list += share * list.len() as f64;
        }
        sum
    }
}
