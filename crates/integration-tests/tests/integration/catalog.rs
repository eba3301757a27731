//! Tasks, services and discovery.

use crate::lab::*;
use rustix::process::Signal;
use serde_json::{Value, json};
use soapbox_protocol::registry::{
    AddAttachment, Catalog, File, Find, GetAttachment, ListServices, RegisterService, RemoveService, Search,
    ShowService,
};
use soapbox_protocol::{Client, ErrorCode};
use std::collections::BTreeMap;
use std::time::Duration;

impl Node {
    /// Gives it the task `quote`, on which a value of N scores N.
    pub(crate) async fn with_quote(self) -> Self {
        self.run("task create quote --feature speed=2,3,4,5:higher --feature uptime=2,3,4,5:higher").await;
        self
    }

    /// A command that has no spaces within its arguments.
    pub(crate) async fn run(&self, line: &str) -> Value {
        self.command(&Vec::from_iter(line.split(' '))).json().await
    }

    async fn names(&self, line: &str) -> Vec<String> {
        self.run(line).await.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect()
    }
}

pub(crate) fn quote(service: &str, speed: u8, uptime: u8) -> RegisterService {
    let mut request = RegisterService::new(name(service));
    request.task = Some(name("quote"));
    request.values = [(name("speed"), speed.into()), (name("uptime"), uptime.into())].into();
    request
}

async fn found(client: &Client, speed: u8) -> Vec<String> {
    let mut wanted = Find::new(name("quote"));
    (wanted.at_least, wanted.limit) = ([(name("speed"), speed)].into(), Some(1_000));
    client.call(&wanted).await.unwrap().services.iter().map(|service| service.name.to_string()).collect()
}

async fn stream(node: &Node, name: &str) -> async_nats::jetstream::stream::Stream {
    async_nats::jetstream::new(async_nats::connect(&node.nats_url).await.unwrap()).get_stream(name).await.unwrap()
}

#[tokio::test]
async fn services_are_found_best_first_and_scored_anew_when_a_scale_changes() {
    let node = Node::start().await.with_quote().await;
    let admin = node.client("admin").await;
    for (service, speed, uptime) in [("slow", 1, 5), ("even", 4, 4), ("also-even", 4, 4), ("fast", 5, 2)] {
        admin.call(&quote(service, speed, uptime)).await.unwrap();
    }
    assert_eq!(node.names("service find quote").await, ["also-even", "even", "fast", "slow"]);
    assert_eq!(node.names("service find quote --at-least uptime=4 --limit 2").await, ["also-even", "even"]);
    assert_eq!(node.names("service find quote --score speed=5 --at-least uptime=2").await, ["fast"]);
    let none = node.command(&["service", "find", "quote", "--score", "speed=5", "--at-least", "uptime=3"]).text().await;
    assert_mentions(&none, &["nearest is also-even", "4 on speed, not 5"]);

    node.run("task update quote --feature speed=1,2,3,4:lower --feature price=1,2,3,4:lower --without uptime").await;
    assert_eq!(node.names("service find quote").await, ["slow", "also-even", "even", "fast"]);
    assert_eq!(node.run("service show slow").await["scores"], json!({"speed": 5, "price": 1}));
    assert_mentions(&node.command(&["task", "show", "quote"]).text().await, &["<= 1", "> 4"]);

    assert_eq!(node.command(&["task", "remove", "quote"]).error().await.code, ErrorCode::Conflict);
    for service in node.names("service list --task quote").await {
        node.run(&format!("service remove {service}")).await;
    }
    node.run("task remove quote").await;
    assert_eq!(node.run("task list").await, json!([]));
}

#[tokio::test]
async fn every_node_reflects_every_write_at_once_and_a_new_one_reads_them_all() {
    let nats = Nats::start().await;
    let (mut first, mut second) = (Node::on(&nats.url).await.with_quote().await, Node::on(&nats.url).await);
    let (admin, mut chance, mut held) = (first.client("admin").await, fastrand::Rng::with_seed(5), BTreeMap::new());
    let scan = |held: &BTreeMap<String, (u8, u8)>, least| {
        let mut fitting = Vec::from_iter(held.iter().filter(|(_, (speed, _))| *speed >= least));
        fitting.sort_by_key(|(_, (speed, uptime))| 10 - speed - uptime);
        Vec::from_iter(fitting.into_iter().map(|(service, _)| service.clone()))
    };
    // Each request goes to either node.
    for _ in 0..200 {
        let (service, speed, uptime) = (format!("s{}", chance.u8(..70)), chance.u8(1..=5), chance.u8(1..=5));
        if chance.u8(..3) == 0 && held.remove(&service).is_some() {
            admin.call(&RemoveService::new(name(&service))).await.unwrap();
        } else {
            admin.call(&quote(&service, speed, uptime)).await.unwrap();
            held.insert(service, (speed, uptime));
        }
        assert_eq!(found(&admin, speed).await, scan(&held, speed));
    }
    first.kill().await;
    second.kill().await;
    let _third = Node::on(&nats.url).await;
    assert_eq!(found(&admin, 1).await, scan(&held, 1));
    let mut in_pages = ListServices::new();
    in_pages.limit = Some(7);
    let listed = admin.list(in_pages).await.unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(|it| it.name.to_string())), Vec::from_iter(held.into_keys()));
}

