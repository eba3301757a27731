//! The `process` and `run` commands, versions, expiry and bad input.

use super::agency::{Agency, example, patient_process, reservation, service, sold_out, statuses, text, trip};
use crate::lab::{Files, Node, Reply, as_people_save, assert_mentions, name, until};
use serde_json::json;
use soapbox_protocol::ErrorCode;
use soapbox_protocol::adaff::{DeployProcess, ListRuns, RemoveProcess, RemoveRun, RunStatus, ShowRun};
use tokio_util::sync::CancellationToken;

#[tokio::test]
async fn a_user_plans_runs_lists_and_removes() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let _air = agency.desk("air", "flight", 1, reservation("a-1", 500)).await;
    let _inn = agency.desk("inn", "hotel", 1, sold_out()).await;
    let (input, tent) = (example("trip.json"), example("has-a-tent.json"));
    let run = || node.command(&["process", "run", "travel", "--input", &input]);

    assert_mentions(&node.command(&["process", "show", "travel"]).text().await, &["payment", "flight, hotel"]);
    assert_eq!(node.command(&["process", "show", "travel", "--source"]).text().await, patient_process());
    let plan = node.command(&["process", "plan", "travel", "--requirement", &tent, "--format", "mermaid"]).text().await;
    assert!(plan.contains("flowchart"), "{plan}");

    let partial = run().args(&["--requirement", &tent, "--as", "ben", "--key", "once"]).json().await;
    assert_eq!((&partial["status"], &partial["user"]), (&json!("partial"), &json!("ben")));
    let again = run().args(&["--requirement", &tent, "--key", "once"]);
    assert_ne!(again.json().await["id"], partial["id"], "another user's key");
    assert_mentions(&run().output().await.with_status(1).stdout, &["failed", "sold out"]);

    let id = partial["id"].as_str().unwrap();
    assert_mentions(&node.command(&["run", "show", id]).text().await, &["ignored", "+0.000s", "started", "a-1"]);
    assert_eq!(node.command(&["run", "wait", id]).json().await["status"], "partial");
    assert_eq!(node.command(&["run", "resume", id]).error().await.code, ErrorCode::Conflict);
    let listed = node.command(&["run", "list", "--status", "partial"]).json().await;
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["id"]), (2, &partial["id"]));
    let mut in_pages = ListRuns::new();
    in_pages.limit = Some(1);
    assert_eq!(agency.client.list(in_pages).await.unwrap().len(), 3);
    assert_eq!(node.command(&["run", "list", "--process", "other"]).json().await, json!([]));

    node.command(&["run", "remove", id]).text().await;
    assert_eq!(node.command(&["run", "show", id]).error().await.code, ErrorCode::NotFound);
    // The key is free again, and the new run's calls are new to the bank.
    run().args(&["--requirement", &tent, "--as", "ben", "--key", "once"]).json().await;
    assert_eq!(agency.charged(), [500; 3]);
}

#[tokio::test]
async fn a_run_keeps_the_version_that_it_began_with() {
    let mut node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let answer = CancellationToken::new();
    let _air = agency.desk("air", "flight", 1, reservation("a-1", 500)).await;
    let held = reservation("i-1", 200).once(&answer);
    let _inn = agency.desk_with(service("inn", "hotel", 1), held, |inn| inn.idempotent = true).await;
    let first = agency.start(&trip(None)).await;

    let flat_rate =
        DeployProcess::new("name = 'travel'\nactivity.fee = {task = 'payment', input = '{amount: `9`}'}".into());
    for _ in 0..2 {
        assert_eq!(agency.client.call(&flat_rate).await.unwrap().version, 2);
    }
    assert_eq!(agency.run(trip(None)).await.activities["fee"].output, json!({"charged": 9}));
    assert_eq!(node.command(&["process", "versions", "travel"]).json().await.as_array().unwrap().len(), 2);
    assert_eq!(node.command(&["process", "list"]).json().await[0]["version"], 2);
    assert_eq!(
        node.command(&["process", "show", "travel", "--version", "1"]).json().await["source"],
        patient_process()
    );
    assert_mentions(&node.command(&["process", "show", "travel", "--version", "3"]).error().await.message, &["is 2"]);

    agency.client.call(&RemoveProcess::new(name("travel"))).await.unwrap();
    assert_eq!(agency.client.call(&trip(None)).await.unwrap_err().code, ErrorCode::NotFound);
    node.crash().await;
    node.restart().await;
    answer.cancel();
    let run = agency.ended(&first).await;
    assert_eq!((run.version, statuses(&run).as_str()), (1, "completed completed completed"));
}

