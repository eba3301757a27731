//! Users who keep the broker, the registry and AdaFF at work, with the SDKs as they come, and note what they see.

use super::history::History;
use super::*;
use serde::Deserialize;
use serde_json::json;
use soapbox_protocol::adaff::{DeployProcess, RunStatus, ShowRun, StartRun};
use soapbox_protocol::registry::{Better, Catalog, CreateTask, Feature, ListServices, RegisterService};
use soapbox_protocol::{Error, Name};
use soapbox_provider_sdk::{Failure, Offer, Performer, Provider};
use soapbox_subscriber_sdk::Subscriber;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

const PROCESS: &str = "name = 'sale'
[activity.reserve]
task = 'depot'
input = 'input'
timeout = '5s'
[activity.charge]
task = 'bank'
after = ['reserve']
input = 'input'
timeout = '5s'";

/// A provider's entries that stand: the order for each key.
#[derive(Clone)]
struct Book {
    entries: Arc<Mutex<BTreeMap<String, u64>>>,
    refuses: fn(u64) -> bool,
}

#[derive(Deserialize)]
struct Order {
    number: u64,
}

impl Performer for Book {
    type Input = Order;
    type Output = bool;

    async fn perform(&self, key: &str, order: Order) -> Result<bool, Failure> {
        if (self.refuses)(order.number) {
            return Err(Failure::refused("no funds"));
        }
        self.entries.lock().unwrap().insert(key.to_owned(), order.number);
        // So that at any moment some calls have had their effect and not yet been answered.
        tokio::time::sleep(Duration::from_millis(300)).await;
        Ok(true)
    }

    async fn restore(&self, key: &str, order: Order, _: bool) -> Result<(), Failure> {
        self.abort(key, order).await
    }

    async fn abort(&self, key: &str, _: Order) -> Result<(), Failure> {
        self.entries.lock().unwrap().remove(key);
        Ok(())
    }
}

type Work<T> = AbortOnDropHandle<Result<Vec<T>, Error>>;

