//! Writes a model as XML Schema, one schema for each namespace.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Attribute, Complex, Element, ElementId, Facets, Kind, Model, Namespaces, Particle, Term, TypeId, UNBOUNDED,
    Wildcard,
};
use crate::xml::{Name, SOAP_ENCODING, WSDL, Writer, XML, XS};

/// Schemas that tools fetch from the web unless an import says where else they are.
const SERVED_APART: [(&str, &str); 2] = [(XML, "xml.xsd"), (SOAP_ENCODING, "soapenc.xsd")];

#[derive(Clone, Copy)]
enum Purpose<'a> {
    /// For people and their tools, at this address.
    Serve(&'a str),
    /// For the validator: every type has a name by which to find it again, and none has a pattern.
    Validate,
}

#[derive(Clone, Copy)]
enum Definition<'m> {
    Element(ElementId),
    Type(TypeId),
    Group(usize),
    Attribute(&'m Attribute),
}

/// The name that the validator knows a type by.
pub(crate) fn validator_name(model: &Model, ty: TypeId) -> Name {
    model[ty].name.clone().unwrap_or_else(|| Name::new(&model[ty].home, &format!("anonymous.{}", ty.0)))
}

pub(crate) fn for_validator(model: &Model) -> Vec<String> {
    let schemas = definitions(model, Purpose::Validate);
    schemas.iter().map(|(namespace, definitions)| document(model, Purpose::Validate, namespace, definitions)).collect()
}

/// Writes `wsdl:types`.
pub(crate) fn write_types(model: &Model, address: &str, out: &mut Writer) {
    out.start(WSDL, "types");
    for (namespace, definitions) in definitions(model, Purpose::Serve(address)) {
        if SERVED_APART.iter().all(|(apart, _)| *apart != namespace) {
            write_schema(model, Purpose::Serve(address), namespace, &definitions, out);
        }
    }
    out.end();
}

/// A file that the served schemas may import.
pub(crate) fn served_file(model: &Model, address: &str, file: &str) -> Option<String> {
    match SERVED_APART.iter().find(|(_, name)| *name == file)?.0 {
        SOAP_ENCODING => Some(include_str!("soapenc.xsd").to_owned()),
        namespace => {
            let purpose = Purpose::Serve(address);
            Some(document(model, purpose, namespace, definitions(model, purpose).get(namespace)?))
        }
    }
}

fn definitions<'m>(model: &'m Model, purpose: Purpose<'_>) -> BTreeMap<&'m str, Vec<Definition<'m>>> {
    let is_written = |ty: &TypeId| match purpose {
        Purpose::Serve(_) => model[*ty].name.is_some() && ty.0 < model.served_types,
        Purpose::Validate => true,
    };
    let elements = model.global_elements.iter().map(|(name, &id)| (&name.ns, Definition::Element(id)));
    let types = model.type_ids().filter(is_written).map(|id| (&model[id].home, Definition::Type(id)));
    let groups = model.groups.iter().enumerate().map(|(id, (name, _))| (&name.ns, Definition::Group(id)));
    let attributes = model.global_attributes.iter().map(|(name, found)| (&name.ns, Definition::Attribute(found)));
    let mut schemas = BTreeMap::<_, Vec<_>>::new();
    for (namespace, definition) in elements.chain(types).chain(groups).chain(attributes).filter(|(ns, _)| *ns != XS) {
        schemas.entry(namespace.as_str()).or_default().push(definition);
    }
    schemas
}

fn document(model: &Model, purpose: Purpose<'_>, namespace: &str, definitions: &[Definition<'_>]) -> String {
    let mut out = Writer::new(matches!(purpose, Purpose::Serve(_)), false);
    write_schema(model, purpose, namespace, definitions, &mut out);
    out.finish()
}

fn write_schema(
    model: &Model,
    purpose: Purpose<'_>,
    namespace: &str,
    definitions: &[Definition<'_>],
    out: &mut Writer,
) {
    let write = |out: &mut Writer| {
        let mut schema = Schema { model, purpose, namespace, used: BTreeSet::new(), out };
        definitions.iter().for_each(|&definition| schema.definition(definition));
        schema.used
    };
    // Imports come first, and only writing the rest shows which are needed.
    let used = write(&mut Writer::default());
    out.start(XS, "schema");
    if !namespace.is_empty() {
        out.set("targetNamespace", namespace).set("elementFormDefault", "qualified");
    }
    used.iter().for_each(|used| _ = out.qname(&Name::new(used, "")));
    for other in used.iter().filter(|&used| used != namespace && used != XS) {
        out.start(XS, "import").set_some("namespace", Some(other.as_str()).filter(|other| !other.is_empty()));
        if let (Purpose::Serve(address), Some((_, file))) = (purpose, SERVED_APART.iter().find(|(ns, _)| ns == other)) {
            out.set("schemaLocation", &format!("{address}?xsd={file}"));
        }
        out.end();
    }
    write(out);
    out.end();
}

struct Schema<'a> {
    model: &'a Model,
    purpose: Purpose<'a>,
    namespace: &'a str,
    used: BTreeSet<String>,
    out: &'a mut Writer,
}

