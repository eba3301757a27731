//! A simple type with all its restrictions added up.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;

use super::{Kind, Model, Pattern, TypeId};
use crate::error::{brief, one_of};
use crate::limits::NUMBER_DIGITS;
use crate::xml::{Name, is_soap_encoding, is_xs};

/// `anyType` and `anySimpleType` come first, as [`ANY`](super::ANY) and [`ANY_SIMPLE`](super::ANY_SIMPLE).
#[rustfmt::skip]
pub(super) const BUILTINS: &[&str] = &[
    "anyType", "anySimpleType", "string", "normalizedString", "token", "language", "Name", "NCName", "ID", "IDREF",
    "IDREFS", "ENTITY", "ENTITIES", "NMTOKEN", "NMTOKENS", "boolean", "decimal", "float", "double", "integer",
    "nonPositiveInteger", "negativeInteger", "nonNegativeInteger", "positiveInteger", "long", "int", "short", "byte",
    "unsignedLong", "unsignedInt", "unsignedShort", "unsignedByte", "duration", "dateTime", "time", "date",
    "gYearMonth", "gYear", "gMonthDay", "gDay", "gMonth", "hexBinary", "base64Binary", "anyURI", "QName",
    "dateTimeStamp", "dayTimeDuration", "yearMonthDuration",
];

/// The built-in type that a name means: also by its name in a draft, in SOAP encoding, or in the wrong case.
pub(crate) fn builtin(name: &Name) -> Option<&'static str> {
    if !is_xs(&name.ns) && !is_soap_encoding(&name.ns) {
        return None;
    }
    match name.local.as_str() {
        "ur-type" | "any" | "struct" | "Struct" | "mixed" | "object" => Some("anyType"),
        "anyAtomicType" => Some("anySimpleType"),
        "timeInstant" => Some("dateTime"),
        "timeDuration" => Some("duration"),
        "uriReference" => Some("anyURI"),
        "base64" | "binary" => Some("base64Binary"),
        "bool" => Some("boolean"),
        "NOTATION" => Some("QName"),
        local => BUILTINS.iter().copied().find(|builtin| builtin.eq_ignore_ascii_case(local)),
    }
}

/// What kind of JSON value a simple type has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Text,
    Boolean,
    Integer,
    Decimal,
    Float,
    QName,
}

#[derive(Debug, Clone)]
pub(crate) struct Scalar {
    /// The built-in type that it restricts, or `list` or `union`.
    pub builtin: &'static str,
    pub form: Form,
    /// A list's item type, or a union's members.
    pub members: Vec<TypeId>,
    pub enumeration: Vec<String>,
    /// A value matches them all.
    pub patterns: Vec<Arc<Pattern>>,
    pub bounds: BTreeMap<&'static str, String>,
    /// Whether it, or a member, has a pattern.
    pub has_patterns: bool,
    /// Whether it, or a member, is a number.
    pub has_numbers: bool,
}

impl Model {
    pub(crate) fn scalar(&self, ty: TypeId) -> &Scalar {
        self[ty].scalar.get_or_init(|| match &self[ty].kind {
            Kind::Builtin(name) => Scalar::of(name),
            Kind::Restriction(base, facets) => {
                let mut scalar = self.scalar(*base).clone();
                if !facets.enumeration.is_empty() {
                    scalar.enumeration.clone_from(&facets.enumeration);
                }
                scalar.patterns.extend(facets.pattern.clone());
                scalar.has_patterns |= facets.pattern.is_some();
                scalar.bounds.extend(facets.bounds.clone());
                scalar
            }
            Kind::List(item) => self.composed("list", vec![*item]),
            Kind::Union(members) => {
                let mut forms = members.iter().map(|&member| self.scalar(member).form);
                let shared = forms.next().filter(|&first| first != Form::QName && forms.all(|form| form == first));
                Scalar { form: shared.unwrap_or(Form::Text), ..self.composed("union", members.clone()) }
            }
            Kind::Any | Kind::Complex(_) => Scalar::of("anySimpleType"),
        })
    }

    /// The type if it is base64, or those of a union's members that are.
    pub(crate) fn base64_types(&self, ty: TypeId) -> impl Iterator<Item = TypeId> {
        let scalar = self.scalar(ty);
        let members = scalar.members.iter().copied().filter(|_| scalar.builtin == "union");
        members.chain([ty]).filter(|&ty| self.scalar(ty).builtin == "base64Binary")
    }

    fn composed(&self, how: &'static str, members: Vec<TypeId>) -> Scalar {
        let has_patterns = members.iter().any(|&member| self.scalar(member).has_patterns);
        let has_numbers = members.iter().any(|&member| self.scalar(member).has_numbers);
        Scalar { members, has_patterns, has_numbers, ..Scalar::of(how) }
    }

