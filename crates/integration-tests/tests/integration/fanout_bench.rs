//! That `soapbox bench fanout` is whole. How fast anything is, is not for a test to say.

use crate::lab::*;

#[tokio::test]
async fn a_case_runs_both_arms_loses_nothing_and_is_drawn() {
    let folder = tempfile::tempdir().unwrap();
    let chart = folder.path().join("fanout.svg");
    let report =
        soapbox(&["bench", "fanout", "--quick", "--case", "1", "--chart", chart.to_str().unwrap()]).json().await;
    let rate = |arm: usize| report["cases"][0]["arms"][arm]["per_second"].as_f64().unwrap();
    let ratio = report["figures"]["vs_jetstream_1_subscriber"].as_f64().unwrap();
    assert!((ratio / (rate(0) / rate(1)) - 1.).abs() < 1e-9);
    assert_eq!(report["figures"]["lost"], 0.);
    assert_mentions(&std::fs::read_to_string(chart).unwrap(), &["<svg", "Soapbox", "JetStream"]);
}

#[tokio::test]
async fn more_connections_than_the_machine_allows_are_refused_before_the_run() {
    let error = soapbox_after("ulimit -n 256", &["bench", "fanout", "--quick"]).error().await;
    assert_mentions(&error.message, &["open files", "256", "ulimit"]);
}

#[tokio::test]
async fn with_auth_it_compares_a_node_that_has_users_with_an_open_one() {
    let report = soapbox(&["bench", "fanout", "--quick", "--auth", "--case", "1"]).json().await;
    let arms = &report["cases"][0]["arms"];
    assert_eq!([&arms[0]["name"], &arms[1]["name"]], ["Soapbox with --auth", "Soapbox"]);
    let ratio = arms[0]["per_second"].as_f64().unwrap() / arms[1]["per_second"].as_f64().unwrap();
    assert!((report["figures"]["auth_vs_open_1_subscriber"].as_f64().unwrap() - ratio).abs() < 1e-9);
    assert_eq!(report["figures"]["lost"], 0.0);
}
