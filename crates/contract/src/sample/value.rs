//! Makes up values. Candidates are cheap guesses, and the validator has the last word on each.

use fastrand::Rng;
use regex_syntax::hir::{Hir, HirKind};

use crate::limits::SAMPLE_REQUIRED;
use crate::model::{Form, Model, Scalar, TypeId, ranges};
use crate::validate::Validator;

/// Enough for a pattern and a length, or two patterns, to agree by chance.
const PATTERN_TRIES: u32 = 200;

pub(super) struct Values<'a> {
    pub model: &'a Model,
    pub validator: &'a Validator,
    pub rng: &'a mut Rng,
    pub varies: bool,
    /// How many IDs the message has.
    pub ids: u64,
}

impl Values<'_> {
    /// A value of the type, for the element or attribute `name`.
    pub(super) fn make(&mut self, ty: TypeId, name: &str) -> Option<String> {
        let (model, validator) = (self.model, self.validator);
        let scalar = model.scalar(ty);
        let mut candidates =
            if scalar.enumeration.is_empty() { self.guesses(scalar, name) } else { scalar.enumeration.clone() };
        if self.varies {
            self.rng.shuffle(&mut candidates);
        }
        let patterns = scalar.patterns.iter().rev().cycle();
        let spelled = (0..PATTERN_TRIES).zip(patterns).map(|(attempt, pattern)| {
            let wanted =
                length(scalar).map_or(attempt / 8, |length| length.saturating_sub(attempt as usize % 12) as u32);
            let mut value = String::new();
            spell(&pattern.syntax, wanted.max(1), attempt > 0 || self.varies, self.rng, &mut value);
            value
        });
        candidates.into_iter().chain(spelled).find(|value| validator.admits(model, ty, value))
    }

    fn guesses(&mut self, scalar: &Scalar, name: &str) -> Vec<String> {
        let plain: &[&str] = match scalar.builtin {
            "union" => return scalar.members.iter().filter_map(|&member| self.make(member, name)).collect(),
            "list" => {
                let item = scalar.members.first().and_then(|&item| self.make(item, name));
                return item.map(|item| vec![item; length(scalar).unwrap_or(1)].join(" ")).into_iter().collect();
            }
            "ID" => return vec![format!("id{}", self.ids)],
            "IDREF" | "IDREFS" => &["id1"],
            "hexBinary" => return vec!["AB".repeat(length(scalar).unwrap_or(2))],
            "base64Binary" => {
                let bytes = length(scalar).unwrap_or(3);
                return vec!["QUJD".repeat(bytes / 3) + ["", "QQ==", "QUI="][bytes % 3]];
            }
            "boolean" => &["true", "false"],
            "dateTime" | "dateTimeStamp" => {
                &["2030-01-31T12:00:00Z", "1970-01-01T00:00:00.5+01:00", "2000-06-01T08:30:00"]
            }
            "date" => &["2030-01-31", "1970-01-01Z", "9999-01-01"],
            "time" => &["12:00:00", "23:59:59Z"],
            "duration" | "dayTimeDuration" => &["PT5M", "P1DT2H", "PT1S"],
            "yearMonthDuration" => &["P1Y"],
            "gYear" => &["2030"],
            "gYearMonth" => &["2030-01"],
            "gMonth" => &["--01"],
            "gMonthDay" => &["--01-31"],
            "gDay" => &["---31"],
            "language" => &["en", "pt-BR"],
            "anyURI" if scalar.bounds.is_empty() => &["https://example.com/"],
            _ if scalar.form == Form::Text => return self.words(scalar, name),
            _ => return self.numbers(scalar),
        };
        let bounds = ["minInclusive", "maxInclusive"].into_iter().filter_map(|facet| scalar.bounds.get(facet).cloned());
        plain.iter().map(|&value| value.to_owned()).chain(bounds).collect()
    }

    fn words(&mut self, scalar: &Scalar, name: &str) -> Vec<String> {
        let mut words = vec![name.to_owned()];
        if self.varies {
            words = vec![format!("{name}{}", self.rng.u32(..)), format!("<São & \"{}\">", self.rng.u32(..))];
            words.extend([format!(" 00{}\n", self.rng.u32(..)), String::new()]);
        }
        let longest = scalar.bound("length").or(scalar.bound("maxLength")).unwrap_or(usize::MAX);
        let fit = |word: &String| {
            let wanted = word.chars().count().max(length(scalar).unwrap_or(0));
            word.chars().chain(std::iter::repeat('x')).take(wanted.min(longest)).collect()
        };
        words.iter().map(fit).collect()
    }

    fn numbers(&mut self, scalar: &Scalar) -> Vec<String> {
        let mut numbers: Vec<String> = Vec::new();
        if self.varies {
            numbers.extend([self.rng.i8(..).to_string(), self.rng.i32(..).to_string(), self.rng.i64(..).to_string()]);
            numbers.extend([format!("{}.{}0", self.rng.i16(..), self.rng.u8(..)), format!("0.{}", self.rng.u64(..))]);
            numbers.extend(["+007", "1.5E3", "INF"].map(String::from));
        }
        numbers.extend(["1.5", "1", "-1", "0"].map(String::from));
        numbers
            .extend(["minInclusive", "maxInclusive"].into_iter().filter_map(|facet| scalar.bounds.get(facet).cloned()));
        let low = scalar.bound::<f64>("minExclusive").or(scalar.bound("minInclusive"));
        let high = scalar.bound::<f64>("maxExclusive").or(scalar.bound("maxInclusive"));
        let inside = [
            low.map(|low| low.floor() + 1.0),
            high.map(|high| high.ceil() - 1.0),
            low.zip(high).map(|(low, high)| low.midpoint(high)),
        ];
        numbers.extend(inside.into_iter().flatten().map(|number| number.to_string()));
        numbers
    }
}

