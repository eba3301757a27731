use super::{NatsBinary, NatsServer};
use crate::limits;
use soapbox_protocol::{Error, ErrorCode};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use tokio::time::{Instant, sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// A NATS server that is started again, on the same port, whenever it ends. Dropping this kills it.
#[derive(Debug)]
pub(crate) struct Supervisor {
    url: String,
    stopping: CancellationToken,
    /// Ends when it is asked to, or when it gives up.
    task: Option<AbortOnDropHandle<Result<(), Error>>>,
}

impl Supervisor {
    pub(crate) async fn start(address: SocketAddr, store: PathBuf) -> Result<Self, Error> {
        let binary = NatsBinary::find().await?;
        let server = NatsServer::start(&binary, address, &store).await?;
        let (url, stopping) = (server.url(), CancellationToken::new());
        let told = stopping.clone();
        let task = tokio::spawn(async move { supervise(server, &binary, &store, &told).await });
        Ok(Self { url, stopping, task: Some(AbortOnDropHandle::new(task)) })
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
    binary: &NatsBinary,
    store: &Path,
    stopping: &CancellationToken,
) -> Result<(), Error> {
    let (address, mut restarts) = (server.address(), 0);
    loop {
        let began = Instant::now();
        let Some(why) = stopping.run_until_cancelled(server.ended()).await else {
            server.stop().await;
            return Ok(());
        };
        drop(server);
        if began.elapsed() >= limits::NATS_STEADY {
            restarts = 0;
        }
        match stopping.run_until_cancelled(restart(binary, address, store, why, &mut restarts)).await {
            Some(next) => server = next?,
            None => return Ok(()),
        }
    }
}

async fn restart(
    binary: &NatsBinary,
    address: SocketAddr,
    store: &Path,
    mut why: String,
    restarts: &mut u32,
) -> Result<NatsServer, Error> {
    while *restarts < limits::NATS_RESTARTS {
        tracing::warn!(why, "the NATS server is down: starting it again");
        sleep(limits::NATS_RESTART_DELAY * (1 << *restarts)).await;
        *restarts += 1;
        match NatsServer::start(binary, address, store).await {
            Ok(server) => return Ok(server),
            Err(error) => why = error.message,
        }
    }
    Err(Error::new(ErrorCode::Unavailable, format!("the NATS server does not stay up: {why}")))
}
