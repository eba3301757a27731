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
    assert!(demo.end_with(Signal::INT).await.success());
    assert_eq!(demo.stderr(), "");
}
