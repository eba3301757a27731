//! `soapbox contract`, which needs no node.

use crate::lab::{Files, assert_mentions, example, soapbox, warning};
use serde_json::{Value, json};

/// The tsunami contract in a folder of its own, with one change to its schema. Gives back the WSDL's path.
fn changed(files: &Files, old: &str, new: &str) -> String {
    let read = |file| std::fs::read_to_string(example(file)).unwrap();
    files.write("tsunami.xsd", read("tsunami.xsd").replace(old, new));
    files.write("tsunami.wsdl", read("tsunami.wsdl"))
}

#[tokio::test]
async fn inspect_lists_operations_and_flaws() {
    let table = soapbox(&["contract", "inspect", &example("tsunami.wsdl")]).text().await;
    assert_mentions(&table, &["OPERATION", "Warn", "document/literal", "urn:soapbox:example:tsunami/Warn"]);

    let files = Files::new();
    let flawed = changed(&files, "xs:int", "xs:Richter");
    let report = soapbox(&["contract", "inspect", &flawed]).json().await;
    assert_eq!(report["operations"][0]["name"], "Warn");
    assert_eq!(report["files"], json!(["tsunami.wsdl", "tsunami.xsd"]));
    assert_mentions(&report["warnings"].to_string(), &["tsunami.xsd line", "Richter is not defined"]);
    let report = soapbox(&["contract", "inspect", &flawed, "--operation", "Warn"]).json().await;
    assert_mentions(&report["warnings"].to_string(), &["messages of Warn cannot be checked"]);
}

#[tokio::test]
async fn validate_gives_a_verdict_and_a_status() {
    let validate = |text: &str| {
        soapbox(&["contract", "validate", &example("tsunami.wsdl"), "--operation", "Warn", "-"]).stdin(text)
    };
    assert_eq!(validate(&warning(1)).text().await, "standard input is valid\n");

    let invalid = warning(1).replace("7.4", "7,4").replace("><", ">\n<");
    let verdict = validate(&invalid).args(&["--json"]).output().await.with_status(1).json();
    assert_eq!(verdict["valid"], false);
    assert_eq!(verdict["errors"], json!([{"line": 4, "message": "<magnitude> must be a decimal, found \"7,4\""}]));
    assert_mentions(&validate("<Warning>").output().await.with_status(1).stdout, &["never closed", "is not valid"]);
    assert_mentions(&validate(&warning(1)).args(&["--reply"]).output().await.with_status(1).stdout, &["one-way"]);
}

#[tokio::test]
async fn a_schema_can_stand_in_for_a_wsdl() {
    let (xsd, file) = (example("tsunami.xsd"), example("warning.json"));
    let verdict = soapbox(&["contract", "validate", "--xsd", &xsd, "--element", "Warning", &file]).json().await;
    assert_eq!(verdict["valid"], true);
    soapbox(&["contract", "validate", &file]).output().await.with_status(2);
}

#[tokio::test]
async fn a_missing_import_is_named_and_can_be_supplied() {
    let files = Files::new();
    let wsdl = files.write("alone.wsdl", std::fs::read(example("tsunami.wsdl")).unwrap());
    let error = soapbox(&["contract", "sample", &wsdl]).error().await;
    assert_mentions(&error.message, &["--location tsunami.xsd=FILE"]);
    let location = format!("tsunami.xsd={}", example("tsunami.xsd"));
    assert_eq!(soapbox(&["contract", "sample", &wsdl, "--location", &location]).json().await["bulletin"], 1);
}

#[tokio::test]
async fn a_sample_converts_to_json_and_back() {
    let wsdl = example("tsunami.wsdl");
    let convert = |to, text: &str| soapbox(&["contract", "convert", &wsdl, "--to", to, "-"]).stdin(text);
    let xml = soapbox(&["contract", "sample", &wsdl]).text().await;
    let json = soapbox(&["contract", "sample", &wsdl, "--format", "json"]).text().await;
    assert_eq!(convert("json", &xml).text().await, json);
    assert_eq!(convert("xml", &json).text().await, xml);
    assert_eq!(convert("xml", &json).json().await, Value::from(xml.trim_end()));
    assert_ne!(soapbox(&["contract", "sample", &wsdl, "--seed", "1"]).text().await, xml);

    let invalid = convert("json", &warning(1).replace("7.4", "7,4")).output().await.with_status(0);
    assert_eq!(invalid.json()["magnitude"], "7,4");
    assert_mentions(&invalid.stderr, &["warning: line 1: <magnitude> must be a decimal"]);
}

#[tokio::test]
async fn schema_and_rust_describe_the_json_form() {
    let wsdl = example("tsunami.wsdl");
    let schema = soapbox(&["contract", "schema", &wsdl]).json().await;
    assert_eq!(schema["$defs"]["Warning"]["required"], json!(["bulletin", "coast", "magnitude"]));
    let types = soapbox(&["contract", "rust", &wsdl, "--types-only"]).text().await;
    assert!(types.contains("pub wave_height: Option<Decimal>,") && !types.contains("trait"), "{types}");
}

#[tokio::test]
async fn diff_fails_only_on_a_breaking_change() {
    let (files, old) = (Files::new(), example("tsunami.wsdl"));
    let reworded = changed(&files, "In metres", "Metres");
    let same = soapbox(&["contract", "diff", &old, &reworded, "--operation", "Warn"]).json().await;
    assert_eq!(same, json!({"compatible": true, "changes": []}));

    let narrowed = changed(&files, "xs:int", "xs:short");
    let report = soapbox(&["contract", "diff", &old, &narrowed]).output().await.with_status(1).stdout;
    assert_mentions(&report, &["Warning/bulletin: was an int and is now a short (breaks publishers)", "1 of 1"]);
}
