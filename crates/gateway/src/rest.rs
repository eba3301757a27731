//! The routes that answer in JSON.

use crate::{routes::Context, sign_in};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use soapbox_protocol::{Client, Error, ErrorCode, broker::Receipt};

/// An error as `{"error": {"code", "message"}}`, on its code's status.
#[derive(Debug, serde::Serialize)]
pub(crate) struct Refusal {
    error: Error,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.error.code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, sign_in::advice(status), Json(self)).into_response()
    }
}

pub(crate) async fn publish(
    State(context): State<Context>,
    Extension(client): Extension<Client>,
    request: Request,
) -> Result<Json<Receipt>, Refusal> {
    let (mut head, body) = request.into_parts();
    let body = context.bodies.read(&head.headers, body).await?;
    Ok(Json(crate::publish::publish(&client, &mut head, body, false).await?))
}

pub(crate) async fn no_route() -> Refusal {
    let routes = "GET /soap/TOPIC?wsdl, POST /soap/TOPIC, POST /api/v1/topics/TOPIC/messages, GET /healthz and /readyz";
    Error::new(ErrorCode::NotFound, format!("there is no such route. A node has {routes}")).into()
}

pub(crate) async fn wrong_method(method: Method) -> impl IntoResponse {
    let error = Error::new(ErrorCode::BadRequest, format!("this route does not take {method}: see the Allow header"));
    (StatusCode::METHOD_NOT_ALLOWED, Refusal::from(error))
}
