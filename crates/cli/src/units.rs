//! Durations, sizes and times, as people type and read them.

use bytesize::ByteSize;
use std::time::{Duration, SystemTime};

pub(crate) fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    soapbox_protocol::parse_duration(text).ok_or("write a duration with its unit, such as 200ms, 5s or 2h")
}

pub(crate) fn parse_size(text: &str) -> Result<u64, &'static str> {
    text.parse().map(|size: ByteSize| size.as_u64()).map_err(|_| "write a size such as 4096, 64KB or 8MiB")
}

pub(crate) fn duration(span: Duration) -> String {
    humantime::format_duration(span).to_string()
}

pub(crate) fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

pub(crate) fn time(at: SystemTime) -> String {
    humantime::format_rfc3339_seconds(at).to_string()
}
