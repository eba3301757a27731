//! Makes one call to a subscriber, by whichever door it has, and says how that ended.

use super::errand::Errands;
use super::http::{self, Endpoint};
use super::outcome::{Outcome, failure_by};
use super::{Feed, Post, Route, Settings, tailored};
use crate::log::Logged;
use crate::{limits, render::render};
use async_nats::HeaderMap;
use opentelemetry::metrics::BoundHistogram;
use soapbox_contract::{XPath, charset, decode, root_part};
use soapbox_protocol::broker::{Exchange, Format, Verdict};
use soapbox_protocol::wire::line::{Line, Silence};
use soapbox_protocol::wire::{self, chunks, headers};
use soapbox_protocol::{Error, ErrorCode};
use std::{borrow::Cow, sync::Arc, time::Instant};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    InTurn,
    Redrive,
    Heartbeat,
    Test,
}

/// What one call carries.
#[derive(Clone, Copy)]
pub(super) struct Parcel<'a> {
    pub(super) message: &'a Logged,
    pub(super) purpose: Purpose,
    pub(super) attempt: u32,
    pub(super) traceparent: Option<&'a str>,
}

impl<'a> Parcel<'a> {
    pub(super) fn new(message: &'a Logged, purpose: Purpose, attempt: u32) -> Self {
        Self { message, purpose, attempt, traceparent: message.record.attribute(headers::TRACEPARENT) }
    }

    /// The name of the header that says why this is no ordinary call.
    pub(super) fn mark(&self) -> Option<&'static str> {
        match self.purpose {
            Purpose::InTurn => None,
            Purpose::Redrive => Some(headers::REDRIVE),
            Purpose::Heartbeat => Some(headers::HEARTBEAT),
            Purpose::Test => Some(headers::TEST),
        }
    }

    /// The headers that say which message a call is. Each value was checked when it was published.
    pub(super) fn labels(&self) -> impl Iterator<Item = (&'static str, Cow<'a, str>)> + use<'a> {
        let record = &self.message.record;
        let always = [
            (headers::ID, record.id.as_str().into()),
            (headers::SEQUENCE, self.message.sequence.to_string().into()),
            (headers::PUBLISHER, record.publisher.as_str().into()),
            (headers::ATTEMPT, self.attempt.to_string().into()),
        ];
        let traceparent = self.traceparent.map(|value| (headers::TRACEPARENT, value.into()));
        let tracestate = record.attribute(headers::TRACESTATE).map(|value| (headers::TRACESTATE, value.into()));
        always.into_iter().chain(traceparent).chain(tracestate).chain(self.mark().map(|name| (name, "true".into())))
    }
}

enum Door {
    Http(Box<Endpoint>),
    Nats { subject: String, line: Box<Line>, format: Format },
    Sdk(Box<Errands>),
}

pub(super) struct Courier {
    feed: Arc<Feed>,
    settings: Arc<Settings>,
    door: Door,
    good_calls: BoundHistogram<f64>,
    /// Filled in as the call is made, for a test.
    transcript: Option<Box<Transcript>>,
}

#[derive(Default)]
struct Transcript {
    request_headers: Vec<(String, String)>,
    request: String,
    reply_headers: Vec<(String, String)>,
}

impl Courier {
    pub(super) async fn open(feed: &Arc<Feed>, post: &Post) -> Result<Self, Error> {
        let (platform, settings) = (&feed.state.platform, Arc::clone(&post.settings));
        let door = match settings.route {
            Route::Http(format) => Door::Http(Box::new(Endpoint::new(&feed.state.http, &settings, format)?)),
            Route::Nats(format) => {
                let line = Line::open(platform.nats(), &platform.prefix().push_reply(&settings.name)).await?;
                Door::Nats {
                    subject: platform.prefix().push(&settings.name, &feed.topic.name),
                    line: Box::new(line),
                    format,
                }
            }
            Route::Sdk => Door::Sdk(Box::new(Errands::open(feed, post).await?)),
        };
        let good_calls = feed.state.meters.good_calls(&feed.topic.name);
        Ok(Self { feed: Arc::clone(feed), settings, door, good_calls, transcript: None })
    }

