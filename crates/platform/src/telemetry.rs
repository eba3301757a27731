//! A node's metrics and traces. Metrics are always kept, for `/metrics`; anything is exported only as `OTEL_*` asks.

use crate::limits;
use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span as _, SpanBuilder, Status, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use opentelemetry_sdk::{Resource, metrics::SdkMeterProvider, propagation::TraceContextPropagator};
use soapbox_protocol::{Error, ErrorCode, wire::headers};
use std::{collections::HashMap, fmt::Display};

const SCOPE: &str = "soapbox";

/// Clones are the same.
#[derive(Debug, Clone)]
pub struct Telemetry {
    meters: SdkMeterProvider,
    registry: prometheus::Registry,
    traces: Option<(SdkTracerProvider, SdkTracer)>,
}

/// A span, which ends when it is dropped.
#[derive(Debug)]
pub struct Span(Box<opentelemetry_sdk::trace::Span>);

impl Telemetry {
    pub(crate) fn start(node: &str) -> Result<Self, Error> {
        // The HTTP exporter makes its own client, which takes the process's provider.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is the one TLS stack here")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut resource =
            Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        let is_given =
            |key: &str| variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains(&format!("{key}=")));
        if !is_given("service.name") && variable("OTEL_SERVICE_NAME").is_none() {
            resource = resource.with_service_name(SCOPE);
        }
        if !is_given("service.instance.id") {
            resource = resource.with_attribute(KeyValue::new("service.instance.id", node.to_owned()));
        }
        let (resource, registry) = (resource.build(), prometheus::Registry::new());
        let scraped = opentelemetry_prometheus::exporter().with_registry(registry.clone()).scope_info_enabled(false);
        let mut meters =
            SdkMeterProvider::builder().with_resource(resource.clone()).with_reader(scraped.build().map_err(unusable)?);
        if is_exported("METRICS")? {
            meters = meters.with_periodic_exporter(MetricExporter::builder().build().map_err(unusable)?);
        }
        let mut traces = None;
        if is_exported("TRACES")? {
            // Its queue is bounded, and a thread of its own empties it: a collector that is away only loses spans.
            let exporter = SpanExporter::builder().build().map_err(unusable)?;
            let provider = SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build();
            traces = Some((provider.clone(), provider.tracer(SCOPE)));
        }
        Ok(Self { meters: meters.build(), registry, traces })
    }

    /// What makes instruments.
    pub fn meter(&self) -> Meter {
        self.meters.meter(SCOPE)
    }

    /// Every metric, in Prometheus's text format.
    pub fn prometheus_text(&self) -> Result<String, Error> {
        prometheus::TextEncoder::new()
            .encode_to_string(&self.registry.gather())
            .map_err(|cause| Error::new(ErrorCode::Internal, cause))
    }

    /// Whether spans go anywhere.
    pub fn is_tracing(&self) -> bool {
        self.traces.is_some()
    }

    /// Begins a span under a W3C trace context, or a new trace if there is none. With no exporter this does nothing.
    pub fn span(
        &self,
        traceparent: Option<&str>,
        tracestate: Option<&str>,
        describe: impl FnOnce() -> SpanBuilder,
    ) -> Option<Span> {
        let (_, tracer) = self.traces.as_ref()?;
        let given = [(headers::TRACEPARENT, traceparent), (headers::TRACESTATE, tracestate)];
        let given: HashMap<_, _> =
            given.iter().filter_map(|(name, value)| Some((name.to_string(), (*value)?.to_owned()))).collect();
        let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &given);
        Some(Span(Box::new(describe().start_with_context(tracer, &parent))))
    }

    /// Exports what is waiting, if the collector takes it soon.
    pub(crate) async fn flush(&self) {
        let (this, (done, flushed)) = (self.clone(), tokio::sync::oneshot::channel::<()>());
        // A thread that nobody waits for, as the runtime would wait for one of its own before the process could exit.
        std::thread::spawn(move || {
            let _ = (this.traces.map(|(provider, _)| provider.shutdown()), this.meters.shutdown());
            drop(done);
        });
        let _ = tokio::time::timeout(limits::FLUSH_TIMEOUT, flushed).await;
    }
}

impl Span {
    /// The W3C trace context for what happens within it.
    pub fn traceparent(&self) -> String {
        let context = self.0.span_context();
        format!("00-{}-{}-{:02x}", context.trace_id(), context.span_id(), context.trace_flags())
    }

    /// Adds an attribute.
    pub fn set(&mut self, attribute: KeyValue) {
        self.0.set_attribute(attribute);
    }

    /// Marks it as failed, with a word for the kind of failure.
    pub fn fail(&mut self, kind: impl Display, reason: &str) {
        self.set(KeyValue::new("error.type", kind.to_string()));
        self.0.set_status(Status::error(reason.to_owned()));
    }
}

/// The standard would export to localhost unasked. A node does so only if an endpoint or an exporter is named.
fn is_exported(signal: &str) -> Result<bool, Error> {
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok(false);
    }
    let name = format!("OTEL_{signal}_EXPORTER");
    match variable(&name).map(|value| value.to_ascii_lowercase()).as_deref() {
        Some("otlp") => Ok(true),
        Some("none" | "prometheus") => Ok(false),
        Some(other) => Err(Error::new(ErrorCode::BadRequest, format!("{name} must be otlp or none, not {other:?}"))),
        None => Ok(variable("OTEL_EXPORTER_OTLP_ENDPOINT")
            .or(variable(&format!("OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")))
            .is_some()),
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn unusable(cause: impl Display) -> Error {
    Error::new(ErrorCode::BadRequest, format!("the OTEL_* variables cannot be used: {cause}"))
}
