//! The provider, as an application sees it.

use crate::hold::Hold;
use crate::pipeline::{Pipeline, Queued, Series};
use crate::{Error, ErrorCode, Message, Receipt, Served, limits};
use futures_util::FutureExt;
use serde::Serialize;
use soapbox_protocol::broker::{AddPublisher, Mode, ShowPublisher, ShowTopic};
use soapbox_protocol::{Client, Credentials, MessageId, Name};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::{pin::Pin, time::Duration};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

/// Publishes to one topic as one user. Clones share one queue, and so one order.
#[derive(Debug, Clone)]
pub struct Provider {
    queue: mpsc::UnboundedSender<Queued>,
    /// What bounds the queue.
    room: Arc<Semaphore>,
    patience: Duration,
    hold: Option<(Arc<Hold>, Arc<AbortOnDropHandle<()>>)>,
}

/// Settings for a [`Provider`].
#[derive(Debug, Clone)]
#[must_use]
pub struct Builder {
    user: String,
    topic: String,
    credentials: Credentials,
    patience: Duration,
    hold_bytes: usize,
}

/// The receipt, to come, of a message that is queued. Dropping this does not take the message back.
#[derive(Debug)]
#[must_use = "only the receipt says that the message is stored"]
pub struct Pending(oneshot::Receiver<Result<Receipt, Error>>);

impl Future for Pending {
    type Output = Result<Receipt, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll_unpin(context).map(|answer| answer.unwrap_or_else(|_| Err(stopped())))
    }
}

impl Builder {
    /// How long to keep trying while no node answers: 60 seconds by default. The broker knows a repeat for two
    /// minutes, so with more patience than that a message may be stored twice.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// On a topic in pull mode, how much to hold for subscribers before publishing waits: 256 MiB by default.
    pub fn hold_bytes(mut self, bytes: usize) -> Self {
        self.hold_bytes = bytes;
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
    pub async fn connect(self, url: &str) -> Result<Provider, Error> {
        let client = Client::connect_with(url, self.user.parse()?, &self.credentials).await?;
        self.register(client).await
    }

    /// Uses a NATS connection of your own. Under `--auth` its inbox prefix must be `_INBOX.USER`.
    pub async fn with_nats(self, nats: async_nats::Client) -> Result<Provider, Error> {
        let client = Client::new(nats, self.user.parse()?).with_prefix(self.credentials.prefix.clone());
        self.register(client).await
    }

    async fn register(self, client: Client) -> Result<Provider, Error> {
        let (topic, user) = (self.topic.parse::<Name>()?, client.user().clone());
        match client.insist(&ShowPublisher::new(topic.clone(), user.clone())).await {
            Err(error) if error.code == ErrorCode::NotFound => {
                client.insist(&AddPublisher::new(topic.clone(), user)).await?
            }
            known => known?,
        };
        let mut hold = None;
        if client.insist(&ShowTopic::new(topic.clone())).await?.mode == Mode::Pull {
            let (bodies, server) = Hold::start(client.clone(), topic.clone(), self.hold_bytes).await?;
            hold = Some((bodies, Arc::new(server)));
        }
        let (queue, incoming) = mpsc::unbounded_channel();
        let pipeline = Pipeline::new(client, topic, self.patience, hold.as_ref().map(|(hold, _)| Arc::clone(hold)));
        // It ends when the queue closes. Should it end sooner, every receipt says so.
        tokio::spawn(pipeline.run(incoming));
        Ok(Provider { queue, room: Arc::new(Semaphore::new(limits::QUEUE_BYTES)), patience: self.patience, hold })
    }
}

impl Provider {
    /// Connects to the NATS server at `url`, and makes `user` a publisher of `topic` if they are not one yet.
    pub async fn connect(url: &str, user: &str, topic: &str) -> Result<Self, Error> {
        Self::builder(user, topic).connect(url).await
    }

    /// The same, with settings.
    pub fn builder(user: &str, topic: &str) -> Builder {
        Builder {
            user: user.to_owned(),
            topic: topic.to_owned(),
            credentials: Credentials::default(),
            patience: limits::PATIENCE,
            hold_bytes: limits::HOLD_BYTES,
        }
    }

    /// Publishes one message, and waits until it is stored.
    pub async fn publish(&self, message: impl Into<Message>) -> Result<Receipt, Error> {
        self.send(message).await?.await
    }

    /// Publishes the JSON form of `value`, which is usually of a type written by `soapbox contract rust`.
    pub async fn publish_json(&self, value: &impl Serialize) -> Result<Receipt, Error> {
        self.publish(Message::json(value)?).await
    }

    /// Publishes many messages without waiting for each, and gives back what became of each, in order.
    ///
    /// One that is refused does not stop the others. After any other failure the rest are not sent, and have the same
    /// error, so that none overtakes a message that you may send again.
    pub async fn publish_all<M: Into<Message>>(
        &self,
        messages: impl IntoIterator<Item = M>,
    ) -> Vec<Result<Receipt, Error>> {
        let series = Arc::new(OnceLock::<Error>::new());
        let mut waiting = Vec::new();
        for message in messages {
            let pending = match series.get() {
                Some(error) => Err(error.clone()),
                None => self.enqueue(message.into(), Some(Arc::clone(&series))).await,
            };
            if let Err(error) = &pending
                && !matches!(error.code, ErrorCode::InvalidMessage | ErrorCode::TooLarge | ErrorCode::BadRequest)
            {
                series.get_or_init(|| error.clone());
            }
            waiting.push(pending);
        }
        let mut outcomes = Vec::with_capacity(waiting.len());
        for pending in waiting {
            outcomes.push(async { pending?.await }.await);
        }
        outcomes
    }

    /// Queues a message, waiting only if 16 MiB are queued already. Await the result for its receipt.
    pub async fn send(&self, message: impl Into<Message>) -> Result<Pending, Error> {
        self.enqueue(message.into(), None).await
    }

    /// In pull mode, waits until every subscriber has acknowledged all that has a receipt. Call it before you exit:
    /// the messages go with the provider. In push mode it returns at once.
    pub async fn drain(&self) -> Result<(), Error> {
        match &self.hold {
            Some((hold, _)) => hold.drain().await,
            None => Ok(()),
        }
    }

    /// What it has served to subscribers, which in push mode is nothing.
    pub fn served(&self) -> Served {
        self.hold.as_ref().map(|(hold, _)| hold.served()).unwrap_or_default()
    }

    async fn enqueue(&self, message: Message, series: Option<Series>) -> Result<Pending, Error> {
        let Message { mut body, id, traceparent } = message;
        let id = id.map_or_else(|| Ok(MessageId::unique()), MessageId::try_from)?;
        let traceparent = traceparent.filter(|value| soapbox_protocol::wire::headers::is_plain(value));
        let announcement = match &self.hold {
            Some((hold, _)) => Some(hold.keep(&id, std::mem::take(&mut body), self.patience).await?),
            None => None,
        };
        let cost = (body.len() + limits::MESSAGE_OVERHEAD_BYTES).min(limits::QUEUE_BYTES);
        let room = self.room.clone().acquire_many_owned(cost as u32).await.map_err(|_| stopped())?;
        let (receipt, pending) = oneshot::channel();
        let queued = Queued { id, traceparent, body, announcement, series, receipt, _room: room };
        self.queue.send(queued).map_err(|_| stopped())?;
        Ok(Pending(pending))
    }
}

fn stopped() -> Error {
    Error::new(ErrorCode::Unavailable, "the provider's runtime has stopped")
}
