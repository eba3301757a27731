//! Messages that real systems have sent, through a node and on to subscribers.

use crate::lab::*;
use serde::Deserialize;
use soapbox_contract::{Bundle, Contract, Interface, Limits, Source, decode, fault_reason};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Deserialize)]
struct Published {
    id: String,
    entry: String,
    locations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Sent {
    contract: String,
    operation: String,
    file: String,
    valid: bool,
    origin: String,
}

fn rows<T: serde::de::DeserializeOwned>(file: &Path) -> Vec<T> {
    std::fs::read_to_string(file).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Creates the topic with the command line, and reads the same contract here to compare messages by.
async fn create(node: &Node, corpus: &Path, contract: &Published, operation: &str) -> Interface {
    let entry = corpus.join(&contract.entry).display().to_string();
    let locations: Vec<(String, PathBuf)> =
        contract.locations.iter().map(|(url, file)| (url.clone(), corpus.join(file))).collect();
    let mut command = node.command(&["topic", "create", TOPIC, &entry, "--operation", operation]);
    for (url, file) in &locations {
        command = command.args(&["--location", &format!("{url}={}", file.display())]);
    }
    command.json().await;
    let read = |source: Source<'_>| match source {
        Source::File(path) => std::fs::read(path),
        Source::Url(_) => Err(std::io::Error::other("tests fetch nothing")),
    };
    let bundle = Bundle::gather(&entry, &locations, Limits::default(), read).unwrap();
    Contract::read(bundle, Limits::default()).unwrap().interface(Some(operation)).unwrap()
}

#[tokio::test]
async fn valid_messages_arrive_unchanged_and_the_others_are_refused() {
    let Some(corpus) = corpus("the real feeds") else { return };
    let contracts: Vec<Published> = rows(&corpus.join("contracts.jsonl"));
    let mut feeds = BTreeMap::<_, Vec<Sent>>::new();
    for sent in rows::<Sent>(&corpus.join("messages.jsonl")).into_iter().filter(|sent| sent.origin == "real") {
        feeds.entry((sent.contract.clone(), sent.operation.clone())).or_default().push(sent);
    }
    assert!(!feeds.is_empty());

    let node = Node::start().await;
    for ((id, operation), messages) in feeds {
        let interface = create(&node, &corpus, contracts.iter().find(|one| one.id == id).unwrap(), &operation).await;
        let as_soap = node.subscribe("soap", &[]).await;
        let as_json = node.subscribe("json", &["--format", "json"]).await;
        let mut stored = 0;
        for Sent { file, valid, .. } in messages {
            let bytes = std::fs::read(corpus.join(&file)).unwrap();
            let response = node.post("/soap/tsunami", bytes.clone()).send().await;
            let refusal = fault_reason(None, &response.body);
            assert_eq!((response.status < 300, refusal.is_none()), (valid, valid), "{file}: {refusal:?}");
            if valid {
                let expected = interface.to_json(&decode(&bytes, None).unwrap()).unwrap();
                let enveloped = as_soap.received(stored + 1).await.remove(stored);
                assert_eq!(interface.to_json(enveloped.text()).unwrap(), expected, "{file}");
                assert_eq!(as_json.received(stored + 1).await[stored].text(), expected, "{file}");
                stored += 1;
            }
        }
        assert_eq!(node.topic().await.last_sequence, stored as u64, "{id}");
        node.command(&["topic", "remove", TOPIC]).json().await;
    }
}
