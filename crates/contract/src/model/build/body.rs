//! From a WSDL message's parts to the elements of a SOAP body.

use super::Builder;
use crate::model::index::{Site, Space};
use crate::model::{ANY, Body, Complex, Element, ElementId, Kind, Particle, Term, TypeId};
use crate::wsdl::{Content, Part, Payload};
use crate::xml::{Name, XS, is_local_name, is_xs};

impl<'t> Builder<'t> {
    pub(super) fn body(&mut self, payload: &Payload) -> Body {
        if let Some(flaw) = &payload.flaw {
            self.report(|| flaw.clone());
        }
        let (mut elements, parts): (Vec<_>, _) = payload.parts.iter().map(|part| self.part(part)).unzip();
        if let Some(name) = &payload.wrapper {
            let ty = self.holder("", &elements);
            elements = vec![self.add_element(Element::new(name.clone(), ty))];
        }
        self.complete_all();
        let decoded = self.encoded || self.any_array.is_some();

        let essential = std::mem::replace(&mut self.essential, false);
        let mut headers: Vec<_> = payload.headers.iter().map(|header| self.part(header).1).collect();
        self.complete_all();
        self.essential = essential;
        // Headers come from several messages, and are served in one.
        for at in 0..headers.len() {
            if headers[..at].iter().any(|(earlier, _)| *earlier == headers[at].0) {
                headers[at].0 += &at.to_string();
            }
        }
        let ty = self.holder(XS, &elements);
        Body { elements, ty, encoded: self.encoded, decoded, wrapper: payload.wrapper.clone(), parts, headers }
    }

    fn holder(&mut self, home: &str, elements: &[ElementId]) -> TypeId {
        let each = elements.iter().map(|&element| Particle::once(Term::Element(element))).collect();
        let complex = Complex { content: Some(Particle::once(Term::Sequence(each))), ..Complex::default() };
        self.add_type(home, Kind::Complex(complex.into()))
    }

    /// The part's element, and the part as a WSDL would rightly state it: `type` and `element` are often confused.
    fn part(&mut self, part: &Part) -> (ElementId, (String, Content)) {
        let document = &self.documents[part.at.0];
        let message =
            document.root.children.iter().rfind(|node| node.tag.offset <= part.at.1).unwrap_or(&document.root);
        let node = message.children.iter().find(|node| node.tag.offset == part.at.1).unwrap_or(message);
        let at = Site { node, schema: node, document: Some(document), namespace: "", redefines: None };

        let (Content::Element(name) | Content::Type(name)) = &part.content;
        let wants_element = matches!(part.content, Content::Element(_));
        let mut ty = if wants_element { None } else { self.find_type(name, at) };
        let element = if ty.is_none() { self.find(Space::Element, name, at) } else { None };
        if let Some((name, site)) = element {
            return (self.global_element(name.clone(), site), (part.name.clone(), Content::Element(name)));
        }
        if wants_element && self.index.unread.is_empty() {
            ty = self.find_type(name, at);
        }
        if ty.is_none() {
            self.flaw(at, self.undefined(if wants_element { "element" } else { "type" }, name));
        }
        if wants_element && !is_xs(&name.ns) && is_local_name(&name.local) && !self.encoded {
            let known = self.model.global_elements.get(name).copied();
            let element = Element { global: true, ..Element::new(name.clone(), ty.unwrap_or(ANY)) };
            let id = known.unwrap_or_else(|| self.add_element(element));
            self.model.global_elements.insert(name.clone(), id);
            return (id, (part.name.clone(), part.content.clone()));
        }
        if !is_local_name(&part.name) {
            self.flaw(at, format!("the part's name \"{}\" cannot be an element's", part.name));
        }
        let ty = ty.unwrap_or(ANY);
        let element = Element { nillable: self.encoded, ..Element::new(Name::new("", &part.name), ty) };
        let name = self.model[ty].name.clone().unwrap_or_else(|| Name::new(XS, "anyType"));
        (self.add_element(element), (part.name.clone(), Content::Type(name)))
    }
}
