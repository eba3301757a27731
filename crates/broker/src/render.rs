//! Puts a stored message into the form in which a subscriber wants it, once for all who do.

use crate::log::{Content, Logged};
use crate::topics::{Edition, Topic};
use crate::{State, contracts};
use bytes::Bytes;
use flate2::{Compression, read::GzEncoder};
use soapbox_contract::SoapVersion;
use soapbox_protocol::{Error, ErrorCode, broker::Format, wire::headers};
use std::io::Read;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Form {
    pub(crate) format: Format,
    pub(crate) gzip: bool,
}

impl From<Format> for Form {
    fn from(format: Format) -> Self {
        Self { format, gzip: false }
    }
}

/// The forms that one message has been put into. Whoever comes while one is being made waits for it.
#[derive(Debug, Default)]
pub(crate) struct Renderings(tokio::sync::Mutex<Vec<(Form, Bytes)>>);

pub(crate) async fn render(state: &State, topic: &Topic, message: &Logged, form: Form) -> Result<Bytes, Error> {
    let mut made = message.renderings.0.lock().await;
    if let Some((_, bytes)) = made.iter().find(|(known, _)| *known == form) {
        return Ok(bytes.clone());
    }
    // Boxed, as it is seldom reached and would otherwise be the largest part of each subscriber's task.
    let bytes = Box::pin(make(state, topic, message, form)).await?;
    made.push((form, bytes.clone()));
    Ok(bytes)
}

async fn make(state: &State, topic: &Topic, message: &Logged, form: Form) -> Result<Bytes, Error> {
    let failed = |code, why: &dyn std::fmt::Display| Error::new(code, format!("message {} {why}", message.sequence));
    let xml = match &message.record.content {
        Content::Inline(body) => body.clone(),
        Content::Object { name, .. } => String::from_utf8(topic.log.objects().get(name).await?)
            .map_err(|_| failed(ErrorCode::Internal, &"is damaged"))?,
        Content::Announced(_) => return Err(failed(ErrorCode::NotFound, &"is held by its provider")),
        Content::Gone => return Err(failed(ErrorCode::NotFound, &"is no longer kept")),
    };
    let text = match soap_version(form.format) {
        Some(version) => version.envelope(message.record.attribute(headers::SOAP_HEADERS).unwrap_or_default(), &xml),
        None if form.format == Format::Json => {
            let edition = edition(state, topic, message.record.version).await?;
            let interface = contracts::interface(state, topic, &edition.contract).await?;
            let json = state.workers.run(move |_| Ok(interface.to_json(&xml))).await?;
            json.map_err(|cause| failed(ErrorCode::InvalidMessage, &format!("has no JSON form: {cause}")))?
        }
        None => xml,
    };
    if !form.gzip {
        return Ok(text.into());
    }
    let pack = move |_: &mut _| {
        let mut packed = Vec::new();
        let read = GzEncoder::new(text.as_bytes(), Compression::default()).read_to_end(&mut packed);
        read.map(|_| packed.into()).map_err(|cause| Error::new(ErrorCode::Internal, cause))
    };
    state.workers.run(pack).await
}

/// The operation that a message of `version` belongs to, even if that is newer than `topic`.
pub(crate) async fn edition(state: &State, topic: &Topic, version: u32) -> Result<Edition, Error> {
    if let Some(edition) = topic.record.edition_of(version) {
        return Ok(edition.clone());
    }
    // An update is stored before any message of its version, but a copy may be from just before.
    let mut newer = state.topics.recent(&topic.name).await?;
    if newer.record.version < version {
        newer = state.topics.current(&topic.name).await?;
    }
    // After a restore the log can be newer than the record, and then the latest that is known has to do.
    Ok(newer.record.edition_of(version).unwrap_or(&newer.record.edition).clone())
}

pub(crate) fn soap_version(format: Format) -> Option<SoapVersion> {
    match format {
        Format::Soap11 => Some(SoapVersion::V11),
        Format::Soap12 => Some(SoapVersion::V12),
        _ => None,
    }
}
