//! `/api/v1`: each operation at the route that it is declared with, passed on to its service as the caller.

mod answer;
mod contracts;
mod endpoint;
mod fields;
mod kind;
mod openapi;
mod refusal;
mod request;

pub(crate) use refusal::Refusal;

use crate::{limits, publish::text, routes::Context};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on, post};
use axum::{Extension, Json, Router};
use endpoint::{ENDPOINTS, Endpoint};
use request::Sent;
use soapbox_protocol::wire::{self, headers::TRACEPARENT};
use soapbox_protocol::{Client, Error, ErrorCode, broker::Receipt};

const ROOT: &str = "/api/v1";
/// The one route that is not declared, as its body is the message itself.
const PUBLISH: &str = "/api/v1/topics/{topic}/messages";
const DOCUMENT: &str = "/api/v1/openapi.json";

pub(crate) fn routes() -> Router<Context> {
    let routes = Router::new().route(PUBLISH, post(publish)).route(DOCUMENT, get(openapi::serve));
    ENDPOINTS.iter().fold(routes, |routes, endpoint| {
        let method = endpoint.route.method.parse::<Method>().ok().and_then(|it| MethodFilter::try_from(it).ok());
        let handler = move |State(context), Extension(client), request| forward(endpoint, context, client, request);
        routes.route(&endpoint.path(), on(method.expect("a route is declared with a method of HTTP"), handler))
    })
}

async fn forward(
    endpoint: &'static Endpoint,
    context: Context,
    mut client: Client,
    request: Request,
) -> Result<Response, Refusal> {
    let (mut head, body) = request.into_parts();
    let body = context.uploads.read(&head.headers, body).await?;
    let (size, limits) = (body.len(), context.limits);
    let sent = Sent::read(&mut head, body.clone()).await?;
    let (fields, json) = by_size(&context, size, move || {
        let fields = sent.fields(endpoint, limits)?;
        let json = wire::to_json(&fields)?;
        Ok((fields, json))
    })
    .await?;
    if let Some(traceparent) = text(&head.headers, TRACEPARENT) {
        client = client.with_traceparent(&traceparent);
    }
    let outcome = client.call_by_name(endpoint.service, endpoint.verb, json).await;
    // Its room has stood for the copies that were made of it.
    drop(body);
    match outcome {
        Ok(reply) => answer::answer(endpoint, &context, &head, &fields, reply).await,
        // Only now, so that a sound request is not read twice.
        Err(error) if error.code == ErrorCode::BadRequest => {
            by_size(&context, size, move || Err(fields.flaw().unwrap_or(error.into()))).await
        }
        Err(error) => Err(error.into()),
    }
}

/// Does `work` here, unless it is on so many bytes that it would hold up other connections.
async fn by_size<T: Send + 'static>(
    context: &Context,
    bytes: usize,
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    if bytes <= limits::INLINE_BYTES { work() } else { context.platform.workers().run(|_| Ok(work())).await? }
}

async fn publish(
    State(context): State<Context>,
    Extension(client): Extension<Client>,
    request: Request,
) -> Result<Json<Receipt>, Refusal> {
    let (mut head, body) = request.into_parts();
    let body = context.bodies.read(&head.headers, body).await?;
    Ok(Json(crate::publish::publish(&context.platform, &client, &mut head, body, false).await?))
}

pub(crate) async fn no_route() -> Refusal {
    let advice = format!("{DOCUMENT} lists those of REST, and SOAP is at /soap/TOPIC");
    Error::new(ErrorCode::NotFound, format!("there is no such route. {advice}")).into()
}

pub(crate) async fn wrong_method(method: Method) -> impl IntoResponse {
    let error = Error::new(ErrorCode::BadRequest, format!("this route does not take {method}: see the Allow header"));
    Refusal::from(error).with_status(StatusCode::METHOD_NOT_ALLOWED)
}
