//! The real [`Fanout`] against the SDK's real [`Receiver`], on a network that loses, delays and repeats from a seed.

use super::{Fanout, Instance, Outgoing, Page, Pages, Shape};
use crate::delivery::{Cursor, Post, Profile, Progress, Settings, pages::Order, pages::pack};
use crate::limits;
use crate::log::{Content, Logged, Record};
use fastrand::Rng;
use soapbox_protocol::wire::frame::{self, Frame, Report, Signal};
use soapbox_protocol::wire::receiver::{Outcome, Receiver};
use soapbox_protocol::wire::{Position, Time};
use soapbox_protocol::{Name, broker::Format, broker::SubscriberSettings};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;
use tokio::time::Instant;

const TICK: Duration = Duration::from_millis(10);

/// The chance of each mishap, for each packet, message or tick.
#[derive(Debug, Clone, Copy, Default)]
struct Weather {
    loss: f64,
    repeat: f64,
    delay: f64,
    handler_failure: f64,
    crash: f64,
    freeze: f64,
}

enum Packet {
    Frame { to: usize, instance: u64, frame: Frame },
    RollCall { to: usize },
    Report { from: usize, report: Report },
    Attach { from: usize, instance: u64 },
    NoResponder { from: usize, session: u64 },
}

/// The log. A page is up to eight messages, and is padded so that a few fill a window.
struct Book {
    messages: Vec<Logged>,
    padding: usize,
}

impl Pages for Book {
    fn page(&mut self, after: u64, shape: Shape) -> Option<Page> {
        let messages = self.messages[after as usize..].iter().take(1 + after as usize % 8);
        let mut page = pack(
            (shape, after),
            messages.map(|message| (message, Some("<m/>"))),
            Order { head: u64::MAX, room: 1 << 20, audience: 1 },
        );
        let length = (page.bytes.len() as u16).to_le_bytes();
        let mut padded = vec![0; self.padding + page.bytes.len() + 2];
        padded[..2].copy_from_slice(&length);
        padded[2..][..page.bytes.len()].copy_from_slice(&page.bytes);
        page.bytes = padded.into();
        Some(page)
    }
}

struct Subscriber {
    name: Name,
    cursor: Cursor,
    instance: u64,
    receiver: Receiver,
    /// The rest of the page that it is working through.
    page: VecDeque<(u64, Position)>,
    messages_per_tick: usize,
    frozen_until: u64,
    /// What the network holds for it while it is frozen.
    unread: Vec<Packet>,
    /// The handler has had everything up to here, in order.
    seen: u64,
    /// The session and sequence of its last call.
    last_call: (u64, u64),
    calls: u64,
}

struct World {
    seed: u64,
    random: Rng,
    weather: Weather,
    start: Instant,
    tick: u64,
    book: Book,
    fanout: Fanout,
    wake: Option<Instant>,
    subscribers: Vec<Subscriber>,
    /// By the tick of arrival.
    network: BTreeMap<u64, Vec<Packet>>,
    own_pages: usize,
    shared_pages: usize,
}

impl World {
    fn new(seed: u64, weather: Weather, speeds: &[usize], padding: usize) -> Self {
        let subscriber = |(index, &messages_per_tick): (usize, &usize)| Subscriber {
            name: format!("s{index}").parse().unwrap(),
            cursor: Cursor::new(Progress::default(), Default::default()),
            instance: 1,
            receiver: Receiver::new(1),
            page: VecDeque::new(),
            messages_per_tick,
            frozen_until: 0,
            unread: Vec::new(),
            seen: 0,
            last_call: (0, 0),
            calls: 0,
        };
        let mut world = Self {
            seed,
            random: Rng::with_seed(seed),
            weather,
            start: Instant::now(),
            tick: 0,
            book: Book { messages: Vec::new(), padding },
            fanout: Fanout::new(0),
            wake: None,
            subscribers: speeds.iter().enumerate().map(subscriber).collect(),
            network: BTreeMap::new(),
            own_pages: 0,
            shared_pages: 0,
        };
        world.change_owner();
        world
    }

    fn now(&self) -> Instant {
        self.start + TICK * self.tick as u32
    }

    fn happens(&mut self, chance: f64) -> bool {
        self.random.f64() < chance
    }

    fn change_owner(&mut self) {
        let mut asked = SubscriberSettings::default();
        (asked.timeout, asked.retry_delay) = (Some(Duration::from_secs(1)), Some(Duration::from_millis(10)));
        let profile = Profile { asked, soap: soapbox_contract::SoapVersion::V11, old_secret: None, heartbeat: None };
        (self.fanout, self.wake) = (Fanout::new(self.random.u64(..1 << 53)), Some(self.now()));
        for subscriber in &self.subscribers {
            let settings = Settings::new(subscriber.name.clone(), 1, profile.clone()).into();
            self.fanout
                .enrol(Post { settings, cursor: subscriber.cursor.clone(), instance: Default::default() }, self.now());
        }
    }

