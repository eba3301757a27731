//! Performing a task for processes: a service that registers itself, and is called over NATS.

mod desk;
mod ledger;

use crate::registry::{Catalog, RegisterService, Registration, Service};
use crate::{Error, ErrorCode};
use desk::Desk;
use futures_util::StreamExt;
use serde::{Serialize, de::DeserializeOwned};
use soapbox_protocol::wire::chunks::unavailable;
use std::{fmt, sync::Arc};
use tokio::task::JoinSet;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// What a provider does for an activity of a process, and how it takes that back.
///
/// `key` names the call, in all three methods. An [`Offer`] remembers its latest calls: it performs each once, refuses
/// one whose undo came first, and undoes each once. That memory is the program's own. If there are several instances,
/// or it matters across a restart, keep the keys with the data that the calls change.
///
/// ```no_run
/// use soapbox_provider_sdk::registry::{Catalog, RegisterService};
/// use soapbox_provider_sdk::{Error, Failure, Offer, Performer};
/// use std::{collections::HashMap, sync::Mutex};
///
/// #[derive(Default)]
/// struct Inn(Mutex<HashMap<String, String>>);
///
/// impl Performer for Inn {
///     type Input = String;
///     type Output = u32;
///
///     async fn perform(&self, key: &str, guest: String) -> Result<u32, Failure> {
///         self.0.lock().unwrap().insert(key.to_owned(), guest);
///         Ok(140)
///     }
///
///     async fn restore(&self, key: &str, guest: String, _price: u32) -> Result<(), Failure> {
///         self.abort(key, guest).await
///     }
///
///     async fn abort(&self, key: &str, _guest: String) -> Result<(), Failure> {
///         self.0.lock().unwrap().remove(key);
///         Ok(())
///     }
/// }
///
/// # async fn example() -> Result<(), Error> {
/// let catalog = Catalog::connect("nats://127.0.0.1:4222", "innkeeper").await?;
/// let mut service = RegisterService::new("inn".parse()?);
/// service.task = Some("hotel".parse()?);
/// let offer = Offer::start(&catalog, service, Inn::default()).await?;
/// # offer.stop().await
/// # }
/// ```
pub trait Performer: Send + Sync + 'static {
    /// What the activity's `input` expression gives, read from JSON.
    type Input: DeserializeOwned + Send;
    /// What later activities see, as JSON.
    type Output: Serialize + DeserializeOwned + Send;

    /// Does the task.
    fn perform(&self, key: &str, input: Self::Input) -> impl Future<Output = Result<Self::Output, Failure>> + Send;

    /// Reverses a call that succeeded. After a failure it is asked again.
    fn restore(
        &self,
        key: &str,
        input: Self::Input,
        output: Self::Output,
    ) -> impl Future<Output = Result<(), Failure>> + Send;

    /// Sees to it that a call leaves no effect. The call may be running, or have ended in doubt, or never have come.
    /// If it succeeds all the same, [`restore`](Self::restore) follows. After a failure it is asked again.
    fn abort(&self, key: &str, input: Self::Input) -> impl Future<Output = Result<(), Failure>> + Send;
}

/// Why a [`Performer`] did not succeed. `?` makes any error an [`unknown`](Self::unknown) one, as does a panic.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    reason: String,
    kind: Kind,
}

/// By its code on NATS.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Refused = 409,
    Unknown = 502,
    /// The performer was not asked, so this says nothing of an earlier copy that another instance got.
    Busy = 503,
}

impl Failure {
    /// The call had no effect, so it needs no undo.
    pub fn refused(reason: impl fmt::Display) -> Self {
        Self { reason: reason.to_string(), kind: Kind::Refused }
    }

    /// The call may have had some effect, so it will be aborted.
    pub fn unknown(reason: impl fmt::Display) -> Self {
        Self { reason: reason.to_string(), kind: Kind::Unknown }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::unknown(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.reason)
    }
}

/// A [`Performer`] that is in the catalog and taking calls. Dropping it stops those in hand where they are.
#[derive(Debug)]
#[must_use = "the service answers only while this is kept"]
pub struct Offer {
    registration: Registration,
    stopping: CancellationToken,
    server: AbortOnDropHandle<()>,
}

impl Offer {
    /// Listens for calls, then registers `service` and keeps it registered.
    ///
    /// It needs a `task`. Its undos are filled in here, and it has no endpoint or contract. Set `idempotent` only if
    /// the performer knows a repeated key even after a restart.
    pub async fn start(
        catalog: &Catalog,
        mut service: RegisterService,
        performer: impl Performer,
    ) -> Result<Self, Error> {
        if service.task.is_none() || service.endpoint.is_some() || service.contract.is_some() {
            let text = format!("the service {} needs a task, and can have no endpoint or contract", service.name);
            return Err(Error::new(ErrorCode::BadRequest, text));
        }
        (service.restore, service.abort) = (Some("restore".to_owned()), Some("abort".to_owned()));
        let whole_call = Some("{input: input, output: output}".to_owned());
        (service.restore_input, service.abort_input) = (whole_call.clone(), whole_call);

        let (nats, user) = (catalog.client().nats().clone(), catalog.client().user());
        let prefix = catalog.client().prefix();
        let subject = prefix.call(user, &service.name, "*");
        let mut calls = nats.queue_subscribe(subject, "offer".to_owned()).await.map_err(unavailable)?;
        let (desk, stopping) =
            (Arc::new(Desk::new(nats, &prefix.call_reply(user), performer)), CancellationToken::new());
        let stop = stopping.clone();
        let server = AbortOnDropHandle::new(tokio::spawn(async move {
            let (mut in_hand, mut listening) = (JoinSet::new(), true);
            loop {
                tokio::select! {
                    call = calls.next() => match call {
                        Some(call) => drop(in_hand.spawn(Arc::clone(&desk).answer(call))),
                        None => break,
                    },
                    Some(_) = in_hand.join_next() => {}
                    // Calls that have come already are still answered; then the stream ends.
                    () = stop.cancelled(), if listening => {
                        listening = false;
                        if calls.drain().await.is_err() { break }
                    }
                }
            }
            while in_hand.join_next().await.is_some() {}
            desk.flush().await;
        }));
        Ok(Self { registration: catalog.keep(service).await?, stopping, server })
    }

    /// The service as it was first registered.
    pub fn service(&self) -> &Service {
        self.registration.service()
    }

    /// Leaves the catalog, and finishes the calls in hand.
    pub async fn stop(self) -> Result<(), Error> {
        let removed = self.registration.remove().await;
        self.stopping.cancel();
        self.server.await.map_err(|cause| Error::new(ErrorCode::Internal, cause))?;
        removed
    }
}
