//! Decides whether a topic takes a message, and what is stored of it.

use crate::log::{self, Draft, Record};
use crate::topics::Topic;
use crate::{State, contracts, limits};
use soapbox_contract::{Checked, Interface, Rejection};
use soapbox_platform::{Schemas, Span};
use soapbox_protocol::broker::{Mode, Validation};
use soapbox_protocol::wire::batch::{Content, Item};
use soapbox_protocol::wire::{Time, chunks, headers};
use soapbox_protocol::{Error, ErrorCode, MessageId, Name};
use std::sync::Arc;

/// All that is needed to check the messages of one request, on a worker.
pub(super) struct Intake {
    state: Arc<State>,
    topic: Arc<Topic>,
    interface: Interface,
    publisher: Name,
    received: Time,
    keep_headers: Vec<String>,
    header_bytes: usize,
}

pub(super) struct Offer<'a> {
    pub(super) item: Item<'a>,
    pub(super) charset: Option<&'a str>,
}

pub(super) struct Accepted {
    pub(super) draft: Draft,
    pub(super) warnings: Vec<String>,
    /// To be kept until it is stored.
    pub(super) span: Option<Span>,
}

impl Intake {
    pub(super) async fn new(
        state: &Arc<State>,
        topic: Arc<Topic>,
        publisher: Name,
        received: Time,
    ) -> Result<Self, Error> {
        let interface = contracts::interface(state, &topic, &topic.record.edition.contract).await?;
        let header_bytes = limits::KEPT_HEADER_BYTES.min(chunks::size(state.platform.nats()) / 8);
        let mut keep_headers = topic.record.keep_headers.clone();
        if state.platform.has_auth() {
            // It holds the publisher's token.
            keep_headers.retain(|name| name.rsplit('}').next() != Some("Security"));
        }
        Ok(Self { state: Arc::clone(state), topic, interface, publisher, received, keep_headers, header_bytes })
    }

    pub(super) fn check(&self, schemas: &mut Schemas, offer: Offer<'_>) -> Result<Accepted, Error> {
        let (meters, began) = (&self.state.meters, self.received.known().unwrap_or(std::time::UNIX_EPOCH));
        let mut span = meters.send_span(&self.topic.name, offer.item.id, &offer.item.attributes, began);
        let mut accepted = self.examine(schemas, offer).inspect_err(|error| {
            meters.published(&self.topic.name, 1, Some(error.code));
            span.iter_mut().for_each(|span| span.fail(error.code, &error.message));
        })?;
        if let Some(span) = span {
            let attributes = &mut accepted.draft.record.attributes;
            attributes.retain(|(name, _)| name != headers::TRACEPARENT);
            attributes.push((headers::TRACEPARENT.to_owned(), span.traceparent()));
            accepted.span = Some(span);
        }
        Ok(accepted)
    }

    fn examine(&self, schemas: &mut Schemas, Offer { item, charset }: Offer<'_>) -> Result<Accepted, Error> {
        item.id.parse::<MessageId>()?;
        let context = [headers::TRACEPARENT, headers::TRACESTATE].into_iter().filter_map(|wanted| {
            let (name, value) = item.attributes.iter().find(|(name, _)| *name == wanted)?;
            headers::is_plain(value).then(|| (name.to_string(), value.to_string()))
        });
        let mut attributes: Vec<_> = context.collect();
        let (content, warnings) = match item.content {
            Content::Body(bytes) => {
                let Checked { message, problems } = self.read(schemas, bytes, charset)?;
                if message.headers.len() > self.header_bytes {
                    let text = format!("the SOAP headers to keep are larger than {} bytes", self.header_bytes);
                    return Err(Error::new(ErrorCode::TooLarge, text));
                }
                if !message.headers.is_empty() {
                    attributes.push((headers::SOAP_HEADERS.to_owned(), message.headers));
                }
                (log::Content::Inline(message.body), problems.iter().map(ToString::to_string).collect())
            }
            Content::Announcement(announcement) if self.topic.record.mode == Mode::Pull => {
                (log::Content::Announced(announcement), Vec::new())
            }
            Content::Announcement(_) => {
                let text = format!("{} is not in pull mode, so it needs the message itself", self.topic.name);
                return Err(Error::new(ErrorCode::BadRequest, text));
            }
        };
        let (id, publisher, version) = (item.id.to_owned(), self.publisher.to_string(), self.topic.record.version);
        let record = Record { id, publisher, received: self.received, version, attributes, content };
        Ok(Accepted { draft: Draft { record, valid: warnings.is_empty() }, warnings, span: None })
    }

    fn read(&self, schemas: &mut Schemas, bytes: &[u8], charset: Option<&str>) -> Result<Checked, Error> {
        let record = &self.topic.record;
        let text = soapbox_contract::decode(bytes, charset).map_err(refusal)?;
        if record.validate == Validation::Off {
            let message = self.interface.unwrap(&text, &self.keep_headers).map_err(refusal)?;
            return Ok(Checked { message, problems: Vec::new() });
        }
        let schema = schemas.of(&record.edition.contract, &self.interface).map_err(contracts::invalid)?;
        match schema.check(&text, &self.keep_headers).map_err(refusal)? {
            checked if checked.problems.is_empty() || record.validate == Validation::Warn => Ok(checked),
            checked => Err(refusal(checked.problems.into())),
        }
    }
}

fn refusal(cause: Rejection) -> Error {
    Error::new(if cause.is_too_large() { ErrorCode::TooLarge } else { ErrorCode::InvalidMessage }, cause)
}