pub(super) struct Load {
    admin: Client,
    stop: CancellationToken,
    inboxes: [(&'static str, Inbox); 2],
    webhook: Endpoint,
    books: Vec<(&'static str, Book, Offer)>,
    accepted: Work<u64>,
    registered: Work<String>,
    runs: Work<(u64, Name)>,
}

impl Load {
    /// `webhook` is where the nodes can reach a subscriber over HTTP.
    pub(super) async fn start(url: &str, webhook: Endpoint) -> Self {
        let (admin, stop) = (Client::connect(url, name("admin")).await.unwrap(), CancellationToken::new());
        let run = async |args: &[&str]| soapbox(args).env("NATS_URL", url).json().await;
        run(&["topic", "create", TOPIC, &example("tsunami.wsdl")]).await;
        run(&["subscriber", "add", TOPIC, "webhook", "--url", &webhook.url]).await;
        let inbox = async |user| (user, Inbox::on::<false>(url, Subscriber::builder(user, TOPIC)).await);
        let inboxes = [inbox("coast").await, inbox("radio").await];
        let books = vec![open(url, "depot", |_| false).await, open(url, "bank", |order| order % 3 == 0).await];
        admin.call(&DeployProcess::new(PROCESS.to_owned())).await.unwrap();

        let provider = Arc::new(Provider::connect(url, "admin", TOPIC).await.unwrap());
        let accepted = repeat(&stop, 40, provider, async |provider, number| {
            provider.publish(warning(number)).await.map(|_| number)
        });
        let catalog = Arc::new(Catalog::connect(url, "admin").await.unwrap());
        let registered = repeat(&stop, 400, catalog, async |catalog, number| {
            let service = catalog.register(&RegisterService::new(name(&format!("service-{number}")))).await?;
            Ok(service.name.to_string())
        });
        let client = Client::connect(url, name("admin")).await.unwrap();
        let runs = repeat(&stop, 250, client, async |client, number| {
            let mut request = StartRun::new(name("sale"), json!({"number": number}));
            request.idempotency_key = Some(format!("order-{number}").parse()?);
            Ok((number, client.insist(&request).await?.id))
        });
        Self { admin, stop, inboxes, webhook, books, accepted, registered, runs }
    }

    /// Waits until every subscriber has had a message that it has not had yet.
    pub(super) async fn flows(&self) {
        let latest = || Vec::from_iter(self.arrivals().into_values().map(|arrivals| arrivals.into_iter().max()));
        let before = latest().into_iter().max().flatten();
        let look = async || {
            tokio::time::sleep(Duration::from_millis(200)).await;
            (latest(), self.accepted.is_finished())
        };
        until("deliveries go on", look, |(now, _)| now.iter().all(|number| *number > before)).await;
    }

    fn arrivals(&self) -> BTreeMap<&'static str, Vec<u64>> {
        let over_nats = self.inboxes.iter().map(|(user, inbox)| (*user, inbox.bulletins()));
        over_nats.chain([("webhook", self.webhook.bulletins())]).collect()
    }

    /// Stops, gives the site time to finish what it has begun, and tells what was seen. No call may have failed.
    pub(super) async fn finish(mut self) -> History {
        self.stop.cancel();
        let accepted = (&mut self.accepted).await.unwrap().expect("a publish has failed");
        let registered = (&mut self.registered).await.unwrap().expect("a registration has failed");
        let started = (&mut self.runs).await.unwrap().expect("a run could not be started");
        let list = async || self.admin.list(ListServices::new()).await;
        let services = until("the catalog is listed", list, Result::is_ok).await.unwrap();
        let catalog = services.iter().map(|service| service.name.to_string()).collect();
        let (mut history, began) = (History { accepted, registered, catalog, ..History::default() }, Instant::now());
        loop {
            for (order, id) in &started {
                if history.runs.get(order).is_none_or(|status| *status == RunStatus::Running) {
                    history.runs.insert(*order, self.admin.insist(&ShowRun::new(id.clone())).await.unwrap().status);
                }
            }
            let entries = |book: &Book| book.entries.lock().unwrap().values().copied().collect();
            history.books = self.books.iter().map(|(provider, book, _)| (*provider, entries(book))).collect();
            history.arrivals = self.arrivals();
            if history.breaches().is_empty() || began.elapsed() > PATIENCE {
                return history;
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}

/// Creates a task, and offers its one service.
async fn open(url: &str, task: &'static str, refuses: fn(u64) -> bool) -> (&'static str, Book, Offer) {
    let (catalog, mut create) = (Catalog::connect(url, "admin").await.unwrap(), CreateTask::new(name(task)));
    create.features = vec![Feature::new(name("rank"), [1.0, 2.0, 3.0, 4.0], Better::Lower)];
    catalog.client().call(&create).await.unwrap();
    let (book, mut service) = (Book { entries: Arc::default(), refuses }, RegisterService::new(name(task)));
    (service.task, service.values) = (Some(name(task)), [(name("rank"), 1.0)].into());
    (task, book.clone(), Offer::start(&catalog, service, book).await.unwrap())
}

/// Takes step 1, 2, 3 and so on, with a pause between, until one fails or `stop` is cancelled.
fn repeat<With, T, Step>(
    stop: &CancellationToken,
    pause_ms: u64,
    with: With,
    step: impl Fn(With, u64) -> Step + Send + 'static,
) -> Work<T>
where
    With: Clone + Send + 'static,
    T: Send + 'static,
    Step: Future<Output = Result<T, Error>> + Send,
{
    let stop = stop.clone();
    AbortOnDropHandle::new(tokio::spawn(async move {
        let mut done = Vec::new();
        while stop.run_until_cancelled(tokio::time::sleep(Duration::from_millis(pause_ms))).await.is_some() {
            let next = step(with.clone(), done.len() as u64 + 1);
            done.push(next.await?);
        }
        Ok(done)
    }))
}
