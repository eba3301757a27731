//! Being told to stop.

use std::io;
use tokio::signal::unix::{SignalKind, signal};

/// Completes at SIGTERM or Ctrl-C. From this call on, neither ends the process by itself.
pub(crate) fn stop_requested() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
