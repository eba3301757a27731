//! `soapbox demo`.

use crate::lab::*;
use rustix::process::Signal;
use soapbox_node::NatsBinary;

#[tokio::test]
async fn the_tour_ends_with_every_subscriber_served_and_leaves_nothing_behind() {
    NatsBinary::find().await.unwrap();
    let files = Files::new();
    let summary = soapbox(&["demo", "--once"]).env("TMPDIR", &files.path("")).json().await;
    let subscribers = summary["subscribers"].as_array().unwrap();
    let outcomes = subscribers.iter().map(|one| (one["name"].as_str().unwrap(), one["last_error"].is_string()));
    assert_eq!(Vec::from_iter(outcomes), [("coastguard", false), ("harbour", false), ("radio", true)]);
    assert!(subscribers.iter().all(|one| one["acknowledged"] == 3), "{summary}");
    assert_mentions(summary["refusal"].as_str().unwrap(), &["magnitude", "very strong"]);
    let mut bookings = Vec::from_iter(summary["bookings"].as_array().unwrap().iter().filter_map(|it| it.as_str()));
    bookings.sort_unstable();
    let expected = [
        "Ada's payment of 750",
        "Ada's payment of 890",
        "Ada's room for Bergen, at 270",
        "Ada's room for Lisbon, at 270",
        "Ada's seat for Bergen, at 620",
        "Ada's seat for Lisbon, at 480",
        "Ben's payment of 480",
        "Ben's seat for Glastonbury, at 480",
    ];
    assert_eq!(bookings, expected);
    assert_eq!(std::fs::read_dir(files.path("")).unwrap().count(), 0);
}

#[tokio::test]
async fn after_the_tour_the_commands_that_it_suggests_work() {
    NatsBinary::find().await.unwrap();
    let mut demo = soapbox(&["demo"]).spawn();
    let story = demo.printed("tail tsunami").await;
    let at_radio = story.lines().filter(|line| line.contains("radio") && line.contains("got bulletin"));
    assert_eq!(Vec::from_iter(at_radio.map(|line| between(line, "bulletin ", " "))), ["1", "2", "3"]);
    assert_mentions(&story, &["the transmitter has no power", "SOAP Fault", "the nearest is hill-tower"]);

    let suggested = between(&story, " publish tsunami ", " --as buoy").trim_matches('\'');
    let publish = soapbox(&["publish", TOPIC, suggested, "--as", "buoy"]);
    publish.env("NATS_URL", between(&story, "export NATS_URL=", "\n")).json().await;
    until("all three show it", async || demo.stdout(), |text| text.matches("got bulletin 41").count() == 3).await;
    let trip = between(&story, " --input ", " --requirement").trim_matches('\'');
    let run = soapbox(&["process", "run", "travel", "--input", trip]);
    run.env("NATS_URL", between(&story, "export NATS_URL=", "\n")).json().await;
    until("the bank shows it", async || demo.stdout(), |text| text.matches("payment of 750").count() == 2).await;
    assert!(demo.end_with(Signal::INT).await.success());
    assert_eq!(demo.stderr(), "");
}

#[tokio::test]
async fn the_travel_providers_serve_any_node_and_fail_as_the_manual_says() {
    let node = Node::start().await;
    let example = |file: &str| format!("{}/../../examples/travel/{file}", env!("CARGO_MANIFEST_DIR"));
    let command = |args: &[&str]| soapbox(args).env("NATS_URL", &node.nats_url);
    let mut providers = command(&["demo", "providers"]).spawn();
    providers.printed("are registered").await;
    command(&["process", "deploy", &example("travel.toml")]).json().await;
    let trip = async |destination: &str, nights: u32| {
        let input = serde_json::json!({"traveller": "Ada", "destination": destination, "nights": nights});
        let run = command(&["process", "run", "travel", "--json", "--input", "-"]).stdin(input.to_string());
        run.args(&["--requirement", &example("must-fly.xml")]).output().await.json()
    };

    assert_eq!(trip("Monaco", 3).await["activities"]["payment"]["output"]["charged"], 890);
    providers.printed("gave up Ada's seat for Monaco, at 2400").await;
    assert_mentions(trip("Lisbon", 30).await["reason"].as_str().unwrap(), &["payment", "limit"]);
    providers.printed("gave up Ada's seat for Lisbon").await;
    providers.printed("gave up Ada's room for Lisbon").await;
    assert_eq!(trip("Timbuktu", 0).await["activities"]["flight"]["service"], "albatross");
    providers.printed("turned down Ada's seat for Timbuktu").await;

    assert!(providers.end_with(Signal::INT).await.success());
    assert_eq!(command(&["service", "list"]).json().await, serde_json::json!([]));
    // The tasks are still there, which must not stop it.
    command(&["demo", "providers"]).spawn().printed("are registered").await;
}
