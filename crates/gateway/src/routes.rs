//! Every route, and what their handlers share.

use crate::{body::Bodies, guard, limits, rest, soap};
use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::{HeaderMap, StatusCode, header, request::Parts};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::{Router, routing::get, routing::post};
use headers::{Authorization, HeaderMapExt, authorization::Basic};
use soapbox_contract::Limits;
use soapbox_platform::Platform;
use soapbox_protocol::{Client, Error, ErrorCode, Name};
use tower_http::compression::{CompressionLayer, predicate::SizeAbove};
use tracing::Instrument;

#[derive(Debug, Clone)]
pub(crate) struct Context {
    platform: Platform,
    pub(crate) bodies: Bodies,
}

pub(crate) fn routes(platform: Platform, limits: Limits) -> Router {
    Router::new()
        .route("/soap/{topic}", get(soap::document).post(soap::publish))
        .route("/api/v1/topics/{topic}/messages", post(rest::publish))
        .method_not_allowed_fallback(rest::wrong_method)
        .fallback(rest::no_route)
        .layer(middleware::from_fn(guard::same_site))
        // Outside the guard, as probes often send no Host, and these tell a page nothing.
        .route("/healthz", get("alive\n"))
        .route("/readyz", get(ready))
        .layer(middleware::from_fn(traced))
        .layer(CompressionLayer::new().compress_when(SizeAbove::new(limits::GZIP_ABOVE_BYTES.into())))
        .with_state(Context { platform, bodies: Bodies::new(limits.message_bytes, limits::BODIES_BYTES) })
}

async fn ready(State(context): State<Context>) -> impl IntoResponse {
    if context.platform.is_ready().await {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready: JetStream does not answer\n")
    }
}

async fn traced(request: Request, next: Next) -> Response {
    let span = tracing::info_span!("http", method = %request.method(), path = ?request.uri().path());
    let response = next.run(request).instrument(span.clone()).await;
    tracing::debug!(parent: span, status = response.status().as_u16(), "answered");
    response
}

impl Context {
    /// A client that acts as the request's HTTP Basic user, or as `admin` if it names none.
    pub(crate) fn client(&self, headers: &HeaderMap) -> Result<Client, Error> {
        let basic = headers.typed_get::<Authorization<Basic>>();
        // A caller who meant to be someone must not become the administrator by a slip.
        if basic.is_none() && headers.contains_key(header::AUTHORIZATION) {
            let advice = "cannot read Authorization: name the user with HTTP Basic, and any password";
            return Err(Error::new(ErrorCode::BadRequest, advice));
        }
        // The request would wait for the connection to come back, and the caller with it.
        if self.platform.nats().connection_state() != async_nats::connection::State::Connected {
            return Err(Error::new(ErrorCode::Unavailable, "the node has lost its NATS server: try again"));
        }
        let user = basic.as_ref().map(Authorization::username).filter(|user| !user.is_empty()).unwrap_or("admin");
        Ok(self.platform.client(user.parse().map_err(|error| about("the user", &error))?))
    }
}

/// The topic in a request's path.
pub(crate) async fn topic(head: &mut Parts) -> Result<Name, Error> {
    let text = Path::<String>::from_request_parts(head, &()).await;
    let Path(text) = text.map_err(|cause| Error::new(ErrorCode::BadRequest, cause.body_text()))?;
    text.parse().map_err(|error| about("the topic", &error))
}

/// Says which part of the request an error is about.
pub(crate) fn about(part: &str, error: &Error) -> Error {
    Error::new(error.code, format!("{part} {error}"))
}
