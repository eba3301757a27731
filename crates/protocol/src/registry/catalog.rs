//! Registering and finding, as both SDKs offer them.

use super::{Find, Found, Hits, RegisterService, RemoveService, RenewService, Search, Service};
use crate::wire::limits;
use crate::{Client, Credentials, Error, ErrorCode};
use std::time::Duration;
use tokio::time::{MissedTickBehavior, interval};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

/// Registers and finds services as one user. Clones share the connection.
#[derive(Debug, Clone)]
pub struct Catalog(Client);

/// Keeps a service in the catalog. Once this is dropped, the service stays until its time to live ends.
#[derive(Debug)]
#[must_use = "the service is renewed only while this is kept"]
pub struct Registration {
    client: Client,
    service: Service,
    stop: DropGuard,
    renewals: AbortOnDropHandle<()>,
}

impl From<Client> for Catalog {
    fn from(client: Client) -> Self {
        Self(client)
    }
}

impl Catalog {
    /// Connects to the NATS server at `url`, or to one of several given with commas.
    pub async fn connect(url: &str, user: &str) -> Result<Self, Error> {
        Client::connect(url, user.parse()?).await.map(Self)
    }

    /// The same, for a node that runs with `--auth` or TLS.
    pub async fn connect_with(url: &str, user: &str, credentials: &Credentials) -> Result<Self, Error> {
        Client::connect_with(url, user.parse()?, credentials).await.map(Self)
    }

    /// Uses a NATS connection of your own.
    pub fn with_nats(nats: async_nats::Client, user: &str) -> Result<Self, Error> {
        Ok(Self(Client::new(nats, user.parse()?)))
    }

    /// The client underneath, for every other operation.
    pub fn client(&self) -> &Client {
        &self.0
    }

    /// Finds the services of a task by their scores, best first.
    pub async fn find(&self, wanted: &Find) -> Result<Found, Error> {
        self.0.insist(wanted).await
    }

    /// Finds the services that have every one of some words, the most relevant first.
    pub async fn search(&self, wanted: &Search) -> Result<Hits, Error> {
        self.0.insist(wanted).await
    }

    /// Registers a service once, in place of any of its name.
    pub async fn register(&self, service: &RegisterService) -> Result<Service, Error> {
        // JSON has no such numbers, so the node could not say which one it was.
        if let Some((feature, value)) = service.values.iter().find(|(_, value)| !value.is_finite()) {
            return Err(Error::new(
                ErrorCode::BadRequest,
                format!("the value of {feature} must be a number, not {value}"),
            ));
        }
        self.0.insist(service).await
    }

    /// Registers a service for as long as this program runs, with a `ttl` of 30 seconds if it has none.
    ///
    /// It is renewed in the background, and registered again if it has expired or been removed meanwhile.
    pub async fn keep(&self, mut request: RegisterService) -> Result<Registration, Error> {
        let ttl = *request.ttl.get_or_insert(limits::SERVICE_TTL);
        let service = self.register(&request).await?;
        let stop = CancellationToken::new();
        let renewals = tokio::spawn(renew(self.0.clone(), request, ttl / limits::RENEWALS_PER_TTL, stop.clone()));
        Ok(Registration {
            client: self.0.clone(),
            service,
            stop: stop.drop_guard(),
            renewals: AbortOnDropHandle::new(renewals),
        })
    }
}

impl Registration {
    /// The service as it was first registered.
    pub fn service(&self) -> &Service {
        &self.service
    }

    /// Takes the service out of the catalog now.
    pub async fn remove(self) -> Result<(), Error> {
        // A registration that was still in flight could otherwise land after the removal.
        drop(self.stop);
        self.renewals.await.map_err(|cause| Error::new(ErrorCode::Internal, cause))?;
        let mut request = RemoveService::new(self.service.name);
        request.group = Some(self.service.group);
        match self.client.insist(&request).await {
            Err(error) if error.code != ErrorCode::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

async fn renew(client: Client, request: RegisterService, period: Duration, stop: CancellationToken) {
    let mut renewal = RenewService::new(request.name.clone());
    renewal.group.clone_from(&request.group);
    // A renewal that went to a dead node must not hold up the next.
    let impatient = client.with_timeout(period.min(limits::CALL_TIMEOUT));
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks.reset();
    while !stop.is_cancelled() && stop.run_until_cancelled(ticks.tick()).await.is_some() {
        let outcome = match impatient.call(&renewal).await {
            Err(error) if error.code == ErrorCode::NotFound => client.call(&request).await,
            outcome => outcome,
        };
        if let Err(error) = outcome {
            tracing::warn!(service = %request.name, ?error.message, "could not renew the registration");
        }
    }
}
