//! What peers say to each other, in postcard, on `soapbox.v1.peer.ID`. Users cannot reach these subjects.

use super::bins::Answer;
use super::description::{Description, Term};
use super::query::Query;
use super::walk::InsertionWalk;
use crate::catalog::Id;
use serde::{Deserialize, Serialize};
use soapbox_protocol::Error;
use std::borrow::Cow;

/// It follows the number of its fill.
#[derive(Serialize, Deserialize)]
pub(super) enum Request<'a> {
    /// Are you there? Answered whatever the fill.
    Ping,
    /// I have left, and this is the fill without me.
    Farewell,
    /// Answer once the descriptions that you are home to are in their bins, up to this sequence of the catalog.
    Settle(u64),
    Store(Parcel<'a>),
    Search(Cow<'a, Query>),
    /// Hold this. If it is on a rarity walk, say how that goes on.
    Hop(Cow<'a, Description>, Option<InsertionWalk>),
}

/// Changes to one peer's bins.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Parcel<'a> {
    pub put: Vec<Cow<'a, Description>>,
    pub remove: Vec<Id>,
    /// The receiver's own terms, for which the descriptions come.
    pub terms: Vec<Term>,
    /// Popular terms that the sender has lately learnt of.
    pub news: Vec<Term>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Done,
    /// I am at another fill, or have not settled yet.
    Behind,
    Stored {
        news: Vec<Term>,
    },
    Found(Answer),
    Walk(Option<InsertionWalk>),
}

/// Why work between peers has to be tried again.
#[derive(Debug)]
pub(super) enum Setback {
    /// A peer did not answer.
    Silent,
    /// A peer is behind, or the asker is.
    Behind,
    /// It has nothing to do with the peers.
    Failed(Error),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
