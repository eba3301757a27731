//! Runs, providers and search, with each party signed in as themselves.

use super::*;
use futures_util::StreamExt;
use serde_json::{Value, json};
use soapbox_protocol::adaff::{DeployProcess, ListRuns, Run, RunStatus, StartRun};
use soapbox_protocol::index::Search;
use soapbox_protocol::registry::{Catalog, CreateTask, RegisterService};
use soapbox_provider_sdk::{Credentials, Failure, Offer, Performer};

/// Deploys the process `pay`, whose one activity has the task `payment`.
pub(super) async fn deploy(node: &Node) {
    let admin = node.client("admin").await;
    admin.call(&CreateTask::new(name("payment"))).await.unwrap();
    let source = "name = 'pay'\n[activity.charge]\ntask = 'payment'\ninput = 'input'\ntimeout = '50s'";
    admin.call(&DeployProcess::new(source.to_owned())).await.unwrap();
}

/// Runs `pay` to its end.
pub(super) async fn run(node: &Node, user: &str) -> Run {
    let mut request = StartRun::new(name("pay"), json!({"traveller": user, "place": "Lisbon"}));
    request.wait = Some(PATIENCE);
    node.client(user).await.call(&request).await.unwrap()
}

async fn with_a_banker() -> Node {
    let node = guarded(&[]).await;
    deploy(&node).await;
    node.add_user("banker").await;
    node.command(&["group", "grant", "default", "banker", "write"]).json().await;
    node
}

fn bank() -> RegisterService {
    let mut service = RegisterService::new(name("bank"));
    service.task = Some(name("payment"));
    service
}

fn error(run: &Run) -> &str {
    run.activities["charge"].error.as_deref().unwrap()
}

struct Echo;

impl Performer for Echo {
    type Input = Value;
    type Output = Value;

    async fn perform(&self, _: &str, input: Value) -> Result<Value, Failure> {
        Ok(input)
    }

    async fn restore(&self, _: &str, _: Value, _: Value) -> Result<(), Failure> {
        Ok(())
    }

    async fn abort(&self, _: &str, _: Value) -> Result<(), Failure> {
        Ok(())
    }
}

#[tokio::test]
async fn a_provider_is_called_for_as_long_as_it_may_write_and_users_list_only_their_own_runs() {
    let node = with_a_banker().await;
    let credentials = Credentials::with_token(&*node.token("banker"));
    let catalog = Catalog::connect_with(&node.nats_url, "banker", &credentials).await.unwrap();
    let _offer = Offer::start(&catalog, bank(), Echo).await.unwrap();
    for user in ["buoy", "coast", "buoy"] {
        assert_eq!(run(&node, user).await.activities["charge"].output["traveller"], user);
    }
    for (user, seen) in [("buoy", "buoy buoy"), ("coast", "coast"), ("banker", ""), ("admin", "buoy coast buoy")] {
        let mut request = ListRuns::new();
        request.limit = Some(1);
        let runs = node.client(user).await.list(request).await.unwrap();
        assert_eq!(runs.iter().map(|run| run.user.as_str()).collect::<Vec<_>>().join(" "), seen);
    }

    node.command(&["group", "grant", "default", "banker", "read"]).json().await;
    assert_mentions(error(&run(&node, "buoy").await), &["banker has no write right"]);
}

#[tokio::test]
async fn only_the_answer_of_the_provider_that_was_called_counts() {
    let node = with_a_banker().await;
    let (banker, coast) = (node.client("banker").await, node.client("coast").await);
    let mut calls = banker.nats().subscribe("soapbox.v1.call.banker.bank.perform").await.unwrap();
    banker.call(&bank()).await.unwrap();
    let answer = async {
        let reply = in_time("a call", calls.next()).await.unwrap().reply.unwrap();
        for subject in [reply.to_string(), reply.replace(".banker.", ".coast.")] {
            coast.nats().publish(subject, "\"coast\"".into()).await.unwrap();
        }
        coast.call(&ListRuns::new()).await.unwrap();
        banker.nats().publish(reply, "\"banker\"".into()).await.unwrap();
    };
    let (run, ()) = tokio::join!(run(&node, "coast"), answer);
    assert_eq!(run.activities["charge"].output, "banker");
}

#[tokio::test]
async fn a_services_private_endpoint_is_called_only_where_the_operator_allows() {
    let (mut node, endpoint) = (with_a_banker().await, Endpoint::start().await);
    endpoint.answer(|_| Reply::new(500, fault("sold out")));
    let wsdl = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/travel/reservations.wsdl");
    let mut service = bank();
    (service.contract, service.operation) =
        (Some(std::fs::read_to_string(wsdl).unwrap().into()), Some("Reserve".into()));
    service.endpoint = Some(endpoint.url.replace("127.0.0.1", "localhost"));
    node.client("banker").await.call(&service).await.unwrap();
    let refused = run(&node, "buoy").await;
    assert_eq!((refused.status, endpoint.calls().len()), (RunStatus::Failed, 0));
    assert_mentions(error(&refused), &["--allow-network"]);

    node.terminate().await;
    node.restart_with("--allow-network=127.0.0.1").await;
    assert_mentions(error(&run(&node, "buoy").await), &["sold out"]);
}

#[tokio::test]
async fn a_search_finds_only_what_the_caller_may_read() {
    let node = with_a_banker().await;
    for (user, hits) in [("admin", 1), ("banker", 1), ("coast", 0)] {
        let found = node.client(user).await.call(&Search::new(vec![TOPIC.to_owned()])).await.unwrap();
        assert_eq!(found.services.len(), hits, "{user}");
    }
}
