//! What has become of each call, so that calls and undos may come twice and in any order.

use super::{Failure, Kind, Performer};
use crate::limits;
use bytes::Bytes;
use futures_util::FutureExt;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use std::collections::{HashMap, VecDeque};
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::Semaphore;

pub(super) struct Ledger<P> {
    performer: P,
    book: Mutex<Book>,
    room: Semaphore,
}

#[derive(Default)]
struct Book {
    calls: HashMap<Arc<str>, Arc<Call>>,
    oldest_first: VecDeque<Arc<str>>,
    bytes: usize,
}

#[derive(Default)]
struct Call {
    /// Held by whichever of the three is at work.
    stage: tokio::sync::Mutex<Stage>,
    is_running: AtomicBool,
    undo_has_come: AtomicBool,
    /// What it counts as in the book.
    bytes: AtomicUsize,
}

#[derive(Default)]
enum Stage {
    #[default]
    Unseen,
    Answered(Result<Bytes, Failure>),
    /// Another instance may have performed it, so a restore is still passed on.
    Aborted,
    Restored,
}

/// The body of an undo.
#[derive(Deserialize)]
struct Undo {
    #[serde(default)]
    input: Value,
    #[serde(default)]
    output: Value,
}

impl<P: Performer> Ledger<P> {
    pub(super) fn new(performer: P) -> Self {
        Self { performer, book: Mutex::default(), room: Semaphore::new(limits::CALLS_IN_HAND) }
    }

    pub(super) async fn perform(&self, key: &str, input: &[u8]) -> Result<Bytes, Failure> {
        let call = self.call(key);
        let mut stage = call.stage.lock().await;
        if let Stage::Answered(answer) = &*stage {
            return answer.clone();
        }
        // In this order, and an abort in the other, so that one of the two sees the other.
        call.is_running.store(true, SeqCst);
        if call.undo_has_come.load(SeqCst) {
            call.is_running.store(false, SeqCst);
            return Err(Failure::refused("the call has been undone"));
        }
        let answer = guarded(async {
            let busy = |_| Failure { reason: "the provider is too busy".to_owned(), kind: Kind::Busy };
            let _turn = self.room.try_acquire().map_err(busy)?;
            let input = serde_json::from_slice(input).map_err(|why| Failure::refused(format!("unfit input: {why}")))?;
            Ok(Bytes::from(serde_json::to_vec(&self.performer.perform(key, input).await?)?))
        });
        let answer = answer.await;
        call.is_running.store(false, SeqCst);
        self.book().charge(&call, answer.as_ref().map_or_else(|failure| failure.reason.len(), Bytes::len));
        *stage = Stage::Answered(answer.clone());
        answer
    }

    pub(super) async fn restore(&self, key: &str, body: &[u8]) -> Result<(), Failure> {
        let (call, undo) = (self.call(key), serde_json::from_slice::<Undo>(body)?);
        call.undo_has_come.store(true, SeqCst);
        let mut stage = call.stage.lock().await;
        if !matches!(*stage, Stage::Restored) {
            guarded(async { self.performer.restore(key, typed(&undo.input)?, typed(&undo.output)?).await }).await?;
            *stage = Stage::Restored;
        }
        Ok(())
    }

    /// It succeeds only once the call has ended and left nothing, as its caller may never hear of a success.
    pub(super) async fn abort(&self, key: &str, body: &[u8]) -> Result<(), Failure> {
        let (call, undo) = (self.call(key), serde_json::from_slice::<Undo>(body)?);
        call.undo_has_come.store(true, SeqCst);
        let abort = || {
            guarded(async {
                // A call whose input cannot be read was refused, wherever it went.
                let Ok(input) = typed(&undo.input) else { return Ok(()) };
                self.performer.abort(key, input).await
            })
        };
        if call.is_running.load(SeqCst) {
            abort().await?;
        }
        let mut stage = call.stage.lock().await;
        *stage = match &*stage {
            Stage::Aborted | Stage::Restored | Stage::Answered(Err(Failure { kind: Kind::Refused, .. })) => {
                return Ok(());
            }
            Stage::Unseen | Stage::Answered(Err(_)) => abort().await.map(|()| Stage::Aborted)?,
            Stage::Answered(Ok(output)) => {
                let (input, output) = (typed(&undo.input)?, serde_json::from_slice(output)?);
                guarded(async { self.performer.restore(key, input, output).await }).await.map(|()| Stage::Restored)?
            }
        };
        Ok(())
    }

    fn call(&self, key: &str) -> Arc<Call> {
        let mut book = self.book();
        if let Some(call) = book.calls.get(key) {
            return Arc::clone(call);
        }
        let (key, call) = (Arc::<str>::from(key), Arc::new(Call::default()));
        book.calls.insert(Arc::clone(&key), Arc::clone(&call));
        book.oldest_first.push_back(Arc::clone(&key));
        book.charge(&call, key.len() + limits::CALL_OVERHEAD_BYTES);
        call
    }

