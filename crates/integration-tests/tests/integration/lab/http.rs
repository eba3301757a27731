//! HTTP requests, each on a new connection, with nothing added or unpacked on the way.

use super::in_time;
use axum::http::{self, HeaderMap, HeaderName};
use bytes::Bytes;
use headers::{Authorization, HeaderMapExt};
use http_body_util::{BodyExt, Full};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use serde_json::Value;

#[must_use]
pub(crate) struct Request(http::Request<Full<Bytes>>);

impl Request {
    pub(crate) fn new(method: &str, url: &str, body: Vec<u8>) -> Self {
        Self(http::Request::builder().method(method).uri(url).body(body.into()).unwrap())
    }

    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        self.0.headers_mut().insert(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        self
    }

    pub(crate) fn by(self, user: &str) -> Self {
        self.signed(user, "any password")
    }

    pub(crate) fn signed(mut self, user: &str, token: &str) -> Self {
        self.0.headers_mut().typed_insert(Authorization::basic(user, token));
        self
    }

    pub(crate) async fn send(self) -> Response {
        self.try_send().await.unwrap()
    }

    pub(crate) async fn try_send(self) -> Result<Response, Box<dyn std::error::Error>> {
        let exchange = async {
            let (head, body) = Client::builder(TokioExecutor::new()).build_http().request(self.0).await?.into_parts();
            Ok(Response { status: head.status.as_u16(), headers: head.headers, body: body.collect().await?.to_bytes() })
        };
        in_time("an HTTP response", exchange).await
    }
}

#[derive(Debug)]
pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Response {
    #[track_caller]
    pub(crate) fn with_status(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:?}");
        self
    }

    /// The body of a refusal, which must have this status and this code.
    #[track_caller]
    pub(crate) fn problem(self, status: u16, code: &str) -> Value {
        assert_eq!(self.header("Content-Type"), Some("application/problem+json"), "{self:?}");
        let problem = self.with_status(status).json();
        assert!(problem["status"] == status && problem["code"] == code && problem["title"] != "", "{problem}");
        problem
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}
