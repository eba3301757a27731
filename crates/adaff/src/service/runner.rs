//! Which node drives which run.
//!
//! A run belongs to the node that wrote its last page, for as long as that node holds its one lease. So owning a run
//! costs no write. So that its runs can be found when it has gone, each node keeps a *will*: the runs that it has, as
//! of a place in the journal. Those that it has begun since are found by reading on from there.

use super::driver::{self, Begin, Order};
use super::{State, lock};
use crate::limits;
use serde::{Deserialize, Serialize};
use soapbox_platform::{Bucket, Leases, Platform, Record, Revision};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use tracing::Instrument;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Will {
    /// Of the node's runs that began at or before this sequence, all that have work left are in `runs`.
    through: u64,
    runs: BTreeSet<Name>,
}

impl Record for Will {
    const NAME: &'static str = "runners";
    const FORMAT: u32 = 1;
}

/// This node, as an owner of runs.
pub(super) struct Runner {
    leases: Leases,
    wills: Bucket<Will>,
    /// The will that is stored, if that is known.
    written: tokio::sync::Mutex<Option<(Will, Revision)>>,
    /// Whether the node has its lease and its will, so that a run that it begins cannot be lost.
    present: watch::Sender<bool>,
    /// The queues are bounded by the requests in hand, each of which waits for its order.
    runs: Mutex<HashMap<Name, mpsc::UnboundedSender<Order>>>,
    drivers: TaskTracker,
    halt: CancellationToken,
    /// Turns at reading a journal, for runs that are being taken over.
    pub(super) replays: Semaphore,
}

impl Runner {
    pub(super) async fn open(platform: &Platform) -> Result<Self, Error> {
        Ok(Self {
            leases: Leases::open(platform).await?,
            wills: Bucket::open(platform).await?,
            written: Default::default(),
            present: watch::Sender::new(false),
            runs: Mutex::default(),
            drivers: TaskTracker::new(),
            halt: CancellationToken::new(),
            replays: Semaphore::new(limits::READS_AT_ONCE),
        })
    }

    pub(super) fn leases(&self) -> &Leases {
        &self.leases
    }

    pub(super) async fn is_alive(&self, node: &str) -> Result<bool, Error> {
        self.leases.is_held(&lease_key(node)).await
    }

    /// Waits until this node may begin a run.
    pub(super) async fn admit(&self) -> Result<(), Error> {
        let unavailable = |text: String| Err(Error::new(ErrorCode::Unavailable, text));
        if !*self.present.borrow()
            && timeout(limits::OWNER_WAIT, self.present.subscribe().wait_for(|present| *present)).await.is_err()
        {
            return unavailable("JetStream is unavailable, so no run can begin".to_owned());
        }
        if self.count_runs() >= limits::RUNS_PER_NODE {
            return unavailable(format!("the node has {} runs in hand: try again", limits::RUNS_PER_NODE));
        }
        Ok(())
    }

    pub(super) fn count_runs(&self) -> usize {
        lock(&self.runs).len()
    }

    /// Gives an order to a run, if it is driven here. Otherwise the order is dropped.
    pub(super) fn tell(&self, id: &Name, order: Order) -> bool {
        lock(&self.runs).get(id).is_some_and(|orders| orders.send(order).is_ok())
    }

    /// Says that a run needs this node no longer.
    pub(super) fn release(&self, id: &Name) {
        lock(&self.runs).remove(id);
    }

    pub(super) fn halt_on_drop(&self) -> DropGuard {
        self.halt.clone().drop_guard()
    }

    /// Waits for the drivers, once the node is stopping.
    pub(super) async fn finish(&self) {
        self.drivers.close();
        self.drivers.wait().await;
    }
}

/// Drives a new run. If one of that id is here already, `begin` and `order` are dropped.
pub(super) fn begin(state: &Arc<State>, begin: Begin, order: Order) {
    drive(state, begin.heading.id.clone(), Some(Box::new(begin)), Some(order));
}

/// Drives a run that is in the journal, unless it turns out to have another owner.
pub(super) fn adopt(state: &Arc<State>, id: Name, order: Option<Order>) {
    drive(state, id, None, order);
}