    fn post(&mut self, packet: impl Fn() -> Packet) {
        let copies = if self.happens(self.weather.loss) { 0 } else { 1 + self.happens(self.weather.repeat) as usize };
        for _ in 0..copies {
            let delay = if self.happens(self.weather.delay) { self.random.u64(2..150) } else { 1 };
            self.network.entry(self.tick + delay).or_default().push(packet());
        }
    }

    /// One tick, in which `published` messages are stored. The broker steps only when its loop would.
    fn turn(&mut self, published: usize) {
        self.tick += 1;
        for _ in 0..published {
            let sequence = self.book.messages.len() as u64 + 1;
            let record =
                Record { received: Time(sequence), content: Content::Inline("<m/>".into()), ..Record::default() };
            self.book.messages.push(Logged::new(sequence, record));
        }
        let mut woken = published > 0 || self.wake.is_some_and(|wake| wake <= self.now());
        for packet in self.network.remove(&self.tick).unwrap_or_default() {
            woken |= self.arrive(packet);
        }
        (0..self.subscribers.len()).for_each(|index| self.work(index));
        if woken {
            let (now, head, mut outbox) = (self.now(), self.book.messages.len() as u64, Vec::new());
            self.wake = self.fanout.step(now, head, &mut self.book, &mut outbox);
            outbox.into_iter().for_each(|outgoing| self.send(outgoing));
        }
        for subscriber in &self.subscribers {
            let cursor = subscriber.cursor.progress().position.sequence;
            assert!(cursor <= subscriber.seen, "seed {}: the cursor passed an unhandled message", self.seed);
        }
    }

    fn send(&mut self, outgoing: Outgoing) {
        let index = |name: Name| name[1..].parse::<usize>().unwrap();
        match outgoing {
            Outgoing::Bury { .. } | Outgoing::Withdrawn(_) | Outgoing::Acknowledged { .. } => {
                unreachable!("nobody refuses, leaves or is traced")
            }
            Outgoing::RollCall(user) => {
                let to = index(user);
                self.post(|| Packet::RollCall { to });
            }
            Outgoing::Own { user, instance, session, frame } => {
                let to = index(user);
                self.own_pages += matches!(frame.signal, Signal::Page { .. }) as usize;
                match self.subscribers[to].instance == instance {
                    true => self.post(|| Packet::Frame { to, instance, frame: frame.clone() }),
                    false => self.post(|| Packet::NoResponder { from: to, session }),
                }
            }
            Outgoing::Shared { channel, frame } => {
                self.shared_pages += 1;
                for to in 0..self.subscribers.len() {
                    let Subscriber { instance, ref receiver, .. } = self.subscribers[to];
                    if receiver.channel() == Some(channel) {
                        self.post(|| Packet::Frame { to, instance, frame: frame.clone() });
                    }
                }
            }
        }
    }

    /// Whether it reached the broker.
    fn arrive(&mut self, packet: Packet) -> bool {
        let now = self.now();
        match packet {
            Packet::Frame { to, .. } | Packet::RollCall { to } => {
                self.subscribers[to].unread.push(packet);
                return false;
            }
            Packet::Report { from, report } => self.fanout.hear(&self.subscribers[from].name, report, now),
            Packet::NoResponder { from, session } => self.fanout.miss(&self.subscribers[from].name, session, now),
            Packet::Attach { from, instance } => {
                let instance = Instance { id: instance, format: Format::Xml, pull_above: None };
                self.fanout.attach(&self.subscribers[from].name, instance, now);
            }
        }
        true
    }

    /// What the SDK's loop does.
    fn work(&mut self, from: usize) {
        if self.happens(self.weather.freeze) {
            self.subscribers[from].frozen_until = self.tick + self.random.u64(..300);
        }
        if self.happens(self.weather.crash) {
            let subscriber = &mut self.subscribers[from];
            let instance = subscriber.instance + 1;
            (subscriber.instance, subscriber.receiver) = (instance, Receiver::new(instance));
            subscriber.page.clear();
            self.post(|| Packet::Attach { from, instance });
        }
        if self.tick < self.subscribers[from].frozen_until {
            return;
        }
        let own = self.subscribers[from].instance;
        for packet in std::mem::take(&mut self.subscribers[from].unread) {
            match packet {
                Packet::Frame { instance, frame, .. } if instance == own => {
                    if let Some(report) = self.subscribers[from].receiver.accept(frame) {
                        self.post(|| Packet::Report { from, report: report.clone() });
                    }
                }
                Packet::RollCall { .. } => self.post(|| Packet::Attach { from, instance: own }),
                _ => {}
            }
        }
        let before = self.subscribers[from].receiver.report();
        for _ in 0..self.subscribers[from].messages_per_tick {
            let fails = self.happens(self.weather.handler_failure);
            self.subscribers[from].handle_one(fails, self.seed);
        }
        let report = self.subscribers[from].receiver.report();
        if report != before {
            self.post(|| Packet::Report { from, report: report.clone() });
        }
    }

