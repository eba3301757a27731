//! What people come to the console for.

use super::*;
use crate::runs::agency::{self, Agency};
use soapbox_protocol::broker::Target;

#[tokio::test]
async fn a_topic_goes_from_its_wsdl_to_a_redriven_dead_letter() {
    let (node, coast) = (Node::start().await, Endpoint::start().await);
    let Some(browser) = Browser::on(&node.url("")).await else { return };
    browser.open("/topics").await;
    browser.press("Create a topic").await;
    browser.fill("name", "tsu nami").await;
    browser.upload("wsdl", &[&example("tsunami.xsd"), &example("tsunami.wsdl")]).await;
    browser.press("Create the topic").await;
    browser.shows("#notes-name .error", &["tsu nami"]).await;
    assert_eq!(browser.value("name").await, "tsu nami");
    // The files are kept too.
    browser.fill("name", TOPIC).await;
    browser.press("Create the topic").await;

    browser.press("Publishers").await;
    browser.fill("name", "buoy").await;
    browser.press("Add").await;
    browser.press("Subscribers").await;
    browser.press("Add a subscriber").await;
    browser.fill("name", "coast").await;
    browser.fill("url", &coast.url).await;
    browser.unfold("Pace").await;
    browser.fill("max-attempts", "1").await;
    browser.unfold("Content").await;
    browser.fill("filter", "//bulletin >").await;
    browser.press("Add the subscriber").await;
    assert!(!browser.text("#notes-filter .error").await.is_empty());
    assert_eq!(browser.value("url").await, coast.url);
    browser.fill("filter", "//bulletin").await;
    browser.press("Add the subscriber").await;

    browser.press(TOPIC).await;
    browser.press("Publish a message").await;
    browser.press("Publish").await;
    browser.shows(".notice", &["message 1"]).await;
    node.subscriber_when("coast", |coast| coast.acknowledged == 1).await;

    browser.press("coast").await;
    coast.answer(|_| Reply::new(500, fault("the siren is broken")));
    node.publish([2]).await;
    browser.shows("main", &["the siren is broken", "Redrive all"]).await;
    browser.press("2").await;
    browser.shows("main pre", &["Andaman"]).await;
    coast.answer(|_| Reply::new(202, ""));
    browser.press("Redrive").await;
    node.subscriber_when("coast", |coast| coast.dead_letters == 0).await;

    browser.press("Pause").await;
    node.publish([3]).await;
    browser.press("Overview").await;
    browser.shows("main .attention", &["coast", "paused"]).await;
    browser.open("/topics/tsunami/subscribers/coast").await;
    browser.press("Resume").await;
    coast.received(4).await;
    browser.press("Replay").await;
    browser.fill("from", "3").await;
    browser.press("Replay").await;
    assert_eq!(Vec::from_iter(coast.received(5).await[1..].iter().map(|it| bulletin(it.text()))), [2, 2, 3, 3]);

    browser.press("Edit").await;
    browser.choose("format", "json").await;
    browser.press("Save").await;
    let settings = node.subscriber_when("coast", |_| true).await.settings;
    assert_eq!((settings.filter.as_deref(), settings.max_attempts), (Some("//bulletin"), Some(1)));
    browser.press("Send a test").await;
    browser.shows("main pre", &["application/json"]).await;
    browser.press("coast").await;
    node.command(&["subscriber", "update", TOPIC, "coast", "--filter", "//coast\nor\n//bulletin"]).json().await;
    browser.press("Edit").await;
    browser.fill("url", "").await;
    browser.press("Save").await;
    let by_sdk = node.subscriber_when("coast", |_| true).await;
    assert_eq!((by_sdk.target, by_sdk.settings.filter.as_deref()), (Target::Sdk, Some("//coast\nor\n//bulletin")));
    browser.unfold("Remove the subscriber…").await;
    browser.press("Remove the subscriber").await;
    browser.press("Settings").await;
    browser.fill("max-size", "2GB").await;
    browser.press("Save").await;
    let topic = node.topic().await;
    assert_eq!((topic.subscribers, topic.max_size), (0, Some(2_000_000_000)));
}

