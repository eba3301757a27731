//! Search: between nodes, from the command line, and over a folder that was imported.

use crate::lab::*;
use futures_util::StreamExt;
use rustix::process::Signal;
use serde_json::{Value, json};
use soapbox_protocol::index::Search;
use soapbox_protocol::registry::{RegisterService, RemoveService};
use soapbox_protocol::{Client, ErrorCode};
use std::collections::{BTreeMap, BTreeSet};
use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path, time::Duration};

fn wsdl(service: &str, operation: &str, documentation: &str) -> String {
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
        <definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:harbour">
          <documentation>{documentation}</documentation>
          <import namespace="urn:gone" location="gone.wsdl"/>
          <portType name="Desk"><operation name="{operation}"/></portType>
          <service name="{service}"/>
        </definitions>"#
    )
}

async fn register(client: &Client, service: &str, wsdl: String, ttl: Option<Duration>) {
    let mut request = RegisterService::new(name(service));
    (request.contract, request.ttl) = (Some(json!(wsdl)), ttl);
    client.call(&request).await.unwrap();
}

async fn search(client: &Client, words: &[String], limit: usize) -> Vec<String> {
    let mut request = Search::new(words.to_vec());
    request.limit = Some(limit);
    client.call(&request).await.unwrap().services.into_iter().map(|hit| hit.service.name.to_string()).collect()
}

fn names(hits: &Value) -> Vec<&str> {
    hits.as_array().unwrap().iter().map(|hit| hit["name"].as_str().unwrap()).collect()
}

/// Services whose words are numbers, the low ones popular, with a plain record of them to check searches against.
struct Books {
    client: Client,
    rng: fastrand::Rng,
    words: BTreeMap<String, Vec<String>>,
}

impl Books {
    fn draw(&mut self, most: usize) -> Vec<String> {
        let word = |rng: &mut fastrand::Rng| (1_000 + 100_f64.powf(rng.f64().powi(2)) as u32).to_string();
        (0..self.rng.usize(1..=most)).map(|_| word(&mut self.rng)).collect()
    }

    async fn change(&mut self, times: usize) {
        for _ in 0..times {
            let service = format!("s{}", self.rng.usize(..150));
            if self.words.remove(&service).is_some() && self.rng.bool() {
                self.client.call(&RemoveService::new(name(&service))).await.unwrap();
                continue;
            }
            let words = self.draw(6);
            register(&self.client, &service, wsdl("Any", "ask", &words.join(" ")), None).await;
            self.words.insert(service, words);
        }
    }

    /// Asks every peer. Until NATS notices that a node is lost, it may hand it a request, which must be sent again.
    async fn check_all_once_answered(&self) {
        let (impatient, mut request) =
            (self.client.with_timeout(Duration::from_secs(1)), Search::new(vec!["harbour".into()]));
        request.limit = Some(1_000);
        let hits = until("an answer", async || impatient.call(&request).await, Result::is_ok).await.unwrap();
        assert_eq!(hits.services.len(), self.words.len());
    }

    async fn check(&mut self, when: &str) {
        for turn in 0..40 {
            let (words, limit) = (self.draw(2), [3, 25, 1_000][turn % 3]);
            let hits = search(&self.client, &words, limit).await;
            let has_all = |own: &Vec<String>| words.iter().all(|word| own.contains(word));
            let exist = self.words.values().filter(|own| has_all(own)).count();
            assert!(hits.iter().all(|hit| self.words.get(hit).is_some_and(has_all)), "{when}: {words:?} gave {hits:?}");
            assert_eq!(BTreeSet::from_iter(&hits).len(), exist.min(limit), "{when}: {words:?}");
        }
    }
}

/// The peers that are spoken to during `work`.
async fn peers_asked(client: &Client, work: impl Future<Output = ()>) -> usize {
    const END: &str = "soapbox.v1.peer.end";
    let heard = client.nats().subscribe("soapbox.v1.peer.*").await.unwrap();
    work.await;
    client.nats().publish(END, "".into()).await.unwrap();
    let subjects = heard.map(|message| message.subject.to_string()).take_while(|it| std::future::ready(it != END));
    subjects.collect::<BTreeSet<_>>().await.len()
}

#[tokio::test]
async fn three_nodes_find_all_that_there_is_when_one_is_killed_one_is_added_and_one_leaves() {
    let nats = Nats::start().await;
    let (mut first, mut second, _third) = tokio::join!(Node::on(&nats.url), Node::on(&nats.url), Node::on(&nats.url));
    let client = first.client("admin").await;
    let mut books = Books { client: client.clone(), rng: fastrand::Rng::with_seed(5), words: BTreeMap::new() };
    books.change(200).await;
    assert_eq!(peers_asked(&client, books.check("with three")).await, 3);

    first.kill().await;
    books.check_all_once_answered().await;
    books.check("after the kill").await;
    books.change(30).await;
    // Its answer shows that each node has sent out all that it had to.
    books.check_all_once_answered().await;
    assert_eq!(peers_asked(&client, books.check("with two")).await, 2);

    let _fourth = Node::on(&nats.url).await;
    books.check("after the join").await;
    books.change(30).await;
    assert_eq!(peers_asked(&client, books.check("with three again")).await, 3);

    assert!(second.terminate().await.success());
    assert_eq!(peers_asked(&client, books.check("after the leave")).await, 2);
}

