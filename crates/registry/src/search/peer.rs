//! One peer of the index: it answers the others, asks them, and mends the roll when one does not answer.

use super::bins::{Bins, Postings};
use super::corpus::Corpus;
use super::messages::{Parcel, Reply, Request, Setback};
use super::paper::Pile;
use super::publish::Sent;
use super::query::Query;
use super::ranking::Candidate;
use super::ring::PeerId;
use super::roll::{Roll, Rolls};
use super::walk::{QueryWalk, Setting};
use crate::limits;
use async_nats::{HeaderMap, Message, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::{join_all, try_join_all};
use parking_lot::Mutex;
use soapbox_protocol::wire::chunks::{self, Exchange, unavailable};
use soapbox_protocol::{Error, ErrorCode, Name, wire};
use std::borrow::Cow;
use std::sync::Arc;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

/// One peer of the index.
pub struct Peer {
    pub(super) id: PeerId,
    pub(super) setting: Setting,
    pub(super) corpus: Arc<Corpus>,
    pub(super) state: Mutex<State>,
    pub(super) sent: tokio::sync::Mutex<Sent>,
    /// The fill in which it has published all that it is home to, and up to which sequence of the catalog.
    pub(super) settled: watch::Sender<(u64, u64)>,
    /// Told when there may be something to publish.
    pub(super) work: Arc<Notify>,
    rolls: Rolls,
    /// Held while the roll is read or left, so that an older one never replaces a newer.
    has_left: tokio::sync::Mutex<bool>,
    nats: async_nats::Client,
}

pub(super) struct State {
    pub roll: Arc<Roll>,
    pub bins: Bins,
    pile: Pile,
    load: Load,
}

/// What a peer has been sent.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Load {
    /// Descriptions, each counted as a message even if several came together.
    pub descriptions: u64,
    /// Queries.
    pub queries: u64,
}

/// A peer that answers. It falls silent when this is dropped.
pub struct Running {
    /// The peer.
    pub peer: Arc<Peer>,
    _listener: AbortOnDropHandle<()>,
}

impl Peer {
    /// Starts a peer with a storage unit of its own, and writes it in the roll.
    pub async fn start(
        id: u64,
        setting: Setting,
        nats: async_nats::Client,
        rolls: Rolls,
        corpus: Arc<Corpus>,
    ) -> Result<Running, Error> {
        Self::start_on(Arc::new(Postings::new()), id, setting, nats, rolls, corpus).await
    }

    pub(super) async fn start_on(
        postings: Arc<Postings>,
        id: PeerId,
        setting: Setting,
        nats: async_nats::Client,
        rolls: Rolls,
        corpus: Arc<Corpus>,
    ) -> Result<Running, Error> {
        let requests = nats.subscribe(rolls.subject(id)).await.map_err(unavailable)?;
        let (roll, pile, load) = Default::default();
        let state = Mutex::new(State { roll, bins: Bins::new(postings), pile, load });
        let (sent, settled, work, has_left) = Default::default();
        let peer = Arc::new(Self { id, setting, corpus, state, sent, settled, work, rolls, has_left, nats });
        let running = Running { _listener: AbortOnDropHandle::new(tokio::spawn(peer.clone().listen(requests))), peer };
        // The answer shows that the server has the subscription, before anybody can learn of this peer.
        running.peer.ask(id, 0, Request::Ping).await.map_err(|_| unavailable("the node cannot hear itself"))?;
        running.peer.read_roll().await?;
        Ok(running)
    }

    /// Learns who the peers are. If they have changed, its bins are emptied, to be filled again.
    pub async fn read_roll(&self) -> Result<(), Error> {
        let has_left = self.has_left.lock().await;
        if *has_left {
            return Ok(());
        }
        let roll = self.rolls.with(self.id).await?;
        let mut state = self.state.lock();
        if roll.fill != state.roll.fill {
            tracing::debug!(peers = roll.peers.0.len(), "refilling the search index");
            (state.bins, state.roll) = (state.bins.emptied(), Arc::new(roll));
            self.work.notify_one();
        }
        Ok(())
    }

    /// Leaves the roll for good and tells the others, so that none of them has to find it silent.
    pub(super) async fn leave(&self) -> Result<(), Error> {
        *self.has_left.lock().await = true;
        let roll = self.rolls.strike_off(&[self.id]).await?;
        join_all(roll.peers.0.iter().map(|&peer| self.ask(peer, roll.fill, Request::Farewell))).await;
        Ok(())
    }

    /// What it has been sent so far.
    pub fn load(&self) -> Load {
        self.state.lock().load
    }

    /// The names of at most `limit` descriptions that have all of `words`, among those published so far.
    pub async fn search(&self, words: &[String], limit: usize) -> Result<Vec<Name>, Error> {
        let query = &Query::parse(words, limit)?;
        let hits = self.persist(|roll| async move { self.walk(&roll, query).await }).await?;
        Ok(hits.into_iter().map(|(_, hit)| hit.id.name).collect())
    }

    pub(super) async fn walk(&self, roll: &Roll, query: &Query) -> Result<Vec<(f64, Candidate)>, Setback> {
        let mut walk = QueryWalk::new(self.setting, query, &roll.peers, &self.state.lock().bins);
        loop {
            let wave = walk.next_wave();
            if wave.is_empty() {
                return Ok(walk.finish());
            }
            let asks = wave.into_iter().map(|peer| self.ask(peer, roll.fill, Request::Search(Cow::Borrowed(query))));
            for reply in try_join_all(asks).await? {
                let Reply::Found(answer) = reply else { return Err(Setback::Behind) };
                walk.hear(answer);
            }
        }
    }

