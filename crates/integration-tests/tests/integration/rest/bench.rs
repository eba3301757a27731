//! That `soapbox bench rest` is whole. How fast anything is, is not for a test to say.

use crate::lab::*;

#[tokio::test]
async fn a_thousand_users_at_once_lose_nothing_and_are_measured_against_bare_writes() {
    let report = soapbox(&["bench", "rest", "--rounds", "1"]).json().await;
    let (figures, crowds) = (&report["figures"], &report["crowds"]);
    assert!(figures["calls"] == 3_000. && figures["failed"] == 0., "{report}");
    assert!(crowds[1]["users"] == 100 && crowds[1]["paper_calls_per_second"] == 273., "{report}");
    let rate = |crowd: usize, name: &str| crowds[crowd][name].as_f64().unwrap();
    assert_eq!(figures["vs_bare_writes"], rate(1, "calls_per_second") / rate(1, "bare_per_second"));
    assert_eq!(figures["throughput_1000_vs_10_users"], rate(2, "calls_per_second") / rate(0, "calls_per_second"));
}
