//! How a call ended, and what that means.

use crate::limits;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use soapbox_platform::HttpReply;
use soapbox_protocol::broker::{Attempt, Verdict};
use soapbox_protocol::{Error, ErrorCode, wire};
use std::time::{Duration, SystemTime};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Outcome {
    pub(super) verdict: Verdict,
    /// Empty for an acknowledgement.
    pub(super) reason: String,
    /// The least wait that the subscriber asked for.
    pub(super) retry_after: Duration,
    pub(super) status: Option<u16>,
    pub(super) reply: Option<String>,
    pub(super) took: Option<Duration>,
}

impl Outcome {
    pub(super) fn new(verdict: Verdict, reason: impl ToString) -> Self {
        Self { verdict, reason: reason.to_string(), retry_after: Duration::ZERO, status: None, reply: None, took: None }
    }

    pub(super) fn acknowledged() -> Self {
        Self::new(Verdict::Acknowledged, "")
    }

    pub(super) fn outage(reason: impl ToString) -> Self {
        Self::new(Verdict::Outage, reason)
    }

    pub(super) fn refusal(reason: impl ToString) -> Self {
        Self::new(Verdict::Refusal, reason)
    }

    /// That of an SDK handler which failed.
    pub(super) fn of_handler(refused: bool, reason: &str) -> Self {
        match refused {
            true => Self::refusal(format!("the handler refused the message: {reason}")),
            false => Self::outage(format!("the handler is unavailable: {reason}")),
        }
    }

    /// Only a 2xx with no Fault acknowledges.
    pub(super) fn of_reply(reply: &HttpReply) -> Self {
        let header = |name| reply.headers.get(name).and_then(|value: &http::HeaderValue| value.to_str().ok());
        let status = reply.status.as_u16();
        let mut outcome = match soapbox_contract::fault_reason(header(CONTENT_TYPE), &reply.body) {
            None if reply.status.is_success() => Self::acknowledged(),
            None if reply.status.is_redirection() => {
                Self::outage(format!("HTTP {}, and redirects are not followed", reply.status))
            }
            None => Self::new(failure_by(status), format!("HTTP {}", reply.status)),
            Some(fault) => Self::new(failure_by(status), format!("a Fault with HTTP {status}: {fault}")),
        };
        let asked = header(RETRY_AFTER).and_then(|text| match text.parse() {
            Ok(seconds) => Some(Duration::from_secs(seconds)),
            Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
        });
        (outcome.status, outcome.retry_after) = (Some(status), asked.unwrap_or_default().min(limits::RETRY_AFTER));
        outcome
    }

    pub(super) fn is_acknowledged(&self) -> bool {
        self.verdict == Verdict::Acknowledged
    }

    pub(super) fn attempt(&self, sequence: u64) -> Attempt {
        let mut attempt = Attempt::new(sequence, SystemTime::now(), self.verdict);
        (attempt.took, attempt.status) = (self.took, self.status);
        attempt.reply = self.reply.clone().map(|reply| wire::clipped(reply, limits::REPLY_SHOWN));
        attempt.error = (!self.is_acknowledged()).then(|| one_line(&self.reason));
        attempt
    }
}

/// A call that could not be made counts against the message only if the message is the cause.
impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        match error.code {
            ErrorCode::InvalidMessage | ErrorCode::TooLarge | ErrorCode::NotFound => Self::refusal(error),
            _ => Self::outage(error),
        }
    }
}

/// What a failure with this status means, whatever came with it.
pub(super) fn failure_by(status: u16) -> Verdict {
    match status {
        300..=399 | 401 | 403 | 404 | 407 | 408 | 429 | 502..=504 => Verdict::Outage,
        410 => Verdict::Gone,
        _ => Verdict::Refusal,
    }
}

/// Much of a reason is the subscriber's own text, and it will be shown and logged.
pub(super) fn one_line(reason: &str) -> String {
    let is_unfit = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    wire::clipped(reason.replace(is_unfit, " "), wire::limits::REASON_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FAULT: &str = "<s:Envelope xmlns:s='http://schemas.xmlsoap.org/soap/envelope/'><s:Body><s:Fault>\
        <faultstring>locked</faultstring></s:Fault></s:Body></s:Envelope>";

    fn judged(status: u16, retry_after: &str, body: &str) -> Outcome {
        let headers = http::HeaderMap::from_iter([(RETRY_AFTER, retry_after.parse().unwrap())]);
        Outcome::of_reply(&HttpReply { status: status.try_into().unwrap(), headers, body: body.into() })
    }

    #[test]
    fn the_status_tells_an_outage_from_a_refusal() {
        for body in ["", FAULT] {
            for status in [301, 307, 401, 403, 404, 407, 408, 429, 502, 503, 504] {
                assert_eq!(judged(status, "", body).verdict, Verdict::Outage, "{status}");
            }
            for status in [400, 405, 409, 413, 415, 422, 500, 501] {
                assert_eq!(judged(status, "", body).verdict, Verdict::Refusal, "{status}");
            }
            assert_eq!(judged(410, "", body).verdict, Verdict::Gone);
        }
    }

    #[test]
    fn only_a_success_with_no_fault_acknowledges() {
        assert!(judged(202, "", "").is_acknowledged() && judged(200, "", "<html>thanks</html>").is_acknowledged());
        let Outcome { verdict, reason, .. } = judged(200, "", FAULT);
        assert_eq!((verdict, reason.as_str()), (Verdict::Refusal, "a Fault with HTTP 200: locked"));
        assert_eq!(judged(503, "", "").reason, "HTTP 503 Service Unavailable");
        assert!(judged(302, "", "").reason.contains("not followed"));
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_within_a_bound() {
        let wait = |text: &str| judged(429, text, "").retry_after.as_secs();
        let soon = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(600));
        assert_eq!([wait("7"), wait("99999999"), wait("soon"), wait("Sun, 06 Nov 1994 08:49:37 GMT")], [7, 3600, 0, 0]);
        assert!((500..=600).contains(&wait(&soon)));
    }
}
