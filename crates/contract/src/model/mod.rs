//! What one operation's schemas mean, with their flaws mended and all that it cannot reach left out.
//!
//! Everything else is made from this: the schemas that are served and compiled, the JSON form, samples and types.

mod build;
mod index;
mod layout;
mod pattern;
mod scalar;
pub(crate) mod xsd;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

pub(crate) use self::build::{Built, build, survey};
pub(crate) use self::index::Index;
pub(crate) use self::layout::{Field, Layout};
pub(crate) use self::pattern::{Pattern, ranges};
pub(crate) use self::scalar::{Form, Scalar, builtin};
use crate::wsdl::Content;
use crate::xml::{Name, XS};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TypeId(pub usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ElementId(pub usize);

/// `xs:anyType`, which also stands in for whatever is undefined.
pub(crate) const ANY: TypeId = TypeId(0);
pub(crate) const ANY_SIMPLE: TypeId = TypeId(1);
pub(crate) const UNBOUNDED: u32 = u32::MAX;

#[derive(Debug, Default)]
pub(crate) struct Model {
    pub types: Vec<Type>,
    pub elements: Vec<Element>,
    pub groups: Vec<(Name, Particle)>,
    pub named_types: BTreeMap<Name, TypeId>,
    pub types_by_local_name: HashMap<String, Vec<TypeId>>,
    pub global_elements: BTreeMap<Name, ElementId>,
    pub global_attributes: BTreeMap<Name, Attribute>,
    /// Types from here on serve only to check an `xsi:type`, and are left out of the WSDL that is served.
    pub served_types: usize,
    /// Whether any value is a `QName`, and so depends on the prefixes in scope.
    pub has_qnames: bool,
}

/// What a SOAP body holds.
#[derive(Debug)]
pub(crate) struct Body {
    pub elements: Vec<ElementId>,
    /// A type whose content is those elements. It is in no schema.
    pub ty: TypeId,
    /// Whether it is written in SOAP encoding.
    pub encoded: bool,
    /// Whether it is read as SOAP encoding, as is also a literal message with encoded arrays.
    pub decoded: bool,
    pub wrapper: Option<Name>,
    /// The parts and headers for a WSDL, naming only what the model defines.
    pub parts: Vec<(String, Content)>,
    pub headers: Vec<(String, Content)>,
}

#[derive(Debug)]
pub(crate) struct Type {
    pub name: Option<Name>,
    /// The namespace of the schema that defines it.
    pub home: String,
    pub documentation: Option<String>,
    pub kind: Kind,
    /// The named types that derive directly from it.
    pub derived: Vec<TypeId>,
    layout: OnceLock<Layout>,
    scalar: OnceLock<Scalar>,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Any,
    Builtin(&'static str),
    Restriction(TypeId, Facets),
    List(TypeId),
    Union(Vec<TypeId>),
    Complex(Box<Complex>),
}

#[derive(Debug, Default)]
pub(crate) struct Facets {
    pub enumeration: Vec<String>,
    pub pattern: Option<Arc<Pattern>>,
    /// The others, by their name in XML Schema.
    pub bounds: BTreeMap<&'static str, String>,
}

/// What a complex type adds to its base. [`Layout`] has the sum.
#[derive(Debug, Default)]
pub(crate) struct Complex {
    pub base: Option<TypeId>,
    pub extends: bool,
    pub is_abstract: bool,
    pub block: Option<String>,
    pub mixed: bool,
    pub content: Option<Particle>,
    /// The type of its text, if it has simple content.
    pub text: Option<TypeId>,
    pub attributes: Vec<Attribute>,
    pub any_attribute: Option<Wildcard>,
    /// The type of its items, if it is a SOAP-encoded array.
    pub array: Option<TypeId>,
}

#[derive(Debug, Clone)]
pub(crate) struct Particle {
    pub min: u32,
    pub max: u32,
    pub term: Term,
}

#[derive(Debug, Clone)]
pub(crate) enum Term {
    Element(ElementId),
    Any(Wildcard),
    Sequence(Vec<Particle>),
    Choice(Vec<Particle>),
    All(Vec<Particle>),
    /// An index into [`Model::groups`]. A [`Layout`] has none.
    Group(usize),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Wildcard {
    pub namespaces: Namespaces,
    /// `strict`, `lax` or `skip`.
    pub process: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Namespaces {
    Any,
    Other(String),
    Only(Vec<String>),
}

#[derive(Debug)]
pub(crate) struct Element {
    pub name: Name,
    pub ty: TypeId,
    pub documentation: Option<String>,
    pub global: bool,
    pub nillable: bool,
    pub is_abstract: bool,
    pub block: Option<String>,
    pub default: Option<String>,
    pub fixed: Option<String>,
    /// The element that it may stand in for, and those that may directly stand in for it.
    pub head: Option<ElementId>,
    pub members: Vec<ElementId>,
    pub constraints: Vec<Constraint>,
}

#[derive(Debug, Clone)]
pub(crate) struct Attribute {
    pub name: Name,
    pub ty: TypeId,
    pub documentation: Option<String>,
    pub required: bool,
    pub prohibited: bool,
    pub default: Option<String>,
    pub fixed: Option<String>,
}

/// An `xs:unique`, `xs:key` or `xs:keyref`.
#[derive(Debug)]
pub(crate) struct Constraint {
    pub kind: String,
    pub name: Name,
    pub refer: Option<Name>,
    /// The selector and then the fields, each split into text and the namespaces that its prefixes stand for.
    pub paths: Vec<Vec<(Option<String>, String)>>,
}

impl Type {
    fn new(name: Option<Name>, home: &str, kind: Kind) -> Self {
        let (layout, scalar) = Default::default();
        Self { name, home: home.to_owned(), documentation: None, kind, derived: Vec::new(), layout, scalar }
    }
}

impl Element {
    fn new(name: Name, ty: TypeId) -> Self {
        Self {
            name,
            ty,
            documentation: None,
            global: false,
            nillable: false,
            is_abstract: false,
            block: None,
            default: None,
            fixed: None,
            head: None,
            members: Vec::new(),
            constraints: Vec::new(),
        }
    }
}

impl Particle {
    pub(crate) fn once(term: Term) -> Self {
        Self { min: 1, max: 1, term }
    }

    /// Any elements at all, or none.
    fn anything(process: &'static str) -> Self {
        Self { min: 0, max: UNBOUNDED, term: Term::Any(Wildcard { namespaces: Namespaces::Any, process }) }
    }

    pub(crate) fn children(&self) -> &[Particle] {
        match &self.term {
            Term::Sequence(children) | Term::Choice(children) | Term::All(children) => children,
            _ => &[],
        }
    }

    /// Whether it can match no elements. Groups must have been written out.
    pub(crate) fn is_optional(&self) -> bool {
        self.min == 0
            || match &self.term {
                Term::Sequence(children) | Term::All(children) => children.iter().all(Self::is_optional),
                Term::Choice(children) => children.iter().any(Self::is_optional),
                _ => false,
            }
    }
}

impl Wildcard {
    pub(crate) fn admits(&self, namespace: &str) -> bool {
        match &self.namespaces {
            Namespaces::Any => true,
            Namespaces::Other(own) => !namespace.is_empty() && namespace != own,
            Namespaces::Only(listed) => listed.iter().any(|listed| listed == namespace),
        }
    }
}

impl std::ops::Index<TypeId> for Model {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.types[id.0]
    }
}

impl std::ops::Index<ElementId> for Model {
    type Output = Element;

    fn index(&self, id: ElementId) -> &Element {
        &self.elements[id.0]
    }
}

impl Model {
    pub(crate) fn type_ids(&self) -> impl Iterator<Item = TypeId> + use<> {
        (0..self.types.len()).map(TypeId)
    }

    /// The type that an `xsi:type` names.
    pub(crate) fn type_named(&self, name: &Name) -> Option<TypeId> {
        self.named_types.get(name).or_else(|| self.named_types.get(&Name::new(XS, builtin(name)?))).copied()
    }

    pub(crate) fn complex(&self, ty: TypeId) -> Option<&Complex> {
        match &self[ty].kind {
            Kind::Complex(complex) => Some(complex),
            _ => None,
        }
    }

    pub(crate) fn is_simple(&self, ty: TypeId) -> bool {
        !matches!(self[ty].kind, Kind::Any | Kind::Complex(_))
    }

    pub(crate) fn is_abstract(&self, ty: TypeId) -> bool {
        self.complex(ty).is_some_and(|complex| complex.is_abstract)
    }

    pub(crate) fn is_mixed(&self, ty: TypeId) -> bool {
        self.complex(ty).is_some_and(|complex| {
            complex.mixed || (complex.extends && complex.base.is_some_and(|base| self.is_mixed(base)))
        })
    }

    /// The simple type of the text that an element of this type holds, if it holds only text.
    pub(crate) fn text_type(&self, ty: TypeId) -> Option<TypeId> {
        if self.is_simple(ty) { Some(ty) } else { self.complex(ty)?.text }
    }

    pub(crate) fn array_item(&self, ty: TypeId) -> Option<TypeId> {
        self.lineage(ty).find_map(|ty| self.complex(ty)?.array)
    }

    pub(crate) fn base(&self, ty: TypeId) -> Option<TypeId> {
        match &self[ty].kind {
            Kind::Restriction(base, _) => Some(*base),
            Kind::Complex(complex) => complex.base,
            _ => None,
        }
    }

    /// The type, its base, and so on.
    pub(crate) fn lineage(&self, ty: TypeId) -> impl Iterator<Item = TypeId> {
        std::iter::successors(Some(ty), |&ty| self.base(ty))
    }

    pub(crate) fn derives(&self, ty: TypeId, from: TypeId) -> bool {
        self.lineage(ty).any(|base| base == from)
    }

    /// The complex types that an `xsi:type` may put in this one's place.
    pub(crate) fn subtypes(&self, ty: TypeId) -> Vec<TypeId> {
        let mut found = if self.complex(ty).is_some() { self[ty].derived.clone() } else { Vec::new() };
        let mut at = 0;
        while let Some(&next) = found.get(at) {
            found.extend(&self[next].derived);
            at += 1;
        }
        found.retain(|&subtype| !self.is_abstract(subtype));
        found
    }

    /// The elements that may appear where this one is declared: itself and its substitutes, unless abstract.
    pub(crate) fn substitutes(&self, element: ElementId) -> Vec<ElementId> {
        let mut found = vec![element];
        let blocked =
            self[element].block.as_ref().is_some_and(|block| block.contains("subst") || block.contains("#all"));
        let mut at = 0;
        while let Some(&next) = found.get(at).filter(|_| !blocked) {
            found.extend(&self[next].members);
            at += 1;
        }
        found.retain(|&substitute| !self[substitute].is_abstract);
        found
    }

    /// Whether its messages can be written under a default namespace, where no value can name what has none.
    pub(crate) fn suits_default_namespace(&self, body: &Body) -> bool {
        let has_bare_type = self.named_types.keys().next().is_some_and(|name| name.ns.is_empty());
        !(has_bare_type || self.has_qnames || body.encoded || body.wrapper.is_some())
    }
}
