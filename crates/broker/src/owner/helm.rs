//! Stopping and starting one subscriber's delivery. Whatever changes its course does so in between, and so never has
//! to reckon with a call in flight.

use super::Owner;
use crate::delivery::{self, Command, Post};
use crate::limits;
use soapbox_protocol::{Error, Name};
use std::sync::Arc;
use tokio::sync::{Mutex, OwnedMutexGuard, oneshot};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// Locked while a subscriber is being steered. It has what calls the subscriber, unless that takes frames.
pub(super) type Helm = Arc<Mutex<Option<Running>>>;

pub(super) struct Running {
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
}

/// A subscriber that is not being called, until it is [released](Owner::release).
pub(super) struct Held {
    pub(super) post: Post,
    helm: OwnedMutexGuard<Option<Running>>,
}

impl Owner {
    pub(super) async fn start_all(&self) -> Result<(), Error> {
        let members: Vec<_> =
            self.roster.lock().await.members.values().map(|it| (it.post.clone(), Arc::clone(&it.helm))).collect();
        for (post, helm) in members {
            self.start(post, &mut *helm.lock().await).await?;
        }
        Ok(())
    }

    /// Waits a little for the call in flight, and then cuts it off.
    pub(super) async fn hold(&self, name: &Name) -> Result<Held, Error> {
        let (post, mut helm) = loop {
            let helm = Arc::clone(&self.roster.lock().await.member(name)?.helm);
            let taken = Arc::clone(&helm).lock_owned().await;
            // Whoever had it before may have changed the subscriber, or replaced it.
            let roster = self.roster.lock().await;
            let member = roster.member(name)?;
            if Arc::ptr_eq(&member.helm, &helm) {
                break (member.post.clone(), taken);
            }
        };
        if let Some(Running { stop, mut task }) = helm.take() {
            stop.cancel();
            if tokio::time::timeout(limits::HOLD_TIMEOUT, &mut task).await.is_err() {
                task.abort();
                let _ = task.await;
            }
        }
        if post.settings.takes_frames() {
            let (done, withdrawn) = oneshot::channel();
            self.feed.tell_frames(Command::Withdraw(name.clone(), done)).await?;
            let _ = withdrawn.await;
        }
        Ok(Held { post, helm })
    }

    /// Stores the subscriber's cursor, and calls it again by its settings as they are now, unless it is paused or gone.
    pub(super) async fn release(&self, Held { post, mut helm }: Held) -> Result<(), Error> {
        let post = {
            let mut roster = self.roster.lock().await;
            let Some(member) = roster.members.get(&post.settings.name) else { return Ok(()) };
            let post = member.post.clone();
            roster.store_cursors().await?;
            post
        };
        self.start(post, &mut helm).await
    }

    /// One that cannot be started deposes the owner, as nothing else would try again.
    pub(super) async fn start(&self, post: Post, helm: &mut Option<Running>) -> Result<(), Error> {
        if post.cursor.read(|progress| progress.paused.is_some()) {
            return Ok(());
        }
        self.shorten_backlog(&post).await.inspect_err(|_| self.feed.deposed.cancel())?;
        if post.settings.takes_frames() && post.cursor.next_redrive().is_none() {
            return self.feed.tell_frames(Command::Enrol(post)).await;
        }
        let stop = self.feed.stopping.child_token();
        *helm = Some(Running {
            task: self.spawn(delivery::call_with_each(Arc::clone(&self.feed), post, stop.clone())),
            stop,
        });
        Ok(())
    }
}
