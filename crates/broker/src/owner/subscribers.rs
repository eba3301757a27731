//! Adding, changing, describing and removing subscribers, as the owner does it.

use super::{Owner, status};
use crate::delivery::{self, Command, Cursor, Instance, Post, Profile, Progress, Route, Settings, vet};
use serde_json::{Map, Value};
use soapbox_protocol::broker::{
    AddSubscriber, Attach, Format, GetSettled, ListSubscribers, RemoveSubscriber, Removed, Settled, ShowSubscriber,
    Subscriber, SubscriberSettings, Target, UpdateSubscriber,
};
use soapbox_protocol::wire::{self, Position};
use soapbox_protocol::{Error, ErrorCode, Name, Page};
use std::{sync::Arc, time::Duration};

impl Owner {
    pub(super) async fn add(&self, _: Name, request: AddSubscriber) -> Result<Subscriber, Error> {
        let AddSubscriber { name, settings, from, keep_old_secret, dry_run, .. } = request;
        if self.post(&name).await.is_ok() {
            return self.change(&name, |_| Ok(settings.clone()), keep_old_secret, dry_run).await;
        }
        let topic = self.feed.state.topics.recent(&request.topic).await?;
        let (profile, warnings) = vet(&self.feed.state, &topic, (&name, settings), None, None).await?;
        // Locked first, so that no purge comes between choosing the start and storing it.
        let mut roster = self.roster.lock().await;
        if roster.members.contains_key(&name) {
            return Err(Error::new(ErrorCode::Unavailable, format!("{name} has just been added by another request")));
        }
        let last = self.last_sequence().await?;
        let start = match from {
            Some(from) => self.place_before(from, &roster).await?,
            None => self.position(last, &roster).await?,
        };
        let post = if dry_run {
            let (settings, cursor) =
                (Settings::new(name, 0, profile).into(), Cursor::new(Progress::at(start), Default::default()));
            Post { settings, cursor, instance: Default::default() }
        } else {
            let member = roster.put(&name, profile, start).await?;
            self.start(member.post.clone(), &mut *member.helm.lock().await).await?;
            tracing::debug!(subscriber = %name, "added");
            member.post.clone()
        };
        let mut subscriber = status::describe(&topic.name, &post, last);
        (subscriber.changed, subscriber.warnings) = (vec!["subscriber".to_owned()], warnings);
        Ok(subscriber)
    }

    pub(super) async fn update(&self, _: Name, request: UpdateSubscriber) -> Result<Subscriber, Error> {
        let merge = |old: &SubscriberSettings| {
            let mut merged = fields(old)?;
            for name in request.clear.iter().map(|name| name.replace('-', "_")) {
                // Only a name that is no setting's is refused as unknown, whatever the value.
                let probe = serde_json::from_value::<SubscriberSettings>(serde_json::json!({&name: null}));
                if let Some(cause) =
                    probe.err().map(|cause| cause.to_string()).filter(|text| text.starts_with("unknown field"))
                {
                    return Err(Error::new(ErrorCode::BadRequest, format!("--clear: {cause}")));
                }
                merged.remove(&name);
            }
            merged.extend(fields(&request.settings)?);
            wire::from_json(&wire::to_json(&merged)?)
        };
        self.change(&request.name, merge, request.keep_old_secret, false).await
    }

    /// Gives a subscriber the settings that `edit` makes of its own. It keeps its place.
    async fn change(
        &self,
        name: &Name,
        edit: impl Fn(&SubscriberSettings) -> Result<SubscriberSettings, Error>,
        keep_old_secret: Option<Duration>,
        dry_run: bool,
    ) -> Result<Subscriber, Error> {
        let (state, old) = (&self.feed.state, self.post(name).await?.settings);
        let topic = state.topics.recent(&self.feed.topic.name).await?;
        let (profile, warnings) =
            vet(state, &topic, (name, edit(old.asked())?), Some(&old.profile), keep_old_secret).await?;
        let changed = differences(&old.profile, &profile)?;
        // Starting its delivery afresh might cut off a call in flight.
        if profile != old.profile && !dry_run {
            let held = self.hold(name).await?;
            let stored = match Arc::ptr_eq(&held.post.settings, &old) {
                true => self.roster.lock().await.put(name, profile, Position::default()).await.map(drop),
                false => {
                    Err(Error::new(ErrorCode::Unavailable, format!("{name} has just been changed by another request")))
                }
            };
            held.post.cursor.forgive();
            self.release(held).await.and(stored)?;
            self.notify_instances(&old).await?;
        }
        let mut subscriber = self.describe(name).await?;
        (subscriber.changed, subscriber.warnings) = (changed, warnings);
        Ok(subscriber)
    }

