//! Makes up valid messages.

mod value;

use std::collections::HashSet;

use fastrand::Rng;

use crate::limits::{SAMPLE_OPTIONAL_ELEMENTS, SAMPLE_REQUIRED};
use crate::model::{ANY, Body, ElementId, Form, Layout, Model, Namespaces, Particle, Term, TypeId, Wildcard};
use crate::validate::Validator;
use crate::xml::{Name, Writer, XSI};

const IMPOSSIBLE: u64 = u64::MAX;

/// What kind of message to make.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Recipe {
    /// Optional content is included down to this depth.
    pub optional_depth: usize,
    /// With a seed, counts, choices, types and values vary. Without, each is the plainest.
    pub seed: Option<u64>,
    pub indents: bool,
}

pub(crate) struct Sampler<'m> {
    model: &'m Model,
    validator: &'m Validator,
    /// The fewest elements that each type's content needs.
    costs: Vec<u64>,
}

impl<'m> Sampler<'m> {
    pub(crate) fn new(model: &'m Model, validator: &'m Validator) -> Self {
        let mut sampler = Self { model, validator, costs: vec![IMPOSSIBLE; model.types.len()] };
        // Types refer to each other in circles, so costs fall until they settle. Each round settles a level at least.
        for _ in 0..crate::limits::CONTRACT_DEPTH {
            let before = sampler.costs.clone();
            for at in (0..model.types.len()).rev() {
                sampler.costs[at] = sampler.cost(&model.layout(TypeId(at)).content);
            }
            if sampler.costs == before {
                break;
            }
        }
        sampler
    }

    /// `None` if the schema allows no message of a sensible size, or the recipe's would be too long to read.
    /// The message may still break an identity constraint, so the caller validates it.
    pub(crate) fn make(&self, body: &Body, recipe: Recipe) -> Option<String> {
        let out = Writer::new(recipe.indents, self.model.suits_default_namespace(body));
        let rng = Rng::with_seed(recipe.seed.unwrap_or(0));
        let mut draft =
            Draft { sampler: self, recipe, rng, out, open: Vec::new(), elements: 0, optional: 0, values: 0 };
        draft.particle(&self.model.layout(body.ty).content)?;
        Some(draft.out.finish())
    }

    /// An element that the body requires, and that can never end because it requires its own type again.
    pub(crate) fn endless(&self, body: &Body) -> Option<&Name> {
        let (model, mut ty, mut seen) = (self.model, body.ty, HashSet::new());
        loop {
            let required = model.layout(ty).fields.iter().filter(|field| field.min > 0);
            let element = required.map(|field| &model[field.element]).find(|of| self.costs[of.ty.0] == IMPOSSIBLE)?;
            ty = element.ty;
            if !seen.insert(ty) {
                return Some(&element.name);
            }
        }
    }

    fn cost(&self, particle: &Particle) -> u64 {
        if particle.min == 0 { 0 } else { self.cost_once(particle).saturating_mul(particle.min.into()) }
    }

    fn cost_once(&self, particle: &Particle) -> u64 {
        let costs = particle.children().iter().map(|child| self.cost(child));
        match &particle.term {
            Term::Choice(_) => costs.min().unwrap_or(0),
            Term::Any(wildcard) if wildcard.process != "strict" => 1,
            Term::Element(_) | Term::Any(_) => {
                self.options(&particle.term).iter().map(|option| option.0).min().unwrap_or(IMPOSSIBLE)
            }
            _ => costs.fold(0, u64::saturating_add),
        }
    }

    /// Each element and type that can fill the place, with its cost.
    fn options(&self, term: &Term) -> Vec<(u64, ElementId, TypeId)> {
        let model = self.model;
        let elements = match term {
            Term::Element(element) => model.substitutes(*element),
            Term::Any(wildcard) => (model.global_elements.values().copied())
                .filter(|&id| wildcard.admits(&model[id].name.ns) && !model[id].is_abstract)
                .collect(),
            _ => Vec::new(),
        };
        let mut options = Vec::new();
        for element in elements {
            let declared = model[element].ty;
            let is_blocked =
                model[element].block.is_some() || model.complex(declared).is_some_and(|ty| ty.block.is_some());
            let subtypes =
                if is_blocked && !model.is_abstract(declared) { Vec::new() } else { model.subtypes(declared) };
            let types = [declared].into_iter().filter(|&ty| !model.is_abstract(ty)).chain(subtypes);
            options.extend(types.map(|ty| (self.costs[ty.0].saturating_add(1), element, ty)));
        }
        options
    }
}

struct Draft<'s, 'm> {
    sampler: &'s Sampler<'m>,
    recipe: Recipe,
    rng: Rng,
    out: Writer,
    open: Vec<TypeId>,
    elements: u64,
    optional: usize,
    values: u64,
}

impl Draft<'_, '_> {
    /// Whether optional content is still wanted here. Content that recurs is shown once.
    fn is_generous(&self) -> bool {
        let recurs = self.open.split_last().is_some_and(|(inner, outer)| outer.contains(inner));
        self.open.len() <= self.recipe.optional_depth && self.recipe.optional_depth > 0 && !recurs
    }

