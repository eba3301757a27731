//! The service registry.
//!
//! The `catalog` keeps tasks and services in JetStream. Each node follows it into its own storage `unit`s, from which
//! `discovery` finds a task's services by their scores, and `search` finds them by their words.
//! `docs/registry.md` has the whole.

mod catalog;
mod discovery;
mod limits;
mod refusal;
pub mod search;
mod unit;

pub use catalog::Catalog;
pub use discovery::Ranking;
pub use limits::ATTACHMENT_BYTES;
pub use unit::{Probe, Survey, Unit, Units};

use soapbox_broker::Directory;
use soapbox_platform::{Platform, Service};
use soapbox_protocol::Error;
use tokio_util::task::AbortOnDropHandle;

/// The bounds that an operator may change.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// Those on contracts.
    pub contracts: soapbox_contract::Limits,
    /// The largest attachment.
    pub attachment_bytes: usize,
}

/// A running registry.
pub struct Registry {
    catalog: Catalog,
    service: Service<Catalog>,
    index: search::Index,
    upkeep: AbortOnDropHandle<()>,
}

impl Registry {
    /// Reads the catalog, and then starts answering requests. The topics in `directory` are kept in the catalog.
    pub async fn start(platform: Platform, settings: Settings, directory: Directory) -> Result<Self, Error> {
        let catalog = Catalog::open(platform.clone(), settings).await?;
        let upkeep = AbortOnDropHandle::new(tokio::spawn(catalog::keep_up(catalog.clone(), directory)));
        let service = catalog::serve(&catalog).await?;
        let index = search::Index::start(&platform, catalog.clone()).await?;
        Ok(Self { catalog, service, index, upkeep })
    }

    /// The catalog, for the other services of this node.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Finishes the requests in flight.
    pub async fn stop(self) {
        tokio::join!(self.service.stop(), self.index.stop());
        self.upkeep.abort();
        if let Err(cause) = self.upkeep.await
            && cause.is_panic()
        {
            tracing::error!(%cause, "the catalog's upkeep had failed");
        }
    }
}
