//! The paper's four scenarios, each for its two users: Ada must fly, and Ben has a tent.

use super::agency::{Agency, reservation, service, sold_out, statuses, trip};
use crate::lab::{Node, between, free_port, name};
use serde_json::json;
use soapbox_protocol::adaff::{Run, RunStatus};
use tokio_util::sync::CancellationToken;

const ADA: Option<&str> = Some("must-fly.xml");
const BEN: Option<&str> = Some("has-a-tent.json");

#[track_caller]
fn assert_ended(run: &Run, status: RunStatus, activities: &str) {
    assert_eq!((run.status, statuses(run).as_str()), (status, activities), "{run:?}");
}

#[tokio::test]
async fn when_nothing_fails_both_users_travel() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let air = agency.desk("air", "flight", 1, reservation("a-1", 500)).await;
    let _inn = agency.desk("inn", "hotel", 1, reservation("i-1", 200)).await;
    for user in [ADA, BEN] {
        let run = agency.run(trip(user)).await;
        assert_ended(&run, RunStatus::Completed, "completed completed completed");
        assert_eq!(run.activities["flight"].output, json!({"reference": "a-1", "price": 500}));
    }
    assert_eq!(agency.charged(), [700, 700]);
    let calls = air.0.calls();
    assert_eq!(between(calls[0].text(), "place>", "<"), "Lisbon");
    assert_ne!(calls[0].header("idempotency-key").unwrap(), calls[1].header("idempotency-key").unwrap());
}

#[tokio::test]
async fn when_an_airline_is_down_only_ada_gets_another() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let nowhere = Some(format!("http://127.0.0.1:{}/", free_port()));
    let _air = agency.desk_with(service("air", "flight", 1), sold_out(), |air| air.endpoint = nowhere).await;
    let slow = agency.desk("slow", "flight", 5, reservation("s-1", 300)).await;
    let _jet = agency.desk("jet", "flight", 2, reservation("j-1", 600)).await;
    let _inn = agency.desk("inn", "hotel", 1, reservation("i-1", 200)).await;

    let run = agency.run(trip(ADA)).await;
    assert_ended(&run, RunStatus::Completed, "completed completed completed");
    assert_eq!((run.activities["flight"].service.clone(), run.activities["flight"].tries), (Some(name("jet")), 2));
    let run = agency.run(trip(BEN)).await;
    assert_eq!((run.status, run.activities["flight"].tries), (RunStatus::Failed, 1));
    assert_eq!((agency.charged(), slow.operations()), (vec![800], String::new()));
}

#[tokio::test]
async fn with_no_seat_anywhere_the_room_is_given_up() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let air = agency.desk("air", "flight", 1, sold_out()).await;
    let jet = agency.desk("jet", "flight", 2, sold_out()).await;
    let inn = agency.desk("inn", "hotel", 1, reservation("i-1", 200)).await;
    for user in [ADA, BEN] {
        let booked = CancellationToken::new();
        air.answer(sold_out().once(&booked), sold_out());
        let id = agency.start(&trip(user)).await;
        agency.reaches(&id, "running completed pending").await;
        booked.cancel();
        assert_ended(&agency.ended(&id).await, RunStatus::Failed, "failed restored skipped");
    }
    assert_eq!([air.operations(), jet.operations()], ["Reserve Reserve", "Reserve Reserve Reserve"]);
    assert_eq!((inn.operations().as_str(), agency.charged()), ("Reserve Release Reserve Release", vec![]));
    let calls = inn.0.calls();
    assert_eq!(between(calls[1].text(), "reference>", "<"), "i-1");
    assert_eq!(calls[1].header("soapbox-undoes").unwrap(), calls[0].header("idempotency-key").unwrap());
}

#[tokio::test]
async fn with_no_room_only_ben_flies() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let booked = CancellationToken::new();
    let air = agency.desk("air", "flight", 1, reservation("a-1", 500)).await;
    let _inn = agency.desk("inn", "hotel", 1, sold_out().once(&booked)).await;

    let id = agency.start(&trip(ADA)).await;
    agency.reaches(&id, "completed running pending").await;
    booked.cancel();
    assert_ended(&agency.ended(&id).await, RunStatus::Failed, "restored failed skipped");
    let run = agency.run(trip(BEN)).await;
    assert_ended(&run, RunStatus::Partial, "completed ignored completed");
    assert!(run.activities["hotel"].error.as_ref().unwrap().contains("sold out"));
    assert_eq!((air.operations().as_str(), agency.charged()), ("Reserve Release Reserve", vec![500]));
}
