//! The topics, as the registry sees them in order to keep them in its catalog.

use crate::{State, contracts, events, limits, topics::Topic};
use soapbox_contract::Bundle;
use soapbox_protocol::{Error, Name};
use std::sync::Arc;
use tokio::sync::{Mutex, mpsc, oneshot};

/// The broker's topics, and word of those that change on this node.
pub struct Directory(pub(crate) Arc<State>);

/// A topic as it was when it was read.
pub struct Listed(Arc<Topic>);

type Notice = (Name, oneshot::Sender<()>);

pub(crate) struct Notices {
    sender: mpsc::Sender<Notice>,
    receiver: Mutex<mpsc::Receiver<Notice>>,
}

impl Notices {
    pub(crate) fn new() -> Self {
        let (sender, receiver) = mpsc::channel(limits::RECORDS_IN_FLIGHT);
        Self { sender, receiver: Mutex::new(receiver) }
    }

    /// Waits a while for the catalog to show the change. If it does not, the registry finds it later by itself.
    pub(crate) async fn announce(&self, topic: &Name) {
        let (done, shown) = oneshot::channel();
        let told = async {
            let _ = self.sender.send((topic.clone(), done)).await;
            let _ = shown.await;
        };
        let _ = tokio::time::timeout(limits::CATALOG_WAIT, told).await;
    }
}

impl Directory {
    /// The next topic to be created, updated or removed here. Its caller is answered once the sender is dropped.
    pub async fn next_change(&self) -> Option<(Name, oneshot::Sender<()>)> {
        self.0.notices.receiver.lock().await.recv().await
    }

    /// The name of every topic but the built-in one.
    pub async fn names(&self) -> Result<Vec<Name>, Error> {
        Ok(self.0.topics.names().await?.into_iter().filter(|name| !events::is_theirs(name)).collect())
    }

    /// The topic as it is stored now.
    pub async fn topic(&self, name: &Name) -> Result<Option<Listed>, Error> {
        Ok(self
            .0
            .topics
            .read(name)
            .await?
            .filter(|topic| !topic.record.removing && !events::is_theirs(name))
            .map(Listed))
    }
}

impl Listed {
    /// The hash of its contract.
    pub fn sha256(&self) -> &str {
        &self.0.record.edition.contract.sha256
    }

    /// What selects its operation.
    pub fn selector(&self) -> &str {
        &self.0.record.edition.contract.selector
    }

    /// Its contract.
    pub async fn bundle(&self) -> Result<Bundle, Error> {
        contracts::stored_bundle(&self.0, &self.0.record.edition.contract).await
    }
}