#[tokio::test]
async fn a_wsdl_with_several_operations_is_asked_which() {
    let node = Node::start().await;
    let Some(browser) = Browser::on(&node.url("")).await else { return };
    browser.open("/new-topic").await;
    browser.fill("name", "releases").await;
    browser.upload("wsdl", &[&agency::example("reservations.wsdl")]).await;
    browser.press("Create the topic").await;
    browser.choose("operation", "Release").await;
    browser.press("Create the topic").await;
    assert_eq!(node.run("topic show releases").await["operation"], "Release");
}

#[tokio::test]
async fn a_service_is_registered_edited_and_found_by_scores_and_by_words() {
    let (node, files) = (Node::start().await, Files::new());
    let Some(browser) = Browser::on(&node.url("")).await else { return };
    browser.open("/registry").await;
    browser.press("Create a task").await;
    for (field, text) in [("name", "quote"), ("feature-0", "delay"), ("thresholds-0", "10, 20, 30, 40")] {
        browser.fill(field, text).await;
    }
    browser.press("Create the task").await;
    browser.press("Register a service").await;
    for (field, text) in [("name", "acme"), ("endpoint", "https://acme.example/quotes"), ("value-delay", "slow")] {
        browser.fill(field, text).await;
    }
    browser.upload("wsdl", &[&example("tsunami.wsdl"), &example("tsunami.xsd")]).await;
    browser.press("Register").await;
    browser.shows("#notes-value-delay .error", &["number"]).await;
    browser.fill("value-delay", "35").await;
    browser.upload("attachments", &[&files.write("manual.txt", "Call before noon.")]).await;
    browser.press("Register").await;
    browser.shows("main", &["Warn", "a wave may be coming", "manual.txt"]).await;

    let find = async || {
        browser.open("/groups/default/tasks/quote").await;
        browser.choose("least-delay", "4").await;
        browser.press("Find").await;
        browser.text("main").await
    };
    assert_mentions(&find().await, &["No service fits"]);
    browser.press("Registry").await;
    browser.fill("words", "wave").await;
    browser.press("Search").await;
    browser.press("acme").await;
    browser.press("Edit").await;
    browser.fill("value-delay", "8").await;
    browser.press("Save").await;
    browser.shows("main", &["Warn", "manual.txt"]).await;
    assert!(!find().await.contains("No service fits"));
}

#[tokio::test]
async fn two_sites_form_a_group_and_see_its_tree() {
    let (link, harbour) = (Nats::start().await, Node::start_with(&["--site", "harbour"]).await);
    let island = Node::start_with(&["--site", "island"]).await;
    let Some(browser) = Browser::on(&harbour.url("")).await else { return };
    browser.open("/new-group").await;
    browser.fill("name", "partners").await;
    browser.fill("link", &link.url).await;
    browser.press("Create the group").await;
    let invite = browser.text("#invite").await;
    browser.open(&island.url("/join-group")).await;
    browser.fill("invite", &invite).await;
    browser.press("Join").await;
    browser.shows("main svg", &["harbour", "island"]).await;
    browser.photograph("desk").await;
}

#[tokio::test]
async fn what_is_ticked_is_drawn_as_a_plan_and_followed_by_the_run() {
    let node = Node::start().await;
    let Some(browser) = Browser::on(&node.url("")).await else { return };
    let agency = Agency::open(&node.nats_url).await;
    let gate = tokio_util::sync::CancellationToken::new();
    let _desks = [
        agency.desk("swift-air", "flight", 1, agency::sold_out()).await,
        agency.desk("slow-air", "flight", 2, agency::reservation("f-1", 300).once(&gate)).await,
        agency.desk("inn", "hotel", 1, agency::sold_out()).await,
    ];
    browser.open("/processes").await;
    browser.press("travel").await;
    assert!(!browser.text("#plan svg").await.contains("retry"));
    browser.tick("retry", "flight").await;
    browser.tick("ignore", "hotel").await;
    browser.shows("#plan svg", &["retry 3 times", "go on"]).await;
    browser.fill("input", "{").await;
    browser.press("Run").await;
    browser.shows("#notes-input .error", &["not JSON"]).await;
    browser.fill("input", &agency::text("trip.json")).await;
    browser.press("Run").await;

    browser.shows("main", &["running", "sold out", "slow-air"]).await;
    gate.cancel();
    browser.shows("main", &["partial", "bank"]).await;
    browser.photograph("desk").await;
    assert_eq!(agency.charged(), [300]);

    browser.open("/groups/default/services/bank/edit").await;
    browser.shows("main", &["offered over NATS by banker"]).await;
}
