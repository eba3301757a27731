//! What an operator does to a subscriber's course: pause, resume, retry, skip, replay and test.

use super::{Owner, roster::Roster};
use crate::contracts;
use crate::delivery::{self, Pause, Route};
use crate::log::{Logged, Record};
use soapbox_contract::Rejection;
use soapbox_platform::Schemas;
use soapbox_protocol::broker::{
    Attempts, EventKind, Exchange, ListAttempts, PauseSubscriber, ReplayMessages, ResumeSubscriber, RetrySubscriber,
    SkipMessages, Start, Subscriber, TestSubscriber, Validation,
};
use soapbox_protocol::wire::{Position, Time};
use soapbox_protocol::{Error, ErrorCode, Name};

impl Owner {
    pub(super) async fn pause(&self, user: Name, request: PauseSubscriber) -> Result<Subscriber, Error> {
        let (name, is_admin) = (&request.name, self.is_admin(&user).await?);
        let held = self.hold(name).await?;
        let was_paused = held.post.cursor.read(|progress| progress.paused.is_some());
        // Or a user could make an admin's pause their own, and then end it.
        if !was_paused || is_admin {
            held.post.cursor.pause(user.clone());
        }
        self.release(held).await?;
        if !was_paused {
            self.feed.tell(EventKind::SubscriberPaused, name, &format!("has been paused by {user}"), |_| ());
        }
        self.describe(name).await
    }

    pub(super) async fn resume(&self, user: Name, request: ResumeSubscriber) -> Result<Subscriber, Error> {
        let (name, is_admin) = (&request.name, self.is_admin(&user).await?);
        if self.post(name).await?.cursor.read(|progress| progress.paused.is_some()) {
            let held = self.hold(name).await?;
            let resumed = match held.post.cursor.read(|progress| progress.paused.clone()) {
                Some(Pause { by: Some(other), .. }) if other != user && !is_admin => Err(Error::new(
                    ErrorCode::Forbidden,
                    format!("{other} has paused {name}, so only an admin may resume it"),
                )),
                _ => Ok(()),
            };
            resumed.iter().for_each(|()| held.post.cursor.resume());
            self.release(held).await.and(resumed)?;
        }
        self.describe(name).await
    }

    pub(super) async fn retry(&self, _: Name, request: RetrySubscriber) -> Result<Subscriber, Error> {
        let (topic, name) = (&request.topic, &request.name);
        let progress = self.post(name).await?.cursor.progress();
        if progress.paused.is_some() {
            return Err(conflict(format!("{name} is paused. Run `soapbox subscriber resume {topic} {name}`")));
        }
        if progress.failures > 0 {
            let held = self.hold(name).await?;
            held.post.cursor.forgive();
            self.release(held).await?;
        }
        self.describe(name).await
    }

    pub(super) async fn skip(&self, _: Name, request: SkipMessages) -> Result<Subscriber, Error> {
        let (name, last) = (&request.name, self.last_sequence().await?);
        let done = self.post(name).await?.cursor.sequence();
        let through = request.through.unwrap_or(done + 1);
        if through > last {
            return Err(conflict(format!(
                "there is no message {through} to skip: {name} is at {done}, and the topic ends at {last}"
            )));
        }
        if through > done {
            let position = self.position(through, &*self.roster.lock().await).await?;
            let held = self.hold(name).await?;
            held.post.cursor.skip_to(position);
            held.post.cursor.forgive();
            self.release(held).await?;
        }
        self.describe(name).await
    }

    pub(super) async fn replay(&self, user: Name, request: ReplayMessages) -> Result<Subscriber, Error> {
        let (name, is_admin) = (&request.name, self.is_admin(&user).await?);
        // Once before the subscriber is held, so that a refusal cuts off no call.
        self.place_to_replay(&request, is_admin, &*self.roster.lock().await).await?;
        let held = self.hold(name).await?;
        let rewound = async {
            // Locked until the cursor has moved, so that no purge comes in between.
            let roster = self.roster.lock().await;
            held.post.cursor.rewind(self.place_to_replay(&request, is_admin, &roster).await?);
            held.post.cursor.forgive();
            Ok(())
        };
        let rewound = rewound.await;
        self.release(held).await.and(rewound)?;
        self.describe(name).await
    }

