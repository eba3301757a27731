//! Signing in over HTTP.

use super::*;

pub(super) fn with_username_token(namespace: &str, user: &str, token: &str) -> String {
    let header = format!(
        "<s:Header><Security s:mustUnderstand='1' \
         xmlns='http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd'><UsernameToken>\
         <Username>{user}</Username><Password>{token}</Password></UsernameToken></Security></s:Header><s:Body>"
    );
    envelope(namespace, &warning(1)).replace("<s:Body>", &header)
}

#[tokio::test]
async fn a_token_is_taken_as_basic_bearer_or_username_token_and_never_passed_on() {
    let node = guarded(&["--allow-network", "127.0.0.1"]).await;
    node.command(&["topic", "update", TOPIC, "--keep-header", "Security"]).json().await;
    let (endpoint, token) = (node.subscribe("port", &[]).await, node.token("buoy"));
    post(&node, "buoy", &token).await.with_status(200);
    let soap = |body: String| node.post("/soap/tsunami", body);
    soap(envelope(SOAP11, &warning(1)))
        .header("Authorization", &format!("bearer {token}"))
        .send()
        .await
        .with_status(202);
    for version in [SOAP11, SOAP12] {
        soap(with_username_token(version, "buoy", &token)).send().await.with_status(202);
    }
    for call in endpoint.received(4).await {
        assert_eq!(call.header("soapbox-publisher"), Some("buoy"));
        assert!(!format!("{call:?}").contains(&token));
    }
}

#[tokio::test]
async fn a_refusal_is_401_or_403_in_the_callers_form_and_tells_nothing_of_what_exists() {
    let node = guarded(&[]).await;
    let coast = node.token("coast");
    for path in ["/elsewhere", "/metrics", "/api/v1/topics", "/soap/tsunami?wsdl", "/soap/other?wsdl"] {
        let refusal = node.get(path).send().await.with_status(401);
        assert_eq!(refusal.json()["code"], "unauthorized");
        assert!(refusal.header("www-authenticate").unwrap().starts_with("Basic"));
    }
    node.get("/healthz").send().await.with_status(200);
    let (known, unknown) = (post(&node, "buoy", &coast).await, post(&node, "nobody", &coast).await);
    assert_eq!(known.with_status(401).body, unknown.with_status(401).body);

    let fault = async |topic: &str, body: String, status| {
        let fault = node.post(&format!("/soap/{topic}"), body).send().await.with_status(status);
        assert_eq!(fault.header("www-authenticate").is_some(), status == 401);
        fault.text().replace(&format!(" {topic}"), " TOPIC")
    };
    for version in [SOAP11, SOAP12] {
        assert_mentions(&fault(TOPIC, envelope(version, &warning(1)), 401).await, &[version, "Fault", "unauthorized"]);
        assert_mentions(&fault(TOPIC, with_username_token(version, "buoy", &coast), 401).await, &[version, "wrong"]);
        let existing = fault(TOPIC, with_username_token(version, "coast", &coast), 403).await;
        assert_eq!(existing, fault("other", with_username_token(version, "coast", &coast), 403).await);
        assert_mentions(&existing, &[version, "Fault", "forbidden"]);
    }
    assert_eq!(node.topic().await.messages, 0);
}

#[tokio::test]
async fn guessing_is_cut_short_without_locking_out_the_neighbours() {
    let node = guarded(&[]).await;
    post(&node, "admin", ADMIN_TOKEN).await.with_status(200);
    let guesses =
        futures_util::future::join_all((0..40).map(|_| post(&node, "admin", "not-the-token-of-anybody"))).await;
    let judged = guesses.iter().filter(|response| response.status == 401).count();
    assert!((10..20).contains(&judged), "{judged}");
    assert!(guesses.iter().all(|it| it.status == 401 || it.status == 429 && it.header("retry-after").is_some()));
    // A token that a person chose is not even looked at. One failure is forgiven now and then, so spend that first.
    let barred = async || {
        post(&node, "admin", "not-the-token-of-anybody").await;
        post(&node, "admin", ADMIN_TOKEN).await.status == 429
    };
    eventually("the right guess is refused too", barred).await;
    post(&node, "buoy", &node.token("buoy")).await.with_status(200);
}

#[tokio::test]
async fn behind_a_proxy_the_wsdl_names_the_public_url_and_other_sites_pages_are_still_refused() {
    let node = guarded(&["--public-url", "https://hub.example/feeds/"]).await;
    let wsdl = || node.get("/soap/tsunami?wsdl").signed("coast", &node.token("coast")).header("Host", "inner:8080");
    let served = wsdl().header("Origin", "https://hub.example").send().await.with_status(200);
    assert_mentions(served.text(), &["\"https://hub.example/feeds/soap/tsunami\""]);
    assert!(!served.text().contains("inner"));
    wsdl().header("Origin", "https://elsewhere.example").send().await.with_status(403);
}
