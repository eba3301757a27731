//! That `soapbox bench adaff` is whole. How fast anything is, is not for a test to say.

use crate::lab::*;
use serde_json::Value;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[tokio::test]
async fn runs_and_plans_are_measured_against_their_floors() {
    let report = soapbox(&["bench", "adaff", "--quick", "--case", "pace", "--case", "plan"]).json().await;
    for (place, figure) in ["runs_vs_floor", "runs_vs_floor_soap"].into_iter().enumerate() {
        let pace = &report["paces"][place];
        assert_eq!(report["figures"][figure], pace["vs_floor"]);
        assert!((3.0..=4.0).contains(&number(&pace["writes_per_run"])), "{pace}");
    }
    let ratio = number(&report["planning"]["plan_us"]) / number(&report["planning"]["round_trip_us"]);
    assert!((number(&report["figures"]["plan_time_vs_round_trip"]) / ratio - 1.).abs() < 1e-9);
}

#[tokio::test]
async fn a_fitting_requirement_needs_the_fewest_calls() {
    let report = soapbox(&["bench", "adaff", "--quick", "--case", "fit"]).json().await;
    let calls = |arm: usize| number(&report["trips"][arm]["provider_calls"]);
    // On a busy machine the seat's abort may cross its reply, and it is then restored too.
    assert!(calls(0) == 3. && (5.0..=6.0).contains(&calls(1)) && calls(2) == 8., "{report}");
}

#[tokio::test]
async fn after_every_kind_of_fault_the_books_are_right_unless_providers_lie() {
    let report = soapbox(&["bench", "adaff", "--case", "faults", "--faulty-runs", "150"]).json().await;
    let faults = &report["faults"];
    assert_eq!(faults["violations"], serde_json::json!([]));
    assert!(number(&report["figures"]["faulty_runs"]) >= 150. && number(&faults["controls_caught"]) > 5., "{faults}");
    assert_eq!([&faults["met"], &faults["statuses"]].map(|counts| counts.as_object().unwrap().len()), [9, 3]);
}
