//! Errors as RFC 9457 has them.

use crate::{limits, sign_in};
use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use soapbox_protocol::{Error, ErrorCode, wire};
use std::fmt::Display;

pub(super) const PROBLEM_JSON: &str = "application/problem+json";

/// Why a request was refused or failed.
#[derive(Debug, serde::Serialize, schemars::JsonSchema)]
#[schemars(rename = "Problem")]
pub(crate) struct Refusal {
    /// The name of the status.
    title: &'static str,
    /// The HTTP status.
    status: u16,
    /// The kind of error, for programs: `bad_request`, `not_found`, `unavailable` and so on.
    code: &'static str,
    /// The cause and what to do about it, for people.
    detail: String,
    /// The field of the request that is missing, unknown or unreadable, such as `features[0].better`.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl Refusal {
    pub(super) fn bad(why: impl Display) -> Self {
        Error::new(ErrorCode::BadRequest, why).into()
    }

    pub(super) fn about(self, field: &str) -> Self {
        let field = wire::clipped(field.to_owned(), limits::FIELD_NAME_BYTES);
        Self { detail: format!("{field}: {}", self.detail), field: Some(field), ..self }
    }

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        Self { title: status.canonical_reason().unwrap_or_default(), status: status.as_u16(), ..self }
    }

    fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl From<Error> for Refusal {
    fn from(Error { code, message, .. }: Error) -> Self {
        let refusal = Self { title: "", status: code.status(), code: code.as_str(), detail: message, field: None };
        let status = refusal.status();
        refusal.with_status(status)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = self.status();
        (status, sign_in::advice(status), [(header::CONTENT_TYPE, PROBLEM_JSON)], Json(self)).into_response()
    }
}
