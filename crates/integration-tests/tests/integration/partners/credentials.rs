use super::IMPATIENT;
use crate::lab::*;
use standardwebhooks::Webhook;
use std::sync::{Arc, Mutex};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_rustls::rustls::{RootCertStore, ServerConfig, server::WebPkiClientVerifier};
use tokio_util::task::AbortOnDropHandle;

const OLD: &str = "whsec_b2xkLW9sZC1vbGQtb2xkLW9sZC1vbGQtb2xk";
const NEW: &str = "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXctbmV3";

#[tokio::test]
async fn the_standards_own_library_verifies_signatures_through_a_rotation() {
    let node = Node::tsunami().await;
    let coast = node.subscribe("coast", &["--secret", OLD]).await;
    let steps: [(&[&str], _); 3] = [
        (&["--timeout", "20s"], [true, false]),
        (&["--secret", NEW], [true, true]),
        (&["--keep-old-secret", "0s"], [false, true]),
    ];
    for (done, (flags, expected)) in steps.into_iter().enumerate() {
        node.steer("update", "coast").args(flags).json().await;
        node.publish([1]).await;
        let call = &coast.received(done + 1).await[done];
        let verifies = |secret| Webhook::new(secret).unwrap().verify(&call.body, &call.headers).is_ok();
        assert_eq!([OLD, NEW].map(verifies), expected, "{flags:?}");
    }
}

#[tokio::test]
async fn credentials_reach_the_subscriber_and_are_shown_nowhere_even_if_it_quotes_them() {
    let node = Node::start_in(&[("SOAPBOX_LOG", "trace")], &[]).await.with_tsunami().await;
    let cases: [(&str, &[&str], &str); 4] = [
        ("basic", &["--basic", "hub:hush-basic"], "Basic aHViOmh1c2gtYmFzaWM="),
        ("bearer", &["--bearer", "hush-bearer", "--secret", OLD], "Bearer hush-bearer"),
        ("header", &["--header", "X-Api-Key: hush-header"], "\"x-api-key\": \"hush-header\""),
        ("wss", &["--username-token", "hub:hush-<wss>"], "#PasswordText\">hush-&lt;wss"),
    ];
    let mut shown = String::new();
    for (user, flags, sent) in cases {
        let endpoint = node.subscribe(user, &[flags, &IMPATIENT].concat()).await;
        endpoint.answer(|call| Reply::new(500, format!("{:?} {}", call.headers, call.text())));
        node.publish([1]).await;
        node.subscriber_when(user, |it| it.dead_letters == 1).await;
        let call = &endpoint.calls()[0];
        assert_mentions(&format!("{:?} {}", call.headers, call.text()), &[sent]);
        let sequence = node.letters("list", user).json().await[0]["sequence"].to_string();
        let letter = node.letters("show", user).args(&[&sequence]);
        for command in [node.steer("show", user), node.steer("attempts", user), node.steer("test", user), letter] {
            shown += &command.args(&["--json"]).output().await.stdout;
        }
    }
    assert_mentions(&shown, &["[hidden]", "username_token"]);
    for text in [shown, node.process.stderr()] {
        let leak =
            text.lines().find(|line| ["hush-", "aHViOmh1", &OLD[6..]].iter().any(|secret| line.contains(secret)));
        assert_eq!(leak, None);
    }
}

/// Runs `relay` on each connection to a new port, and gives back that port's address.
async fn listen<F>(relay: impl Fn(TcpStream) -> F + Send + 'static) -> (String, AbortOnDropHandle<()>)
where
    F: Future<Output = std::io::Result<(u64, u64)>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let accept = async move {
        let mut connections = JoinSet::new();
        loop {
            let (socket, _) = listener.accept().await.unwrap();
            connections.spawn(relay(socket));
        }
    };
    (address, AbortOnDropHandle::new(tokio::spawn(accept)))
}

/// TLS in front of `endpoint`, for clients with a certificate from `authority` only.
async fn with_tls(endpoint: &Endpoint, authority: &Authority) -> (String, AbortOnDropHandle<()>) {
    let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let ([certificate, key], mut roots) = (authority.issue(), RootCertStore::empty());
    roots.add(der(&authority.pem())).unwrap();
    #[allow(deprecated, reason = "ring is the project's one provider")]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build().unwrap();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![der(&certificate)], PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap());
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
    let behind = endpoint.url.replace("http://", "");
    listen(move |socket| {
        let (handshake, behind) = (acceptor.accept(socket), behind.clone());
        async move { copy_bidirectional(&mut handshake.await?, &mut TcpStream::connect(behind).await?).await }
    })
    .await
}

#[tokio::test]
async fn a_private_authority_and_a_client_certificate_work_directly_and_through_a_proxy() {
    let (node, files, authority) = (Node::tsunami().await, Files::new(), Authority::new());
    let coast = Endpoint::start().await;
    let (address, _front) = with_tls(&coast, &authority).await;
    node.steer("add", "coast").args(&["--url", &format!("https://{address}/")]).json().await;
    node.publish([1]).await;
    let distrust = node.subscriber_when("coast", |it| it.failures > 0).await;
    assert_mentions(&distrust.last_error.unwrap(), &["certificate"]);

    node.steer("update", "coast").args(&["--ca", &files.write("ca", authority.pem())]).json().await;
    node.steer("test", "coast").output().await.with_status(1);
    let [certificate, key] = authority.issue();
    let identity = ["--client-cert", &files.write("cert", certificate), "--client-key", &files.write("key", key)];
    node.steer("update", "coast").args(&identity).json().await;
    node.subscriber_when("coast", |it| it.acknowledged == 1).await;

    let heard = Arc::new(Mutex::new(String::new()));
    let (log, target) = (Arc::clone(&heard), address.clone());
    let (proxy, _proxy) = listen(move |socket| {
        let (log, target) = (Arc::clone(&log), target.clone());
        async move {
            let (mut socket, mut head) = (BufReader::new(socket), String::new());
            while socket.read_line(&mut head).await? > 2 {}
            log.lock().unwrap().push_str(&head);
            socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            copy_bidirectional(&mut socket, &mut TcpStream::connect(target).await?).await
        }
    })
    .await;
    node.steer("update", "coast").args(&["--proxy", &format!("http://hub:gate@{proxy}")]).json().await;
    node.publish([2]).await;
    node.subscriber_when("coast", |it| it.acknowledged == 2).await;
    assert_mentions(&heard.lock().unwrap(), &[&format!("CONNECT {address} "), "Basic aHViOmdhdGU="]);
    assert_eq!(coast.bulletins(), [1, 2]);
}

#[tokio::test]
async fn plain_http_goes_to_the_proxy_with_its_whole_url() {
    let (node, proxy) = (Node::tsunami().await, Endpoint::start().await);
    let coast = node.subscribe("coast", &["--proxy", &proxy.url]).await;
    node.publish([1]).await;
    assert_eq!((&*proxy.received(1).await[0].path, coast.calls().len()), (&*format!("{}/", coast.url), 0));
}
