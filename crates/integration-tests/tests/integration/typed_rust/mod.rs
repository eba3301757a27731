//! The module that `contract rust` writes, compiled into this test and run through a broker.

#[rustfmt::skip]
mod harbour;

use crate::lab::{Endpoint, Node, assert_mentions, in_time, soapbox};
use harbour::{AnyVessel, Arrival, ArriveHandler, Call, Crate, HarbourOffice, Money, OrNil, Tanker};
use soapbox_contract::{Bundle, Contract, Limits};
use soapbox_provider_sdk::{ErrorCode, Provider};
use soapbox_subscriber_sdk::{Failure, Message, Subscriber};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

const WSDL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../contract/tests/contracts/harbour.wsdl");

struct Office(mpsc::UnboundedSender<(String, Arrival)>);

impl HarbourOffice for Office {
    async fn arrive(&mut self, arrival: Arrival, delivery: &Message<'_>) -> Result<(), Failure> {
        Ok(self.0.send((delivery.publisher().to_owned(), arrival))?)
    }
}

#[tokio::test]
async fn the_module_here_is_what_the_command_writes() {
    let written = soapbox(&["contract", "rust", WSDL]).text().await;
    assert_eq!(written, include_str!("harbour.rs"), "write harbour.rs again: soapbox contract rust {WSDL}");
}

#[tokio::test]
async fn a_provider_publishes_a_struct_and_a_subscriber_receives_one() {
    let (node, soap) = (Node::start().await, Endpoint::start().await);
    node.command(&["topic", "create", "harbour", WSDL]).json().await;
    node.command(&["subscriber", "add", "harbour", "customs", "--url", &soap.url]).json().await;
    let (sender, mut received) = mpsc::unbounded_channel();
    let subscriber = Subscriber::connect(&node.nats_url, "office", "harbour").await.unwrap();
    let _running = AbortOnDropHandle::new(tokio::spawn(subscriber.run(ArriveHandler(Office(sender)))));
    let provider = Provider::connect(&node.nats_url, "bridge", "harbour").await.unwrap();

    let tanker = Tanker { name: "São <Tomé>".into(), barrels: 9_007_199_254_740_993.into() };
    let nowhere = Arrival::new(Call::InDistress, AnyVessel::Tanker(tanker.into()));
    assert_eq!(provider.publish_json(&nowhere).await.unwrap_err().code, ErrorCode::InvalidMessage);
    let arrival = Arrival {
        berth: Some("C-07".into()),
        dues: Some(Some(OrNil::Value(Money::new("1234567890.1234567891".into())))),
        pilot: Some(None),
        draught: Some(f64::INFINITY.into()),
        grain: vec![10.5.into()],
        crate_: vec![Crate { holds: Some(Crate::new("007".into()).into()), ..Crate::new("tea".into()) }],
        ..nowhere
    };
    provider.publish_json(&arrival).await.unwrap();

    assert_eq!(in_time("the struct arrives", received.recv()).await, Some(("bridge".into(), arrival)));
    let xml = ["São &lt;Tomé&gt;", "<barrels>9007199254740993<", "<dues>1234567890.1234567891<", "nil=\"true\""];
    assert_mentions(soap.received(1).await[0].text(), &xml);
}

#[test]
fn seeded_messages_stay_valid_and_whole_as_structs() {
    let bundle = Bundle::from_text("harbour.wsdl", &std::fs::read_to_string(WSDL).unwrap());
    let mut schema = Contract::read(bundle, Limits::default()).unwrap().interface(None).unwrap().compile().unwrap();
    for seed in 0..200 {
        let sample = schema.random_sample(seed).unwrap();
        let json = schema.to_json(&sample).unwrap();
        let arrival: Arrival = serde_json::from_str(&json).unwrap_or_else(|why| panic!("seed {seed}: {why}: {json}"));
        let checked = schema.check(&serde_json::to_string(&arrival).unwrap(), &[]).unwrap();
        assert_eq!(checked.problems, [], "seed {seed}: {json}");
        let value = |json: &str| numbers_as_doubles(serde_json::from_str(json).unwrap());
        assert_eq!(value(&schema.to_json(&checked.message.body).unwrap()), value(&json), "seed {seed}");
    }
}

/// So that `7.0` equals `7`.
fn numbers_as_doubles(json: serde_json::Value) -> serde_json::Value {
    use serde_json::Value::{Array, Number, Object};
    match json {
        Number(number) => number.as_f64().into(),
        Array(items) => items.into_iter().map(numbers_as_doubles).collect(),
        Object(members) => members.into_iter().map(|(key, value)| (key, numbers_as_doubles(value))).collect(),
        other => other,
    }
}
