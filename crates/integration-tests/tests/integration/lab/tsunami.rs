//! The topic that most tests use, made from `examples/tsunami`, and messages for it.

use super::{Endpoint, Node, name, until};
use soapbox_protocol::broker::{Publication, ShowSubscriber, ShowTopic, Subscriber, Topic};

pub(crate) const TOPIC: &str = "tsunami";
pub(crate) const SOAP11: &str = "http://schemas.xmlsoap.org/soap/envelope/";
pub(crate) const SOAP12: &str = "http://www.w3.org/2003/05/soap-envelope";

/// The path of a file in `examples/tsunami`.
pub(crate) fn example(file: &str) -> String {
    format!("{}/../../examples/tsunami/{file}", env!("CARGO_MANIFEST_DIR"))
}

/// A valid message, about the coast `Andaman` and of magnitude `7.4`.
pub(crate) fn warning(bulletin: u64) -> String {
    format!(
        "<Warning xmlns=\"urn:soapbox:example:tsunami\"><bulletin>{bulletin}</bulletin>\
         <coast>Andaman</coast><magnitude>7.4</magnitude></Warning>"
    )
}

/// The number of a warning, in XML or JSON.
pub(crate) fn bulletin(message: &str) -> u64 {
    match serde_json::from_str::<serde_json::Value>(message) {
        Ok(json) => json["bulletin"].as_u64().unwrap(),
        Err(_) => between(message, "bulletin>", "<").parse().unwrap(),
    }
}

/// The text after the first `start`, up to the next `end`.
#[track_caller]
pub(crate) fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let found = text.split_once(start).and_then(|(_, rest)| rest.split_once(end));
    found.unwrap_or_else(|| panic!("no {start}…{end} in: {text}")).0
}

pub(crate) fn envelope(namespace: &str, body: &str) -> String {
    format!("<s:Envelope xmlns:s=\"{namespace}\"><s:Body>{body}</s:Body></s:Envelope>")
}

pub(crate) fn fault(reason: &str) -> String {
    envelope(SOAP11, &format!("<s:Fault><faultcode>s:Server</faultcode><faultstring>{reason}</faultstring></s:Fault>"))
}

impl Node {
    /// A node with the topic `tsunami` and its publisher `buoy`.
    pub(crate) async fn tsunami() -> Self {
        Self::start().await.with_tsunami().await
    }

    /// Gives this node that topic and that publisher.
    pub(crate) async fn with_tsunami(self) -> Self {
        self.command(&["topic", "create", TOPIC, &example("tsunami.wsdl")]).json().await;
        self.command(&["publisher", "add", TOPIC, "buoy"]).json().await;
        self
    }

    /// Adds `user` as an HTTP subscriber, with more flags for `subscriber add`, and gives back where it is called.
    pub(crate) async fn subscribe(&self, user: &str, flags: &[&str]) -> Endpoint {
        let endpoint = Endpoint::start().await;
        self.command(&["subscriber", "add", TOPIC, user, "--url", &endpoint.url]).args(flags).json().await;
        endpoint
    }

    /// Publishes these warnings as `buoy`, one at a time.
    pub(crate) async fn publish(&self, bulletins: impl IntoIterator<Item = u64>) {
        let client = self.client("buoy").await;
        for bulletin in bulletins {
            client.publish(&name(TOPIC), Publication::new(warning(bulletin))).await.unwrap();
        }
    }

    pub(crate) async fn topic(&self) -> Topic {
        self.client("admin").await.call(&ShowTopic::new(name(TOPIC))).await.unwrap()
    }

    /// Waits until the subscriber `user` is as `fits` wants it, and gives it back.
    pub(crate) async fn subscriber_when(&self, user: &str, fits: impl Fn(&Subscriber) -> bool) -> Subscriber {
        let (client, request) = (self.client("admin").await, ShowSubscriber::new(name(TOPIC), name(user)));
        until(user, async || client.call(&request).await, |seen| seen.as_ref().is_ok_and(&fits)).await.unwrap()
    }
}
