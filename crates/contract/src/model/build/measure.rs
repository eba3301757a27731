//! Finds content models that would take too long to compile or to validate.

use super::Builder;
use crate::limits::{CONTENT_PARTICLES, COUNTING_STATES, DEFINITION_DEPTH};
use crate::model::{Particle, Term, UNBOUNDED};

/// The validator writes out a repeat up to this bound, and counts a larger one.
const UNROLLED: u32 = 16;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Measure {
    height: usize,
    pub particles: u64,
    is_optional: bool,
    /// The product of the bounds of repeats that can make up the whole particle alone, or 0 if there are none.
    /// A repeat around such a one can divide the same elements among its rounds in many ways.
    exposed: u64,
    /// The most counter values that one element can leave the validator tracking.
    states: u64,
}

impl Measure {
    pub(super) fn excess(self) -> Option<String> {
        if self.height > DEFINITION_DEPTH {
            Some(format!("groups nest deeper than {DEFINITION_DEPTH}"))
        } else if self.particles > CONTENT_PARTICLES {
            Some(format!("with its groups and repeats written out, the type has over {CONTENT_PARTICLES} particles"))
        } else if self.states > COUNTING_STATES {
            Some("nested repeats with a large maxOccurs would validate very slowly: make them \"unbounded\"".into())
        } else {
            None
        }
    }
}

impl Builder<'_> {
    pub(super) fn measure(&self, particle: &Particle) -> Measure {
        let children: Vec<_> = particle.children().iter().map(|child| self.measure(child)).collect();
        let required = children.iter().filter(|child| !child.is_optional).count();
        let is_choice = matches!(particle.term, Term::Choice(_));
        let stands_alone = |child: &&Measure| is_choice || required == usize::from(!child.is_optional);
        let mut all = match particle.term {
            Term::Group(group) => self.group_measures[group],
            Term::Element(_) | Term::Any(_) => Measure { particles: 1, ..Measure::default() },
            _ => Measure {
                height: children.iter().map(|child| child.height).max().unwrap_or(0),
                particles: children.iter().map(|child| child.particles).fold(1, u64::saturating_add),
                is_optional: if is_choice { required < children.len() } else { required == 0 },
                exposed: children.iter().filter(stands_alone).map(|child| child.exposed).max().unwrap_or(0),
                states: children.iter().map(|child| child.states).max().unwrap_or(0),
            },
        };
        let bound = if particle.max == UNBOUNDED { particle.min.max(1) } else { particle.max };
        if bound <= UNROLLED {
            all.particles = all.particles.saturating_mul(bound.into());
        }
        if particle.max > 1 {
            if all.exposed > 0 {
                all.states = all.states.max(all.exposed.saturating_mul(bound.into()));
            }
            all.exposed = all.exposed.max(1).saturating_mul(bound.into());
        }
        Measure { height: all.height + 1, is_optional: all.is_optional || particle.min == 0, ..all }
    }

    /// Inside an unbounded repeat, a bound on what can make up a round alone limits nothing: the next round takes
    /// the rest. Lifting it accepts the same messages and spares the counting.
    pub(super) fn lift_redundant_bounds(&self, unbounded: &mut Particle) {
        let required: Vec<_> = unbounded.children().iter().map(|child| !self.measure(child).is_optional).collect();
        let (children, others) = match &mut unbounded.term {
            Term::Choice(children) => (children, None),
            Term::Sequence(children) => (children, Some(required.iter().filter(|&&required| required).count())),
            _ => return,
        };
        for (child, required) in children.iter_mut().zip(required) {
            if child.min <= 1 && child.max > UNROLLED && others.is_none_or(|others| others == usize::from(required)) {
                child.max = UNBOUNDED;
            }
        }
    }
}
