//! What the engine costs when nothing fails, against the calls and writes that any durable orchestrator must make.

use super::providers::{self, Answer, Call, Running};
use super::travel::{self, PRICE};
use crate::median;
use crate::site::Site;
use anyhow::{Result, anyhow, ensure};
use async_nats::jetstream::{self, Context, stream::Config};
use bytes::Bytes;
use hyper::{HeaderMap, header::CONTENT_TYPE};
use serde::Serialize;
use serde_json::{Value, json};
use soapbox_adaff::{plan::Plan, process::Process, requirement::Requirement};
use soapbox_contract::SoapVersion;
use soapbox_platform::{HttpClient, HttpUrl};
use soapbox_protocol::adaff::RunStatus;
use std::time::{Duration, Instant};
use std::{hint::black_box, sync::Arc};
use tokio::{task::JoinSet, try_join};

/// The runs that each arm has in progress.
const AT_ONCE: usize = 64;
/// The floor writes a run's start, its three replies and its end.
const FLOOR_WRITES: u64 = 5;
/// The name of its stream, and the subject.
const FLOOR: &str = "floor";
const JOURNAL: &str = "soapbox_journal_v1";
const PLANS: usize = 2_001;
const XMLNS: &str = "xmlns='urn:soapbox:example:travel'";

/// Median times, with nothing else going on.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Planning {
    /// Reading a requirement in XML and making the plan.
    pub plan_us: f64,
    /// One NATS request to a responder that does nothing.
    pub round_trip_us: f64,
}

/// Travel runs a second, with one kind of provider.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Pace {
    /// How the airline and the hotel are called.
    pub providers: &'static str,
    /// Through a node, in the median round.
    pub runs_per_second: f64,
    /// As bare calls and writes, in the median round.
    pub floor_per_second: f64,
    /// The median of the rounds' ratios.
    pub vs_floor: f64,
    /// The writes to the journal that a run took.
    pub writes_per_run: f64,
    /// What those stored, which the floor stores too.
    pub bytes_per_run: f64,
}

pub(super) async fn planning(site: &Site) -> Result<Planning> {
    let _echo = providers::on_nats(site, async |call: Call| Answer::Body(call.body().clone())).await?;
    // A node keeps a process parsed, and reads the requirement anew for each run.
    let (process, text) = (Arc::new(Process::parse(travel::PROCESS)?), Value::from(travel::MUST_FLY));
    let (mut plans, mut trips) = (Vec::new(), Vec::new());
    for _ in 0..PLANS {
        let began = Instant::now();
        black_box(Plan::new(Arc::clone(&process), &Requirement::from_value(black_box(Some(&text)))?, None)?);
        plans.push(began.elapsed().as_secs_f64() * 1e6);
        let began = Instant::now();
        site.admin.nats().request(providers::subject("echo", "perform"), Bytes::new()).await?;
        trips.push(began.elapsed().as_secs_f64() * 1e6);
    }
    Ok(Planning { plan_us: median(plans), round_trip_us: median(trips) })
}

pub(super) async fn measure(site: &Site, is_soap: bool, (rounds, length): (usize, Duration)) -> Result<Pace> {
    travel::deploy(site).await?;
    let (_providers, endpoint) = open(site, is_soap).await?;
    let trip = Arc::new((site.admin.clone(), travel::trip(3, Some(travel::MUST_FLY))?));
    let run = move || {
        let trip = Arc::clone(&trip);
        async move {
            let run = trip.0.call(&trip.1).await?;
            let is_paid = run.activities.get("payment").is_some_and(|payment| payment.output["amount"] == 2 * PRICE);
            ensure!(run.status == RunStatus::Completed && is_paid, "a run went wrong: {run:?}");
            Ok(())
        }
    };
    let (warm_runs, _) = round(run.clone(), length).await?;

    let context = jetstream::new(site.admin.nats().clone());
    let journal = context.get_stream(JOURNAL).await?.cached_info().state.clone();
    let stream = context.create_stream(Config { name: FLOOR.to_owned(), ..Config::default() }).await?;
    // A stream counts what it adds to each message, too.
    context.publish(FLOOR, Bytes::new()).await?.await?;
    let page_bytes = (journal.bytes / warm_runs / FLOOR_WRITES).saturating_sub(stream.get_info().await?.state.bytes);
    let floor = Arc::new(Floor::new(site, context, page_bytes as usize, endpoint)?);
    let bare = move || Arc::clone(&floor).run();
    round(bare.clone(), length).await?;

    // The arms take turns, so that a machine's changes of mood fall on both alike.
    let (mut ours, mut floors) = (Vec::new(), Vec::new());
    for _ in 0..rounds {
        ours.push(round(run.clone(), length).await?.1);
        floors.push(round(bare.clone(), length).await?.1);
    }
    Ok(Pace {
        providers: if is_soap { "SOAP" } else { "NATS" },
        vs_floor: median(ours.iter().zip(&floors).map(|(ours, floor)| ours / floor)),
        runs_per_second: median(ours),
        floor_per_second: median(floors),
        writes_per_run: journal.messages as f64 / warm_runs as f64,
        bytes_per_run: journal.bytes as f64 / warm_runs as f64,
    })
}

