//! Events on their way from any service to the broker, which publishes them.

use crate::{Platform, limits};
use soapbox_protocol::broker::Event;
use tokio::sync::{Mutex, mpsc};

#[derive(Debug)]
pub(crate) struct Queue {
    sender: mpsc::Sender<Event>,
    receiver: Mutex<mpsc::Receiver<Event>>,
}

impl Default for Queue {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel(limits::EVENTS_WAITING);
        Self { sender, receiver: Mutex::new(receiver) }
    }
}

impl Platform {
    /// Logs an event, and has it published. This never waits: an event that finds no room is only logged.
    pub fn tell(&self, event: Event) {
        tracing::warn!(parent: None, event = %event.kind, text = ?event.text);
        if self.events.sender.try_send(event).is_err() {
            tracing::warn!("too many events are waiting, so that one is not published");
        }
    }

    /// The next event to publish.
    pub async fn next_event(&self) -> Option<Event> {
        self.events.receiver.lock().await.recv().await
    }
}
