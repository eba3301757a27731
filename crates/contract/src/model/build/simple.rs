//! `xs:simpleType`.

use std::sync::Arc;

use super::Builder;
use crate::error::brief;
use crate::model::index::Site;
use crate::model::{ANY_SIMPLE, Facets, Form, Kind, Pattern, TypeId};
use crate::xml::Name;

const COUNTS: [&str; 5] = ["length", "minLength", "maxLength", "totalDigits", "fractionDigits"];
const RANGES: [&str; 4] = ["minInclusive", "minExclusive", "maxInclusive", "maxExclusive"];

impl<'t> Builder<'t> {
    pub(super) fn simple_type(&mut self, site: Site<'t>) -> Kind {
        // `extension` does not belong here, but it is written, and can only mean the base's values.
        let Some(how) = site.child(&["restriction", "extension", "list", "union"]) else {
            return Kind::Restriction(self.string(), Facets::default());
        };
        match how.node.local() {
            "list" => Kind::List(self.value_type(how, how.reference("itemType"))),
            "union" => {
                let named = how.node.get("memberTypes").unwrap_or("").split_whitespace();
                let mut members: Vec<_> = named.map(|name| self.value_type(how, Some(how.resolve(name)))).collect();
                for inline in how.children().filter(|child| child.node.local() == "simpleType") {
                    let id = self.reserve(inline);
                    members.extend(self.ingredient(id, inline));
                }
                if members.is_empty() {
                    Kind::Restriction(self.string(), Facets::default())
                } else {
                    Kind::Union(members)
                }
            }
            _ => {
                let base = self.value_type(how, how.base("base"));
                self.restriction(base, how)
            }
        }
    }

    pub(super) fn restriction(&mut self, base: TypeId, how: Site<'t>) -> Kind {
        let base = if base == ANY_SIMPLE { self.string() } else { base };
        Kind::Restriction(base, self.facets(base, how))
    }

    fn string(&self) -> TypeId {
        self.model.type_named(&Name::new(crate::xml::XS, "string")).unwrap_or(ANY_SIMPLE)
    }

    /// The simple type that `site` names or defines inline. A type with simple content stands for its text.
    pub(super) fn value_type(&mut self, site: Site<'t>, name: Option<Name>) -> TypeId {
        let id = match name {
            Some(name) => self.type_named(&name, site),
            None => site.child(&["simpleType"]).map(|inline| self.reserve(inline)),
        };
        id.and_then(|id| self.ingredient(id, site)).and_then(|id| self.model.text_type(id)).unwrap_or(ANY_SIMPLE)
    }

    fn facets(&mut self, base: TypeId, restriction: Site<'t>) -> Facets {
        let (form, builtin) = (self.model.scalar(base).form, self.model.scalar(base).builtin);
        let is_time = builtin.starts_with(['d', 'g']) || matches!(builtin, "time" | "yearMonthDuration");
        let is_ordered = is_time || matches!(form, Form::Integer | Form::Decimal | Form::Float);
        let mut facets = Facets::default();
        let mut patterns = Vec::new();
        for site in restriction.children() {
            let (facet, Some(value)) = (site.node.local(), site.node.tag.attribute("", "value")) else {
                self.warn_if_unsupported(site);
                continue;
            };
            let known = COUNTS.into_iter().chain(RANGES).chain(["whiteSpace"]).find(|known| *known == facet);
            let applies = match facet {
                _ if builtin == "union" => false,
                "whiteSpace" => matches!(value.trim(), "preserve" | "replace" | "collapse"),
                "totalDigits" | "fractionDigits" => {
                    matches!(form, Form::Integer | Form::Decimal)
                        && value.trim().parse::<u32>().is_ok_and(|n| n > 0 || facet != "totalDigits")
                }
                _ if COUNTS.contains(&facet) => {
                    !is_ordered && form != Form::Boolean && value.trim().parse::<u32>().is_ok()
                }
                _ => is_time && form == Form::Text || (is_ordered && value.trim().parse::<f64>().is_ok()),
            };
            match (facet, known) {
                ("pattern", _) => patterns.push(value.to_owned()),
                ("enumeration", _) if builtin == "base64Binary" => {
                    facets.enumeration.push(value.split_ascii_whitespace().collect());
                }
                ("enumeration", _) if form != Form::QName => facets.enumeration.push(value.to_owned()),
                (_, Some(known)) if applies => _ = facets.bounds.insert(known, value.trim().to_owned()),
                _ => {
                    self.warn(site, format!("{facet} \"{}\" is not checked on a value of type {builtin}", brief(value)))
                }
            }
        }
        if !patterns.is_empty() {
            let shown = brief(&patterns.join("|"));
            match self
                .patterns
                .entry(patterns)
                .or_insert_with_key(|sources| Pattern::new(sources.clone()).map(Arc::new))
                .clone()
            {
                Ok(pattern) => facets.pattern = Some(pattern),
                Err(why) => self.warn(restriction, format!("the pattern {shown} {why}, and is not checked")),
            }
        }
        facets
    }

    pub(super) fn warn_if_unsupported(&mut self, site: Site<'_>) {
        if matches!(site.node.local(), "assert" | "assertion" | "alternative" | "openContent") {
            self.warn(site, format!("xs:{} is from XML Schema 1.1, and is ignored", site.node.local()));
        }
    }
}
