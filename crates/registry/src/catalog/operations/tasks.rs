//! Creating, changing, describing and removing tasks.

use super::{group, id};
use crate::catalog::record::{Content, Key};
use crate::catalog::{Catalog, Id};
use crate::discovery::scale;
use crate::refusal::bad;
use soapbox_protocol::broker::Removed;
use soapbox_protocol::registry::{CreateTask, ListTasks, RemoveTask, ShowTask, Task, UpdateTask};
use soapbox_protocol::{Error, ErrorCode, Name, Page};
use std::sync::Arc;

pub(super) async fn create(catalog: Arc<Catalog>, _: Name, request: CreateTask) -> Result<Task, Error> {
    let (id, features) = (id(request.group.as_ref(), &request.name), request.features);
    scale::check_features(&features)?;
    let write = catalog.write(Key::Task(id.clone()), |view| match view.tasks.get(&id) {
        None => Ok((Some(Content::Task { features: features.clone() }), view.describe_task(&id, &features))),
        Some(held) if held.features.len() == features.len() && features.iter().all(|it| held.features.contains(it)) => {
            Ok((None, view.describe_task(&id, &held.features)))
        }
        Some(_) => {
            let (name, advice) = (&id.name, "Change it with `soapbox task update`");
            Err(Error::new(
                ErrorCode::Conflict,
                format!("the task {name} exists already, with other features. {advice}"),
            ))
        }
    });
    write.await
}

pub(super) async fn update(catalog: Arc<Catalog>, _: Name, request: UpdateTask) -> Result<Task, Error> {
    let id = id(request.group.as_ref(), &request.name);
    scale::check_features(&request.features)?;
    if let Some(both) = request.features.iter().find(|feature| request.without.contains(&feature.name)) {
        return Err(bad(format!("the feature {} is both given and taken away", both.name)));
    }
    let write = catalog.write(Key::Task(id.clone()), |view| {
        let mut features = view.task(&id)?.features.clone();
        request.without.iter().try_for_each(|name| scale::position(&id.name, &features, name).map(drop))?;
        features.retain(|feature| !request.without.contains(&feature.name));
        for feature in &request.features {
            match features.iter_mut().find(|held| held.name == feature.name) {
                Some(held) => *held = feature.clone(),
                None => features.push(feature.clone()),
            }
        }
        scale::check_features(&features)?;
        let task = view.describe_task(&id, &features);
        Ok((Some(Content::Task { features }), task))
    });
    write.await
}

pub(super) async fn show(catalog: Arc<Catalog>, _: Name, request: ShowTask) -> Result<Task, Error> {
    let id = id(request.group.as_ref(), &request.name);
    catalog.catch_up().await?;
    let view = catalog.view();
    Ok(view.describe_task(&id, &view.task(&id)?.features))
}

pub(super) async fn list(catalog: Arc<Catalog>, _: Name, request: ListTasks) -> Result<Page<Task>, Error> {
    let group = group(request.group.as_ref());
    catalog.catch_up().await?;
    let view = catalog.view();
    view.require_group(&group)?;
    let ids = view.task_names(&group).map(|name| (name.clone(), Id::new(&group, name)));
    let page = Page::of(ids, request.after.as_ref(), request.limit);
    Ok(page.with_items(page.items.iter().map(|id| view.describe_task(id, &view.tasks[id].features)).collect()))
}

pub(super) async fn remove(catalog: Arc<Catalog>, _: Name, request: RemoveTask) -> Result<Removed, Error> {
    let id = id(request.group.as_ref(), &request.name);
    let write = catalog.write(Key::Task(id.clone()), |view| {
        view.task(&id)?;
        let Some(performer) = view.performers(&id).next() else { return Ok((Some(Content::Removed), ())) };
        let (task, service) = (&id.name, &performer.id.name);
        let advice =
            format!("Remove its services first: see `soapbox service list --task {task} --group {}`", id.group);
        Err(Error::new(ErrorCode::Conflict, format!("{service} still performs the task {task}. {advice}")))
    });
    write.await.map(|()| Removed::new(request.name))
}
