//! One POST to a subscriber, and what its reply means.

use super::Feed;
use super::calls::{Failure, Labels};
use crate::limits;
use crate::render::{self, Form};
use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use soapbox_platform::{HttpClient, HttpReply, HttpUrl};
use soapbox_protocol::broker::Format;
use std::time::{Duration, SystemTime};

pub(super) struct Endpoint {
    url: HttpUrl,
    /// The headers that are the same for all messages of one version of the topic.
    fixed: HeaderMap,
    version: Option<u32>,
}

impl Endpoint {
    pub(super) fn new(url: HttpUrl) -> Self {
        Self { url, fixed: HeaderMap::new(), version: None }
    }

    /// Makes ready for a message of `version`, whose action may differ from the last one's.
    pub(super) async fn prepare(&mut self, feed: &Feed, form: Form, version: u32) -> Result<(), Failure> {
        if self.version == Some(version) {
            return Ok(());
        }
        let action = Box::pin(render::edition(&feed.state, &feed.topic, version)).await?.action;
        let soap = render::soap_version(form.format);
        let content_type = match soap {
            Some(soap) => soap.content_type(&action),
            None if form.format == Format::Json => "application/json".to_owned(),
            None => "application/xml; charset=utf-8".to_owned(),
        };
        // With room for the labels, so that a copy need not grow.
        self.fixed = HeaderMap::with_capacity(12);
        self.fixed.insert(CONTENT_TYPE, content_type.try_into()?);
        self.fixed.insert(USER_AGENT, HeaderValue::from_static(concat!("Soapbox/", env!("CARGO_PKG_VERSION"))));
        if let Some(action) = soap.and_then(|soap| soap.soap_action(&action)) {
            self.fixed.insert("soapaction", action.try_into()?);
        }
        if form.gzip {
            self.fixed.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        self.version = Some(version);
        Ok(())
    }

    pub(super) async fn post(
        &self,
        client: &HttpClient,
        labels: Labels<'_>,
        body: Bytes,
        timeout: Duration,
    ) -> Result<(), Failure> {
        let mut headers = self.fixed.clone();
        for (name, value) in labels {
            if let Some(value) = value {
                headers.insert(HeaderName::try_from(name)?, HeaderValue::try_from(value.into_owned())?);
            }
        }
        judge(&client.post(&self.url, headers, body, timeout).await?)
    }
}

/// Only a 2xx with no Fault acknowledges.
fn judge(reply: &HttpReply) -> Result<(), Failure> {
    let header = |name| reply.headers.get(name).and_then(|value: &HeaderValue| value.to_str().ok());
    let reason = match soapbox_contract::fault_reason(header(CONTENT_TYPE), &reply.body) {
        None if reply.status.is_success() => return Ok(()),
        None if reply.status.is_redirection() => format!("HTTP {}, and redirects are not followed", reply.status),
        None => format!("HTTP {}", reply.status),
        Some(fault) => format!("a Fault with HTTP {}: {fault}", reply.status.as_u16()),
    };
    let asked = header(RETRY_AFTER).and_then(|text| match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
    });
    Err(Failure { reason, retry_after: asked.unwrap_or_default().min(limits::RETRY_AFTER) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(status: u16, retry_after: &str, body: &str) -> Result<(), Failure> {
        let headers = HeaderMap::from_iter([(RETRY_AFTER, retry_after.parse().unwrap())]);
        judge(&HttpReply { status: status.try_into().unwrap(), headers, body: body.into() })
    }

    #[test]
    fn only_a_success_with_no_fault_acknowledges() {
        let fault = "<s:Envelope xmlns:s='http://schemas.xmlsoap.org/soap/envelope/'><s:Body><s:Fault>\
                     <faultstring>locked</faultstring></s:Fault></s:Body></s:Envelope>";
        assert_eq!(judged(202, "", ""), Ok(()));
        assert_eq!(judged(200, "", "<html>thanks</html>"), Ok(()));
        assert_eq!(judged(200, "", fault).unwrap_err().reason, "a Fault with HTTP 200: locked");
        assert_eq!(judged(503, "", "").unwrap_err().reason, "HTTP 503 Service Unavailable");
        assert!(judged(302, "", "").unwrap_err().reason.contains("not followed"));
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_within_a_bound() {
        let wait = |text: &str| judged(429, text, "").unwrap_err().retry_after.as_secs();
        let soon = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(600));
        assert_eq!([wait("7"), wait("99999999"), wait("soon"), wait("Sun, 06 Nov 1994 08:49:37 GMT")], [7, 3600, 0, 0]);
        assert!((500..=600).contains(&wait(&soon)));
    }
}