    /// Tries `work` until no peer is silent or behind, each time with the roll as it then is.
    pub(super) async fn persist<T, F>(&self, work: impl Fn(Arc<Roll>) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Setback>>,
    {
        let deadline = Instant::now() + limits::REFILL_WAIT;
        loop {
            let roll = self.roll();
            let setback = match work(roll.clone()).await {
                Ok(done) => return Ok(done),
                Err(Setback::Failed(error)) => return Err(error),
                Err(setback) => setback,
            };
            if Instant::now() > deadline {
                let text = "the search index is being refilled, as a node has come or gone. Try again shortly";
                return Err(Error::new(ErrorCode::Unavailable, text));
            }
            if self.setting == Setting::Exact {
                self.read_roll().await?;
            }
            match setback {
                _ if !Arc::ptr_eq(&roll, &self.roll()) => {}
                Setback::Silent => self.call_the_roll(&roll).await?,
                _ => sleep(limits::REFILL_POLL).await,
            }
        }
    }

    /// Strikes off all the silent peers at once, so that a lost rack costs one refill.
    async fn call_the_roll(&self, roll: &Roll) -> Result<(), Error> {
        let call = |&peer| async move { self.ask(peer, roll.fill, Request::Ping).await.err().map(|_| peer) };
        let silent: Vec<_> = join_all(roll.peers.0.iter().map(call)).await.into_iter().flatten().collect();
        if silent.contains(&self.id) {
            return Err(unavailable("the node cannot hear itself"));
        }
        if self.setting != Setting::Exact {
            self.route_around(&silent);
            return Ok(());
        }
        self.rolls.strike_off(&silent).await?;
        self.read_roll().await
    }

    pub(super) fn roll(&self) -> Arc<Roll> {
        self.state.lock().roll.clone()
    }

    pub(super) async fn ask(&self, peer: PeerId, fill: u64, request: Request<'_>) -> Result<Reply, Setback> {
        let body = wire::pack(&(fill, request));
        let reply =
            chunks::request(&self.nats, self.rolls.subject(peer), HeaderMap::new(), body, limits::PEER_TIMEOUT).await;
        let reply = reply.map_err(|error| if error.is_transient() { Setback::Silent } else { error.into() })?;
        match wire::unpack(&reply)?.0 {
            Reply::Behind => Err(Setback::Behind),
            reply => Ok(reply),
        }
    }

    async fn listen(self: Arc<Self>, requests: Subscriber) {
        requests.for_each_concurrent(limits::PEER_REQUESTS, |request| self.serve(request)).await;
    }

    async fn serve(&self, mut request: Message) {
        let mut exchange = Exchange::new(self.nats.clone(), &request);
        let outcome = match exchange.gather(&request, wire::limits::BODY_BYTES).await {
            Ok(body) => self.answer(body).await.map(|reply| wire::pack(&reply)),
            Err(error) => Err(error),
        };
        request.reply = exchange.reply_subject();
        soapbox_platform::answer(self.nats.clone(), request, outcome).await;
    }

    async fn answer(&self, body: Bytes) -> Result<Reply, Error> {
        let ((fill, request), _): ((u64, Request<'_>), _) = wire::unpack(&body)?;
        if !matches!(request, Request::Ping) && fill != self.roll().fill {
            self.read_roll().await?;
        }
        if let Request::Settle(sequence) = request
            && fill == self.roll().fill
        {
            return Ok(self.settle(fill, sequence).await);
        }
        let state = &mut *self.state.lock();
        Ok(match request {
            Request::Ping | Request::Farewell => Reply::Done,
            _ if fill != state.roll.fill => Reply::Behind,
            Request::Settle(_) => Reply::Behind,
            Request::Store(parcel) => {
                state.load.descriptions += parcel.put.len() as u64;
                Reply::Stored { news: store(&mut state.bins, parcel) }
            }
            Request::Search(query) => {
                state.load.queries += 1;
                let is_own = |term| state.roll.peers.owns(self.id, term);
                Reply::Found(if self.setting.is_blind() {
                    state.pile.search(&query)
                } else {
                    state.bins.search(&query, is_own)
                })
            }
            Request::Hop(description, mut walk) => {
                state.load.descriptions += 1;
                if let Some(walk) = &mut walk {
                    state.bins.put(description.into_owned());
                    walk.prune(|term| state.bins.frequency(term), self.setting.f_max());
                } else {
                    state.pile.0.push(description.into_owned());
                }
                Reply::Walk(walk)
            }
        })
    }

    async fn settle(&self, fill: u64, sequence: u64) -> Reply {
        let is_settled = |&(at, reached): &(u64, u64)| at == fill && reached >= sequence;
        let mut settled = self.settled.subscribe();
        if !is_settled(&settled.borrow()) {
            self.work.notify_one();
        }
        let in_time = timeout(limits::SETTLE_WAIT, settled.wait_for(is_settled)).await.is_ok();
        if in_time { Reply::Done } else { Reply::Behind }
    }
}

/// Applies `parcel`, and gives back the popular terms that its sender may not know of.
pub(super) fn store(bins: &mut Bins, parcel: Parcel<'_>) -> Vec<u64> {
    parcel.remove.iter().for_each(|id| bins.remove(id));
    parcel.put.into_iter().for_each(|description| bins.put(description.into_owned()));
    let mut news = bins.judge(&parcel.terms, Setting::Exact.f_max());
    news.extend(bins.popular.news());
    bins.popular.learn(&parcel.news);
    news
}