    /// Waits for a reason to try again at once, which only a new instance of the SDK is.
    pub(super) async fn newcomer(&mut self) {
        match &mut self.door {
            Door::Sdk(errands) => errands.newcomer().await,
            _ => std::future::pending().await,
        }
    }

    pub(super) async fn call(&mut self, parcel: Parcel<'_>) -> Outcome {
        let began = Instant::now();
        let mut span =
            self.feed.state.meters.process_span(&self.feed.topic.name, &self.settings.name, parcel.message, None);
        let traceparent = span.as_ref().map(soapbox_platform::Span::traceparent);
        let parcel = Parcel { traceparent: traceparent.as_deref().or(parcel.traceparent), ..parcel };
        let mut outcome = self.try_call(parcel).await.unwrap_or_else(Outcome::from);
        let took = *outcome.took.insert(began.elapsed());
        if outcome.is_acknowledged() {
            self.good_calls.record(took.as_secs_f64());
        } else {
            self.feed.state.meters.call_failed(&self.feed.topic.name, outcome.verdict, took);
            outcome.reason = self.settings.hide(outcome.reason);
            span.iter_mut().for_each(|span| span.fail(outcome.verdict, &outcome.reason));
        }
        outcome
    }

    async fn try_call(&mut self, parcel: Parcel<'_>) -> Result<Outcome, Error> {
        let Self { feed, settings, door, transcript, .. } = self;
        let own_copy = match settings.set.is_empty() || parcel.purpose == Purpose::Heartbeat {
            true => None,
            false => Box::pin(tailored(&feed.state, &feed.topic, parcel.message, settings)).await?,
        };
        let parcel = Parcel { message: own_copy.as_ref().unwrap_or(parcel.message), ..parcel };
        let (mut outcome, content_type, reply) = match door {
            Door::Http(endpoint) => {
                let request = endpoint.request(feed, settings, &parcel).await?;
                if let Some(it) = transcript {
                    it.request_headers = http::shown(&request.headers, settings);
                    it.request = String::from_utf8_lossy(&request.text).into_owned();
                }
                let reply =
                    endpoint.post(request, settings).await.map_err(|why| Error::new(ErrorCode::Unavailable, why))?;
                transcript.iter_mut().for_each(|it| it.reply_headers = http::shown(&reply.headers, settings));
                let content_type =
                    settings.ack_when.as_ref().and_then(|_| reply.headers.get("content-type")?.to_str().ok());
                (Outcome::of_reply(&reply), content_type.map(str::to_owned), reply.body)
            }
            Door::Nats { subject, line, format } => {
                let (outcome, reply) =
                    Box::pin(request(feed, settings, (line, subject, *format), parcel, transcript)).await?;
                (outcome, None, reply)
            }
            Door::Sdk(errands) => {
                let (outcome, sent) = Box::pin(errands.run(parcel)).await?;
                transcript.iter_mut().for_each(|it| it.request = String::from_utf8_lossy(&sent).into_owned());
                return Ok(outcome);
            }
        };
        if !reply.is_empty() {
            // Twice as much as is shown, so that no secret is cut in two before it is hidden.
            let start = &reply[..reply.len().min(2 * limits::REPLY_SHOWN)];
            outcome.reply = Some(settings.hide(String::from_utf8_lossy(start).into_owned()));
        }
        if let Some(condition) = settings.ack_when.clone().filter(|_| outcome.is_acknowledged()) {
            let judge = move |_: &mut _| Ok(objection(&condition, content_type.as_deref(), &reply));
            if let Some(reason) = Box::pin(feed.state.workers.run(judge)).await? {
                (outcome.verdict, outcome.reason) = (Verdict::Refusal, reason);
            }
        }
        Ok(outcome)
    }
}

