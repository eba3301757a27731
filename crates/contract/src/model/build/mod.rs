//! Builds an operation's [`Model`] by following references from its messages.
//!
//! What the input message needs is built first, and a flaw there makes the operation uncheckable. Then comes what a
//! message may also use (derived types, substitutes, whatever a wildcard admits), where a flaw is only a warning.

mod attribute;
mod body;
mod complex;
mod element;
mod measure;
mod simple;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use self::measure::Measure;
use super::index::{Index, Site, Space};
use super::scalar::{BUILTINS, builtin};
use super::{ANY, ANY_SIMPLE, Body, ElementId, Form, Kind, Model, Namespaces, Pattern, Type, TypeId, Wildcard};
use crate::bundle::Document;
use crate::error::Warnings;
use crate::limits::DEFINITION_DEPTH;
use crate::wsdl::Operation;
use crate::xml::{Name, XML, XS, is_local_name, is_soap_encoding};

#[derive(Debug)]
pub(crate) struct Built {
    pub model: Model,
    pub input: Body,
    pub output: Option<Body>,
    /// Why the input cannot be checked. Empty if it can.
    pub flaws: Vec<String>,
    pub warnings: Vec<String>,
}

pub(crate) fn build<'t>(documents: &'t [Document<'t>], operation: &Operation) -> Built {
    let index = Index::new(documents);
    let mut builder = Builder::new(&index, documents, operation.encoded);
    let input = builder.body(&operation.input);
    builder.essential = false;
    let output = operation.output.as_ref().map(|output| builder.body(output));
    builder.widen();
    let Builder { mut model, flaws, warnings, .. } = builder;
    link(&mut model);
    Built { model, input, output, flaws: flaws.0, warnings: warnings.0 }
}

/// What is undefined or tolerated in the messages of any of the operations, found in one pass over their types.
pub(crate) fn survey<'t>(documents: &'t [Document<'t>], operations: &[Operation]) -> Vec<String> {
    let index = Index::new(documents);
    let mut builder = Builder::new(&index, documents, false);
    for payload in operations.iter().flat_map(|operation| [&operation.input].into_iter().chain(&operation.output)) {
        builder.body(payload);
    }
    [builder.flaws.0, builder.warnings.0].concat()
}

struct Builder<'t> {
    index: &'t Index<'t>,
    documents: &'t [Document<'t>],
    encoded: bool,
    model: Model,
    /// Types that have an id but no content yet. Putting them off lets types refer to each other in circles.
    unbuilt: BTreeMap<TypeId, Site<'t>>,
    building: Vec<TypeId>,
    /// The length of each type's chain of bases, and the particles that it has with them.
    extents: HashMap<TypeId, (usize, u64)>,
    /// `None` while a group is being built.
    groups: HashMap<Name, Option<usize>>,
    group_measures: Vec<Measure>,
    nesting: usize,
    /// `soapenc:Array` and its item, once something uses them.
    any_array: Option<(TypeId, ElementId)>,
    constraints: HashSet<Name>,
    patterns: HashMap<Vec<String>, Result<Arc<Pattern>, &'static str>>,
    /// Wildcards whose matches have yet to be brought in.
    wildcards: Vec<(Space, Wildcard)>,
    essential: bool,
    flaws: Warnings,
    warnings: Warnings,
}

