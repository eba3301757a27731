//! Scoring a value on a feature's scale, and checking what users say about features.

use crate::limits;
use crate::refusal::{bad, unknown};
use soapbox_protocol::registry::{Better, Feature};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

pub(crate) const SCORES: RangeInclusive<u8> = 1..=5;

/// A score for each feature. One with no value, as when the feature is newer than the service, is the worst.
pub(crate) fn scores(features: &[Feature], values: &BTreeMap<Name, f64>) -> Vec<u8> {
    let score = |feature: &Feature| {
        let reaches = |threshold: &&f64| match values.get(&feature.name) {
            Some(value) if feature.better == Better::Lower => value <= *threshold,
            Some(value) => value >= *threshold,
            None => false,
        };
        1 + feature.thresholds.iter().filter(reaches).count() as u8
    };
    features.iter().map(score).collect()
}

pub(crate) fn check_features(features: &[Feature]) -> Result<(), Error> {
    if features.len() > limits::FEATURES {
        return Err(bad(format!("a task may have {} features, and this has {}", limits::FEATURES, features.len())));
    }
    for (index, Feature { name, thresholds, .. }) in features.iter().enumerate() {
        if features[..index].iter().any(|earlier| earlier.name == *name) {
            return Err(bad(format!("the feature {name} is given twice")));
        }
        if let Some([one, next]) = thresholds.array_windows().find(|[one, next]| one >= next) {
            let advice = "Write them from least to greatest, whichever end is better";
            return Err(bad(format!("the thresholds of {name} must ascend, but {next} follows {one}. {advice}")));
        }
    }
    Ok(())
}

/// Refuses values that are not just those of the task's features.
pub(crate) fn check_values(task: &Name, features: &[Feature], values: &BTreeMap<Name, f64>) -> Result<(), Error> {
    values.keys().try_for_each(|name| position(task, features, name).map(drop))?;
    let missing = features.iter().filter(|feature| !values.contains_key(&feature.name));
    match Vec::from_iter(missing.map(|feature| feature.name.as_str()))[..] {
        [] => Ok(()),
        ref missing => Err(bad(format!("the task {task} needs a value for {}", missing.join(" and for ")))),
    }
}

/// For each feature, the scores that will do.
pub(crate) fn wanted(
    task: &Name,
    features: &[Feature],
    exactly: &BTreeMap<Name, u8>,
    at_least: &BTreeMap<Name, u8>,
) -> Result<Vec<RangeInclusive<u8>>, Error> {
    if let Some(name) = exactly.keys().find(|name| at_least.contains_key(*name)) {
        return Err(bad(format!("{name} has both an exact score and a least one: give one of them")));
    }
    let mut wanted = vec![SCORES; features.len()];
    for (name, &score) in exactly.iter().chain(at_least) {
        let at = position(task, features, name)?;
        if !SCORES.contains(&score) {
            return Err(bad(format!("the score of {name} must be from 1 to 5, not {score}")));
        }
        wanted[at] = score..=if exactly.contains_key(name) { score } else { *SCORES.end() };
    }
    Ok(wanted)
}

pub(crate) fn position(task: &Name, features: &[Feature], name: &Name) -> Result<usize, Error> {
    features.iter().position(|feature| feature.name == *name).ok_or_else(|| {
        let known = features.iter().map(|feature| feature.name.as_str());
        unknown(ErrorCode::BadRequest, format!("the task {task} has no feature {name}"), name, known)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_on_a_threshold_takes_the_better_score() {
        let name: Name = "x".parse().unwrap();
        let features = [Better::Lower, Better::Higher].map(|end| Feature::new(name.clone(), [-1., 0., 2., 9.5], end));
        let cases = [(-7., [5, 1]), (-1., [5, 2]), (-0., [4, 3]), (0.1, [3, 3]), (9.5, [2, 5]), (9.6, [1, 5])];
        for (value, expected) in cases {
            assert_eq!(scores(&features, &[(name.clone(), value)].into()), expected, "{value}");
        }
        assert_eq!(scores(&features, &BTreeMap::new()), [1, 1]);
    }
}
