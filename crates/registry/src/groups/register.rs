//! One replicated value: the versions that nobody has replaced yet, and a vector of all the writes that are known.
//!
//! Merging is commutative, associative and idempotent, so sites that have heard the same writes hold the same register,
//! whatever the order. No rule here reads a clock.

use serde::{Deserialize, Serialize};
use soapbox_protocol::Name;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::Hasher;

/// What a register can hold.
pub(crate) trait Value: Clone {
    /// Of versions that were written at the same time, one with a higher precedence wins. A removal has the highest.
    fn precedence(&self) -> u8;
    /// Whether the two say the same, so that there is no conflict between them.
    fn agrees_with(&self, other: &Self) -> bool;
    /// Whether no person meant it, so that it is no conflict when it loses.
    fn is_automatic(&self) -> bool {
        false
    }
}

/// A site in one incarnation. A site that may have lost writes, as after a restore, writes as a new one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Writer {
    pub(crate) site: Name,
    pub(crate) incarnation: u64,
}

impl From<Writer> for String {
    fn from(Writer { site, incarnation }: Writer) -> Self {
        format!("{site}.{incarnation:x}")
    }
}

impl TryFrom<String> for Writer {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let read = |(site, incarnation): (&str, &str)| {
            Some(Self { site: site.parse().ok()?, incarnation: u64::from_str_radix(incarnation, 16).ok()? })
        };
        text.split_once('.').and_then(read).ok_or("a writer is SITE.INCARNATION")
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Version<V> {
    pub(crate) writer: Writer,
    /// Which of that writer's writes to this register it is.
    number: u64,
    /// How many writes lay behind it, so a version outranks all that it has seen.
    height: u64,
    pub(crate) value: V,
}

impl<V> Version<V> {
    /// What a person calls it, the same on every site.
    pub(crate) fn id(&self) -> String {
        format!("{}-{:06x}", self.writer.site, self.hash() >> 40)
    }

    fn hash(&self) -> u64 {
        wyhash::wyhash(&self.number.to_le_bytes(), self.writer.incarnation)
    }