    fn varies(&self) -> bool {
        self.recipe.seed.is_some() && self.is_generous()
    }

    /// One of the affordable options: any when varying, the first when generous, and else the cheapest.
    fn choose<T: Copy>(&mut self, options: impl IntoIterator<Item = (u64, T)>) -> Option<T> {
        let options: Vec<_> = options.into_iter().filter(|(cost, _)| *cost <= SAMPLE_REQUIRED).collect();
        let chosen = match self.is_generous() {
            true if self.varies() => self.rng.choice(&options),
            true => options.first(),
            false => options.iter().min_by_key(|(cost, _)| *cost),
        };
        chosen.map(|(_, option)| *option)
    }

    fn particle(&mut self, particle: &Particle) -> Option<()> {
        let is_wildcard = matches!(particle.term, Term::Any(_));
        let mut count = particle.min;
        if self.is_generous() && self.sampler.cost_once(particle) <= SAMPLE_OPTIONAL_ELEMENTS as u64 {
            count = match self.varies() {
                true if self.optional < SAMPLE_OPTIONAL_ELEMENTS => {
                    self.rng.u32(count..=particle.max.min(count.saturating_add(2)))
                }
                false if !is_wildcard => count.max(1),
                _ => count,
            };
            self.optional += (count - particle.min) as usize;
        }
        let is_too_long = !self.varies()
            && self.recipe.optional_depth > 1
            && self.recipe.seed.is_none()
            && self.optional > SAMPLE_OPTIONAL_ELEMENTS;
        if is_too_long {
            return None;
        }
        for _ in 0..count {
            self.elements += 1;
            if self.elements > SAMPLE_REQUIRED {
                return None;
            }
            match &particle.term {
                Term::Choice(branches) => {
                    let branch = self.choose(branches.iter().map(|branch| (self.sampler.cost(branch), branch)))?;
                    self.particle(branch)?;
                }
                Term::Any(wildcard) if wildcard.process != "strict" => self.stranger(wildcard),
                Term::Element(_) | Term::Any(_) => {
                    let options = self.sampler.options(&particle.term);
                    let (element, ty) =
                        self.choose(options.into_iter().map(|(cost, element, ty)| (cost, (element, ty))))?;
                    self.element(element, ty)?;
                }
                _ => particle.children().iter().try_for_each(|child| self.particle(child))?,
            }
        }
        Some(())
    }

    /// An element that no schema declares.
    fn stranger(&mut self, wildcard: &Wildcard) {
        let namespace = match &wildcard.namespaces {
            Namespaces::Only(listed) => listed.first().map_or("", String::as_str),
            _ => "urn:example:extension",
        };
        self.out.start(namespace, "anything").text("text").end();
    }

    fn element(&mut self, id: ElementId, ty: TypeId) -> Option<()> {
        let model = self.sampler.model;
        let (element, layout) = (&model[id], model.layout(ty));
        if self.open.len() >= crate::limits::CONTRACT_DEPTH {
            return None;
        }
        self.out.start(&element.name.ns, &element.name.local);
        if let Some(name) = model[ty].name.as_ref().filter(|_| ty != element.ty) {
            let name = self.out.qname(name);
            self.out.set_qualified(&Name::new(XSI, "type"), &name);
        }
        self.open.push(ty);
        self.attributes(layout)?;
        if element.nillable && element.fixed.is_none() && self.open.len() > 1 && self.varies() && self.rng.u8(..6) == 0
        {
            self.out.set_qualified(&Name::new(XSI, "nil"), "true");
        } else if let Some(fixed) =
            element.fixed.as_ref().filter(|_| layout.text.is_some() || layout.mixed || ty == ANY)
        {
            self.out.text(fixed);
        } else if let Some(text) = layout.text {
            let value = self.value(text, &element.name.local)?;
            self.out.text(&value);
        } else {
            if layout.mixed {
                self.out.verbatim();
            }
            if layout.mixed && self.varies() {
                self.out.text("some text ");
            }
            self.particle(&layout.content)?;
        }
        self.open.pop();
        self.out.end();
        Some(())
    }

    fn attributes(&mut self, layout: &Layout) -> Option<()> {
        for (_, attribute) in &layout.attributes {
            // A reference needs something to refer to.
            let refers = self.sampler.model.scalar(attribute.ty).builtin.starts_with("IDREF");
            if attribute.required || (self.is_generous() && !refers && (!self.varies() || self.rng.bool())) {
                match attribute.fixed.clone().or_else(|| self.value(attribute.ty, &attribute.name.local)) {
                    Some(value) => _ = self.out.set_qualified(&attribute.name, &value),
                    None if attribute.required => return None,
                    None => {}
                }
            }
        }
        Some(())
    }

    fn value(&mut self, ty: TypeId, name: &str) -> Option<String> {
        let Sampler { model, validator, .. } = *self.sampler;
        if model.scalar(ty).form == Form::QName {
            return Some(self.out.qname(&Name::new("urn:example:names", name)));
        }
        self.values += u64::from(model.scalar(ty).builtin == "ID");
        let mut values = value::Values {
            model,
            validator,
            rng: &mut self.rng,
            varies: self.recipe.seed.is_some(),
            ids: self.values,
        };
        values.make(ty, name)
    }
}
