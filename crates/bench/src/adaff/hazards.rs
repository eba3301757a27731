//! Providers that fail as a seed tells them to, and keep books of what they have really done.

use super::providers::{Answer, Call};
use fastrand::Rng;
use serde::Deserialize;
use serde_json::json;
use soapbox_adaff::simulation::{Books, PRICE_LIMIT};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tokio::time::sleep;

/// The timeout of every activity.
pub(super) const TIMEOUT: Duration = Duration::from_millis(300);

/// How often the undos of one call may fail. At five the run would park.
const UNDO_FAILURES: u8 = 2;

/// What becomes of a call.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Succeeds,
    Refused,
    TooDear,
    Lost,
    ReplyLost,
    ReplyInvalid,
    /// It takes effect after its timeout, unless an abort has come by then.
    ArrivesLate,
    /// It takes effect at once, and confirms an abort without heeding it. Only a restore takes it back.
    AnswersLate,
}

/// Each with its name in the report, and its share of a hundred calls.
const FATES: [(Fate, &str, u8); 7] = [
    (Fate::Refused, "refused", 12),
    (Fate::TooDear, "too dear", 8),
    (Fate::Lost, "call lost", 4),
    (Fate::ReplyLost, "reply lost", 4),
    (Fate::ReplyInvalid, "reply invalid", 4),
    (Fate::ArrivesLate, "call late", 4),
    (Fate::AnswersLate, "reply late", 4),
];

/// What all providers know of one run.
#[derive(Default)]
pub(super) struct Ledger {
    pub(super) books: Books,
    /// The faults that it has met with.
    pub(super) met: BTreeSet<&'static str>,
    /// Its calls that have come and have yet to be answered or dropped.
    pub(super) in_hand: usize,
    /// The providers confirm its undos and do nothing, which the audit has to notice.
    pub(super) is_lied_to: bool,
    /// The calls whose undo has come.
    barred: BTreeSet<String>,
    undo_attempts: BTreeMap<String, u8>,
}

pub(super) struct Hazards {
    seed: u64,
    /// By the number of the run.
    ledgers: Mutex<BTreeMap<usize, Ledger>>,
}

#[derive(Deserialize)]
struct Body {
    run: usize,
    activity: usize,
    /// In a restore.
    booking: Option<String>,
}

impl Hazards {
    pub(super) fn new(seed: u64) -> Arc<Self> {
        Arc::new(Self { seed, ledgers: Mutex::default() })
    }

    pub(super) fn with<T>(&self, run: usize, work: impl FnOnce(&mut Ledger) -> T) -> T {
        let mut ledgers = self.ledgers.lock().unwrap_or_else(PoisonError::into_inner);
        work(ledgers.entry(run).or_default())
    }

    pub(super) async fn answer(self: Arc<Self>, call: Call) -> Answer {
        let Ok(body) = serde_json::from_slice::<Body>(call.body()) else { return Answer::Refusal };
        // A key begins with the run's id, which no seed chooses. The rest names the activity and the try.
        let which = (body.run, call.key().split_once('.').unwrap_or_default().1);
        let dice = |attempt: u8| Rng::with_seed(wyhash::wyhash(format!("{which:?}{attempt}").as_bytes(), self.seed));
        let mut roll = dice(0).u8(..100);
        let mut fates = FATES.into_iter();
        let hazard = fates.find(|&(.., share)| roll.checked_sub(share).map(|rest| roll = rest).is_none());
        let fate = hazard.map_or(Fate::Succeeds, |(fate, ..)| fate);
        if call.verb() != "perform" {
            return self.with(body.run, |ledger| ledger.undo(&call, &body, fate, dice));
        }
        self.with(body.run, |ledger| {
            ledger.met.extend(hazard.map(|(_, name, _)| name));
            ledger.in_hand += 1;
        });
        let answer = self.perform(call.key(), &body, fate).await;
        self.with(body.run, |ledger| ledger.in_hand -= 1);
        answer
    }

    async fn perform(&self, key: &str, body: &Body, fate: Fate) -> Answer {
        match fate {
            Fate::Refused => return Answer::Refusal,
            Fate::Lost => return Answer::Silence,
            Fate::ArrivesLate => sleep(2 * TIMEOUT).await,
            _ => {}
        }
        let book = |ledger: &mut Ledger| (!ledger.barred.contains(key)).then(|| ledger.books.book(key, body.activity));
        if self.with(body.run, book).is_none() {
            return Answer::Refusal;
        }
        match fate {
            Fate::ReplyLost => return Answer::Silence,
            Fate::ReplyInvalid => return Answer::Body("{\"booking\":".into()),
            Fate::AnswersLate => sleep(2 * TIMEOUT).await,
            _ => {}
        }
        let price = PRICE_LIMIT + u32::from(fate == Fate::TooDear);
        Answer::Body(json!({"booking": key, "price": price}).to_string().into())
    }
}

impl Ledger {
    /// A restore goes by the call's output, and an abort by its key.
    fn undo(&mut self, call: &Call, body: &Body, fate: Fate, dice: impl Fn(u8) -> Rng) -> Answer {
        let attempt = self.undo_attempts.entry(call.key().to_owned()).or_default();
        *attempt = attempt.saturating_add(1);
        let roll = if *attempt > UNDO_FAILURES { u8::MAX } else { dice(*attempt).u8(..10) };
        if roll == 0 {
            self.met.insert("undo refused");
            return Answer::Refusal;
        }
        self.barred.insert(call.key().to_owned());
        match call.verb() {
            _ if self.is_lied_to => {}
            "restore" => self.books.take_back(body.booking.as_deref().unwrap_or_default()),
            _ if fate == Fate::AnswersLate => {}
            _ => self.books.take_back(call.key()),
        }
        if roll == 1 {
            self.met.insert("undo's reply lost");
            return Answer::Silence;
        }
        Answer::Body("{}".into())
    }
}
