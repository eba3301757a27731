//! `xs:pattern`, matched in linear time. The validator's own engine backtracks, so one unlucky pattern and a short
//! value would stop a thread for hours; it is never shown a pattern.

use std::collections::{BTreeSet, HashMap};

use regex_automata::meta::Regex;
use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, Hir, HirKind, Look, Repetition};

use crate::limits::PATTERN_POSITIONS;

const NAME_START: &str = r":_\p{L}\p{Nl}";
const NAME_REST: &str = r"\-.\p{Nd}\p{M}\x{B7}";

/// The Unicode blocks that contracts name.
const BLOCKS: &[(&str, u32, u32)] = &[
    ("BasicLatin", 0, 0x7F),
    ("Latin-1Supplement", 0x80, 0xFF),
    ("LatinExtended-A", 0x100, 0x17F),
    ("LatinExtended-B", 0x180, 0x24F),
    ("Greek", 0x370, 0x3FF),
    ("Cyrillic", 0x400, 0x4FF),
    ("Hebrew", 0x590, 0x5FF),
    ("Arabic", 0x600, 0x6FF),
    ("Thai", 0xE00, 0xE7F),
    ("LatinExtendedAdditional", 0x1E00, 0x1EFF),
    ("GeneralPunctuation", 0x2000, 0x206F),
    ("CurrencySymbols", 0x20A0, 0x20CF),
    ("Hiragana", 0x3040, 0x309F),
    ("Katakana", 0x30A0, 0x30FF),
    ("CJKUnifiedIdeographs", 0x4E00, 0x9FFF),
];

/// The patterns of one restriction, of which a value matches any.
#[derive(Debug)]
pub(crate) struct Pattern {
    pub sources: Vec<String>,
    pub syntax: Hir,
    alphabet: Alphabet,
    regex: Regex,
}

impl Pattern {
    pub(super) fn new(sources: Vec<String>) -> Result<Self, &'static str> {
        let translated: Option<Vec<_>> = sources.iter().map(|source| translate(source)).collect();
        let parsed = translated.and_then(|each| regex_syntax::parse(&each.join("|")).ok());
        let syntax = parsed.ok_or("is not a regular expression that XML Schema allows")?;
        let alphabet =
            Alphabet::of(&syntax).filter(|_| positions(&syntax) <= PATTERN_POSITIONS).ok_or("is too large")?;
        let whole = Hir::concat(vec![Hir::look(Look::Start), alphabet.spell(&syntax), Hir::look(Look::End)]);
        let config = Regex::config().utf8_empty(false).nfa_size_limit(None);
        let regex = Regex::builder().configure(config).build_from_hir(&whole).map_err(|_| "is too large")?;
        Ok(Self { sources, syntax, alphabet, regex })
    }

    pub(crate) fn matches(&self, value: &str) -> bool {
        self.regex.is_match(&value.chars().map(|c| self.alphabet.letter(c.into())).collect::<Vec<_>>())
    }
}

/// XML Schema's dialect in that of `regex-syntax`.
fn translate(source: &str) -> Option<String> {
    // Anchors are plain characters in XML Schema, but nobody who writes both means that.
    let source = source.strip_prefix('^').and_then(|rest| rest.strip_suffix('$')).unwrap_or(source);
    let mut out = String::from("(?:");
    // For each open class, whether its own items have been closed for a subtraction.
    let mut classes: Vec<bool> = Vec::new();
    let mut chars = source.chars().peekable();
    while let Some(c) = chars.next() {
        match (c, classes.last_mut()) {
            ('\\', _) => out.push_str(&translate_escape(&mut chars)?),
            ('[', None) => {
                out.push_str("[[");
                classes.push(false);
            }
            ('-', Some(subtracts)) if chars.next_if_eq(&'[').is_some() => {
                *subtracts = true;
                out.push_str("]--[[");
                classes.push(false);
            }
            (']', Some(_)) => out.push_str(if classes.pop()? { "]" } else { "]]" }),
            ('-', Some(_)) if out.ends_with(['-', ']']) => out.push_str(r"\x2D"),
            ('[' | '&' | '~' | ':', Some(_)) | ('^' | '$', None) => out.push_str(&format!(r"\x{:02X}", u32::from(c))),
            ('.', None) => out.push_str(r"[^\n\r]"),
            _ => out.push(c),
        }
    }
    Some(out + ")")
}

