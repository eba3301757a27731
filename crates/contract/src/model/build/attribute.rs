//! `xs:attribute`, `xs:attributeGroup` and wildcards.

use std::collections::HashSet;

use super::Builder;
use crate::model::index::{Site, Space};
use crate::model::{ANY_SIMPLE, Attribute, Complex, Namespaces, Wildcard};
use crate::xml::{Name, XSI, is_local_name, is_soap_encoding};

impl<'t> Builder<'t> {
    /// Adds the attributes that `holder` declares, itself or through groups.
    pub(super) fn attributes(&mut self, holder: Site<'t>, complex: &mut Complex) {
        let mut groups = HashSet::new();
        let mut rest: Vec<_> = holder.node.children.iter().rev().map(|node| holder.with(node)).collect();
        while let Some(site) = rest.pop() {
            match (site.node.local(), site.base("ref")) {
                (_, Some(name)) if is_soap_encoding(&name.ns) || name.ns == XSI => {}
                ("attribute", _) => {
                    let new = |found: &Attribute| complex.attributes.iter().all(|earlier| earlier.name != found.name);
                    let found = self.attribute(site).filter(new);
                    complex.attributes.extend(found);
                }
                ("anyAttribute", _) => complex.any_attribute = Some(self.wildcard(site, Space::Attribute)),
                ("attributeGroup", Some(name)) => match self.find(Space::AttributeGroup, &name, site) {
                    Some((name, group)) if groups.insert(name.clone()) => {
                        rest.extend(group.node.children.iter().rev().map(|node| group.with(node)));
                    }
                    Some(_) => {}
                    None => {
                        self.warn(
                            site,
                            format!("{}; any attribute is allowed", self.undefined("attribute group", &name)),
                        );
                        complex.any_attribute = Some(Wildcard { namespaces: Namespaces::Any, process: "skip" });
                    }
                },
                _ => self.warn_if_unsupported(site),
            }
        }
        // A schema can declare another namespace's attribute only by referring to it.
        for foreign in complex.attributes.iter().filter(|found| !["", holder.namespace].contains(&&*found.name.ns)) {
            let plain =
                || Attribute { required: false, prohibited: false, default: None, fixed: None, ..foreign.clone() };
            self.model.global_attributes.entry(foreign.name.clone()).or_insert_with(plain);
        }
    }

    fn attribute(&mut self, site: Site<'t>) -> Option<Attribute> {
        let declared = match site.reference("ref") {
            Some(name) => match self.find(Space::Attribute, &name, site) {
                Some((name, global)) => self.global_attribute(name, global),
                None => {
                    self.warn(site, format!("{}; its value is not checked", self.undefined("attribute", &name)));
                    Attribute { ty: ANY_SIMPLE, ..self.declaration(name, site) }
                }
            },
            None => {
                let form = site.node.get("form").or(site.schema.get("attributeFormDefault"));
                let namespace = if form == Some("qualified") { site.namespace } else { "" };
                self.declaration(Name::new(namespace, site.node.get("name")?), site)
            }
        };
        let own = |attribute| site.node.tag.attribute("", attribute).map(str::to_owned);
        let (required, prohibited) =
            (site.node.get("use") == Some("required"), site.node.get("use") == Some("prohibited"));
        let fixed = own("fixed").or(declared.fixed);
        let default = own("default").or(declared.default).filter(|_| fixed.is_none() && !required && !prohibited);
        let is_usable = is_local_name(&declared.name.local) && declared.name.local != "xmlns";
        is_usable.then_some(Attribute { required, prohibited, default, fixed, ..declared })
    }

    pub(super) fn global_attribute(&mut self, name: Name, site: Site<'t>) -> Attribute {
        if let Some(known) = self.model.global_attributes.get(&name) {
            return known.clone();
        }
        let attribute = self.declaration(name.clone(), site);
        if is_local_name(&name.local) {
            self.model.global_attributes.insert(name, attribute.clone());
        }
        attribute
    }

    fn declaration(&mut self, name: Name, site: Site<'t>) -> Attribute {
        let own = |attribute| site.node.tag.attribute("", attribute).map(str::to_owned);
        Attribute {
            name,
            ty: self.value_type(site, site.reference("type")),
            documentation: site.node.documentation(),
            required: false,
            prohibited: false,
            default: own("default").filter(|_| own("fixed").is_none()),
            fixed: own("fixed"),
        }
    }

    pub(super) fn wildcard(&mut self, site: Site<'_>, space: Space) -> Wildcard {
        let listed = site.node.get("namespace").unwrap_or("##any");
        let namespace = |token| match token {
            "##targetNamespace" => site.namespace.to_owned(),
            "##local" => String::new(),
            uri => uri.to_owned(),
        };
        let namespaces = match listed {
            "##other" => Namespaces::Other(site.namespace.to_owned()),
            _ if listed.contains("##any") || listed.contains("##other") => Namespaces::Any,
            _ => Namespaces::Only(listed.split_whitespace().map(namespace).collect()),
        };
        let process = ["lax", "skip"].into_iter().find(|&process| site.node.get("processContents") == Some(process));
        let wildcard = Wildcard { namespaces, process: process.unwrap_or("strict") };
        self.wildcards.push((space, wildcard.clone()));
        wildcard
    }
}
