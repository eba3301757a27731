//! XML to JSON, in one pass. It takes invalid messages too, and keeps what the schema does not expect.

use std::borrow::Cow;

use indexmap::IndexMap;

use super::order::{Group, arrange};
use super::{BODY, NIL, ORDER, TEXT, TYPE, is_scalar, number, type_key, undeclared_attribute_key, usual_namespace};
use crate::model::{ANY, ANY_SIMPLE, Body, Element, Form, Kind, Model, Term, TypeId};
use crate::soap::SoapVersion;
use crate::xml::{Attribute, Scope, Sink, Tag, XSI, is_blank};

/// The elements under one key, as JSON already.
struct Member<'a> {
    field: Option<usize>,
    namespace: Cow<'a, str>,
    is_array: bool,
    count: usize,
    json: String,
}

struct Open<'a> {
    tag: Option<Tag<'a>>,
    declared: Option<&'a Element>,
    ty: TypeId,
    members: IndexMap<Cow<'a, str>, Member<'a>>,
    /// The member of each child.
    children: Vec<usize>,
    /// Each run of text, with the number of children before it.
    texts: Vec<(usize, Cow<'a, str>)>,
}

pub(crate) struct FromXml<'a> {
    model: &'a Model,
    body: &'a Body,
    /// The body itself, and then each open element.
    open: Vec<Open<'a>>,
}

impl<'a> FromXml<'a> {
    pub(crate) fn new(model: &'a Model, body: &'a Body) -> Self {
        Self { model, body, open: vec![Open::new(None, None, body.ty)] }
    }

    pub(crate) fn finish(mut self) -> String {
        let mut body = self.open.swap_remove(0);
        let mut json = String::new();
        let [declared] = self.body.elements[..] else {
            self.value(&body, &mut json);
            return json;
        };
        let fields = &self.model.layout(body.ty).fields;
        match body.members.first_mut().filter(|_| body.children.len() == 1) {
            Some((_, only)) if only.field.is_some_and(|field| fields[field].element == declared) => {
                std::mem::take(&mut only.json)
            }
            _ => {
                self.value(&body, &mut json);
                format!("{{\"{BODY}\":{json}}}")
            }
        }
    }

    fn value(&self, open: &Open<'a>, out: &mut String) {
        let (model, layout) = (self.model, self.model.layout(open.ty));
        let is_nil = open
            .tag
            .as_ref()
            .and_then(|tag| tag.attribute(XSI, "nil"))
            .is_some_and(|nil| matches!(nil.trim(), "true" | "1"));
        let is_untyped = matches!(model[open.ty].kind, Kind::Any);
        let is_leaf = open.children.is_empty();
        let keeps_text = layout.mixed
            || (is_leaf && (is_untyped || layout.text.is_some()))
            || open.texts.iter().any(|(_, text)| !is_blank(text));
        let texts = if keeps_text { &open.texts[..] } else { &[] };
        let scope = open.tag.as_ref().map(|tag| &*tag.scope);
        // An empty element means its default, and the empty string would be no number or boolean.
        let preset = open.declared.and_then(|element| element.default.as_deref().or(element.fixed.as_deref()));
        let content = texts.first().map(|(_, text)| &**text).or(preset).unwrap_or("");
        let text = |out: &mut String| self.scalar(layout.text, content, scope, out);

        let start = out.len();
        out.push('{');
        open.tag.iter().for_each(|tag| self.attributes(tag, open, out));
        if out.len() == start + 1 && is_leaf {
            if is_nil && texts.is_empty() && open.declared.is_none_or(|element| element.nillable) {
                return out.replace_range(start.., "null");
            } else if !is_nil && (is_untyped || is_scalar(model, open.ty)) {
                out.truncate(start);
                return text(out);
            }
        }
        if is_nil {
            key(NIL, out).push_str("true");
        }
        if is_leaf && (!texts.is_empty() || (layout.text.is_some() && !is_nil)) {
            text(key(TEXT, out));
        } else if !texts.is_empty() {
            strings(texts.iter().map(|(_, text)| &**text), key(TEXT, out));
        }
        for (name, member) in &open.members {
            let (before, after) = if member.is_array || member.count > 1 { ("[", "]") } else { ("", "") };
            key(name, out).extend([before, &member.json, after]);
        }
        if !is_leaf && (!texts.is_empty() || !self.is_in_usual_order(open)) {
            let mut texts = texts.iter().map(|(before, _)| *before).peekable();
            let keys = (0..=open.children.len()).flat_map(|at| {
                let child = open.children.get(at).and_then(|&member| open.members.get_index(member));
                texts.next_if_eq(&at).map(|_| TEXT).into_iter().chain(child.map(|(name, _)| &**name))
            });
            strings(keys, key(ORDER, out));
        }
        out.push('}');
    }

    fn attributes(&self, tag: &Tag<'a>, open: &Open<'a>, out: &mut String) {
        let (model, layout) = (self.model, self.model.layout(open.ty));
        let declared = open.declared.map_or(ANY, |element| element.ty);
        // The type comes first, for readers that choose a struct by it.
        let is_type = |attribute: &&Attribute<'_>| attribute.local == "type" && attribute.ns == XSI;
        for attribute in
            tag.attributes.iter().filter(is_type).chain(tag.attributes.iter().filter(|found| !is_type(found)))
        {
            let (ns, local, value) = (&*attribute.ns, attribute.local, &*attribute.value);
            match (layout.attribute(ns, local), ns, local) {
                (Some((name, found)), ..) => self.scalar(Some(found.ty), value, Some(&tag.scope), key(name, out)),
                (_, XSI, "nil") if matches!(value.trim(), "true" | "1" | "false" | "0") => {}
                (_, XSI, "type") => match tag.scope.resolve(value) {
                    _ if open.ty != declared => string(&type_key(model, declared, open.ty), key(TYPE, out)),
                    Some(name) if model.type_named(&name).is_some() => {}
                    Some(name) => string(&name.braced(), key(TYPE, out)),
                    None => string(value, key(TYPE, out)),
                },
                (_, _, "encodingStyle") if SoapVersion::of_namespace(ns).is_some() => {}
                _ => {
                    let name = undeclared_attribute_key(ns, local);
                    let is_taken = layout.attributes.iter().any(|(taken, _)| *taken == name);
                    string(value, key(&if is_taken { format!("@{{}}{local}") } else { name }, out));
                }
            }
        }
    }