#[tokio::test]
async fn a_frozen_node_is_struck_off_and_comes_back() {
    let nats = Nats::start().await;
    let (mut frozen, other) = tokio::join!(Node::on(&nats.url), Node::on(&nats.url));
    let client = other.client("admin").await;
    let mut books = Books { client: client.clone(), rng: fastrand::Rng::with_seed(6), words: BTreeMap::new() };
    books.change(60).await;

    frozen.process.signal(Signal::STOP);
    books.check_all_once_answered().await;

    frozen.process.signal(Signal::CONT);
    frozen.ready().await;
    books.change(20).await;
    eventually("it is a peer again", async || peers_asked(&client, books.check("after the thaw")).await == 2).await;
}

#[tokio::test]
async fn hits_are_ranked_say_what_matched_and_outlive_a_crash() {
    let mut node = Node::start().await;
    let client = node.client("admin").await;
    register(&client, "a", wsdl("Pilots", "order", "Boards at high tide."), None).await;
    register(&client, "b", wsdl("Berths", "getTideWindow", ""), None).await;
    register(&client, "c", wsdl("TideTables", "getWindow", ""), None).await;
    node.crash().await;
    node.restart().await;

    let hits = node.command(&["service", "search", "TIDE"]).json().await;
    assert_eq!(names(&hits), ["c", "b", "a"]);
    assert_eq!(hits[1]["matched"], json!([{"word": "tide", "place": "operation", "name": "getTideWindow"}]));
    assert_eq!(names(&node.command(&["service", "search", "operation:tideWindow"]).json().await), ["b"]);
    let elsewhere = node.command(&["service", "search", "tide", "--group", "partners"]).error().await;
    assert_mentions(&elsewhere.message, &["no group partners"]);
    let table = node.command(&["service", "search", "tide"]).text().await;
    assert_mentions(&table, &["service TideTables", "tide in documentation"]);
}

#[tokio::test]
async fn a_service_that_has_expired_takes_no_place_among_the_hits() {
    let node = Node::start().await;
    let (client, words) = (node.client("admin").await, ["tide".to_owned()]);
    register(&client, "lasting", wsdl("Pilots", "order", "tide"), None).await;
    register(&client, "brief", wsdl("Tide", "order", ""), Some(Duration::from_secs(1))).await;
    let hits = until("the better one goes", async || search(&client, &words, 1).await, |hits| hits != &["brief"]).await;
    assert_eq!(hits, ["lasting"]);
}

