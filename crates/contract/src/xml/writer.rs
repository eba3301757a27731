//! Writes XML, declaring namespaces as they are needed.

use std::fmt::Write;

use super::{Name, SOAP_ENCODING, WSDL, XML, XS, XSI, is_char};

/// Appends `text` so that it reads back the same. What XML cannot hold becomes U+FFFD.
pub(crate) fn escape(text: &str, attribute: bool, out: &mut String) {
    if !text.bytes().fold(false, |any, byte| any | matches!(byte, ..b' ' | b'&' | b'<' | b'>' | b'"' | 0xEF)) {
        return out.push_str(text);
    }
    for c in text.chars() {
        match c {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '\r' => out.push_str("&#13;"),
            '"' if attribute => out.push_str("&quot;"),
            '\n' if attribute => out.push_str("&#10;"),
            '\t' if attribute => out.push_str("&#9;"),
            c => out.push(if is_char(c) { c } else { char::REPLACEMENT_CHARACTER }),
        }
    }
}

#[derive(Debug)]
struct Open {
    name: String,
    /// How many bindings were in scope outside it.
    outer_bindings: usize,
    has_children: bool,
    indents: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Writer {
    out: String,
    open: Vec<Open>,
    /// Prefix and namespace. A prefix other than the empty one is never bound twice.
    bindings: Vec<(String, String)>,
    in_tag: bool,
    indents: bool,
    uses_default: bool,
}

impl Writer {
    /// A default namespace reads best, but under one no value can name something that has no namespace.
    pub(crate) fn new(indents: bool, uses_default: bool) -> Self {
        Self { indents, uses_default, ..Self::default() }
    }

    pub(crate) fn start(&mut self, ns: &str, local: &str) -> &mut Self {
        self.end_tag();
        let indents = self.open.last().map_or(self.indents, |parent| parent.indents);
        if indents && !self.out.is_empty() {
            self.new_line();
        }
        if let Some(parent) = self.open.last_mut() {
            parent.has_children = true;
        }
        let outer_bindings = self.bindings.len();
        let (prefix, is_new) = if self.uses_default && ns != XML {
            let default = self.bindings.iter().rfind(|(prefix, _)| prefix.is_empty()).map_or("", |(_, ns)| ns);
            (String::new(), default != ns)
        } else {
            self.prefix_for(ns)
        };
        let name = qualified(&prefix, local);
        self.out.push('<');
        self.out.push_str(&name);
        self.open.push(Open { name, outer_bindings, has_children: false, indents });
        self.in_tag = true;
        if is_new {
            self.declare(&prefix, ns);
        }
        self
    }

    /// Declares a prefix on the tag just started.
    pub(crate) fn declare(&mut self, prefix: &str, ns: &str) {
        self.bindings.push((prefix.to_owned(), ns.to_owned()));
        self.set(&if prefix.is_empty() { "xmlns".to_owned() } else { qualified("xmlns", prefix) }, ns);
    }

    /// `name` as `prefix:local`, declaring the prefix on the tag just started if need be.
    pub(crate) fn qname(&mut self, name: &Name) -> String {
        let (prefix, is_new) = self.prefix_for(&name.ns);
        if is_new {
            self.declare(&prefix, &name.ns);
        }
        qualified(&prefix, &name.local)
    }

    fn prefix_for(&self, ns: &str) -> (String, bool) {
        let bound = self.bindings.iter().find(|(prefix, bound)| bound == ns && !prefix.is_empty());
        match (ns, bound) {
            ("", _) => (String::new(), false),
            (XML, _) => ("xml".into(), false),
            (_, Some((prefix, _))) => (prefix.clone(), false),
            (WSDL, _) => ("wsdl".into(), true),
            (XS, _) => ("xs".into(), true),
            (XSI, _) => ("xsi".into(), true),
            (SOAP_ENCODING, _) => ("soapenc".into(), true),
            _ => (format!("ns{}", self.bindings.len()), true),
        }
    }

    /// Writes an attribute that has no namespace.
    pub(crate) fn set(&mut self, attribute: &str, value: &str) -> &mut Self {
        let _ = write!(self.out, " {attribute}=\"");
        escape(value, true, &mut self.out);
        self.out.push('"');
        self
    }

    pub(crate) fn set_some(&mut self, attribute: &str, value: Option<&str>) -> &mut Self {
        match value {
            Some(value) => self.set(attribute, value),
            None => self,
        }
    }

    pub(crate) fn set_name(&mut self, attribute: &str, value: &Name) -> &mut Self {
        let value = self.qname(value);
        self.set(attribute, &value)
    }

    pub(crate) fn set_qualified(&mut self, attribute: &Name, value: &str) -> &mut Self {
        let attribute = self.qname(attribute);
        self.set(&attribute, value)
    }

    /// Adds no white space inside the current element, where it would be content.
    pub(crate) fn verbatim(&mut self) {
        if let Some(open) = self.open.last_mut() {
            open.indents = false;
        }
    }

    pub(crate) fn text(&mut self, text: &str) -> &mut Self {
        if !text.is_empty() {
            self.end_tag();
            self.verbatim();
            escape(text, false, &mut self.out);
        }
        self
    }

    pub(crate) fn end(&mut self) -> &mut Self {
        let Some(open) = self.open.pop() else { return self };
        self.bindings.truncate(open.outer_bindings);
        if std::mem::take(&mut self.in_tag) {
            self.out.push_str("/>");
            return self;
        }
        if open.indents && open.has_children {
            self.new_line();
        }
        let _ = write!(self.out, "</{}>", open.name);
        self
    }

    pub(crate) fn is_in_tag(&self) -> bool {
        self.in_tag
    }

    pub(crate) fn depth(&self) -> usize {
        self.open.len()
    }

    pub(crate) fn len(&self) -> usize {
        self.out.len()
    }

    pub(crate) fn finish(self) -> String {
        self.out
    }

    fn end_tag(&mut self) {
        if std::mem::take(&mut self.in_tag) {
            self.out.push('>');
        }
    }

    fn new_line(&mut self) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("  ", self.open.len()));
    }
}

fn qualified(prefix: &str, local: &str) -> String {
    if prefix.is_empty() { local.to_owned() } else { format!("{prefix}:{local}") }
}
