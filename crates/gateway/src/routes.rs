//! Every route, and what their handlers share.

use crate::guard::{self, Site};
use crate::{attempts::Attempts, body::Bodies, limits, rest, sign_in, soap};
use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::{StatusCode, request::Parts};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::{Router, routing::get};
use soapbox_contract::Limits;
use soapbox_platform::Platform;
use soapbox_protocol::{Error, ErrorCode, Name};
use std::sync::Arc;
use tower_http::compression::{CompressionLayer, predicate::SizeAbove};
use tracing::Instrument;

/// Each layer clones this for every request, so it is one pointer.
pub(crate) type Context = Arc<Shared>;

#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) platform: Platform,
    pub(crate) site: Arc<Site>,
    pub(crate) attempts: Attempts,
    pub(crate) bodies: Bodies,
    pub(crate) strangers_bodies: Bodies,
    /// For requests that are not messages, and may hold files.
    pub(crate) uploads: Bodies,
    pub(crate) limits: Limits,
}

pub(crate) fn routes(platform: Platform, limits: Limits, site: Site) -> Router {
    let bodies = Bodies::new(limits.message_bytes, limits::BODIES_BYTES);
    let context = Arc::new(Shared {
        platform,
        site: Arc::new(site),
        attempts: Attempts::new(),
        uploads: bodies.for_uploads(),
        limits,
        bodies,
        strangers_bodies: Bodies::new(limits.message_bytes, limits::STRANGERS_BYTES),
    });
    let signed_in = middleware::from_fn_with_state(context.clone(), sign_in::required);
    // A SOAP caller's token may be in the envelope, so that handler signs them in itself.
    let soap = get(soap::document).route_layer(signed_in.clone()).post(soap::publish).fallback(rest::wrong_method);
    Router::new()
        .merge(rest::routes())
        .route("/metrics", get(crate::metrics::scrape))
        .method_not_allowed_fallback(rest::wrong_method)
        .fallback(rest::no_route)
        .layer(signed_in)
        .route("/soap/{topic}", soap)
        .merge(crate::console::routes())
        .layer(middleware::from_fn_with_state(Arc::clone(&context.site), guard::same_site))
        // Outside the guard, as probes often send no Host, and these tell a page nothing.
        .route("/healthz", get("alive\n"))
        .route("/readyz", get(ready))
        .layer(middleware::from_fn(traced))
        .layer(CompressionLayer::new().compress_when(SizeAbove::new(limits::GZIP_ABOVE_BYTES.into())))
        .with_state(context)
}

async fn ready(State(context): State<Context>) -> impl IntoResponse {
    match context.platform.hindrance().await {
        None => (StatusCode::OK, "ready\n".to_owned()),
        Some(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {why}\n")),
    }
}

async fn traced(request: Request, next: Next) -> Response {
    let span = tracing::info_span!("http", method = %request.method(), path = ?request.uri().path());
    let response = next.run(request).instrument(span.clone()).await;
    tracing::debug!(parent: span, status = response.status().as_u16(), "answered");
    response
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
