//! Creating, updating and removing topics.

use super::operations::{describe, outline};
use super::terms::{Proposal, check_header_names, check_size};
use super::{TopicRecord, outlast_copies};
use crate::{State, contracts, events, limits, owner};
use futures_util::TryFutureExt;
use soapbox_platform::Revision;
use soapbox_protocol::broker::{CreateTopic, RemoveTopic, Removed, Topic, UpdateTopic};
use soapbox_protocol::wire::{self, Time};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::sync::Arc;
use tokio::time::{Instant, sleep};

pub(crate) async fn create(state: Arc<State>, user: Name, request: CreateTopic) -> Result<Topic, Error> {
    events::spare(&request.name, "be created")?;
    let (name, dry_run) = (request.name.clone(), request.dry_run);
    let mut topic = outline(&name, make(&state, Some(user), request).await?);
    if !dry_run {
        tracing::info!(topic = %name, "created");
        state.notices.announce(&name).await;
    }
    topic.changed = vec!["topic".to_owned()];
    Ok(topic)
}

pub(crate) async fn make(state: &State, publisher: Option<Name>, request: CreateTopic) -> Result<TopicRecord, Error> {
    let CreateTopic {
        name,
        contract,
        operation,
        validate,
        mode,
        keep_headers,
        reply,
        replay_window,
        max_size,
        dry_run,
        ..
    } = request;
    let exists = || {
        let advice = format!("Change it with `soapbox topic update {name}`, or remove it first");
        Error::new(ErrorCode::Conflict, format!("the topic {name} exists already. {advice}"))
    };
    check_header_names(&keep_headers).and(check_size(max_size))?;
    if state.topics.read(&name).await?.is_some() {
        return Err(exists());
    }
    let (reply_given, bounds) = (reply.is_some(), state.limits);
    let proposal = Proposal { bundle: contracts::bundle_in(contract)?, operation, validate, reply };
    let terms = state.workers.run(move |_| proposal.examine(1, bounds)).await?;
    let mut record = TopicRecord {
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
        max_size,
        contract_bytes: 0,
        warnings: terms.warnings,
        publishers: publisher.into_iter().collect(),
        removing: false,
    };
    if dry_run {
        return Ok(record);
    }
    // The record comes last, so that no topic is ever seen half made.
    let log = state.topics.logs.open(&name, record.id).await?;
    let refusal = match log.create().and_then(|()| terms.upload.store(log.objects())).await {
        Ok(bytes) => {
            record.contract_bytes = bytes;
            state.topics.bucket.swap(&name, &record, Revision::ABSENT).await?.is_none().then(exists)
        }
        Err(error) => Some(error),
    };
    if let Some(error) = refusal {
        log.destroy().await?;
        return Err(error);
    }
    owner::nudge(state, &name).await?;
    Ok(record)
}

pub(crate) async fn update(state: Arc<State>, _: Name, request: UpdateTopic) -> Result<Topic, Error> {
    let UpdateTopic { name, contract, operation, validate, keep_headers, reply, reset, force, .. } = request;
    if contract.is_some() || reset {
        events::spare(&name, "take another contract")?;
    }
    let topic = state.topics.current(&name).await?;
    let (old, kept) = (&topic.record, Some(&topic.record).filter(|_| !reset));
    let mut new = TopicRecord { version: old.version + 1, ..old.clone() };
    new.keep_headers = keep_headers.or(kept.map(|old| old.keep_headers.clone())).unwrap_or_default();
    new.validate = validate.or(kept.map(|old| old.validate)).unwrap_or_default();
    new.replay_window = request.replay_window.or(kept.map(|old| old.replay_window)).unwrap_or(limits::REPLAY_WINDOW);
    new.max_size = request.max_size.or(kept.and_then(|old| old.max_size)).filter(|bytes| *bytes > 0);
    check_header_names(&new.keep_headers).and(check_size(new.max_size))?;
    let proposal = Proposal {
        bundle: match contract {
            Some(contract) => contracts::bundle_in(contract)?,
            None => contracts::stored_bundle(&topic, &old.edition.contract).await?,
        },
        operation: operation.or_else(|| Some(old.edition.contract.selector.clone())),
        validate: new.validate,
        reply: reply.or_else(|| kept.filter(|old| old.reply_given)?.reply.clone()),
    };
    new.reply_given = proposal.reply.is_some();
    let (version, bounds, old_key) = (new.version, state.limits, old.edition.contract.clone());
    let old_interface = contracts::interface(&state, &topic, &old_key).await?;
    let terms = state.workers.run(move |_| {
        let terms = proposal.examine(version, bounds)?;
        if !force && terms.edition.contract != old_key {
            terms.require_compatible(&old_interface)?;
        }
        Ok(terms)
    });
    let terms = terms.await?;
    if terms.edition.contract != old.edition.contract {
        new.earlier.push(std::mem::replace(&mut new.edition, terms.edition));
    }
    (new.reply, new.warnings) = (terms.reply, terms.warnings);
    let changed = differences(old, &new);
    if !changed.is_empty() && !request.dry_run {
        new.contract_bytes += terms.upload.store(topic.log.objects()).await?;
        let edit = |record: &mut TopicRecord| {
            if (record.id, record.version) != (old.id, old.version) {
                return Err(Error::new(
                    ErrorCode::Conflict,
                    format!("somebody else has just changed {name}: look again"),
                ));
            }
            *record = TopicRecord { publishers: std::mem::take(&mut record.publishers), ..new.clone() };
            Ok(())
        };
        state.topics.change(&name, edit).await?;
        tracing::info!(topic = %name, version, "updated");
        tokio::join!(outlast_copies(), state.notices.announce(&name));
    }
    let mut topic = describe(&state, &name).await?;
    topic.changed = changed;
    Ok(topic)
}

fn differences(old: &TopicRecord, new: &TopicRecord) -> Vec<String> {
    let settings = [
        ("contract", old.edition.contract.sha256 != new.edition.contract.sha256),
        ("operation", old.edition.contract.selector != new.edition.contract.selector),
        ("validate", old.validate != new.validate),
        ("keep_headers", old.keep_headers != new.keep_headers),
        ("reply", (&old.reply, old.reply_given) != (&new.reply, new.reply_given)),
        ("replay_window", old.replay_window != new.replay_window),
        ("max_size", old.max_size != new.max_size),
    ];
    settings.iter().filter(|(_, differs)| *differs).map(|(name, _)| (*name).to_owned()).collect()
}

pub(crate) async fn remove(state: Arc<State>, _: Name, request: RemoveTopic) -> Result<Removed, Error> {
    let name = request.name;
    events::spare(&name, "be removed")?;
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
