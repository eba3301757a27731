//! Every top-level definition in a contract's schemas, by name.
//!
//! Imports say only which files to read. A name is found wherever it is defined, so a namespace that is used
//! without an import, imported under the wrong name, or spread over several schemas does no harm.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::LazyLock;

use crate::bundle::{Document, is_import};
use crate::error::Warnings;
use crate::xml::{Name, Node, XML, is_soap_encoding, is_xs};

static SUPPLIED: LazyLock<Option<Node<'static>>> = LazyLock::new(|| Node::parse(include_str!("supplied.xml")).ok());

/// Names in different spaces do not clash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Space {
    Type,
    Element,
    Group,
    Attribute,
    AttributeGroup,
}

/// An element of a schema, with what it takes to read it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Site<'t> {
    pub node: &'t Node<'t>,
    pub schema: &'t Node<'t>,
    /// `None` for a definition that we supply.
    pub document: Option<&'t Document<'t>>,
    /// The schema's target namespace or, if it has none, that of the schema that includes it.
    pub namespace: &'t str,
    /// Inside `xs:redefine`, the name being redefined.
    pub redefines: Option<&'t str>,
}

impl<'t> Site<'t> {
    pub(super) fn with(self, node: &'t Node<'t>) -> Self {
        Self { node, ..self }
    }

    pub(super) fn children(self) -> impl Iterator<Item = Self> {
        self.node.children.iter().map(move |node| self.with(node))
    }

    pub(super) fn child(self, names: &[&str]) -> Option<Self> {
        self.children().find(|child| names.contains(&child.node.local()))
    }

    pub(super) fn reference(self, attribute: &str) -> Option<Name> {
        self.node.get(attribute).filter(|value| !value.is_empty()).map(|value| self.resolve(value))
    }

    /// Like [`reference`](Self::reference), but a redefinition that names itself means the original.
    pub(super) fn base(self, attribute: &str) -> Option<Name> {
        let name = self.reference(attribute)?;
        Some(if self.redefines.is_some_and(|own| name.is(self.namespace, own)) { original(&name) } else { name })
    }

    pub(super) fn resolve(self, value: &str) -> Name {
        let undeclared = || Name::new("", value.rsplit(':').next().unwrap_or(value));
        let name = self.node.tag.scope.resolve(value).unwrap_or_else(undeclared);
        let adopted = name.ns.is_empty() && self.schema.get("targetNamespace").is_none();
        if adopted { Name::new(self.namespace, &name.local) } else { name }
    }

    pub(super) fn place(self) -> String {
        self.document.map_or("a built-in schema".to_owned(), |document| document.place(self.node))
    }
}

fn original(name: &Name) -> Name {
    Name::new(&name.ns, &format!("{}.original", name.local))
}

