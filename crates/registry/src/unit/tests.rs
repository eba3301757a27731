use super::*;
use crate::limits::{BLOCK_KEYS, PAGE_BLOCKS};
use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::Hasher;
use std::sync::atomic::{AtomicBool, Ordering};

/// Fills a unit and a plain map alike, empties them, and fills them again.
fn equals_a_map<K: Hash + Eq + Clone + Debug>(seed: u64, keys: u32, key: impl Fn(u32) -> K) {
    let (mut chance, unit, mut plain) = (fastrand::Rng::with_seed(seed), Unit::with_seed(seed), HashMap::new());
    for adding_in_100 in [85, 50, 5, 70] {
        for step in 0..2 * keys {
            let key = key(chance.u32(..keys));
            match (chance.u32(..100) < adding_in_100, chance.bool()) {
                (true, true) => assert_eq!(unit.insert(key.clone(), step), plain.insert(key, step), "seed {seed}"),
                (true, false) => {
                    unit.upsert(key.clone(), |value| *value += 1);
                    *plain.entry(key).or_default() += 1;
                }
                (false, true) => assert_eq!(unit.remove(&key), plain.remove(&key), "seed {seed}"),
                (false, false) => {
                    unit.retain_at(&key, |value| *value % 8 == 0);
                    plain.remove(&key).filter(|value| value % 8 == 0).map(|value| plain.insert(key, value));
                }
            }
            // The paper's insertion loses other keys than the one that was touched.
            if step % (keys / 4) == 0 {
                for (key, value) in &plain {
                    assert_eq!(unit.read(key, |value| *value), Some(*value), "seed {seed}, {key:?}");
                }
            }
        }
        for key in (0..keys).map(&key) {
            assert_eq!(unit.read(&key, |value| *value), plain.get(&key).copied(), "seed {seed}, {key:?}");
        }
        let mut shown = HashMap::new();
        unit.for_each(|key, value| assert_eq!(shown.insert(key.clone(), *value), None));
        assert_eq!((unit.len(), &shown), (plain.len(), &plain), "seed {seed}");
    }
}

#[test]
fn a_unit_equals_a_map_through_growth_and_shrinking() {
    for seed in 0..40 {
        equals_a_map(seed, 4 + 5 * seed as u32, |number| format!("term{number}"));
    }
    equals_a_map(40, (2 * BLOCK_KEYS * PAGE_BLOCKS) as u32, |number| number);
}

#[test]
fn keys_that_share_all_their_counters_cannot_overflow_them() {
    #[derive(Debug, Clone, PartialEq, Eq)]
    struct Clashing(u32);

    impl Hash for Clashing {
        fn hash<H: Hasher>(&self, hasher: &mut H) {
            hasher.write_u32(self.0 % 2);
        }
    }

    equals_a_map(1, 200, Clashing);
}

#[test]
fn a_unit_gives_its_memory_back_and_forgets_what_it_held() {
    let unit = Unit::with_seed(1);
    let empty = unit.bytes();
    assert_eq!(empty, 64, "a block is one cache line");
    (0..10_000u32).for_each(|key| assert_eq!(unit.insert(key, ()), None));
    (0..10_000u32).for_each(|key| assert_eq!(unit.remove(&key), Some(())));
    assert_eq!(unit.bytes(), empty);
    assert!((0..10_000).all(|key| !unit.probe(&key).passes_filter));
}

#[test]
fn the_filter_stays_sharp_at_every_stage_of_growth() {
    let unit = Unit::with_seed(2);
    for size in [4_096u32, 5_000, 6_000, 7_000] {
        (unit.len() as u32..size).for_each(|key| assert_eq!(unit.insert(key, ()), None));
        let comparisons: usize = (0..size).map(|key| unit.probe(&key).comparisons).sum();
        let passed = (size..size + 20_000).filter(|key| unit.probe(key).passes_filter).count();
        assert!(comparisons as f64 <= 1.1 * f64::from(size) && passed <= 200, "{size}: {comparisons}, {passed}");
    }
}

#[test]
fn a_reader_misses_nothing_while_the_unit_grows_and_shrinks() {
    let (unit, done) = (Unit::with_seed(3), AtomicBool::new(false));
    (0..100u32).for_each(|key| assert_eq!(unit.insert(key, key), None));
    std::thread::scope(|threads| {
        threads.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                assert!((0..100).all(|key| unit.read(&key, |value| *value) == Some(key)));
            }
        });
        let added = (100..5_000).filter(|&key| unit.insert(key, key).is_none()).count();
        let removed = (100..5_000).filter_map(|key| unit.remove(&key)).count();
        done.store(true, Ordering::Relaxed);
        assert_eq!((added, removed), (4_900, 4_900));
    });
}

#[test]
fn a_name_gives_the_same_unit_until_it_is_removed() {
    let units = Units::default();
    units.of::<u8, u8>("a").insert(1, 2);
    assert_eq!((units.of::<u8, u8>("a").len(), units.of::<u8, u8>("b").len()), (1, 0));
    units.remove("a");
    assert!(units.of::<u8, u8>("a").is_empty());
}
