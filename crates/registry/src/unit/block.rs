//! One filter with its lists: each key is in the list of its smallest counter.
//!
//! A change to any counter can move another key's smallest one, and the paper's insertion then loses that key. Here
//! every key that shares a counter is in the same block, so after each change they are all placed again.

use super::counters::{Counters, Positions, Shape};
use std::borrow::Borrow;

/// The low bits of a mark, which hold its list.
pub(super) const LIST_BITS: u32 = 7;
const LIST: u64 = (1 << LIST_BITS) - 1;

pub(super) struct Item<K, V> {
    /// The key's hash, and below that the list that it is in.
    mark: u64,
    pub(super) key: K,
    pub(super) value: V,
}

impl<K, V> Item<K, V> {
    /// `hash` must leave [`LIST_BITS`] free at its top.
    pub(super) fn new(hash: u64, key: K, value: V) -> Self {
        Self { mark: hash << LIST_BITS, key, value }
    }

    pub(super) fn hash(&self) -> u64 {
        self.mark >> LIST_BITS
    }

    pub(super) fn list(&self) -> u8 {
        (self.mark & LIST) as u8
    }
}

/// With counters of two bits it is one cache line, and a lookup reads that line and then one item.
#[repr(align(64))]
pub(super) struct Block<K, V, const BITS: usize> {
    pub(super) counters: Counters<BITS>,
    /// The lists that are not empty.
    lists: Positions,
    /// All lists, end to end.
    pub(super) items: Box<[Item<K, V>]>,
}

impl<K, V, const BITS: usize> Block<K, V, BITS> {
    pub(super) fn of(items: Vec<Item<K, V>>, shape: Shape) -> Self {
        let mut block = Self { counters: Counters::ZERO, lists: 0, items: items.into() };
        block.items.iter().for_each(|item| block.counters.raise(shape.positions(item.hash())));
        block.place(shape);
        block
    }

    /// The item's key must not be here yet.
    pub(super) fn add(&mut self, item: Item<K, V>, shape: Shape) {
        self.counters.raise(shape.positions(item.hash()));
        let mut items = self.take();
        items.reserve_exact(1);
        items.push(item);
        self.items = items.into();
        self.place(shape);
    }

    pub(super) fn remove(&mut self, index: usize, shape: Shape) -> Item<K, V> {
        let mut items = self.take();
        let removed = items.remove(index);
        *self = Self::of(items, shape);
        removed
    }

    /// Leaves the block to be replaced or dropped.
    pub(super) fn take(&mut self) -> Vec<Item<K, V>> {
        std::mem::take(&mut self.items).into()
    }

    fn place(&mut self, shape: Shape) {
        self.lists = 0;
        for item in &mut self.items {
            let list = self.counters.smallest(shape.positions(item.hash()));
            item.mark = item.mark & !LIST | u64::from(list);
            self.lists |= 1 << list;
        }
        self.items.sort_unstable_by_key(Item::list);
    }

    /// Where `key` is among the items. `on_comparison` hears of each key that is compared with it.
    #[inline]
    pub(super) fn find<Q: Eq + ?Sized>(
        &self,
        hash: u64,
        key: &Q,
        shape: Shape,
        mut on_comparison: impl FnMut(),
    ) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        let list = self.counters.smallest(shape.positions(hash));
        // A counter at zero has an empty list, so this is the filter's test too.
        if self.lists >> list & 1 == 0 {
            return None;
        }
        // Each earlier list has one item at least, and seldom more.
        let earlier = (self.lists & ((1 << list) - 1)).count_ones() as usize;
        for (index, item) in self.items.iter().enumerate().skip(earlier) {
            if item.list() == list {
                on_comparison();
                if item.key.borrow() == key {
                    return Some(index);
                }
            } else if item.list() > list {
                break;
            }
        }
        None
    }
}
