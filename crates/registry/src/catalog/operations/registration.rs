//! Registering a service. Everything is checked before anything is stored, and one write replaces the entry whole.

use super::services::{refuse_topic, stored};
use super::{attachments, id, in_time};
use crate::catalog::files::Upload;
use crate::catalog::record::{Calls, Key};
use crate::catalog::view::View;
use crate::catalog::{Catalog, Entry};
use crate::discovery::scale;
use crate::{limits, refusal::bad};
use serde_json::Value;
use soapbox_contract::{Bundle, Contract, ContractError, Limits};
use soapbox_protocol::registry::{File, RegisterService, Service};
use soapbox_protocol::{Error, ErrorCode, Name, wire};
use std::sync::Arc;

pub(super) async fn register(catalog: Arc<Catalog>, user: Name, request: RegisterService) -> Result<Service, Error> {
    let RegisterService { operation, restore, abort, restore_input, abort_input, idempotent, .. } = request;
    let mut entry = Entry::new(id(request.group.as_ref(), &request.name), user);
    (entry.task, entry.endpoint, entry.ttl) = (request.task, request.endpoint, request.ttl);
    (entry.values, entry.fields) = (request.values, request.fields);
    entry.calls = Calls { operation, restore, abort, restore_input, abort_input, idempotent };
    let (mut contract, files, limits) = (request.contract, request.attachments, catalog.0.settings.contracts);
    if let Some(endpoint) = &entry.endpoint {
        catalog.0.platform.http().check(&endpoint.parse()?)?;
    }
    check(&entry)?;
    check_files(&catalog, &files)?;
    if request.keep_files && contract.is_none() {
        contract = in_time(held_contract(&catalog, &entry)).await?;
    }

    let examined = catalog.0.platform.workers().run(move |_| {
        check_expressions(&entry.calls)?;
        let upload = contract.map(|contract| read_contract(contract, limits, &mut entry)).transpose()?;
        Ok((entry, upload))
    });
    let (mut entry, upload) = examined.await?;

    in_time(async {
        let _turn = catalog.0.turns.acquire().await;
        // The write catches up and checks in any case. This spares a refused service's files, and lets files be shared.
        let needs_a_look = |upload: &Upload| {
            let view = catalog.view();
            view.files.copy_of(&upload.sha256).is_some() || check_place(&view, &entry).is_err()
        };
        if upload.as_ref().is_some_and(needs_a_look) || !files.is_empty() {
            catalog.catch_up().await?;
            check_place(&catalog.view(), &entry)?;
        }
        if let Some(upload) = upload {
            entry.contract = Some(catalog.store(upload, entry.task.is_some()).await?);
        }
        for file in &files {
            entry.attachments.insert(file.name.clone(), attachments::store(&catalog, file).await?);
        }
        let write = catalog.write(Key::Service(entry.id.clone()), |view| {
            check_place(view, &entry)?;
            let site = view.membership(&entry.id.group).map(|membership| membership.site.name.clone());
            let mut entry = Entry { site, ..entry.renewed() };
            for (name, blob) in
                view.living(&entry.id).iter().filter(|_| request.keep_files).flat_map(|it| &it.attachments)
            {
                entry.attachments.entry(name.clone()).or_insert_with(|| blob.clone());
            }
            attachments::check_count(entry.attachments.len())?;
            Ok(stored(view, entry))
        });
        write.await
    })
    .await
}

/// The contract of the service that `entry` is to replace.
async fn held_contract(catalog: &Catalog, entry: &Entry) -> Result<Option<Value>, Error> {
    catalog.catch_up().await?;
    let Some(blob) = catalog.view().living(&entry.id).and_then(|held| held.contract.clone()) else { return Ok(None) };
    wire::from_json(&catalog.fetch(&blob).await?)
}

/// The same rules, for an entry that another site has sent. Its endpoint is checked whenever it is called.
pub(in crate::catalog) fn check_foreign(entry: &Entry) -> Result<(), Error> {
    check(entry)?;
    check_expressions(&entry.calls)?;
    attachments::check_count(entry.attachments.len())?;
    entry.attachments.keys().try_for_each(|name| attachments::check_name(name))?;
    let bytes = entry.blobs().fold(0, |sum: u64, blob| sum.saturating_add(blob.bytes));
    if entry.topic || entry.site.is_none() || bytes > limits::SHARED_FILES_BYTES {
        return Err(bad("it is a topic, or has no home site, or has too many bytes of files"));
    }
    Ok(())
}

