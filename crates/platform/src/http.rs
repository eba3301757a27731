//! Outgoing HTTP calls, on kept connections. Redirects are not followed, and a proxy is used only on request.

use crate::reach::{Reach, Resolver};
use crate::{Passage, limits};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{HeaderMap, Method, Request, StatusCode, Uri, body::Body, header};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use soapbox_protocol::{Error, ErrorCode};
use std::{io::Read, str::FromStr, time::Duration};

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
            (Some(_), Some(authority)) if authority.as_str().contains('@') => {
                refuse("must not hold a user name or password")
            }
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
    /// Takes the place of the pool. It is the slower of the two, but knows proxies.
    proxy: Option<(HttpUrl, reqwest::Client)>,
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
        Self::build(reach, Passage::default())
    }

    /// A client under the same rule that takes `passage`, on connections of its own unless that is the usual one.
    pub fn by(&self, passage: Passage<'_>) -> Result<Self, Error> {
        if passage == Passage::default() { Ok(self.clone()) } else { Self::build(self.reach.clone(), passage) }
    }

    fn build(reach: Reach, passage: Passage<'_>) -> Result<Self, Error> {
        let tls = passage.tls()?;
        let proxy = passage.proxied(&tls, &reach)?;
        let mut tcp = HttpConnector::new_with_resolver(Resolver(reach.clone()));
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().wrap_connector(tcp);
        let mut builder = Client::builder(TokioExecutor::new());
        // Header names have no case, but some SOAP stacks look them up as if they had.
        builder.http1_title_case_headers(true).pool_timer(TokioTimer::new()).pool_idle_timeout(limits::IDLE_CONNECTION);
        Ok(Self { pool: builder.build(connector), proxy, reach, reply_bytes: limits::REPLY_BYTES })
    }

    /// Refuses a URL whose host is an address that will not be called. A name is checked at each connection.
    pub fn check(&self, url: &HttpUrl) -> Result<(), Error> {
        let check = |what, url: &HttpUrl| {
            let checked = self.reach.check_host(url.0.host().unwrap_or_default());
            checked.map_err(|why| Error::new(ErrorCode::BadRequest, format!("the {what} cannot be called: {why}")))
        };
        self.proxy.iter().try_for_each(|(proxy, _)| check("proxy", proxy)).and_then(|()| check("URL", url))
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
        let failed = |cause: &dyn std::error::Error, is_connect: bool| HttpFailure {
            reason: in_words(cause),
            may_have_arrived: !is_connect,
        };
        let exchange = async {
            if let Some((_, client)) = &self.proxy {
                return Box::pin(async {
                    let response = client.post(url.0.to_string()).headers(headers).body(body).send().await;
                    self.read::<reqwest::Body>(response.map_err(|cause| failed(&cause, cause.is_connect()))?.into())
                        .await
                })
                .await;
            }
            let mut request = Request::new(Full::new(body));
            (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) =
                (Method::POST, url.0.clone(), headers);
            self.read(self.pool.request(request).await.map_err(|cause| failed(&cause, cause.is_connect()))?).await
        };
        tokio::time::timeout(timeout, exchange).await.unwrap_or_else(|_| {
            Err(HttpFailure { reason: format!("no whole reply within {timeout:?}"), may_have_arrived: true })
        })
    }

    async fn read<B>(&self, response: hyper::Response<B>) -> Result<HttpReply, HttpFailure>
    where
        B: Body<Data = Bytes, Error: std::error::Error> + Unpin,
    {
        let ((head, mut incoming), mut body) = (response.into_parts(), Vec::new());
        while body.len() < self.reply_bytes
            && let Some(frame) = incoming.frame().await
        {
            let frame = frame.map_err(|cause| HttpFailure::under_way(&cause))?;
            body.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
        body.truncate(self.reply_bytes);
        if head.headers.get(header::CONTENT_ENCODING).is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"gzip"))
        {
            let packed = std::mem::take(&mut body);
            // What was cut short ends in an error, after the part that matters has been unpacked.
            let _ =
                flate2::read::GzDecoder::new(packed.as_slice()).take(self.reply_bytes as u64).read_to_end(&mut body);
        }
        Ok(HttpReply { status: head.status, headers: head.headers, body })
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
