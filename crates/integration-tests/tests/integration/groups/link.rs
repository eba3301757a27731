use super::*;
use futures_util::StreamExt;

#[tokio::test]
async fn the_link_reads_nothing_and_what_it_alters_forges_or_replays_is_counted_and_changes_nothing() {
    let mut partners = Partners::of(3).await;
    let operator = async_nats::connect(&partners.link.url).await.unwrap();
    let mut tap = operator.subscribe(">").await.unwrap();
    operator.flush().await.unwrap();
    partners.sites[2].shared("service register seawatch --endpoint http://seawatch.example/").await;
    partners.hold(&["seawatch"]).await;
    partners.sites[0].shared("service remove seawatch").await;
    partners.hold(&[]).await;
    partners.sites[1]
        .status_when("all have announced that", |status| status["lag"] == json!({"site0": 0, "site1": 0, "site2": 0}))
        .await;
    partners.sites.pop().unwrap().terminate().await;
    // A site that has started since has never heard the recorded counters.
    partners.sites[1].terminate().await;
    tap.drain().await.unwrap();
    let recording: Vec<_> = tap.collect().await;
    partners.sites[1].restart().await;
    for site in &partners.sites {
        let status = site.status_when("the two are live", |status| status["sites"] == json!(["site0", "site1"])).await;
        assert_eq!(status["dropped"], json!({"unopened": 0, "replayed": 0, "unreadable": 0}));
    }

    for message in &recording {
        let seen = [message.subject.as_bytes(), &message.payload].concat();
        assert!(
            ["seawatch", "partners", "site0"]
                .iter()
                .all(|text| !seen.windows(text.len()).any(|it| it == text.as_bytes()))
        );
        operator.publish(message.subject.clone(), message.payload.clone()).await.unwrap();
    }
    let to_all = recording.iter().find(|message| message.subject.ends_with(".all")).unwrap();
    let mut altered = to_all.payload.to_vec();
    altered[30] ^= 1;
    for payload in [altered, Vec::new(), vec![7; 500]] {
        operator.publish(to_all.subject.clone(), payload.into()).await.unwrap();
    }
    for site in &partners.sites {
        let status = site.status_when("three did not open", |status| status["dropped"]["unopened"] == 3).await;
        assert_eq!(status["sites"], json!(["site0", "site1"]));
    }
    partners.sites[0]
        .status_when("it has counted replays", |status| status["dropped"]["replayed"].as_u64() > Some(3))
        .await;
    partners.hold(&[]).await;
}
