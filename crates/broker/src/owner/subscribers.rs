//! The operations on subscribers, as the owner performs them.

use super::Owner;
use super::roster::Member;
use crate::delivery::{Command, Instance, Route, Settings};
use soapbox_protocol::broker::{
    AddSubscriber, Attach, Format, GetSettled, ListSubscribers, RemoveSubscriber, Removed, Settled, ShowSubscriber,
    Subscriber, Target,
};
use soapbox_protocol::wire::Position;
use soapbox_protocol::{Error, ErrorCode, Name, Page};

impl Owner {
    pub(super) async fn add(&self, _: Name, request: AddSubscriber) -> Result<Subscriber, Error> {
        let topic = self.feed.state.topics.recent(&request.topic).await?;
        let settings = Settings::asked_by(&request, &topic.record)?;
        if let Some(url) = &request.url {
            self.feed.state.http.check(&url.parse()?)?;
        }
        // Locked first, so that no purge comes between choosing the start and storing it.
        let mut roster = self.roster.lock().await;
        let last = self.last_sequence().await?;
        // Starting its delivery afresh would cut off a call in flight. One that is failing is tried at once instead.
        let is_as_asked =
            |member: &&Member| member.subscription.settings == settings && member.cursor.sequence_if_well().is_some();
        if let Some(member) = roster.members.get(&request.name).filter(is_as_asked) {
            return Ok(self.describe(&request.name, member, last));
        }
        let mut start = Position { sequence: last, ..Position::default() };
        if last > 0 {
            start.time = topic.log.message(last).await?.record.received;
        }
        let member = roster.put(&request.name, settings, start).await?;
        self.deliver_to(&request.name, member).await?;
        tracing::debug!(subscriber = %request.name, "added");
        Ok(self.describe(&request.name, member, last))
    }

    pub(super) async fn show(&self, _: Name, request: ShowSubscriber) -> Result<Subscriber, Error> {
        let last = self.last_sequence().await?;
        let roster = self.roster.lock().await;
        let member = roster.members.get(&request.name).ok_or_else(|| self.absent(&request.name))?;
        Ok(self.describe(&request.name, member, last))
    }

    pub(super) async fn list(&self, _: Name, request: ListSubscribers) -> Result<Page<Subscriber>, Error> {
        let last = self.last_sequence().await?;
        let roster = self.roster.lock().await;
        let members = roster.members.iter().map(|entry| (entry.0.clone(), entry));
        let page = Page::of(members, request.after.as_ref(), request.limit);
        Ok(page.with_items(page.items.iter().map(|(name, member)| self.describe(name, member, last)).collect()))
    }

    pub(super) async fn remove(&self, _: Name, request: RemoveSubscriber) -> Result<Removed, Error> {
        let mut roster = self.roster.lock().await;
        if !roster.members.contains_key(&request.name) {
            return Err(self.absent(&request.name));
        }
        roster.remove(&request.name).await?;
        self.tell_frames(Command::Dismiss(request.name.clone())).await?;
        tracing::debug!(subscriber = %request.name, "removed");
        Ok(Removed::new(request.name))
    }

    pub(super) async fn attach(&self, name: Name, request: Attach) -> Result<Subscriber, Error> {
        let Attach { topic, instance, format, pull_above, .. } = request;
        if !matches!(format, Format::Xml | Format::Json) {
            return Err(Error::new(ErrorCode::BadRequest, "frames carry XML or JSON"));
        }
        let roster = self.roster.lock().await;
        let member = roster.members.get(&name).ok_or_else(|| self.absent(&name))?;
        let subscriber = self.describe(&name, member, *self.feed.tail.head().borrow());
        if subscriber.target != Target::Sdk {
            let advice = format!("For the SDK, run `soapbox subscriber add {topic} {name}` with no --url or --format");
            return Err(Error::new(
                ErrorCode::Conflict,
                format!("{name} is called by {}. {advice}", subscriber.target),
            ));
        }
        self.tell_frames(Command::Attach { name, instance: Instance { id: instance, format, pull_above } }).await?;
        Ok(subscriber)
    }

    pub(super) async fn settled(&self, _: Name, _: GetSettled) -> Result<Settled, Error> {
        let mut roster = self.roster.lock().await;
        Ok(Settled::new(match roster.store_cursors().await? {
            Some(least) => least,
            None => self.last_sequence().await?,
        }))
    }

    /// Asked of JetStream, because another node may have answered a publisher before this one has heard.
    async fn last_sequence(&self) -> Result<u64, Error> {
        let last = self.feed.topic.log.extent().await?.last;
        self.feed.tail.learn(last);
        Ok(last)
    }

    fn describe(&self, name: &Name, member: &Member, last: u64) -> Subscriber {
        let (settings, progress) = (&member.subscription.settings, member.cursor.progress());
        let mut it = Subscriber::new(self.feed.topic.name.clone(), name.clone(), Target::Sdk);
        match &settings.route {
            Route::Sdk { pull_above } => it.pull_above = *pull_above,
            Route::Nats { format } => (it.target, it.format) = (Target::Nats, Some(*format)),
            Route::Http { url, format, gzip } => {
                (it.target, it.url, it.format, it.gzip) = (Target::Http, Some(url.clone()), Some(*format), *gzip);
            }
        }
        (it.timeout, it.retry_delay) = (settings.timeout, settings.retry_delay);
        (it.cursor, it.pending) = (progress.position.sequence, last.saturating_sub(progress.position.sequence));
        (it.acknowledged, it.failures, it.last_error) = (progress.acknowledged, progress.failures, progress.last_error);
        (it.last_error_at, it.last_acknowledged_at) = (progress.failed_at.known(), progress.acknowledged_at.known());
        it.last_received_at = progress.position.time.known();
        it
    }

    fn absent(&self, name: &Name) -> Error {
        let topic = &self.feed.topic.name;
        let advice = format!("See `soapbox subscriber list {topic}`");
        Error::new(ErrorCode::NotFound, format!("{name} is not a subscriber of {topic}. {advice}"))
    }
}
