//! Keeps one provider's batches in the order sent. [`soapbox_protocol::wire::batch`] describes lanes.

use crate::limits;
use soapbox_protocol::{Error, ErrorCode, Name, wire::batch::BatchHead};
use tokio::sync::watch;

#[derive(Debug)]
struct Lane {
    /// The number of the batch whose turn it is.
    turn: u64,
    /// That of the first batch that has failed. Those before it may still be stored.
    failed: u64,
    /// The batches that are here and not yet answered.
    in_hand: Vec<u64>,
    /// The id of the last message that the lane added to the log.
    anchor: Option<String>,
}

pub(crate) struct Lanes(quick_cache::sync::Cache<(Name, u64), watch::Sender<Lane>>);

/// A batch's place in its lane. Dropped before it is passed on, it stops every batch behind it.
pub(super) struct Place {
    lane: watch::Sender<Lane>,
    number: u64,
}

impl Lanes {
    pub(crate) fn new() -> Self {
        Self(quick_cache::sync::Cache::new(limits::LANES))
    }

    pub(super) fn join(&self, user: &Name, head: &BatchHead) -> Result<Place, Error> {
        let open = || {
            if head.number == 0 {
                Ok(watch::Sender::new(Lane { turn: 0, failed: u64::MAX, in_hand: Vec::new(), anchor: None }))
            } else {
                Err(())
            }
        };
        let lane = self.0.get_or_insert_with(&(user.clone(), head.lane), open).map_err(|()| stopped())?;
        lane.send_modify(|lane| lane.in_hand.push(head.number));
        Ok(Place { lane, number: head.number })
    }

    /// Succeeds while a batch is in hand.
    pub(super) fn probe(&self, user: &Name, head: &BatchHead) -> Result<(), Error> {
        let lane = self.0.get(&(user.clone(), head.lane));
        let lost = || Error::new(ErrorCode::Unavailable, "a batch, or the answer to it, was lost on the way");
        lane.filter(|lane| lane.borrow().in_hand.contains(&head.number)).map(drop).ok_or_else(lost)
    }
}

impl Place {
    /// Gives back the lane's anchor.
    pub(super) async fn wait_for_turn(&mut self) -> Result<Option<String>, Error> {
        let mut changes = self.lane.subscribe();
        let decided = changes.wait_for(|lane| lane.turn >= self.number || lane.failed <= self.number);
        match tokio::time::timeout(limits::LANE_TIMEOUT, decided).await {
            Ok(Ok(lane)) if lane.turn == self.number && lane.failed > self.number => Ok(lane.anchor.clone()),
            _ => Err(stopped()),
        }
    }

    pub(super) fn pass_on(self, anchor: Option<String>) {
        self.lane.send_modify(|lane| (lane.turn, lane.anchor) = (self.number + 1, anchor));
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.lane.send_modify(|lane| {
            lane.in_hand.retain(|number| *number != self.number);
            if lane.turn <= self.number {
                lane.failed = lane.failed.min(self.number);
            }
        });
    }
}

fn stopped() -> Error {
    Error::new(ErrorCode::Unavailable, "an earlier batch was not stored")
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;

    #[tokio::test]
    async fn a_batch_waits_for_those_before_it_and_fails_with_them() {
        let (lanes, user) = (Lanes::new(), "buoy".parse().unwrap());
        let join = |lane, number| lanes.join(&user, &BatchHead { lane, number });
        let [mut first, mut second, third, mut fourth] = [0, 1, 2, 3].map(|number| join(7, number).unwrap());
        assert!(join(8, 1).is_err(), "only batch 0 opens a lane");

        drop(third);
        let is_in_hand = |number| lanes.probe(&user, &BatchHead { lane: 7, number }).is_ok();
        assert_eq!([1, 2, 4].map(is_in_hand), [true, false, false]);
        assert_eq!(fourth.wait_for_turn().await, Err(stopped()));
        assert_eq!(second.wait_for_turn().now_or_never(), None);
        assert_eq!(first.wait_for_turn().await, Ok(None));
        first.pass_on(Some("a".to_owned()));
        assert_eq!(second.wait_for_turn().await, Ok(Some("a".to_owned())));
    }
}