    /// What a value of the type must be, in words: "a decimal, at least 0".
    pub(crate) fn describe(&self, ty: TypeId) -> String {
        let scalar = self.scalar(ty);
        if !scalar.enumeration.is_empty() {
            return one_of(scalar.enumeration.iter().map(|value| format!("\"{}\"", brief(value))));
        }
        let mut words = vec![match scalar.builtin {
            "union" => one_of(scalar.members.iter().take(4).map(|&member| format!("({})", self.describe(member)))),
            "list" => {
                format!("a list of ({})", scalar.members.first().map_or(String::new(), |&item| self.describe(item)))
            }
            "boolean" => "true or false".to_owned(),
            "dateTime" => "a dateTime such as 2030-01-31T12:00:00Z".to_owned(),
            "date" => "a date such as 2030-01-31".to_owned(),
            "time" => "a time such as 12:00:00".to_owned(),
            "duration" => "a duration such as PT5M".to_owned(),
            name if name.starts_with(['a', 'i', 'u', 'I', 'E', 'N']) && name != "Name" => format!("an {name}"),
            name => format!("a {name}"),
        }];
        words.extend(scalar.bounds.iter().filter_map(|(facet, value)| {
            Some(match *facet {
                "minInclusive" => format!("at least {value}"),
                "minExclusive" => format!("above {value}"),
                "maxInclusive" => format!("at most {value}"),
                "maxExclusive" => format!("below {value}"),
                "length" => format!("of length {value}"),
                "minLength" => format!("of length {value} or more"),
                "maxLength" => format!("of length {value} or less"),
                "totalDigits" => format!("of up to {value} digits"),
                "fractionDigits" => format!("with up to {value} decimal places"),
                _ => return None,
            })
        }));
        words.extend(scalar.patterns.iter().map(|pattern| format!("matching {}", brief(&pattern.sources.join("|")))));
        words.join(", ")
    }
}

impl Scalar {
    fn of(builtin: &'static str) -> Self {
        let form = match builtin {
            "boolean" => Form::Boolean,
            "decimal" => Form::Decimal,
            "float" | "double" => Form::Float,
            "QName" => Form::QName,
            "long" | "int" | "short" | "byte" | "integer" => Form::Integer,
            name if name.starts_with("unsigned") || name.ends_with("Integer") => Form::Integer,
            _ => Form::Text,
        };
        let (members, enumeration, patterns, bounds) = Default::default();
        let has_numbers = matches!(form, Form::Integer | Form::Decimal | Form::Float);
        Self { builtin, form, members, enumeration, patterns, bounds, has_patterns: false, has_numbers }
    }

    /// Whether the value holds a number that is too long to be shown to the validator.
    pub(crate) fn overflows(&self, value: &str) -> bool {
        self.has_numbers
            && value.len() > NUMBER_DIGITS
            && value.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > NUMBER_DIGITS)
    }

    pub(crate) fn bound<T: std::str::FromStr>(&self, facet: &str) -> Option<T> {
        self.bounds.get(facet)?.parse().ok()
    }

    /// The least and greatest value of a built-in integer type, where it has them.
    pub(crate) fn integer_range(&self) -> (Option<i128>, Option<i128>) {
        let signed = |bits: u32| (Some(-(1 << (bits - 1))), Some((1 << (bits - 1)) - 1));
        let unsigned = |bits: u32| (Some(0), Some((1 << bits) - 1));
        match self.builtin {
            "byte" => signed(8),
            "short" => signed(16),
            "int" => signed(32),
            "long" => signed(64),
            "unsignedByte" => unsigned(8),
            "unsignedShort" => unsigned(16),
            "unsignedInt" => unsigned(32),
            "unsignedLong" => unsigned(64),
            "positiveInteger" => (Some(1), None),
            "nonNegativeInteger" => (Some(0), None),
            "negativeInteger" => (None, Some(-1)),
            "nonPositiveInteger" => (None, Some(0)),
            _ => (None, None),
        }
    }

    /// Whether it is a choice among strings, each of which has one spelling.
    pub(crate) fn is_word_list(&self) -> bool {
        let is_string = matches!(
            self.builtin,
            "string" | "normalizedString" | "token" | "language" | "Name" | "NCName" | "NMTOKEN" | "anyURI"
        );
        is_string && !self.enumeration.is_empty()
    }

    /// The values of its enumeration, each once.
    pub(crate) fn words(&self) -> Vec<Cow<'_, str>> {
        let words: IndexSet<_> = self.enumeration.iter().map(|word| self.normalized(word)).collect();
        words.into_iter().collect()
    }

    /// `preserve`, `replace` or `collapse`.
    pub(crate) fn white_space(&self) -> &str {
        let default = match self.builtin {
            "string" | "anySimpleType" => "preserve",
            "normalizedString" => "replace",
            _ => "collapse",
        };
        self.bounds.get("whiteSpace").map_or(default, String::as_str)
    }

    /// The value with its white space treated as the type says.
    pub(crate) fn normalized<'v>(&self, value: &'v str) -> Cow<'v, str> {
        if !value.bytes().any(|byte| byte <= b' ') {
            return value.into();
        }
        match self.white_space() {
            "preserve" => value.into(),
            "replace" => value.replace(['\t', '\n', '\r'], " ").into(),
            _ => value.split_ascii_whitespace().collect::<Vec<_>>().join(" ").into(),
        }
    }

    /// Whether the value matches this type's own patterns.
    pub(crate) fn matches(&self, value: &str) -> bool {
        let value = self.normalized(value);
        self.patterns.iter().all(|pattern| pattern.matches(&value))
    }
}
