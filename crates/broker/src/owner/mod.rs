//! A topic's owner: the one node that, while it holds the lease, delivers the topic and changes its subscribers.

mod books;
mod helm;
mod letters;
mod requests;
mod retention;
mod roster;
mod status;
mod steering;
mod subscribers;
mod supervisor;
mod upkeep;
mod watchman;

pub(crate) use books::Books;
pub(crate) use requests::{ForOwner, MakeRoom, forward};
pub(crate) use supervisor::{nudge, supervise};

use crate::delivery::{self, Feed};
use crate::log::Tail;
use crate::topics::Topic;
use crate::{State, limits};
use futures_util::FutureExt;
use roster::Roster;
use soapbox_protocol::wire::chunks::unavailable;
use soapbox_protocol::{Error, ErrorCode};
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
    /// Held through each purge.
    retention: Mutex<retention::Alarms>,
    watchman: watchman::Watchman,
    deliveries: TaskTracker,
}

/// Why an owner stopped of its own accord.
enum End {
    /// The node is stopping, or is handing the topic over.
    Left,
    TopicRemoved,
}

/// Delivers a topic until there is a reason not to. Cancelling `stopping` ends that in good order, and dropping this
/// ends it at once.
async fn reign(
    state: Arc<State>,
    topic: Arc<Topic>,
    nudged: &Notify,
    stopping: CancellationToken,
) -> Result<End, Error> {
    let nats = state.platform.nats().clone();
    // A single server can be back within a lease, with a log that has lost its end. A cluster takes longer over that.
    let (reconnection, is_single) = (state.platform.reconnection(), state.platform.replicas() == 1);
    let notices = nats.subscribe(topic.log.notices()).await.map_err(unavailable)?;
    let extent = topic.log.extent().await?;
    let (tail, (frames, commands)) = (Tail::of(&topic.log, extent.last), mpsc::channel(limits::OWNER_REQUESTS));
    let feed = Arc::new(Feed {
        state,
        topic,
        tail,
        filters: Default::default(),
        frames,
        stopping,
        deposed: CancellationToken::new(),
    });
    let mut roster = Roster::take_over(Arc::clone(&feed)).await?;
    upkeep::rewind_lost_cursors(&feed.topic.log, &mut roster).await?;
    let (watchman, deliveries) = (watchman::Watchman::new(Arc::clone(&feed)), TaskTracker::new());
    let owner = Owner {
        feed: Arc::clone(&feed),
        roster: Mutex::new(roster),
        retention: Mutex::default(),
        watchman,
        deliveries,
    };
    // Before the first roll call, so that the instances which answer it are heard.
    let requests = requests::listen(&feed).await?;
    let _frames = owner.spawn(delivery::send_frames(Arc::clone(&feed), commands));
    owner.start_all().await?;
    tracing::debug!("this node is the owner");
    let deposed = || Error::new(ErrorCode::Unavailable, "its records could not be written, or its delivery failed");
    tokio::select! {
        biased;
        () = reconnection, if is_single => Err(unavailable("it has been away, so the cursors are checked against the log")),
        stopped = owner.store_cursors_until_stopped() => stopped.map(|()| End::Left),
        removed = upkeep::watch(&owner, nudged) => removed.map(|()| End::TopicRemoved),
        () = feed.deposed.cancelled() => Err(deposed()),
        () = requests::serve(&owner, requests) => Err(deposed()),
        () = owner.keep_backlogs_short() => Err(deposed()),
        () = upkeep::hear(&feed.tail, notices) => Err(deposed()),
        () = feed.tail.follow(&feed.topic.log) => Err(deposed()),
    }
}

impl Owner {
    /// Runs a delivery. One that fails deposes the owner, so that the next starts it again.
    fn spawn(&self, delivery: impl Future<Output = Result<(), Error>> + Send + 'static) -> AbortOnDropHandle<()> {
        let (deposed, stopping) = (self.feed.deposed.clone(), self.feed.stopping.clone());
        let watched = AssertUnwindSafe(delivery).catch_unwind().map(move |outcome| {
            if let Err(error) = outcome.unwrap_or_else(|_| Err(Error::new(ErrorCode::Internal, "a panic")))
                && !stopping.is_cancelled()
            {
                tracing::error!(%error, "a delivery stopped");
                deposed.cancel();
            }
        });
        AbortOnDropHandle::new(self.deliveries.spawn(watched.in_current_span()))
    }

    async fn store_cursors_until_stopped(&self) -> Result<(), Error> {
        while timeout(limits::CURSOR_INTERVAL, self.feed.stopping.cancelled()).await.is_err() {
            self.store_cursors().await?;
        }
        self.deliveries.close();
        // Healthy subscribers wait meanwhile, so a node that is only handing the topic over is less patient.
        let is_last_chance = self.feed.state.stopping.is_cancelled();
        let deadline = Instant::now() + if is_last_chance { limits::DRAIN_TIMEOUT } else { limits::HOLD_TIMEOUT };
        while timeout(limits::CURSOR_INTERVAL, self.deliveries.wait()).await.is_err() && Instant::now() < deadline {
            self.store_cursors().await?;
        }
        self.store_cursors().await
    }

    async fn store_cursors(&self) -> Result<(), Error> {
        let mut roster = self.roster.lock().await;
        // One that is failing reads the log when it is back, so nothing is kept in memory for it.
        let needed = roster.members.values().filter_map(|member| member.post.cursor.sequence_if_well()).min();
        self.feed.tail.trim(needed.unwrap_or(u64::MAX));
        self.watchman.make_round(&mut roster);
        roster.store_cursors().await.map(drop)
    }
}
