//! A counting Bloom filter of at most 128 counters.

/// A set of counters, a bit for each.
pub(super) type Positions = u128;

/// How many counters a filter has, and how many of them a key hashes to.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shape {
    pub(super) counters: u8,
    pub(super) hashes: u8,
}

impl Shape {
    /// The counters of the key with this hash. Where two of its hashes coincide, that counter is in the set once.
    #[inline]
    pub(super) fn positions(self, mut hash: u64) -> Positions {
        // Mixed again, as the keys of one block agree in the bits that chose it. The hashes are this fraction's digits.
        let mut fraction = wyhash::wyrng(&mut hash);
        (0..self.hashes).fold(0, |positions, _| {
            let product = u128::from(fraction) * u128::from(self.counters);
            fraction = product as u64;
            positions | 1 << (product >> 64)
        })
    }
}

/// Word `i` holds bit `i` of every counter, so all of a key's counters are raised, or compared, at once.
///
/// A counter stops at its highest value. None is ever lowered: after a removal the keys that remain are counted again.
#[derive(Debug, Clone, Copy)]
pub(super) struct Counters<const BITS: usize>([u128; BITS]);

impl<const BITS: usize> Counters<BITS> {
    pub(super) const ZERO: Self = Self([0; BITS]);

    pub(super) fn raise(&mut self, positions: Positions) {
        let full = self.0.iter().fold(Positions::MAX, |full, word| full & word);
        let mut carry = positions & !full;
        for word in &mut self.0 {
            (*word, carry) = (*word ^ carry, *word & carry);
        }
    }

    /// The smallest of these counters; of equals, the first.
    #[inline]
    pub(super) fn smallest(&self, positions: Positions) -> u8 {
        let narrow = |left: Positions, word: &u128| if left & !word == 0 { left } else { left & !word };
        self.0.iter().rev().fold(positions, narrow).trailing_zeros() as u8
    }

    pub(super) fn value(&self, position: u8) -> u32 {
        self.0.iter().rev().fold(0, |value, word| value << 1 | (word >> position & 1) as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_count_as_an_array_does_and_stop_at_the_top() {
        let (mut chance, shape) = (fastrand::Rng::with_seed(1), Shape { counters: 100, hashes: 8 });
        let (mut counters, mut plain) = (Counters::<4>::ZERO, [0; 100]);
        for _ in 0..500 {
            let positions = shape.positions(chance.u64(..));
            let listed = Vec::from_iter((0..128u8).filter(|at| positions >> at & 1 == 1));
            let smallest = listed.iter().copied().min_by_key(|&at| plain[usize::from(at)]);
            assert_eq!(Some(counters.smallest(positions)), smallest);
            counters.raise(positions);
            listed.iter().for_each(|&at| plain[usize::from(at)] = 15.min(plain[usize::from(at)] + 1));
            assert_eq!(Vec::from_iter((0..100).map(|at| counters.value(at))), plain);
        }
        assert_eq!(plain, [15; 100]);
    }
}
