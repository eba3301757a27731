//! Room that is kept back for when JetStream fills up.
//!
//! A full JetStream refuses every write, to leases and cursors too, and tells no client its limit beforehand. So a
//! stream of filler holds some room. At the first refusal the filler goes and publishing stops, which leaves delivery
//! what it needs to work the backlog off. Publishing resumes once the filler fits again, twice over.

use crate::{Platform, limits, store_error, through_reloads};
use async_nats::jetstream::stream::{Config, LastRawMessageErrorKind, Stream};
use bytes::Bytes;
use soapbox_protocol::broker::{Event, EventKind};
use soapbox_protocol::{Error, ErrorCode, wire::chunks};
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

const STREAM: &str = "reserve_v1";
const FULL: &str = "JetStream is out of room, so nothing can be published. Delivery goes on, and makes room as subscribers \
                    catch up: see `soapbox topic list`, or give JetStream more";

#[derive(Debug, Default)]
pub(crate) struct State {
    is_spent: AtomicBool,
    alarm: Notify,
}

impl State {
    /// Takes note of a write that has failed.
    pub(crate) fn note(&self, error: &Error) {
        if error.code == ErrorCode::Full && !self.is_spent.swap(true, Ordering::Relaxed) {
            self.alarm.notify_one();
        }
    }
}

impl Platform {
    /// Refuses while JetStream is living on its reserve.
    pub fn require_room(&self) -> Result<(), Error> {
        if self.reserve.is_spent.load(Ordering::Relaxed) { Err(Error::new(ErrorCode::Full, FULL)) } else { Ok(()) }
    }

    /// Takes note of a write that has failed, in case it was for want of room.
    pub fn note_refusal(&self, error: &Error) {
        self.reserve.note(error);
    }

    /// Makes the reserve, and gives back the work of keeping it, which goes on until it is dropped.
    pub async fn keep_reserve(&self) -> Result<impl Future<Output = ()> + use<>, Error> {
        let (name, subjects) = (self.prefix.store(STREAM), vec![self.prefix.internal("reserve.>")]);
        self.ensure_stream(Config { name: name.clone(), subjects, max_messages_per_subject: 1, ..Config::default() })
            .await?;
        let stream = self.jetstream.get_stream_no_info(name).await.map_err(store_error)?;
        let mut keeper = Keeper { platform: self.clone(), stream, last_try: None };
        keeper.look().await?;
        Ok(async move {
            loop {
                let outcome = match timeout(limits::RESERVE_POLL, keeper.platform.reserve.alarm.notified()).await {
                    Ok(()) => keeper.spend().await,
                    Err(_) => keeper.look().await,
                };
                if let Err(error) = outcome {
                    tracing::debug!(%error, "cannot look after the reserve");
                }
            }
        })
    }
}

struct Keeper {
    platform: Platform,
    stream: Stream<()>,
    /// When the filler last did not fit, and how much was stored without it.
    last_try: Option<(Instant, u64)>,
}

impl Keeper {
    async fn spend(&mut self) -> Result<(), Error> {
        // Any other node that is publishing meets the limit meanwhile, and so does not take the room that is made.
        sleep(limits::RESERVE_NOTICE).await;
        let was_whole = self.is_whole().await;
        if let Err(error) = was_whole.clone().and(self.empty().await) {
            self.platform.reserve.alarm.notify_one();
            return Err(error);
        }
        if was_whole? {
            tracing::error!("{FULL}");
            self.platform.tell(Event::now(EventKind::StoreFull, FULL));
        }
        Ok(())
    }

    async fn look(&mut self) -> Result<(), Error> {
        let was_spent = self.platform.require_room().is_err();
        let is_whole = self.is_whole().await? || (self.is_worth_a_try().await? && self.fill().await?);
        // A refusal that came meanwhile is newer than what was read.
        let is_spent = &self.platform.reserve.is_spent;
        if is_spent.compare_exchange(was_spent, !is_whole, Ordering::Relaxed, Ordering::Relaxed) == Ok(true) && is_whole
        {
            tracing::info!("JetStream has room again");
        }
        Ok(())
    }

    /// A try that fails fills JetStream for a moment, so one is made only with a reason, or seldom.
    async fn is_worth_a_try(&self) -> Result<bool, Error> {
        let Some((at, stored)) = self.last_try else { return Ok(true) };
        Ok(at.elapsed() > limits::RESERVE_RETRY || self.stored().await? + 2 * limits::RESERVE_BYTES as u64 <= stored)
    }

    async fn is_whole(&self) -> Result<bool, Error> {
        let subject = self.subject("whole");
        match through_reloads(|| self.stream.get_last_raw_message_by_subject(&subject)).await {
            Ok(_) => Ok(true),
            Err(cause) if cause.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(false),
            Err(cause) => Err(store_error(cause)),
        }
    }

    /// Whether it did fit.
    async fn fill(&mut self) -> Result<bool, Error> {
        let piece = Bytes::from(vec![0; chunks::size(&self.platform.nats).min(limits::RESERVE_BYTES / 16)]);
        let pieces = |kind| (0..limits::RESERVE_BYTES / piece.len()).map(move |number| format!("{kind}.{number}"));
        let write = async |name: &str, payload| {
            let sent = self.platform.jetstream.publish(self.subject(name), payload).await;
            sent.map_err(store_error)?.await.map(drop).map_err(store_error)
        };
        let filled = async {
            for name in Vec::from_iter(pieces("spare").chain(pieces("held"))) {
                write(&name, piece.clone()).await?;
            }
            through_reloads(|| self.stream.purge().filter(self.subject("spare.*"))).await.map_err(store_error)?;
            write("whole", Bytes::new()).await
        };
        match filled.await {
            Err(error) if error.code == ErrorCode::Full => self.empty().await.map(|()| false),
            filled => filled.map(|()| true),
        }
    }

    async fn empty(&mut self) -> Result<(), Error> {
        through_reloads(|| self.stream.purge()).await.map_err(store_error)?;
        self.last_try = Some((Instant::now(), self.stored().await?));
        Ok(())
    }

    async fn stored(&self) -> Result<u64, Error> {
        Ok(self.platform.account().await?["storage"].as_u64().unwrap_or_default())
    }

    fn subject(&self, name: &str) -> String {
        self.platform.prefix.internal(format_args!("reserve.{name}"))
    }
}