    fn book(&self) -> MutexGuard<'_, Book> {
        self.book.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Book {
    /// Counts `bytes` against a call, and forgets the oldest that are not in hand until there is room.
    fn charge(&mut self, call: &Call, bytes: usize) {
        call.bytes.fetch_add(bytes, SeqCst);
        self.bytes += bytes;
        let mut turns = self.oldest_first.len();
        while self.bytes > limits::LEDGER_BYTES
            && turns > 0
            && let Some(key) = self.oldest_first.pop_front()
        {
            turns -= 1;
            if self.calls.get(&key).is_some_and(|call| Arc::strong_count(call) > 1) {
                self.oldest_first.push_back(key);
            } else if let Some(call) = self.calls.remove(&key) {
                self.bytes -= call.bytes.load(SeqCst);
            }
        }
    }
}

fn typed<T: DeserializeOwned>(value: &Value) -> Result<T, Failure> {
    Ok(T::deserialize(value)?)
}

async fn guarded<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(Failure::unknown("the provider panicked")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::sync::Notify;

    /// Notes what it is asked. A `slow` call ends only once it is aborted, and succeeds all the same.
    #[derive(Default)]
    struct Diary(Mutex<Vec<&'static str>>, Notify);

    impl Performer for Diary {
        type Input = String;
        type Output = String;

        async fn perform(&self, _: &str, input: String) -> Result<String, Failure> {
            self.0.lock().unwrap().push("perform");
            match input.as_str() {
                "slow" => self.1.notified().await,
                "full" => return Err(Failure::refused("full")),
                "panic" => panic!("on purpose"),
                _ => {}
            }
            Ok(input)
        }

        async fn restore(&self, _: &str, _: String, _: String) -> Result<(), Failure> {
            self.0.lock().unwrap().push("restore");
            Ok(())
        }

        async fn abort(&self, _: &str, _: String) -> Result<(), Failure> {
            self.0.lock().unwrap().push("abort");
            self.1.notify_one();
            Ok(())
        }
    }

    const UNDO: &[u8] = br#"{"input": "room", "output": "room"}"#;

    fn diary(ledger: &Ledger<Diary>) -> String {
        ledger.performer.0.lock().unwrap().join(" ")
    }

    #[tokio::test]
    async fn calls_and_undos_take_effect_once_in_any_order() {
        let cases = [
            ("room", "perform perform restore restore abort", "perform restore"),
            ("room", "perform abort restore perform", "perform restore"),
            ("room", "abort perform abort", "abort"),
            ("room", "restore perform", "restore"),
            ("room", "abort restore", "abort restore"),
            ("full", "perform abort perform", "perform"),
            ("panic", "perform abort abort", "perform abort"),
        ];
        for (input, requests, seen) in cases {
            let (ledger, mut undone) = (Ledger::new(Diary::default()), false);
            for request in requests.split(' ') {
                match request {
                    "perform" => {
                        let answer = ledger.perform("key", format!("{input:?}").as_bytes()).await;
                        assert_eq!(answer.is_ok(), input == "room" && !undone, "{input}: {requests}");
                    }
                    "restore" => ledger.restore("key", UNDO).await.unwrap(),
                    _ => ledger.abort("key", UNDO).await.unwrap(),
                }
                undone |= request != "perform";
            }
            assert_eq!(diary(&ledger), seen, "{input}: {requests}");
        }
    }

    #[tokio::test]
    async fn a_call_that_succeeds_despite_its_abort_is_restored_before_the_abort_is_confirmed() {
        let ledger = Ledger::new(Diary::default());
        let (performed, aborted) = tokio::join!(biased; ledger.perform("key", b"\"slow\""), ledger.abort("key", UNDO));
        assert!(performed.is_ok() && aborted.is_ok());
        assert_eq!(diary(&ledger), "perform abort restore");
    }

    #[tokio::test]
    async fn a_call_that_found_no_room_is_still_aborted_as_another_instance_may_have_had_it() {
        let ledger = Ledger::new(Diary::default());
        ledger.room.forget_permits(limits::CALLS_IN_HAND);
        assert_eq!(ledger.perform("key", b"\"room\"").await.unwrap_err().kind, Kind::Busy);
        ledger.abort("key", UNDO).await.unwrap();
        assert_eq!(diary(&ledger), "abort");
    }

    #[tokio::test]
    async fn the_oldest_calls_are_forgotten_first() {
        let (ledger, in_hand) = (Ledger::new(Diary::default()), "in hand");
        let _held = ledger.call(in_hand);
        for key in ["old", "middle", "new"] {
            let call = ledger.call(key);
            ledger.book().charge(&call, limits::LEDGER_BYTES * 2 / 5);
        }
        let known = ["old", "middle", "new", in_hand].map(|key| ledger.book().calls.contains_key(key));
        assert_eq!(known, [false, true, true, true]);
    }
}
