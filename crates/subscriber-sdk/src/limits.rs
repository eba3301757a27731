//! The SDK's bounds.

use std::time::Duration;

/// How often progress is reported in the middle of a frame, which bounds what a crash of the subscriber repeats.
pub(crate) const REPORT_INTERVAL: Duration = Duration::from_millis(100);
/// A frozen node still gets its share of requests, so an attach that is not answered soon is sent again.
pub(crate) const ATTACH_TIMEOUT: Duration = Duration::from_secs(2);
/// The wait before attaching again while no node answers.
pub(crate) const ATTACH_RETRY: Duration = Duration::from_millis(500);
/// An instance that hears nothing for this long attaches again, and so learns if its subscription is gone.
pub(crate) const SILENCE: Duration = Duration::from_secs(30);
/// How long a provider may take over each part of a body.
pub(crate) const PULL_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a stop waits for NATS to take the last acknowledgement.
pub(crate) const FAREWELL_TIMEOUT: Duration = Duration::from_secs(2);
