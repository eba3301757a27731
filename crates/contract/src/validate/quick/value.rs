//! Recognises the usual spellings of the usual types. The library is asked about any other value.

use std::ops::RangeInclusive;

use ahash::HashSet;

use crate::model::{Form, Kind, Model, TypeId};
use crate::validate::Validator;

pub(super) enum Check {
    /// Whether a value is valid depends on the rest of the message.
    Contextual,
    /// Only the library knows.
    Other,
    /// Any text of at most this many characters.
    Text(usize),
    Words(HashSet<String>),
    Boolean,
    Integer(RangeInclusive<i128>),
    Decimal,
    DateTime,
}

impl Check {
    pub(super) fn new(validator: &Validator, model: &Model, ty: TypeId) -> Self {
        let scalar = model.scalar(ty);
        let restrictions = model.lineage(ty).filter_map(|ty| match &model[ty].kind {
            Kind::Restriction(_, facets) => Some(&facets.bounds),
            _ => None,
        });
        let mut bounds = restrictions.flatten().map(|(&facet, value)| (facet, value.parse::<i128>().ok())).peekable();
        let check = match (scalar.builtin, scalar.form) {
            _ if is_contextual(model, ty) => Some(Self::Contextual),
            _ if !scalar.enumeration.is_empty() => {
                let words = scalar.enumeration.iter().filter(|word| validator.admits(model, ty, word));
                Some(Self::Words(words.cloned().collect()))
            }
            _ if scalar.has_patterns || scalar.builtin == "union" => None,
            ("string" | "normalizedString" | "token" | "anySimpleType", _) => bounds
                .try_fold(usize::MAX, |most, (facet, value)| {
                    (facet == "maxLength").then_some(most.min(value?.try_into().ok()?))
                })
                .map(Self::Text),
            (_, Form::Integer) => {
                let (least, most) = scalar.integer_range();
                let all = least.unwrap_or(i128::MIN)..=most.unwrap_or(i128::MAX);
                let narrow = |range: RangeInclusive<i128>, (facet, value): (_, Option<i128>)| match facet {
                    "minInclusive" => Some(value?.max(*range.start())..=*range.end()),
                    "maxInclusive" => Some(*range.start()..=value?.min(*range.end())),
                    _ => None,
                };
                bounds.try_fold(all, narrow).map(Self::Integer)
            }
            _ if bounds.peek().is_some() => None,
            (_, Form::Boolean) => Some(Self::Boolean),
            (_, Form::Decimal | Form::Float) => Some(Self::Decimal),
            ("dateTime", _) => Some(Self::DateTime),
            _ => None,
        };
        check.unwrap_or(Self::Other)
    }

    /// Whether it can be vouched for, or `None` to ask the library.
    pub(super) fn verdict(&self, value: &str) -> Option<bool> {
        let is_plain = match self {
            Self::Contextual => return Some(false),
            Self::Other => false,
            Self::Text(most) => value.len() <= *most,
            Self::Words(words) => words.contains(value),
            Self::Boolean => matches!(value, "true" | "false" | "1" | "0"),
            Self::Integer(range) => {
                !value.starts_with('+')
                    && !value.starts_with("-0")
                    && value.parse::<i64>().is_ok_and(|number| range.contains(&number.into()))
            }
            Self::Decimal => {
                let digits = value.strip_prefix('-').unwrap_or(value);
                let (whole, fraction) = digits.split_once('.').unwrap_or((digits, "0"));
                value.len() <= 20 && is_digits(whole) && is_digits(fraction)
            }
            Self::DateTime => is_date_time(value),
        };
        is_plain.then_some(true)
    }
}

fn is_contextual(model: &Model, ty: TypeId) -> bool {
    let scalar = model.scalar(ty);
    matches!(scalar.builtin, "QName" | "ID" | "IDREF" | "IDREFS" | "ENTITY" | "ENTITIES")
        || scalar.members.iter().any(|&member| {
            // Unions of unions can name the same members very many times over.
            !model.scalar(member).members.is_empty() || is_contextual(model, member)
        })
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `2030-01-31T12:00:00`, with or without a fraction and a zone. A leap day is left to the library.
fn is_date_time(value: &str) -> bool {
    let Some((clock, rest)) = value.split_at_checked(19) else { return false };
    let (fraction, zone) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
    let days = match clock.get(5..7) {
        Some("02") => "28",
        Some("04" | "06" | "09" | "11") => "30",
        _ => "31",
    };
    let within = |text: &str, at: usize, least, most| (least..=most).contains(&&text[at..at + 2]);
    fits(clock, "0000-00-00T00:00:00")
        && within(clock, 0, "10", "99")
        && within(clock, 5, "01", "12")
        && within(clock, 8, "01", days)
        && [(11, "23"), (14, "59"), (17, "59")].into_iter().all(|(at, most)| within(clock, at, "00", most))
        && (fraction.is_empty() || fraction.strip_prefix('.').is_some_and(is_digits))
        && (matches!(zone, "" | "Z")
            || ((fits(zone, "+00:00") || fits(zone, "-00:00"))
                && within(zone, 1, "00", "13")
                && within(zone, 4, "00", "59")))
}

/// Whether `text` is `mask` with any digit for each `0`.
fn fits(text: &str, mask: &str) -> bool {
    let agree = |(byte, wanted): (u8, u8)| if wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
    text.len() == mask.len() && text.bytes().zip(mask.bytes()).all(agree)
}
