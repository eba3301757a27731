//! Slow links and thin providers, simulated by relays on loopback. With neither, nothing stands between the parties.

use super::{Settings, limits};
use anyhow::{Result, anyhow, bail};
use async_nats::ServerAddr;
use soapbox_protocol::Client;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

/// A provider's one thread. Its calls are booked back to back, so the timer's lateness does not add up.
#[derive(Clone)]
pub(super) struct Pace {
    each: Duration,
    free_at: Arc<Mutex<Instant>>,
}

impl Pace {
    /// `None` for a provider that is not slowed.
    pub(super) fn of(each: Duration) -> Option<Self> {
        (!each.is_zero()).then(|| Self { each, free_at: Arc::new(Mutex::new(Instant::now())) })
    }

    /// Waits for the provider to be free, and then for the time of one call.
    pub(super) async fn spend(pace: Option<&Self>) {
        if let Some(pace) = pace {
            wait_until(pace.book(Instant::now())).await;
        }
    }

    /// When a call that comes at `now` is done.
    fn book(&self, now: Instant) -> Instant {
        let mut free_at = self.free_at.lock().unwrap_or_else(PoisonError::into_inner);
        *free_at = now.max(*free_at) + self.each;
        *free_at
    }
}

/// A timer would round even a time that has just passed up to its next tick.
pub(super) async fn wait_until(time: Instant) {
    if time > Instant::now() {
        sleep_until(time).await;
    }
}

/// One arm's servers, subscribers and relays. They end when this is dropped.
pub(super) struct Network {
    delay: Duration,
    tasks: JoinSet<Result<()>>,
}

impl Network {
    pub(super) fn new(settings: &Settings) -> Self {
        Self { delay: settings.link_delay, tasks: JoinSet::new() }
    }

    pub(super) fn spawn(&mut self, task: impl Future<Output = Result<()>> + Send + 'static) {
        self.tasks.spawn(task);
    }

    /// Completes if any of the tasks ends, which none should.
    pub(super) async fn failure(&mut self) -> anyhow::Error {
        match self.tasks.join_next().await {
            Some(Ok(Ok(()))) => anyhow!("a connection was closed"),
            Some(Ok(Err(cause))) => cause,
            Some(Err(cause)) => cause.into(),
            None => std::future::pending().await,
        }
    }

    /// The address at which an HTTP server is one link away.
    pub(super) async fn link_to(&mut self, address: String) -> Result<String> {
        if self.delay.is_zero() { Ok(address) } else { Ok(format!("127.0.0.1:{}", self.relay(address, None).await?)) }
    }

    /// A connection to NATS, one link away. With a `pace`, each message that it sends takes a provider's time.
    pub(super) async fn nats(&mut self, url: &str, user: &str, pace: Option<Pace>) -> Result<async_nats::Client> {
        let mut url = url.to_owned();
        if !self.delay.is_zero() || pace.is_some() {
            let server: ServerAddr = url.split(',').next().unwrap_or_default().trim().parse()?;
            let (far_port, mut near) = (server.port(), server.into_inner());
            let port = self.relay(format!("{}:{far_port}", near.host_str().unwrap_or_default()), pace).await?;
            if near.set_host(Some("127.0.0.1")).is_err() || near.set_port(Some(port)).is_err() {
                bail!("the NATS URL names no host");
            }
            url = near.into();
        }
        Ok(Client::connect(&url, user.parse()?).await?.nats().clone())
    }

    /// Gives back the port that leads to `target`.
    async fn relay(&mut self, target: String, pace: Option<Pace>) -> Result<u16> {
        let (listener, delay) = (TcpListener::bind("127.0.0.1:0").await?, self.delay);
        let port = listener.local_addr()?.port();
        self.spawn(async move {
            // A connection that breaks is noticed by the parties at its ends.
            let mut directions = JoinSet::new();
            loop {
                let (near, far) = (listener.accept().await?.0, TcpStream::connect(&target).await?);
                near.set_nodelay(true).and(far.set_nodelay(true))?;
                let (near, far) = (near.into_split(), far.into_split());
                directions.spawn(carry(near.0, far.1, delay, pace.clone()));
                directions.spawn(carry(far.0, near.1, delay, None));
            }
        });
        Ok(port)
    }
}

/// Delays each piece without holding up the next, as a long wire does.
async fn carry(from: OwnedReadHalf, mut to: OwnedWriteHalf, delay: Duration, pace: Option<Pace>) -> io::Result<()> {
    let (wire, mut arrivals) = mpsc::channel(limits::LINK_PIECES);
    let read = async move {
        let mut from = BufReader::with_capacity(limits::LINK_PIECE_BYTES, from);
        while !from.fill_buf().await?.is_empty() {
            let (now, mut piece) = (Instant::now(), Vec::new());
            let leaves = match &pace {
                Some(pace) if read_nats_operation(&mut from, &mut piece).await? => pace.book(now),
                Some(_) => now,
                None => {
                    piece.extend_from_slice(from.buffer());
                    from.consume(piece.len());
                    now
                }
            };
            wire.send((leaves + delay, piece)).await.map_err(io::Error::other)?;
        }
        Ok(())
    };
    let write = async move {
        while let Some((due, piece)) = arrivals.recv().await {
            wait_until(due).await;
            to.write_all(&piece).await?;
        }
        Ok(())
    };
    tokio::try_join!(read, write).map(drop)
}

/// Reads one operation of a NATS client, and says whether it is a message.
async fn read_nats_operation(from: &mut (impl AsyncBufReadExt + Unpin), piece: &mut Vec<u8>) -> io::Result<bool> {
    from.read_until(b'\n', piece).await?;
    if !(piece.starts_with(b"PUB ") || piece.starts_with(b"HPUB ")) {
        return Ok(false);
    }
    // The line ends with the length of what follows it, up to the closing CRLF.
    let line = String::from_utf8_lossy(piece);
    let length: u64 = line.split_whitespace().last().unwrap_or_default().parse().map_err(io::Error::other)?;
    from.take(length + 2).read_to_end(piece).await?;
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thin_provider_takes_one_call_after_another_and_saves_up_no_idle_time() {
        let (pace, now, ms) = (Pace::of(Duration::from_millis(5)).unwrap(), Instant::now(), Duration::from_millis);
        assert_eq!([0, 1, 2, 100].map(|comes| pace.book(now + ms(comes)) - now), [5, 10, 15, 105].map(ms));
    }

    #[tokio::test]
    async fn a_payload_that_looks_like_an_operation_is_not_taken_for_one() {
        let operations = [("PING\r\n", false), ("PUB a b 9\r\nPUB c 1\r\n\r\n", true), ("HPUB a 2 3\r\nabc\r\n", true)];
        let all = operations.map(|(text, _)| text).concat();
        let mut from = all.as_bytes();
        for (text, is_message) in operations {
            let mut piece = Vec::new();
            assert_eq!(read_nats_operation(&mut from, &mut piece).await.unwrap(), is_message);
            assert_eq!(piece, text.as_bytes());
        }
    }
}
