//! A topic's owner: the one node that, while it holds the lease, delivers the topic and changes its subscribers.

mod books;
mod requests;
mod roster;
mod subscribers;
mod supervisor;
mod upkeep;

pub(crate) use books::Books;
pub(crate) use requests::{ForOwner, forward};
pub(crate) use supervisor::{nudge, supervise};

use crate::delivery::{self, Command, Feed, Route};
use crate::log::Tail;
use crate::topics::Topic;
use crate::{State, limits};
use futures_util::FutureExt;
use roster::{Member, Roster};
use soapbox_protocol::wire::chunks::unavailable;
use soapbox_protocol::{Error, ErrorCode, Name};
use std::{panic::AssertUnwindSafe, sync::Arc};
use tokio::sync::{Mutex, Notify, mpsc};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tracing::Instrument;

struct Owner {
    feed: Arc<Feed>,
    /// Held through each change, so that changes reach the books one at a time.
    roster: Mutex<Roster>,
    frames: mpsc::Sender<Command>,
    deliveries: TaskTracker,
}

/// Why an owner stopped of its own accord.
enum End {
    NodeStopping,
    TopicRemoved,
}

/// Delivers a topic until there is a reason not to. Dropping this stops all of it at once.
async fn reign(state: Arc<State>, topic: Arc<Topic>, nudged: &Notify) -> Result<End, Error> {
    let nats = state.platform.nats().clone();
    let notices = nats.subscribe(topic.log.notices()).await.map_err(unavailable)?;
    let extent = topic.log.extent().await?;
    let tail = Tail::of(&topic.log, extent.last);
    let feed = Arc::new(Feed { state, topic, tail, deposed: CancellationToken::new() });
    let roster = Roster::take_over(Arc::clone(&feed)).await?;
    upkeep::rewind_lost_cursors(&feed.topic.log, &roster).await?;

    let (frames, commands) = mpsc::channel(limits::OWNER_REQUESTS);
    let owner = Owner { feed: Arc::clone(&feed), roster: Mutex::new(roster), frames, deliveries: TaskTracker::new() };
    // Before the first roll call, so that the instances which answer it are heard.
    let requests = requests::listen(&feed).await?;
    let _frames = owner.spawn(delivery::send_frames(Arc::clone(&feed), commands));
    for (name, member) in &mut owner.roster.lock().await.members {
        owner.deliver_to(name, member).await?;
    }
    tracing::debug!("this node is the owner");

    let deposed = || Error::new(ErrorCode::Unavailable, "its records could not be written, or its delivery failed");
    tokio::select! {
        stopped = owner.store_cursors_until_stopped() => stopped.map(|()| End::NodeStopping),
        removed = upkeep::watch(&owner, nudged) => removed.map(|()| End::TopicRemoved),
        () = feed.deposed.cancelled() => Err(deposed()),
        () = requests::serve(&owner, requests) => Err(deposed()),
        () = upkeep::hear(&feed.tail, notices) => Err(deposed()),
        () = feed.tail.follow(&feed.topic.log) => Err(deposed()),
    }
}

impl Owner {
    /// Starts delivery to a member, in place of any by its earlier settings.
    async fn deliver_to(&self, name: &Name, member: &mut Member) -> Result<(), Error> {
        let (name, settings, cursor) = (name.clone(), member.subscription.settings.clone(), member.cursor.clone());
        member.caller = None;
        if let Route::Sdk { .. } = settings.route {
            return self.tell_frames(Command::Enrol { name, settings, cursor }).await;
        }
        self.tell_frames(Command::Dismiss(name.clone())).await?;
        member.caller = Some(self.spawn(delivery::call_with_each(Arc::clone(&self.feed), name, settings, cursor)));
        Ok(())
    }

    async fn tell_frames(&self, command: Command) -> Result<(), Error> {
        self.frames.send(command).await.map_err(|_| Error::new(ErrorCode::Unavailable, "the node is stopping"))
    }

    /// Runs a delivery. One that fails deposes the owner, so that the next starts it again.
    fn spawn(&self, delivery: impl Future<Output = Result<(), Error>> + Send + 'static) -> AbortOnDropHandle<()> {
        let deposed = self.feed.deposed.clone();
        let watched = AssertUnwindSafe(delivery).catch_unwind().map(move |outcome| {
            if let Err(error) = outcome.unwrap_or_else(|_| Err(Error::new(ErrorCode::Internal, "a panic"))) {
                tracing::error!(%error, "a delivery stopped");
                deposed.cancel();
            }
        });
        AbortOnDropHandle::new(self.deliveries.spawn(watched.in_current_span()))
    }

    async fn store_cursors_until_stopped(&self) -> Result<(), Error> {
        while timeout(limits::CURSOR_INTERVAL, self.feed.state.stopping.cancelled()).await.is_err() {
            self.store_cursors().await?;
        }
        self.deliveries.close();
        let deadline = Instant::now() + limits::DRAIN_TIMEOUT;
        while timeout(limits::CURSOR_INTERVAL, self.deliveries.wait()).await.is_err() && Instant::now() < deadline {
            self.store_cursors().await?;
        }
        self.store_cursors().await
    }

    async fn store_cursors(&self) -> Result<(), Error> {
        let mut roster = self.roster.lock().await;
        // One that is failing reads the log when it is back, so nothing is kept in memory for it.
        let needed = roster.members.values().filter_map(|member| member.cursor.sequence_if_well()).min();
        self.feed.tail.trim(needed.unwrap_or(u64::MAX));
        roster.store_cursors().await.map(drop)
    }
}
