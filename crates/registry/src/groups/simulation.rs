//! Up to 50 sites under seeded cuts, kills, restores, lost messages and concurrent edits, with the real rules.

use super::ledger::Ledger;
use super::register::{Register, Writer};
use super::roll::{Beacon, Roll, Site};
use super::tree::Shape;
use crate::limits;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Instant;

const KEYS: u8 = 12;
/// Small, so that feeds are read in several stretches.
const STRETCH: usize = 5;

/// Each value is written once, and `None` is a removal.
type Books = Ledger<u8, Option<u32>>;

/// What a site knows, kept apart from the rules under test: for each key, the writes that have reached it.
type Knowledge = BTreeMap<u8, BTreeSet<usize>>;

struct Write {
    value: Option<u32>,
    /// The values that whoever made it meant to replace.
    replaces: Vec<u32>,
}

struct Member {
    site: Site,
    /// Also its incarnation. `None` while it is down.
    session: Option<u64>,
    books: Books,
    knows: Knowledge,
    backup: (Books, Knowledge),
    roll: Roll,
    /// Sites hear each other only on the same side.
    side: u8,
}

struct World {
    rng: Rng,
    now: Instant,
    counter: u64,
    members: Vec<Member>,
    writes: Vec<Write>,
}

impl World {
    fn new(seed: u64, sites: u64) -> Self {
        let member = |number| {
            let site = Site { name: format!("site{number}").parse().unwrap(), number };
            let (roll, (books, knows)) = (Roll::new(site.clone(), Shape::Balanced), Default::default());
            Member { site, session: Some(number), books, knows, backup: Default::default(), roll, side: 0 }
        };
        let members = (0..sites).map(member).collect();
        Self { rng: Rng::with_seed(seed), now: Instant::now(), counter: 0, members, writes: Vec::new() }
    }

    fn restart(&mut self, at: usize) {
        let member = &mut self.members[at];
        (member.session, member.roll) = (Some(self.rng.u64(..)), Roll::new(member.site.clone(), Shape::Balanced));
    }

    fn fault(&mut self) {
        let at = self.rng.usize(..self.members.len());
        let member = &mut self.members[at];
        match self.rng.u8(..7) {
            0 => member.session = None,
            1 => self.restart(at),
            2 => member.backup = (member.books.clone(), member.knows.clone()),
            3 => {
                (member.books, member.knows) = member.backup.clone();
                self.restart(at);
            }
            4 => member.side = self.rng.u8(..3),
            5 => self.members.iter_mut().for_each(|member| member.side = self.rng.u8(..2)),
            _ => self.members.iter_mut().for_each(|member| member.side = 0),
        }
    }

    fn edit(&mut self) {
        let (at, key, kind) = (self.rng.usize(..self.members.len()), self.rng.u8(..KEYS), self.rng.u8(..8));
        let member = &mut self.members[at];
        let Some(incarnation) = member.session else { return };
        let writer = Writer { site: member.site.name.clone(), incarnation };
        let mut register = member.books.get(&key).cloned().unwrap_or_default();
        let value = (kind > 1).then_some(self.writes.len() as u32);
        let replaces = if kind == 7 {
            values(&register).into_iter().collect()
        } else {
            Vec::from_iter(register.winner().copied().flatten())
        };
        if kind == 7 {
            register.resolve(&writer, value)
        } else {
            register.write(&writer, value)
        }
        assert_eq!(register.winner(), Some(&value));
        member.books.set(&key, Some(register));
        member.knows.entry(key).or_default().insert(self.writes.len());
        self.writes.push(Write { value, replaces });
    }

    fn hears(&mut self, one: usize, other: usize, loss: f64) -> bool {
        let [one, other] = [&self.members[one], &self.members[other]];
        one.session.and(other.session).is_some() && one.side == other.side && self.rng.f64() >= loss
    }

    /// Each site announces itself, and reads one stretch from each edge that has more.
    fn round(&mut self, loss: f64) {
        self.now += limits::SITE_SILENCE / 4;
        let count = self.members.len();
        for from in 0..count {
            let Member { site, session: Some(session), books, .. } = &self.members[from] else { continue };
            let (site, session, head) = (site.clone(), *session, books.head());
            let beacon = Beacon { site, head, edits: Default::default(), read: Vec::new(), leaving: false };
            self.counter += 1;
            for to in 0..count {
                if self.hears(from, to, loss) {
                    self.members[to].roll.hear(session, self.counter, beacon.clone(), self.now);
                }
            }
        }
        for reader in 0..count {
            for (session, checkpoint) in self.members[reader].roll.unread(self.now) {
                let from = self.members.iter().position(|member| member.session == Some(session));
                if let Some(from) = from.filter(|&from| self.hears(reader, from, loss)) {
                    self.read(reader, from, checkpoint, loss);
                }
            }
        }
    }

