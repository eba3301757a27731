//! Times and durations in JSON, as people write them: `2026-03-11T05:46:00Z`, `5s`.

use humantime_serde::Serde;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use std::{marker::PhantomData, time::Duration};

/// What a field of type `T` names in `serde(with)`. It is a type and not a module so that it can have a schema too.
pub(crate) struct Spelled<T>(PhantomData<T>);

impl<T> Spelled<T> {
    pub(crate) fn serialize<S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error>
    where
        for<'a> Serde<&'a T>: Serialize,
    {
        humantime_serde::serialize(value, serializer)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error>
    where
        Serde<T>: Deserialize<'de>,
    {
        let value = serde_json::Value::deserialize(deserializer)?;
        if value.as_str().is_some_and(is_absurd) {
            return Err(D::Error::custom("that time is too long"));
        }
        humantime_serde::deserialize(value).map_err(D::Error::custom)
    }
}

/// Reads a duration such as `200ms` or `2h 30m`.
#[doc(hidden)]
pub fn parse_duration(text: &str) -> Option<Duration> {
    if is_absurd(text) { None } else { humantime::parse_duration(text).ok() }
}

/// `humantime` panics on a sum just past the longest `Duration`, which no text within these bounds comes near.
fn is_absurd(text: &str) -> bool {
    let numbers = text.split(|it: char| it.is_alphabetic() || "-:.".contains(it));
    text.len() > 100 || numbers.map(|number| number.matches(char::is_numeric).count()).any(|digits| digits > 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_past_the_longest_is_refused() {
        assert_eq!(parse_duration("2h 1000000000ns"), Some(Duration::from_secs(7_201)));
        for text in ["18446744073709551615s 1000000000ns", "18446 74407 37095 51615s 500ms 500ms"] {
            assert_eq!(parse_duration(text), None);
            assert!(Spelled::<Duration>::deserialize(serde_json::json!(text)).is_err());
        }
    }
}
