//! `xs:element`, and the groups that arrange elements.

use super::Builder;
use crate::limits::DEFINITION_DEPTH;
use crate::model::index::{Site, Space};
use crate::model::{ANY, Constraint, Element, ElementId, Namespaces, Particle, Term, UNBOUNDED, Wildcard};
use crate::xml::{Name, XS, is_local_name, is_xs};

pub(super) const PARTICLES: &[&str] = &["sequence", "choice", "all", "group", "element", "any"];

impl<'t> Builder<'t> {
    pub(super) fn add_element(&mut self, element: Element) -> ElementId {
        self.model.elements.push(element);
        ElementId(self.model.elements.len() - 1)
    }

    pub(super) fn global_element(&mut self, name: Name, site: Site<'t>) -> ElementId {
        if let Some(&known) = self.model.global_elements.get(&name) {
            return known;
        }
        let element =
            Element { global: true, is_abstract: site.node.flag("abstract"), ..self.element(name.clone(), site) };
        let id = self.add_element(element);
        self.model.global_elements.insert(name, id);

        let Some(head) = site.reference("substitutionGroup").filter(|_| self.nesting < DEFINITION_DEPTH) else {
            return id;
        };
        let Some((head, head_site)) = self.find(Space::Element, &head, site) else { return id };
        self.nesting += 1;
        let head = self.global_element(head, head_site);
        self.nesting -= 1;
        let heads: Vec<_> =
            std::iter::successors(Some(head), |&head| self.model[head].head).take(DEFINITION_DEPTH).collect();
        if heads.contains(&id) || heads.len() == DEFINITION_DEPTH {
            self.warn(site, "the substitution group leads in a circle or too deep, and is ignored");
            return id;
        }
        self.model.elements[head.0].members.push(id);
        self.model.elements[id.0].head = Some(head);
        if self.model[id].ty == ANY {
            self.model.elements[id.0].ty = self.model[head].ty;
        }
        id
    }

    fn element(&mut self, mut name: Name, site: Site<'t>) -> Element {
        if !is_local_name(&name.local) {
            self.flaw(site, format!("\"{}\" cannot be an element's name", name.local));
            name.local = format!("element{}", self.model.elements.len());
        }
        let ty = match (site.child(&["complexType", "simpleType"]), site.reference("type")) {
            (Some(inline), _) => Some(self.reserve(inline)),
            (None, Some(name)) => self.type_named(&name, site),
            (None, None) => None,
        };
        let own = |attribute| site.node.tag.attribute("", attribute).map(str::to_owned);
        Element {
            documentation: site.node.documentation(),
            // SOAP encoding lets any value be null.
            nillable: site.node.flag("nillable") || self.encoded,
            block: blocked(site, &["extension", "restriction", "substitution"]),
            default: own("default").filter(|_| own("fixed").is_none()),
            fixed: own("fixed"),
            constraints: site.children().filter_map(|child| self.constraint(child)).collect(),
            ..Element::new(name, ty.unwrap_or(ANY))
        }
    }

    fn constraint(&mut self, site: Site<'t>) -> Option<Constraint> {
        self.warn_if_unsupported(site);
        let kind = Some(site.node.local()).filter(|kind| matches!(*kind, "unique" | "key" | "keyref"))?;
        let name = Name::new(site.namespace, site.node.get("name").filter(|name| is_local_name(name))?);
        let paths = site.node.all("selector").take(1).chain(site.node.all("field")).map(|path| {
            let mut pieces = Vec::new();
            let text = path.get("xpath")?.replace("child::", "").replace("attribute::", "@");
            for step in text.split_inclusive(['/', '|', '@']) {
                pieces.push(match step.trim().split_once(':') {
                    Some((prefix, rest)) => (Some(path.tag.scope.namespace(prefix)?.to_string()), rest.to_owned()),
                    None => (None, step.to_owned()),
                });
            }
            Some(pieces)
        });
        let paths = paths
            .collect::<Option<Vec<_>>>()
            .filter(|paths| paths.len() > 1 && self.constraints.insert(name.clone()))?;
        Some(Constraint { kind: kind.to_owned(), name, refer: site.reference("refer"), paths })
    }

    /// `None` if it can never occur. What is undefined becomes a wildcard.
    pub(super) fn particle(&mut self, site: Site<'t>) -> Option<Particle> {
        let count = |attribute| {
            site.node.get(attribute).map(|value| match value.parse::<u32>() {
                // Generators write the largest integer that they have when they mean no bound.
                Ok(count) if count < i32::MAX as u32 => count,
                _ => UNBOUNDED,
            })
        };
        let min = count("minOccurs").map_or(1, |min| if min == UNBOUNDED { 0 } else { min });
        let max = count("maxOccurs").unwrap_or(1);
        if max == 0 {
            return None;
        }
        if self.nesting >= DEFINITION_DEPTH {
            self.flaw(site, format!("groups nest deeper than {DEFINITION_DEPTH}"));
            return Some(Particle::anything("skip"));
        }
        self.nesting += 1;
        let term = self.term(site);
        self.nesting -= 1;
        let mut particle = term.map_or(Particle::anything("skip"), |term| Particle { min, max: max.max(min), term });
        if particle.max > 1 {
            self.put_in_order(&mut particle);
        }
        if particle.max == UNBOUNDED {
            self.lift_redundant_bounds(&mut particle);
        }
        Some(particle)
    }

