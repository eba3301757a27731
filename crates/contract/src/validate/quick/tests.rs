//! The quick look must never vouch for what the library refuses.

use fastrand::Rng;

use crate::validate::Validator;
use crate::{Bundle, Contract, Interface, Limits};

#[rustfmt::skip]
const VALUES: &[&str] = &[
    "", " ", "x", "0", "1", "-1", "-0", "+1", "9", "10", "39", "40", "255", "256", "1.", ".5", "1.5", "1e3", "INF",
    "true", "TRUE", "2147483648", "99999999999999999999", "C-07", "C-7", "scheduled", " 24h ", "abcde", "abcdef",
    "ééééé", "2030-01-31T23:59:59.5+13:59", "2030-02-29T00:00:00", "2030-04-31T00:00:00Z", "2030-13-01T00:00:00",
    "0000-01-01T00:00:00", "2030-01-00T00:00:00", "2030-01-01T24:00:01", "2030-01-01T00:60:00", "2030-01-01T00:00:61",
    "2030-01-01T00:00:00.", "2030-01-01T00:00:00+14:01", "2030-01-01T00:00:00+01:60", "2030-01-01T00:00:00+01",
];

#[rustfmt::skip]
const ATTRIBUTES: &[&str] = &[
    "xsi:nil='true'", "xsi:nil='false'", "xsi:nil='no'", "xsi:type='Tanker'", "xsi:type='Vessel'", "xsi:type='Money'",
    "xsi:type='Wider'", "xsi:type='Base'", "xsi:type='Nothing'", "xsi:other='1'", "other='1'", "xml:lang='no no'",
    "xmlns='urn:other'", "xmlns=''", "xmlns:o='urn:other' o:a='1'", "unit='m'", "unit='km'",
];

/// Changes one line of an indented message.
fn mutate(sample: &str, rng: &mut Rng) -> String {
    let mut lines: Vec<_> = sample.lines().map(str::to_owned).collect();
    let (at, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
    let line = lines[at].clone();
    let (name_end, tag_end) = (line.find(['>', '/']).unwrap_or(0), line.find('>').map_or(0, |end| end + 1));
    let value = VALUES[rng.usize(..VALUES.len())];
    match rng.u8(..8) {
        0 => lines[at].clear(),
        1 => lines.insert(other, line),
        2 => lines.insert(at, line),
        3 => lines.swap(at, other),
        4 => {
            let xsi = "xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance'";
            lines[at].insert_str(name_end, &format!(" {xsi} {}", ATTRIBUTES[rng.usize(..ATTRIBUTES.len())]));
        }
        5 => {
            let mut pieces: Vec<_> = line.split('"').collect();
            pieces.iter_mut().skip(1).step_by(2).filter(|_| rng.bool()).for_each(|piece| *piece = value);
            lines[at] = pieces.join("\"");
        }
        _ => lines[at].replace_range(tag_end..line.rfind("</").unwrap_or(0).max(tag_end), value),
    }
    lines.join("\n")
}

/// Counts the changed samples that are vouched for, and those that are invalid.
fn compare(interface: &Interface, seeds: u64) -> (usize, usize) {
    let (model, body) = (interface.model(), interface.input());
    let (validator, mut schema) = (Validator::new(model).unwrap(), interface.compile().unwrap());
    let (mut vouched, mut invalid) = (0, 0);
    for seed in 0..seeds {
        let (sample, mut rng) = (schema.random_sample(seed).unwrap(), Rng::with_seed(seed));
        for _ in 0..40 {
            let xml = mutate(&sample, &mut rng);
            let verdict = validator.validate(model, body, |run| interface.read(body, &xml, &[], run));
            let findings = verdict.map(|(_, findings)| findings);
            if validator.vouch(model, body, |quick| interface.read(body, &xml, &[], quick)).is_some() {
                assert!(findings.as_ref().is_ok_and(Vec::is_empty), "seed {seed}: {findings:?} in {xml}");
                vouched += 1;
            }
            invalid += usize::from(findings.is_ok_and(|findings| !findings.is_empty()));
        }
    }
    (vouched, invalid)
}

#[test]
fn it_vouches_only_for_what_the_library_accepts() {
    let contracts =
        [include_str!("../../../tests/contracts/harbour.wsdl"), include_str!("../../../tests/contracts/survey.wsdl")];
    for wsdl in contracts {
        let contract = Contract::read(Bundle::from_text("test.wsdl", wsdl), Limits::default()).unwrap();
        let (vouched, invalid) = compare(&contract.interface(None).unwrap(), 60);
        assert!(vouched > 100 && invalid > 100, "too little was compared: {vouched} vouched for, {invalid} invalid");
    }
}