    /// Calms the weather and runs until every cursor is at the head.
    fn settle(&mut self) {
        self.weather = Weather::default();
        let (head, deadline) = (self.book.messages.len() as u64, self.tick + 10_000);
        while self.subscribers.iter().any(|subscriber| subscriber.cursor.progress().position.sequence < head) {
            assert!(self.tick < deadline, "seed {}: delivery has stalled", self.seed);
            self.turn(0);
        }
        for subscriber in &self.subscribers {
            assert_eq!(subscriber.cursor.progress().acknowledged, head, "seed {}: a miscount", self.seed);
        }
    }
}

impl Subscriber {
    fn handle_one(&mut self, fails: bool, seed: u64) {
        if self.page.is_empty()
            && let Some((session, page)) = self.receiver.next_page()
        {
            let (mut buffer, length) = (Vec::new(), u16::from_le_bytes([page[0], page[1]]) as usize);
            let entries = frame::entries(&page[2..][..length], &mut buffer).unwrap();
            self.page.extend(entries.map(|entry| (session, entry.unwrap().position)));
        }
        let Some((session, position)) = self.page.pop_front() else { return };
        let Some(turn) = self.receiver.begin(session, position) else { return };
        let sequence = position.sequence;
        assert!(sequence <= self.seen + 1, "seed {seed}: a gap before {sequence}");
        // A session may begin again, at a message that was handled; from there on it must go one by one.
        let in_order = session != self.last_call.0 || sequence <= self.last_call.1 + 1;
        assert!(in_order, "seed {seed}: {sequence} came after {}", self.last_call.1);
        (self.last_call, self.calls) = ((session, sequence), self.calls + 1);
        if fails {
            return self.receiver.finish(turn, Outcome::Failed { refused: false, reason: "busy".to_owned() });
        }
        self.seen = self.seen.max(sequence);
        self.receiver.finish(turn, Outcome::Handled);
    }
}

#[test]
fn no_weather_makes_a_gap_or_a_reordering() {
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let mut up_to = |most: f64| if random.bool() { random.f64() * most } else { 0. };
        let weather = Weather {
            loss: up_to(0.3),
            repeat: up_to(0.3),
            delay: up_to(0.3),
            handler_failure: up_to(0.02),
            crash: up_to(0.005),
            freeze: up_to(0.005),
        };
        let mut world = World::new(seed, weather, &[30, 30, 6, 1], [0, 100 << 10][seed as usize % 2]);
        for _ in 0..400 {
            if world.happens(0.003) {
                world.change_owner();
            }
            let published = if world.happens(0.3) { world.random.usize(..10) } else { 0 };
            world.turn(published);
        }
        world.settle();
    }
}

#[test]
fn in_calm_weather_each_message_is_sent_once_for_all() {
    let mut world = World::new(1, Weather::default(), &[50; 20], 0);
    (0..10).for_each(|_| world.turn(0));
    (0..200).for_each(|_| world.turn(3));
    world.settle();
    assert!(world.subscribers.iter().all(|subscriber| subscriber.calls == 600));
    assert_eq!(world.own_pages, 0);
    assert!((75..=600).contains(&world.shared_pages));
}

#[test]
fn a_frozen_subscriber_delays_nobody_and_is_sent_only_so_much() {
    let mut world = World::new(1, Weather::default(), &[50; 3], 50 << 10);
    (0..10).for_each(|_| world.turn(0));
    world.subscribers[0].frozen_until = 500;
    (0..400).for_each(|_| world.turn(1));
    (0..5).for_each(|_| world.turn(0));
    assert_eq!(world.subscribers.iter().map(|subscriber| subscriber.seen).collect::<Vec<_>>(), [0, 400, 400]);
    let size = |packet: &Packet| if let Packet::Frame { frame, .. } = packet { frame.page.len() } else { 0 };
    let unread: usize = world.subscribers[0].unread.iter().map(size).sum();
    assert!((1..=limits::LAG_BYTES + limits::WINDOW_BYTES).contains(&unread), "{unread}");

    world.settle();
    let own_pages = world.own_pages;
    (0..50).for_each(|_| world.turn(1));
    assert_eq!(world.own_pages, own_pages, "having caught up, it is back on the channel");
}