    async fn place_to_replay(
        &self,
        request: &ReplayMessages,
        is_admin: bool,
        roster: &Roster,
    ) -> Result<Position, Error> {
        let (name, member) = (&request.name, roster.member(&request.name)?);
        let (mut place, done) = (self.place_before(request.from, roster).await?, member.post.cursor.sequence());
        if !is_admin && place.sequence < member.start.sequence {
            if request.from != Start::Beginning {
                let first = member.start.sequence + 1;
                return Err(Error::new(
                    ErrorCode::Forbidden,
                    format!("{name} began at message {first}, and only an admin may go back further"),
                ));
            }
            place = member.start;
        }
        if place.sequence > done {
            let (next, advice) = (done + 1, "To pass over messages, use `soapbox subscriber skip`");
            return Err(conflict(format!(
                "{name} has not come as far as {}: its next message is {next}. {advice}",
                request.from
            )));
        }
        Ok(place)
    }

    /// Where a cursor stands whose next message is `from`.
    pub(super) async fn place_before(&self, from: Start, roster: &Roster) -> Result<Position, Error> {
        let (log, topic) = (&self.feed.topic.log, &self.feed.topic.name);
        let extent = log.extent().await?;
        let floor = roster.floor().sequence.max(extent.first - 1);
        let lost = || {
            conflict(format!(
                "{topic} no longer keeps all from {from}: it has only what follows message {floor}. Use --from beginning"
            ))
        };
        let sequence = match from {
            Start::Sequence(sequence) if sequence.saturating_sub(1) < floor => return Err(lost()),
            Start::Sequence(sequence) if sequence > extent.last + 1 => {
                return Err(conflict(format!("{topic} has no message {sequence}: it ends at {}", extent.last)));
            }
            Start::Sequence(sequence) => sequence.saturating_sub(1),
            Start::Time(time) if floor > 0 && Time::of(time) <= roster.floor().time => return Err(lost()),
            Start::Time(time) => {
                log.last_received_by(Time(Time::of(time).0.saturating_sub(1)), extent).await?.max(floor)
            }
            _ => floor,
        };
        self.position(sequence, roster).await
    }

    pub(super) async fn position(&self, sequence: u64, roster: &Roster) -> Result<Position, Error> {
        Ok(match sequence {
            _ if sequence == roster.floor().sequence => roster.floor(),
            0 => Position::default(),
            _ => Position { sequence, time: self.feed.topic.log.message(sequence).await?.record.received },
        })
    }

    pub(super) async fn attempts(&self, _: Name, request: ListAttempts) -> Result<Attempts, Error> {
        Ok(Attempts::new(self.post(&request.name).await?.cursor.attempts()))
    }

    pub(super) async fn test(&self, _: Name, request: TestSubscriber) -> Result<Exchange, Error> {
        let (state, post) = (&self.feed.state, self.post(&request.name).await?);
        let topic = state.topics.recent(&request.topic).await?;
        let (key, is_checked) = (topic.record.edition.contract.clone(), topic.record.validate == Validation::Strict);
        let interface = contracts::interface(state, &topic, &key).await?;
        let make = move |schemas: &mut Schemas| {
            let invalid = |cause: Rejection| Error::new(ErrorCode::InvalidMessage, cause);
            match request.message {
                None => schemas
                    .of(&key, &interface)
                    .and_then(|schema| schema.sample())
                    .map_err(|cause| conflict(format!("{cause}. Give a message"))),
                Some(text) if !is_checked => Ok(interface.unwrap(&text, &[]).map_err(invalid)?.body),
                Some(text) => match schemas
                    .of(&key, &interface)
                    .map_err(contracts::invalid)?
                    .check(&text, &[])
                    .map_err(invalid)?
                {
                    checked if checked.problems.is_empty() => Ok(checked.message.body),
                    checked => Err(invalid(checked.problems.into())),
                },
            }
        };
        let message = Logged::new(0, Record::of_node(topic.record.version, state.workers.run(make).await?));
        if post.settings.route != Route::Sdk {
            return delivery::test(&self.feed, &post, &message).await;
        }
        // An instance of the SDK has one session at a time.
        let held = self.hold(&post.settings.name).await?;
        let exchange = delivery::test(&self.feed, &held.post, &message).await;
        self.release(held).await.and(exchange)
    }

    async fn is_admin(&self, user: &Name) -> Result<bool, Error> {
        self.feed.state.platform.users().is_admin(user).await
    }
}

fn conflict(text: String) -> Error {
    Error::new(ErrorCode::Conflict, text)
}
