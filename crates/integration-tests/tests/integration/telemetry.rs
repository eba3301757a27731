//! Traces and metrics, as an OTLP receiver and Prometheus get them.

use crate::lab::*;
use crate::runs::agency::{Agency, reservation, sold_out, trip};
use futures_util::StreamExt;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::{common::v1::any_value::Value, trace::v1::Span};
use prost::Message;
use rustix::process::Signal;
use soapbox_provider_sdk::Provider;
use std::time::Duration;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLER: &str = "b7ad6b7169203331";

fn traceparent(span: &str) -> String {
    format!("00-{TRACE}-{span}-01")
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn attribute<'a>(span: &'a Span, key: &str) -> Option<&'a str> {
    match span.attributes.iter().find(|it| it.key == key)?.value.as_ref()?.value.as_ref()? {
        Value::StringValue(text) => Some(text),
        _ => None,
    }
}

/// An OTLP receiver over HTTP, which decodes with the protocol's own generated types.
struct Collector(Endpoint);

impl Collector {
    async fn with_node() -> (Self, Node) {
        let collector = Endpoint::start().await;
        collector.answer(|_| Reply::new(200, "").header("content-type", "application/x-protobuf"));
        let node = node_exporting_to(&collector.url).await;
        (Self(collector), node)
    }

    fn decoded<T: Message + Default>(&self, path: &str) -> Vec<T> {
        self.0.calls().into_iter().filter(|call| call.path == path).map(|call| T::decode(call.body).unwrap()).collect()
    }

    /// Waits for `count` spans whose names begin with `name`.
    async fn spans(&self, name: &str, count: usize) -> Vec<Span> {
        let look = async || {
            let exports = self.decoded::<ExportTraceServiceRequest>("/v1/traces").into_iter();
            let spans = exports.flat_map(|it| it.resource_spans).flat_map(|it| it.scope_spans).flat_map(|it| it.spans);
            Vec::from_iter(spans.filter(|span| span.name.starts_with(name)))
        };
        until(name, look, |spans| spans.len() >= count).await
    }
}

async fn node_exporting_to(url: &str) -> Node {
    let often = [("OTEL_BSP_SCHEDULE_DELAY", "50"), ("OTEL_METRIC_EXPORT_INTERVAL", "500")];
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", url), ("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=coast")];
    Node::start_in(&[&often[..], &variables].concat(), &[]).await
}

#[tokio::test]
async fn one_trace_runs_from_the_provider_to_a_subscriber_of_each_kind() {
    let (collector, node) = Collector::with_node().await;
    let node = node.with_tsunami().await;
    let (http, sdk) = (node.subscribe("http", &[]).await, Inbox::start(&node, "sdk").await);
    node.command(&["subscriber", "add", TOPIC, "nats", "--format", "xml"]).json().await;
    let nats = node.client("nats").await.nats().clone();
    let mut pushes = nats.subscribe("soapbox.v1.push.nats.tsunami").await.unwrap();
    nats.request("$JS.API.INFO", "".into()).await.unwrap();
    let message = soapbox_provider_sdk::Message::new(warning(1)).with_id("b-1").with_traceparent(traceparent(CALLER));
    Provider::connect(&node.nats_url, "buoy", TOPIC).await.unwrap().publish(message).await.unwrap();
    let push = in_time("a push", pushes.next()).await.unwrap();
    nats.publish(push.reply.unwrap(), "".into()).await.unwrap();

    let send = collector.spans("send tsunami", 1).await.remove(0);
    assert_eq!([hex(&send.trace_id), hex(&send.parent_span_id)], [TRACE, CALLER]);
    let labels = ["system", "operation.name", "destination.name", "message.id"];
    assert_eq!(
        labels.map(|key| attribute(&send, &format!("messaging.{key}")).unwrap()),
        ["soapbox", "send", TOPIC, "b-1"]
    );
    let calls = collector.spans("process tsunami", 3).await;
    assert!(calls.iter().all(|span| span.trace_id == send.trace_id && span.parent_span_id == send.span_id));
    let context_of = |user| {
        let span = calls.iter().find(|span| attribute(span, "messaging.destination.subscription.name") == Some(user));
        traceparent(&hex(&span.unwrap().span_id))
    };
    assert_eq!(http.calls()[0].header("traceparent").unwrap(), context_of("http"));
    assert_eq!(push.headers.unwrap().get("traceparent").unwrap().as_str(), context_of("nats"));
    // A frame is shared, so it carries the context that all its subscribers' spans have for a parent.
    assert_eq!(sdk.calls()[0].traceparent, Some(traceparent(&hex(&send.span_id))));
    assert_ne!(context_of("sdk"), context_of("http"));
    assert_eq!(collector.0.calls()[0].header("x-tenant"), Some("coast"));

    let metrics = async || {
        let exports = collector.decoded::<ExportMetricsServiceRequest>("/v1/metrics").into_iter();
        let scopes = exports.flat_map(|it| it.resource_metrics).flat_map(|it| it.scope_metrics);
        Vec::from_iter(scopes.flat_map(|it| it.metrics).map(|metric| metric.name))
    };
    let wanted = ["messaging.client.sent.messages", "messaging.process.duration", "soapbox.deliveries"];
    until("the metrics", metrics, |names| wanted.iter().all(|name| names.iter().any(|it| it == name))).await;
}

