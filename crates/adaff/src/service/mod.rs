//! The service `soapbox-adaff`: all of the crate that has a socket or a clock.
//!
//! The node that takes a request to start a run becomes its `runner`. A `driver` feeds the run's engine, writes each
//! step to the `journal`, and only then makes its `calls`. `docs/architecture.md` has the whole.

mod binder;
mod calls;
mod driver;
mod expiry;
mod handlers;
mod journal;
mod processes;
mod replay;
mod runner;
mod runs;
mod steering;

use crate::limits;
use soapbox_platform::{Platform, Service};
use soapbox_protocol::adaff::{CancelRun, ResumeRun};
use soapbox_protocol::{Error, wire::Time};
use soapbox_registry::Catalog;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};

/// What an operator can choose.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// How long a run is kept after its end.
    pub keep_runs: Duration,
    /// The most activities in a process that is deployed.
    pub activities: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { keep_runs: limits::KEEP_RUNS, activities: limits::ACTIVITIES }
    }
}

/// The running service. Dropping it is a crash, as far as its runs are concerned.
pub struct Adaff {
    state: Arc<State>,
    service: Service<State>,
    /// What goes on beside the runs, to the very end.
    chores: JoinSet<()>,
    /// Ends the drivers.
    halt: DropGuard,
}

/// What a node keeps for all runs. It can all be rebuilt from JetStream.
struct State {
    platform: Platform,
    catalog: Catalog,
    processes: processes::Processes,
    journal: journal::Journal,
    runner: runner::Runner,
    silent: binder::Silent,
    providers: calls::Providers,
    /// The bound on a run's input, and on a reply.
    message_bytes: usize,
    settings: Settings,
    stopping: CancellationToken,
}

impl Adaff {
    /// Starts answering requests, and taking up the runs of nodes that have gone.
    pub async fn start(
        platform: Platform,
        catalog: Catalog,
        limits: soapbox_contract::Limits,
        settings: Settings,
    ) -> Result<Self, Error> {
        let state = Arc::new(State {
            processes: processes::Processes::open(&platform).await?,
            journal: journal::Journal::open(&platform).await?,
            runner: runner::Runner::open(&platform).await?,
            silent: binder::Silent::default(),
            providers: calls::Providers::new(&platform, catalog.clone(), limits),
            message_bytes: limits.message_bytes,
            stopping: CancellationToken::new(),
            settings,
            catalog,
            platform,
        });
        let (mut chores, halt) = (JoinSet::new(), state.runner.halt_on_drop());
        chores.spawn(binder::hear_of_silence(Arc::clone(&state)).await?);
        chores.spawn(steering::listen(Arc::clone(&state)).await?);
        chores.spawn(runner::stay_present(Arc::clone(&state)));
        chores.spawn(runner::inherit(Arc::clone(&state)));
        chores.spawn(expiry::sweep(Arc::clone(&state), settings.keep_runs));
        let service = serve(Arc::clone(&state)).await?;
        // A round trip: once it ends, the server knows of every subscription above.
        state.journal.end().await?;
        Ok(Self { state, service, chores, halt })
    }

    /// Gives back what tells how many runs the node has in hand.
    pub fn load(&self) -> impl Fn() -> usize + use<> {
        let state = Arc::clone(&self.state);
        move || state.runner.count_runs()
    }

    /// Begins no more calls, gives those in flight ten seconds, and leaves its runs for another node.
    pub async fn stop(self) {
        let Self { state, service, mut chores, halt } = self;
        state.stopping.cancel();
        let finished = async {
            service.stop().await;
            state.runner.finish().await;
        };
        if tokio::time::timeout(limits::STOP_PATIENCE, finished).await.is_err() {
            tracing::warn!("some providers have not answered: the next node will take their outcome as unknown");
        }
        drop(halt);
        chores.shutdown().await;
        if !matches!(tokio::time::timeout(limits::LEAVE_TIMEOUT, runner::leave(&state)).await, Ok(Ok(()))) {
            tracing::warn!("NATS is unavailable, so this node's runs wait for its lease to expire");
        }
    }
}

async fn serve(state: Arc<State>) -> Result<Service<State>, Error> {
    let description = "Runs processes, and handles their failures as each user requires";
    let service = Service::start(&state.platform, "adaff", description, Arc::clone(&state)).await?;
    let service = service.with_ties(runs::is_own);

    service.operation(processes::deploy).await?;
    service.operation(processes::show).await?;
    service.operation(processes::list).await?;
    service.operation(processes::versions).await?;
    service.operation(processes::remove).await?;
    service.operation(processes::plan).await?;

    service.operation(runs::start).await?;
    service.operation(runs::wait).await?;
    service.operation(runs::show).await?;
    service.operation(runs::list).await?;
    service.operation(runs::remove).await?;
    service.operation(steering::steer::<CancelRun>).await?;
    service.operation(steering::steer::<ResumeRun>).await?;

    service.operation(handlers::rebind).await?;
    service.operation(handlers::retry).await?;
    service.operation(handlers::ignore).await?;
    service.operation(handlers::compensate).await?;
    Ok(service)
}

fn now() -> crate::engine::Millis {
    Time::now().0 / 1_000
}

fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", <sha2::Sha256 as sha2::Digest>::digest(bytes))
}

/// No lock here guards an invariant that a panic could leave half made.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