    fn is_in_usual_order(&self, open: &Open<'a>) -> bool {
        let layout = self.model.layout(open.ty);
        let fields = || open.children.iter().map(|&member| open.members[member].field);
        let is_free = matches!(layout.content.children().first().map(|first| &first.term), Some(Term::All(_)));
        if open.members.len() == 1
            || (fields().all(|field| field.is_some()) && (is_free || (layout.is_flat && fields().is_sorted())))
        {
            return true;
        }
        let groups = open.members.values().map(|member| Group {
            field: member.field,
            namespace: &member.namespace,
            count: member.count,
        });
        arrange(layout, &groups.collect::<Vec<_>>()) == open.children
    }

    /// A value as its type's form. One that does not fit the form stays a string.
    fn scalar(&self, ty: Option<TypeId>, text: &str, scope: Option<&Scope<'_>>, out: &mut String) {
        let scalar = self.model.scalar(ty.unwrap_or(ANY_SIMPLE));
        match (scalar.form, text.trim_ascii()) {
            (Form::Text, _) if scalar.is_word_list() => string(&scalar.normalized(text), out),
            (Form::Text, _) => string(text, out),
            (Form::Boolean, "true" | "1") => out.push_str("true"),
            (Form::Boolean, "false" | "0") => out.push_str("false"),
            (Form::Boolean, _) => string(text, out),
            (Form::QName, value) => string(
                &scope
                    .and_then(|scope| scope.resolve(value))
                    .filter(|_| !value.is_empty())
                    .map_or(text.into(), |name| name.to_string()),
                out,
            ),
            // A pattern may insist on the leading zeros that a JSON number cannot have.
            (form, value) => {
                match number::to_json(form, value).filter(|number| !scalar.has_patterns || number == value) {
                    Some(number) => out.push_str(&number),
                    None => string(value, out),
                }
            }
        }
    }
}

impl<'a> Open<'a> {
    fn new(tag: Option<Tag<'a>>, declared: Option<&'a Element>, ty: TypeId) -> Self {
        Self { tag, declared, ty, members: IndexMap::new(), children: Vec::new(), texts: Vec::new() }
    }
}

impl<'a> Sink<'a> for FromXml<'a> {
    fn start(&mut self, tag: Tag<'a>) {
        let model = self.model;
        let Some(parent) = self.open.last_mut() else { return };
        let layout = model.layout(parent.ty);
        let field = layout.field(model, &tag.ns, tag.local);
        let usual = usual_namespace(model, parent.ty, parent.tag.as_ref().map_or("", |parent| &parent.ns));
        let (name, element) = match field.map(|field| &layout.fields[field]) {
            Some(field) => (Cow::from(&field.key), Some(field.element)),
            None => {
                let is_plain = tag.ns == usual && !layout.keys.contains_key(tag.local);
                let name = tag.name();
                (
                    if is_plain { tag.local.into() } else { name.braced().into() },
                    model.global_elements.get(&name).copied(),
                )
            }
        };
        let entry = parent.members.entry(name);
        parent.children.push(entry.index());
        let is_array = field.is_some_and(|field| layout.fields[field].repeats());
        entry
            .or_insert_with(|| Member { field, namespace: tag.ns.clone(), is_array, count: 0, json: String::new() })
            .count += 1;

        let declared = element.map(|element| &model[element]);
        let stated = tag.attribute(XSI, "type").and_then(|value| model.type_named(&tag.scope.resolve(value)?));
        self.open.push(Open::new(Some(tag), declared, stated.or(declared.map(|element| element.ty)).unwrap_or(ANY)));
    }

    fn text(&mut self, text: Cow<'a, str>) {
        let Some(open) = self.open.last_mut().filter(|_| !text.is_empty()) else { return };
        match open.texts.last_mut() {
            Some((before, run)) if *before == open.children.len() => *run += text,
            _ => open.texts.push((open.children.len(), text)),
        }
    }

    fn end(&mut self) {
        let Some(open) = self.open.pop() else { return };
        let Some(mut parent) = self.open.pop() else { return };
        if let Some(&member) = parent.children.last() {
            let json = &mut parent.members[member].json;
            if !json.is_empty() {
                json.push(',');
            }
            self.value(&open, json);
        }
        self.open.push(parent);
    }
}

/// Begins a member of the object that `out` ends in.
fn key<'o>(name: &str, out: &'o mut String) -> &'o mut String {
    if !out.ends_with('{') {
        out.push(',');
    }
    string(name, out);
    out.push(':');
    out
}

fn string(text: &str, out: &mut String) {
    if text.bytes().fold(false, |any, byte| any | matches!(byte, ..b' ' | b'"' | b'\\')) {
        out.push_str(&serde_json::Value::from(text).to_string());
    } else {
        out.extend(["\"", text, "\""]);
    }
}

fn strings<'t>(texts: impl Iterator<Item = &'t str>, out: &mut String) {
    out.push('[');
    for (at, text) in texts.enumerate() {
        out.push_str(if at == 0 { "" } else { "," });
        string(text, out);
    }
    out.push(']');
}
