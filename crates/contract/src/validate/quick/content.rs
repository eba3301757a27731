//! Matches an element's children against its content model, greedily and without ever going back.
//!
//! A match is a proof. A failure is none: an ambiguous model may have another way to read the same children.

use super::blocks;
use crate::model::{Layout, Model, Particle, Term, TypeId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Child {
    /// An index into the layout's fields.
    Field(usize),
    /// An element that the layout's one wildcard admits.
    Undeclared,
}

/// A particle, in terms of fields.
pub(super) struct Content {
    min: u32,
    max: u32,
    is_optional: bool,
    /// What a round of it can begin with, sorted.
    first: Vec<Child>,
    parts: Parts,
}

enum Parts {
    One,
    Sequence(Vec<Content>),
    Choice(Vec<Content>),
    All(Vec<Content>),
}

impl Content {
    /// `None` if no element can have the type, or a child's name is not enough to tell how it is declared.
    pub(super) fn new(model: &Model, ty: TypeId) -> Option<Self> {
        let layout = model.layout(ty);
        Self::of(model, layout, &layout.content).filter(|_| !model.is_abstract(ty))
    }

    fn of(model: &Model, layout: &Layout, particle: &Particle) -> Option<Self> {
        let parts = particle.children().iter().map(|child| Self::of(model, layout, child));
        let parts: Vec<_> = parts.collect::<Option<_>>()?;
        let leading = match particle.term {
            Term::Sequence(_) => parts.iter().take_while(|part| part.is_optional).count() + 1,
            _ => parts.len(),
        };
        let mut first: Vec<_> = parts.iter().take(leading).flat_map(|part| part.first.iter().copied()).collect();
        let parts = match &particle.term {
            Term::Element(declared) => {
                for (id, &field) in model.substitutes(*declared).into_iter().zip(&layout.places[declared]) {
                    let (this, known) = (&model[id], &model[layout.fields[field].element]);
                    let [same, other] = [this, known].map(|of| (of.ty, of.nillable, &of.fixed, &of.block));
                    if same != other || !this.constraints.is_empty() && !std::ptr::eq(this, known) {
                        return None;
                    }
                    first.extend((id == *declared || !blocks(model, &model[*declared])).then_some(Child::Field(field)));
                }
                Parts::One
            }
            Term::Any(_) => {
                first.push(Child::Undeclared);
                Parts::One
            }
            Term::Sequence(_) => Parts::Sequence(parts),
            Term::Choice(_) => Parts::Choice(parts),
            Term::All(_) => Parts::All(parts),
            Term::Group(_) => return None,
        };
        first.sort_unstable();
        Some(Self { min: particle.min, max: particle.max, is_optional: particle.is_optional(), first, parts })
    }

    pub(super) fn matches(&self, mut children: &[Child]) -> bool {
        self.take(&mut children) && children.is_empty()
    }

    fn begins(&self, children: &[Child]) -> bool {
        children.first().is_some_and(|child| self.first.binary_search(child).is_ok())
    }

    /// Takes as many rounds as it can, and says whether they were whole and enough.
    fn take(&self, children: &mut &[Child]) -> bool {
        let mut rounds = 0;
        while rounds < self.max && self.begins(children) {
            rounds += 1;
            let is_whole = match &self.parts {
                Parts::One => children.split_off_first().is_some(),
                Parts::Sequence(parts) => parts.iter().all(|part| part.take(children)),
                Parts::Choice(parts) => {
                    parts.iter().find(|part| part.begins(children)).is_some_and(|part| part.take(children))
                }
                Parts::All(parts) => take_in_any_order(parts, children),
            };
            if !is_whole {
                return false;
            }
        }
        rounds >= self.min || self.is_optional
    }
}

fn take_in_any_order(parts: &[Content], children: &mut &[Child]) -> bool {
    let mut left: Vec<_> = parts.iter().collect();
    while let Some(at) = left.iter().position(|part| part.begins(children)) {
        if !left.remove(at).take(children) {
            return false;
        }
    }
    left.iter().all(|part| part.is_optional)
}
