//! Topics in the catalog: each has an entry of its name in `default`, unless a service has that name.

use super::files::Upload;
use super::operations::in_time;
use super::record::{Content, Key};
use super::{Catalog, Entry, Id};
use soapbox_broker::{Directory, Listed};
use soapbox_protocol::registry::default_group;
use soapbox_protocol::{Error, ErrorCode, Name, wire};

/// Records each change that is made on this node, before the broker answers for it.
pub(super) async fn follow(catalog: &Catalog, directory: &Directory) {
    while let Some((name, _answer_when_dropped)) = directory.next_change().await {
        if let Err(error) = compare(catalog, directory, &name).await {
            tracing::debug!(topic = %name, ?error.message, "not in the catalog yet");
        }
    }
}

pub(super) async fn compare_all(catalog: &Catalog, directory: &Directory) -> Result<(), Error> {
    let mut names = catalog.view().topics.clone();
    names.extend(directory.names().await?);
    let mut outcome = Ok(());
    for name in &names {
        outcome = outcome.and(compare(catalog, directory, name).await);
    }
    outcome
}

async fn compare(catalog: &Catalog, directory: &Directory, name: &Name) -> Result<(), Error> {
    let id = Id::new(&default_group(), name);
    let key = Key::Service(id.clone());
    loop {
        // The entry is read before the topic, so an older state of the topic never replaces a newer one.
        catalog.catch_up().await?;
        let (revision, held) = {
            let view = catalog.view();
            (view.revision(&key), view.living(&id).cloned())
        };
        let content = match (held, directory.topic(name).await?) {
            (Some(held), _) if !held.topic => return Ok(()),
            (Some(held), Some(topic)) if stands_for(&held, &topic) => return Ok(()),
            (None, None) => return Ok(()),
            (Some(_), None) => Content::Removed,
            (_, Some(topic)) => Content::Service(in_time(entry_of(catalog, &id, &topic)).await?.into()),
        };
        let write = catalog.write(key.clone(), |view| {
            let is_unchanged = view.revision(&key) == revision;
            Ok((is_unchanged.then(|| content.clone()), is_unchanged))
        });
        if write.await? {
            return Ok(());
        }
    }
}

fn stands_for(entry: &Entry, topic: &Listed) -> bool {
    entry.contract.as_ref().is_some_and(|contract| contract.sha256 == topic.sha256())
        && entry.calls.operation.as_deref() == Some(topic.selector())
}

async fn entry_of(catalog: &Catalog, id: &Id, topic: &Listed) -> Result<Entry, Error> {
    let (bundle, limits) = (topic.bundle().await?, catalog.0.settings.contracts);
    let read = catalog.0.platform.workers().run(move |_| {
        let words = bundle.words(limits).map_err(|cause| Error::new(ErrorCode::InvalidContract, cause))?;
        Ok((words, Upload::of(wire::to_json(&bundle)?)))
    });
    let (words, upload) = read.await?;
    let mut entry = Entry::new(id.clone(), "admin".parse()?);
    (entry.words, entry.contract, entry.topic) = (words, Some(catalog.store(upload, false).await?), true);
    entry.calls.operation = Some(topic.selector().to_owned());
    Ok(entry)
}
