//! The experiment's bounds.

use std::time::Duration;

/// The largest message: with its envelope it is well within what a node takes.
pub(super) const MESSAGE_BYTES: usize = 16 << 20;
/// What one round may deliver, since all of it can be in this process's memory at once.
pub(super) const ROUND_BYTES: usize = 1 << 30;
/// The most that the simulated delays may add to a round. The subscriber SDK gives a provider ten seconds.
pub(super) const ROUND_DELAY: Duration = Duration::from_secs(8);
/// A round that has not ended this long after it should have never will.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
/// The runtime's timers tick this often, so no shorter wait can be simulated.
pub(super) const TIMER_TICK: Duration = Duration::from_millis(1);
/// The longest time between two messages. Every round of polling lasts that long.
pub(super) const MESSAGE_INTERVAL: Duration = Duration::from_secs(3600);
/// How long the last acknowledgements are left in peace before the broker is asked about them.
pub(super) const SETTLING: Duration = Duration::from_millis(2);
/// How often the broker is asked while messages are missing, in case it holds them for delivered.
pub(super) const INQUIRY_INTERVAL: Duration = Duration::from_secs(10);
/// The pieces that a simulated link holds in one direction. Past this its sender waits.
pub(super) const LINK_PIECES: usize = 4_096;
/// The size of such a piece.
pub(super) const LINK_PIECE_BYTES: usize = 64 << 10;