#[tokio::test]
async fn a_publish_over_http_joins_its_callers_trace_and_failures_are_marked() {
    let (collector, node) = Collector::with_node().await;
    let node = node.with_tsunami().await;
    node.subscribe("coast", &["--retry-delay", "1m"]).await.answer(|_| Reply::new(503, ""));
    for (body, status) in [(warning(1), 202), (warning(2).replace("7.4", "strong"), 500)] {
        let request = node.post("/soap/tsunami", envelope(SOAP11, &body)).header("content-type", "text/xml");
        request.header("Traceparent", &traceparent(CALLER)).send().await.with_status(status);
    }
    let spans = [collector.spans("send tsunami", 2).await, collector.spans("process tsunami", 1).await].concat();
    assert!(spans.iter().all(|span| hex(&span.trace_id) == TRACE));
    let errors = Vec::from_iter(spans.iter().map(|span| attribute(span, "error.type")));
    assert_eq!(errors[..3], [None, Some("invalid_message"), Some("outage")]);
}

#[tokio::test]
async fn a_runs_calls_are_one_trace() {
    let (collector, node) = Collector::with_node().await;
    let agency = Agency::open(&node.nats_url).await;
    let _air = agency.desk("air", "flight", 1, sold_out()).await;
    let jet = agency.desk("jet", "flight", 2, reservation("j-1", 600)).await;
    let _inn = agency.desk("inn", "hotel", 1, reservation("i-1", 200)).await;
    agency.run(trip(Some("must-fly.xml"))).await;

    let (run, calls) = (collector.spans("run travel", 1).await.remove(0), collector.spans("perform ", 4).await);
    assert!(calls.iter().all(|span| span.trace_id == run.trace_id && span.parent_span_id == run.span_id));
    let call = |service| calls.iter().find(|span| span.name == format!("perform {service}")).unwrap();
    assert_eq!(["air", "jet", "bank"].map(|it| attribute(call(it), "error.type")), [Some("fault"), None, None]);
    let context = format!("00-{}-{}-01", hex(&run.trace_id), hex(&call("jet").span_id));
    assert_eq!(jet.0.calls()[0].header("traceparent"), Some(&*context));
}

#[tokio::test]
async fn a_collector_that_never_answers_holds_up_neither_delivery_nor_a_stop() {
    let collector = Endpoint::start().await;
    collector.answer(|_| Reply::new(200, "").after(Duration::MAX));
    let mut node = node_exporting_to(&collector.url).await.with_tsunami().await;
    collector.received(1).await;
    let coast = node.subscribe("coast", &[]).await;
    // More spans than the exporter's queue holds.
    let provider = Provider::connect(&node.nats_url, "buoy", TOPIC).await.unwrap();
    assert!(provider.publish_all((1..=1_500).map(warning)).await.iter().all(Result::is_ok));
    coast.received(1_500).await;
    assert!(node.process.end_with(Signal::TERM).await.success());
}

#[tokio::test]
async fn prometheus_is_told_of_deliveries_and_of_what_is_held_up() {
    let node = Node::tsunami().await;
    let (_coast, _sdk) = (node.subscribe("coast", &[]).await, Inbox::start(&node, "sdk").await);
    node.command(&["subscriber", "add", TOPIC, "absent", "--format", "xml"]).json().await;
    node.publish(1..=3).await;
    let lines = [("deliveries_total", 6), ("backlog", 3), ("subscribers", 3), ("subscribers_failing", 1)];
    let lines = lines.map(|(name, value)| format!("\nsoapbox_{name}{{topic=\"tsunami\"}} {value}\n"));
    let scrape = async || node.get("/metrics").send().await.with_status(200).text().to_owned();
    until("the metrics", scrape, |text| lines.iter().all(|line| text.contains(line))).await;
}

#[tokio::test]
async fn spans_go_by_grpc_on_request() {
    let collector = Endpoint::start().await;
    collector.answer(|_| Reply::new(200, "").header("content-type", "application/grpc").header("grpc-status", "0"));
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector.url), ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")];
    let node = Node::start_in(&[&variables[..], &[("OTEL_BSP_SCHEDULE_DELAY", "50")]].concat(), &[]).await;
    let node = node.with_tsunami().await;
    node.publish([1]).await;
    let call = collector.received(1).await.remove(0);
    assert!(call.path.ends_with("/opentelemetry.proto.collector.trace.v1.TraceService/Export"), "{}", call.path);
    // gRPC puts a flag and a length before each message.
    let export = ExportTraceServiceRequest::decode(call.body.slice(5..)).unwrap();
    assert_eq!(export.resource_spans[0].scope_spans[0].spans[0].name, "send tsunami");
}
