//! This node's metrics, for Prometheus.

use crate::{rest::Refusal, routes::Context};
use axum::http::header::CONTENT_TYPE;
use axum::{Extension, extract::State, response::IntoResponse};
use soapbox_protocol::{Client, Error, ErrorCode};

pub(crate) async fn scrape(
    State(context): State<Context>,
    Extension(client): Extension<Client>,
) -> Result<impl IntoResponse, Refusal> {
    if !context.platform.users().is_admin(client.user()).await? {
        return Err(
            Error::new(ErrorCode::Forbidden, "only an admin may read the metrics, as they name every topic").into()
        );
    }
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], context.platform.telemetry().prometheus_text()?))
}