    fn read(&mut self, reader: usize, from: usize, checkpoint: u64, loss: f64) {
        let [reader, from] = self.members.get_disjoint_mut([reader, from]).unwrap();
        let changes = from.books.changes(checkpoint, STRETCH);
        for (key, stamp) in changes.stamps {
            if self.rng.f64() < loss / 4. {
                return;
            }
            if reader.books.differs(&key, stamp) {
                let mut register = reader.books.get(&key).cloned().unwrap_or_default();
                let Ok(()) = register.merge(from.books.get(&key).unwrap(), |value| Ok::<_, Infallible>(*value));
                let knows = reader.knows.entry(key).or_default();
                knows.extend(&from.knows[&key]);
                // Nothing that was replaced or removed comes back, and nothing else is lost.
                let known = || knows.iter().map(|&write| &self.writes[write]);
                let mut standing = BTreeSet::from_iter(known().filter_map(|write| write.value));
                known().flat_map(|write| &write.replaces).for_each(|value| _ = standing.remove(value));
                assert_eq!(values(&register), standing);
                reader.books.set(&key, Some(register));
            }
        }
        reader.roll.advance(from.session.unwrap(), changes.until);
    }

    fn is_settled(&self) -> bool {
        self.members.iter().all(|member| member.roll.unread(self.now).is_empty())
    }
}

fn values(register: &Register<Option<u32>>) -> BTreeSet<u32> {
    register.versions().iter().filter_map(|version| version.value).collect()
}

/// Gives back how many conflicts were left at the end.
fn simulate(seed: u64, sites: u64) -> usize {
    let mut world = World::new(seed, sites);
    for _ in 0..30 {
        (0..world.rng.u64(..=1 + sites / 8)).for_each(|_| world.fault());
        (0..world.rng.u8(..6)).for_each(|_| world.edit());
        world.round(0.15);
    }

    // Some stay dead, and the rest are healed.
    let mut rng = world.rng.fork();
    let first = world.members[0].site.clone();
    world.members.retain(|member| member.site == first || member.session.is_some() || rng.bool());
    let mut all = Knowledge::new();
    for at in 0..world.members.len() {
        world.members[at].side = 0;
        if world.members[at].session.is_none() {
            world.restart(at);
        }
        world.members[at].knows.iter().for_each(|(key, writes)| all.entry(*key).or_default().extend(writes));
    }
    (0..4).for_each(|_| world.round(0.));
    let heads = |world: &World| Vec::from_iter(world.members.iter().map(|member| member.books.head()));
    let has_settled = (0..100).any(|_| {
        let before = heads(&world);
        world.round(0.);
        world.is_settled() && heads(&world) == before
    });
    assert!(has_settled);

    let outcome = |member: &Member| {
        let registers = (0..KEYS).map(|key| member.books.get(&key).map(|it| (it.stamp(), it.winner().copied())));
        (Vec::from_iter(registers), format!("{:?}", member.roll.subgroups(world.now)))
    };
    let first = &world.members[0];
    for member in &world.members {
        assert_eq!((outcome(member), &member.knows), (outcome(first), &all));
    }
    let subgroups = first.roll.subgroups(world.now);
    let placed = BTreeSet::from_iter(subgroups.iter().flat_map(|subgroup| &subgroup.members));
    assert_eq!(placed, world.members.iter().map(|member| &member.site.name).collect());
    assert_eq!(subgroups.len(), world.members.len().div_ceil(5));
    assert!(subgroups.iter().all(|it| it.members.len() <= 5 && it.members[0] == it.leader && it.neighbours.len() <= 3));
    (0..KEYS).filter_map(|key| first.books.get(&key)).map(|register| register.conflicts().count()).sum()
}

#[test]
fn sites_converge_and_keep_the_trees_rules_whatever_befalls_them() {
    let sizes = (0..60).map(|seed| 2 + seed % 12).chain([23, 37, 50]);
    let run = |(seed, sites)| {
        println!("seed {seed}, {sites} sites");
        simulate(seed, sites)
    };
    assert!((0..).zip(sizes).map(run).sum::<usize>() > 100, "too few edits were concurrent to prove anything");
}