impl<'t> Builder<'t> {
    fn new(index: &'t Index<'t>, documents: &'t [Document<'t>], encoded: bool) -> Self {
        let mut model = Model::default();
        for &builtin in BUILTINS {
            let name = Name::new(XS, builtin);
            model.named_types.insert(name.clone(), TypeId(model.types.len()));
            model.types.push(Type::new(
                Some(name),
                XS,
                if builtin == "anyType" { Kind::Any } else { Kind::Builtin(builtin) },
            ));
        }
        Self {
            index,
            documents,
            encoded,
            model,
            unbuilt: BTreeMap::new(),
            building: Vec::new(),
            extents: HashMap::new(),
            groups: HashMap::new(),
            group_measures: Vec::new(),
            nesting: 0,
            any_array: None,
            constraints: HashSet::new(),
            patterns: HashMap::new(),
            wildcards: Vec::new(),
            essential: true,
            flaws: Warnings::default(),
            warnings: Warnings::default(),
        }
    }

    fn warn(&mut self, at: Site<'_>, remark: impl AsRef<str>) {
        self.warnings.add(|| format!("{}: {}", at.place(), remark.as_ref()));
    }

    fn flaw(&mut self, at: Site<'_>, remark: impl AsRef<str>) {
        self.report(|| format!("{}: {}", at.place(), remark.as_ref()));
    }

    fn report(&mut self, flaw: impl FnOnce() -> String) {
        if self.essential {
            self.flaws.add(flaw);
        } else {
            self.warnings.add(|| format!("{} (that part is not checked)", flaw()));
        }
    }

    fn undefined(&self, what: &str, name: &Name) -> String {
        let unread = &self.index.unread;
        let advice = match unread.iter().find(|(namespace, _)| *namespace == name.ns).or(unread.first()) {
            Some((_, advice)) => format!(", and {advice}"),
            None if name.ns == XS || self.index.namespaces.contains(&*name.ns) => String::new(),
            None => format!(": import its schema, or supply it with --location {}=FILE", name.ns),
        };
        format!("the {what} {name} is not defined{advice}")
    }

    /// A definition by its name or, with a warning, by its local name alone.
    fn find(&mut self, space: Space, name: &Name, at: Site<'_>) -> Option<(Name, Site<'t>)> {
        if let Some(site) = self.index.get(space, name) {
            return Some((name.clone(), site));
        }
        let namesake = self.index.namesake(space, name)?;
        self.warn(at, format!("{name} is not defined; {namesake} is used for it"));
        self.index.get(space, &namesake).map(|site| (namesake, site))
    }

    fn find_type(&mut self, name: &Name, at: Site<'_>) -> Option<TypeId> {
        if let Some(&known) = self.model.named_types.get(name) {
            return Some(known);
        }
        if is_soap_encoding(&name.ns) && name.local.eq_ignore_ascii_case("array") {
            return Some(self.any_array());
        }
        if let Some(known) = self.model.type_named(name).filter(|_| builtin(name) == Some(&name.local)) {
            return Some(known);
        }
        if let Some((name, site)) = self.find(Space::Type, name, at) {
            return Some(self.named_type(name, site));
        }
        if name.local.eq_ignore_ascii_case("array") {
            return Some(self.any_array());
        }
        let is_unread = self.index.unread.iter().any(|(namespace, _)| *namespace == name.ns);
        let meant = builtin(&Name::new(XS, &name.local)).filter(|_| !is_unread)?;
        if !is_soap_encoding(&name.ns) {
            self.warn(at, format!("{name} is not defined; xs:{meant} is used for it"));
        }
        self.model.type_named(&Name::new(XS, meant))
    }

    fn type_named(&mut self, name: &Name, at: Site<'_>) -> Option<TypeId> {
        let found = self.find_type(name, at);
        if found.is_none() {
            self.flaw(at, self.undefined("type", name));
        }
        found
    }

    fn named_type(&mut self, name: Name, site: Site<'t>) -> TypeId {
        if let Some(&known) = self.model.named_types.get(&name) {
            return known;
        }
        let id = self.reserve(site);
        // Some generators name types as their language does: `string[]`.
        let local = if is_local_name(&name.local) { name.local.clone() } else { format!("Type{}", id.0) };
        self.model.types[id.0].name = Some(Name::new(&name.ns, &local));
        self.model.named_types.insert(name, id);
        id
    }

    fn reserve(&mut self, site: Site<'t>) -> TypeId {
        let id = self.add_type(site.namespace, Kind::Any);
        self.model.types[id.0].documentation = site.node.documentation();
        self.unbuilt.insert(id, site);
        id
    }

    fn add_type(&mut self, home: &str, kind: Kind) -> TypeId {
        self.model.types.push(Type::new(None, home, kind));
        TypeId(self.model.types.len() - 1)
    }

    fn complete(&mut self, id: TypeId) {
        if let Some(site) = self.unbuilt.remove(&id) {
            self.building.push(id);
            let kind = if site.node.local() == "simpleType" { self.simple_type(site) } else { self.complex_type(site) };
            self.model.types[id.0].kind = kind;
            self.building.pop();
        }
    }

    fn complete_all(&mut self) {
        while let Some(&id) = self.unbuilt.keys().next() {
            self.complete(id);
        }
    }

    /// Completes a type that the one being built is made from. `None` if that leads in a circle or too deep.
    fn ingredient(&mut self, id: TypeId, at: Site<'_>) -> Option<TypeId> {
        if self.building.len() < DEFINITION_DEPTH {
            self.complete(id);
        }
        let depth = self.extents.get(&id).map_or(0, |extent| extent.0) + 1;
        if self.building.contains(&id) || self.unbuilt.contains_key(&id) || depth > DEFINITION_DEPTH {
            self.flaw(at, format!("the type derives from itself, or through more than {DEFINITION_DEPTH} others"));
            return None;
        }
        if let Some(&dependant) = self.building.last() {
            let extent = self.extents.entry(dependant).or_default();
            extent.0 = extent.0.max(depth);
        }
        Some(id)
    }

    /// Brings in what a message may use although nothing refers to it.
    fn widen(&mut self) {
        let index = self.index;
        let defined = || index.definitions.iter().filter(|((_, name), site)| site.document.is_some() || name.ns == XML);
        let dependants = |space, name: &Name| index.dependants.get(&(space, name.clone())).into_iter().flatten();
        let (mut elements, mut declared, mut opened) = (0, HashSet::new(), Vec::new());
        loop {
            self.complete_all();
            if let Some(element) = self.model.elements.get(elements) {
                let id = ElementId(elements);
                elements += 1;
                let members: Vec<_> = dependants(Space::Element, &element.name).filter(|_| element.global).collect();
                let ty = element.ty;
                let mut bases: Vec<_> = self.model[ty].name.iter().filter(|name| name.ns != XS).cloned().collect();
                // Every array derives from the one whose items are anything, which alone must not open the model.
                let is_open =
                    self.any_array.map_or(ty == ANY, |(array, item)| ty == array || (ty == ANY && id != item));
                if is_open {
                    self.wildcards.push((Space::Element, Wildcard { namespaces: Namespaces::Any, process: "lax" }));
                }
                members.into_iter().for_each(|member| self.include(Space::Element, member));
                while let Some(base) = bases.pop() {
                    for derived in
                        declared.insert(base.clone()).then(|| dependants(Space::Type, &base)).into_iter().flatten()
                    {
                        self.include(Space::Type, derived);
                        bases.push(derived.clone());
                    }
                }
            } else if let Some(next) = self.wildcards.pop() {
                let (wanted, wildcard) = &next;
                if wildcard.process == "skip" || opened.contains(&next) {
                    continue;
                }
                for ((space, name), _) in
                    defined().filter(|((_, name), _)| name.ns != XML || wildcard.process == "strict")
                {
                    // An element that a wildcard admits may name any type in its `xsi:type`.
                    if (space == wanted && wildcard.admits(&name.ns))
                        || (*space, *wanted) == (Space::Type, Space::Element)
                    {
                        self.include(*space, name);
                    }
                }
                opened.push(next);
            } else {
                break;
            }
        }
        // An element of a built-in type may name any simple type in its `xsi:type`. That is too rare to warn about.
        self.model.served_types = self.model.types.len();
        let warnings = std::mem::take(&mut self.warnings);
        for ((space, name), _) in defined().filter(|(_, site)| site.node.local() == "simpleType") {
            self.include(*space, name);
        }
        self.complete_all();
        self.warnings = warnings;
    }

    fn include(&mut self, space: Space, name: &Name) {
        let Some(site) = self.index.get(space, name) else { return };
        match space {
            Space::Type => _ = self.named_type(name.clone(), site),
            Space::Element => _ = self.global_element(name.clone(), site),
            _ => _ = self.global_attribute(name.clone(), site),
        }
    }
}

/// Fills in what can be known only when everything is built.
fn link(model: &mut Model) {
    for id in model.type_ids() {
        let Some(name) = model[id].name.clone() else { continue };
        model.types_by_local_name.entry(name.local).or_default().push(id);
        if let Some(base) = model.base(id) {
            model.types[base.0].derived.push(id);
        }
    }
    let attributes = model.type_ids().filter_map(|id| model.complex(id)).flat_map(|complex| &complex.attributes);
    let used = model.elements.iter().map(|element| element.ty).chain(attributes.map(|attribute| attribute.ty));
    let is_qname = |ty: TypeId| model.scalar(ty).form == Form::QName;
    let has_qnames = (used.map(|ty| model.text_type(ty).unwrap_or(ANY_SIMPLE)))
        .any(|ty| is_qname(ty) || model.scalar(ty).members.iter().any(|&member| is_qname(member)));
    model.has_qnames = has_qnames;
    let keys: HashSet<_> =
        model.elements.iter().flat_map(|element| &element.constraints).map(|key| key.name.clone()).collect();
    for element in &mut model.elements {
        element.constraints.retain(|constraint| constraint.refer.as_ref().is_none_or(|key| keys.contains(key)));
    }
}
