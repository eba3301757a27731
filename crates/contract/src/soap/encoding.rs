//! Reads SOAP encoding (`use="encoded"`) as the literal XML that it stands for, which a schema can describe.
//!
//! References are followed, an array's items take one name, a struct's members take the schema's order, and
//! `xsi:type` stays only where it says something new.

use std::collections::HashMap;
use std::sync::Arc;

use super::SoapVersion;
use crate::error::{Rejection, brief};
use crate::limits::Limits;
use crate::model::{ANY, Body, Element, Model, TypeId};
use crate::xml::{Attribute, Name, Node, Scope, Sink, Tag, XSI, is_soap_encoding};

/// Shows `sink` the literal form of `roots`, the elements of a body that were read from `text`.
pub(crate) fn decode<'a>(
    model: &'a Model,
    body: &Body,
    roots: &[Node<'a>],
    text: &str,
    limits: Limits,
    sink: &mut impl Sink<'a>,
) -> Result<(), Rejection> {
    let mut decoder = Decoder { model, targets: HashMap::new(), text, limits, bytes: 0, sink };
    roots.iter().for_each(|root| decoder.find_targets(root));
    for (at, root) in roots.iter().enumerate() {
        match body.elements.get(at) {
            None if id(&root.tag).is_some() => {}
            expected => decoder.element(root, expected.map(|&id| &model[id]), 1)?,
        }
    }
    Ok(())
}

struct Decoder<'t, 'a, S> {
    model: &'a Model,
    targets: HashMap<&'t str, &'t Node<'a>>,
    text: &'t str,
    limits: Limits,
    /// The least that the literal form takes so far. References can make it far larger than the message.
    bytes: usize,
    sink: &'t mut S,
}

impl<'t, 'a, S: Sink<'a>> Decoder<'t, 'a, S> {
    fn find_targets(&mut self, node: &'t Node<'a>) {
        self.targets.extend(id(&node.tag).map(|id| (id, node)));
        node.children.iter().for_each(|child| self.find_targets(child));
    }

    fn element(
        &mut self,
        accessor: &'t Node<'a>,
        declared: Option<&'a Element>,
        depth: usize,
    ) -> Result<(), Rejection> {
        let reject = |message: String| Rejection::at(self.text, accessor.tag.offset, message);
        if depth > self.limits.depth {
            return Err(reject(format!("references form a circle, or nest deeper than {}", self.limits.depth)));
        }
        let value = match reference(&accessor.tag) {
            Some(id) => {
                self.targets.get(id).ok_or_else(|| reject(format!("no element has the id \"{}\"", brief(id))))?
            }
            None => accessor,
        };
        let attributes: usize = value.tag.attributes.iter().map(|found| found.local.len() + found.value.len()).sum();
        self.bytes += accessor.local().len() + 3 + attributes + value.text.len() + accessor.tail.len();
        if self.bytes > self.limits.message_bytes {
            return Err(Rejection::too_large("the message, with its references followed,", self.limits.message_bytes));
        }

        let (mut tag, ty) = self.literal_tag(&value.tag, declared.map_or(ANY, |element| element.ty));
        (tag.ns, tag.local) = match declared.filter(|_| depth > 1) {
            Some(element) => (element.name.ns.as_str().into(), element.name.local.as_str()),
            None => (accessor.tag.ns.clone(), accessor.local()),
        };
        self.sink.start(tag);
        self.sink.text(value.text.clone());
        let layout = self.model.layout(ty);
        let is_array = self.model.array_item(ty).is_some();
        let field = |child: &Node<'_>| if is_array { Some(0) } else { layout.keys.get(child.local()).copied() };
        let mut members: Vec<_> = value.children.iter().map(|child| (field(child), child)).collect();
        if layout.is_flat {
            members.sort_by_key(|(field, _)| field.unwrap_or(usize::MAX));
        }
        for (field, child) in members {
            let field = field.and_then(|field| layout.fields.get(field));
            self.element(child, field.map(|field| &self.model[field.element]), depth + 1)?;
            self.sink.text(child.tail.clone());
        }
        self.sink.end();
        Ok(())
    }

    /// The tag without the encoding's own attributes, and the type of its content.
    fn literal_tag(&self, encoded: &Tag<'a>, declared: TypeId) -> (Tag<'a>, TypeId) {
        let mut tag = Tag { attributes: Vec::new(), ..encoded.clone() };
        let mut ty = declared;
        for attribute in &encoded.attributes {
            let is_xsi = attribute.ns.ends_with("/XMLSchema-instance");
            match attribute.local {
                "nil" | "null" if is_xsi => {
                    tag.attributes.push(Attribute { ns: XSI.into(), local: "nil", value: attribute.value.clone() });
                }
                "type" if is_xsi => {
                    let stated = encoded.scope.resolve(&attribute.value).and_then(|name| self.model.type_named(&name));
                    let informs = |&stated: &TypeId| {
                        declared == ANY
                            || (self.model.complex(stated).is_some() && self.model.derives(stated, declared))
                    };
                    ty = stated.filter(informs).unwrap_or(declared);
                }
                "id" if attribute.ns.is_empty() && self.model.layout(declared).attribute("", "id").is_none() => {}
                _ if is_soap_encoding(&attribute.ns) || SoapVersion::of_namespace(&attribute.ns).is_some() => {}
                _ => tag.attributes.push(attribute.clone()),
            }
        }
        if let Some(Name { ns, local }) = self.model[ty].name.as_ref().filter(|_| ty != declared) {
            let prefix = if ns.is_empty() { "" } else { "_type" };
            tag.scope = Arc::new(Scope { declared: vec![(prefix, ns.as_str().into())], outer: Some(tag.scope) });
            let value = if ns.is_empty() { local.clone() } else { format!("{prefix}:{local}") };
            tag.attributes.push(Attribute { ns: XSI.into(), local: "type", value: value.into() });
        }
        (tag, ty)
    }
}

fn id<'t>(tag: &'t Tag<'_>) -> Option<&'t str> {
    let is_id = |found: &&Attribute<'_>| found.local == "id" && (found.ns.is_empty() || is_soap_encoding(&found.ns));
    tag.attributes.iter().find(is_id).map(|found| &*found.value)
}

fn reference<'t>(tag: &'t Tag<'_>) -> Option<&'t str> {
    tag.attributes.iter().find_map(|found| match found.local {
        "href" if found.ns.is_empty() => found.value.strip_prefix('#'),
        "ref" if is_soap_encoding(&found.ns) => Some(found.value.trim_start_matches('#')),
        _ => None,
    })
}