    pub(super) async fn show(&self, _: Name, request: ShowSubscriber) -> Result<Subscriber, Error> {
        self.describe(&request.name).await
    }

    pub(super) async fn list(&self, _: Name, request: ListSubscribers) -> Result<Page<Subscriber>, Error> {
        let last = self.last_sequence().await?;
        let roster = self.roster.lock().await;
        let page = Page::of(
            roster.members.iter().map(|(name, it)| (name.clone(), &it.post)),
            request.after.as_ref(),
            request.limit,
        );
        Ok(page.with_items(page.items.iter().map(|post| status::describe(&request.topic, post, last)).collect()))
    }

    pub(super) async fn remove(&self, _: Name, request: RemoveSubscriber) -> Result<Removed, Error> {
        let held = self.hold(&request.name).await?;
        let (settings, removed) =
            (Arc::clone(&held.post.settings), self.roster.lock().await.remove(&request.name).await);
        match removed {
            Ok(()) => self.notify_instances(&settings).await?,
            Err(error) => return self.release(held).await.and(Err(error)),
        }
        tracing::debug!(subscriber = %request.name, "removed");
        Ok(Removed::new(request.name))
    }

    /// Instances of the SDK answer by attaching, and so learn if they have no place any more.
    async fn notify_instances(&self, old: &Settings) -> Result<(), Error> {
        if old.route == Route::Sdk { delivery::call_roll(&self.feed, &old.name).await } else { Ok(()) }
    }

    pub(super) async fn attach(&self, name: Name, request: Attach) -> Result<Subscriber, Error> {
        let Attach { topic, instance, format, pull_above, .. } = request;
        if !matches!(format, Format::Xml | Format::Json) {
            return Err(Error::new(ErrorCode::BadRequest, "frames carry XML or JSON"));
        }
        let post = self.post(&name).await?;
        let subscriber = status::describe(&topic, &post, *self.feed.tail.head().borrow());
        if subscriber.target != Target::Sdk {
            let advice = format!("For the SDK, run `soapbox subscriber add {topic} {name}` with no --url or --format");
            return Err(Error::new(
                ErrorCode::Conflict,
                format!("{name} is called by {}. {advice}", subscriber.target),
            ));
        }
        let instance = Instance { id: instance, format, pull_above };
        post.instance.send_replace(Some(instance));
        self.feed.tell_frames(Command::Attach(name, instance)).await?;
        Ok(subscriber)
    }

    pub(super) async fn settled(&self, _: Name, _: GetSettled) -> Result<Settled, Error> {
        let mut roster = self.roster.lock().await;
        Ok(Settled::new(match roster.store_cursors().await? {
            Some(least) => least,
            None => self.last_sequence().await?,
        }))
    }

    pub(super) async fn post(&self, name: &Name) -> Result<Post, Error> {
        Ok(self.roster.lock().await.member(name)?.post.clone())
    }

    pub(super) async fn describe(&self, name: &Name) -> Result<Subscriber, Error> {
        let last = self.last_sequence().await?;
        Ok(status::describe(&self.feed.topic.name, &self.post(name).await?, last))
    }

    /// Asked of JetStream, because another node may have answered a publisher before this one has heard.
    pub(super) async fn last_sequence(&self) -> Result<u64, Error> {
        let last = self.feed.topic.log.extent().await?.last;
        self.feed.tail.learn(last);
        Ok(last)
    }
}

/// The settings that are given, by name.
fn fields(settings: &SubscriberSettings) -> Result<Map<String, Value>, Error> {
    wire::from_json(&wire::to_json(settings)?)
}

fn differences(old: &Profile, new: &Profile) -> Result<Vec<String>, Error> {
    let (old, new) = (fields(&old.asked)?, fields(&new.asked)?);
    let names = old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name));
    Ok(std::collections::BTreeSet::from_iter(names.cloned()).into_iter().collect())
}
