//! Whom a change to a contract breaks.

use soapbox_contract::diff;

use crate::fixtures::*;

#[track_caller]
fn assert_changes(old: &str, new: &str, expected: &[&str]) {
    let diff = diff(&interface(old), &interface(new)).unwrap();
    assert_eq!(diff.changes.iter().map(ToString::to_string).collect::<Vec<_>>(), expected);
    assert_eq!(diff.compatible, expected.iter().all(|change| change.ends_with("(compatible)")));
}

#[test]
fn words_prefixes_and_the_names_of_types_change_nothing() {
    let reworded = HARBOUR.replace("A vessel", "A ship").replace("xs:", "xsd:").replace(":xs=", ":xsd=");
    assert_changes(HARBOUR, &reworded.replace("Berth", "Quay"), &[]);
}

#[test]
fn each_change_has_its_path_and_its_victims() {
    let label = r#"<xs:element name="label" type="xs:string"/>"#;
    let adding = |more: &str| format!(r#"{label}<xs:element name="kg" type="xs:int"{more}/>"#);
    let cases = [
        (label, &*adding(""), "Arrival/crate/kg: was added, and is required (breaks publishers)"),
        (label, &adding(" minOccurs='0'"), "Arrival/crate/kg: was added, and is optional (compatible)"),
        (label, "", "Arrival/crate/label: was removed (breaks publishers and subscribers)"),
        (
            r#"name="label""#,
            r#"name="label" minOccurs="0""#,
            "Arrival/crate/label: occurred once and now occurs at most once (breaks subscribers)",
        ),
        (r#"name="label""#, r#"name="label" nillable="1""#, "Arrival/crate/label: may now be nil (breaks subscribers)"),
        (r#"<xs:enumeration value="24h"/>"#, "", r#"Arrival/@type: can no longer be "24h" (breaks publishers)"#),
        (r#" use="required""#, "", "Arrival/@type: may now be left out (breaks subscribers)"),
        (
            "xs:positiveInteger",
            "xs:integer",
            "Arrival/vessel(Tanker)/barrels: was a positiveInteger and is now an integer (breaks subscribers)",
        ),
        (
            r#"value="40""#,
            r#"value="30""#,
            "Arrival/anchorage: was an int, below 40, at least 10 and is now an int, below 30, at least 10 \
             (breaks publishers)",
        ),
        (
            r#"name="granted""#,
            r#"name="granted" minOccurs="0""#,
            "reply/Clearance/granted: occurred once and now occurs at most once (breaks publishers)",
        ),
        (
            "urn:harbour/Arrive",
            "arrive",
            r#"Arrive: the action was "urn:harbour/Arrive" and is "arrive" (breaks subscribers)"#,
        ),
    ];
    for (old, new, change) in cases {
        assert_changes(HARBOUR, &HARBOUR.replace(old, new), &[change]);
    }
}

#[test]
fn a_new_order_or_a_new_alternative_is_found() {
    let [a, b] = ["a", "b"].map(|name| format!("<xs:element name='{name}' type='xs:int'/>"));
    assert_changes(
        &wsdl(&format!("{a}{b}"), ""),
        &wsdl(&format!("{b}{a}"), ""),
        &["m: the order or the choice of its elements changed (breaks publishers and subscribers)"],
    );
    let choice = |branches: &str| wsdl(&format!("<xs:choice>{a}{b}{branches}</xs:choice>"), "");
    let added = "m/c: was added as an alternative (breaks subscribers)";
    assert_changes(&choice(""), &choice("<xs:element name='c'/>"), &[added]);
}

#[test]
fn a_version_that_cannot_be_checked_is_not_called_compatible() {
    let broken = interface(&HARBOUR.replace("h:Berth", "h:Nowhere"));
    assert_mentions(diff(&interface(HARBOUR), &broken).unwrap_err(), "Nowhere is not defined");
}

#[test]
fn white_space_matters_where_a_facet_sees_it() {
    let string = |facets: &[_]| wsdl(&restricted("string", facets), "");
    let (collapse, short) = (("whiteSpace", "collapse"), ("maxLength", "3"));
    let dropped = "m/v: its whiteSpace was collapse and is now preserve (breaks publishers)";
    assert_changes(&string(&[collapse, short]), &string(&[short]), &[dropped]);
    assert_changes(&string(&[collapse]), &string(&[]), &[]);
}
