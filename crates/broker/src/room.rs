//! Keeps publishers within a topic's `--max-size`.
//!
//! JetStream's own limit would not count stored bodies, nor say who is in the way. So each node keeps a running guess
//! at the topic's size, and asks the owner to make room when that passes the limit.

use crate::owner::{self, MakeRoom};
use crate::{State, limits, lock, topics::Topic};
use soapbox_protocol::{Error, ErrorCode};
use std::sync::Arc;
use tokio::time::Instant;

#[derive(Debug, Default)]
pub(crate) struct Gauge {
    /// What was measured, and what this node has let in since.
    bytes: u64,
    measured_at: Option<Instant>,
    /// The owner's last refusal, which spares it the same question from every publisher.
    refusal: Option<(Instant, Error)>,
}

/// Succeeds if the topic has room for `bytes` more.
pub(crate) async fn claim(state: &Arc<State>, topic: &Topic, bytes: usize) -> Result<(), Error> {
    let (Some(most), bytes) = (topic.record.max_size, bytes as u64) else { return Ok(()) };
    if bytes > most {
        let text = format!(
            "that would take {bytes} bytes, and the whole of {} may take {most}: see its --max-size",
            topic.name
        );
        return Err(Error::new(ErrorCode::TooLarge, text));
    }
    {
        let (mut gauge, is_fresh) = (lock(&topic.log.gauge), |at: Instant| at.elapsed() < limits::GAUGE_FRESHNESS);
        if gauge.measured_at.is_some_and(is_fresh) && gauge.bytes + bytes <= most {
            gauge.bytes += bytes;
            return Ok(());
        }
        if let Some((_, refusal)) = gauge.refusal.as_ref().filter(|(at, _)| is_fresh(*at)) {
            return Err(refusal.clone());
        }
    }
    let mut size = topic.size().await?;
    if size + bytes > most {
        let request = MakeRoom { topic: topic.name.clone(), bytes };
        size = Box::pin(owner::forward(Arc::clone(state), "admin".parse()?, request)).await.inspect_err(|error| {
            *lock(&topic.log.gauge) = Gauge { refusal: Some((Instant::now(), error.clone())), ..Gauge::default() };
        })?;
    }
    *lock(&topic.log.gauge) = Gauge { bytes: size + bytes, measured_at: Some(Instant::now()), refusal: None };
    Ok(())
}
