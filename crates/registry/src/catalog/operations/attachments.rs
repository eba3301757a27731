//! The files that go with a service.

use super::registration::check_label;
use super::services::{refuse_topic, stored};
use super::{id, in_time};
use crate::catalog::files::Upload;
use crate::catalog::record::{Blob, Key};
use crate::catalog::view::View;
use crate::catalog::{Catalog, Entry};
use crate::limits;
use crate::refusal::{bad, unknown};
use soapbox_protocol::registry::{AddAttachment, File, GetAttachment, RemoveAttachment, Service};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::sync::Arc;

pub(super) async fn add(catalog: Arc<Catalog>, _: Name, request: AddAttachment) -> Result<Service, Error> {
    let (id, file) = (id(request.group.as_ref(), &request.service), request.file);
    check(&catalog, &file)?;
    let with_room = |view: &View| {
        let entry = view.service(&id)?;
        refuse_topic(entry)?;
        check_count(entry.attachments.len() + usize::from(!entry.attachments.contains_key(&file.name)))?;
        Ok::<_, Error>(Entry::clone(entry))
    };
    in_time(async {
        catalog.catch_up().await?;
        with_room(&catalog.view())?;
        let blob = store(&catalog, &file).await?;
        let write = catalog.write(Key::Service(id.clone()), |view| {
            let mut entry = with_room(view)?;
            entry.attachments.insert(file.name.clone(), blob.clone());
            Ok(stored(view, entry))
        });
        write.await
    })
    .await
}

pub(super) async fn get(catalog: Arc<Catalog>, _: Name, request: GetAttachment) -> Result<File, Error> {
    let id = id(request.group.as_ref(), &request.service);
    catalog.catch_up().await?;
    let blob = attached(catalog.view().service(&id)?, &request.name)?;
    Ok(File::new(request.name, catalog.fetch(&blob).await?.into()))
}

pub(super) async fn remove(catalog: Arc<Catalog>, _: Name, request: RemoveAttachment) -> Result<Service, Error> {
    let id = id(request.group.as_ref(), &request.service);
    let write = catalog.write(Key::Service(id.clone()), |view| {
        let mut entry = Entry::clone(view.service(&id)?);
        attached(&entry, &request.name)?;
        entry.attachments.remove(&request.name);
        Ok(stored(view, entry))
    });
    write.await
}

fn attached(entry: &Entry, name: &str) -> Result<Blob, Error> {
    check_label("an attachment's name", name)?;
    entry.attachments.get(name).cloned().ok_or_else(|| {
        let problem = format!("the service {} has no attachment {name:?}", entry.id.name);
        unknown(ErrorCode::NotFound, problem, name, entry.attachments.keys().map(String::as_str))
    })
}

pub(super) fn check_name(name: &str) -> Result<(), Error> {
    check_label("an attachment's name", name)?;
    // Whoever fetches it may well save it under this name.
    if name.contains(['/', '\\']) || matches!(name, "." | "..") {
        return Err(bad(format!("the attachment's name {name:?} must be that of a file, with no folder")));
    }
    Ok(())
}

pub(super) fn check(catalog: &Catalog, File { name, content, .. }: &File) -> Result<(), Error> {
    check_name(name)?;
    let (bytes, limit) = (content.len(), catalog.0.settings.attachment_bytes);
    if bytes > limit {
        let text = format!("the attachment {name:?} has {bytes} bytes, which is more than the limit of {limit}");
        return Err(Error::new(ErrorCode::TooLarge, text));
    }
    Ok(())
}

pub(super) fn check_count(count: usize) -> Result<(), Error> {
    if count <= limits::ATTACHMENTS {
        return Ok(());
    }
    Err(Error::new(ErrorCode::TooLarge, format!("a service may have {} attachments", limits::ATTACHMENTS)))
}

pub(super) async fn store(catalog: &Catalog, file: &File) -> Result<Blob, Error> {
    let content = file.content.clone();
    let upload = catalog.0.platform.workers().run(move |_| Ok(Upload::of(content))).await?;
    catalog.store(upload, false).await
}
