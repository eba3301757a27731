use super::down;
use crate::lab::*;
use soapbox_protocol::broker::Health;
use std::time::{Duration, Instant, SystemTime};

#[tokio::test]
async fn no_attempt_starts_after_a_pause_even_across_a_restart() {
    let mut node = Node::tsunami().await;
    let (coast, witness) = (node.subscribe("coast", &[]).await, node.subscribe("witness", &[]).await);
    coast.answer(|_| Reply::new(202, "").after(Duration::from_millis(200)));
    node.publish(1..=200).await;
    coast.received(1).await;
    assert_mentions(&node.steer("pause", "coast").text().await, &["paused by admin"]);
    let before = coast.calls().len();
    coast.answer(|_| Reply::new(202, ""));

    node.kill().await;
    node.restart().await;
    node.publish([201]).await;
    eventually("others go on", async || witness.bulletins().contains(&201)).await;
    assert_eq!(coast.calls().len(), before);
    assert_mentions(&node.steer("retry-now", "coast").error().await.message, &["paused", "resume"]);
    node.steer("resume", "coast").json().await;
    node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!(first_arrivals(coast.bulletins()), Vec::from_iter(1..=201));
}

#[tokio::test]
async fn an_sdk_subscriber_is_paused_and_replayed_while_its_neighbour_goes_on() {
    let node = Node::tsunami().await;
    let (coast, harbour) = (Inbox::start(&node, "coast").await, Inbox::start(&node, "harbour").await);
    node.publish([1, 2]).await;
    node.subscriber_when("coast", |it| it.acknowledged == 2).await;
    node.steer("pause", "coast").json().await;
    node.publish([3, 4]).await;
    node.subscriber_when("harbour", |it| it.acknowledged == 4).await;
    assert_eq!(coast.bulletins(), [1, 2]);

    node.steer("replay", "coast").args(&["--from", "2"]).json().await;
    node.steer("resume", "coast").json().await;
    node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!((coast.bulletins(), harbour.bulletins()), (vec![1, 2, 2, 3, 4], vec![1, 2, 3, 4]));
}

#[tokio::test]
async fn gone_pauses_a_subscriber_and_keeps_its_backlog() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    coast.answer(|_| Reply::new(410, ""));
    node.publish([1, 2]).await;
    let paused = node.subscriber_when("coast", |it| it.state == Health::Paused).await;
    assert!(paused.pending == 2 && paused.status.contains("410"), "{paused:?}");
    coast.answer(|_| Reply::new(202, ""));
    node.steer("resume", "coast").json().await;
    node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!(coast.bulletins(), [1, 1, 2]);
}

#[tokio::test]
async fn the_status_and_the_attempts_say_what_is_wrong_until_a_skip_or_a_retry_ends_it() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    coast.answer(down);
    node.publish(1..=3).await;
    let failing = node.subscriber_when("coast", |it| it.next_try_at.is_some()).await;
    assert_mentions(&failing.status, &["cannot take message 1", "503", "The next try is in"]);
    assert!(failing.next_try_at.unwrap() > SystemTime::now() + Duration::from_secs(2_000));
    assert_mentions(&node.steer("attempts", "coast").text().await, &["outage", "503", "back after lunch"]);

    node.steer("skip", "coast").json().await;
    node.subscriber_when("coast", |it| it.cursor == 1 && it.next_try_at.is_some()).await;
    coast.answer(|_| Reply::new(202, ""));
    node.steer("retry-now", "coast").json().await;
    let done = node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!((done.skipped, done.acknowledged, coast.bulletins()), (1, 2, vec![1, 2, 2, 3]));
    assert_mentions(&node.steer("skip", "coast").error().await.message, &["no message 4"]);
}

#[tokio::test]
async fn a_replay_starts_at_a_sequence_a_time_or_the_beginning_but_not_before_what_is_kept() {
    let node = Node::tsunami().await;
    node.publish([1, 2]).await;
    let between = soapbox_protocol::broker::Start::Time(SystemTime::now()).to_string();
    node.publish([3, 4]).await;
    let coast = node.subscribe("coast", &["--from", "beginning"]).await;
    for from in ["4", &between] {
        node.subscriber_when("coast", |it| it.pending == 0).await;
        node.steer("replay", "coast").args(&["--from", from]).json().await;
    }
    node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!(coast.bulletins(), [1, 2, 3, 4, 4, 3, 4]);

    node.command(&["topic", "update", TOPIC, "--replay-window", "1s"]).json().await;
    until("the log is empty", async || node.topic().await, |topic| topic.messages == 0).await;
    for from in ["2", &between] {
        let refused = node.steer("replay", "coast").args(&["--from", from]).error().await;
        assert_mentions(&refused.message, &["no longer keeps", "message 4"]);
    }
    assert_eq!(node.steer("show", "coast").json().await["cursor"], 4);
}

#[tokio::test]
async fn an_update_changes_the_url_and_keeps_the_place_and_the_other_settings() {
    let node = Node::tsunami().await;
    let (old, new) = (node.subscribe("coast", &["--format", "json", "--rate", "900"]).await, Endpoint::start().await);
    old.answer(down);
    node.publish([1, 2]).await;
    old.received(1).await;
    let updated = node.steer("update", "coast").args(&["--url", &new.url, "--clear", "rate"]).json().await;
    assert!(updated["format"] == "json" && updated["rate"].is_null(), "{updated}");
    node.subscriber_when("coast", |it| it.pending == 0).await;
    assert_eq!(new.bulletins(), [1, 2]);
}

#[tokio::test]
async fn a_rate_spaces_the_calls() {
    let (node, began) = (Node::tsunami().await, Instant::now());
    let coast = node.subscribe("coast", &["--rate", "5"]).await;
    let first = began.elapsed();
    node.publish(1..=6).await;
    coast.received(6).await;
    assert!(began.elapsed() - first > Duration::from_millis(950));
}

#[tokio::test]
async fn a_test_shows_the_exchange_and_moves_nothing() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &[]).await;
    coast.answer(|_| Reply::new(200, "heard you").header("x-station", "7"));
    let shown = node.steer("test", "coast").text().await;
    assert_mentions(
        &shown,
        &[&coast.url, "soapbox-test: true", "bulletin>", "x-station: 7", "heard you", "acknowledged"],
    );
    coast.answer(|_| Reply::new(500, fault("asleep")));
    assert_mentions(&node.steer("test", "coast").output().await.with_status(1).stdout, &["refusal", "asleep"]);
    let after = node.subscriber_when("coast", |_| true).await;
    assert_eq!((after.acknowledged, after.failures, node.topic().await.messages), (0, 0, 0));
}