#[tokio::test]
async fn a_description_larger_than_a_nats_payload_reaches_its_peer() {
    let node = Node::start().await;
    let client = node.client("admin").await;
    let mut rng = fastrand::Rng::with_seed(7);
    let mut long_name = || String::from_iter((0..200).map(|_| rng.char('\u{4e00}'..='\u{9fff}')));
    let long_names = Vec::from_iter((0..400).map(|_| long_name()));
    let messages: String = long_names.iter().map(|long| format!(r#"<message name="{long}"/>"#)).collect();
    register(&client, "large", wsdl("Large", "ask", "").replace("<portType", &format!("{messages}<portType")), None)
        .await;
    let word = format!("message:{}", String::from_iter(long_names[399].chars().skip(50).take(4)));
    // On a crowded machine, indexing so much outlasts the wait of one search.
    let request = Search::new(vec![word]);
    let is_final = |answer: &Result<_, soapbox_protocol::Error>| !answer.as_ref().is_err_and(|it| it.is_transient());
    let hits = until("an answer", async || client.call(&request).await, is_final).await.unwrap().services;
    assert_eq!(Vec::from_iter(hits.iter().map(|hit| hit.service.name.as_str())), ["large"]);
}

#[tokio::test]
async fn a_bad_query_is_refused_with_the_reason() {
    let node = Node::start().await;
    for (words, why) in [
        (&[""][..], "empty"),
        (&["*", "?"], "empty"),
        (&["operation:"], "after the colon"),
        (&["tide", "--limit", "0"], "from 1 to 1000"),
        (&[&"tide".repeat(1_000)], "the limit is 1000"),
    ] {
        let error = node.command(&["service", "search"]).args(words).error().await;
        assert_eq!(error.code, ErrorCode::BadRequest);
        assert_mentions(&error.message, &[why]);
    }
    assert_mentions(&node.client("admin").await.call(&Search::new(vec![])).await.unwrap_err().message, &["empty"]);
}

#[tokio::test]
async fn a_folder_is_imported_as_people_save_it_and_again_without_harm() {
    let (node, files) = (Node::start().await, Files::new());
    let forms = as_people_save(&wsdl("Slussar", "öppna", ""));
    forms.iter().for_each(|(form, bytes)| _ = files.write(&format!("{form}.wsdl"), bytes));
    std::fs::create_dir(files.path("old")).unwrap();
    files.write("old/bom.WSDL", wsdl("Locks", "open", "").replace("gone.wsdl", "../parts.xsd"));
    files.write("parts.xsd", r#"<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="draught"/></schema>"#);
    files.write(".hidden", "");
    files.write("cut.wsdl", "<definitions>\n<types>");
    files.write("login.wsdl", "<html><body>Sign in</body></html>");
    node.command(&["service", "register", "clean", "--endpoint", "http://127.0.0.1:9/mine"]).json().await;

    for _ in 0..2 {
        let report = node.command(&["service", "import", &files.path("")]).json().await;
        assert_eq!(report["imported"], forms.len() + 1, "{report}");
        let [cut, login] = &report["skipped"].as_array().unwrap()[..] else { panic!("{report}") };
        assert_mentions(&cut.to_string(), &["cut.wsdl", "line 2"]);
        assert_mentions(&login.to_string(), &["login.wsdl", "an HTML page"]);
    }
    let mut found = node.command(&["service", "search", "operation:ÖPPNA"]).json().await;
    found.as_array_mut().unwrap().sort_by_key(|hit| hit["name"].to_string());
    assert_eq!(names(&found), ["blank-lines", "bom", "clean-2", "crlf", "latin-1", "utf-16be", "utf-16le"]);
    assert_eq!(names(&node.command(&["service", "search", "element:draught"]).json().await), ["bom-2"]);
    assert_eq!(names(&node.command(&["service", "search", "mine"]).json().await), ["clean"]);
}

#[tokio::test]
async fn files_whose_names_are_not_utf8_are_imported_once_each() {
    let (node, files) = (Node::start().await, Files::new());
    for name in [b"caf\xe9.wsdl", b"caf\xe8.wsdl"] {
        std::fs::write(Path::new(&files.path("")).join(OsStr::from_bytes(name)), wsdl("Cafe", "order", "")).unwrap();
    }
    for _ in 0..2 {
        assert_eq!(node.command(&["service", "import", &files.path("")]).json().await["imported"], 2);
    }
    assert_eq!(names(&node.command(&["service", "list"]).json().await), ["caf-xe8", "caf-xe9"]);
}

#[tokio::test]
async fn under_auth_a_user_finds_only_what_they_may_read() {
    let node = Node::start_with(&["--auth"]).await;
    register(&node.client("admin").await, "tables", wsdl("Tides", "ask", ""), None).await;
    node.add_user("pilot").await;
    let (pilot, words) = (node.client("pilot").await, ["tides".to_owned()]);
    assert!(search(&pilot, &words, 5).await.is_empty());
    node.command(&["group", "grant", "default", "pilot", "read"]).json().await;
    assert_eq!(search(&pilot, &words, 5).await, ["tables"]);
    node.command(&["group", "revoke", "default", "pilot"]).json().await;
    assert!(search(&pilot, &words, 5).await.is_empty());
}

#[tokio::test]
async fn an_import_with_nothing_to_import_fails() {
    let (node, files) = (Node::start().await, Files::new());
    let import = |path: &str| node.command(&["service", "import", path]);
    assert_mentions(&import(&files.path("")).error().await.message, &["no WSDL"]);
    assert_mentions(&import(&files.path("absent")).error().await.message, &["absent", "no such folder"]);
    assert_mentions(&import(&files.write("notes.json", "{}")).error().await.message, &["name its folder"]);
    assert_mentions(&import(&files.path("")).output().await.with_status(1).stdout, &["JSON", "Imported 0 of 1"]);
}

#[tokio::test]
async fn the_benchmark_runs_every_setting_and_exact_gets_over_failures() {
    let report = soapbox(&["bench", "rarity", "--quick", "--peers", "20", "--descriptions", "60"]).json().await;
    let figures =
        ["recall_exact", "recall_exact_after_failures", "wrong_hits"].map(|it| report["figures"][it].as_f64());
    assert_eq!(figures, [1., 1., 0.].map(Some));
    let [all, .., random, exact] = &report["rows"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(all["whole"]["recall"], 1.);
    assert!(random["whole"]["recall"].as_f64().unwrap() < 1.);
    let [whole, refilled] = ["whole", "with_failures"].map(|run| exact[run]["messages_per_description"].as_f64());
    assert!(refilled > whole, "the failures were not noticed: {exact}");
}
