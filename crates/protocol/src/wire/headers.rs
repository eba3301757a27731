//! Header names, and the headers of a publication.

use super::limits;
use crate::{Error, broker::Publication};
use async_nats::HeaderMap;
use bytes::Bytes;

/// A delivered message's id.
pub const ID: &str = "Soapbox-Id";
/// A delivered message's sequence.
pub const SEQUENCE: &str = "Soapbox-Sequence";
/// A delivered message's publisher.
pub const PUBLISHER: &str = "Soapbox-Publisher";
/// Which try at delivering the message this is, from 1.
pub const ATTEMPT: &str = "Soapbox-Attempt";
/// Marks a call by `subscriber test`. The attribute of the same name does so in a frame.
pub const TEST: &str = "Soapbox-Test";
/// Marks a heartbeat.
pub const HEARTBEAT: &str = "Soapbox-Heartbeat";
/// Marks a dead letter that is sent again, out of its order. The attribute of the same name does so in a frame.
pub const REDRIVE: &str = "Soapbox-Redrive";
/// Names one try of an activity. A call that is sent again has the same.
pub const IDEMPOTENCY_KEY: &str = "Idempotency-Key";
/// On a restore or an abort, the key of the call that it takes back.
pub const UNDOES: &str = "Soapbox-Undoes";
/// The W3C trace context.
pub const TRACEPARENT: &str = "traceparent";
/// Its vendor-specific part.
pub const TRACESTATE: &str = "tracestate";
/// The name of the attribute that holds a message's kept SOAP headers.
pub const SOAP_HEADERS: &str = "soap-headers";
/// The whole length of a body of which this is the first chunk.
pub const LENGTH: &str = "Soapbox-Length";
/// The subject for the chunks that follow.
pub const CONTINUE: &str = "Soapbox-Continue";
/// An [`Error`] as JSON.
pub const ERROR: &str = "Soapbox-Error";
/// A NATS service's error message.
pub const SERVICE_ERROR: &str = "Nats-Service-Error";
/// A NATS service's error code.
pub const SERVICE_ERROR_CODE: &str = "Nats-Service-Error-Code";

const MESSAGE_ID: &str = "Nats-Msg-Id";
const CHARSET: &str = "Soapbox-Charset";
const WANT_REPLY: &str = "Soapbox-Want-Reply";

/// The first value of a header, whatever the case of its name.
pub fn get<'a>(map: Option<&'a HeaderMap>, name: &str) -> Option<&'a str> {
    let (_, values) = map?.iter().find(|(key, _)| AsRef::<str>::as_ref(key).eq_ignore_ascii_case(name))?;
    values.first().map(|value| value.as_str())
}

/// Whether a value from outside can stand in a NATS or HTTP header as it is.
pub fn is_plain(value: &str) -> bool {
    value.len() <= limits::HEADER_VALUE_BYTES && value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// The headers that carry all of a publication but its body. A malformed trace context is dropped, as the W3C says.
pub fn of_publication(publication: &Publication) -> HeaderMap {
    let values = [
        (MESSAGE_ID, publication.id.as_deref()),
        (CHARSET, publication.charset.as_deref()),
        (TRACEPARENT, publication.traceparent.as_deref()),
        (TRACESTATE, publication.tracestate.as_deref()),
        (WANT_REPLY, publication.want_reply.then_some("true")),
    ];
    let mut map = HeaderMap::new();
    for (name, value) in values {
        if let Some(value) = value.filter(|value| is_plain(value)) {
            map.insert(name, value);
        }
    }
    map
}

/// The publication that a request carries.
pub fn to_publication(map: Option<&HeaderMap>, body: Bytes) -> Result<Publication, Error> {
    let text = |name| get(map, name).map(str::to_owned);
    Ok(Publication {
        body,
        id: get(map, MESSAGE_ID).map(str::parse).transpose()?,
        charset: text(CHARSET),
        traceparent: text(TRACEPARENT),
        tracestate: text(TRACESTATE),
        want_reply: get(map, WANT_REPLY) == Some("true"),
    })
}
