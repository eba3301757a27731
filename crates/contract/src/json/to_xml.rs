//! JSON to XML. It writes whatever has an XML form, and leaves it to the validator to say what does not belong.
//!
//! Values are read one level at a time from their raw text, which keeps every digit of a number, and its place.

use std::collections::VecDeque;

use indexmap::IndexMap;
use serde::de::{Deserialize, Deserializer, Error as _, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::order::{Group, arrange};
use super::{BODY, NIL, ORDER, TEXT, TYPE, number, type_by_key, undeclared_attribute_name, usual_namespace};
use crate::error::{Problem, Rejection, brief, one_of};
use crate::limits::{JSON_PASSES, Limits};
use crate::model::{ANY, ANY_SIMPLE, Body, Element, Form, Model, TypeId};
use crate::soap::SoapVersion;
use crate::xml::{Name, SOAP_ENCODING, Writer, XS, XSI, is_char, is_local_name};

pub(crate) struct Converted {
    pub xml: String,
    /// For each element in turn, its offset in the XML and that of its value in the JSON.
    places: Vec<(usize, usize)>,
}

impl Converted {
    pub(crate) fn json_offset(&self, xml_offset: usize) -> usize {
        self.places[..self.places.partition_point(|place| place.0 <= xml_offset)].last().map_or(0, |place| place.1)
    }
}

pub(crate) fn to_xml(
    model: &Model,
    body: &Body,
    json: &str,
    indents: bool,
    limits: Limits,
) -> Result<Converted, Rejection> {
    if json.len() > limits.message_bytes {
        return Err(Rejection::too_large("the message", limits.message_bytes));
    }
    let root: &RawValue = serde_json::from_str(json.trim_start_matches('\u{FEFF}')).map_err(|error| {
        let what = if json.trim_start().starts_with(['{', '[']) { "not valid JSON" } else { "neither XML nor JSON" };
        vec![Problem::new(format!("the message is {what}: {error}"), u32::try_from(error.line()).ok())]
    })?;
    let out = Writer::new(indents, model.suits_default_namespace(body));
    let mut converter = Converter { model, body, json, limits, read: 0, out, places: Vec::new() };
    let wrapped = if root.get().contains(BODY) && is(root, '{') { converter.object(root)? } else { Object::default() };
    match (&body.elements[..], wrapped.0.get(BODY).filter(|_| wrapped.0.len() == 1)) {
        (&[only], None) => converter.element(&model[only].name, Some(&model[only]), root)?,
        (_, whole) => {
            let whole = whole.copied().unwrap_or(root);
            let parts = converter.object(whole)?;
            if let Some(key) = parts.0.keys().find(|key| key.starts_with(['@', '#']) && *key != ORDER) {
                return Err(converter.reject(whole, format!("a body holds only elements, not \"{}\"", brief(key))));
            }
            converter.children(body.ty, "", &parts)?;
        }
    }
    Ok(Converted { xml: converter.out.finish(), places: converter.places })
}

#[derive(Default)]
struct Object<'j>(IndexMap<String, &'j RawValue>);

/// The values under one key that are not yet written.
struct Member<'j, 'm> {
    name: Name,
    field: Option<usize>,
    declared: Option<&'m Element>,
    values: VecDeque<&'j RawValue>,
}

struct Converter<'j, 'm> {
    model: &'m Model,
    body: &'m Body,
    json: &'j str,
    limits: Limits,
    /// Bytes parsed so far. Each level reads again all that is inside it.
    read: usize,
    out: Writer,
    places: Vec<(usize, usize)>,
}

impl<'j, 'm> Converter<'j, 'm> {
    fn offset(&self, value: &RawValue) -> usize {
        value.get().as_ptr().addr().saturating_sub(self.json.as_ptr().addr())
    }

    fn reject(&self, value: &RawValue, message: String) -> Rejection {
        Rejection::at(self.json, self.offset(value), message)
    }

