use super::{Config, NatsBinary, NatsServer};
use crate::limits;
use soapbox_protocol::{Error, ErrorCode};
use std::net::SocketAddr;
use std::path::PathBuf;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// A NATS server that is started again, on the same port, whenever it ends. Dropping this kills it.
#[derive(Debug)]
pub(crate) struct Supervisor {
    url: String,
    reloader: Reloader,
    stopping: CancellationToken,
    /// Ends when it is asked to, or when it gives up.
    task: Option<AbortOnDropHandle<Result<(), Error>>>,
}

/// Asks whichever server is running to read its configuration again.
#[derive(Debug, Clone)]
pub(crate) struct Reloader(mpsc::Sender<Reload>);

type Reload = oneshot::Sender<Result<(), Error>>;

/// All that it takes to start the server, but its address.
struct Recipe {
    binary: NatsBinary,
    store: PathBuf,
    config: Config,
}

impl Recipe {
    async fn start(&self, address: SocketAddr) -> Result<NatsServer, Error> {
        NatsServer::start_with(&self.binary, address, &self.store, Some(&self.config)).await
    }
}

impl Reloader {
    pub(super) async fn reload(&self) -> Result<(), Error> {
        let (done, outcome) = oneshot::channel();
        // If nobody takes it, `done` is dropped with it.
        let _ = self.0.send(done).await;
        outcome.await.unwrap_or_else(|_| Err(Error::new(ErrorCode::Unavailable, "the NATS server has stopped")))
    }
}

impl Supervisor {
    pub(crate) async fn start(
        binary: NatsBinary,
        address: SocketAddr,
        store: PathBuf,
        config: Config,
    ) -> Result<Self, Error> {
        let recipe = Recipe { binary, store, config };
        let (server, (reloader, reloads)) = (recipe.start(address).await?, mpsc::channel(1));
        let (url, stopping) = (server.url(), CancellationToken::new());
        let told = stopping.clone();
        let task = tokio::spawn(async move { supervise(server, &recipe, reloads, &told).await });
        Ok(Self { url, reloader: Reloader(reloader), stopping, task: Some(AbortOnDropHandle::new(task)) })
    }

    pub(crate) fn reloader(&self) -> Reloader {
        self.reloader.clone()
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    /// Waits until the server cannot be kept running, which is usually for ever.
    pub(crate) async fn gave_up(&mut self) -> Error {
        let Some(task) = &mut self.task else { return std::future::pending().await };
        let outcome = task.await;
        self.task = None;
        let lost = || Error::new(ErrorCode::Internal, "a fault in Soapbox ended the NATS server");
        outcome.ok().and_then(Result::err).unwrap_or_else(lost)
    }

    pub(crate) async fn stop(self) {
        self.stopping.cancel();
        if let Some(task) = self.task
            && let Ok(Err(error)) = task.await
        {
            tracing::error!("{error}");
        }
    }
}

async fn supervise(
    mut server: NatsServer,
    recipe: &Recipe,
    mut reloads: mpsc::Receiver<Reload>,
    stopping: &CancellationToken,
) -> Result<(), Error> {
    let (address, mut restarts) = (server.address(), 0);
    loop {
        let began = Instant::now();
        let Some(why) = stopping.run_until_cancelled(attend(&mut server, &mut reloads)).await else {
            server.stop().await;
            return Ok(());
        };
        drop(server);
        if began.elapsed() >= limits::NATS_STEADY {
            restarts = 0;
        }
        match stopping.run_until_cancelled(restart(recipe, address, why, &mut restarts)).await {
            Some(next) => server = next?,
            None => return Ok(()),
        }
    }
}

/// Passes reloads on until the server has ended, and says how it did.
async fn attend(server: &mut NatsServer, reloads: &mut mpsc::Receiver<Reload>) -> String {
    loop {
        tokio::select! {
            biased;
            why = server.ended() => return why,
            Some(done) = reloads.recv() => drop(done.send(server.reload().await)),
        }
    }
}

async fn restart(
    recipe: &Recipe,
    address: SocketAddr,
    mut why: String,
    restarts: &mut u32,
) -> Result<NatsServer, Error> {
    while *restarts < limits::NATS_RESTARTS {
        tracing::warn!(why, "the NATS server is down: starting it again");
        sleep(limits::NATS_RESTART_DELAY * (1 << *restarts)).await;
        *restarts += 1;
        match recipe.start(address).await {
            Ok(server) => return Ok(server),
            Err(error) => why = error.message,
        }
    }
    Err(Error::new(ErrorCode::Unavailable, format!("the NATS server does not stay up: {why}")))
}
