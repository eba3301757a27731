//! Keeps the embedded server's users and permissions in step with what is stored.

use super::{Config, supervisor::Reloader};
use crate::limits;
use async_nats::{Message, Subscriber};
use futures_util::StreamExt;
use soapbox_broker::Audiences;
use soapbox_platform::{Platform, access::permissions::CHANGES};
use soapbox_protocol::{Error, Name, wire::chunks::unavailable};
use std::collections::BTreeMap;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::AbortOnDropHandle;

/// It listens before the services do, as a change that found no listener would be taken for done.
pub(crate) struct Keeper {
    notices: Subscriber,
    door: Door,
}

struct Door {
    platform: Platform,
    config: Config,
    reloader: Reloader,
    passwords: BTreeMap<Name, String>,
    /// The file has been written, and the server may not have read it.
    is_behind: bool,
}

impl Keeper {
    pub(crate) async fn listen(platform: &Platform, config: Config, reloader: Reloader) -> Result<Self, Error> {
        let notices = platform.nats().subscribe(platform.prefix().internal(CHANGES)).await.map_err(unavailable)?;
        let door = Door { platform: platform.clone(), config, reloader, passwords: BTreeMap::new(), is_behind: false };
        Ok(Self { notices, door })
    }

    /// Brings the server up to date, and keeps it so for as long as the handle lives.
    pub(crate) async fn start(self, audiences: Audiences) -> Result<AbortOnDropHandle<()>, Error> {
        let Self { notices, mut door } = self;
        door.update(&audiences, None).await?;
        Ok(AbortOnDropHandle::new(tokio::spawn(async move { door.keep(&audiences, notices).await })))
    }
}

impl Door {
    async fn keep(&mut self, audiences: &Audiences, notices: Subscriber) {
        // All the notices that came during one reload share the next.
        let mut notices = notices.ready_chunks(limits::PERMISSION_NOTICES);
        let mut review = Instant::now() + limits::PERMISSIONS_REVIEW;
        loop {
            let Some(batch) = timeout_at(review, notices.next()).await.unwrap_or(Some(Vec::new())) else { return };
            if batch.iter().any(|notice| notice.reply.is_none()) {
                sleep(limits::OWN_TOKEN_GRACE).await;
            }
            let is_review = Instant::now() >= review;
            let changed =
                batch.iter().filter_map(|notice: &Message| str::from_utf8(&notice.payload).ok()?.parse().ok());
            let changed = (!is_review).then(|| changed.collect());
            let outcome = self.update(audiences, changed).await;
            if let Err(error) = &outcome {
                tracing::warn!(%error, "the NATS server's permissions are out of date: trying again");
                review = Instant::now() + limits::PERMISSIONS_RETRY;
            } else if is_review {
                review = Instant::now() + limits::PERMISSIONS_REVIEW;
            }
            for notice in batch {
                let outcome = outcome.clone().map(|()| Default::default());
                soapbox_platform::answer(self.platform.nats().clone(), notice, outcome).await;
            }
        }
    }

    /// Reads the users who have `changed`, or all of them, and every subscription.
    async fn update(&mut self, audiences: &Audiences, changed: Option<Vec<Name>>) -> Result<(), Error> {
        let users = self.platform.users();
        match changed {
            None => self.passwords = users.nats_passwords(users.names().await?).await?,
            Some(names) => {
                let found = users.nats_passwords(names.clone()).await?;
                names.iter().for_each(|name| drop(self.passwords.remove(name)));
                self.passwords.extend(found);
            }
        }
        let permissions = audiences.permissions(&self.passwords).await?;
        self.is_behind |= self.config.set_users(&permissions)?;
        if self.is_behind {
            let _paused = self.platform.pause_for_reload().await;
            self.reloader.reload().await?;
            self.is_behind = false;
        }
        Ok(())
    }
}
