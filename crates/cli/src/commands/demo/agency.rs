//! The providers of `examples/travel`: two airlines and a hotel that speak SOAP, and a bank that uses the provider SDK.
//!
//! How they fail depends on the destination alone, so that anyone can bring about each of the paper's scenarios.

use crate::{failure::Outcome, limits};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use soapbox_contract::{Blame, Bundle, Contract, Interface, Limits, SoapVersion};
use soapbox_protocol::registry::{Better, Catalog, CreateTask, Feature, RegisterService, Registration};
use soapbox_protocol::wire::headers::{IDEMPOTENCY_KEY, UNDOES};
use soapbox_protocol::{Client, ErrorCode, Name};
use soapbox_provider_sdk::{Failure, Offer, Performer};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::{net::TcpListener, sync::mpsc, time::sleep};
use tokio_util::task::AbortOnDropHandle;

const WSDL: &str = include_str!("../../../../../examples/travel/reservations.wsdl");
const FEATURE: &str = "response_ms";
const BANK: &str = "piggy-bank";
const CARD_LIMIT: u64 = 2_000;

/// A SOAP service that takes reservations.
struct Desk {
    name: &'static str,
    task: &'static str,
    response_ms: u16,
    /// Of a seat, or of a night.
    price: u32,
    troubles: &'static [(&'static str, Trouble)],
}

#[derive(Clone, Copy)]
enum Trouble {
    Down,
    SoldOut,
    Dear,
    /// It answers after the process's timeout.
    Slow,
}

#[rustfmt::skip]
static DESKS: [Desk; 3] = [
    Desk { name: "swift-air", task: "flight", response_ms: 200, price: 480, troubles: &[
        ("Bergen", Trouble::Down), ("Svalbard", Trouble::SoldOut), ("Monaco", Trouble::Dear), ("Timbuktu", Trouble::Slow),
    ] },
    Desk { name: "albatross", task: "flight", response_ms: 300, price: 620, troubles: &[("Svalbard", Trouble::SoldOut)] },
    Desk { name: "harbour-inn", task: "hotel", response_ms: 50, price: 90, troubles: &[("Glastonbury", Trouble::SoldOut)] },
];

/// The running providers. They stop answering when this is dropped.
pub(super) struct Agency {
    /// What the providers have done, a line each.
    pub(super) news: mpsc::Receiver<String>,
    pub(super) books: Books,
    pub(super) url: String,
    desks: Vec<Registration>,
    bank: Offer,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Agency {
    /// Creates the three tasks, unless they exist, and registers the providers.
    pub(super) async fn open(client: &Client) -> Outcome<Self> {
        for task in ["flight", "hotel", "payment"] {
            let mut create = CreateTask::new(task.parse()?);
            create.features = vec![Feature::new(FEATURE.parse()?, [100., 250., 500., 1_000.], Better::Lower)];
            match client.call(&create).await {
                Err(error) if error.code != ErrorCode::Conflict => return Err(error.into()),
                _ => {}
            }
        }
        let (sender, news) = mpsc::channel(limits::DEMO_ARRIVALS);
        let books = Books { entries: Arc::default(), news: sender };
        let contract = Contract::read(Bundle::from_text("reservations.wsdl", WSDL), Limits::default())?;
        let reserve = contract.interface(Some("Reserve"))?;
        let routes = DESKS.iter().fold(axum::Router::new(), |routes, desk| {
            let (books, reserve) = (books.clone(), reserve.clone());
            let answer =
                async move |headers: HeaderMap, body: String| desk.answer(&books, &reserve, &headers, &body).await;
            routes.route(&format!("/{}", desk.name), axum::routing::post(answer))
        });
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let server = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()));

        let (catalog, mut desks) = (Catalog::from(client.clone()), Vec::new());
        for desk in &DESKS {
            let mut entry = service(desk.name, desk.task, desk.response_ms)?;
            (entry.endpoint, entry.contract) = (Some(format!("{url}/{}", desk.name)), Some(WSDL.into()));
            [entry.operation, entry.restore, entry.abort] =
                ["Reserve", "Release", "Withdraw"].map(|it| Some(it.into()));
            desks.push(catalog.keep(entry).await?);
        }
        let bank = Offer::start(&catalog, service(BANK, "payment", 1)?, Bank(books.clone())).await?;
        Ok(Self { news, books, url, desks, bank, _server: server })
    }

    pub(super) fn services(&self) -> Vec<Name> {
        let services = self.desks.iter().map(Registration::service).chain([self.bank.service()]);
        services.map(|service| service.name.clone()).collect()
    }

    /// Takes the providers out of the catalog.
    pub(super) async fn close(self) -> Outcome {
        for desk in self.desks {
            desk.remove().await?;
        }
        Ok(self.bank.stop().await?)
    }
}

fn service(name: &str, task: &str, response_ms: u16) -> Outcome<RegisterService> {
    let mut service = RegisterService::new(name.parse()?);
    (service.task, service.values) = (Some(task.parse()?), [(FEATURE.parse()?, response_ms.into())].into());
    Ok(service)
}

