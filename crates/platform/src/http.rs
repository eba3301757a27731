//! Outgoing HTTP calls, on kept connections. Redirects are not followed and no proxy is used.

use crate::limits;
use crate::reach::{Reach, Resolver};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{HeaderMap, Method, Request, StatusCode, Uri, header};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use soapbox_protocol::{Error, ErrorCode};
use std::{io::Read, str::FromStr, sync::Arc, time::Duration};

/// A URL that a user gave for Soapbox to call.
#[derive(Debug, Clone)]
pub struct HttpUrl(Uri);

impl FromStr for HttpUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |why: &str| Err(Error::new(ErrorCode::BadRequest, format!("the URL {why}")));
        if text.len() > limits::URL_BYTES {
            return refuse(&format!("is longer than {} bytes", limits::URL_BYTES));
        }
        let uri = match text.parse::<Uri>() {
            Ok(uri) => uri,
            Err(cause) => return refuse(&format!("should look like https://host/path: {cause}")),
        };
        match (uri.scheme_str(), uri.authority()) {
            (_, Some(authority)) if authority.as_str().contains('@') => refuse("must not hold a user name or password"),
            (Some("http" | "https"), Some(authority)) if !authority.host().is_empty() => {
                // `Uri` takes a port out of range for no port at all.
                let has_port = authority.as_str().len() > authority.host().len() + 1;
                if has_port && authority.port().is_none() { refuse("has a port out of range") } else { Ok(Self(uri)) }
            }
            _ => refuse("must begin with http:// or https:// and a host"),
        }
    }
}

/// A reply, with its body up to the client's limit: 64 KiB, unless it was given another.
#[derive(Debug)]
pub struct HttpReply {
    /// Its status.
    pub status: StatusCode,
    /// Its headers.
    pub headers: HeaderMap,
    /// The start of its body, unpacked if it came with gzip.
    pub body: Vec<u8>,
}

/// Why a call got no whole reply.
#[derive(Debug)]
pub struct HttpFailure {
    /// The cause, in words.
    pub reason: String,
    /// False only if it is certain that the request never left.
    pub may_have_arrived: bool,
}

impl HttpFailure {
    fn under_way(error: &dyn std::error::Error) -> Self {
        Self { reason: in_words(error), may_have_arrived: true }
    }
}

/// Clones share one pool of connections.
#[derive(Debug, Clone)]
pub struct HttpClient {
    pool: Client<HttpsConnector<HttpConnector<Resolver>>, Full<Bytes>>,
    reach: Reach,
    reply_bytes: usize,
}

impl HttpClient {
    /// A client that trusts the system's certificate authorities.
    pub fn new() -> Result<Self, Error> {
        Self::within(Reach::default())
    }

    /// The same, calling only where `reach` allows.
    pub(crate) fn within(reach: Reach) -> Result<Self, Error> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but the other provider needs a C toolchain"
        )]
        let tls = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(|cause| Error::new(ErrorCode::Internal, cause))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let mut tcp = HttpConnector::new_with_resolver(Resolver(reach.clone()));
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().wrap_connector(tcp);
        let mut builder = Client::builder(TokioExecutor::new());
        // Header names have no case, but some SOAP stacks look them up as if they had.
        builder.http1_title_case_headers(true).pool_timer(TokioTimer::new()).pool_idle_timeout(limits::IDLE_CONNECTION);
        Ok(Self { pool: builder.build(connector), reach, reply_bytes: limits::REPLY_BYTES })
    }

    /// Refuses a URL whose host is an address that will not be called. A name is checked at each connection.
    pub fn check(&self, url: &HttpUrl) -> Result<(), Error> {
        let checked = self.reach.check_host(url.0.host().unwrap_or_default());
        checked.map_err(|why| Error::new(ErrorCode::BadRequest, format!("the URL cannot be called: {why}")))
    }

    /// The same connections, reading this much of each reply.
    #[must_use]
    pub fn with_reply_limit(self, bytes: usize) -> Self {
        Self { reply_bytes: bytes, ..self }
    }

    /// Posts `body`. The timeout covers connecting and the whole reply. The error is the cause, in words.
    pub async fn post(
        &self,
        url: &HttpUrl,
        headers: HeaderMap,
        body: Bytes,
        timeout: Duration,
    ) -> Result<HttpReply, String> {
        self.exchange(url, headers, body, timeout).await.map_err(|failure| failure.reason)
    }

    /// Like [`post`](Self::post), for a caller who must know whether the request may have had an effect.
    pub async fn exchange(
        &self,
        url: &HttpUrl,
        headers: HeaderMap,
        body: Bytes,
        timeout: Duration,
    ) -> Result<HttpReply, HttpFailure> {
        // An address is not resolved, and so would pass unseen.
        self.check(url).map_err(|error| HttpFailure { reason: error.message, may_have_arrived: false })?;
        let mut request = Request::new(Full::new(body));
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (Method::POST, url.0.clone(), headers);
        let exchange = async {
            let response = self.pool.request(request).await;
            let response = response
                .map_err(|cause| HttpFailure { reason: in_words(&cause), may_have_arrived: !cause.is_connect() })?;
            let (head, mut incoming) = response.into_parts();
            let mut body = Vec::new();
            while body.len() < self.reply_bytes
                && let Some(frame) = incoming.frame().await
            {
                body.extend_from_slice(
                    &frame.map_err(|cause| HttpFailure::under_way(&cause))?.into_data().unwrap_or_default(),
                );
            }
            body.truncate(self.reply_bytes);
            if head
                .headers
                .get(header::CONTENT_ENCODING)
                .is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"gzip"))
            {
                let packed = std::mem::take(&mut body);
                // What was cut short ends in an error, after the part that matters has been unpacked.
                let _ = flate2::read::GzDecoder::new(packed.as_slice())
                    .take(self.reply_bytes as u64)
                    .read_to_end(&mut body);
            }
            Ok(HttpReply { status: head.status, headers: head.headers, body })
        };
        tokio::time::timeout(timeout, exchange).await.unwrap_or_else(|_| {
            Err(HttpFailure { reason: format!("no whole reply within {timeout:?}"), may_have_arrived: true })
        })
    }
}

/// hyper's outer errors say only which step failed.
fn in_words(error: &dyn std::error::Error) -> String {
    let causes: Vec<_> =
        std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string).collect();
    if causes.is_empty() { error.to_string() } else { causes.join(": ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_http_url_is_taken() {
        for url in ["http://127.0.0.1:8080/a?b=c", "HTTPS://coast.example", "http://[::1]:80/", "http://[::1]/"] {
            assert!(url.parse::<HttpUrl>().is_ok(), "{url}");
        }
        let refusals = [
            ("coast.example", "must begin"),
            ("ftp://coast.example/", "must begin"),
            ("http://a:secret@coast.example/", "password"),
            ("http://coast.example:99999/", "port"),
            ("http://coast.example/a b", "should look like"),
        ];
        for (url, reason) in refusals {
            let message = url.parse::<HttpUrl>().unwrap_err().message;
            assert!(message.contains(reason) && !message.contains("secret"), "{url}: {message}");
        }
    }
}
