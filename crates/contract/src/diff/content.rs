//! Compares the sequences of elements that two content models allow, by walking both at once.
//!
//! Counts are compared field by field elsewhere, so here a repeat is only "once" or "many".

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{BOTH, Breaks};
use crate::limits::COMPARED_STATES;
use crate::model::{Field, Layout, Model, Particle, Term};

/// What can follow what. Each position is one element or wildcard of the content; position 0 is the start.
struct Automaton {
    symbols: Vec<Vec<String>>,
    follows: Vec<BTreeSet<usize>>,
    ends: BTreeSet<usize>,
}

/// The positions that can come first and last in a particle, and whether it can be empty.
type Span = (Vec<usize>, Vec<usize>, bool);

pub(super) fn compare(old: &Model, before: &Layout, new: &Model, after: &Layout) -> Breaks {
    let (was, is) = (Automaton::new(old, before, &|_| true), Automaton::new(new, after, &|_| true));
    if (&was.symbols, &was.follows, &was.ends) == (&is.symbols, &is.follows, &is.ends) {
        return Breaks::default();
    }
    // Readers pass over elements that they do not know.
    let known: HashSet<_> = was.symbols.iter().flatten().collect();
    let as_read = Automaton::new(new, after, &|symbol| known.contains(symbol));
    match (is.includes(&was), was.includes(&as_read)) {
        (Some(written), Some(read)) => Breaks { writers: !written, readers: !read },
        _ => BOTH,
    }
}

/// Whether a new field can stand where the old content required something that is still there.
pub(super) fn is_alternative(old: &Model, before: &Layout, new: &Model, after: &Layout, field: &Field) -> bool {
    fn search(particle: &Particle, has: &dyn Fn(&Particle) -> (bool, bool)) -> bool {
        let rivals = match &particle.term {
            Term::Element(_) => has(particle) == (true, true),
            Term::Choice(branches) => {
                branches.iter().any(|branch| has(branch) == (true, false))
                    && branches.iter().any(|branch| has(branch).1)
            }
            _ => false,
        };
        (rivals && !particle.is_optional()) || particle.children().iter().any(|child| search(child, has))
    }
    fn fields<'a>(layout: &'a Layout, particle: &Particle, found: &mut Vec<&'a Field>) {
        if let Term::Element(element) = &particle.term {
            found.extend(layout.places.get(element).into_iter().flatten().map(|&at| &layout.fields[at]));
        }
        particle.children().iter().for_each(|child| fields(layout, child, found));
    }
    // Whether a particle mentions the new field, and whether it mentions an old one.
    let has = |particle: &Particle| {
        let mut found = Vec::new();
        fields(after, particle, &mut found);
        let was_there =
            |other: &&Field| before.field(old, &new[other.element].name.ns, &new[other.element].name.local).is_some();
        (found.iter().any(|other| other.key == field.key), found.iter().any(was_there))
    };
    search(&after.content, &has)
}

impl Automaton {
    /// Symbols that are not `kept` match nothing and take no room.
    fn new(model: &Model, layout: &Layout, kept: &dyn Fn(&String) -> bool) -> Self {
        let mut automaton = Self { symbols: vec![Vec::new()], follows: vec![BTreeSet::new()], ends: BTreeSet::new() };
        let (first, last, is_optional) = automaton.add(model, &layout.content, kept);
        automaton.follows[0].extend(first);
        automaton.ends.extend(last.into_iter().chain(is_optional.then_some(0)));
        automaton
    }

    fn add(&mut self, model: &Model, particle: &Particle, kept: &dyn Fn(&String) -> bool) -> Span {
        let mut span: Span = (Vec::new(), Vec::new(), !matches!(particle.term, Term::Choice(_)));
        let symbols: Vec<_> = match &particle.term {
            Term::Element(element) => {
                model.substitutes(*element).into_iter().map(|id| model[id].name.braced()).collect()
            }
            Term::Any(wildcard) => vec![format!("{wildcard:?}")],
            _ => Vec::new(),
        };
        if symbols.iter().any(kept) {
            span = (vec![self.symbols.len()], vec![self.symbols.len()], !symbols.iter().all(kept));
            self.symbols.push(symbols.into_iter().filter(kept).collect());
            self.follows.push(BTreeSet::new());
        }
        for child in particle.children() {
            let (first, last, is_optional) = self.add(model, child, kept);
            if let Term::Sequence(_) = particle.term {
                span.1.iter().for_each(|&position| self.follows[position].extend(&first));
                span.0.extend(first.into_iter().filter(|_| span.2));
                span.1.retain(|_| is_optional);
            } else {
                span.0.extend(first);
            }
            span.1.extend(last);
            span.2 = if let Term::Choice(_) = particle.term { span.2 || is_optional } else { span.2 && is_optional };
        }
        if particle.max > 1 || matches!(particle.term, Term::All(_)) {
            span.1.iter().for_each(|&position| self.follows[position].extend(&span.0));
        }
        (span.0, span.1, span.2 || particle.min == 0)
    }

    /// Whether this allows every sequence that `other` does. `None` if that takes too long to tell.
    fn includes(&self, other: &Self) -> Option<bool> {
        let start = (0, BTreeSet::from([0]));
        let (mut seen, mut rest) = (HashSet::from([start.clone()]), vec![start]);
        while let Some((theirs, ours)) = rest.pop() {
            if other.ends.contains(&theirs) && ours.is_disjoint(&self.ends) {
                return Some(false);
            }
            let mut steps = HashMap::<_, BTreeSet<_>>::new();
            for &next in ours.iter().flat_map(|&position| &self.follows[position]) {
                self.symbols[next].iter().for_each(|symbol| _ = steps.entry(symbol).or_default().insert(next));
            }
            for &next in &other.follows[theirs] {
                for symbol in &other.symbols[next] {
                    let state = (next, steps.get(symbol).cloned().unwrap_or_default());
                    rest.extend(seen.insert(state.clone()).then_some(state));
                }
            }
            if seen.len() > COMPARED_STATES {
                return None;
            }
        }
        Some(true)
    }
}