/// What can be said of an entry by itself.
fn check(entry: &Entry) -> Result<(), Error> {
    if let Some(feature) = entry.values.keys().next().filter(|_| entry.task.is_none()) {
        return Err(bad(format!("{feature} has a value, but features belong to a task: name the task too")));
    }
    if let Some(ttl) = entry.ttl.filter(|ttl| !limits::TTLS.contains(ttl)) {
        return Err(bad(format!("the time to live must be from a second to a year, not {ttl:?}")));
    }
    let bytes: usize = entry.fields.iter().map(|(name, text)| name.len() + text.len()).sum();
    if entry.fields.len() > limits::FIELDS || bytes > limits::FIELDS_BYTES {
        let (fields, bytes) = (limits::FIELDS, limits::FIELDS_BYTES);
        let text = format!("a service may have {fields} fields, of {bytes} bytes in all. Attach what is longer");
        return Err(Error::new(ErrorCode::TooLarge, text));
    }
    entry.fields.keys().try_for_each(|name| check_label("a field's name", name))?;
    let Calls { operation, restore, abort, .. } = &entry.calls;
    [operation, restore, abort].into_iter().flatten().try_for_each(|name| check_label("an operation's name", name))
}

pub(super) fn check_label(what: &str, text: &str) -> Result<(), Error> {
    if (1..=limits::LABEL_BYTES).contains(&text.len()) && !text.contains(char::is_control) {
        return Ok(());
    }
    let (most, shown) = (limits::LABEL_BYTES, wire::clipped(text.to_owned(), limits::LABEL_BYTES));
    Err(bad(format!("{what} must have 1 to {most} bytes and no control character, unlike {shown:?}")))
}

fn check_files(catalog: &Catalog, files: &[File]) -> Result<(), Error> {
    attachments::check_count(files.len())?;
    for (index, file) in files.iter().enumerate() {
        attachments::check(catalog, file)?;
        if files[..index].iter().any(|earlier| earlier.name == file.name) {
            return Err(bad(format!("two attachments are called {:?}", file.name)));
        }
    }
    Ok(())
}

fn check_expressions(calls: &Calls) -> Result<(), Error> {
    let undos = [("restore", &calls.restore, &calls.restore_input), ("abort", &calls.abort, &calls.abort_input)];
    for (undo, operation, expression) in undos {
        let Some(expression) = expression else { continue };
        if operation.is_none() {
            return Err(bad(format!("an input for {undo} is given, but no {undo} operation")));
        }
        if expression.len() > limits::EXPRESSION_BYTES {
            return Err(bad(format!("the input for {undo} is longer than {} bytes", limits::EXPRESSION_BYTES)));
        }
        jmespath::parse(expression).map_err(|cause| {
            bad(format!("the input for {undo} is not JMESPath: at column {}: {}", cause.column + 1, cause.reason))
        })?;
    }
    Ok(())
}

/// Takes the contract's words, and looks for the operations that the entry names. No schema is compiled.
fn read_contract(contract: Value, limits: Limits, entry: &mut Entry) -> Result<Upload, Error> {
    let invalid = |cause: ContractError| Error::new(ErrorCode::InvalidContract, cause);
    let bundle = match contract {
        Value::String(wsdl) => Bundle::from_text("the WSDL", &wsdl),
        value => serde_json::from_value(value)
            .map_err(|cause| bad(format!("`contract` must be a WSDL's text or a bundle of files: {cause}")))?,
    };
    entry.words = bundle.words(limits).map_err(invalid)?;
    let upload = Upload::of(wire::to_json(&bundle)?);
    let Calls { operation, restore, abort, .. } = &mut entry.calls;
    if entry.task.is_some() || operation.is_some() || restore.is_some() || abort.is_some() {
        let contract = Contract::read(bundle, limits).map_err(invalid)?;
        if let ([only], None) = (contract.operations(), &operation) {
            *operation = Some(only.selector.clone());
        }
        for (flag, name) in [("--operation", operation), ("--restore", restore), ("--abort", abort)] {
            let Some(name) = name else { continue };
            let advise = |cause: ContractError| cause.to_string().replace("--operation", flag);
            let found = contract.interface(Some(name));
            *name = found.map_err(|cause| Error::new(ErrorCode::InvalidContract, advise(cause)))?.selector().to_owned();
        }
    }
    Ok(upload)
}

/// What depends on the rest of the catalog.
fn check_place(view: &View, entry: &Entry) -> Result<(), Error> {
    view.require_writable(&entry.id.group)?;
    view.living(&entry.id).map_or(Ok(()), |held| refuse_topic(held))?;
    match entry.task_id() {
        Some(task) => scale::check_values(&task.name, &view.task(&task)?.features, &entry.values),
        None => Ok(()),
    }
}