/// The least length that the type asks for.
fn length(scalar: &Scalar) -> Option<usize> {
    let asked: usize = scalar.bound("length").or(scalar.bound("minLength").filter(|&least| least > 0))?;
    Some(asked.min(SAMPLE_REQUIRED as usize))
}

/// Appends a string that matches, with repeats near `wanted`, of letters and digits where it may.
fn spell(syntax: &Hir, wanted: u32, varies: bool, rng: &mut Rng, out: &mut String) {
    match syntax.kind() {
        HirKind::Literal(literal) => out.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(class) => {
            let ranges = ranges(class);
            let within = |c: &char| ranges.iter().any(|&(first, last)| (first..=last).contains(&u32::from(*c)));
            let plain: Vec<_> = ('A'..='Z').chain('1'..='9').chain('a'..='z').chain(['0']).filter(within).collect();
            let any =
                ranges.iter().flat_map(|&(first, last)| [first.max(0x21).min(last), last]).filter_map(char::from_u32);
            let plain = if varies { rng.choice(plain) } else { plain.first().copied() };
            out.extend(plain.or(any.clone().find(|c| *c > ' ')).or(any.clone().next()));
        }
        HirKind::Repetition(repeat) => {
            let wanted = if varies && rng.bool() { rng.u32(..=wanted) } else { wanted };
            for _ in 0..wanted.clamp(repeat.min, repeat.max.unwrap_or(u32::MAX)) {
                if out.len() as u64 > SAMPLE_REQUIRED {
                    break;
                }
                spell(&repeat.sub, wanted.min(3), varies, rng, out);
            }
        }
        HirKind::Alternation(branches) => {
            spell(&branches[if varies { rng.usize(..branches.len()) } else { 0 }], wanted, varies, rng, out)
        }
        kind => kind.subs().iter().for_each(|sub| spell(sub, wanted, varies, rng, out)),
    }
}
