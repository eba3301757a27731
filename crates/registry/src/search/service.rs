//! The service `soapbox-index`: a node's peer, kept in step with its catalog, and the searches that users send.

use super::corpus::Corpus;
use super::messages::{Request, Setback};
use super::peer::{Peer, Running};
use super::query::Query;
use super::ranking::Candidate;
use super::roll::{Roll, Rolls};
use super::walk::Setting;
use crate::catalog::{Catalog, Change, catch_up_to_read};
use crate::{limits, refusal::checked_limit};
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use soapbox_platform::{Caller, Platform, Service};
use soapbox_protocol::index::{Hit, Hits, Search};
use soapbox_protocol::{Error, wire};
use std::sync::Arc;
use tokio::time::{MissedTickBehavior, interval, timeout};
use tokio_util::task::AbortOnDropHandle;

/// A running search service.
pub(crate) struct Index {
    service: Service<Searcher>,
    publisher: AbortOnDropHandle<()>,
    running: Running,
}

struct Searcher {
    catalog: Catalog,
    peer: Arc<Peer>,
    /// The fill and the position in the corpus at which all peers were last found settled.
    settled: Mutex<(u64, u64)>,
}

impl Index {
    pub(crate) async fn start(platform: &Platform, catalog: Catalog) -> Result<Self, Error> {
        let (nats, rolls, corpus) = (platform.nats().clone(), Rolls::open(platform).await?, Arc::<Corpus>::default());
        let postings = catalog.units().of("search");
        let running = Peer::start_on(postings, wire::unique_number(), Setting::Exact, nats, rolls, corpus).await?;
        let (corpus, work) = (running.peer.corpus.clone(), running.peer.work.clone());
        catalog.follow(move |change| {
            match change {
                Change::Reset => corpus.remove_all(),
                Change::Service { new: Some(new), .. } => corpus.set(new.id.clone(), Some(new.clone())),
                Change::Service { old, .. } => old.into_iter().for_each(|old| corpus.set(old.id.clone(), None)),
            }
            work.notify_one();
        });

        let searcher = Arc::new(Searcher { catalog, peer: running.peer.clone(), settled: Mutex::default() });
        let publisher = AbortOnDropHandle::new(tokio::spawn(searcher.clone().keep_publishing()));
        let service = Service::start(platform, "index", "Finds services by their words", searcher).await?;
        service.operation(search).await?;
        Ok(Self { service, publisher, running })
    }

    /// Finishes the searches in flight, and leaves the roll.
    pub(crate) async fn stop(self) {
        self.service.stop().await;
        self.publisher.abort();
        if let Err(cause) = self.publisher.await
            && cause.is_panic()
        {
            tracing::error!(%cause, "the search index's upkeep had failed");
        }
        if !matches!(timeout(limits::LEAVE_TIMEOUT, self.running.peer.leave()).await, Ok(Ok(()))) {
            tracing::debug!("could not leave the roll of peers");
        }
    }
}

async fn search(searcher: Arc<Searcher>, caller: Caller, request: Search) -> Result<Hits, Error> {
    let mut query = Query::parse(&request.words, checked_limit(request.limit)?)?;
    catch_up_to_read(&searcher.catalog, &caller, &request.groups).await?;
    query.groups = Some(request.groups).filter(|groups| !groups.is_empty()).or_else(|| caller.readable_groups());
    let (searcher, query) = (&*searcher, &query);
    searcher.peer.persist(|roll| async move { searcher.search(&roll, query.clone()).await }).await.map(Hits::new)
}

impl Searcher {
    async fn search(&self, roll: &Roll, mut query: Query) -> Result<Vec<Hit>, Setback> {
        self.settle(roll).await?;
        loop {
            let (mut hits, mut gone) = (Vec::new(), Vec::new());
            for (relevance, Candidate { id, places, .. }) in self.peer.walk(roll, &query).await? {
                match self.catalog.describe(&id).zip(self.peer.corpus.text(&id)) {
                    Some((service, text)) => hits.push(Hit::new(service, relevance, query.explain(&places, &*text))),
                    None => gone.push(id),
                }
            }
            if gone.is_empty() {
                return Ok(hits);
            }
            // A service expires a moment before it is removed, and must not take the place of one that lives.
            query.except.extend(gone);
        }
    }

    /// Makes the index reflect all that this node has read of the catalog. While nothing changes, it sends nothing.
    async fn settle(&self, roll: &Roll) -> Result<(), Setback> {
        let now = (roll.fill, self.peer.corpus.end());
        if *self.settled.lock() != now {
            let sequence = self.catalog.sequence();
            let ask = |&peer| self.peer.ask(peer, roll.fill, Request::Settle(sequence));
            try_join_all(roll.peers.0.iter().map(ask)).await?;
            *self.settled.lock() = now;
        }
        Ok(())
    }

    async fn keep_publishing(self: Arc<Self>) {
        let mut ticks = interval(limits::ROLL_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let outcome = tokio::select! {
                _ = ticks.tick() => self.peer.read_roll().await,
                () = self.peer.work.notified() => self.publish().await,
            };
            if let Err(error) = outcome {
                tracing::debug!(%error, "the search index is behind");
                ticks.tick().await;
                self.peer.work.notify_one();
            }
        }
    }

    async fn publish(&self) -> Result<(), Error> {
        let sequence = self.catalog.catch_up().await?;
        self.peer.settled.send_replace((self.peer.publish().await?, sequence));
        Ok(())
    }
}
