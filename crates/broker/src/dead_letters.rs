//! Dead letters: the messages that a subscriber kept refusing, each stored whole, so that it outlives the log's copy.

use crate::delivery::{Feed, Post};
use crate::log::{Content, Logged, Record};
use crate::{limits, topics::Topic};
use serde::{Deserialize, Serialize};
use soapbox_platform::{Bucket, Objects, Platform};
use soapbox_protocol::broker::{Attempt, DeadLetter, EventKind};
use soapbox_protocol::wire::{Position, Time};
use soapbox_protocol::{Error, ErrorCode};
use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, SystemTime};

/// Stored under `TOPIC_ID.SUBSCRIPTION_ID.SEQUENCE.TIME`.
#[derive(Debug, Serialize, Deserialize)]
struct Letter {
    /// A large body is an object of the same name, with dashes for dots.
    record: Record,
    error: String,
    time: Time,
    attempts: Vec<Attempt>,
}

impl soapbox_platform::Record for Letter {
    const NAME: &'static str = "letters";
    const FORMAT: u32 = 1;
}

/// Which dead letter is meant.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Place {
    topic: u64,
    subscription: u64,
    position: Position,
}

impl Place {
    pub(crate) fn new(topic: &Topic, subscription: u64, position: Position) -> Self {
        Self { topic: topic.record.id, subscription, position }
    }

    fn key(self) -> String {
        format!("{}.{}.{}.{}", self.topic, self.subscription, self.position.sequence, self.position.time.0)
    }

    fn of_key(key: &str) -> Option<Self> {
        let numbers: Vec<u64> = key.split('.').map_while(|token| token.parse().ok()).collect();
        let [topic, subscription, sequence, time] = numbers.try_into().ok()?;
        Some(Self { topic, subscription, position: Position { sequence, time: Time(time) } })
    }

    fn object(self) -> String {
        self.key().replace('.', "-")
    }
}

pub(crate) struct Letters {
    bucket: Bucket<Letter>,
    bodies: Objects,
}

/// Makes a dead letter of the message that a subscriber is at, and only then moves on. Gives back how long to wait.
pub(crate) async fn bury(feed: &Feed, post: &Post, sequence: u64) -> Duration {
    let (cursor, name) = (&post.cursor, &post.settings.name);
    let error = cursor.read(|progress| progress.last_error.clone()).unwrap_or_default();
    let stored = async {
        let message = feed.topic.log.message(sequence).await?;
        let attempts = cursor.attempts().into_iter().filter(|attempt| attempt.sequence == sequence).collect();
        let mut letter = Letter { record: message.record.heading(), error: error.clone(), time: Time::now(), attempts };
        let place = Place::new(&feed.topic, post.settings.id, Position { sequence, ..message.position() });
        letter.record.content = feed.state.letters.keep_body(&feed.topic, &message, place).await?;
        feed.state.letters.bucket.put(&place.key(), &letter).await.map(|()| place.position)
    };
    match stored.await {
        Ok(position) => {
            cursor.bury(position);
            let what = format!("kept refusing message {sequence}, which is now a dead letter: {error}");
            feed.tell(EventKind::DeadLetter, name, &what, |event| event.sequence = Some(sequence));
            Duration::ZERO
        }
        Err(cause) => {
            cursor.complain(&format!("message {sequence} was refused, and its dead letter cannot be stored: {cause}"));
            limits::READ_RETRY
        }
    }
}

impl Letters {
    pub(crate) async fn open(platform: &Platform) -> Result<Self, Error> {
        let bodies = Objects::named(platform, "letter_bodies_v1");
        let (bucket, ()) = tokio::try_join!(Bucket::open(platform), bodies.create())?;
        Ok(Self { bucket, bodies })
    }

    /// Where a topic's letters are, by subscription.
    pub(crate) async fn index(&self, topic: u64) -> Result<HashMap<u64, BTreeSet<Position>>, Error> {
        let mut index = HashMap::<_, BTreeSet<_>>::new();
        for place in self.places(&format!("{topic}.>")).await? {
            index.entry(place.subscription).or_default().insert(place.position);
        }
        Ok(index)
    }

