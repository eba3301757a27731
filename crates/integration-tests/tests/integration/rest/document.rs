//! The OpenAPI document, against the rules of OpenAPI and against what a node really serves.

use crate::lab::*;
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// What only a running SDK has a use for, and the steps of a backup, whose data comes over NATS.
const WITHOUT_ROUTE: [&str; 5] =
    ["message-settled", "subscriber-attach", "snapshot-list", "snapshot-take", "snapshot-acknowledge"];

/// Each with its method and its path.
fn operations(document: &Value) -> impl Iterator<Item = (String, &str, &Value)> {
    let paths = document["paths"].as_object().unwrap().iter();
    paths.flat_map(|(path, item)| {
        item.as_object().unwrap().iter().map(|(method, it)| (method.to_uppercase(), &**path, it))
    })
}

#[tokio::test]
async fn every_operation_that_a_node_serves_on_nats_has_a_route_that_answers() {
    let node = Node::start().await;
    let (document, client) = (node.ask("GET /openapi.json").await, node.client("admin").await);
    let mut served = BTreeSet::from(["soapbox.v1.api.USER.broker.publish.TOPIC".to_owned()]);
    for service in ["broker", "registry", "index", "adaff"] {
        let info = client.nats().request(format!("$SRV.INFO.soapbox-{service}"), "".into()).await.unwrap();
        for endpoint in serde_json::from_slice::<Value>(&info.payload).unwrap()["endpoints"].as_array().unwrap() {
            let subject = endpoint["subject"].as_str().unwrap();
            // Those with a topic in their subject take no JSON: they are the SDKs' ways to publish and to fetch.
            if subject.matches('*').count() == 1 && !WITHOUT_ROUTE.iter().any(|verb| subject.ends_with(verb)) {
                served.insert(subject.replace('*', "USER"));
            }
        }
    }
    let subject = |(.., operation): (_, _, &Value)| operation["x-nats-subject"].as_str().unwrap().to_owned();
    let routed = BTreeSet::from_iter(operations(&document).map(subject));
    let differing = Vec::from_iter(served.symmetric_difference(&routed));
    assert!(differing.is_empty(), "give each a route, and name it in `each_operation`: {differing:?}");

    for (method, path, _) in operations(&document) {
        let filled = Vec::from_iter(path.split('/').map(|part| if part.starts_with('{') { "7" } else { part }));
        let response = Request::new(&method, &node.url(&filled.join("/")), Vec::new()).send().await;
        let is_answered = response.status < 500 && response.status != 405 && !response.text().contains("no such route");
        assert!(is_answered && !response.text().contains("no such field"), "{method} {path}: {response:?}");
    }
}

#[tokio::test]
async fn the_document_keeps_the_rules_of_openapi() {
    let node = Node::start().await;
    let document = node.ask("GET /openapi.json").await;
    assert!(document["openapi"] == "3.1.0" && document["info"]["version"].is_string());
    assert_eq!(document["servers"], json!([{"url": node.url("")}]));
    for (name, schema) in document["components"]["schemas"].as_object().unwrap() {
        // The generator numbers a name that two types have.
        assert!(name.chars().all(char::is_alphanumeric) && !name.ends_with('2'), "{name}");
        check_schema(&document, schema);
    }

    let (mut ids, mut shapes) = (BTreeSet::new(), BTreeSet::new());
    for path in document["paths"].as_object().unwrap().keys() {
        let shape = Vec::from_iter(path.split('/').map(|part| if part.starts_with('{') { "{}" } else { part }));
        assert!(shapes.insert(shape), "{path} differs from another only in its parameters' names");
    }
    for (method, path, operation) in operations(&document) {
        assert!(ids.insert(operation["operationId"].as_str().unwrap()) && operation["summary"] != "", "{operation}");
        assert!(operation["requestBody"].is_null() || !["GET", "DELETE"].contains(&&*method), "{operation}");
        let parameters = operation["parameters"].as_array().unwrap();
        let in_path = parameters.iter().filter(|it| it["in"] == "path" && it["required"] == true);
        let in_path = in_path.map(|it| format!("{{{}}}", it["name"].as_str().unwrap()));
        assert!(in_path.eq(path.split('/').filter(|part| part.starts_with('{'))), "{operation}");
        parameters.iter().for_each(|parameter| check_schema(&document, &parameter["schema"]));

        let responses = operation["responses"].as_object().unwrap().values().map(|it| resolved(&document, it));
        for holder in responses.inspect(|it| assert!(it["description"].is_string())).chain(operation.get("requestBody"))
        {
            holder["content"].as_object().unwrap().values().for_each(|media| check_schema(&document, &media["schema"]));
        }
    }

    let subscriber = &document["components"]["schemas"]["Subscriber"];
    assert!(subscriber["properties"]["url"].is_object() && subscriber["additionalProperties"] != false, "{subscriber}");
    assert_eq!(subscriber["properties"]["timeout"]["anyOf"][0]["$ref"], "#/components/schemas/Duration");
    assert!(!document.to_string().contains("[`"));
}

#[track_caller]
fn resolved<'a>(document: &'a Value, value: &'a Value) -> &'a Value {
    let Some(reference) = value["$ref"].as_str() else { return value };
    document.pointer(&reference[1..]).unwrap_or_else(|| panic!("{reference} leads nowhere"))
}

fn check_schema(document: &Value, schema: &Value) {
    const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
    assert!(resolved(document, schema).is_object() || schema.is_boolean(), "{schema} is no schema");
    let several = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            "type" => assert!(several(value).iter().all(|it| TYPES.iter().any(|known| it == known)), "{schema}"),
            "required" => {
                let is_property = |name: &Value| schema["properties"].get(name.as_str().unwrap()).is_some();
                assert!(value.as_array().unwrap().iter().all(is_property), "{schema}");
            }
            "properties" | "patternProperties" => {
                value.as_object().unwrap().values().for_each(|inner| check_schema(document, inner));
            }
            "items" | "prefixItems" | "additionalProperties" | "anyOf" | "oneOf" | "allOf" => {
                several(value).iter().for_each(|inner| check_schema(document, inner));
            }
            _ => {}
        }
    }
}
