//! The paper's claim: a traveller who can do without a room has a paid seat sooner if the run knows that.

use super::providers::{self, Answer, Call};
use super::travel::{self, PRICE};
use crate::median;
use crate::site::Site;
use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;
use soapbox_protocol::adaff::RunStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// What a call or an undo takes.
const PROVIDER_TIME: Duration = Duration::from_millis(50);

/// A hotel takes a little longer. Otherwise the seat's abort would cross its reply, and the peers pay for two undos.
const HOTEL_TIME: Duration = Duration::from_millis(60);

/// One for each try, so that no retry waits for the pause before a service is called again.
const HOTELS: usize = 4;

const ARMS: [(&str, Option<&str>); 3] = [
    ("ignore the hotel's failure", Some(travel::HAS_A_TENT)),
    ("all or nothing", None),
    ("all or nothing, after three retries", Some(r#"{"bestTry": ["flight", "hotel"]}"#)),
];

/// Getting a paid seat, under one requirement, when every hotel is full.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Trip {
    /// The requirement, in words.
    pub requirement: &'static str,
    /// From the first request until a run has paid for a seat.
    pub median_ms: f64,
    /// The calls and undos that providers got meanwhile.
    pub provider_calls: f64,
}

pub(super) async fn measure(site: &Site, rounds: usize) -> Result<Vec<Trip>> {
    travel::deploy(site).await?;
    let hotels = (0..HOTELS).map(|number| (format!("inn-{number}"), "hotel"));
    for (name, task) in hotels.chain([("air".to_owned(), "flight"), ("bank".to_owned(), "payment")]) {
        site.admin.call(&providers::service(&name, task)?).await?;
    }
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let answer = move |call: Call| {
        counter.fetch_add(1, SeqCst);
        async move {
            tokio::time::sleep(if call.service().starts_with("inn") { HOTEL_TIME } else { PROVIDER_TIME }).await;
            match call.service() {
                "air" => Answer::Body(json!({"reference": "R1", "price": PRICE}).to_string().into()),
                "bank" => Answer::Body(call.body().clone()),
                _ => Answer::Refusal,
            }
        }
    };
    let _providers = providers::on_nats(site, answer).await?;

    let mut samples = ARMS.map(|_| (Vec::new(), Vec::new()));
    for _ in 0..rounds {
        for ((_, requirement), (times, counts)) in ARMS.into_iter().zip(&mut samples) {
            let began = Instant::now();
            let mut run = site.admin.call(&travel::trip(3, requirement)?).await?;
            if run.status == RunStatus::Failed {
                // The traveller loses no time in asking again, for a seat alone.
                run = site.admin.call(&travel::trip(0, requirement)?).await?;
            }
            times.push(began.elapsed().as_secs_f64() * 1e3);
            counts.push(calls.swap(0, SeqCst) as f64);
            let is_paid = run.activities.get("payment").is_some_and(|payment| payment.output["amount"] == PRICE);
            ensure!(is_paid, "a run went wrong: {run:?}");
        }
    }
    let trip = |((requirement, _), (times, counts))| Trip {
        requirement,
        median_ms: median(times),
        provider_calls: median(counts),
    };
    Ok(ARMS.into_iter().zip(samples).map(trip).collect())
}
