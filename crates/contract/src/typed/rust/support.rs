//! The few definitions that a written module carries with it, so that it needs only serde and serde_json.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Support {
    Decimal,
    Integer,
    Double,
    Text,
    OrNil,
    Present,
}

impl Support {
    pub(super) fn source(self) -> &'static str {
        match self {
            Self::Decimal => include_str!("support/decimal.rs.in"),
            Self::Integer => include_str!("support/integer.rs.in"),
            Self::Double => include_str!("support/double.rs.in"),
            Self::Text => include_str!("support/text.rs.in"),
            Self::OrNil => include_str!("support/or_nil.rs.in"),
            Self::Present => include_str!("support/present.rs.in"),
        }
    }
}
