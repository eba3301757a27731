//! The broker's metrics and spans, with the names of OpenTelemetry's conventions for messaging where it has any.

use crate::lock;
use crate::log::Logged;
use opentelemetry::KeyValue;
use opentelemetry::metrics::{BoundHistogram, Counter, Histogram};
use opentelemetry::trace::{SpanBuilder, SpanKind};
use soapbox_platform::{Span, Telemetry};
use soapbox_protocol::broker::{Activity, Verdict};
use soapbox_protocol::wire::headers::{TRACEPARENT, TRACESTATE};
use soapbox_protocol::{ErrorCode, Name};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

/// In seconds, as the conventions advise.
const DURATIONS: [f64; 14] = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1., 2.5, 5., 7.5, 10.];

pub(crate) struct Meters {
    telemetry: Telemetry,
    sent: Counter<u64>,
    calls: Histogram<f64>,
    pub(crate) deliveries: Counter<u64>,
    pub(crate) failed_calls: Counter<u64>,
    pub(crate) skipped: Counter<u64>,
    /// That of each topic which this node owns.
    pub(crate) activities: Arc<Mutex<HashMap<Name, Activity>>>,
}

impl Meters {
    pub(crate) fn new(telemetry: &Telemetry) -> Self {
        let (meter, activities) = (telemetry.meter(), Arc::<Mutex<HashMap<Name, Activity>>>::default());
        let gauge = |name, description, read: fn(&Activity) -> u64| {
            let activities = Arc::clone(&activities);
            let gauge = meter.u64_observable_gauge(name).with_description(description).with_callback(move |observer| {
                lock(&activities)
                    .values()
                    .for_each(|activity| observer.observe(read(activity), &by_topic(&activity.topic)));
            });
            gauge.build();
        };
        gauge("soapbox.backlog", "The most messages that a subscriber has pending", |it| it.backlog);
        gauge("soapbox.subscribers", "Subscribers", |it| it.subscribers);
        gauge("soapbox.subscribers.failing", "Subscribers that something holds up", |it| it.failing);
        gauge("soapbox.subscribers.paused", "Subscribers that are paused", |it| it.paused);
        gauge("soapbox.dead_letters", "Dead letters that are kept", |it| it.dead_letters);
        let counter = |name, description| meter.u64_counter(name).with_description(description).build();
        let calls =
            meter.f64_histogram("messaging.process.duration").with_description("How long calls with one message take");
        Self {
            telemetry: telemetry.clone(),
            sent: counter("messaging.client.sent.messages", "Messages that publishers have sent"),
            calls: calls.with_unit("s").with_boundaries(DURATIONS.into()).build(),
            deliveries: counter("soapbox.deliveries", "Messages that subscribers have acknowledged"),
            failed_calls: counter("soapbox.failed_calls", "Calls to subscribers that have failed"),
            skipped: counter("soapbox.skipped", "Messages that subscribers have passed over"),
            activities,
        }
    }

    pub(crate) fn published(&self, topic: &Name, count: usize, refusal: Option<ErrorCode>) {
        if count > 0 {
            self.sent.add(count as u64, &attributes("send", topic, refusal.map(ErrorCode::as_str)));
        }
    }

    /// Where the seconds of a topic's acknowledged calls go. Looking that up would cost more than recording them.
    pub(crate) fn good_calls(&self, topic: &Name) -> BoundHistogram<f64> {
        self.calls.bind(&attributes("process", topic, None))
    }

    pub(crate) fn call_failed(&self, topic: &Name, verdict: Verdict, took: Duration) {
        self.calls.record(took.as_secs_f64(), &attributes("process", topic, Some(&verdict.to_string())));
    }

    /// A span for the publishing of one message, which from then on has that for its trace context.
    pub(crate) fn send_span(
        &self,
        topic: &Name,
        id: &str,
        context: &[(&str, &str)],
        began: SystemTime,
    ) -> Option<Span> {
        let given = |wanted| context.iter().find(|(name, _)| *name == wanted).map(|(_, value)| *value);
        self.telemetry.span(given(TRACEPARENT), given(TRACESTATE), || {
            span("send", topic, id, None).with_kind(SpanKind::Producer).with_start_time(began)
        })
    }

    /// A span for the delivery of `message` to one subscriber, from now unless it `began` earlier.
    pub(crate) fn process_span(
        &self,
        topic: &Name,
        subscriber: &Name,
        message: &Logged,
        began: Option<SystemTime>,
    ) -> Option<Span> {
        let record = &message.record;
        self.telemetry.span(record.attribute(TRACEPARENT), record.attribute(TRACESTATE), || {
            let span = span("process", topic, &record.id, Some(subscriber)).with_kind(SpanKind::Consumer);
            span.with_start_time(began.unwrap_or_else(SystemTime::now))
        })
    }
}

pub(crate) fn by_topic(topic: &Name) -> [KeyValue; 1] {
    [KeyValue::new("topic", topic.to_string())]
}

fn attributes(operation: &'static str, topic: &Name, error: Option<&str>) -> Vec<KeyValue> {
    let mut attributes = vec![
        KeyValue::new("messaging.destination.name", topic.to_string()),
        KeyValue::new("messaging.operation.name", operation),
        KeyValue::new("messaging.system", "soapbox"),
    ];
    attributes.extend(error.map(|kind| KeyValue::new("error.type", kind.to_owned())));
    attributes
}

fn span(operation: &'static str, topic: &Name, id: &str, subscriber: Option<&Name>) -> SpanBuilder {
    let mut attributes = attributes(operation, topic, None);
    attributes.extend([
        KeyValue::new("messaging.operation.type", operation),
        KeyValue::new("messaging.message.id", id.to_owned()),
    ]);
    attributes
        .extend(subscriber.map(|name| KeyValue::new("messaging.destination.subscription.name", name.to_string())));
    SpanBuilder::from_name(format!("{operation} {topic}")).with_attributes(attributes)
}