    /// The message of a subscription's letter with this sequence and id.
    pub(crate) async fn find(
        &self,
        topic: u64,
        subscription: u64,
        sequence: u64,
        id: &str,
    ) -> Result<Option<Logged>, Error> {
        for place in self.places(&format!("{topic}.{subscription}.{sequence}.*")).await? {
            if let Some(message) = self.message(place).await?.filter(|message| message.record.id == id) {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    /// A letter's message, with its body.
    pub(crate) async fn message(&self, place: Place) -> Result<Option<Logged>, Error> {
        let Some((Letter { mut record, .. }, _)) = self.bucket.get(&place.key()).await? else { return Ok(None) };
        record.content = self.whole(record.content).await?;
        Ok(Some(Logged::new(place.position.sequence, record)))
    }

    pub(crate) async fn describe(&self, place: Place, in_full: bool) -> Result<Option<DeadLetter>, Error> {
        let Some((Letter { record, error, time, attempts }, _)) = self.bucket.get(&place.key()).await? else {
            return Ok(None);
        };
        let time = time.known().unwrap_or(SystemTime::UNIX_EPOCH);
        let mut letter = DeadLetter::new(place.position.sequence, record.id, record.publisher, error, time);
        if in_full {
            letter.attempts = attempts;
            if let Content::Inline(body) = self.whole(record.content).await? {
                letter.body = Some(body);
            }
        }
        Ok(Some(letter))
    }

    /// Records that a letter has been refused again.
    pub(crate) async fn amend(&self, place: Place, attempt: Attempt) -> Result<(), Error> {
        let Some((mut letter, revision)) = self.bucket.get(&place.key()).await? else { return Ok(()) };
        (letter.error, letter.time) = (attempt.error.clone().unwrap_or_default(), Time::now());
        letter.attempts.insert(0, attempt);
        letter.attempts.truncate(limits::FAILURES_KEPT);
        self.bucket.swap(&place.key(), &letter, revision).await.map(drop)
    }

    pub(crate) async fn remove(&self, place: Place) -> Result<(), Error> {
        self.bodies.remove(&place.object()).await?;
        self.bucket.remove_all(&place.key()).await
    }

    /// Removes the letters of one subscription, or all of a topic's.
    pub(crate) async fn erase(&self, topic: u64, subscription: Option<u64>) -> Result<(), Error> {
        let start = subscription.map_or(format!("{topic}."), |subscription| format!("{topic}.{subscription}."));
        if self.bodies.bytes().await? > 0 {
            let start = start.replace('.', "-");
            self.bodies.remove_where(|name| name.starts_with(&start)).await?;
        }
        self.bucket.remove_all(&format!("{start}>")).await
    }

    async fn places(&self, pattern: &str) -> Result<Vec<Place>, Error> {
        Ok(self.bucket.keys(pattern).await?.iter().filter_map(|key| Place::of_key(key)).collect())
    }

    async fn keep_body(&self, topic: &Topic, message: &Logged, place: Place) -> Result<Content, Error> {
        let body = match &message.record.content {
            Content::Inline(body) if body.len() > limits::LETTER_BODY_BYTES => body.clone().into_bytes(),
            Content::Object { name, .. } => match topic.log.objects().get(name).await {
                Err(error) if error.code == ErrorCode::NotFound => return Ok(Content::Gone),
                body => body?,
            },
            content => return Ok(content.clone()),
        };
        self.bodies.put(&place.object(), &body).await?;
        Ok(Content::Object { name: place.object(), size: body.len() as u64 })
    }

    async fn whole(&self, content: Content) -> Result<Content, Error> {
        let Content::Object { name, .. } = content else { return Ok(content) };
        match self.bodies.get(&name).await {
            Err(error) if error.code == ErrorCode::NotFound => Ok(Content::Gone),
            body => Ok(Content::Inline(String::from_utf8_lossy(&body?).into_owned())),
        }
    }
}