impl Schema<'_> {
    fn is_served(&self) -> bool {
        matches!(self.purpose, Purpose::Serve(_))
    }

    fn qname(&mut self, name: &Name) -> String {
        if !self.used.contains(&name.ns) {
            self.used.insert(name.ns.clone());
        }
        self.out.qname(name)
    }

    fn refer(&mut self, attribute: &str, name: &Name) {
        let value = self.qname(name);
        self.out.set(attribute, &value);
    }

    fn type_name(&self, ty: TypeId) -> Option<Name> {
        if self.is_served() { self.model[ty].name.clone() } else { Some(validator_name(self.model, ty)) }
    }

    /// Gives the tag just started its type: by name in `attribute`, or else inline, after its documentation.
    fn typed(&mut self, attribute: &str, ty: TypeId, documentation: Option<&String>) {
        let name = self.type_name(ty);
        name.iter().for_each(|name| self.refer(attribute, name));
        self.document(documentation);
        if name.is_none() {
            self.type_definition(ty, None);
        }
    }

    fn document(&mut self, documentation: Option<&String>) {
        if let Some(text) = documentation.filter(|_| self.is_served()) {
            self.out.start(XS, "annotation").start(XS, "documentation").text(text).end().end();
        }
    }

    fn definition(&mut self, definition: Definition<'_>) {
        let model = self.model;
        match definition {
            Definition::Element(id) => {
                self.out.start(XS, "element");
                self.element(&model[id]);
            }
            Definition::Type(id) => self.type_definition(id, self.type_name(id)),
            Definition::Group(id) => {
                self.out.start(XS, "group").set("name", &model.groups[id].0.local);
                self.particle(&model.groups[id].1);
                self.out.end();
            }
            Definition::Attribute(attribute) => self.attribute(attribute, true),
        }
    }

    fn type_definition(&mut self, id: TypeId, name: Option<Name>) {
        let model = self.model;
        let tag = if model.is_simple(id) { "simpleType" } else { "complexType" };
        self.out.start(XS, tag).set_some("name", name.as_ref().map(|name| name.local.as_str()));
        match &model[id].kind {
            Kind::Complex(complex) => {
                self.out.set_some("abstract", (complex.is_abstract && name.is_some()).then_some("true"));
                self.out.set_some("block", complex.block.as_deref().filter(|_| name.is_some()));
                self.out.set_some("mixed", model.is_mixed(id).then_some("true"));
            }
            Kind::Any => _ = self.out.set("mixed", "true"),
            _ => {}
        }
        self.document(model[id].documentation.as_ref());
        match &model[id].kind {
            Kind::Builtin(_) => {}
            Kind::Any => {
                self.particle(&Particle::once(Term::Sequence(vec![Particle::anything("skip")])));
                self.out.start(XS, "anyAttribute").set("processContents", "skip").end();
            }
            Kind::Restriction(base, facets) => {
                self.out.start(XS, "restriction");
                self.typed("base", *base, None);
                self.facets(facets);
                self.out.end();
            }
            Kind::List(item) => {
                self.out.start(XS, "list");
                self.typed("itemType", *item, None);
                self.out.end();
            }
            Kind::Union(members) => {
                self.out.start(XS, "union");
                let names: Vec<_> = members.iter().map(|&member| self.type_name(member)).collect();
                let listed = names.iter().flatten().map(|name| self.qname(name)).collect::<Vec<_>>().join(" ");
                self.out.set_some("memberTypes", Some(listed.as_str()).filter(|listed| !listed.is_empty()));
                members
                    .iter()
                    .zip(names)
                    .filter(|(_, name)| name.is_none())
                    .for_each(|(&id, _)| self.type_definition(id, None));
                self.out.end();
            }
            Kind::Complex(complex) => self.complex(complex),
        }
        self.out.end();
    }

    fn facets(&mut self, facets: &Facets) {
        let patterns = facets.pattern.iter().filter(|_| matches!(self.purpose, Purpose::Serve(_)));
        let all = (facets.enumeration.iter().map(|value| ("enumeration", value)))
            .chain(facets.bounds.iter().map(|(facet, value)| (*facet, value)))
            .chain(patterns.flat_map(|pattern| &pattern.sources).map(|source| ("pattern", source)));
        for (facet, value) in all {
            self.out.start(XS, facet).set("value", value).end();
        }
    }

    fn complex(&mut self, complex: &Complex) {
        let model = self.model;
        if let Some(base) = complex.base {
            self.out.start(XS, if complex.text.is_some() { "simpleContent" } else { "complexContent" });
            self.out.start(XS, if complex.extends { "extension" } else { "restriction" });
            self.typed("base", base, None);
            if let (false, Some(Kind::Restriction(narrowed, facets))) =
                (complex.extends, complex.text.map(|text| &model[text].kind))
            {
                if model.text_type(base) != Some(*narrowed) {
                    self.out.start(XS, "simpleType").start(XS, "restriction");
                    self.typed("base", *narrowed, None);
                    self.out.end().end();
                }
                self.facets(facets);
            }
        }
        complex.content.iter().for_each(|content| self.particle(content));
        if let Some(item) = complex.array.and_then(|item| model[item].name.as_ref()).filter(|_| self.is_served()) {
            self.out.start(XS, "attribute");
            self.refer("ref", &Name::new(SOAP_ENCODING, "arrayType"));
            let item = self.qname(item) + "[]";
            self.out.set_qualified(&Name::new(WSDL, "arrayType"), &item).end();
        }
        complex.attributes.iter().for_each(|attribute| self.attribute(attribute, false));
        if let Some(wildcard) = &complex.any_attribute {
            self.out.start(XS, "anyAttribute");
            self.wildcard(wildcard);
        }
        if complex.base.is_some() {
            self.out.end().end();
        }
    }

    fn particle(&mut self, particle: &Particle) {
        let model = self.model;
        let tag = match particle.term {
            Term::Element(_) => "element",
            Term::Any(_) => "any",
            Term::Sequence(_) => "sequence",
            Term::Choice(_) => "choice",
            Term::All(_) => "all",
            Term::Group(_) => "group",
        };
        self.out.start(XS, tag);
        for (attribute, count) in [("minOccurs", particle.min), ("maxOccurs", particle.max)] {
            match count {
                1 => {}
                UNBOUNDED => _ = self.out.set(attribute, "unbounded"),
                count => _ = self.out.set(attribute, &count.to_string()),
            }
        }
        match &particle.term {
            Term::Element(id) if model[*id].global => self.refer("ref", &model[*id].name),
            Term::Element(id) => return self.element(&model[*id]),
            Term::Any(wildcard) => return self.wildcard(wildcard),
            Term::Group(id) => self.refer("ref", &model.groups[*id].0),
            _ => particle.children().iter().for_each(|child| self.particle(child)),
        }
        self.out.end();
    }

    /// Completes the tag just started, and ends it.
    fn element(&mut self, element: &Element) {
        let model = self.model;
        let has_text = model.text_type(element.ty).is_some() || model.is_mixed(element.ty) || element.ty == super::ANY;
        self.out.set("name", &element.name.local);
        self.out.set_some("form", (element.name.ns != self.namespace).then_some("unqualified"));
        self.out.set_some("nillable", element.nillable.then_some("true"));
        self.out
            .set_some("abstract", element.is_abstract.then_some("true"))
            .set_some("block", element.block.as_deref());
        if has_text {
            self.given_values(element.ty, &element.default, &element.fixed);
        }
        element.head.iter().for_each(|&head| self.refer("substitutionGroup", &model[head].name));
        self.typed("type", element.ty, element.documentation.as_ref());
        for constraint in &element.constraints {
            self.out.start(XS, &constraint.kind).set("name", &constraint.name.local);
            constraint.refer.iter().for_each(|key| self.refer("refer", key));
            for (at, path) in constraint.paths.iter().enumerate() {
                self.out.start(XS, if at == 0 { "selector" } else { "field" });
                let steps = path.iter().map(|(ns, text)| self.out.qname(&Name::new(ns.as_deref().unwrap_or(""), text)));
                let xpath: String = steps.collect();
                self.out.set("xpath", &xpath).end();
            }
            self.out.end();
        }
        self.out.end();
    }

    /// Base64 is written without its white space, which the validator cannot read.
    fn given_values(&mut self, ty: TypeId, default: &Option<String>, fixed: &Option<String>) {
        let is_base64 = self.model.text_type(ty).is_some_and(|ty| self.model.scalar(ty).builtin == "base64Binary");
        for (name, value) in [("default", default), ("fixed", fixed)] {
            let unspaced = value.as_ref().filter(|_| is_base64).map(|value| value.replace([' ', '\t', '\n', '\r'], ""));
            self.out.set_some(name, unspaced.as_deref().or(value.as_deref()));
        }
    }

    fn attribute(&mut self, attribute: &Attribute, is_global: bool) {
        let usage = if attribute.prohibited { Some("prohibited") } else { attribute.required.then_some("required") };
        self.out.start(XS, "attribute").set_some("use", usage);
        self.given_values(attribute.ty, &attribute.default, &attribute.fixed);
        if attribute.name.ns.is_empty() || attribute.name.ns == self.namespace {
            self.out.set("name", &attribute.name.local);
            self.out.set_some("form", (!is_global && !attribute.name.ns.is_empty()).then_some("qualified"));
            self.typed("type", attribute.ty, attribute.documentation.as_ref());
        } else {
            self.refer("ref", &attribute.name);
        }
        self.out.end();
    }

    /// Completes the tag just started, and ends it.
    fn wildcard(&mut self, wildcard: &Wildcard) {
        let namespace = match &wildcard.namespaces {
            Namespaces::Other(own) if own == self.namespace => "##other".to_owned(),
            Namespaces::Any | Namespaces::Other(_) => "##any".to_owned(),
            Namespaces::Only(listed) => {
                listed.iter().map(|ns| if ns.is_empty() { "##local" } else { ns }).collect::<Vec<_>>().join(" ")
            }
        };
        self.out.set("namespace", &namespace).set("processContents", wildcard.process).end();
    }
}
