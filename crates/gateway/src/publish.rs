//! From an HTTP request to a receipt: what SOAP and REST have in common.

use crate::{failover::insist, limits, routes};
use axum::http::{HeaderMap, header, request::Parts};
use bytes::Bytes;
use soapbox_platform::Platform;
use soapbox_protocol::broker::{Publication, Receipt};
use soapbox_protocol::wire::headers::{TRACEPARENT, TRACESTATE};
use soapbox_protocol::{Client, Error, ErrorCode, MessageId};

pub(crate) const IDEMPOTENCY_KEY: &str = "Idempotency-Key";

pub(crate) async fn publish(
    platform: &Platform,
    client: &Client,
    head: &mut Parts,
    body: Bytes,
    want_reply: bool,
) -> Result<Receipt, Error> {
    let topic = routes::topic(head).await?;
    let content_type = text(&head.headers, header::CONTENT_TYPE.as_str()).unwrap_or_default();
    if content_type.to_ascii_lowercase().starts_with("multipart/") {
        let advice = "a multipart body is not taken: turn MTOM and attachments off, and send the message by itself";
        return Err(Error::new(ErrorCode::BadRequest, advice));
    }
    let mut publication = Publication::new(body);
    let id = text(&head.headers, IDEMPOTENCY_KEY).map(|key| key.parse());
    publication.id = id.transpose().map_err(|error| routes::about(IDEMPOTENCY_KEY, &error))?;
    publication.charset = charset(&content_type).map(str::to_owned);
    publication.traceparent = text(&head.headers, TRACEPARENT);
    publication.tracestate = text(&head.headers, TRACESTATE);
    publication.want_reply = want_reply;
    if platform.replicas() == 1 {
        return client.publish_through(platform.node(), &topic, publication).await;
    }
    // Every try has the same id, so only one is stored.
    let (has_key, (first, per_mib)) = (publication.id.is_some(), limits::PUBLISH_TRY);
    publication.id.get_or_insert_with(MessageId::unique);
    let client = client.with_timeout(first + per_mib * (publication.body.len() >> 20) as u32);
    let mut receipt = insist(platform, || client.publish_through(platform.node(), &topic, publication.clone())).await?;
    receipt.duplicate &= has_key;
    Ok(receipt)
}

pub(crate) fn text(headers: &HeaderMap, name: &str) -> Option<String> {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

/// A parser of media types would refuse the unquoted `action=urn:a/b` that SOAP stacks send beside it.
fn charset(content_type: &str) -> Option<&str> {
    let mut parameters = content_type.split(';').filter_map(|parameter| parameter.split_once('='));
    let (_, value) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
    Some(value.trim().trim_matches('"')).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_charset_is_found_however_it_is_written() {
        assert_eq!(charset("application/soap+xml;action=urn:a/b?c=d; Charset=\"ISO-8859-1\""), Some("ISO-8859-1"));
        assert_eq!(["text/xml", "text/xml; charset="].map(charset), [None, None]);
    }
}