/// What stands, by the key of the call that made it. A call that was undone keeps its key, with nothing under it.
#[derive(Clone)]
pub(super) struct Books {
    entries: Arc<Mutex<BTreeMap<String, Option<String>>>>,
    news: mpsc::Sender<String>,
}

impl Books {
    pub(super) fn standing(&self) -> Vec<String> {
        self.entries().values().flatten().cloned().collect()
    }

    /// Gives the entry's number, or `None` to a call whose undo came first.
    fn enter(&self, provider: &str, key: &str, what: String) -> Option<usize> {
        let mut entries = self.entries();
        if entries.contains_key(key) {
            self.tell(provider, format!("turned down {what}, which was withdrawn"));
            return None;
        }
        self.tell(provider, format!("booked {what}"));
        entries.insert(key.to_owned(), Some(what));
        Some(entries.len())
    }

    fn undo(&self, provider: &str, key: &str) {
        let undone = self.entries().insert(key.to_owned(), None).flatten();
        self.tell(provider, undone.map_or("was told to stop".to_owned(), |what| format!("gave up {what}")));
    }

    fn tell(&self, provider: &str, text: String) {
        // No booking waits for a terminal.
        let _ = self.news.try_send(format!("{provider:<12} {text}"));
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<String, Option<String>>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Deserialize)]
struct Reserve {
    traveller: String,
    place: String,
    nights: Option<u16>,
}

impl Desk {
    async fn answer(&self, books: &Books, reserve: &Interface, headers: &HeaderMap, envelope: &str) -> Response {
        let key = |name| headers.get(name).and_then(|key| key.to_str().ok());
        if let Some(undone) = key(UNDOES) {
            books.undo(self.name, undone);
            return StatusCode::ACCEPTED.into_response();
        }
        let request = reserve.to_json(envelope).ok().and_then(|json| serde_json::from_str(&json).ok());
        let (Some(key), Some(Reserve { traveller, place, nights })) = (key(IDEMPOTENCY_KEY), request) else {
            return fault(Blame::Sender, "that is not a reservation that we can make");
        };
        let thing = if self.task == "hotel" { "room" } else { "seat" };
        let (mut price, mut takes) = (self.price * u32::from(nights.unwrap_or(1)), self.response_ms.into());
        let trouble = self.troubles.iter().find(|(troubled, _)| *troubled == place).map(|(_, trouble)| *trouble);
        match trouble {
            Some(Trouble::Dear) => price *= 5,
            Some(Trouble::Slow) => takes = 5_000,
            _ => {}
        }
        sleep(Duration::from_millis(takes)).await;
        match trouble {
            Some(Trouble::Down) => {
                books.tell(self.name, "is down".to_owned());
                StatusCode::SERVICE_UNAVAILABLE.into_response()
            }
            Some(Trouble::SoldOut) => {
                books.tell(self.name, format!("has no {thing} for {traveller}"));
                fault(Blame::Receiver, &format!("no {thing} is left"))
            }
            _ => match books.enter(self.name, key, format!("{traveller}'s {thing} for {place}, at {price}")) {
                Some(number) => {
                    let fields = format!("<reference>R{number}</reference><price>{price}</price>");
                    let body = format!("<Reservation xmlns='urn:soapbox:example:travel'>{fields}</Reservation>");
                    soap(StatusCode::OK, SoapVersion::V11.envelope("", &body))
                }
                None => fault(Blame::Receiver, "it was withdrawn"),
            },
        }
    }
}

fn fault(blame: Blame, reason: &str) -> Response {
    soap(StatusCode::INTERNAL_SERVER_ERROR, SoapVersion::V11.fault(blame, "reservation", reason))
}

fn soap(status: StatusCode, envelope: String) -> Response {
    (status, [(header::CONTENT_TYPE, SoapVersion::V11.content_type(""))], envelope).into_response()
}

struct Bank(Books);

#[derive(Deserialize)]
struct Charge {
    traveller: String,
    amount: u64,
}

impl Performer for Bank {
    type Input = Charge;
    type Output = Value;

    async fn perform(&self, key: &str, Charge { traveller, amount }: Charge) -> Result<Value, Failure> {
        if amount > CARD_LIMIT {
            self.0.tell(BANK, format!("declined {traveller}'s payment of {amount}"));
            return Err(Failure::refused(format!("the card's limit is {CARD_LIMIT}")));
        }
        let entered = self.0.enter(BANK, key, format!("{traveller}'s payment of {amount}"));
        entered.map(|_| json!({"charged": amount})).ok_or_else(|| Failure::refused("it was withdrawn"))
    }

    async fn restore(&self, key: &str, charge: Charge, _: Value) -> Result<(), Failure> {
        self.abort(key, charge).await
    }

    async fn abort(&self, key: &str, _: Charge) -> Result<(), Failure> {
        self.0.undo(BANK, key);
        Ok(())
    }
}