    fn is(&self, other: &Self) -> bool {
        (&self.writer, self.number) == (&other.writer, other.number)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Register<V> {
    seen: BTreeMap<Writer, u64>,
    /// The winner first.
    versions: Vec<Version<V>>,
}

impl<V> Default for Register<V> {
    fn default() -> Self {
        Self { seen: BTreeMap::new(), versions: Vec::new() }
    }
}

impl<V: Value> Register<V> {
    pub(crate) fn winner(&self) -> Option<&V> {
        self.versions.first().map(|version| &version.value)
    }

    /// The winner first.
    pub(crate) fn versions(&self) -> &[Version<V>] {
        &self.versions
    }

    /// For what a value holds that is no business of other sites.
    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.versions.iter_mut().map(|version| &mut version.value)
    }

    /// The losers that say something else than the winner.
    pub(crate) fn conflicts(&self) -> impl Iterator<Item = &Version<V>> {
        let matters = |value: &V| !value.is_automatic() && !value.agrees_with(&self.versions[0].value);
        self.versions.iter().skip(1).filter(move |loser| matters(&loser.value))
    }

    /// How many writes each writer is known to have made.
    pub(crate) fn writes(&self) -> impl Iterator<Item = (&Writer, u64)> {
        self.seen.iter().map(|(writer, count)| (writer, *count))
    }

    /// Equal on two sites if neither has anything to learn from the other.
    pub(crate) fn stamp(&self) -> u64 {
        let mut hasher = wyhash::WyHash::with_seed(0);
        let seen = self.seen.iter().flat_map(|(writer, count)| [writer.incarnation, *count]);
        seen.chain(self.versions.iter().map(Version::hash)).for_each(|word| hasher.write(&word.to_le_bytes()));
        hasher.finish()
    }

    /// Puts `value` in place of the winner. The conflicts stay, as whoever writes may not have looked at them.
    pub(crate) fn write(&mut self, writer: &Writer, value: V) {
        self.versions = self.conflicts().filter(|loser| !loser.value.agrees_with(&value)).cloned().collect();
        self.add(writer, value);
    }

    /// Puts `value` in place of every version.
    pub(crate) fn resolve(&mut self, writer: &Writer, value: V) {
        self.versions.clear();
        self.add(writer, value);
    }

    fn add(&mut self, writer: &Writer, value: V) {
        let height = self.seen.values().fold(0, |sum: u64, count| sum.saturating_add(*count));
        let number = self.seen.entry(writer.clone()).or_default();
        *number = number.saturating_add(1);
        self.versions.push(Version { writer: writer.clone(), number: *number, height, value });
        self.rank();
    }

    fn rank(&mut self) {
        self.versions.sort_by_cached_key(|it| Reverse((it.value.precedence(), it.height, it.writer.clone())));
    }

    /// The versions of `theirs` that a merge would bring in.
    pub(crate) fn news<'a>(&'a self, theirs: &'a Self) -> impl Iterator<Item = &'a Version<V>> {
        theirs.versions.iter().filter(|version| !self.has_seen(version))
    }

    /// Learns all that `theirs` knows. `adopt` makes our own copy of each value that is new here.
    pub(crate) fn merge<E>(&mut self, theirs: &Self, adopt: impl Fn(&V) -> Result<V, E>) -> Result<(), E> {
        let adopted = |new: &Version<V>| Ok(Version { value: adopt(&new.value)?, writer: new.writer.clone(), ..*new });
        let news: Vec<_> = self.news(theirs).map(adopted).collect::<Result<_, E>>()?;
        // One that they have seen and do not hold has been replaced.
        self.versions.retain(|ours| !theirs.has_seen(ours) || theirs.versions.iter().any(|it| it.is(ours)));
        self.versions.extend(news);
        self.rank();
        for (writer, count) in theirs.writes() {
            let known = self.seen.entry(writer.clone()).or_default();
            *known = count.max(*known);
        }
        Ok(())
    }

    /// Gives up the last of the losers, for want of room. The other sites then do too.
    pub(crate) fn shed(&mut self) -> Option<Version<V>> {
        if self.versions.len() > 1 { self.versions.pop() } else { None }
    }

    /// Whether it could have come of the operations above.
    pub(crate) fn is_sound(&self) -> bool {
        let is_first = |at: usize| !self.versions[..at].iter().any(|earlier| earlier.is(&self.versions[at]));
        self.versions.iter().enumerate().all(|(at, version)| self.has_seen(version) && is_first(at))
    }

    fn has_seen(&self, version: &Version<V>) -> bool {
        self.seen.get(&version.writer).is_some_and(|count| *count >= version.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::convert::Infallible;

    /// `None` is a removal.
    impl Value for Option<u32> {
        fn precedence(&self) -> u8 {
            self.is_none().into()
        }

        fn agrees_with(&self, other: &Self) -> bool {
            self == other
        }
    }

    type Cell = Register<Option<u32>>;

    fn written(base: &Cell, site: &str, value: Option<u32>) -> Cell {
        let mut cell = base.clone();
        let incarnation = wyhash::wyhash(site.as_bytes(), 0);
        cell.write(&Writer { site: site.parse().unwrap(), incarnation }, value);
        cell
    }

    fn merged(one: &Cell, other: &Cell) -> Cell {
        let [mut here, mut there] = [one.clone(), other.clone()];
        let Ok(()) = here.merge(other, |value| Ok::<_, Infallible>(*value));
        let Ok(()) = there.merge(one, |value| Ok::<_, Infallible>(*value));
        assert_eq!((here.stamp(), said(&here)), (there.stamp(), said(&there)));
        assert!(here.is_sound());
        here
    }

    /// The winner, then the conflicts.
    fn said(cell: &Cell) -> Vec<Option<u32>> {
        cell.winner().into_iter().chain(cell.conflicts().map(|loser| &loser.value)).copied().collect()
    }

    #[test]
    fn a_later_write_replaces_an_earlier_one_and_a_concurrent_one_is_kept() {
        let first = written(&Cell::default(), "b", Some(1));
        assert_eq!(said(&merged(&first, &written(&first, "a", Some(2)))), [Some(2)]);
        let both = merged(&written(&first, "a", Some(2)), &written(&first, "b", Some(3)));
        assert_eq!(said(&both), [Some(3), Some(2)]);
        assert_eq!(said(&merged(&both, &written(&both, "a", Some(4)))), [Some(4), Some(2)]);

        let mut resolved = both.clone();
        resolved.resolve(&both.versions[0].writer, Some(2));
        assert_eq!(said(&merged(&both, &resolved)), [Some(2)]);
    }

    #[test]
    fn a_removal_wins_over_any_number_of_concurrent_edits_until_somebody_writes_again() {
        let first = written(&Cell::default(), "a", Some(1));
        let edited = written(&written(&first, "z", Some(2)), "z", Some(3));
        let removed = merged(&merged(&written(&first, "a", None), &written(&first, "b", None)), &edited);
        assert_eq!(said(&removed), [None, Some(3)]);
        assert_eq!(said(&merged(&removed, &written(&removed, "c", Some(4)))), [Some(4), Some(3)]);
    }

    #[test]
    fn writes_that_agree_are_no_conflict_and_go_together() {
        let empty = Cell::default();
        let same = merged(&written(&empty, "a", Some(1)), &written(&empty, "b", Some(1)));
        assert_eq!(said(&same), [Some(1)]);
        assert_eq!(said(&merged(&same, &written(&same, "a", Some(2)))), [Some(2)]);
    }

    #[test]
    fn a_loser_that_one_site_sheds_goes_everywhere_and_the_winner_never_does() {
        let empty = Cell::default();
        let both = merged(&written(&empty, "a", Some(1)), &written(&empty, "b", Some(2)));
        let mut less = both.clone();
        assert_eq!([less.shed(), less.shed()].map(|shed| shed.map(|it| it.value)), [Some(Some(1)), None]);
        assert_ne!(less.stamp(), both.stamp());
        assert_eq!(said(&merged(&both, &less)), [Some(2)]);
    }
}
