//! Runs outlive their nodes.

use super::agency::{Agency, reservation, service, sold_out, statuses, trip};
use crate::lab::{Nats, Node, Reply, assert_mentions, eventually};
use futures_util::future::join_all;
use rustix::process::Signal;
use soapbox_protocol::adaff::{CancelRun, DeployProcess, ListRuns, RemoveRun, ResumeRun, RunStatus, ShowRun};
use soapbox_protocol::{ErrorCode, registry::RegisterService};
use std::collections::HashSet;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

fn idempotent(service: &mut RegisterService) {
    service.idempotent = true;
}

#[tokio::test]
async fn a_run_survives_a_crash_in_a_call_and_another_in_an_undo() {
    let mut node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let air = agency.desk_with(service("air", "flight", 1), sold_out().after(Duration::MAX), idempotent).await;
    let inn = agency.desk("inn", "hotel", 1, sold_out()).await;
    inn.answer(reservation("i-1", 200), Reply::new(202, "").after(Duration::MAX));
    let id = agency.start(&trip(None)).await;
    agency.reaches(&id, "running completed pending").await;
    air.0.received(1).await;

    node.crash().await;
    air.answer(sold_out(), sold_out());
    node.restart().await;
    inn.0.received(2).await;
    node.crash().await;
    inn.answer(sold_out(), Reply::new(202, ""));
    node.restart().await;

    assert_eq!(statuses(&agency.ended(&id).await), "failed restored skipped");
    assert_eq!([air.operations(), inn.operations()], ["Reserve Reserve", "Reserve Release Release"]);
    for repeated in [&air.0.calls()[..], &inn.0.calls()[1..]] {
        assert_eq!(repeated[0].header("idempotency-key").unwrap(), repeated[1].header("idempotency-key").unwrap());
    }
}

#[tokio::test]
async fn another_node_takes_over_and_parks_a_call_that_it_can_neither_repeat_nor_abort() {
    let nats = Nats::start().await;
    let mut first = Node::on(&nats.url).await;
    let agency = Agency::open(&nats.url).await;
    let _air = agency.desk("air", "flight", 1, reservation("a-1", 500)).await;
    let hangs = reservation("i-1", 200).after(Duration::MAX);
    let inn = agency.desk_with(service("inn", "hotel", 1), hangs, |inn| inn.abort = None).await;
    let id = agency.start(&trip(Some("has-a-tent.json"))).await;
    agency.reaches(&id, "completed running pending").await;
    inn.0.received(1).await;
    let mut second = Node::on(&nats.url).await;
    first.kill().await;

    let run = agency.ended(&id).await;
    assert_eq!(run.status, RunStatus::Parked);
    assert_mentions(&run.reason.unwrap(), &["hotel", "may or may not", "inn"]);
    // A parked run has no owner, and any node can resume it.
    assert!(second.terminate().await.success());
    let _third = Node::on(&nats.url).await;
    let mut resume = ResumeRun::new(id.clone());
    resume.settled = true;
    agency.client.call(&resume).await.unwrap();
    assert_eq!(agency.ended(&id).await.status, RunStatus::Partial);
    assert_eq!((inn.operations().as_str(), agency.charged()), ("Reserve", vec![500]));
}

#[tokio::test]
async fn a_kill_among_many_runs_leaves_no_booking_behind() {
    let nats = Nats::start().await;
    let (mut first, _second) = (Node::on(&nats.url).await, Node::on(&nats.url).await);
    let agency = Agency::open(&nats.url).await;
    let air = agency.desk_with(service("air", "flight", 1), reservation("a-1", 500), idempotent).await;
    let inn = agency.desk("inn", "hotel", 1, reservation("i-1", 200)).await;
    let client = &agency.client.with_timeout(Duration::from_secs(3));
    let traveller = |traveller| async move {
        for number in 0..10 {
            let mut request = trip(None);
            request.idempotency_key = Some(format!("{traveller}-{number}").parse().unwrap());
            eventually("the run begins", async || client.call(&request).await.is_ok()).await;
        }
    };
    let kill = async {
        air.0.received(30).await;
        first.kill().await;
    };
    tokio::join!(join_all((0..12).map(traveller)), kill);

    let runs = agency.client.list(ListRuns::new()).await.unwrap();
    assert_eq!(runs.len(), 120);
    let mut completed = 0;
    for run in runs {
        let run =
            agency.until(&run.id, "it is settled", |run| run.finished.is_some() && run.unsettled.is_empty()).await;
        completed += usize::from(run.status == RunStatus::Completed);
    }
    let standing = [&air, &inn].map(|desk| {
        let calls = desk.0.calls();
        let undone: HashSet<_> = calls.iter().filter_map(|call| call.header("soapbox-undoes")).collect();
        let made = calls.iter().filter(|call| call.header("soapbox-undoes").is_none());
        made.filter_map(|call| call.header("idempotency-key")).collect::<HashSet<_>>().difference(&undone).count()
    });
    assert_eq!((standing, agency.charged().len()), ([completed; 2], completed));
    assert!(completed > 0);
}

