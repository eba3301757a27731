//! What users do from start to end, with nothing but HTTP.

use super::{names, sample};
use crate::lab::*;
use serde_json::json;

#[tokio::test]
async fn a_topic_is_made_published_to_and_steered() {
    let (node, coast) = (Node::start().await, Endpoint::start().await);
    let (wsdl, xsd) = (sample("tsunami/tsunami.wsdl"), sample("tsunami/tsunami.xsd"));
    let files = [("contract", Some("tsunami.wsdl"), &*wsdl), ("contract", Some("tsunami.xsd"), &xsd)];
    node.api_form("POST /topics?name=tsunami&dry_run", &files).send().await.with_status(200);
    let created = node.api_form("POST /topics?name=tsunami", &files).send().await.with_status(201);
    assert_eq!(created.header("Location"), Some(&*node.url("/api/v1/topics/tsunami")));
    node.api_form("POST /topics?name=tsunami", &files).send().await.problem(409, "conflict");
    assert_eq!(node.ask("PATCH /topics/tsunami?replay_window=2h").await["replay_window"], "2h");

    node.ask("PUT /topics/tsunami/publishers/buoy").await;
    let settings = json!({"name": "coast", "url": coast.url, "format": "json", "headers": {"X-Desk": "7"}});
    node.api_json("PUT /topics/tsunami/subscribers/coast", settings).send().await.with_status(200);
    assert_eq!(node.ask("POST /topics/tsunami/subscribers/coast/pause").await["state"], "paused");
    for bulletin in 1..=2 {
        node.api("POST /topics/tsunami/messages", warning(bulletin)).by("buoy").send().await.with_status(200);
    }
    node.ask("POST /topics/tsunami/subscribers/coast/resume").await;
    coast.received(2).await;
    node.subscriber_when("coast", |subscriber| subscriber.acknowledged == 2).await;
    node.ask("POST /topics/tsunami/subscribers/coast/replay?from=2").await;
    assert_eq!(bulletin(coast.received(3).await[2].text()), 2);

    let log = node.api("GET /topics/tsunami/messages?format=json", "").send().await;
    assert_eq!(bulletin(log.json()["items"][1]["body"].as_str().unwrap()), 2);
    let end = Request::new("GET", between(log.header("Link").unwrap(), "<", ">"), Vec::new()).send().await;
    assert_eq!((end.json(), end.header("Link")), (json!({"items": [], "next": 2}), None));

    assert_eq!(node.ask("DELETE /topics/tsunami").await, json!({"name": "tsunami"}));
    node.api("GET /topics/tsunami", "").send().await.problem(404, "unknown_topic");
}

#[tokio::test]
async fn services_are_registered_found_searched_and_listed_by_the_page() {
    let node = Node::start().await;
    let task = json!({"name": "hotel", "features": [{"name": "price", "thresholds": [1, 2, 3, 4], "better": "lower"}]});
    node.api_json("POST /tasks", task).send().await.with_status(201);
    for price in 1..=5 {
        node.ask(&format!("PUT /services/inn{price}?task=hotel&values[price]={price}&fields[town]=Sendai")).await;
    }
    node.api("PUT /services/agency", sample("travel/reservations.wsdl")).send().await.with_status(200);

    assert_eq!(names(&node.ask("GET /tasks/hotel/services?at_least%5Bprice%5D=4").await["services"]), ["inn1", "inn2"]);
    assert_eq!(names(&node.ask("GET /search?words=operation:Withdraw&words=seat").await["services"]), ["agency"]);

    let (mut next, mut pages) = (Some(node.url("/api/v1/services?task=hotel&limit=2")), Vec::new());
    while let Some(url) = next {
        let page = Request::new("GET", &url, Vec::new()).send().await.with_status(200);
        pages.push(names(&page.json()["items"]).join(" "));
        next = page.header("Link").map(|link| between(link, "<", ">; rel=\"next\"").to_owned());
    }
    assert_eq!(pages, ["inn1 inn2", "inn3 inn4", "inn5"]);
}

#[tokio::test]
async fn a_process_is_deployed_planned_and_run_once_for_a_key() {
    let node = Node::start().await;
    for task in ["flight", "hotel", "payment"] {
        node.api(&format!("POST /tasks?name={task}"), "").send().await.with_status(201);
    }
    let deployed = node.api("POST /processes", sample("travel/travel.toml")).send().await.with_status(201);
    assert_eq!(deployed.header("Location"), Some(&*node.url("/api/v1/processes/travel")));

    let (requirement, trip) = (sample("travel/must-fly.xml"), sample("travel/trip.json"));
    let requirement = ("requirement", Some("must-fly.xml"), &*requirement);
    let plan = node.api_form("POST /processes/travel/plan?format=mermaid", &[requirement]);
    assert!(plan.header("Accept", "text/plain").send().await.with_status(200).text().starts_with("flowchart"));

    let parts = [("process", None, b"travel".as_slice()), ("input", Some("trip.json"), &trip), requirement];
    let start = async || node.api_form("POST /runs", &parts).header("Idempotency-Key", "trip-1").send().await;
    let (first, again) = (start().await.with_status(201), start().await);
    assert_eq!(first.header("Location"), again.header("Location"));
    let path = format!("GET /runs/{}", first.json()["id"].as_str().unwrap());
    until(
        "the run fails, as nobody flies",
        async || node.ask(&format!("{path}/wait")).await,
        |run| run["status"] == "failed",
    )
    .await;
    assert_eq!(node.ask(&path).await["input"], serde_json::from_slice::<serde_json::Value>(&trip).unwrap());
    assert_eq!(node.ask("GET /runs?status=failed").await["items"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn under_auth_each_caller_has_the_rights_that_the_services_give_them() {
    let node = Node::start_with(&["--auth"]).await.with_tsunami().await;
    let admin = async |line, body| node.api_json(line, body).signed("admin", ADMIN_TOKEN).send().await;
    let added = admin("POST /users", json!({"name": "ada"})).await.with_status(201);
    assert_eq!(added.header("Cache-Control"), Some("no-store"));
    let bearer = format!("Bearer {}", added.json()["token"].as_str().unwrap());
    let ada = async |line| node.api(line, "").header("Authorization", &bearer).send().await;

    assert_eq!(ada("GET /topics").await.json()["items"], json!([]));
    for line in ["GET /topics/tsunami", "DELETE /topics/tsunami", "GET /users/admin", "PUT /services/inn"] {
        ada(line).await.problem(403, "forbidden");
    }
    admin("PUT /groups/default/grants/ada", json!({"right": "write"})).await.with_status(200);
    assert_eq!(ada("PUT /services/inn").await.with_status(200).json()["owner"], "ada");
    admin("DELETE /users/ada", json!({})).await.with_status(200);
    ada("GET /topics").await.problem(401, "unauthorized");
}
