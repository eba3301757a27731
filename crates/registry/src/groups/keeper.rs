//! Keeps one session running for each of the site's groups, on whichever node holds that group's lease.

use super::{Shape, session::Session};
use crate::catalog::{Catalog, Membership};
use crate::limits;
use futures_util::StreamExt;
use soapbox_platform::{Leases, answer};
use soapbox_protocol::wire::{self, chunks::unavailable};
use soapbox_protocol::{Error, Name, Prefix};
use std::collections::HashSet;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// Where a site's nodes reach the one that has a group's session: a request is for its status, and a message with no
/// reply subject says that the group has been written to. No user may publish there.
pub(crate) fn subject(prefix: &Prefix, group: &Name) -> String {
    prefix.internal(format_args!("session.{group}"))
}

pub(crate) struct Keeper {
    stop: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Keeper {
    pub(crate) async fn start(catalog: Catalog, shape: Shape) -> Result<Self, Error> {
        let (leases, stop) = (Leases::open(catalog.platform()).await?, CancellationToken::new());
        let task = tokio::spawn(Duty { catalog, leases, shape, stop: stop.clone() }.keep_all());
        Ok(Self { stop, task: AbortOnDropHandle::new(task) })
    }

    /// Says goodbye on each link, and gives up the leases.
    pub(crate) async fn stop(self) {
        self.stop.cancel();
        if let Ok(Err(cause)) = timeout(3 * limits::LEAVE_TIMEOUT, self.task).await {
            tracing::error!(%cause, "replication had failed");
        }
    }
}

#[derive(Clone)]
struct Duty {
    catalog: Catalog,
    leases: Leases,
    shape: Shape,
    stop: CancellationToken,
}

impl Duty {
    async fn keep_all(self) {
        let (mut changes, mut kept, mut tasks) = (self.catalog.changes(), HashSet::new(), JoinSet::new());
        while !self.stop.is_cancelled() {
            for group in self.catalog.shared_groups().into_iter().filter(|group| kept.insert(group.clone())) {
                tasks.spawn(self.clone().keep(group));
            }
            tokio::select! {
                _ = changes.changed() => {}
                Some(ended) = tasks.join_next() => match ended {
                    Ok(group) => drop(kept.remove(&group)),
                    Err(cause) => tracing::error!(%cause, "a group's replication has failed: restart this node"),
                },
                () = self.stop.cancelled() => {}
            }
        }
        while tasks.join_next().await.is_some() {}
    }

    async fn keep(self, group: Name) -> Name {
        while self.catalog.membership(&group).is_some() && !self.stop.is_cancelled() {
            if let Err(error) = self.hold(&group).await {
                tracing::debug!(%group, ?error.message, "could not keep the link");
            }
            if self.catalog.membership(&group).is_some() {
                self.stop.run_until_cancelled(sleep(limits::SESSION_POLL)).await;
            }
        }
        group
    }

    async fn hold(&self, group: &Name) -> Result<(), Error> {
        let key = format!("group.{group}");
        let taken = self.stop.run_until_cancelled(self.leases.take_share(&key)).await;
        let Some(mut lease) = taken.transpose()?.flatten() else { return Ok(()) };
        let (leaving, outranked) = (self.stop.child_token(), lease.outranked());
        let sessions = async {
            self.catalog.catch_up().await?;
            while let Some(membership) = self.catalog.membership(group).filter(|_| !leaving.is_cancelled()) {
                self.attend(membership, &leaving).await?;
            }
            Ok::<_, Error>(())
        };
        let hand_over = async {
            outranked.await;
            leaving.cancel();
            std::future::pending().await
        };
        tokio::select! {
            () = lease.keep() => return Ok(()),
            outcome = sessions => outcome?,
            () = hand_over => {}
        }
        lease.release().await
    }

    /// Runs one session, until the node is `leaving`, or the site has another key, or has left, or has been restored.
    async fn attend(&self, membership: Membership, leaving: &CancellationToken) -> Result<(), Error> {
        let nats = self.catalog.platform().nats();
        let mut calls = nats
            .subscribe(subject(self.catalog.platform().prefix(), &membership.invite.group))
            .await
            .map_err(unavailable)?;
        let session = &Session::new(&self.catalog, membership, self.shape);
        let (over, written) = (&leaving.child_token(), &Notify::new());
        let answer_calls = async {
            while let Some(call) = calls.next().await {
                if call.reply.is_none() {
                    written.notify_one();
                } else {
                    let status = session.replica.catch_up().await.and_then(|()| wire::to_json(&session.status()?));
                    answer(nats.clone(), call, status).await;
                }
            }
        };
        let follow_writes = async {
            loop {
                written.notified().await;
                // The catalog's upkeep soon tries again.
                let _ = session.replica.catch_up().await;
            }
        };
        let watch = async {
            let mut changes = self.catalog.changes();
            while session.replica.is_current() && changes.changed().await.is_ok() {}
            over.cancel();
        };
        tokio::select! {
            () = session.run(over) => {}
            _ = async { tokio::join!(answer_calls, follow_writes, watch, session.replica.tend()) } => {}
        }
        Ok(())
    }
}
