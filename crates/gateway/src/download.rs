//! Sending a user's file.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub(crate) const BYTES: &str = "application/octet-stream";

/// What RFC 8187 has encoded in a file's name, and a little more.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// Whatever its name or its content suggests, a browser is to save it.
pub(crate) fn download(name: &str, content: Bytes) -> Response {
    let plain = name.replace(|it: char| !it.is_ascii_alphanumeric() && !" .-_".contains(it), "_");
    let how = format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{}", utf8_percent_encode(name, ENCODED));
    ([(header::CONTENT_TYPE, BYTES), (header::CONTENT_DISPOSITION, &how)], content).into_response()
}