/// Registers and starts the providers. Gives back the endpoint of the airline and the hotel, if they speak SOAP.
async fn open(site: &Site, is_soap: bool) -> Result<([Running; 2], Option<String>)> {
    let reservation = Bytes::from(json!({"reference": "R1", "price": PRICE}).to_string());
    let answer = move |call: Call| {
        std::future::ready(Answer::Body(if call.service() == "bank" { call.body() } else { &reservation }.clone()))
    };
    let reservation = format!("<Reservation {XMLNS}><reference>R1</reference><price>{PRICE}</price></Reservation>");
    let (on_http, url) = providers::on_http(SoapVersion::V11.envelope("", &reservation).into()).await?;
    for (name, task) in [("air", "flight"), ("inn", "hotel"), ("bank", "payment")] {
        let mut service = providers::service(name, task)?;
        if is_soap && name != "bank" {
            (service.endpoint, service.contract) = (Some(url.clone()), Some(travel::WSDL.into()));
            [service.operation, service.restore, service.abort] =
                ["Reserve", "Release", "Withdraw"].map(|operation| Some(operation.into()));
        }
        site.admin.call(&service).await?;
    }
    Ok(([providers::on_nats(site, answer).await?, on_http], is_soap.then_some(url)))
}

/// Keeps [`AT_ONCE`] runs going for `length`. Gives back how many ended, and how many a second.
async fn round<F>(run: impl Fn() -> F + Clone + Send + 'static, length: Duration) -> Result<(u64, f64)>
where
    F: Future<Output = Result<()>> + Send,
{
    let began = Instant::now();
    let mut users = JoinSet::new();
    for run in std::iter::repeat_n(run, AT_ONCE) {
        users.spawn(async move {
            let mut count = 0;
            while began.elapsed() < length {
                run().await?;
                count += 1;
            }
            Ok(count)
        });
    }
    let count = users.join_all().await.into_iter().sum::<Result<u64>>()?;
    Ok((count, count as f64 / began.elapsed().as_secs_f64()))
}

/// A run with no node: nobody asks for it, nothing is planned, bound, built or read, and no write is conditional.
struct Floor {
    nats: async_nats::Client,
    context: Context,
    page: Bytes,
    soap: Option<(HttpClient, HttpUrl)>,
    reserve: Bytes,
    charge: Bytes,
}

impl Floor {
    fn new(site: &Site, context: Context, page_bytes: usize, endpoint: Option<String>) -> Result<Self> {
        let soap = endpoint.map(|url| anyhow::Ok((HttpClient::new()?, url.parse()?))).transpose()?;
        let reserve = if soap.is_some() {
            let body = format!("<Reserve {XMLNS}><traveller>Ada</traveller><place>Lisbon</place></Reserve>");
            SoapVersion::V11.envelope("", &body)
        } else {
            json!({"traveller": "Ada", "place": "Lisbon"}).to_string()
        };
        let charge = json!({"traveller": "Ada", "amount": 2 * PRICE}).to_string().into();
        let (nats, page) = (site.admin.nats().clone(), vec![b'x'; page_bytes].into());
        Ok(Self { nats, context, page, soap, reserve: reserve.into(), charge })
    }

    async fn run(self: Arc<Self>) -> Result<()> {
        self.write().await?;
        try_join!(self.reserve("air"), self.reserve("inn"))?;
        self.nats.request(providers::subject("bank", "perform"), self.charge.clone()).await?;
        // Nothing lies between the last reply and the end, so neither write waits for the other.
        try_join!(self.write(), self.write()).map(drop)
    }

    async fn reserve(&self, service: &str) -> Result<()> {
        if let Some((http, url)) = &self.soap {
            let headers = HeaderMap::from_iter([(CONTENT_TYPE, "text/xml; charset=utf-8".parse()?)]);
            let reply = http.post(url, headers, self.reserve.clone(), Duration::from_secs(15)).await;
            ensure!(reply.map_err(|cause| anyhow!(cause))?.status.is_success(), "the endpoint refused a call");
        } else {
            self.nats.request(providers::subject(service, "perform"), self.reserve.clone()).await?;
        }
        self.write().await
    }

    async fn write(&self) -> Result<()> {
        self.context.publish(FLOOR, self.page.clone()).await?.await?;
        Ok(())
    }
}
