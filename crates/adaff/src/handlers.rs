//! The failure handlers' decisions. The engine and the endpoints for other orchestrators both call these.

use crate::expression::{Data, Expression};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The service for the next try: the best not yet tried, or the last one again when none is left. One that was lately
/// silent ranks after the others.
///
/// `tried_at` gives the number of the latest try that went to a service.
pub fn rebind<T>(
    best_first: &[T],
    tried_at: impl Fn(&T) -> Option<usize>,
    is_silent: impl Fn(&T) -> bool,
) -> Option<&T> {
    let untried = || best_first.iter().filter(|service| tried_at(service).is_none());
    let fresh = untried().find(|service| !is_silent(service)).or_else(|| untried().next());
    fresh.or_else(|| best_first.iter().max_by_key(|service| tried_at(service)))
}

/// Whether an activity that has failed `tries` times gets another.
pub fn retry(tries: u32, max_retry: u32) -> bool {
    tries <= max_retry
}

/// What later activities see as the output of one that was ignored, cancelled or skipped.
pub fn ignore() -> Value {
    Value::Null
}

/// How far a call has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// It has not been made.
    NotBegun,
    /// Its reply is awaited.
    Running,
    /// It may or may not have taken effect.
    Unknown,
    /// It succeeded.
    Done,
    /// It never left, or was refused.
    NoEffect,
}

/// How to take a call back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Compensation {
    /// Do not make it.
    Skip,
    /// Call the service's abort.
    Abort,
    /// Call the service's restore.
    Restore,
    /// It cannot be stopped: let it end, and ask again.
    Wait,
    /// The service has no operation for this, so it needs a person.
    Park,
    /// There is nothing to take back.
    Nothing,
}

/// The choice between abort and restore, which the paper gives to its handler decision module.
pub fn compensate(progress: Progress, can_abort: bool, can_restore: bool) -> Compensation {
    match progress {
        Progress::NotBegun => Compensation::Skip,
        Progress::NoEffect => Compensation::Nothing,
        Progress::Running | Progress::Unknown if can_abort => Compensation::Abort,
        Progress::Running => Compensation::Wait,
        Progress::Done if can_restore => Compensation::Restore,
        Progress::Done | Progress::Unknown => Compensation::Park,
    }
}

/// The input of the undo of a call that took `input` and gave `output`.
///
/// It is the service's `expression` over those two, if it has one. Otherwise each of the undo's `fields` is filled by
/// name from the output, then the input. A service with no contract to name them gets all.
pub fn undo_input(
    fields: Option<&[String]>,
    expression: Option<&str>,
    input: &Value,
    output: &Value,
) -> Result<Value, String> {
    if let Some(text) = expression {
        let expression = Expression::parse(text).map_err(|why| format!("the undo's expression {why}"))?;
        let call = Data::object([("input", Data::of(input)), ("output", Data::of(output))]);
        return expression.value(&call).map_err(|why| format!("the undo's expression failed: {why}"));
    }
    let known = [input, output].into_iter().filter_map(Value::as_object).flatten();
    let wanted = known.filter(|(name, value)| !value.is_null() && fields.is_none_or(|fields| fields.contains(name)));
    Ok(Value::Object(wanted.map(|(name, value)| (name.clone(), value.clone())).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn rebinding_prefers_untried_then_answering_then_best() {
        let next = |tried: &str, silent: &str| {
            rebind(&['a', 'b', 'c'], |&service| tried.rfind(service), |&service| silent.contains(service)).copied()
        };
        let chosen = [next("", ""), next("a", ""), next("", "a"), next("bc", "a"), next("", "abc"), next("acb", "")];
        assert_eq!(chosen.into_iter().flatten().collect::<String>(), "abbaab");
        assert_eq!(rebind::<char>(&[], |_| None, |_| false), None);
    }

    #[test]
    fn an_undo_is_filled_from_the_output_first() {
        let (input, output) =
            (json!({"id": 1, "item": "Bergen", "seat": 4}), json!({"id": 2, "item": null, "fare": 9}));
        let fields = ["id", "item", "absent"].map(String::from);
        assert_eq!(undo_input(Some(&fields), None, &input, &output), Ok(json!({"id": 2, "item": "Bergen"})));
        assert_eq!(undo_input(None, None, &input, &Value::Null), Ok(input.clone()));
        let both = undo_input(Some(&fields), Some("{ids: [input.id, output.id]}"), &input, &output);
        assert_eq!(both, Ok(json!({"ids": [1, 2]})));
        assert!(undo_input(None, Some("{"), &input, &output).is_err());
    }
}
