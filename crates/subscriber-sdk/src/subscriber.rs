//! Subscribing, and the loop that calls the handler.

use crate::link::Link;
use crate::message::Fetcher;
use crate::{Error, ErrorCode, Failure, Format, Handler, Message, limits};
use futures_util::{FutureExt, future::FusedFuture};
use soapbox_protocol::broker::{self, AddSubscriber, Attach, ShowSubscriber};
use soapbox_protocol::wire::frame::{self, Body};
use soapbox_protocol::wire::{self, receiver::Outcome};
use soapbox_protocol::{Client, Credentials, Name};
use std::cell::Cell;
use std::pin::{Pin, pin};
use tokio::time::Instant;

thread_local! {
    /// Where pages are unpacked. Subscriptions take turns with it, so an idle one holds none and it stays in the cache.
    static SPARE_BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// A user's subscription to a topic, ready to [`run`](Self::run).
#[derive(Debug)]
pub struct Subscriber {
    client: Client,
    topic: Name,
    pull_above: Option<u64>,
}

/// Settings for a [`Subscriber`].
#[derive(Debug, Clone)]
#[must_use]
pub struct Builder {
    user: String,
    topic: String,
    credentials: Credentials,
    pull_above: Option<u64>,
}

impl Builder {
    /// Hybrid mode: for a message larger than this, take a notice, and fetch the body only if the handler asks for it.
    pub fn pull_above(mut self, bytes: u64) -> Self {
        self.pull_above = Some(bytes);
        self
    }

    /// The user's token, for a node that runs with `--auth`.
    pub fn token(mut self, token: &str) -> Self {
        self.credentials.token = Some(token.into());
        self
    }

    /// Requires TLS, and trusts the authorities in this PEM file in place of the system's.
    pub fn tls_ca(mut self, file: impl Into<std::path::PathBuf>) -> Self {
        self.credentials.tls_ca = Some(file.into());
        self
    }

    /// All the settings of the connection at once, with the installation's prefix and an operator's NATS credentials.
    pub fn credentials(self, credentials: Credentials) -> Self {
        Self { credentials, ..self }
    }

    /// Connects to the NATS server at `url`, or to one of several given with commas.
    pub async fn connect(self, url: &str) -> Result<Subscriber, Error> {
        let client = Client::connect_with(url, self.user.parse()?, &self.credentials).await?;
        self.register(client).await
    }

    /// Uses a NATS connection of your own. Under `--auth` its inbox prefix must be `_INBOX.USER`.
    pub async fn with_nats(self, nats: async_nats::Client) -> Result<Subscriber, Error> {
        let client = Client::new(nats, self.user.parse()?).with_prefix(self.credentials.prefix.clone());
        self.register(client).await
    }

    async fn register(self, client: Client) -> Result<Subscriber, Error> {
        let (topic, user) = (self.topic.parse::<Name>()?, client.user().clone());
        // Adding one that exists would replace the settings that an operator gave it.
        match client.insist(&ShowSubscriber::new(topic.clone(), user.clone())).await {
            Err(error) if error.code == ErrorCode::NotFound => {
                client.insist(&AddSubscriber::new(topic.clone(), user)).await?
            }
            known => known?,
        };
        Ok(Subscriber { client, topic, pull_above: self.pull_above })
    }
}

impl Subscriber {
    /// Connects to the NATS server at `url`, and subscribes `user` to `topic` if they are not subscribed yet.
    ///
    /// Every message that is published after this returns will be delivered.
    pub async fn connect(url: &str, user: &str, topic: &str) -> Result<Self, Error> {
        Self::builder(user, topic).connect(url).await
    }

    /// The same, with settings.
    pub fn builder(user: &str, topic: &str) -> Builder {
        Builder {
            user: user.to_owned(),
            topic: topic.to_owned(),
            credentials: Credentials::default(),
            pull_above: None,
        }
    }

    /// Calls `handler` with each message, through any restart of the node or of NATS.
    ///
    /// It returns only if the subscription or the topic is removed, the token is revoked, or the subscription is not one
    /// for the SDK.
    pub async fn run<H: Handler>(self, handler: H) -> Result<(), Error> {
        self.run_until(handler, std::future::pending::<()>()).await
    }

    /// The same, until `stop` completes. The message in hand is then finished and acknowledged, so none is repeated.
    pub async fn run_until<H: Handler>(self, mut handler: H, stop: impl Future) -> Result<(), Error> {
        let format = match H::FORMAT {
            Format::Xml => broker::Format::Xml,
            Format::Json => broker::Format::Json,
        };
        let mut attach = Attach::new(self.topic.clone(), wire::unique_number(), format);
        attach.pull_above = self.pull_above;
        let link = Link::open(self.client.clone(), attach).await?;
        let mut run = Run { link, stop: pin!(stop.map(drop).fuse()), fatal: None };
        let outcome = run.pages(&mut handler, &Fetcher::new(self.client, self.topic, format)).await;
        run.link.close().await;
        outcome
    }
}

struct Run<'a, Stop> {
    link: Link,
    stop: Pin<&'a mut Stop>,
    /// What ended the subscription while the handler was at work.
    fatal: Option<Error>,
}

