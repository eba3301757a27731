//! The demo's subscribers, and its SOAP provider. They reach the node as any other program would.

use crate::failure::{Failure, Outcome};
use axum::http::{HeaderMap, StatusCode, header};
use serde::{Deserialize, Serialize};
use soapbox_contract::{Blame, Interface, SoapVersion};
use soapbox_protocol::wire::headers::{PUBLISHER, SEQUENCE};
use soapbox_protocol::{Error, ErrorCode};
use soapbox_subscriber_sdk::{self as sdk, Format, Handler, Message};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::{net::TcpListener, sync::mpsc, task::JoinSet};

/// The JSON form of the topic's message, as far as the demo needs it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Warning {
    pub(super) bulletin: i32,
    pub(super) coast: String,
    pub(super) magnitude: serde_json::Value,
}

/// A warning that has reached a subscriber.
#[derive(Debug)]
pub(super) struct Arrival {
    pub(super) subscriber: &'static str,
    pub(super) publisher: String,
    pub(super) warning: Warning,
}

/// The running subscribers, which end when this is dropped.
pub(super) struct Cast {
    tasks: JoinSet<Outcome>,
    sender: mpsc::Sender<Arrival>,
    arrivals: mpsc::Receiver<Arrival>,
}

/// A SOAP service that takes warnings.
pub(super) struct Station {
    pub(super) url: String,
    has_power: Arc<AtomicBool>,
}

impl Station {
    pub(super) fn set_power(&self, on: bool) {
        self.has_power.store(on, Ordering::SeqCst);
    }
}

impl Cast {
    pub(super) fn new() -> Self {
        let (sender, arrivals) = mpsc::channel(crate::limits::DEMO_ARRIVALS);
        Self { tasks: JoinSet::new(), sender, arrivals }
    }

    /// The next warning that any subscriber gets.
    pub(super) async fn arrival(&mut self) -> Outcome<Arrival> {
        loop {
            tokio::select! {
                Some(arrival) = self.arrivals.recv() => return Ok(arrival),
                Some(ended) = self.tasks.join_next() => ended.map_err(std::io::Error::from)??,
            }
        }
    }

    pub(super) async fn add_sdk(&mut self, nats_url: &str, name: &'static str, topic: &str) -> Outcome {
        let subscriber = sdk::Subscriber::connect(nats_url, name, topic).await?;
        let siren = Siren { name, arrivals: self.sender.clone() };
        self.tasks.spawn(async move {
            match subscriber.run(siren).await {
                // Whoever is trying the commands may remove it.
                Err(error) if matches!(error.code, ErrorCode::NotFound | ErrorCode::UnknownTopic) => Ok(()),
                outcome => Ok(outcome?),
            }
        });
        Ok(())
    }

    pub(super) async fn add_soap(&mut self, name: &'static str, interface: Interface) -> Outcome<Station> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let station = Station { url: format!("http://{}/", listener.local_addr()?), has_power: Arc::new(true.into()) };
        let (has_power, arrivals) = (Arc::clone(&station.has_power), self.sender.clone());
        let warn = async move |headers: HeaderMap, envelope: String| {
            let version = SoapVersion::of_request(None, envelope.as_bytes());
            let fault = |blame, reason: &str| {
                let content_type = [(header::CONTENT_TYPE, version.content_type(""))];
                (StatusCode::INTERNAL_SERVER_ERROR, content_type, version.fault(blame, "station", reason))
            };
            if !has_power.load(Ordering::SeqCst) {
                return Err(fault(Blame::Receiver, "the transmitter has no power"));
            }
            let warning = interface.to_json(&envelope).ok().and_then(|json| serde_json::from_str(&json).ok());
            let warning = warning.ok_or_else(|| fault(Blame::Sender, "that is not a warning"))?;
            let publisher = headers.get(PUBLISHER).and_then(|name| name.to_str().ok()).unwrap_or_default().to_owned();
            let shown = arrivals.send(Arrival { subscriber: name, publisher, warning }).await;
            shown.map(|()| StatusCode::ACCEPTED).map_err(|_| fault(Blame::Receiver, "the demo is over"))
        };
        let routes = axum::Router::new().route("/", axum::routing::post(warn));
        self.tasks.spawn(async move { Ok(axum::serve(listener, routes).await?) });
        Ok(station)
    }
}

struct Siren {
    name: &'static str,
    arrivals: mpsc::Sender<Arrival>,
}

impl Handler for Siren {
    const FORMAT: Format = Format::Json;

    async fn handle(&mut self, message: &Message<'_>) -> Result<(), sdk::Failure> {
        let (publisher, warning) = (message.publisher().to_owned(), message.json().await?);
        Ok(self.arrivals.send(Arrival { subscriber: self.name, publisher, warning }).await?)
    }
}

/// Publishes as a SOAP client does, to a URL with the user's name in it. Gives back the sequence, or the Fault's reason.
pub(super) async fn post_soap(url: String, interface: &Interface, body: &str) -> Outcome<Result<u64, String>> {
    let (version, action) = (SoapVersion::V11, interface.action().to_owned());
    let envelope = version.envelope("", body);
    let call = move || {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let request = agent.post(url).content_type(version.content_type(&action));
        let mut response =
            request.header("SOAPAction", version.soap_action(&action).unwrap_or_default()).send(envelope)?;
        let sequence = response.headers().get(SEQUENCE).and_then(|value| value.to_str().ok()?.parse().ok());
        let reason = soapbox_contract::fault_reason(None, &response.body_mut().read_to_vec()?);
        Ok(sequence.ok_or_else(|| reason.unwrap_or_else(|| response.status().to_string())))
    };
    let outcome = tokio::task::spawn_blocking(call).await.map_err(std::io::Error::from)?;
    outcome.map_err(|cause: ureq::Error| Failure::from(Error::new(ErrorCode::Unavailable, cause)))
}
