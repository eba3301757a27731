//! `xs:complexType`.

use super::Builder;
use super::element::{PARTICLES, blocked};
use crate::model::index::{Site, Space};
use crate::model::{ANY, Complex, Element, ElementId, Kind, Namespaces, Particle, Term, TypeId, UNBOUNDED, Wildcard};
use crate::xml::{Name, SOAP_ENCODING};

impl<'t> Builder<'t> {
    pub(super) fn complex_type(&mut self, site: Site<'t>) -> Kind {
        let wrapper = site.child(&["complexContent", "simpleContent"]);
        let derivation = wrapper.unwrap_or(site).child(&["extension", "restriction"]);
        let holder = derivation.or(wrapper).unwrap_or(site);
        let mut complex = Complex {
            extends: holder.node.local() == "extension",
            is_abstract: site.node.flag("abstract"),
            block: blocked(site, &["extension", "restriction"]),
            mixed: site.node.flag("mixed") || wrapper.is_some_and(|wrapper| wrapper.node.flag("mixed")),
            ..Complex::default()
        };
        if let Some(name) = derivation.and_then(|derivation| derivation.base("base")) {
            let Some(base) = self.type_named(&name, holder).and_then(|base| self.ingredient(base, holder)) else {
                return Kind::Any;
            };
            if base != ANY && matches!(self.model[base].kind, Kind::Any) {
                return Kind::Any;
            }
            complex.base = Some(base).filter(|&base| base != ANY);
        }

        let sites = holder.children().filter(|child| PARTICLES.contains(&child.node.local()));
        let mut particles: Vec<_> = sites.filter_map(|child| self.particle(child)).collect();
        complex.content = match &particles[..] {
            [Particle { term: Term::Element(_) | Term::Any(_), .. }] | [_, _, ..] => {
                particles.iter_mut().for_each(|particle| self.put_in_order(particle));
                Some(Particle::once(Term::Sequence(particles)))
            }
            [Particle { term: Term::Sequence(children), .. }] if children.is_empty() => None,
            _ => particles.pop(),
        };
        self.attributes(holder, &mut complex);
        if derivation.is_some() {
            self.attributes(site, &mut complex);
        }

        // An extension of `anyType` holds anything. With elements of its own, its author means only those.
        if complex.extends && complex.base.is_none() && complex.content.is_none() {
            let anything = Wildcard { namespaces: Namespaces::Any, process: "lax" };
            complex.content = Some(Particle::once(Term::Sequence(vec![Particle::anything("lax")])));
            (complex.mixed, complex.any_attribute) = (true, Some(anything.clone()));
            self.wildcards.push((Space::Element, anything));
        }

        // What the base holds decides the kind of content: schemas often name the wrong one.
        match (complex.base, complex.base.and_then(|base| self.model.text_type(base))) {
            (Some(base), _) if self.any_array.is_some_and(|(any, _)| any == base) => self.array(holder, &mut complex),
            (Some(base), Some(text)) if complex.content.is_none() => {
                self.simple_content(base, text, holder, &mut complex)
            }
            (Some(_), Some(_)) => {
                self.warn(holder, "a type with elements derives from one with only text; the text is not checked");
                (complex.base, complex.mixed) = (None, true);
            }
            (Some(base), None) if complex.extends => self.reconcile_all_groups(base, &mut complex),
            _ => complex.mixed |= wrapper.is_some_and(|wrapper| wrapper.node.local() == "simpleContent"),
        }

        let inherited = complex.base.filter(|_| complex.extends).and_then(|base| self.extents.get(&base));
        let mut measure = complex.content.as_ref().map(|content| self.measure(content)).unwrap_or_default();
        measure.particles = measure.particles.saturating_add(inherited.map_or(0, |extent| extent.1));
        if let Some(why) = measure.excess() {
            self.flaw(site, why);
            return Kind::Any;
        }
        if let Some(&id) = self.building.last() {
            self.extents.entry(id).or_default().1 = measure.particles;
        }
        Kind::Complex(complex.into())
    }

