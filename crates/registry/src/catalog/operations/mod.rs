//! Which function answers which of the catalog's subjects.

mod attachments;
mod conflicts;
mod grants;
mod registration;
mod services;
mod tasks;

pub(super) use registration::check_foreign;

use super::{Catalog, Id};
use crate::limits;
use soapbox_platform::{Caller, Service};
use soapbox_protocol::registry::{Find, Found, default_group};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::sync::Arc;

pub(crate) async fn serve(catalog: &Catalog) -> Result<Service<Catalog>, Error> {
    let description = "Keeps the catalog of tasks and services, and finds services by their scores";
    let service = Service::start(&catalog.0.platform, "registry", description, Arc::new(catalog.clone())).await?;
    service.operation(find).await?;

    service.operation(tasks::create).await?;
    service.operation(tasks::update).await?;
    service.operation(tasks::show).await?;
    service.operation(tasks::list).await?;
    service.operation(tasks::remove).await?;

    service.operation(registration::register).await?;
    service.operation(services::renew).await?;
    service.operation(services::show).await?;
    service.operation(services::list).await?;
    service.operation(services::remove).await?;
    service.operation(services::contract).await?;

    service.operation(attachments::add).await?;
    service.operation(attachments::get).await?;
    service.operation(attachments::remove).await?;

    service.operation(grants::grant).await?;
    service.operation(grants::revoke).await?;
    service.operation(grants::list).await?;

    service.operation(conflicts::list).await?;
    service.operation(conflicts::resolve_service).await?;
    service.operation(conflicts::resolve_task).await?;
    crate::groups::serve(&service).await?;

    // A round trip: once it ends, the server knows of every subscription above.
    catalog.catch_up().await?;
    Ok(service)
}

async fn find(catalog: Arc<Catalog>, caller: Caller, request: Find) -> Result<Found, Error> {
    let mut groups = request.groups.clone();
    groups.sort_unstable();
    groups.dedup();
    catch_up_to_read(&catalog, &caller, &groups).await?;
    if groups.is_empty() {
        groups.extend(catalog.groups().into_iter().filter(|name| caller.may_read(name)));
        caller.require_read(groups.first().unwrap_or(&default_group()))?;
    }
    catalog.view().find(&request, &groups)
}

/// Catches up, and refuses groups that the caller may not read or that do not exist. The right comes first, so that a
/// refusal does not tell which exist.
pub(crate) async fn catch_up_to_read(catalog: &Catalog, caller: &Caller, groups: &[Name]) -> Result<(), Error> {
    groups.iter().try_for_each(|name| caller.require_read(name))?;
    catalog.catch_up().await?;
    groups.iter().try_for_each(|name| catalog.view().require_group(name))
}

/// The group that a request means. The view says whether it exists.
fn group(named: Option<&Name>) -> Name {
    named.cloned().unwrap_or_else(default_group)
}

fn id(named_group: Option<&Name>, name: &Name) -> Id {
    Id { group: group(named_group), name: name.clone() }
}

/// Bounds work that stores files and then refers to them.
pub(super) async fn in_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let late = |_| Error::new(ErrorCode::Unavailable, "storing the service's files took too long: try again");
    tokio::time::timeout(limits::WRITE_TIMEOUT, work).await.map_err(late)?
}
