//! Creating, changing, describing and removing topics.

use super::terms::{Proposal, check_header_names};
use super::{TopicRecord, outlast_copies};
use crate::{State, contracts, limits, owner, users};
use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use soapbox_platform::{Caller, Revision};
use soapbox_protocol::broker::{
    CreateTopic, Document, GetDocument, ListTopics, RemoveTopic, Removed, ShowTopic, Topic, UpdateTopic,
};
use soapbox_protocol::wire::{self, Time};
use soapbox_protocol::{Error, ErrorCode, Name, Page};
use std::{sync::Arc, time::SystemTime};
use tokio::time::{Instant, sleep};

pub(crate) async fn create(state: Arc<State>, user: Name, request: CreateTopic) -> Result<Topic, Error> {
    let CreateTopic { name, contract, operation, validate, mode, keep_headers, reply, replay_window, .. } = request;
    let exists = || {
        let advice = format!("Change it with `soapbox topic update {name}`, or remove it first");
        Error::new(ErrorCode::Conflict, format!("the topic {name} exists already. {advice}"))
    };
    check_header_names(&keep_headers)?;
    if state.topics.read(&name).await?.is_some() {
        return Err(exists());
    }
    let (reply_given, bounds) = (reply.is_some(), state.limits);
    let proposal = Proposal { bundle: contracts::bundle_in(contract)?, operation, validate, reply };
    let terms = state.workers.run(move |_| proposal.examine(1, bounds)).await?;
    let record = TopicRecord {
        id: wire::unique_number(),
        created: Time::now(),
        version: 1,
        mode,
        edition: terms.edition,
        earlier: Vec::new(),
        validate,
        keep_headers,
        reply: terms.reply,
        reply_given,
        replay_window: replay_window.unwrap_or(limits::REPLAY_WINDOW),
        warnings: terms.warnings,
        publishers: [user].into(),
        removing: false,
    };

    // The record comes last, so that no topic is ever seen half made.
    let log = state.topics.logs.open(&name, record.id).await?;
    let prepared = log.create().and_then(|()| terms.upload.store(log.objects())).await;
    let refusal = match prepared {
        Ok(()) => state.topics.bucket.swap(&name, &record, Revision::ABSENT).await?.is_none().then(exists),
        Err(error) => Some(error),
    };
    if let Some(error) = refusal {
        log.destroy().await?;
        return Err(error);
    }
    tracing::info!(topic = %name, "created");
    owner::nudge(&state, &name).await?;
    state.notices.announce(&name).await;
    describe(&state, &name).await
}

pub(crate) async fn update(state: Arc<State>, _: Name, request: UpdateTopic) -> Result<Topic, Error> {
    let UpdateTopic { name, contract, operation, validate, keep_headers, reply, replay_window, force, .. } = request;
    let topic = state.topics.current(&name).await?;
    let old = &topic.record;
    let keep_headers = keep_headers.unwrap_or_else(|| old.keep_headers.clone());
    check_header_names(&keep_headers)?;
    let proposal = Proposal {
        bundle: match contract {
            Some(contract) => contracts::bundle_in(contract)?,
            None => contracts::stored_bundle(&topic, &old.edition.contract).await?,
        },
        operation: operation.or_else(|| Some(old.edition.contract.selector.clone())),
        validate: validate.unwrap_or(old.validate),
        reply: reply.or_else(|| old.reply.clone().filter(|_| old.reply_given)),
    };
    let (validate, reply_given) = (proposal.validate, proposal.reply.is_some());
    let (version, bounds, old_key) = (old.version + 1, state.limits, old.edition.contract.clone());
    let old_interface = contracts::interface(&state, &topic, &old_key).await?;
    let terms = state.workers.run(move |_| {
        let terms = proposal.examine(version, bounds)?;
        if !force && terms.edition.contract != old_key {
            terms.require_compatible(&old_interface)?;
        }
        Ok(terms)
    });
    let terms = terms.await?;
    terms.upload.store(topic.log.objects()).await?;

    let edit = |record: &mut TopicRecord| {
        if (record.id, record.version) != (old.id, old.version) {
            return Err(Error::new(ErrorCode::Conflict, format!("somebody else has just changed {name}: look again")));
        }
        if record.edition.contract != terms.edition.contract {
            record.earlier.push(std::mem::replace(&mut record.edition, terms.edition.clone()));
        }
        (record.version, record.validate, record.keep_headers) = (version, validate, keep_headers.clone());
        (record.reply, record.reply_given, record.warnings) =
            (terms.reply.clone(), reply_given, terms.warnings.clone());
        record.replay_window = replay_window.unwrap_or(record.replay_window);
        Ok(())
    };
    state.topics.change(&name, edit).await?;
    tracing::info!(topic = %name, version, "updated");
    tokio::join!(outlast_copies(), state.notices.announce(&name));
    describe(&state, &name).await
}