#[derive(Debug, Default)]
pub(crate) struct Index<'t> {
    pub(super) definitions: BTreeMap<(Space, Name), Site<'t>>,
    pub(super) namespaces: HashSet<&'t str>,
    by_local_name: HashMap<(Space, &'t str), Vec<Name>>,
    /// For a type, those that derive from it; for an element, those that may stand in for it.
    pub(super) dependants: HashMap<(Space, Name), Vec<Name>>,
    /// The namespace of each file that could not be read, and what to do about it.
    pub(super) unread: Vec<(&'t str, String)>,
    pub(crate) warnings: Warnings,
}

impl<'t> Index<'t> {
    pub(crate) fn new(documents: &'t [Document<'t>]) -> Self {
        let mut index = Self::default();
        let mut queue = VecDeque::new();
        let site = |document, node: &'t Node<'t>, adopted: &'t str| {
            let namespace = node.get("targetNamespace").filter(|ns| !ns.is_empty()).unwrap_or(adopted);
            Site { node, schema: node, document, namespace, redefines: None }
        };
        for (at, document) in documents.iter().enumerate() {
            let root = &document.root;
            if root.local() != "schema" {
                let holders = || [root].into_iter().chain(root.all("types"));
                let inline = holders().flat_map(|holder| holder.all("schema"));
                // WSDL's own elements go through the queue too, for the schemas that they import.
                queue.extend(inline.chain(holders()).map(|node| site(Some(document), node, "")));
            } else if at == 0 {
                queue.push_back(site(Some(document), root, ""));
            }
        }
        let mut seen = HashSet::new();
        while let Some(schema) = queue.pop_front() {
            if !seen.insert((std::ptr::from_ref(schema.node), schema.namespace)) {
                continue;
            }
            for child in schema.children().filter(|child| is_import(child.node)) {
                let is_include = child.node.local() != "import";
                let namespace = if is_include { schema.namespace } else { child.node.get("namespace").unwrap_or("") };
                match schema.document.and_then(|document| document.follow(child.node)) {
                    Some(Ok(file)) => {
                        let found = documents.get(file).filter(|found| found.root.local() == "schema");
                        queue.extend(
                            found.map(|found| site(Some(found), &found.root, if is_include { namespace } else { "" })),
                        );
                    }
                    Some(Err(advice)) => {
                        index.warnings.add(|| format!("{}: {advice}", child.place()));
                        index.unread.push((namespace, advice));
                    }
                    None => {}
                }
                child.children().for_each(|new| index.define(Site { redefines: new.node.get("name"), ..new }));
            }
            let is_known = schema.namespace == XML || is_xs(schema.namespace) || is_soap_encoding(schema.namespace);
            if schema.node.local() == "schema" && !is_known {
                schema.children().for_each(|child| index.define(child));
            }
        }
        for schema in SUPPLIED.iter().flat_map(|types| &types.children) {
            site(None, schema, "").children().for_each(|child| index.define(child));
        }
        index
    }

    fn define(&mut self, site: Site<'t>) {
        let space = match site.node.local() {
            "complexType" | "simpleType" => Space::Type,
            "element" => Space::Element,
            "group" => Space::Group,
            "attribute" => Space::Attribute,
            "attributeGroup" => Space::AttributeGroup,
            _ => return,
        };
        let Some(local) = site.node.get("name") else { return };
        let mut name = Name::new(site.namespace, local);
        match self.definitions.get(&(space, name.clone())) {
            Some(first) if first.redefines.is_some() => name = original(&name),
            Some(_) if site.document.is_none() => return,
            Some(first) => {
                let what = site.node.local();
                let again = || {
                    format!(
                        "{}: the {what} {local} is defined again; the one at {} is used",
                        site.place(),
                        first.place()
                    )
                };
                return self.warnings.add(again);
            }
            None if site.document.is_some() => self.by_local_name.entry((space, local)).or_default().push(name.clone()),
            None => {}
        }
        let derivation =
            site.child(&["complexContent", "simpleContent"]).unwrap_or(site).child(&["extension", "restriction"]);
        if let Some(base) = site.reference("substitutionGroup").or_else(|| derivation?.base("base")) {
            self.dependants.entry((space, base)).or_default().push(name.clone());
        }
        self.namespaces.insert(site.namespace);
        self.definitions.insert((space, name), site);
    }

    pub(super) fn get(&self, space: Space, name: &Name) -> Option<Site<'t>> {
        self.definitions.get(&(space, name.clone())).copied()
    }

    /// The one definition that has this local name, unless a missing file may hold the one that was meant.
    pub(super) fn namesake(&self, space: Space, name: &Name) -> Option<Name> {
        match &self.by_local_name.get(&(space, name.local.as_str()))?[..] {
            [only] if self.unread.iter().all(|(namespace, _)| *namespace != name.ns) => Some(only.clone()),
            _ => None,
        }
    }

    pub(crate) fn element_names(&self) -> impl Iterator<Item = &Name> {
        self.definitions.keys().filter(|(space, _)| *space == Space::Element).map(|(_, name)| name)
    }
}
