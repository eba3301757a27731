//! Renewing, describing and removing services.

use super::{group, id};
use crate::catalog::record::{Content, Key};
use crate::catalog::view::View;
use crate::catalog::{Catalog, Entry, Id};
use crate::refusal::unknown;
use soapbox_contract::{Bundle, Contract, Limits};
use soapbox_protocol::broker::Removed;
use soapbox_protocol::registry::{
    ContractFile, ContractOutline, GetContract, ListServices, OperationOutline, RemoveService, RenewService, Service,
    ShowService,
};
use soapbox_protocol::{Error, ErrorCode, Name, Page};
use std::{ops::Bound, sync::Arc};

pub(super) async fn renew(catalog: Arc<Catalog>, _: Name, request: RenewService) -> Result<Service, Error> {
    let id = id(request.group.as_ref(), &request.name);
    let key = Key::Service(id.clone());
    // No new version: other sites do not expire it, and a renewal must not conflict with their edits.
    let write = catalog.put(key.clone(), |view| match view.service(&id)? {
        entry if entry.ttl.is_none() => Ok((None, view.describe(entry))),
        entry if !view.is_home_of(entry) => {
            let site = entry.site.as_deref().unwrap_or_default();
            Err(Error::new(
                ErrorCode::Conflict,
                format!("{} was registered on the site {site}: renew it there", id.name),
            ))
        }
        entry => {
            let (content, service) = stored(view, entry.renewed());
            Ok((content.map(|content| view.amended(&key, content)), service))
        }
    });
    write.await
}

pub(super) async fn show(catalog: Arc<Catalog>, _: Name, request: ShowService) -> Result<Service, Error> {
    let id = id(request.group.as_ref(), &request.name);
    catalog.catch_up().await?;
    let view = catalog.view();
    Ok(view.describe(view.service(&id)?))
}

pub(super) async fn list(catalog: Arc<Catalog>, _: Name, request: ListServices) -> Result<Page<Service>, Error> {
    let group = group(request.group.as_ref());
    catalog.catch_up().await?;
    let view = catalog.view();
    view.require_group(&group)?;
    request.task.iter().try_for_each(|task| view.task(&Id::new(&group, task)).map(drop))?;
    let start = request.after.as_ref().map_or(Bound::Unbounded, |after| Bound::Excluded(Id::new(&group, after)));
    let entries = view.services.range((start, Bound::Unbounded)).map(|(_, entry)| entry);
    let entries = entries.skip_while(|entry| entry.id.group < group).take_while(|entry| entry.id.group == group);
    let entries = entries.filter(|entry| entry.is_alive() && (request.task.is_none() || entry.task == request.task));
    let page = Page::of(entries.map(|entry| (entry.id.name.clone(), entry)), None, request.limit);
    Ok(page.with_items(page.items.iter().map(|entry| view.describe(entry)).collect()))
}

pub(super) async fn remove(catalog: Arc<Catalog>, _: Name, request: RemoveService) -> Result<Removed, Error> {
    let id = id(request.group.as_ref(), &request.name);
    let write = catalog.write(Key::Service(id.clone()), |view| {
        refuse_topic(view.service(&id)?)?;
        Ok((Some(Content::Removed), ()))
    });
    write.await.map(|()| Removed::new(request.name))
}

pub(super) async fn contract(catalog: Arc<Catalog>, _: Name, request: GetContract) -> Result<ContractFile, Error> {
    let (id, name) = (id(request.group.as_ref(), &request.service), &request.service);
    catalog.catch_up().await?;
    let blob = catalog.view().service(&id)?.contract.clone();
    let blob = blob.ok_or_else(|| Error::new(ErrorCode::NotFound, format!("the service {name} has no contract")))?;
    let bundle = catalog.bundle(&blob.sha256).await?;
    let file = request.file.as_deref().or(bundle.files().next()).unwrap_or_default();
    let Some(text) = bundle.text(file) else {
        let file = soapbox_protocol::wire::clipped(file.to_owned(), crate::limits::LABEL_BYTES);
        let problem = format!("the contract of {name} has no file {file:?}");
        return Err(unknown(ErrorCode::NotFound, problem, &file, bundle.files()));
    };
    let mut answer = ContractFile::new(text.to_owned(), bundle.files().map(str::to_owned).collect());
    if request.outline {
        let limits = catalog.0.settings.contracts;
        answer.outline = Some(catalog.0.platform.workers().run(move |_| Ok(outline(bundle, limits))).await?);
    }
    Ok(answer)
}

/// The catalog takes contracts that cannot be read whole, so that is a warning and no error.
fn outline(bundle: Bundle, limits: Limits) -> ContractOutline {
    let contract = match Contract::read(bundle, limits) {
        Ok(contract) => contract,
        Err(cause) => return ContractOutline::new(Vec::new(), Vec::new(), vec![cause.to_string()]),
    };
    let operations = contract.operations().iter().map(|operation| {
        let mut outline = OperationOutline::new(operation.selector.clone(), operation.one_way);
        outline.documentation.clone_from(&operation.documentation);
        outline
    });
    ContractOutline::new(contract.documentation(), operations.collect(), contract.warnings().to_vec())
}

/// The write of `entry`, and the answer to it.
pub(super) fn stored(view: &View, entry: Entry) -> (Option<Content>, Service) {
    let service = view.describe(&entry);
    (Some(Content::Service(entry.into())), service)
}

pub(super) fn refuse_topic(entry: &Entry) -> Result<(), Error> {
    if !entry.topic {
        return Ok(());
    }
    let text = format!("{} is a topic, and its entry follows it. See `soapbox topic --help`", entry.id.name);
    Err(Error::new(ErrorCode::Conflict, text))
}