fn translate_escape(chars: &mut impl Iterator<Item = char>) -> Option<String> {
    let c = chars.next()?;
    let not = if c.is_ascii_uppercase() { "^" } else { "" };
    Some(match c.to_ascii_lowercase() {
        'i' => format!("[{not}{NAME_START}]"),
        'c' => format!("[{not}{NAME_REST}{NAME_START}]"),
        's' => format!(r"[{not} \t\n\r]"),
        'd' => format!(r"[{not}\p{{Nd}}]"),
        'w' => format!(r"[{not}\p{{L}}\p{{M}}\p{{N}}\p{{S}}]"),
        'p' => {
            let name: String = chars.skip(1).take_while(|&c| c != '}').collect();
            match name.strip_prefix("Is") {
                Some(block) => {
                    let (_, first, last) = BLOCKS.iter().find(|(name, ..)| *name == block)?;
                    format!(r"[{not}\x{{{first:X}}}-\x{{{last:X}}}]")
                }
                None => format!(r"[{not}\p{{{name}}}]"),
            }
        }
        'n' | 'r' | 't' | 'u' | 'x' => format!(r"\{c}"),
        _ if c.is_alphanumeric() => return None,
        _ => format!(r"\x{{{:X}}}", u32::from(c)),
    })
}

fn positions(syntax: &Hir) -> u64 {
    match syntax.kind() {
        HirKind::Literal(literal) => literal.0.len() as u64,
        HirKind::Repetition(repeat) => {
            positions(&repeat.sub).saturating_mul(repeat.max.unwrap_or(repeat.min).max(1).into())
        }
        kind => kind.subs().iter().map(positions).fold(1, u64::saturating_add),
    }
}

/// Gives one byte to each set of characters that a pattern treats alike. Over UTF-8, `\w{1,255}` alone is an
/// automaton of megabytes; over these letters it has 255 states.
#[derive(Debug)]
struct Alphabet {
    /// The first character of each run, and the run's letter.
    runs: Vec<(u32, u8)>,
}

impl Alphabet {
    fn of(syntax: &Hir) -> Option<Self> {
        let mut classes = BTreeSet::new();
        collect_classes(syntax, &mut classes);
        let starts: BTreeSet<_> =
            classes.iter().flatten().flat_map(|&(first, last)| [first, last + 1]).chain([0]).collect();
        let mut letters = HashMap::new();
        let runs = starts.into_iter().map(|start| {
            let signature: Vec<_> = classes.iter().map(|class| contains(class, start)).collect();
            let next = letters.len();
            Some((start, u8::try_from(*letters.entry(signature).or_insert(next)).ok()?))
        });
        Some(Self { runs: runs.collect::<Option<_>>()? })
    }

    fn letter(&self, c: u32) -> u8 {
        self.runs[self.runs.partition_point(|&(start, _)| start <= c) - 1].1
    }

    /// The same expression over letters.
    fn spell(&self, syntax: &Hir) -> Hir {
        let each = |subs: &[Hir]| subs.iter().map(|sub| self.spell(sub)).collect();
        match syntax.kind() {
            HirKind::Literal(literal) => Hir::literal(
                String::from_utf8_lossy(&literal.0).chars().map(|c| self.letter(c.into())).collect::<Vec<_>>(),
            ),
            HirKind::Class(class) => {
                let class = ranges(class);
                let letters = self.runs.iter().filter(|(start, _)| contains(&class, *start));
                Hir::class(Class::Bytes(ClassBytes::new(
                    letters.map(|&(_, letter)| ClassBytesRange::new(letter, letter)),
                )))
            }
            HirKind::Repetition(repeat) => {
                Hir::repetition(Repetition { sub: self.spell(&repeat.sub).into(), ..*repeat })
            }
            HirKind::Alternation(subs) => Hir::alternation(each(subs)),
            kind => Hir::concat(each(kind.subs())),
        }
    }
}

fn collect_classes(syntax: &Hir, classes: &mut BTreeSet<Vec<(u32, u32)>>) {
    match syntax.kind() {
        HirKind::Literal(literal) => {
            classes.extend(String::from_utf8_lossy(&literal.0).chars().map(|c| vec![(c.into(), c.into())]));
        }
        HirKind::Class(class) => _ = classes.insert(ranges(class)),
        kind => kind.subs().iter().for_each(|sub| collect_classes(sub, classes)),
    }
}

/// The first and last character of each of the class's ranges.
pub(crate) fn ranges(class: &Class) -> Vec<(u32, u32)> {
    match class {
        Class::Unicode(class) => class.iter().map(|range| (range.start().into(), range.end().into())).collect(),
        Class::Bytes(class) => class.iter().map(|range| (range.start().into(), range.end().into())).collect(),
    }
}

fn contains(ranges: &[(u32, u32)], c: u32) -> bool {
    ranges.get(ranges.partition_point(|&(_, last)| last < c)).is_some_and(|&(first, _)| first <= c)
}