#[tokio::test]
async fn a_node_that_wakes_after_losing_its_run_does_nothing_more_for_it() {
    let nats = Nats::start().await;
    let mut first = Node::on(&nats.url).await;
    let agency = Agency::open(&nats.url).await;
    let answer = CancellationToken::new();
    let air = agency.desk("air", "flight", 1, reservation("a-1", 500)).await;
    let inn = agency.desk("inn", "hotel", 1, reservation("i-1", 200).once(&answer)).await;
    let id = agency.start(&trip(None)).await;
    agency.reaches(&id, "completed running pending").await;
    inn.0.received(1).await;
    let mut second = Node::on(&nats.url).await;
    first.process.signal(Signal::STOP);
    answer.cancel();
    air.0.received(2).await;
    first.process.signal(Signal::CONT);
    assert_eq!(statuses(&agency.ended(&id).await), "restored failed skipped");

    // It is a full node again.
    first.ready().await;
    assert!(second.terminate().await.success());
    assert_eq!(agency.run(trip(None)).await.status, RunStatus::Completed);
    assert_eq!(agency.charged(), [700]);
}

#[tokio::test]
async fn a_node_that_is_asked_to_stop_finishes_its_calls_and_begins_none() {
    let nats = Nats::start().await;
    let mut first = Node::on(&nats.url).await;
    let agency = Agency::open(&nats.url).await;
    let answer = CancellationToken::new();
    let _air = agency.desk("air", "flight", 1, reservation("a-1", 500)).await;
    let inn = agency.desk("inn", "hotel", 1, reservation("i-1", 200).once(&answer)).await;
    let id = agency.start(&trip(None)).await;
    agency.reaches(&id, "completed running pending").await;
    first.process.signal(Signal::TERM);
    let (client, show) = (agency.client.with_timeout(Duration::from_secs(1)), ShowRun::new(id.clone()));
    eventually("it takes no more requests", async || client.call(&show).await.is_err()).await;
    answer.cancel();
    assert!(first.process.ended().await.success());
    assert_eq!(agency.charged(), [0; 0]);

    let _second = Node::on(&nats.url).await;
    assert_eq!(agency.ended(&id).await.status, RunStatus::Completed);
    assert_eq!((inn.operations().as_str(), agency.charged()), ("Reserve", vec![700]));
}

#[tokio::test]
async fn a_run_waits_out_a_restart_of_nats() {
    let mut nats = Nats::start().await;
    let _node = Node::on(&nats.url).await;
    let agency = Agency::open(&nats.url).await;
    let answer = CancellationToken::new();
    let _air = agency.desk("air", "flight", 1, sold_out().once(&answer)).await;
    let inn = agency.desk("inn", "hotel", 1, reservation("i-1", 200)).await;
    let id = agency.start(&trip(None)).await;
    agency.reaches(&id, "running completed pending").await;
    nats.kill().await;
    answer.cancel();
    nats.restart().await;
    assert_eq!(statuses(&agency.ended(&id).await), "failed restored skipped");
    assert_eq!(inn.operations(), "Reserve Release");
}

