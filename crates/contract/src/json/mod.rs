//! A message's JSON form, which `docs/contracts.md` defines. The two directions share the naming rules here.

mod from_xml;
mod number;
mod order;
mod to_xml;

pub(crate) use self::from_xml::FromXml;
pub(crate) use self::number::LARGEST_EXACT_INTEGER;
pub(crate) use self::to_xml::to_xml;
use crate::model::{ANY, Model, TypeId};
use crate::xml::{Name, XML, XSI};

pub(crate) const TEXT: &str = "#text";
pub(crate) const ORDER: &str = "#order";
pub(crate) const TYPE: &str = "@xsi:type";
pub(crate) const NIL: &str = "@xsi:nil";
/// Holds a body that is not the one element that the operation declares.
const BODY: &str = "#body";

/// Whether a message is read as JSON. Anything that is not XML is, because the JSON form may be a string or a number.
pub fn is_json(text: &str) -> bool {
    text.trim_start_matches('\u{FEFF}').trim_ascii_start().starts_with(|c| c != '<')
}

/// Lays out compact JSON. A parser and a printer would change the order of its keys and the digits of its numbers.
pub(crate) fn indented(json: &str) -> String {
    let mut out = String::new();
    let (mut depth, mut is_quoted) = (0, false);
    let mut chars = json.chars().peekable();
    while let Some(c) = chars.next() {
        let new_line = |depth| format!("\n{}", "  ".repeat(depth));
        if !is_quoted && matches!(c, '}' | ']') {
            depth -= 1;
            out += &new_line(depth);
        }
        out.push(c);
        match c {
            '"' => is_quoted = !is_quoted,
            '\\' => out.extend(chars.next()),
            _ if is_quoted => {}
            ':' => out.push(' '),
            '{' | '[' if matches!(chars.peek(), Some('}' | ']')) => out.extend(chars.next()),
            '{' | '[' | ',' => {
                depth += usize::from(c != ',');
                out += &new_line(depth);
            }
            _ => {}
        }
    }
    out
}

/// The namespace of an undeclared child whose key states none.
fn usual_namespace<'a>(model: &'a Model, ty: TypeId, element_namespace: &'a str) -> &'a str {
    if model.complex(ty).is_some() { &model[ty].home } else { element_namespace }
}

fn undeclared_attribute_key(ns: &str, local: &str) -> String {
    match ns {
        "" => format!("@{local}"),
        XML => format!("@xml:{local}"),
        XSI => format!("@xsi:{local}"),
        _ => format!("@{{{ns}}}{local}"),
    }
}

/// The name in a key, after its `@`.
fn undeclared_attribute_name(key: &str) -> Name {
    match key.split_once(':') {
        Some(("xml", local)) => Name::new(XML, local),
        Some(("xsi", local)) => Name::new(XSI, local),
        _ => Name::parse(key, ""),
    }
}

/// How `@xsi:type` names `ty` where `declared` is expected: by its local name if that is enough.
pub(crate) fn type_key(model: &Model, declared: TypeId, ty: TypeId) -> String {
    let Some(name) = &model[ty].name else { return String::new() };
    if type_by_key(model, declared, &name.local) == Some(ty) { name.local.clone() } else { name.braced() }
}

fn type_by_key(model: &Model, declared: TypeId, key: &str) -> Option<TypeId> {
    if key.starts_with('{') {
        return model.type_named(&Name::parse(key, ""));
    }
    let fits = |ty: &&TypeId| {
        declared == ANY || model.derives(**ty, declared) || (model.is_simple(declared) && model.is_simple(**ty))
    };
    let mut namesakes = model.types_by_local_name.get(key)?.iter().filter(fits);
    namesakes.next().copied().filter(|_| namesakes.next().is_none())
}

/// Whether an element of this type is a JSON scalar, rather than an object, when it has only what it declares.
pub(crate) fn is_scalar(model: &Model, ty: TypeId) -> bool {
    let layout = model.layout(ty);
    layout.text.is_some() && layout.attributes.is_empty()
}
