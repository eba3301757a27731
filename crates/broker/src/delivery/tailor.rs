//! What differs from one subscriber to the next in a message itself: whether it is wanted, and the values set in it.

use super::Settings;
use crate::log::{Content, Logged, Record};
use crate::render::{self, render};
use crate::{State, contracts, topics::Topic};
use soapbox_contract::{Assignment, Rejection, XPath};
use soapbox_protocol::broker::{Format, Validation};
use soapbox_protocol::{Error, ErrorCode};
use std::collections::BTreeMap;

/// What each filter that has been tried says of one message.
#[derive(Debug, Default)]
pub(crate) struct Verdicts(tokio::sync::Mutex<BTreeMap<XPath, Result<bool, String>>>);

/// Whether `filter` is true of `message`. The `others`, which will soon be asked for, are tried on the same parse.
pub(crate) async fn is_wanted(
    state: &State,
    topic: &Topic,
    message: &Logged,
    filter: &XPath,
    others: impl FnOnce() -> Vec<XPath>,
) -> Result<bool, Error> {
    let mut verdicts = message.verdicts.0.lock().await;
    if !verdicts.contains_key(filter) {
        let xml = render(state, topic, message, Format::Xml.into()).await?;
        let mut filters = others();
        if !filters.contains(filter) {
            filters.push(filter.clone());
        }
        let judge = move |_: &mut _| {
            let values = XPath::are_true_of(&filters, &String::from_utf8_lossy(&xml))
                .map_err(|cause| unfit("--filter", cause))?;
            Ok(Vec::from_iter(
                filters.into_iter().zip(values.into_iter().map(|value| value.map_err(|cause| cause.to_string()))),
            ))
        };
        verdicts.extend(state.workers.run(judge).await?);
    }
    verdicts[filter].clone().map_err(|cause| unfit("--filter", cause))
}

/// A copy of `message` with the subscriber's own values, if it has any. One that they would make invalid is refused.
pub(crate) async fn tailored(
    state: &State,
    topic: &Topic,
    message: &Logged,
    settings: &Settings,
) -> Result<Option<Logged>, Error> {
    if settings.set.is_empty() {
        return Ok(None);
    }
    let xml = render(state, topic, message, Format::Xml.into()).await?;
    let key = render::edition(state, topic, message.record.version).await?.contract;
    let interface = contracts::interface(state, topic, &key).await?;
    let (set, is_checked) =
        (settings.set.clone(), state.topics.recent(&topic.name).await?.record.validate != Validation::Off);
    let edit = move |schemas: &mut soapbox_platform::Schemas| {
        let (xml, refuse) = (String::from_utf8_lossy(&xml), |cause: Rejection| unfit("--set", cause));
        let edited = Assignment::apply(&set, &xml).map_err(refuse)?;
        if is_checked
            && let Ok(schema) = schemas.of(&key, &interface)
            && let Some(problem) = schema.check(&edited, &[]).map_err(refuse)?.problems.first()
            && schema.check(&xml, &[]).map_err(refuse)?.problems.is_empty()
        {
            return Err(unfit("--set", &problem.message));
        }
        Ok(edited)
    };
    let content = Content::Inline(state.workers.run(edit).await?);
    Ok(Some(Logged::new(message.sequence, Record { content, ..message.record.heading() })))
}

/// `message` with the subscriber's own values, unless its filter leaves it out.
pub(crate) async fn as_seen_by(
    state: &State,
    topic: &Topic,
    message: &Logged,
    settings: &Settings,
    format: Format,
) -> Result<Option<bytes::Bytes>, Error> {
    if let Some(filter) = &settings.filter
        && !is_wanted(state, topic, message, filter, Vec::new).await?
    {
        return Ok(None);
    }
    let own_copy = tailored(state, topic, message, settings).await?;
    render(state, topic, own_copy.as_ref().unwrap_or(message), format.into()).await.map(Some)
}

fn unfit(flag: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::InvalidMessage, format!("{flag} does not work on this message: {cause}"))
}
