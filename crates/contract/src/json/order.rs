//! The order of an object's elements, which JSON's keys do not keep.
//!
//! Writing XML follows this order. Writing JSON adds `#order` only where the message's own order differs from it.

use std::collections::{HashMap, VecDeque};

use crate::model::{Layout, Particle, Term};

/// The elements under one key.
pub(super) struct Group<'a> {
    pub field: Option<usize>,
    pub namespace: &'a str,
    pub count: usize,
}

/// For each element in turn, the index of its group.
pub(super) fn arrange(layout: &Layout, groups: &[Group<'_>]) -> Vec<usize> {
    let mut arranger = Arranger {
        layout,
        groups,
        left: groups.iter().map(|group| group.count).collect(),
        by_field: HashMap::new(),
        undeclared: VecDeque::new(),
        order: Vec::new(),
    };
    if !layout.is_flat || (!layout.wildcards.is_empty() && groups.iter().any(|group| group.field.is_none())) {
        for (at, group) in groups.iter().enumerate().filter(|(_, group)| group.count > 0) {
            match group.field {
                Some(field) => _ = arranger.by_field.insert(field, at),
                None => arranger.undeclared.push_back(at),
            }
        }
        arranger.place(&layout.content);
    }
    let mut rest: Vec<_> = (0..groups.len()).collect();
    rest.sort_by_key(|&at| groups[at].field.unwrap_or(usize::MAX));
    arranger.order.extend(rest.into_iter().flat_map(|at| std::iter::repeat_n(at, arranger.left[at])));
    arranger.order
}

struct Arranger<'a> {
    layout: &'a Layout,
    groups: &'a [Group<'a>],
    left: Vec<usize>,
    by_field: HashMap<usize, usize>,
    undeclared: VecDeque<usize>,
    order: Vec<usize>,
}

impl Arranger<'_> {
    fn place(&mut self, particle: &Particle) {
        for _ in 0..particle.max {
            let before = self.order.len();
            match &particle.term {
                Term::Choice(branches) => {
                    // Of equally good branches `max_by_key` takes the last, and the first is wanted.
                    let best = branches.iter().rev().max_by_key(|branch| match self.fit(branch) {
                        (_, 0) => (false, 0),
                        fit => fit,
                    });
                    best.into_iter().for_each(|branch| self.place(branch));
                }
                Term::Element(_) | Term::Any(_) => {
                    if let Some(group) = self.next_for(&particle.term) {
                        self.order.push(group);
                        self.left[group] -= 1;
                        self.undeclared.pop_front_if(|front| self.left[*front] == 0);
                    }
                }
                _ => particle.children().iter().for_each(|child| self.place(child)),
            }
            if self.order.len() == before {
                break;
            }
        }
    }

    fn next_for(&self, term: &Term) -> Option<usize> {
        match term {
            Term::Element(element) => {
                let mut groups = self.layout.places.get(element)?.iter().filter_map(|field| self.by_field.get(field));
                groups.find(|&&group| self.left[group] > 0).copied()
            }
            Term::Any(wildcard) => {
                self.undeclared.front().copied().filter(|&group| wildcard.admits(self.groups[group].namespace))
            }
            _ => None,
        }
    }

    /// Whether all that the particle requires is at hand, and how many of its places can be filled.
    fn fit(&self, particle: &Particle) -> (bool, usize) {
        let fits = particle.children().iter().map(|child| self.fit(child));
        let (is_complete, filled) = match &particle.term {
            Term::Element(_) | Term::Any(_) => self.next_for(&particle.term).map_or((false, 0), |_| (true, 1)),
            Term::Choice(_) => fits.max().unwrap_or((true, 0)),
            _ => fits.fold((true, 0), |sum, fit| (sum.0 && fit.0, sum.1 + fit.1)),
        };
        (is_complete || (particle.min == 0 && filled == 0), filled)
    }
}
