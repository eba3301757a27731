//! Real nodes, NATS servers and HTTP endpoints on loopback. Each ends when it is dropped.

mod alerts;
mod authority;
mod command;
mod endpoint;
mod files;
mod http;
mod inbox;
mod node;
mod operators;
mod tides;
mod tsunami;

pub(crate) use authority::Authority;
pub(crate) use command::{Command, PROGRAM, Running, command, soapbox, soapbox_after};
pub(crate) use endpoint::{Call, Endpoint, Reply};
pub(crate) use files::{Files, as_people_save, corpus, gunzip, gunzip_bytes, gzip};
pub(crate) use http::{Request, Response};
pub(crate) use inbox::{ACKNOWLEDGE, Inbox, first_arrivals, long_warning};
pub(crate) use node::{ADMIN_TOKEN, NODE_PASSWORD, Nats, Node, ONE_THREAD, bare_nats, nats_is_2_9};
pub(crate) use operators::{Operators, jetstream};
pub(crate) use tides::{READING, TIDES};
pub(crate) use tsunami::{SOAP11, SOAP12, TOPIC, between, bulletin, envelope, example, fault, warning};

use soapbox_protocol::Name;
use std::fmt::Debug;
use std::io::Write;
use std::net::TcpListener;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

/// How long anything may take. It is there to end a test that hangs, so it is generous.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn name(text: &str) -> Name {
    text.parse().unwrap()
}

/// Says that a test did not run. `eprintln!` would be captured, and it would pass in silence.
pub(crate) fn skipped(test: &str, why: &str) {
    let _ = writeln!(std::io::stderr(), "skipped {test}: {why}");
}

/// Waits until `fact` is true.
pub(crate) async fn eventually(what: &str, mut fact: impl AsyncFnMut() -> bool) {
    until(what, &mut fact, |holds| *holds).await;
}

/// Looks until `fits` accepts what is seen, and gives that back. A failure shows what was seen last.
pub(crate) async fn until<T: Debug>(what: &str, mut look: impl AsyncFnMut() -> T, fits: impl Fn(&T) -> bool) -> T {
    let began = Instant::now();
    loop {
        let seen = look().await;
        if fits(&seen) {
            return seen;
        }
        assert!(began.elapsed() < PATIENCE, "not within {PATIENCE:?}: {what}. Last seen: {seen:?}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Awaits `work`, and fails the test if it hangs.
pub(crate) async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> T {
    within(PATIENCE, what, work).await
}

async fn within<T>(patience: Duration, what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(patience, work).await.unwrap_or_else(|_| panic!("not within {patience:?}: {what}"))
}

/// A port below the range that the system hands out, so that nothing takes it while its server is down.
pub(crate) fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(fastrand::u16(10_000..30_000)));
    let mut ports = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
    // A listener opened only to try the port could be inherited, for a moment, by a child that another test is starting.
    ports.find(|&port| is_free(port)).unwrap()
}

/// Binds without listening, and so that others may bind too.
fn is_free(port: u16) -> bool {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], port).into()).is_ok()
}

/// Holds a port, as some other program would.
pub(crate) fn occupied_port() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

/// Fails unless `text` has every one of `parts`.
#[track_caller]
pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