#[tokio::test]
async fn any_node_starts_a_key_once_and_cancels_any_run() {
    let nats = Nats::start().await;
    let _nodes = (Node::on(&nats.url).await, Node::on(&nats.url).await);
    let agency = Agency::open(&nats.url).await;
    let air = agency.desk("air", "flight", 1, reservation("a-1", 500)).await;
    let inn = agency.desk("inn", "hotel", 1, sold_out().after(Duration::MAX)).await;
    for number in 0..8 {
        let mut request = trip(None);
        request.idempotency_key = Some(format!("trip {number}").parse().unwrap());
        let ids: HashSet<_> = join_all((0..6).map(|_| agency.start(&request))).await.into_iter().collect();
        let [id] = &Vec::from_iter(ids)[..] else { panic!("one key began several runs") };
        agency.reaches(id, "completed running pending").await;
        inn.0.received(2 * number + 1).await;
        agency.client.call(&CancelRun::new(id.clone())).await.unwrap();
        assert_eq!(statuses(&agency.ended(id).await), "restored aborted skipped");
        assert_eq!(agency.client.call(&CancelRun::new(id.clone())).await.unwrap_err().code, ErrorCode::Conflict);

        request.max_retry = Some(1);
        assert_mentions(&agency.client.call(&request).await.unwrap_err().message, &["another request", id]);
    }
    assert_eq!(
        [air.operations(), inn.operations()],
        ["Reserve Release", "Reserve Withdraw"].map(|pair| [pair; 8].join(" "))
    );
}

#[tokio::test]
async fn a_repeat_that_is_turned_away_leaves_its_first_copy_to_be_aborted() {
    let mut node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let hangs = reservation("a-1", 500).after(Duration::MAX);
    let air = agency.desk_with(service("air", "flight", 1), hangs, idempotent).await;
    let _inn = agency.desk("inn", "hotel", 1, reservation("i-1", 200)).await;
    let id = agency.start(&trip(None)).await;
    air.0.received(1).await;
    agency.reaches(&id, "running completed pending").await;
    node.crash().await;
    air.answer(Reply::new(503, ""), Reply::new(202, ""));
    node.restart().await;
    agency.until(&id, "it is settled", |run| run.finished.is_some() && run.unsettled.is_empty()).await;
    assert_eq!(air.operations(), "Reserve Reserve Withdraw");
}

#[tokio::test]
async fn a_node_that_wakes_after_its_run_was_removed_does_not_bring_it_back() {
    let nats = Nats::start().await;
    let mut first = Node::on(&nats.url).await;
    let agency = Agency::open(&nats.url).await;
    let source = "name = 'travel'\n[activity]\n\
                  flight = {task = 'flight', timeout = '50s', input = '{traveller: input.traveller, place: `\"Goa\"`}'}\n\
                  payment = {task = 'payment', after = 'flight', input = '{amount: flight.price}'}";
    agency.client.call(&DeployProcess::new(source.into())).await.unwrap();
    let answer = CancellationToken::new();
    let air = agency.desk("air", "flight", 1, reservation("a-1", 500).once(&answer)).await;
    let id = agency.start(&trip(None)).await;
    air.0.received(1).await;
    let mut second = Node::on(&nats.url).await;
    first.process.signal(Signal::STOP);
    answer.cancel();
    air.0.received(2).await;
    let (client, remove) = (agency.client.with_timeout(Duration::from_secs(1)), RemoveRun::new(id));
    let is_gone = async || client.call(&remove).await.is_err_and(|error| error.code == ErrorCode::NotFound);
    eventually("it is removed", is_gone).await;
    first.process.signal(Signal::CONT);
    first.ready().await;

    // The node has seen the old reply by the time that it has served a new run, and it ends its calls before it stops.
    assert!(second.terminate().await.success());
    assert_eq!(agency.run(trip(None)).await.status, RunStatus::Completed);
    assert!(first.terminate().await.success());
    assert_eq!(agency.charged(), [500]);
}

#[tokio::test]
async fn a_run_that_was_under_way_at_a_backup_goes_on_after_the_restore() {
    let (mut node, files) = (Node::start().await, crate::lab::Files::new());
    let agency = Agency::open(&node.nats_url).await;
    let air = agency.desk_with(service("air", "flight", 1), sold_out().after(Duration::MAX), idempotent).await;
    let inn = agency.desk("inn", "hotel", 1, reservation("i-1", 200)).await;
    let id = agency.start(&trip(None)).await;
    agency.reaches(&id, "running completed pending").await;
    let backup = files.path("site.tar");
    node.command(&["backup", &backup]).json().await;
    node.crash().await;

    air.answer(sold_out(), sold_out());
    node.command(&["restore", &backup, "--data-dir", node.data_dir(), "--replace"]).json().await;
    node.restart().await;
    assert_eq!(statuses(&agency.ended(&id).await), "failed restored skipped");
    assert_eq!(inn.operations(), "Reserve Release");
}
