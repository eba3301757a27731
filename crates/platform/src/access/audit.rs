//! The log of who changed what.

use crate::limits;
use serde::Deserialize;
use soapbox_protocol::{Error, ErrorCode, Name, wire};

/// How the verbs that change nothing end. Any other is logged, so a new operation cannot be left out by mistake.
const READING: [&str; 16] = [
    "show",
    "list",
    "find",
    "search",
    "status",
    "activity",
    "document",
    "contract",
    "get",
    "versions",
    "plan",
    "wait",
    "message-settled",
    "subscriber-attach",
    "rebind",
    "service-renew",
];

/// The only fields of a request that are logged. The rest may hold secrets, as a URL's query does.
#[derive(Debug, Default, Deserialize)]
struct Named {
    topic: Option<Name>,
    group: Option<Name>,
    process: Option<Name>,
    service: Option<Name>,
    id: Option<Name>,
    /// That of an attachment is any text.
    name: Option<String>,
    right: Option<Name>,
    admin: Option<bool>,
}

/// Logs an operation that may have changed something, and how it ended.
pub(crate) fn record(user: &Name, operation: &str, request: &[u8], outcome: Result<&[u8], &Error>) {
    if READING.iter().any(|end| operation.ends_with(end)) {
        return;
    }
    let read = |json| serde_json::from_slice::<Named>(json).unwrap_or_default();
    // A new run's id and a deployed process's name are only in the reply.
    let (asked, answered) = (read(request), outcome.map(read).unwrap_or_default());
    tracing::info!(
        target: "soapbox::audit",
        parent: None,
        user = user.as_str(),
        operation,
        topic = asked.topic.as_deref(),
        group = asked.group.as_deref(),
        process = asked.process.as_deref(),
        service = asked.service.as_deref(),
        id = asked.id.or(answered.id).as_deref(),
        name = asked.name.or(answered.name).map(|name| wire::clipped(name, limits::AUDITED_NAME)).as_deref(),
        right = asked.right.as_deref(),
        admin = asked.admin,
        outcome = outcome.map_or_else(|error| error.code.as_str(), |_| "done"),
        "audit"
    );
}

/// Logs a request that was refused for want of a right.
pub(crate) fn refusal(user: &str, operation: &str, error: &Error) {
    if matches!(error.code, ErrorCode::Forbidden | ErrorCode::Unauthorized) {
        let (outcome, reason) = (error.code.as_str(), error.message.as_str());
        tracing::warn!(target: "soapbox::audit", parent: None, user, operation, outcome, reason, "audit");
    }
}
