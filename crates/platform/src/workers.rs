//! The threads that do XML work, so that it never holds up a socket.
//!
//! A compiled schema cannot move between threads, so each keeps its own.

use crate::limits;
use serde::{Deserialize, Serialize};
use soapbox_contract::{Bundle, Contract, ContractError, Interface, Limits, Schema};
use soapbox_protocol::{Error, ErrorCode};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use tokio::sync::oneshot;

type Job = Box<dyn FnOnce(&mut Schemas) + Send>;

/// Names one operation of one contract.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ContractKey {
    /// The hash of the contract, in hexadecimal.
    pub sha256: String,
    /// What selects the operation.
    pub selector: String,
}

/// Clones share the threads, which end with the last. The queue is bounded by its callers, each of which waits for its
/// job.
#[derive(Debug, Clone)]
pub struct Workers {
    jobs: crossbeam_channel::Sender<Job>,
    interfaces: Arc<quick_cache::sync::Cache<ContractKey, Interface>>,
}

impl Workers {
    pub(crate) fn start() -> Result<Self, Error> {
        let (sender, jobs) = crossbeam_channel::unbounded::<Job>();
        // With two or more, one long job does not stop every topic.
        for _ in 0..std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2)) {
            let jobs = jobs.clone();
            let work = move || {
                let mut schemas = Schemas::default();
                for job in jobs {
                    if catch_unwind(AssertUnwindSafe(|| job(&mut schemas))).is_err() {
                        schemas = Schemas::default();
                    }
                }
            };
            let thread = std::thread::Builder::new().name("xml".to_owned()).stack_size(limits::WORKER_STACK_BYTES);
            thread.spawn(work).map_err(|cause| Error::new(ErrorCode::Internal, format!("no thread: {cause}")))?;
        }
        Ok(Self { jobs: sender, interfaces: Arc::new(quick_cache::sync::Cache::new(limits::INTERFACES)) })
    }

    /// The operation that `key` names. Its contract is fetched and parsed only if this node has not got it in memory.
    pub async fn interface(
        &self,
        key: &ContractKey,
        limits: Limits,
        fetch: impl Future<Output = Result<Bundle, Error>>,
    ) -> Result<Interface, Error> {
        let load = async {
            let (bundle, selector) = (fetch.await?, key.selector.clone());
            let read = move || Contract::read(bundle, limits)?.interface(Some(&selector));
            self.run(|_| read().map_err(|cause| Error::new(ErrorCode::InvalidContract, cause))).await
        };
        self.interfaces.get_or_insert_async(key, Box::pin(load)).await
    }

    /// Does `job` on one of the threads.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Schemas) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (done, outcome) = oneshot::channel();
        let job = Box::new(move |schemas: &mut Schemas| {
            if !done.is_closed() {
                drop(done.send(job(schemas)));
            }
        });
        let fault = || Error::new(ErrorCode::Internal, "a fault in Soapbox's XML handling: see the node's log");
        self.jobs.send(job).map_err(|_| fault())?;
        outcome.await.map_err(|_| fault())?
    }
}

/// One thread's compiled schemas, the last used first.
#[derive(Debug, Default)]
pub struct Schemas(Vec<(ContractKey, Schema)>);

impl Schemas {
    /// The schema of `interface`, which `key` names. It is compiled if this thread has not got it.
    pub fn of(&mut self, key: &ContractKey, interface: &Interface) -> Result<&mut Schema, ContractError> {
        match self.0.iter().position(|(known, _)| known == key) {
            Some(index) => self.0[..=index].rotate_right(1),
            None => {
                self.0.insert(0, (key.clone(), interface.compile()?));
                self.0.truncate(limits::SCHEMAS_PER_WORKER);
            }
        }
        Ok(&mut self.0[0].1)
    }
}
