//! Providers that answer badly, late or not at all.

use super::agency::{Agency, Bank, example, patient_process, reservation, service, sold_out, statuses, text, trip};
use crate::lab::{Node, Reply, SOAP11, assert_mentions, envelope, eventually, in_time, name};
use async_nats::HeaderMap;
use futures_util::StreamExt;
use serde_json::json;
use soapbox_protocol::ErrorCode;
use soapbox_protocol::adaff::{DeployProcess, ListRuns, RemoveRun, ResumeRun, RunStatus, UndoKind};
use soapbox_protocol::registry::{Catalog, RemoveService, ShowService};
use soapbox_protocol::wire::line::Line;
use soapbox_provider_sdk::Offer;
use tokio_util::sync::CancellationToken;

const BEN: Option<&str> = Some("has-a-tent.json");

#[tokio::test]
async fn a_reply_that_proves_nothing_fails_the_activity_and_is_aborted() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let _air = agency.desk("air", "flight", 1, reservation("a-1", 500)).await;
    let no_service = agency.run(trip(BEN)).await;
    assert_eq!(statuses(&no_service), "completed ignored completed");
    assert_mentions(no_service.activities["hotel"].error.as_ref().unwrap(), &["no service", "hotel"]);

    let cases = [
        (Reply::new(202, ""), "empty"),
        (Reply::new(200, "<html>Thank you</html>"), "invalid"),
        (Reply::new(200, "<Reservation xmlns='urn:soapbox:example:travel'><reference/></Reservation>"), "price"),
        (Reply::new(504, ""), "504"),
    ];
    for (reply, word) in cases {
        let inn = agency.desk("inn", "hotel", 1, reply).await;
        let run = agency.run(trip(BEN)).await;
        assert_eq!(run.status, RunStatus::Partial);
        assert_mentions(run.activities["hotel"].error.as_ref().unwrap(), &[word]);
        agency.until(&run.id, "it is settled", |run| run.unsettled.is_empty()).await;
        assert_eq!(inn.operations(), "Reserve Withdraw");
    }
}

#[tokio::test]
async fn a_reply_may_come_wrapped_for_mtom() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let body =
        "<Reservation xmlns='urn:soapbox:example:travel'><reference>a-1</reference><price>500</price></Reservation>";
    let part = format!(
        "Content-Type: application/xop+xml; charset=UTF-8\r\nContent-ID: <0>\r\n\r\n{}",
        envelope(SOAP11, body)
    );
    let reply = Reply::new(200, format!("\r\n--uuid:7\r\n{part}\r\n--uuid:7--"));
    let label = r#"multipart/related; type="application/xop+xml"; boundary="uuid:7"; start="<0>""#;
    let _air = agency.desk("air", "flight", 1, reply.header("Content-Type", label)).await;
    assert_eq!(agency.run(trip(BEN)).await.activities["flight"].output, json!({"reference": "a-1", "price": 500}));
}

#[tokio::test]
async fn an_input_that_breaks_the_contract_is_never_sent() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let air = agency.desk("air", "flight", 1, reservation("a-1", 500)).await;
    let mut request = trip(None);
    request.input = json!({"destination": "Lisbon", "nights": 0});
    let run = agency.run(request.clone()).await;
    assert_mentions(&run.reason.unwrap(), &["does not fit Reserve", "traveller"]);
    assert_eq!(air.operations(), "");

    request.input["traveller"] = "</traveller> & <Ada>".into();
    assert_eq!(statuses(&agency.run(request).await), "completed skipped completed");
    assert_mentions(air.0.calls()[0].text(), &["&lt;/traveller", "&amp; &lt;Ada"]);
}

#[tokio::test]
async fn a_silent_service_is_aborted_and_ranks_last_and_its_late_success_is_restored() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    agency.client.call(&DeployProcess::new(text("travel.toml"))).await.unwrap();
    let late = CancellationToken::new();
    let air = agency.desk("air", "flight", 1, reservation("a-1", 500).once(&late)).await;
    let _jet = agency.desk("jet", "flight", 2, reservation("j-1", 600)).await;
    let _inn = agency.desk("inn", "hotel", 1, reservation("i-1", 200)).await;
    assert_eq!(agency.run(trip(Some("must-fly.xml"))).await.activities["flight"].tries, 2);
    air.0.received(2).await;

    agency.client.call(&DeployProcess::new(patient_process())).await.unwrap();
    assert_eq!(agency.run(trip(None)).await.activities["flight"].service, Some(name("jet")));
    // An undo must find a service that has left the catalog.
    agency.client.call(&RemoveService::new(name("air"))).await.unwrap();
    late.cancel();
    air.0.received(3).await;
    assert_eq!((air.operations().as_str(), agency.charged()), ("Reserve Withdraw Release", vec![800, 800]));
}