#[tokio::test]
async fn a_node_forgets_what_its_store_has_lost() {
    let node = Node::start().await.with_quote().await;
    let admin = node.client("admin").await;
    admin.call(&quote("lost", 5, 5)).await.unwrap();
    admin.call(&quote("lost-too", 5, 5)).await.unwrap();
    assert_eq!(found(&admin, 1).await, ["lost", "lost-too"]);

    // As a restore from an early backup would leave it.
    node.process.signal(Signal::STOP);
    let config = stream(&node, "KV_soapbox_catalog_v1").await.cached_info().config.clone();
    let jetstream = async_nats::jetstream::new(admin.nats().clone());
    jetstream.delete_stream(&config.name).await.unwrap();
    jetstream.create_stream(config).await.unwrap();
    node.process.signal(Signal::CONT);

    assert_eq!(node.run("service list").await, json!([]));
    let _node = node.with_quote().await;
    admin.call(&quote("lost", 2, 2)).await.unwrap();
    assert_eq!(found(&admin, 1).await, ["lost"]);
}

#[tokio::test]
async fn an_sdk_keeps_its_service_alive_for_as_long_as_it_holds_the_registration() {
    let node = Node::start().await.with_quote().await;
    let provider = soapbox_provider_sdk::registry::Catalog::connect(&node.nats_url, "acme").await.unwrap();
    let subscriber = soapbox_subscriber_sdk::registry::Catalog::connect(&node.nats_url, "buyer").await.unwrap();
    let finds = async |expected: &[&str]| found(subscriber.client(), 1).await == expected;
    let brief = |service| {
        let mut request = quote(service, 3, 3);
        request.ttl = Some(Duration::from_secs(2));
        request
    };
    let kept = provider.keep(brief("kept")).await.unwrap();
    provider.register(&brief("unkept")).await.unwrap();
    eventually("only the one that is renewed is left", async || finds(&["kept"]).await).await;
    assert_eq!(kept.service().owner, name("acme"));
    let hits = subscriber.search(&Search::new(vec!["quote".into()])).await.unwrap().services;
    assert_eq!(Vec::from_iter(hits.iter().map(|hit| hit.service.name.as_str())), ["kept"]);

    node.run("service remove kept").await;
    eventually("it registers again", async || finds(&["kept"]).await).await;
    drop(kept);
    eventually("it expires", async || finds(&[]).await).await;
    let bucket = stream(&node, "KV_soapbox_catalog_v1").await;
    let stored = async || bucket.get_last_raw_message_by_subject("$KV.soapbox_catalog_v1.default.service.kept").await;
    until("its record goes", async || stored().await.unwrap().payload, |it| it == r#"{"content":"expired"}"#).await;

    provider.keep(quote("leaving", 1, 1)).await.unwrap().remove().await.unwrap();
    assert!(finds(&[]).await);
    let mut unmeasured = quote("unmeasured", 1, 1);
    unmeasured.values.insert(name("speed"), f64::NAN);
    assert_mentions(&Catalog::register(&provider, &unmeasured).await.unwrap_err().message, &["speed", "NaN"]);
}

#[tokio::test]
async fn a_contract_and_attachments_are_stored_once_and_outlive_a_crash() {
    let (mut node, files) = (Node::start().await.with_quote().await, Files::new());
    let mut chance = fastrand::Rng::with_seed(6);
    let manual = Vec::from_iter((0..1_500_000).map(|_| chance.u8(..)));
    let (path, wsdl) = (files.write("manual.pdf", &manual), example("tsunami.wsdl"));
    for service in ["one", "two"] {
        let flags = ["--task", "quote", "--feature", "speed=1", "--feature", "uptime=1", "--field", "desk=a=b"];
        node.command(&["service", "register", service, "--wsdl", &wsdl, "--attach", &path]).args(&flags).json().await;
    }
    let stored = stream(&node, "OBJ_soapbox_catalog_files_v1").await.cached_info().state.bytes;
    assert!((1_500_000..1_600_000).contains(&stored), "{stored}");
    node.run("service remove one").await;
    node.command(&["service", "attach", "two", &files.write("nötes 1.txt", "no line end")]).json().await;
    node.crash().await;
    node.restart().await;

    let admin = node.client("admin").await;
    assert!(admin.call(&GetAttachment::new(name("two"), "manual.pdf".into())).await.unwrap().content == manual);
    assert_eq!(node.command(&["service", "attachment", "two", "nötes 1.txt"]).text().await, "no line end");
    let schema = node.command(&["service", "contract", "two", "tsunami.xsd"]).text().await;
    assert_eq!(schema, std::fs::read_to_string(example("tsunami.xsd")).unwrap());
    let left = node.run("service detach two manual.pdf").await;
    assert_eq!((left["attachments"].as_array().unwrap().len(), &left["fields"]), (1, &json!({"desk": "a=b"})));
    assert!(left["operation"].is_string(), "a contract's only operation performs the task");
    assert_eq!(node.run("service register two").await["attachments"], json!([]));
}

#[tokio::test]
async fn changes_to_one_service_at_once_are_all_kept() {
    let node = Node::start().await;
    let admin = node.client("admin").await;
    admin.call(&RegisterService::new(name("busy"))).await.unwrap();
    let requests =
        Vec::from_iter((0..12).map(|n| AddAttachment::new(name("busy"), File::new(format!("{n}"), "".into()))));
    futures_util::future::try_join_all(requests.iter().map(|request| admin.call(request))).await.unwrap();
    assert_eq!(admin.call(&ShowService::new(name("busy"))).await.unwrap().attachments.len(), 12);
    assert_eq!(admin.call(&GetAttachment::new(name("busy"), "3".into())).await.unwrap().content, "");
}

#[tokio::test]
async fn a_topic_is_in_the_catalog_for_as_long_as_it_exists() {
    let (node, files) = (Node::tsunami().await, Files::new());
    let entry = node.run("service show tsunami").await;
    assert_eq!((&entry["topic"], &entry["contract"]), (&json!(true), &json!(node.topic().await.contract)));
    for verb in ["register", "remove"] {
        assert_mentions(&node.command(&["service", verb, TOPIC]).error().await.message, &["is a topic"]);
    }
    let tides = files.write("tides.wsdl", TIDES);
    node.command(&["topic", "create", "tides", &tides, "--operation", "Report"]).json().await;
    node.command(&["topic", "update", TOPIC, &tides, "--force", "--operation", "Withdraw"]).json().await;
    assert_eq!(node.run("service show tsunami").await["operation"], "Withdraw");
    node.run("topic remove tsunami").await;
    assert_eq!(node.names("service list").await, ["tides"]);

    // A service keeps its name, and the topic appears once that is free.
    node.run("service register tsunami").await;
    let node = node.with_tsunami().await;
    assert_eq!(node.run("service show tsunami").await["topic"], false);
    node.run("service remove tsunami").await;
    eventually("the topic appears", async || node.names("service list").await == ["tides", TOPIC]).await;
}

#[tokio::test]
async fn files_that_nothing_needs_are_cleared_away_but_not_the_contract_of_a_task() {
    let node = Node::start().await.with_quote().await;
    let admin = node.client("admin").await;
    let attaching = |mut request: RegisterService, text: &'static str| {
        request.attachments = vec![File::new("notes".into(), text.into())];
        request
    };
    let mut leaving = attaching(quote("leaving", 1, 1), "gone");
    leaving.contract = Some(TIDES.into());
    let contract = admin.call(&leaving).await.unwrap().contract.unwrap();
    admin.call(&attaching(quote("staying", 1, 1), "needed")).await.unwrap();
    node.run("service remove leaving").await;

    let (platform, contracts) =
        (soapbox_platform::Platform::connect(&node.nats_url, 1).await.unwrap(), Default::default());
    let broker = soapbox_broker::Broker::start(platform.clone(), contracts).await.unwrap();
    let objects = soapbox_platform::Objects::named(&platform, "catalog_files_v1");
    let settings =
        soapbox_registry::Settings { contracts, attachment_bytes: 100, site: name("here"), shape: Default::default() };
    assert_eq!(objects.names().await.unwrap().len(), 3);
    let registry = soapbox_registry::Registry::start(platform, settings, broker.directory()).await.unwrap();
    for _ in 0..2 {
        registry.catalog().clear_unused_files().await.unwrap();
    }
    assert_eq!(objects.names().await.unwrap().len(), 2);
    assert_eq!(registry.catalog().bundle(&contract).await.unwrap().text("the WSDL"), Some(TIDES));
    assert_eq!(node.command(&["service", "attachment", "staying", "notes"]).text().await, "needed");
}
