//! Showing and resolving what sites have written at the same time.

use super::id;
use crate::catalog::record::{Content, Key};
use crate::catalog::view::View;
use crate::catalog::{Catalog, Id};
use crate::groups::{self, Register};
use crate::limits;
use soapbox_protocol::registry::{Conflict, ConflictKind, ListConflicts, ResolveService, ResolveTask, Version};
use soapbox_protocol::{Error, ErrorCode, Name, Page, wire};
use std::{collections::BTreeMap, sync::Arc};

pub(super) async fn list(catalog: Arc<Catalog>, _: Name, request: ListConflicts) -> Result<Page<Conflict>, Error> {
    catalog.catch_up().await?;
    let view = catalog.view();
    // Those of one name stay on one page.
    let mut by_name = BTreeMap::<Name, Vec<&Key>>::new();
    for key in &view.shared(&request.group)?.0.conflicted {
        key.id().into_iter().for_each(|id| by_name.entry(id.name.clone()).or_default().push(key));
    }
    let conflict = |key: &&Key| {
        let (kind, id, site) = match key {
            Key::Service(id) => (ConflictKind::Service, id, None),
            Key::Task(id) => (ConflictKind::Task, id, None),
            Key::Grant(id, site) => (ConflictKind::Right, id, Some(site.clone())),
            Key::Site(_) | Key::Membership(_) => return None,
        };
        let versions = sides(view.register(key)?).map(|version| describe(&view, id, version));
        let mut conflict = Conflict::new(kind, id.name.clone(), versions.collect());
        conflict.site = site;
        Some(conflict)
    };
    let page = Page::of(by_name, request.after.as_ref(), request.limit);
    Ok(page.with_items(page.items.iter().flatten().filter_map(conflict).collect()))
}

pub(super) async fn resolve_service(catalog: Arc<Catalog>, _: Name, request: ResolveService) -> Result<Version, Error> {
    resolve(&catalog, Key::Service, id(request.group.as_ref(), &request.name), request.keep).await
}

pub(super) async fn resolve_task(catalog: Arc<Catalog>, _: Name, request: ResolveTask) -> Result<Version, Error> {
    resolve(&catalog, Key::Task, id(request.group.as_ref(), &request.name), request.keep).await
}

async fn resolve(catalog: &Catalog, kind: fn(Id) -> Key, id: Id, keep: Option<String>) -> Result<Version, Error> {
    let (key, Id { group, name }) = (kind(id.clone()), &id);
    let write = catalog.put(key.clone(), |view| {
        view.require_writable(group)?;
        let sides = Vec::from_iter(view.register(&key).into_iter().flat_map(sides));
        if sides.len() < 2 {
            let text = format!("{name} has no conflict in the group {group}. See `soapbox group conflicts GROUP`");
            return Err(Error::new(ErrorCode::NotFound, text));
        }
        let keep = keep.clone().unwrap_or_else(|| sides[0].id());
        let [kept] = Vec::from_iter(sides.iter().filter(|it| it.id() == keep || *it.writer.site == keep))[..] else {
            let ids = Vec::from_iter(sides.iter().map(|version| version.id())).join(", ");
            let keep = wire::clipped(keep, limits::LABEL_BYTES);
            return Err(Error::new(
                ErrorCode::NotFound,
                format!("{keep:?} does not name a single version of {name}. It has {ids}"),
            ));
        };
        let content = match &kept.value {
            Content::Service(entry) if view.is_home_of(entry) => Content::Service(entry.renewed().into()),
            content => content.clone(),
        };
        Ok((Some(view.versioned(&key, content, true)?), describe(view, &id, kept)))
    });
    write.await
}

/// The winner, and then the losers.
fn sides(register: &Register<Content>) -> impl Iterator<Item = &groups::Version<Content>> {
    register.versions().iter().take(1).chain(register.conflicts())
}

fn describe(view: &View, id: &Id, version: &groups::Version<Content>) -> Version {
    let mut described = Version::new(version.id(), version.writer.site.clone());
    match &version.value {
        Content::Service(entry) => described.service = Some(view.describe_alone(entry)),
        Content::Task { features } => described.task = Some(view.describe_task(id, features)),
        Content::Grant { right: Some(right), .. } => described.right = Some(*right),
        _ => described.removed = true,
    }
    described
}
