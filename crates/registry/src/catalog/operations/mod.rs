//! Which function answers which of the catalog's subjects.

mod attachments;
mod grants;
mod registration;
mod services;
mod tasks;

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

    // A round trip: once it ends, the server knows of every subscription above.
    catalog.catch_up().await?;
    Ok(service)
}

async fn find(catalog: Arc<Catalog>, caller: Caller, request: Find) -> Result<Found, Error> {
    let mut groups = request.groups.clone();
    groups.sort_unstable();
    groups.dedup();
    if groups.is_empty() {
        groups.push(default_group());
    }
    check_readable(&caller, &groups)?;
    catalog.catch_up().await?;
    catalog.view().find(&request, &groups)
}

/// The right comes first, so that a refusal does not tell which groups exist.
pub(crate) fn check_readable(caller: &Caller, groups: &[Name]) -> Result<(), Error> {
    groups.iter().try_for_each(|name| caller.require_read(name))?;
    groups.iter().try_for_each(|name| group(Some(name)).map(drop))
}

/// The group that a request means.
fn group(named: Option<&Name>) -> Result<Name, Error> {
    match named {
        Some(name) if *name != default_group() => {
            Err(Error::new(ErrorCode::NotFound, format!("there is no group {name}: this site has only `default`")))
        }
        _ => Ok(default_group()),
    }
}

fn id(named_group: Option<&Name>, name: &Name) -> Result<Id, Error> {
    Ok(Id { group: group(named_group)?, name: name.clone() })
}

/// Bounds work that stores files and then refers to them.
pub(super) async fn in_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let late = |_| Error::new(ErrorCode::Unavailable, "storing the service's files took too long: try again");
    tokio::time::timeout(limits::WRITE_TIMEOUT, work).await.map_err(late)?
}
