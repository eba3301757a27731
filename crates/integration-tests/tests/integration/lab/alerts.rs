//! A subscriber of the node's own events.

use super::{Endpoint, Node, until};
use soapbox_protocol::broker::{EVENTS_TOPIC, Event, EventKind};

impl Node {
    pub(crate) async fn alerts(&self) -> Endpoint {
        let pager = Endpoint::start().await;
        self.command(&["subscriber", "add", EVENTS_TOPIC, "pager", "--format", "json", "--url", &pager.url])
            .json()
            .await;
        pager
    }
}

impl Endpoint {
    /// Waits for the first event of this kind.
    pub(crate) async fn event(&self, kind: EventKind) -> Event {
        let events = || self.calls().into_iter().map(|call| serde_json::from_slice::<Event>(&call.body).unwrap());
        until(&kind.to_string(), async || events().find(|event| event.kind == kind), Option::is_some).await.unwrap()
    }
}