impl<Stop: FusedFuture<Output = ()>> Run<'_, Stop> {
    async fn pages(&mut self, handler: &mut impl Handler, fetcher: &Fetcher) -> Result<(), Error> {
        let mut unreported = false;
        while !self.stop.is_terminated() {
            let Some((session, page)) = self.link.receiver.next_page() else {
                tokio::select! {
                    biased;
                    () = &mut self.stop => {}
                    event = self.link.event() => self.link.act(event).await?,
                }
                continue;
            };
            let mut buffer = SPARE_BUFFER.take();
            match frame::entries(&page, &mut buffer) {
                Ok(entries) => self.page(session, entries, handler, fetcher).await?,
                Err(error) => self.link.receiver.fail(false, error.message),
            }
            SPARE_BUFFER.set(buffer);
            // With more in hand, every other page is reported. That halves the reports of a busy subscriber, and the
            // broker's window has room for it.
            self.link.catch_up().await?;
            unreported = !unreported && self.link.receiver.has_work();
            if !unreported {
                self.check_in().await?;
            }
        }
        Ok(())
    }

    async fn page(
        &mut self,
        session: u64,
        entries: impl Iterator<Item = Result<frame::Entry<'_>, Error>>,
        handler: &mut impl Handler,
        fetcher: &Fetcher,
    ) -> Result<(), Error> {
        for entry in entries {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    self.link.receiver.fail(false, format!("cannot read a frame; a later SDK may: {error}"));
                    break;
                }
            };
            let Some(turn) = self.link.receiver.begin(session, entry.position) else { continue };
            let outcome = if entry.body == Body::Skip || entry.publisher == fetcher.user() {
                Outcome::Skipped
            } else {
                let message = Message::new(entry, turn.attempt, fetcher);
                let call = async {
                    message.secure().await?;
                    handler.handle(&message).await
                };
                match self.attend(call).await {
                    Ok(()) => Outcome::Handled,
                    Err(Failure { refused, reason }) => Outcome::Failed { refused, reason },
                }
            };
            self.link.receiver.finish(turn, outcome);
            if let Some(error) = self.fatal.take() {
                return Err(error);
            }
            if self.stop.is_terminated() {
                break;
            }
            if Instant::now() >= self.link.reported_at + limits::REPORT_INTERVAL {
                self.check_in().await?;
            }
        }
        Ok(())
    }

    /// Runs the handler to its end, whatever happens, and keeps the link alive while it waits.
    async fn attend<T>(&mut self, call: impl Future<Output = T>) -> T {
        let mut call = pin!(call);
        loop {
            tokio::select! {
                biased;
                outcome = &mut call => return outcome,
                () = &mut self.stop, if !self.stop.is_terminated() => self.link.receiver.halt(),
                event = self.link.event(), if self.fatal.is_none() => self.fatal = self.link.act(event).await.err(),
            }
        }
    }

    /// Reports, and looks at what a handler that never waits has kept us from seeing.
    async fn check_in(&mut self) -> Result<(), Error> {
        self.link.report().await?;
        if self.link.receiver.has_work() {
            // On a runtime with one thread, the report leaves only if we give way.
            tokio::task::yield_now().await;
        }
        if !self.stop.is_terminated() && self.stop.as_mut().now_or_never().is_some() {
            self.link.receiver.halt();
        }
        self.link.catch_up().await
    }
}