/// Why `reply` does not meet the `condition` of `--ack-when`, if it does not.
fn objection(condition: &XPath, content_type: Option<&str>, reply: &[u8]) -> Option<String> {
    let root = content_type.and_then(|content_type| root_part(content_type, reply));
    let (label, body) = root.map_or((content_type, reply), |root| (root.content_type, root.body));
    match decode(body, label.and_then(charset)).and_then(|text| condition.is_true_of(&text)) {
        Ok(true) => None,
        _ if body.trim_ascii().is_empty() => Some("the reply is empty, so --ack-when is not true of it".to_owned()),
        Ok(false) => Some(format!("--ack-when is not true of the reply: {}", condition.text())),
        Err(cause) => Some(format!("--ack-when cannot read the reply: {cause}")),
    }
}

/// Calls a plain NATS client. The code of an error that it answers with counts as an HTTP status would.
async fn request(
    feed: &Feed,
    settings: &Settings,
    (line, subject, format): (&mut Line, &str, Format),
    parcel: Parcel<'_>,
    transcript: &mut Option<Box<Transcript>>,
) -> Result<(Outcome, Vec<u8>), Error> {
    let body = render(&feed.state, &feed.topic, parcel.message, format.into()).await?;
    let (sequence, bytes, most) = (parcel.message.sequence, body.len(), chunks::size(feed.state.platform.nats()));
    if bytes > most {
        let advice = "call this subscriber by --url or through the SDK";
        let text = format!("message {sequence} has {bytes} bytes, and a request takes {most}: {advice}");
        return Err(Error::new(ErrorCode::TooLarge, text));
    }
    let mut map = HeaderMap::new();
    parcel.labels().for_each(|(name, value)| map.insert(name, value.as_ref()));
    if let Some(it) = transcript {
        it.request_headers = parcel.labels().map(|(name, value)| (name.to_owned(), value.into_owned())).collect();
        it.request = String::from_utf8_lossy(&body).into_owned();
    }
    let answer = match line.call(subject.to_owned(), map, body, settings.timeout).await {
        Ok(answer) => answer,
        Err(Silence::NoResponder) => return Ok((Outcome::outage(format!("nobody listens on {subject}")), Vec::new())),
        Err(silence) => return Ok((Outcome::outage(silence), Vec::new())),
    };
    let status = headers::get(answer.headers.as_ref(), headers::SERVICE_ERROR_CODE).and_then(|code| code.parse().ok());
    let failure = |error| Outcome { status, ..Outcome::new(status.map_or(Verdict::Refusal, failure_by), error) };
    Ok((
        Error::from_headers(answer.headers.as_ref()).map_or_else(Outcome::acknowledged, failure),
        answer.payload.into(),
    ))
}

/// Calls a subscriber once with `message`, which is in no log.
pub(crate) async fn test(feed: &Arc<Feed>, post: &Post, message: &Logged) -> Result<Exchange, Error> {
    let mut courier = Courier::open(feed, post).await?;
    courier.transcript = Some(Box::default());
    let call = tokio::time::timeout(limits::TEST_TIMEOUT, courier.call(Parcel::new(message, Purpose::Test, 1))).await;
    let outcome =
        call.unwrap_or_else(|_| Outcome::outage(format!("a test waits only {:?} for its reply", limits::TEST_TIMEOUT)));
    post.cursor.note(0, &outcome);
    let to = match &courier.door {
        Door::Http(_) => post.settings.asked().url.clone().unwrap_or_default(),
        Door::Nats { subject, .. } => subject.clone(),
        Door::Sdk(_) => "the subscriber SDK".to_owned(),
    };
    let (mut exchange, Transcript { request_headers, request, reply_headers }) =
        (Exchange::new(to, outcome.attempt(0)), *courier.transcript.unwrap_or_default());
    (exchange.request_headers, exchange.reply_headers) = (request_headers, reply_headers);
    exchange.request = wire::clipped(hide_password(post.settings.hide(request)), limits::REQUEST_SHOWN);
    Ok(exchange)
}

/// A short password, or a digest, is hidden by where it stands.
fn hide_password(mut request: String) -> String {
    if let Some(end) = request.find("</wsse:Password>")
        && let Some(start) = request[..end].rfind("\">")
    {
        request.replace_range(start + 2..end, super::settings::HIDDEN);
    }
    request
}
