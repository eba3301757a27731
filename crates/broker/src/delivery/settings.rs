//! How a subscriber is to be called.

use crate::{limits, topics::TopicRecord};
use serde::{Deserialize, Serialize};
use soapbox_contract::SoapVersion;
use soapbox_platform::HttpUrl;
use soapbox_protocol::broker::{AddSubscriber, Format, Mode};
use soapbox_protocol::{Error, ErrorCode};
use std::{ops::RangeInclusive, time::Duration};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) route: Route,
    pub(crate) timeout: Duration,
    pub(crate) retry_delay: Duration,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Route {
    Sdk { pull_above: Option<u64> },
    Nats { format: Format },
    Http { url: String, format: Format, gzip: bool },
}

impl Settings {
    pub(crate) fn asked_by(request: &AddSubscriber, topic: &TopicRecord) -> Result<Self, Error> {
        let route = match (&request.url, request.format) {
            (Some(url), format) => {
                url.parse::<HttpUrl>()?;
                let soap = if topic.edition.soap == SoapVersion::V11 { Format::Soap11 } else { Format::Soap12 };
                Route::Http { url: url.clone(), format: format.unwrap_or(soap), gzip: request.gzip }
            }
            (None, _) if request.gzip => return Err(refuse("--gzip is for a subscriber with a --url")),
            (None, Some(format)) => Route::Nats { format },
            (None, None) => Route::Sdk { pull_above: request.pull_above },
        };
        if !matches!(route, Route::Sdk { .. }) {
            if request.pull_above.is_some() {
                return Err(refuse("--pull-above is for the subscriber SDK: leave out --url and --format"));
            }
            if topic.mode == Mode::Pull {
                return Err(refuse("only the subscriber SDK can fetch from a provider in pull mode"));
            }
        }
        Ok(Self {
            route,
            timeout: within("--timeout", request.timeout.unwrap_or(limits::CALL_TIMEOUT), limits::CALL_TIMEOUTS)?,
            retry_delay: within(
                "--retry-delay",
                request.retry_delay.unwrap_or(limits::RETRY_DELAY),
                limits::RETRY_DELAYS,
            )?,
        })
    }

    /// How long to wait after `attempts` at one message have failed.
    pub(super) fn wait_after(&self, attempts: u32, seed: u64) -> Duration {
        super::backoff(attempts, self.retry_delay, *limits::RETRY_DELAYS.end(), seed)
    }
}

fn within(flag: &str, value: Duration, range: RangeInclusive<Duration>) -> Result<Duration, Error> {
    let outside = || refuse(&format!("{flag} must be from {:?} to {:?}", range.start(), range.end()));
    range.contains(&value).then_some(value).ok_or_else(outside)
}

fn refuse(text: &str) -> Error {
    Error::new(ErrorCode::BadRequest, text)
}