pub(crate) async fn show(state: Arc<State>, _: Name, request: ShowTopic) -> Result<Topic, Error> {
    describe(&state, &request.name).await
}

pub(crate) async fn list(state: Arc<State>, caller: Caller, request: ListTopics) -> Result<Page<Topic>, Error> {
    let (state, caller) = (&state, &caller);
    // Before paging, as a page's `next` is a name too.
    let seen = stream::iter(state.topics.names().await?).map(|name| async move {
        Ok::<_, Error>(users::may_see(state, caller, &name).await?.then(|| (name.clone(), name)))
    });
    let names: Vec<_> = seen.buffered(limits::RECORDS_IN_FLIGHT).try_collect().await?;
    let page = Page::of(names.into_iter().flatten(), request.after.as_ref(), request.limit);
    let described = stream::iter(page.items.clone()).map(|name| async move {
        match describe(state, &name).await {
            Err(error) if error.code == ErrorCode::UnknownTopic => Ok(None),
            topic => topic.map(Some),
        }
    });
    let topics: Vec<_> = described.buffered(limits::RECORDS_IN_FLIGHT).try_collect().await?;
    Ok(page.with_items(topics.into_iter().flatten().collect()))
}

pub(crate) async fn remove(state: Arc<State>, _: Name, request: RemoveTopic) -> Result<Removed, Error> {
    let name = request.name;
    let mark = |record: &mut TopicRecord| {
        record.removing = true;
        Ok(())
    };
    let marked = match state.topics.change(&name, mark).await {
        // A full JetStream refuses every write, this one too. A purge needs no room, and makes some.
        Err(error) if error.code == ErrorCode::Full => {
            state.topics.current(&name).await?.log.empty().await?;
            state.topics.change(&name, mark).await
        }
        marked => marked,
    };
    let id = marked?.id;
    tokio::join!(outlast_copies(), state.notices.announce(&name));
    // Its subscribers must not hear a later topic of the same name.
    state.platform.update_permissions(None).await?;
    owner::nudge(&state, &name).await?;
    let deadline = Instant::now() + limits::OWNER_WAIT;
    while state.topics.read(&name).await?.is_some_and(|topic| topic.record.id == id) {
        if Instant::now() > deadline || state.stopping.is_cancelled() {
            let text =
                format!("{name} takes no more messages, but its data is not cleared away yet. A node will do so");
            return Err(Error::new(ErrorCode::Unavailable, text));
        }
        sleep(limits::OWNER_POLL).await;
    }
    Ok(Removed::new(name))
}

pub(crate) async fn document(state: Arc<State>, _: Name, request: GetDocument) -> Result<Document, Error> {
    let topic = state.topics.recent(&request.topic).await?;
    let interface = contracts::interface(&state, &topic, &topic.record.edition.contract).await?;
    let write = move |_: &mut _| {
        let missing = || {
            format!("the WSDL of {} refers to no file {:?}", request.topic, request.file.as_deref().unwrap_or_default())
        };
        let text = interface.document(&request.address, request.file.as_deref());
        text.map(Document::new).ok_or_else(|| Error::new(ErrorCode::NotFound, missing()))
    };
    state.workers.run(write).await
}

async fn describe(state: &State, name: &Name) -> Result<Topic, Error> {
    let stored = state.topics.current(name).await?;
    let record = stored.record.clone();
    let (extent, invalid, subscribers) =
        tokio::try_join!(stored.log.extent(), stored.log.count_invalid(), state.books.count_subscribers(record.id))?;
    let created = record.created.known().unwrap_or(SystemTime::UNIX_EPOCH);
    let mut topic = Topic::new(name.clone(), record.edition.operation, record.version, created);
    (topic.contract, topic.validate, topic.mode) = (record.edition.contract.sha256, record.validate, record.mode);
    (topic.keep_headers, topic.reply, topic.replay_window) = (record.keep_headers, record.reply, record.replay_window);
    (topic.publishers, topic.subscribers) = (record.publishers.len() as u64, subscribers);
    (topic.messages, topic.bytes, topic.last_sequence) =
        (extent.messages, extent.bytes + stored.log.objects().bytes().await?, extent.last);
    (topic.invalid, topic.warnings) = (invalid, record.warnings);
    Ok(topic)
}
