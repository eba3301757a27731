//! A unit's blocks. They grow and shrink by linear hashing, one block at a time, so there is never a rebuild to wait for.

use super::block::{Block, Item};
use super::counters::Shape;
use crate::limits::{BLOCK_KEYS, BLOCK_KEYS_LEAST, PAGE_BLOCKS};
use std::borrow::Borrow;

pub(super) const SHAPE: Shape = Shape { counters: 128, hashes: 6 };

pub(super) type Line<K, V> = Block<K, V, 2>;

pub(super) struct Table<K, V> {
    /// In pages, so that growing never copies them all.
    pages: Vec<Vec<Line<K, V>>>,
    blocks: usize,
    /// The bits of a hash that can number a block.
    mask: usize,
    pub(super) keys: usize,
}

impl<K, V> Table<K, V> {
    pub(super) fn new() -> Self {
        Self { pages: vec![vec![Block::of(Vec::new(), SHAPE)]], blocks: 1, mask: 0, keys: 0 }
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = &Line<K, V>> {
        self.pages.iter().flatten()
    }

    #[inline]
    pub(super) fn block_of(&self, hash: u64) -> &Line<K, V> {
        let index = self.index_of(hash);
        &self.pages[index / PAGE_BLOCKS][index % PAGE_BLOCKS]
    }

    pub(super) fn get_mut<Q: Eq + ?Sized>(&mut self, hash: u64, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let block = self.block_at(self.index_of(hash));
        block.find(hash, key, SHAPE, || ()).map(|index| &mut block.items[index].value)
    }

    /// The key must not be here yet.
    pub(super) fn add(&mut self, hash: u64, key: K, value: V) {
        self.block_at(self.index_of(hash)).add(Item::new(hash, key, value), SHAPE);
        self.keys += 1;
        if self.keys > self.blocks * BLOCK_KEYS {
            self.split();
        }
    }

    pub(super) fn remove<Q: Eq + ?Sized>(&mut self, hash: u64, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let block = self.block_at(self.index_of(hash));
        let removed = block.remove(block.find(hash, key, SHAPE, || ())?, SHAPE);
        self.keys -= 1;
        if self.blocks > 1 && self.keys < self.blocks * BLOCK_KEYS_LEAST {
            self.merge();
        }
        Some(removed.value)
    }

    #[inline]
    fn index_of(&self, hash: u64) -> usize {
        let index = hash as usize & self.mask;
        // Which way it goes is chance, so a branch would often be guessed wrong.
        std::hint::select_unpredictable(index < self.blocks, index, index & (self.mask >> 1))
    }

    fn block_at(&mut self, index: usize) -> &mut Line<K, V> {
        &mut self.pages[index / PAGE_BLOCKS][index % PAGE_BLOCKS]
    }

    /// Adds a block, which takes its keys from the one block that has held them so far.
    fn split(&mut self) {
        let new = self.blocks;
        let old = self.index_of(new as u64);
        self.set_blocks(new + 1);
        let (moved, kept) = self.block_at(old).take().into_iter().partition(|item| self.index_of(item.hash()) == new);
        *self.block_at(old) = Block::of(kept, SHAPE);
        if new.is_multiple_of(PAGE_BLOCKS) {
            self.pages.push(Vec::new());
        }
        self.pages[new / PAGE_BLOCKS].push(Block::of(moved, SHAPE));
    }

    /// Undoes the latest split.
    fn merge(&mut self) {
        let last = self.blocks - 1;
        let mut items = self.block_at(last).take();
        self.pages[last / PAGE_BLOCKS].pop();
        self.pages.truncate(last.div_ceil(PAGE_BLOCKS));
        self.set_blocks(last);
        let block = self.block_at(self.index_of(last as u64));
        items.append(&mut block.take());
        *block = Block::of(items, SHAPE);
    }

    fn set_blocks(&mut self, blocks: usize) {
        (self.blocks, self.mask) = (blocks, blocks.next_power_of_two() - 1);
    }
}
