//! XML itself: names, a checking reader, a tree and a writer.

mod plain;
mod reader;
mod tree;
mod writer;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use xmlparser::XmlCharExt;

pub(crate) use self::reader::{Event, Reader, declaration};
pub(crate) use self::tree::{Node, Tree};
pub(crate) use self::writer::{Writer, escape};

pub(crate) const XML: &str = "http://www.w3.org/XML/1998/namespace";
pub(crate) const XS: &str = "http://www.w3.org/2001/XMLSchema";
pub(crate) const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";
pub(crate) const WSDL: &str = "http://schemas.xmlsoap.org/wsdl/";
pub(crate) const SOAP_ENCODING: &str = "http://schemas.xmlsoap.org/soap/encoding/";

/// XML Schema's namespace, or that of one of its drafts, which the first SOAP stacks used.
pub(crate) fn is_xs(namespace: &str) -> bool {
    matches!(namespace, XS | "http://www.w3.org/1999/XMLSchema" | "http://www.w3.org/2000/10/XMLSchema")
}

pub(crate) fn is_soap_encoding(namespace: &str) -> bool {
    matches!(namespace, SOAP_ENCODING | "http://www.w3.org/2003/05/soap-encoding")
}

pub(crate) fn is_local_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_xml_name_start()) && name.chars().all(|c| c != ':' && c.is_xml_name())
}

pub(crate) fn is_char(c: char) -> bool {
    matches!(c, '\t' | '\n' | '\r' | ' '..='\u{FFFD}' | '\u{10000}'..)
}

pub(crate) fn is_blank(text: &str) -> bool {
    text.trim_ascii_start().is_empty()
}

/// A name with its namespace, which is empty when there is none.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Name {
    pub ns: String,
    pub local: String,
}

impl Name {
    pub(crate) fn new(ns: &str, local: &str) -> Self {
        Self { ns: ns.to_owned(), local: local.to_owned() }
    }

    /// Reads `{namespace}local`, or a bare name as one in `default`.
    pub(crate) fn parse(text: &str, default: &str) -> Self {
        let (ns, local) = text.strip_prefix('{').and_then(|rest| rest.rsplit_once('}')).unwrap_or((default, text));
        Self::new(ns, local)
    }

    pub(crate) fn is(&self, ns: &str, local: &str) -> bool {
        self.local == local && self.ns == ns
    }

    /// `{namespace}local`, with the braces even when there is no namespace.
    pub(crate) fn braced(&self) -> String {
        format!("{{{}}}{}", self.ns, self.local)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.ns.is_empty() { f.write_str(&self.local) } else { f.write_str(&self.braced()) }
    }
}

/// The prefixes in force at an element. The default namespace has the empty prefix.
#[derive(Debug, Default)]
pub(crate) struct Scope<'a> {
    pub declared: Vec<(&'a str, Cow<'a, str>)>,
    pub outer: Option<Arc<Scope<'a>>>,
}

impl<'a> Scope<'a> {
    /// Innermost first, so a prefix's first binding is the one in force.
    pub(crate) fn bindings(&self) -> impl Iterator<Item = &(&'a str, Cow<'a, str>)> {
        std::iter::successors(Some(self), |scope| scope.outer.as_deref()).flat_map(|scope| &scope.declared)
    }

    pub(crate) fn namespace(&self, prefix: &str) -> Option<&Cow<'a, str>> {
        match self.bindings().find(|(bound, _)| *bound == prefix) {
            Some((_, namespace)) => Some(namespace),
            None if prefix.is_empty() => Some(&Cow::Borrowed("")),
            None => (prefix == "xml").then_some(&Cow::Borrowed(XML)),
        }
    }

    /// Reads a `prefix:local` value. `None` if the prefix is not declared.
    pub(crate) fn resolve(&self, value: &str) -> Option<Name> {
        let (prefix, local) = value.trim().split_once(':').unwrap_or(("", value.trim()));
        Some(Name::new(self.namespace(prefix)?, local))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Attribute<'a> {
    pub ns: Cow<'a, str>,
    pub local: &'a str,
    pub value: Cow<'a, str>,
}

/// A start tag, with its names resolved.
#[derive(Debug, Clone)]
pub(crate) struct Tag<'a> {
    pub ns: Cow<'a, str>,
    pub local: &'a str,
    pub attributes: Vec<Attribute<'a>>,
    pub scope: Arc<Scope<'a>>,
    /// Where its `<` is.
    pub offset: usize,
}

impl Tag<'_> {
    pub(crate) fn name(&self) -> Name {
        Name::new(&self.ns, self.local)
    }

    pub(crate) fn attribute(&self, ns: &str, local: &str) -> Option<&str> {
        self.attributes.iter().find(|found| found.local == local && found.ns == ns).map(|found| &*found.value)
    }
}

/// Takes the elements of a message's body as they are read.
pub(crate) trait Sink<'a> {
    fn start(&mut self, tag: Tag<'a>);
    fn text(&mut self, text: Cow<'a, str>);
    fn end(&mut self);

    /// Whether it has no use for the rest, nor for the result.
    fn is_done(&self) -> bool {
        false
    }
}

impl Sink<'_> for () {
    fn start(&mut self, _: Tag<'_>) {}
    fn text(&mut self, _: Cow<'_, str>) {}
    fn end(&mut self) {}
}