#[tokio::test]
async fn bad_input_is_refused_with_its_place_before_anyone_is_called() {
    let (node, files) = (Node::start().await, Files::new());
    let agency = Agency::open(&node.nats_url).await;
    let air = agency.desk("air", "flight", 1, reservation("a-1", 500)).await;
    let processes = [
        ("[activity.a]\ntask = 'hotle'", ["p.toml: line 3", "hotle"]),
        ("[activity.a]\ntask = 'hotel'\nafter = ['a']", ["p.toml: line 4", "each other"]),
        ("[activity.a]\ntask = 'hotel'\ninput = '{'", ["p.toml: line 4", "JMESPath"]),
    ];
    for (activities, words) in processes {
        let path = files.write("p.toml", format!("name = 'p'\n{activities}"));
        assert_mentions(&node.command(&["process", "deploy", &path]).error().await.message, &words);
    }
    let run = |input: &str| node.command(&["process", "run", "travel", "--input", input]);
    let wrong = files.write("wrong.xml", "<FRR>\n<bestTry activity='fligth'/></FRR>");
    let refusal = run(&example("trip.json")).args(&["--requirement", &wrong]).error().await;
    assert_mentions(&refusal.message, &["wrong.xml: line 2", "fligth"]);
    assert_mentions(&run(&files.write("cut.json", "{\n\"a\": ")).error().await.message, &["cut.json", "line 2"]);
    let deep = files.write("deep.json", format!("{}1{}", "[".repeat(110), "]".repeat(110)));
    assert_mentions(&run(&deep).error().await.message, &["deeper"]);
    assert_eq!((air.operations().as_str(), node.command(&["run", "list"]).json().await), ("", json!([])));
}

#[tokio::test]
async fn files_work_as_people_save_them() {
    let (node, files) = (Node::start().await, Files::new());
    let agency = Agency::open(&node.nats_url).await;
    let _air = agency.desk("air", "flight", 1, sold_out()).await;
    let _jet = agency.desk("jet", "flight", 2, reservation("j-1", 600)).await;
    let _inn = agency.desk("inn", "hotel", 1, reservation("i-1", 200)).await;
    let [processes, inputs, requirements] =
        [patient_process(), text("trip.json"), text("must-fly.xml")].map(|text| as_people_save(&text));
    for (((how, process), (_, input)), (_, requirement)) in processes.into_iter().zip(inputs).zip(requirements) {
        node.command(&["process", "deploy", "-"]).stdin(process).text().await;
        let run = node.command(&["process", "run", "travel", "--input", &files.write("input", input)]);
        let run = run.args(&["--requirement", &files.write("requirement", requirement)]).json().await;
        assert_eq!(run["activities"]["payment"]["output"]["charged"], 800, "{how}");
    }
}

#[tokio::test]
async fn an_input_and_an_output_may_be_larger_than_a_nats_message() {
    let node = Node::start().await;
    let agency = Agency::open(&node.nats_url).await;
    let long = "x".repeat(3 << 20);
    let _air = agency.desk("air", "flight", 1, reservation(&long, 500)).await;
    let mut request = trip(Some("has-a-tent.json"));
    request.input["destination"] = long.as_str().into();
    let id = agency.run(request).await.id;
    let run = agency.client.call(&ShowRun::new(id.clone())).await.unwrap();
    assert!(run.input.unwrap()["destination"] == long && run.activities["flight"].output["reference"] == long);
    agency.client.call(&RemoveRun::new(id)).await.unwrap();
}

#[tokio::test]
async fn runs_that_have_ended_expire_and_a_parked_one_stays() {
    let node = Node::start_with(&["--keep-runs", "2s"]).await;
    let agency = Agency::open(&node.nats_url).await;
    let _air = agency.desk("air", "flight", 1, reservation("a-1", 500)).await;
    let _inn = agency.desk_with(service("inn", "hotel", 1), Reply::new(504, ""), |inn| inn.abort = None).await;
    let alerts = node.alerts().await;
    let parked = agency.run(trip(Some("has-a-tent.json"))).await;
    assert_eq!(alerts.event(soapbox_protocol::broker::EventKind::RunParked).await.run.as_ref(), Some(&parked.id));
    let mut request = trip(None);
    request.input["nights"] = 0.into();
    assert_eq!((parked.status, agency.run(request).await.status), (RunStatus::Parked, RunStatus::Completed));

    let list = async || agency.client.list(ListRuns::new()).await.unwrap();
    assert_eq!(until("one run is left", list, |runs| runs.len() == 1).await[0].id, parked.id);
    let resumed = node.command(&["run", "resume", &parked.id, "--settled"]).json().await;
    assert_eq!(resumed["status"], "partial");
    until("no run is left", list, Vec::is_empty).await;
}
