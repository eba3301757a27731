//! The service registry.
//!
//! The `catalog` keeps tasks and services in JetStream. Each node follows it into its own storage `unit`s, from which
//! `discovery` finds a task's services by their scores, and `search` finds them by their words.
//! `groups` replicate parts of it between sites. `docs/registry.md` and `docs/groups.md` have the whole.

mod catalog;
mod discovery;
mod groups;
mod limits;
mod refusal;
pub mod search;
mod unit;

pub use catalog::Catalog;
pub use discovery::Ranking;
pub use groups::Shape;
pub use limits::ATTACHMENT_BYTES;
pub use unit::{Probe, Survey, Unit, Units};

use soapbox_broker::Directory;
use soapbox_platform::{Platform, Service};
use soapbox_protocol::{Error, Name};
use tokio_util::task::AbortOnDropHandle;

/// What an operator may change.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The bounds on contracts.
    pub contracts: soapbox_contract::Limits,
    /// The largest attachment.
    pub attachment_bytes: usize,
    /// What this site calls itself in the groups that it enters from now on.
    pub site: Name,
    /// How the sites of its groups arrange themselves. They must all agree.
    pub shape: Shape,
}

/// A running registry.
pub struct Registry {
    catalog: Catalog,
    service: Service<Catalog>,
    index: search::Index,
    groups: groups::Keeper,
    upkeep: AbortOnDropHandle<()>,
}

impl Registry {
    /// Reads the catalog, and then starts answering requests. The topics in `directory` are kept in the catalog.
    pub async fn start(platform: Platform, settings: Settings, directory: Directory) -> Result<Self, Error> {
        let shape = settings.shape;
        let catalog = Catalog::open(platform.clone(), settings).await?;
        let upkeep = AbortOnDropHandle::new(tokio::spawn(catalog::keep_up(catalog.clone(), directory)));
        let service = catalog::serve(&catalog).await?;
        let index = search::Index::start(&platform, catalog.clone()).await?;
        let groups = groups::Keeper::start(catalog.clone(), shape).await?;
        Ok(Self { catalog, service, index, groups, upkeep })
    }

    /// The catalog, for the other services of this node.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Finishes the requests in flight.
    pub async fn stop(self) {
        tokio::join!(self.service.stop(), self.index.stop(), self.groups.stop());
        self.upkeep.abort();
        if let Err(cause) = self.upkeep.await
            && cause.is_panic()
        {
            tracing::error!(%cause, "the catalog's upkeep had failed");
        }
    }
}
