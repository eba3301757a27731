//! A type's whole content: its bases' and its own, with groups written out, and the JSON key of each piece.

use std::collections::HashMap;

use super::{Attribute, ElementId, Kind, Model, Namespaces, Particle, Term, TypeId, Wildcard};

#[derive(Debug)]
pub(crate) struct Layout {
    pub content: Particle,
    /// Every element that the content names, once, in the order of first mention.
    pub fields: Vec<Field>,
    /// Indexes into `fields`.
    pub keys: ahash::HashMap<String, usize>,
    /// For each element that `content` mentions, the fields that can fill its place.
    pub places: HashMap<ElementId, Vec<usize>>,
    pub wildcards: Vec<Wildcard>,
    /// With their keys, which begin with `@`.
    pub attributes: Vec<(String, Attribute)>,
    pub any_attribute: Option<Wildcard>,
    pub text: Option<TypeId>,
    pub mixed: bool,
    /// Whether the order of `fields` is always a valid order for the elements.
    pub is_flat: bool,
}

#[derive(Debug)]
pub(crate) struct Field {
    /// The local name, or `{namespace}name` if an earlier field has that.
    pub key: String,
    pub element: ElementId,
    /// How often it can occur, over the whole content.
    pub min: u32,
    pub max: u32,
}

impl Field {
    pub(crate) fn repeats(&self) -> bool {
        self.max > 1
    }
}

type Occurrences = HashMap<usize, (u32, u32)>;

impl Model {
    pub(crate) fn layout(&self, ty: TypeId) -> &Layout {
        self[ty].layout.get_or_init(|| Layout::new(self, ty))
    }

    fn written_out(&self, particle: &Particle) -> Particle {
        let each = |children: &[Particle]| children.iter().map(|child| self.written_out(child)).collect();
        let term = match &particle.term {
            Term::Group(group) => self.written_out(&self.groups[*group].1).term,
            Term::Sequence(children) => Term::Sequence(each(children)),
            Term::Choice(children) => Term::Choice(each(children)),
            Term::All(children) => Term::All(each(children)),
            leaf => leaf.clone(),
        };
        Particle { term, ..*particle }
    }
}

impl Layout {
    fn new(model: &Model, ty: TypeId) -> Self {
        let mut layout = Self {
            content: Particle::once(Term::Sequence(Vec::new())),
            fields: Vec::new(),
            keys: Default::default(),
            places: HashMap::new(),
            wildcards: Vec::new(),
            attributes: Vec::new(),
            any_attribute: None,
            text: model.text_type(ty),
            mixed: model.is_mixed(ty),
            is_flat: true,
        };
        let mut content = Vec::new();
        match &model[ty].kind {
            Kind::Any => {
                content.push(Particle::anything("lax"));
                layout.any_attribute = Some(Wildcard { namespaces: Namespaces::Any, process: "lax" });
            }
            Kind::Complex(complex) => {
                layout.any_attribute.clone_from(&complex.any_attribute);
                if let Some(base) = complex.base.map(|base| model.layout(base)) {
                    layout.attributes.clone_from(&base.attributes);
                    if complex.extends {
                        content.extend_from_slice(base.content.children());
                        layout.any_attribute = layout.any_attribute.or(base.any_attribute.clone());
                    }
                }
                content.extend(complex.content.iter().map(|own| model.written_out(own)));
                complex.attributes.iter().for_each(|attribute| layout.add_attribute(attribute));
            }
            _ => {}
        }
        let content = Particle::once(Term::Sequence(content));
        for (field, (min, max)) in layout.survey(model, &content) {
            (layout.fields[field].min, layout.fields[field].max) = (min, max);
        }
        Self { content, ..layout }
    }

    fn add_attribute(&mut self, attribute: &Attribute) {
        self.attributes.retain(|(_, inherited)| inherited.name != attribute.name);
        let key = format!("@{}", attribute.name.local);
        let is_taken = self.attributes.iter().any(|(taken, _)| *taken == key);
        if !attribute.prohibited {
            self.attributes
                .push((if is_taken { format!("@{}", attribute.name.braced()) } else { key }, attribute.clone()));
        }
    }

    /// Adds the particle's fields, and counts how often each can occur in it.
    fn survey(&mut self, model: &Model, particle: &Particle) -> Occurrences {
        let mut counts = Occurrences::new();
        match &particle.term {
            Term::Element(element) => {
                let fields: Vec<_> =
                    model.substitutes(*element).into_iter().map(|id| self.add_field(model, id)).collect();
                counts.extend(fields.iter().map(|&field| (field, (u32::from(fields.len() == 1), 1))));
                self.places.insert(*element, fields);
            }
            Term::Any(wildcard) => self.wildcards.push(wildcard.clone()),
            Term::Choice(branches) => {
                let mut present = HashMap::<usize, usize>::new();
                for (field, (min, max)) in branches.iter().flat_map(|branch| self.survey(model, branch)) {
                    let count = counts.entry(field).or_insert((min, max));
                    *count = (count.0.min(min), count.1.max(max));
                    *present.entry(field).or_default() += 1;
                }
                counts
                    .iter_mut()
                    .filter(|(field, _)| present[field] < branches.len())
                    .for_each(|(_, count)| count.0 = 0);
            }
            _ => {
                for (field, (min, max)) in particle.children().iter().flat_map(|child| self.survey(model, child)) {
                    let count = counts.entry(field).or_default();
                    *count = (count.0.saturating_add(min), count.1.saturating_add(max));
                }
            }
        }
        self.is_flat &= particle.max <= 1 || particle.children().is_empty() || counts.len() <= 1;
        for count in counts.values_mut() {
            *count = (count.0.saturating_mul(particle.min), count.1.saturating_mul(particle.max));
        }
        counts
    }

    fn add_field(&mut self, model: &Model, element: ElementId) -> usize {
        let name = &model[element].name;
        if let Some(field) = self.field(model, &name.ns, &name.local) {
            self.is_flat = false;
            return field;
        }
        let key = if self.keys.contains_key(&name.local) { name.braced() } else { name.local.clone() };
        self.keys.insert(key.clone(), self.fields.len());
        self.fields.push(Field { key, element, min: 0, max: 0 });
        self.fields.len() - 1
    }

    pub(crate) fn field(&self, model: &Model, ns: &str, local: &str) -> Option<usize> {
        let first = *self.keys.get(local)?;
        if model[self.fields[first].element].name.ns == ns {
            return Some(first);
        }
        self.keys.get(&format!("{{{ns}}}{local}")).copied()
    }

    pub(crate) fn attribute(&self, ns: &str, local: &str) -> Option<&(String, Attribute)> {
        self.attributes.iter().find(|(_, attribute)| attribute.name.is(ns, local))
    }
}