    fn simple_content(&mut self, base: TypeId, text: TypeId, derivation: Site<'t>, complex: &mut Complex) {
        complex.mixed = false;
        complex.text = Some(text);
        if complex.extends {
            return;
        }
        let narrowed =
            if derivation.child(&["simpleType"]).is_some() { self.value_type(derivation, None) } else { text };
        let kind = self.restriction(narrowed, derivation);
        let restricted = self.add_type(derivation.namespace, kind);
        complex.text = Some(restricted);
        if self.model.is_simple(base) {
            // Attributes can be added to a simple type only by extending one that has a name.
            let name = Name::new(derivation.namespace, &format!("Text{}", restricted.0));
            self.model.types[restricted.0].name = Some(name.clone());
            self.model.named_types.insert(name, restricted);
            (complex.base, complex.extends) = (Some(restricted), true);
        }
    }

    /// An `xs:all` can be joined only with another.
    fn reconcile_all_groups(&mut self, base: TypeId, complex: &mut Complex) {
        let has_content = |ty: &TypeId| self.model.complex(*ty).is_some_and(|base| base.content.is_some());
        let bases: Vec<_> = self.model.lineage(base).filter(has_content).collect();
        let is_all = |content: &Option<Particle>| matches!(content, Some(Particle { term: Term::All(_), .. }));
        let all_are = is_all(&complex.content)
            && bases.iter().all(|&ty| self.model.complex(ty).is_some_and(|base| is_all(&base.content)));
        let Some(own) = complex.content.as_mut().filter(|_| !bases.is_empty() && !all_are) else { return };
        self.put_in_order(own);
        for base in bases {
            if let Kind::Complex(mut base_type) = std::mem::replace(&mut self.model.types[base.0].kind, Kind::Any) {
                base_type.content.iter_mut().for_each(|content| self.put_in_order(content));
                self.model.types[base.0].kind = Kind::Complex(base_type);
            }
        }
    }

    /// `soapenc:Array`, whose items may be anything.
    pub(super) fn any_array(&mut self) -> TypeId {
        if let Some((array, _)) = self.any_array {
            return array;
        }
        let item = self.add_element(Element { nillable: true, ..Element::new(Name::new("", "item"), ANY) });
        let complex = Complex { array: Some(ANY), content: Some(items(item)), ..Complex::default() };
        let array = self.add_type(SOAP_ENCODING, Kind::Complex(complex.into()));
        self.model.types[array.0].name = Some(Name::new(SOAP_ENCODING, "Array"));
        self.model.named_types.insert(Name::new(SOAP_ENCODING, "Array"), array);
        self.any_array = Some((array, item));
        array
    }

    /// An array states its items' type in `wsdl:arrayType`, or as its only element, or both.
    fn array(&mut self, derivation: Site<'t>, complex: &mut Complex) {
        let declared = complex.content.as_ref().and_then(|content| match content.children() {
            [Particle { term: Term::Element(element), .. }] => Some(&self.model[*element]),
            _ => None,
        });
        let (local, declared) = declared.map_or(("item".to_owned(), ANY), |item| (item.name.local.clone(), item.ty));
        let stated = derivation.children().find_map(|child| {
            let found = child.node.tag.attributes.iter().find(|found| found.local == "arrayType")?;
            Some((child, found.value.split_once('[').unwrap_or((&found.value, ""))))
        });
        let ty = match stated {
            _ if declared != ANY => declared,
            Some((_, (_, dimensions))) if dimensions.contains('[') => self.any_array(),
            Some((site, (name, _))) if !name.is_empty() => self.type_named(&site.resolve(name), site).unwrap_or(ANY),
            _ => ANY,
        };
        let item = self.add_element(Element { nillable: true, ..Element::new(Name::new("", &local), ty) });
        (complex.extends, complex.array, complex.content) = (false, Some(ty), Some(items(item)));
    }
}

fn items(item: ElementId) -> Particle {
    Particle::once(Term::Sequence(vec![Particle { min: 0, max: UNBOUNDED, term: Term::Element(item) }]))
}
