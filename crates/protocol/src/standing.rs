//! Whether NATS still lets a connection act as its user. It says so only in events, and requests would just time out.

use crate::{Error, ErrorCode, Name, wire::limits};
use async_nats::{ClientError, ConnectErrorKind, ConnectOptions, Event, ServerError};
use std::sync::atomic::{AtomicUsize, Ordering};
use tokio::sync::watch;

/// Why NATS turns a connection away, for as long as it does.
#[derive(Debug, Clone)]
pub(crate) struct Standing(watch::Receiver<Option<Error>>);

impl Standing {
    /// Follows the connection that the options will make.
    pub(crate) fn follow(user: &Name, options: ConnectOptions) -> (Self, ConnectOptions) {
        let ((sender, receiver), user) = (watch::channel(None), user.clone());
        let refused = AtomicUsize::new(0);
        let options = options.event_callback(move |event| {
            if event == Event::Connected {
                refused.store(0, Ordering::Relaxed);
                sender.send_replace(None);
            } else if let Some(refusal) = refusal(&user, &event, &refused) {
                sender.send_replace(Some(refusal));
            }
            async {}
        });
        (Self(receiver), options)
    }

    /// Waits until the connection is turned away, which is usually for ever.
    pub(crate) async fn lost(&self) -> Error {
        let refusal = self.0.clone().wait_for(Option::is_some).await.ok().and_then(|refusal| refusal.clone());
        match refusal {
            Some(refusal) => refusal,
            None => std::future::pending().await,
        }
    }
}

/// `refused` counts the sign-ins that have failed since the last good one.
fn refusal(user: &Name, event: &Event, refused: &AtomicUsize) -> Option<Error> {
    let why = match event {
        // Only a new connection that is refused counts: by then, all that came on the old one has been handed on.
        Event::ClientError(ClientError::Other(kind))
            if *kind == ConnectErrorKind::AuthorizationViolation.to_string() =>
        {
            if refused.fetch_add(1, Ordering::Relaxed) + 1 < limits::SIGN_IN_TRIES {
                return None;
            }
            format!("NATS no longer takes the token of {user}: it has been replaced, or the user has been removed")
        }
        Event::ServerError(ServerError::Other(text)) if text.contains("Violation for Subscription to \"_INBOX.") => {
            format!("NATS does not let this connection act as {user}. Name the same user in the URL and in --as")
        }
        _ => return None,
    };
    Some(Error::new(ErrorCode::Unauthorized, why))
}