fn drive(state: &Arc<State>, id: Name, begin: Option<Box<Begin>>, order: Option<Order>) {
    let mut runs = lock(&state.runner.runs);
    if let Some(orders) = runs.get(&id).filter(|orders| !orders.is_closed()) {
        drop(order.filter(|_| begin.is_none()).map(|order| orders.send(order)));
        return;
    }
    let (orders, inbox) = mpsc::unbounded_channel();
    drop(order.map(|order| orders.send(order)));
    runs.insert(id.clone(), orders);
    drop(runs);
    let span = tracing::info_span!("run", %id);
    let work = Box::pin(driver::drive(Arc::clone(state), id, begin, inbox).instrument(span));
    state.runner.drivers.spawn(state.runner.halt.clone().run_until_cancelled_owned(work));
}

/// Stores the node's will, unless the one that is stored already names `wanted`.
pub(super) async fn write_will(state: &State, wanted: Option<&Name>) -> Result<(), Error> {
    let (runner, node) = (&state.runner, state.platform.node());
    let mut written = runner.written.lock().await;
    if wanted.is_some_and(|id| written.as_ref().is_some_and(|(will, _)| will.runs.contains(id))) {
        return Ok(());
    }
    // In this order, because a run is in the map before its first page is sent.
    let through = state.journal.end().await?;
    let will = Will { through, runs: lock(&runner.runs).keys().cloned().collect() };
    if written.as_ref().is_some_and(|(stored, _)| *stored == will) {
        return Ok(());
    }
    let expected = match written.take() {
        Some((_, revision)) => revision,
        None => runner.wills.get(node).await?.map_or(Revision::ABSENT, |(_, revision)| revision),
    };
    let taken = || Error::new(ErrorCode::Unavailable, "another node has taken this one for dead");
    let revision = runner.wills.swap(node, &will, expected).await?.ok_or_else(taken)?;
    *written = Some((will, revision));
    Ok(())
}

/// Keeps the node's lease and its will.
///
/// Losing the lease stops no run. If another node has taken one over, the next write to its journal says so.
pub(super) async fn stay_present(state: Arc<State>) {
    let runner = &state.runner;
    loop {
        if let Ok(Some(mut lease)) = runner.leases.take(&lease_key(state.platform.node())).await {
            // While there was no lease, a heir may have removed the will.
            *runner.written.lock().await = None;
            let keep_will = async {
                loop {
                    match write_will(&state, None).await {
                        Ok(()) => drop(runner.present.send_replace(true)),
                        Err(error) => tracing::debug!(%error, "cannot store the list of this node's runs"),
                    }
                    sleep(limits::WILL_INTERVAL).await;
                }
            };
            tokio::select! {
                () = lease.keep() => {}
                () = keep_will => {}
            }
            runner.present.send_replace(false);
        }
        sleep(limits::STORE_PAUSE).await;
    }
}

/// Takes over the runs of nodes that have gone.
pub(super) async fn inherit(state: Arc<State>) {
    while !state.stopping.is_cancelled() {
        if let Err(error) = execute_wills(&state).await {
            tracing::debug!(%error, "cannot look for runs that have no owner");
        }
        sleep(limits::WILL_INTERVAL).await;
    }
}

/// Two nodes may do this at once. For each run, the first to write to its journal has it.
async fn execute_wills(state: &Arc<State>) -> Result<(), Error> {
    let runner = &state.runner;
    for node in runner.wills.keys("*").await?.into_iter().filter(|node| node != state.platform.node()) {
        // In this order, so that the will of a node that has just come back is not the one removed.
        let Some((Will { mut through, mut runs }, revision)) = runner.wills.get(&node).await? else { continue };
        if runner.is_alive(&node).await? {
            continue;
        }
        // Live nodes may be adding runs as fast as they can be read.
        let end = state.journal.end().await?;
        while through < end
            && let Some(head) = state.journal.head_after(through).await?
        {
            through = head.sequence;
            runs.extend((head.page.runner == node).then_some(head.heading.id));
        }
        if !runs.is_empty() {
            tracing::info!(runs = runs.len(), "looking at the runs of a node that has gone");
        }
        runs.into_iter().for_each(|id| adopt(state, id, None));
        write_will(state, None).await?;
        runner.wills.remove(&node, revision).await?;
    }
    Ok(())
}

/// Leaves the node's runs to whichever node looks next, without the wait for its lease to expire.
pub(super) async fn leave(state: &State) -> Result<(), Error> {
    *state.runner.written.lock().await = None;
    write_will(state, None).await?;
    match state.runner.leases.take(&lease_key(state.platform.node())).await? {
        Some(lease) => lease.release().await,
        None => Ok(()),
    }
}

fn lease_key(node: &str) -> String {
    format!("runner.{node}")
}
