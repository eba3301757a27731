//! A subscriber on the SDK that records each call and answers as a test tells it to.

use super::{Node, TOPIC, bulletin, in_time, until};
use soapbox_subscriber_sdk::{Builder, Error, Failure, Format, Handler, Message, Subscriber};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// One call of the handler.
#[derive(Debug, Clone)]
pub(crate) struct Seen {
    pub(crate) id: String,
    pub(crate) sequence: u64,
    pub(crate) publisher: String,
    pub(crate) attempt: u32,
    pub(crate) traceparent: Option<String>,
    pub(crate) is_redrive: bool,
    pub(crate) is_test: bool,
    pub(crate) body: String,
}

/// How long the handler takes, and how it ends.
pub(crate) type Verdict = (Duration, Result<(), Failure>);
type Script = Box<dyn FnMut(&Seen) -> Verdict + Send>;

pub(crate) const ACKNOWLEDGE: Verdict = (Duration::ZERO, Ok(()));

#[derive(Clone)]
struct Recorder<const JSON: bool>(Arc<Mutex<(Vec<Seen>, Script)>>);

impl<const JSON: bool> Handler for Recorder<JSON> {
    const FORMAT: Format = if JSON { Format::Json } else { Format::Xml };

    async fn handle(&mut self, message: &Message<'_>) -> Result<(), Failure> {
        let seen = Seen {
            id: message.id().to_owned(),
            sequence: message.sequence(),
            publisher: message.publisher().to_owned(),
            attempt: message.attempt(),
            traceparent: message.traceparent().map(str::to_owned),
            is_redrive: message.is_redrive(),
            is_test: message.is_test(),
            body: message.body().await?.to_owned(),
        };
        let (delay, outcome) = {
            let (calls, script) = &mut *self.0.lock().unwrap();
            calls.push(seen.clone());
            script(&seen)
        };
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        outcome
    }
}

/// One running instance. It acknowledges until it is told otherwise, and dropping it is a crash.
pub(crate) struct Inbox {
    state: Arc<Mutex<(Vec<Seen>, Script)>>,
    stop: CancellationToken,
    run: AbortOnDropHandle<Result<(), Error>>,
}

impl Inbox {
    /// Subscribes `user` to the tsunami topic, for XML.
    pub(crate) async fn start(node: &Node, user: &str) -> Self {
        Self::start_with::<false>(node, Subscriber::builder(user, TOPIC).token(&node.token(user))).await
    }

    pub(crate) async fn start_with<const JSON: bool>(node: &Node, builder: Builder) -> Self {
        Self::on::<JSON>(&node.nats_url, builder).await
    }

    pub(crate) async fn on<const JSON: bool>(nats_url: &str, builder: Builder) -> Self {
        let subscriber = builder.connect(nats_url).await.unwrap();
        let state = Arc::new(Mutex::new((Vec::new(), Box::new(|_: &Seen| ACKNOWLEDGE) as Script)));
        let stop = CancellationToken::new();
        let run = subscriber.run_until(Recorder::<JSON>(Arc::clone(&state)), stop.clone().cancelled_owned());
        Self { state, stop, run: AbortOnDropHandle::new(tokio::spawn(run)) }
    }

    pub(crate) fn answer(&self, script: impl FnMut(&Seen) -> Verdict + Send + 'static) {
        self.state.lock().unwrap().1 = Box::new(script);
    }

    pub(crate) fn calls(&self) -> Vec<Seen> {
        self.state.lock().unwrap().0.clone()
    }

    /// Waits for at least `count` calls, and gives back all that have come.
    pub(crate) async fn received(&self, count: usize) -> Vec<Seen> {
        until(&format!("{count} calls"), async || self.state.lock().unwrap().0.len(), |seen| *seen >= count).await;
        self.calls()
    }

    /// The number of each warning that has come, repeats included.
    pub(crate) fn bulletins(&self) -> Vec<u64> {
        self.calls().iter().map(|call| bulletin(&call.body)).collect()
    }

    /// Stops politely, and waits until it has.
    pub(crate) async fn stop(&mut self) {
        self.stop.cancel();
        self.ended().await.unwrap();
    }

    pub(crate) async fn ended(&mut self) -> Result<(), Error> {
        in_time("the subscriber ends", &mut self.run).await.unwrap()
    }
}

/// `numbers` without their repeats, which at-least-once delivery allows.
pub(crate) fn first_arrivals(numbers: Vec<u64>) -> Vec<u64> {
    let mut seen = std::collections::HashSet::new();
    numbers.into_iter().filter(|number| seen.insert(*number)).collect()
}

/// A valid warning of at least `bytes`.
pub(crate) fn long_warning(bulletin: u64, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(bulletin);
    let advice = |_| format!("<advice>{}</advice>", (0..83).map(|_| random.alphanumeric()).collect::<String>());
    let advice: String = (0..bytes.div_ceil(100)).map(advice).collect();
    super::warning(bulletin).replace("</Warning>", &format!("{advice}</Warning>"))
}