#[tokio::test]
async fn an_undo_that_keeps_failing_parks_the_run_until_it_is_resumed() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let air = agency.desk("air", "flight", 1, sold_out()).await;
    air.answer(reservation("a-1", 900), Reply::new(503, ""));
    let inn = agency.desk("inn", "hotel", 1, reservation("i-1", 1_500)).await;
    let run = agency.run(trip(None)).await;
    assert_eq!((run.status, statuses(&run).as_str()), (RunStatus::Parked, "completed restored failed"));
    assert_mentions(run.activities["payment"].error.as_ref().unwrap(), &["over the limit of 2 000 €"]);
    assert_eq!((run.unsettled[0].service.as_str(), run.unsettled[0].undo), ("air", UndoKind::Restore));
    assert_eq!(agency.client.call(&RemoveRun::new(run.id.clone())).await.unwrap_err().code, ErrorCode::Conflict);

    air.answer(sold_out(), Reply::new(202, ""));
    agency.client.call(&ResumeRun::new(run.id.clone())).await.unwrap();
    assert_eq!(agency.reaches(&run.id, "restored restored failed").await.status, RunStatus::Failed);
    assert_eq!(inn.operations(), "Reserve Release");
}

#[tokio::test]
async fn resuming_goes_by_a_registration_that_its_owner_has_corrected() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let _old = agency.desk_with(service("air", "flight", 1), reservation("a-1", 900), |air| air.restore = None).await;
    let _inn = agency.desk("inn", "hotel", 1, reservation("i-1", 1_500)).await;
    let parked = node.command(&["process", "run", "travel", "--input", &example("trip.json")]).output().await;
    assert_mentions(&parked.with_status(1).stdout, &["air has no restore", "run resume", "--settled"]);
    let id = agency.client.list(ListRuns::new()).await.unwrap().remove(0).id;

    let remove = RemoveService::new(name("air"));
    agency.client.call(&remove).await.unwrap();
    let mut namesake = service("air", "flight", 1);
    namesake.restore = Some("restore".to_owned());
    node.client("stranger").await.call(&namesake).await.unwrap();
    let run = agency.client.call(&ResumeRun::new(id.clone())).await.unwrap();
    assert_mentions(&run.reason.unwrap(), &["air has no restore"]);

    agency.client.call(&remove).await.unwrap();
    let air = agency.desk("air", "flight", 1, sold_out()).await;
    agency.client.call(&ResumeRun::new(id.clone())).await.unwrap();
    agency.reaches(&id, "restored restored failed").await;
    assert_eq!(air.operations(), "Release");
}

#[tokio::test]
async fn any_nats_client_can_be_a_provider() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let _air = agency.desk("air", "flight", 1, reservation("a-1", 500)).await;
    let keeper = node.client("keeper").await;
    keeper.call(&service("inn", "hotel", 1)).await.unwrap();
    let run = agency.run(trip(BEN)).await;
    assert_mentions(run.activities["hotel"].error.as_ref().unwrap(), &["nobody listens on soapbox.v1.call.keeper.inn"]);

    let mut calls = keeper.nats().subscribe("soapbox.v1.call.keeper.inn.*").await.unwrap();
    keeper.call(&ShowService::new(name("inn"))).await.unwrap();
    let id = agency.start(&trip(BEN)).await;
    let call = in_time("a call", calls.next()).await.unwrap();
    let input: serde_json::Value = serde_json::from_slice(&call.payload).unwrap();
    assert_eq!((call.subject.as_str(), &input["nights"]), ("soapbox.v1.call.keeper.inn.perform", &json!(3)));
    let reply = call.reply.unwrap();
    assert!(reply.starts_with("soapbox.v1.api.keeper.answer."), "{reply}");
    keeper.nats().publish(reply, r#"{"price": 90}"#.into()).await.unwrap();
    assert_eq!(agency.ended(&id).await.activities["payment"].output, json!({"charged": 590}));
}

#[tokio::test]
async fn an_offer_refuses_a_call_whose_undo_came_first_and_leaves_the_catalog_when_it_stops() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let catalog = Catalog::connect(&node.nats_url, "teller").await.unwrap();
    let offer = Offer::start(&catalog, service("till", "payment", 3), Bank::default()).await.unwrap();
    let mut line =
        Line::open(agency.client.nats(), &soapbox_protocol::Prefix::default().call_reply("teller")).await.unwrap();
    let mut ask = async |verb, header, key, body: &'static str| {
        let mut map = HeaderMap::new();
        map.insert::<&str, &str>(header, key);
        let answer = line
            .call(
                soapbox_protocol::Prefix::default().call("teller", "till", verb),
                map,
                body.into(),
                crate::lab::PATIENCE,
            )
            .await;
        String::from_utf8(answer.unwrap().payload.into()).unwrap()
    };
    assert_eq!(ask("abort", "Soapbox-Undoes", "k1", r#"{"input": {"amount": 5}}"#).await, "{}");
    assert_mentions(&ask("perform", "Idempotency-Key", "k1", r#"{"amount": 5}"#).await, &["has been undone"]);
    assert_eq!(ask("perform", "Idempotency-Key", "k2", r#"{"amount": 5}"#).await, r#"{"charged":5}"#);
    assert_mentions(&ask("perform", "Idempotency-Key", "k3", r#"{"sum": 5}"#).await, &["amount"]);

    offer.stop().await.unwrap();
    eventually("it has left", async || agency.client.call(&ShowService::new(name("till"))).await.is_err()).await;
}
