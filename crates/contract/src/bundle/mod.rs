//! A contract's files, as they are stored and sent.

mod gather;
mod origin;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::origin::Source;
use crate::error::{ContractError, brief};
use crate::limits::Limits;
use crate::text::line_at;
use crate::xml::{Node, XML, is_soap_encoding, is_xs};

/// A WSDL and all that it imports, as text. Equal contracts serialise to equal bytes, wherever they were gathered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bundle {
    /// The WSDL first.
    pub(crate) files: Vec<File>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct File {
    /// For people: a URL, or a path from the WSDL's folder.
    pub name: String,
    pub text: String,
    /// What became of each location, as the file spells it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<String, Link>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Link {
    File(usize),
    Unread { location: String, reason: String },
}

impl Bundle {
    /// A WSDL that needs no other file.
    pub fn from_text(name: &str, wsdl: &str) -> Self {
        Self { files: vec![File { name: name.to_owned(), text: wsdl.to_owned(), links: BTreeMap::new() }] }
    }

    /// The names of its files, the WSDL's first.
    pub fn files(&self) -> impl ExactSizeIterator<Item = &str> {
        self.files.iter().map(|file| file.name.as_str())
    }

    /// The text of one of its files.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.files.iter().find(|file| file.name == name).map(|file| file.text.as_str())
    }

    pub(crate) fn parse(&self, limits: Limits) -> Result<Vec<Document<'_>>, ContractError> {
        within(limits, self.files.len(), self.files.iter().map(|file| file.text.len()).sum())?;
        let parse = |file| Ok(Document { file, root: parse(&file.name, &file.text)? });
        self.files.iter().map(|file: &File| parse(file)).collect()
    }
}

/// A file, parsed.
#[derive(Debug)]
pub(crate) struct Document<'a> {
    pub file: &'a File,
    pub root: Node<'a>,
}

impl Document<'_> {
    /// "alerts.wsdl line 12".
    pub(crate) fn place(&self, node: &Node<'_>) -> String {
        format!("{} line {}", self.file.name, line_at(self.file.text.as_bytes(), node.tag.offset))
    }

    /// The file that an import or include leads to, or what to do about its absence. `None` if it names no file.
    pub(crate) fn follow(&self, import: &Node<'_>) -> Option<Result<usize, String>> {
        let link = self.file.links.get(location(import).or(import.get("namespace"))?);
        let (location, reason) = match link {
            Some(Link::File(file)) => return Some(Ok(*file)),
            Some(Link::Unread { location, reason }) => (location.as_str(), reason.as_str()),
            None => (location(import)?, "it was not sent with the contract"),
        };
        Some(Err(format!("{location} could not be read ({reason}): supply it with --location {location}=FILE")))
    }
}

/// Where an import or include points, unless it is at a schema that needs no file.
fn location<'t>(import: &'t Node<'_>) -> Option<&'t str> {
    let known = import.get("namespace").is_some_and(|ns| ns == XML || is_xs(ns) || is_soap_encoding(ns));
    import.get("schemaLocation").or(import.get("location")).filter(|location| !known && !location.is_empty())
}

pub(crate) fn is_import(node: &Node<'_>) -> bool {
    matches!(node.local(), "import" | "include" | "redefine" | "override")
}

fn within(limits: Limits, files: usize, bytes: usize) -> Result<(), ContractError> {
    if files > limits.contract_files {
        return Err(ContractError::new(format!("the contract has more than {} files", limits.contract_files)));
    }
    if bytes > limits.contract_bytes {
        let limit = limits.contract_bytes;
        return Err(ContractError::new(format!("the contract is larger than the limit of {limit} bytes")));
    }
    Ok(())
}

/// Parses a WSDL or a schema, and calls anything else what it is.
fn parse<'a>(name: &str, text: &'a str) -> Result<Node<'a>, ContractError> {
    let not_wsdl = |what: &str| ContractError::new(format!("{name} is {what}, not a WSDL or a schema"));
    let root = Node::parse(text);
    if root.as_ref().is_ok_and(|root| matches!(root.local(), "definitions" | "description" | "schema")) {
        return root.map_err(|rejection| ContractError::in_file(name, &rejection));
    }
    let beginning = text.trim_start().chars().take(1_000).collect::<String>().to_lowercase();
    if beginning.contains("<html") || beginning.contains("<!doctype html") {
        let page = not_wsdl("an HTML page");
        return Err(ContractError::new(format!("{page}: it may be a server's error or login page, so fetch it again")));
    }
    Err(match root {
        Ok(root) => not_wsdl(&format!("an XML document whose root is <{}>", brief(root.local()))),
        Err(_) if beginning.starts_with(['{', '[']) => not_wsdl("JSON"),
        Err(rejection) => ContractError::in_file(name, &rejection),
    })
}
