//! Identifiers from XML's names and values, which may hold anything.

use std::collections::HashMap;

use heck::{ToSnakeCase, ToUpperCamelCase};

#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "Self", "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "crate", "do", "dyn",
    "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let", "loop", "macro",
    "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return", "self", "static", "struct", "super",
    "trait", "true", "try", "type", "typeof", "unsafe", "unsized", "use", "virtual", "where", "while", "yield",
];

/// The identifiers of one scope. A name that is taken gets a number.
#[derive(Debug, Default)]
pub(super) struct Names {
    /// With the last number that each was given.
    taken: HashMap<String, usize>,
}

impl Names {
    pub(super) fn without(reserved: &[&str]) -> Self {
        Self { taken: reserved.iter().map(|&name| (name.to_owned(), 1)).collect() }
    }

    /// A name for a type or a variant.
    pub(super) fn upper(&mut self, wanted: &str) -> String {
        self.claim(&wanted.to_upper_camel_case(), "Value")
    }

    /// A name for a field or a function.
    pub(super) fn lower(&mut self, wanted: &str) -> String {
        self.claim(&wanted.to_snake_case(), "value")
    }

    fn claim(&mut self, cased: &str, filler: &str) -> String {
        let mut stem: String = cased.chars().filter(|&c| unicode_ident::is_xid_continue(c)).collect();
        if !stem.starts_with(unicode_ident::is_xid_start) {
            stem.insert_str(0, filler);
        } else if KEYWORDS.contains(&stem.as_str()) {
            stem.push('_');
        }
        let mut name = stem.clone();
        while self.taken.contains_key(&name) {
            let number = self.taken.entry(stem.clone()).or_insert(1);
            *number += 1;
            name = format!("{stem}{number}");
        }
        self.taken.insert(name.clone(), 1);
        name
    }
}
