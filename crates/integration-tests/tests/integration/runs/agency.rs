//! The travel example: airlines and hotels are SOAP endpoints, and the bank uses the provider SDK.

use crate::lab::{Endpoint, Reply, SOAP11, between, envelope, fault, in_time, name, until};
use serde::Deserialize;
use serde_json::{Value, json};
use soapbox_protocol::adaff::{DeployProcess, Run, RunStatus, ShowRun, StartRun};
use soapbox_protocol::registry::{Better, Catalog, CreateTask, Feature, RegisterService};
use soapbox_protocol::{Client, Name};
use soapbox_provider_sdk::{Failure, Offer, Performer};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// The path of a file in `examples/travel`.
pub(crate) fn example(file: &str) -> String {
    format!("{}/../../examples/travel/{file}", env!("CARGO_MANIFEST_DIR"))
}

pub(crate) fn text(file: &str) -> String {
    std::fs::read_to_string(example(file)).unwrap()
}

/// The example's process, with timeouts that a busy machine does not reach.
pub(crate) fn patient_process() -> String {
    text("travel.toml").replace("\"3s\"", "\"50s\"")
}

pub(crate) fn trip(requirement: Option<&str>) -> StartRun {
    let mut request = StartRun::new(name("travel"), serde_json::from_str(&text("trip.json")).unwrap());
    request.requirement = requirement.map(|file| text(file).into());
    request
}

pub(crate) fn reservation(reference: &str, price: u32) -> Reply {
    let fields = format!("<reference>{reference}</reference><price>{price}</price>");
    Reply::new(
        200,
        envelope(SOAP11, &format!("<Reservation xmlns='urn:soapbox:example:travel'>{fields}</Reservation>")),
    )
}

pub(crate) fn sold_out() -> Reply {
    Reply::new(500, fault("sold out"))
}

/// Each activity's status, as `flight hotel payment`.
pub(crate) fn statuses(run: &Run) -> String {
    run.activities.values().map(|activity| activity.status.to_string()).collect::<Vec<_>>().join(" ")
}

/// The charges that stand, by key.
#[derive(Clone, Default)]
pub(crate) struct Bank(Arc<Mutex<BTreeMap<String, u32>>>);

#[derive(Deserialize)]
pub(crate) struct Charge {
    amount: u32,
}

impl Performer for Bank {
    type Input = Charge;
    type Output = Value;

    async fn perform(&self, key: &str, charge: Charge) -> Result<Value, Failure> {
        if charge.amount > 2_000 {
            return Err(Failure::refused("over the limit of 2 000 €"));
        }
        self.0.lock().unwrap().insert(key.to_owned(), charge.amount);
        Ok(json!({"charged": charge.amount}))
    }

    async fn restore(&self, key: &str, charge: Charge, _: Value) -> Result<(), Failure> {
        self.abort(key, charge).await
    }

    async fn abort(&self, key: &str, _: Charge) -> Result<(), Failure> {
        self.0.lock().unwrap().remove(key);
        Ok(())
    }
}

/// A SOAP service that takes reservations.
pub(crate) struct Desk(pub(crate) Endpoint);

impl Desk {
    /// Answers `Reserve` with the first, and the undos with the second.
    pub(crate) fn answer(&self, reserve: Reply, undo: Reply) {
        self.0.answer(move |call| if call.header("soapbox-undoes").is_none() { reserve.clone() } else { undo.clone() });
    }

    /// The operations that it has been asked for, with spaces between.
    pub(crate) fn operations(&self) -> String {
        let calls = self.0.calls();
        let operations = calls.iter().map(|call| between(call.header("soapaction").unwrap(), "travel/", "\""));
        operations.collect::<Vec<_>>().join(" ")
    }
}

pub(crate) struct Agency {
    pub(crate) client: Client,
    bank: Bank,
    _offer: Offer,
}

impl Agency {
    /// Creates the tasks, deploys the process and opens the bank.
    pub(crate) async fn open(nats_url: &str) -> Self {
        let client = Client::connect(nats_url, name("admin")).await.unwrap();
        for task in ["flight", "hotel", "payment"] {
            let mut request = CreateTask::new(name(task));
            request.features = vec![Feature::new(name("rank"), [1.0, 2.0, 3.0, 4.0], Better::Lower)];
            client.call(&request).await.unwrap();
        }
        client.call(&DeployProcess::new(patient_process())).await.unwrap();
        let (bank, catalog) = (Bank::default(), Catalog::connect(nats_url, "banker").await.unwrap());
        let offer = Offer::start(&catalog, service("bank", "payment", 1), bank.clone()).await.unwrap();
        Self { client, bank, _offer: offer }
    }

    /// Registers a SOAP service. One of a lower `rank` is better.
    pub(crate) async fn desk(&self, name: &str, task: &str, rank: u8, reserve: Reply) -> Desk {
        self.desk_with(service(name, task, rank), reserve, |_| ()).await
    }

    pub(crate) async fn desk_with(
        &self,
        mut service: RegisterService,
        reserve: Reply,
        change: impl FnOnce(&mut RegisterService),
    ) -> Desk {
        let desk = Desk(Endpoint::start().await);
        desk.answer(reserve, Reply::new(202, ""));
        (service.endpoint, service.contract) = (Some(desk.0.url.clone()), Some(text("reservations.wsdl").into()));
        [service.operation, service.restore, service.abort] =
            ["Reserve", "Release", "Withdraw"].map(|it| Some(it.into()));
        change(&mut service);
        self.client.call(&service).await.unwrap();
        desk
    }

    pub(crate) fn charged(&self) -> Vec<u32> {
        self.bank.0.lock().unwrap().values().copied().collect()
    }

    pub(crate) async fn start(&self, request: &StartRun) -> Name {
        self.client.call(request).await.unwrap().id
    }

    pub(crate) async fn run(&self, mut request: StartRun) -> Run {
        request.wait = Some(crate::lab::PATIENCE);
        let run = in_time("the run ends", self.client.call(&request)).await.unwrap();
        if run.status == RunStatus::Running { self.ended(&run.id).await } else { run }
    }

    /// Waits, through any outage, until `fits` accepts the run.
    pub(crate) async fn until(&self, id: &Name, what: &str, fits: impl Fn(&Run) -> bool) -> Run {
        let client = self.client.with_timeout(std::time::Duration::from_secs(5));
        let look = async || client.call(&ShowRun::new(id.clone())).await;
        until(what, look, |run| run.as_ref().is_ok_and(&fits)).await.unwrap()
    }

    pub(crate) async fn ended(&self, id: &Name) -> Run {
        self.until(id, "the run ends or parks", |run| run.status != RunStatus::Running).await
    }

    pub(crate) async fn reaches(&self, id: &Name, wanted: &str) -> Run {
        self.until(id, wanted, |run| statuses(run) == wanted).await
    }
}

pub(crate) fn service(called: &str, task: &str, rank: u8) -> RegisterService {
    let mut service = RegisterService::new(name(called));
    (service.task, service.values) = (Some(name(task)), [(name("rank"), rank.into())].into());
    service
}