    fn term(&mut self, site: Site<'t>) -> Option<Term> {
        match (site.node.local(), site.reference("ref")) {
            ("any", _) => Some(Term::Any(self.wildcard(site, Space::Element))),
            ("element", Some(name)) => {
                let found = if is_data_set(site) { None } else { self.find(Space::Element, &name, site) };
                match found {
                    Some((name, global)) => Some(Term::Element(self.global_element(name, global))),
                    None if is_data_set(site) => {
                        Some(Term::Any(Wildcard { namespaces: Namespaces::Only(vec![XS.into()]), process: "skip" }))
                    }
                    None => self.missing(site, "element", &name),
                }
            }
            ("element", None) => {
                let form = site.node.get("form").or(site.schema.get("elementFormDefault"));
                let namespace = if form == Some("qualified") { site.namespace } else { "" };
                let element = self.element(Name::new(namespace, site.node.get("name").unwrap_or("")), site);
                Some(Term::Element(self.add_element(element)))
            }
            ("group", Some(_)) => self.group(site),
            (kind, _) => {
                let sites = site.children().filter(|child| PARTICLES.contains(&child.node.local()));
                let mut children: Vec<_> = sites.filter_map(|child| self.particle(child)).collect();
                children.iter_mut().for_each(|child| self.put_in_order(child));
                if site.children().any(is_data_set) {
                    self.warn(site, "a .NET DataSet brings its own schema, so its content is not checked");
                    children.iter_mut().filter(|child| matches!(child.term, Term::Any(_))).for_each(|any| {
                        *any = Particle { max: any.max, ..Particle::anything("skip") };
                    });
                }
                // .NET writes a lone `<xs:any/>` for a parameter that takes any XML, and never declares what comes.
                if let [Particle { term: Term::Any(wildcard), .. }] = &mut children[..]
                    && site.child(&["any"]).is_some_and(|any| any.node.get("processContents").is_none())
                {
                    wildcard.process = "lax";
                    self.warn(site, "a lone xs:any is taken as lax: an element that no schema declares is not checked");
                }
                let is_plain = children.iter().all(|child| matches!(child.term, Term::Element(_)));
                Some(match kind {
                    "choice" if !children.is_empty() => Term::Choice(children),
                    "all" if is_plain && !children.is_empty() => Term::All(children),
                    _ => Term::Sequence(children),
                })
            }
        }
    }

    fn missing(&mut self, site: Site<'_>, what: &str, name: &Name) -> Option<Term> {
        self.flaw(site, self.undefined(what, name));
        None
    }

    fn group(&mut self, site: Site<'t>) -> Option<Term> {
        let wanted = site.base("ref")?;
        let Some((name, definition)) = self.find(Space::Group, &wanted, site) else {
            return self.missing(site, "group", &wanted);
        };
        match self.groups.get(&name) {
            Some(&Some(known)) => return Some(Term::Group(known)),
            Some(None) => {
                self.flaw(site, format!("the group {name} contains itself"));
                return None;
            }
            None => self.groups.insert(name.clone(), None),
        };
        let term = definition.child(&PARTICLES[..3]).and_then(|content| self.term(content));
        let mut particle = Particle::once(term.unwrap_or(Term::Sequence(Vec::new())));
        if let Some(why) = self.measure(&particle).excess() {
            self.flaw(definition, why);
            particle = Particle::once(Term::Sequence(vec![Particle::anything("skip")]));
        }
        let id = self.model.groups.len();
        let local = if is_local_name(&name.local) { name.local.clone() } else { format!("Group{id}") };
        self.group_measures.push(self.measure(&particle));
        self.model.groups.push((Name::new(&name.ns, &local), particle));
        self.groups.insert(name, Some(id));
        Some(Term::Group(id))
    }

    /// Makes a sequence of an `xs:all` that stands where XML Schema allows none.
    pub(super) fn put_in_order(&mut self, particle: &mut Particle) {
        let term = match &mut particle.term {
            Term::Group(group) => &mut self.model.groups[*group].1.term,
            term => term,
        };
        if let Term::All(children) = term {
            *term = Term::Sequence(std::mem::take(children));
        }
    }
}

/// .NET describes a DataSet as `<xs:element ref="xs:schema"/><xs:any/>`.
fn is_data_set(site: Site<'_>) -> bool {
    site.reference("ref").is_some_and(|name| is_xs(&name.ns) && name.local == "schema")
}

/// The declaration's `block`, or its schema's default, keeping only what applies to it.
pub(super) fn blocked(site: Site<'_>, applicable: &[&str]) -> Option<String> {
    let stated = site.node.get("block").or(site.schema.get("blockDefault"))?;
    let kept: Vec<_> = applicable.iter().copied().filter(|how| stated.contains(how) || stated == "#all").collect();
    Some(kept.join(" ")).filter(|kept| !kept.is_empty())
}