    fn parse<T: Deserialize<'j>>(&mut self, value: &'j RawValue) -> Result<T, Rejection> {
        self.read += value.get().len();
        if self.read > self.limits.message_bytes.saturating_mul(JSON_PASSES) {
            return Err(Rejection::too_large("JSON that nests so deeply", self.limits.message_bytes / 8));
        }
        serde_json::from_str(value.get()).map_err(|error| {
            // Its line and column count from the value, not from the message.
            let error = error.to_string();
            self.reject(value, error.rsplit_once(" at line ").map_or(&*error, |(what, _)| what).to_owned())
        })
    }

    fn object(&mut self, value: &'j RawValue) -> Result<Object<'j>, Rejection> {
        self.parse(value)
    }

    fn items(&mut self, value: &'j RawValue) -> Result<VecDeque<&'j RawValue>, Rejection> {
        if is(value, '[') { self.parse(value) } else { Ok([value].into()) }
    }

    fn element(&mut self, name: &Name, declared: Option<&'m Element>, value: &'j RawValue) -> Result<(), Rejection> {
        if self.out.depth() >= self.limits.depth {
            return Err(self.reject(value, format!("objects nest deeper than the limit of {}", self.limits.depth)));
        }
        if self.out.len() > self.limits.message_bytes {
            return Err(Rejection::too_large("the message, as XML,", self.limits.message_bytes));
        }
        if is(value, '[') {
            return Err(self.reject(value, format!("<{}> cannot be an array here", brief(&name.local))));
        }
        let object = if is(value, '{') { self.object(value)? } else { Object::default() };
        self.places.push((self.out.len(), self.offset(value)));
        self.out.start(&name.ns, &name.local);
        let ty = self.state_type(declared.map_or(ANY, |element| element.ty), &object)?;
        let layout = self.model.layout(ty);
        for (key, &value) in
            object.0.iter().filter(|(key, value)| key.starts_with('@') && *key != TYPE && !is(value, 'n'))
        {
            let (name, ty) = match layout.attributes.iter().find(|(declared, _)| declared == key) {
                Some((_, attribute)) => (attribute.name.clone(), attribute.ty),
                None => (undeclared_attribute_name(&key[1..]), ANY_SIMPLE),
            };
            if !is_local_name(&name.local) || name.local == "xmlns" {
                return Err(self.reject(value, format!("\"{}\" cannot be the name of an attribute", brief(key))));
            }
            let text = self.text(key, ty, value)?;
            self.out.set_qualified(&name, &text);
        }
        if is(value, 'n') {
            self.out.set_qualified(&undeclared_attribute_name(&NIL[1..]), "true");
        } else if is(value, '{') {
            self.children(ty, &name.ns, &object)?;
        } else {
            let text = self.text(&name.local, layout.text.unwrap_or(ANY_SIMPLE), value)?;
            self.out.text(&text);
        }
        self.out.end();
        Ok(())
    }

    /// Writes `xsi:type` where the JSON or SOAP encoding calls for it, and returns the element's type.
    fn state_type(&mut self, declared: TypeId, object: &Object<'j>) -> Result<TypeId, Rejection> {
        let model = self.model;
        let (mut ty, mut name) =
            (declared, model[declared].name.clone().filter(|_| self.body.encoded && declared != ANY));
        if let Some(&value) = object.0.get(TYPE).filter(|value| !is(value, 'n')) {
            let key: String = self.parse(value)?;
            let known = type_by_key(model, declared, &key);
            let stated = Name::parse(&key, "");
            if known.is_none() && !(key.starts_with('{') && is_local_name(&stated.local)) {
                let keys = model.subtypes(declared).into_iter().map(|ty| super::type_key(model, declared, ty));
                let choices = one_of(keys.chain(["{namespace}name".to_owned()]));
                return Err(self.reject(value, format!("{TYPE} must be {choices}, found \"{}\"", brief(&key))));
            }
            (ty, name) = (known.unwrap_or(declared), known.map_or(Some(stated), |known| model[known].name.clone()));
        }
        if self.body.encoded && self.out.depth() == 1 {
            self.out.set_qualified(&Name::new(SoapVersion::V11.namespace(), "encodingStyle"), SOAP_ENCODING);
        }
        if let Some(name) = name {
            let name = self.out.qname(&name);
            self.out.set_qualified(&Name::new(XSI, "type"), &name);
        }
        Ok(ty)
    }

    fn children(&mut self, ty: TypeId, namespace: &str, object: &Object<'j>) -> Result<(), Rejection> {
        let (model, layout) = (self.model, self.model.layout(ty));
        let mut members = IndexMap::new();
        for (key, &value) in object.0.iter().filter(|(key, _)| !key.starts_with('@') && *key != TEXT && *key != ORDER) {
            members.insert(key.as_str(), self.member(ty, namespace, key, value)?);
        }
        if let Some(item) = model.array_item(ty).filter(|_| self.body.encoded) {
            let item = self.out.qname(model[item].name.as_ref().unwrap_or(&Name::new(XS, "anyType")));
            let count: usize = members.values().map(|member| member.values.len()).sum();
            self.out.set_qualified(&Name::new(SOAP_ENCODING, "arrayType"), &format!("{item}[{count}]"));
        }
        let mut texts = match object.0.get(TEXT).filter(|value| !is(value, 'n')) {
            Some(&value) => self.items(value)?,
            None => VecDeque::new(),
        };
        if layout.mixed || !texts.is_empty() {
            self.out.verbatim();
        }
        if let Some(&order) = object.0.get(ORDER).filter(|value| !is(value, 'n')) {
            for key in self.parse::<Vec<String>>(order)? {
                let exhausted = |this: &Self| {
                    this.reject(order, format!("{ORDER} names \"{}\" more often than it occurs", brief(&key)))
                };
                if key == TEXT {
                    self.write_text(layout.text, texts.pop_front().ok_or_else(|| exhausted(self))?)?;
                } else {
                    let member = members.get_mut(key.as_str()).filter(|member| !member.values.is_empty());
                    self.write_next(member.ok_or_else(|| exhausted(self))?)?;
                }
            }
        }
        texts.into_iter().try_for_each(|text| self.write_text(layout.text, text))?;
        let groups = members.values().map(|member| Group {
            field: member.field,
            namespace: &member.name.ns,
            count: member.values.len(),
        });
        arrange(layout, &groups.collect::<Vec<_>>()).into_iter().try_for_each(|at| self.write_next(&mut members[at]))
    }

    fn member(
        &mut self,
        ty: TypeId,
        namespace: &str,
        key: &str,
        value: &'j RawValue,
    ) -> Result<Member<'j, 'm>, Rejection> {
        let (model, layout) = (self.model, self.model.layout(ty));
        let name = match layout.keys.get(key) {
            Some(&field) => model[layout.fields[field].element].name.clone(),
            None => Name::parse(key, usual_namespace(model, ty, namespace)),
        };
        if !is_local_name(&name.local) || !name.ns.chars().all(is_char) {
            return Err(self.reject(value, format!("\"{}\" cannot be the name of an element", brief(key))));
        }
        let field = layout.field(model, &name.ns, &name.local);
        let found = field.map(|field| &layout.fields[field]);
        let declared =
            found.map(|field| field.element).or(model.global_elements.get(&name).copied()).map(|id| &model[id]);
        // Many programs write `null` for what they do not have.
        let is_absent = is(value, 'n') && found.is_some_and(|field| field.repeats() || !model[field.element].nillable);
        Ok(Member { name, field, declared, values: if is_absent { VecDeque::new() } else { self.items(value)? } })
    }

    fn write_next(&mut self, member: &mut Member<'j, 'm>) -> Result<(), Rejection> {
        member.values.pop_front().map_or(Ok(()), |value| self.element(&member.name, member.declared, value))
    }

    fn write_text(&mut self, ty: Option<TypeId>, value: &'j RawValue) -> Result<(), Rejection> {
        // A prefix can be declared only while the start tag is open, which text with no type never needs.
        let text = self.text(TEXT, ty.filter(|_| self.out.is_in_tag()).unwrap_or(ANY_SIMPLE), value)?;
        self.out.text(&text);
        Ok(())
    }

    fn text(&mut self, key: &str, ty: TypeId, value: &'j RawValue) -> Result<String, Rejection> {
        let (scalar, raw) = (self.model.scalar(ty), value.get());
        match raw.as_bytes().first() {
            Some(b'"') => {
                let text: String = self.parse(value)?;
                if let Some(c) = text.chars().find(|&c| !is_char(c)) {
                    return Err(self
                        .reject(value, format!("\"{}\" holds U+{:04X}, which XML cannot", brief(key), u32::from(c))));
                }
                Ok(if scalar.form == Form::QName { self.out.qname(&Name::parse(&text, "")) } else { text })
            }
            Some(b't' | b'f') if scalar.form == Form::Boolean && !scalar.matches(raw) => {
                Ok(u8::from(raw == "true").to_string())
            }
            Some(b'{' | b'[' | b'n') => {
                Err(self.reject(value, format!("\"{}\" must be a string, a number or a boolean", brief(key))))
            }
            _ => Ok(number::to_xml(scalar.form, raw)),
        }
    }
}

/// Tells a value's kind by its first character. That of `null` is `n`.
fn is(value: &RawValue, first: char) -> bool {
    value.get().starts_with(first)
}

impl<'j> Deserialize<'j> for Object<'j> {
    fn deserialize<D: Deserializer<'j>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'j> Visitor<'j> for Object<'j> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    /// A plain map would keep only the last of two equal keys.
    fn visit_map<A: MapAccess<'j>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, _>()? {
            if self.0.contains_key(&key) {
                return Err(A::Error::custom(format!("the key \"{}\" appears twice: use an array", brief(&key))));
            }
            self.0.insert(key, value);
        }
        Ok(self)
    }
}
