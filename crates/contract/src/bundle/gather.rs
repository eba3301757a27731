//! Follows a contract's imports and collects its files.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::PathBuf;

use super::origin::{Origin, Source, supplied};
use super::{Bundle, File, Link, is_import, location, parse, within};
use crate::error::{ContractError, one_of};
use crate::limits::Limits;
use crate::model::Index;
use crate::text::decode;
use crate::xml::{Name, Node};

impl Bundle {
    /// Collects the WSDL at `entry`, a path or a URL, and all that it imports.
    ///
    /// `locations` names the local file that stands in for a URL, a relative location or an imported namespace.
    /// `read` does all the I/O, and may refuse. An import that cannot be read is recorded, and matters only to an
    /// operation that needs it.
    pub fn gather(
        entry: &str,
        locations: &[(String, PathBuf)],
        limits: Limits,
        mut read: impl FnMut(Source<'_>) -> io::Result<Vec<u8>>,
    ) -> Result<Self, ContractError> {
        let first = Origin::entry(entry, locations);
        let shown = if matches!(first.source(), Some(Source::File(_))) { entry } else { &first.name };
        let bytes =
            fetch(&first, &mut read).map_err(|why| ContractError::new(format!("cannot read {shown}: {why}")))?;
        within(limits, 1, bytes.len())?;

        let mut total = bytes.len();
        let mut seen = HashMap::from([(first.identity(), Link::File(0))]);
        let mut found = vec![Found::new(first, &bytes, locations)?];
        let mut at = 0;
        while at < found.len() {
            for location in std::mem::take(&mut found[at].imports) {
                let origin = found[at].origin.follow(&location, locations);
                let identity = origin.identity();
                if !seen.contains_key(&identity) {
                    // Attempts count too, or a file of nothing but dead imports would keep the caller fetching.
                    within(limits, seen.len() + 1, total)?;
                    let bytes = fetch(&origin, &mut read);
                    total += bytes.as_ref().map_or(0, Vec::len);
                    within(limits, 0, total)?;
                    let name = origin.name.clone();
                    let next = bytes.and_then(|bytes| Found::new(origin, &bytes, locations).map_err(|e| e.to_string()));
                    let link = match next {
                        Ok(next) => {
                            found.push(next);
                            Link::File(found.len() - 1)
                        }
                        Err(reason) => Link::Unread { location: name, reason },
                    };
                    seen.insert(identity.clone(), link);
                }
                found[at].file.links.insert(location, seen[&identity].clone());
            }
            at += 1;
        }
        Ok(Self { files: found.into_iter().map(|found| found.file).collect() })
    }

    /// Like [`gather`](Self::gather), for a feed that has a schema and no WSDL. It gets one, with a one-way
    /// operation named after `element`, which is a local name or `{namespace}name`.
    pub fn gather_schema(
        entry: &str,
        element: &str,
        locations: &[(String, PathBuf)],
        limits: Limits,
        read: impl FnMut(Source<'_>) -> io::Result<Vec<u8>>,
    ) -> Result<Self, ContractError> {
        let mut bundle = Self::gather(entry, locations, limits, read)?;
        let name = find_element(&bundle, element, limits)?;
        let schema = bundle.files[0].name.clone();
        for link in bundle.files.iter_mut().flat_map(|file| file.links.values_mut()) {
            if let Link::File(file) = link {
                *file += 1;
            }
        }
        let text = crate::wsdl::around_element(&name, &schema);
        let links = BTreeMap::from([(schema, Link::File(1))]);
        bundle.files.insert(0, File { name: format!("{}.wsdl", name.local), text, links });
        Ok(bundle)
    }
}

struct Found {
    origin: Origin,
    file: File,
    imports: Vec<String>,
}

impl Found {
    fn new(origin: Origin, bytes: &[u8], locations: &[(String, PathBuf)]) -> Result<Self, ContractError> {
        let text = decode(bytes, None).map_err(|rejection| ContractError::in_file(&origin.name, &rejection))?;
        // XML reads every kind of line end alike, so a checkout with CRLF is the same contract.
        let text = text.replace("\r\n", "\n");
        let mut imports = Vec::new();
        find_imports(&parse(&origin.name, &text)?, locations, &mut imports);
        Ok(Self { file: File { name: origin.name.clone(), text, links: BTreeMap::new() }, origin, imports })
    }
}

fn fetch(origin: &Origin, read: &mut impl FnMut(Source<'_>) -> io::Result<Vec<u8>>) -> Result<Vec<u8>, String> {
    let source = origin.source().ok_or("only http and https are fetched")?;
    read(source).map_err(|error| match (source, error.kind()) {
        (Source::File(_), io::ErrorKind::NotFound) => "there is no such file".to_owned(),
        // The reason is stored, and the error's own words may hold a local path.
        (Source::File(_), kind) if kind != io::ErrorKind::Other => kind.to_string(),
        _ => error.to_string(),
    })
}

fn find_imports(node: &Node<'_>, locations: &[(String, PathBuf)], imports: &mut Vec<String>) {
    for child in &node.children {
        if is_import(child) {
            let namespace = child.get("namespace").filter(|ns| supplied(ns, locations).is_some());
            imports.extend(location(child).or(namespace).map(str::to_owned));
        } else if matches!(child.local(), "types" | "schema") {
            find_imports(child, locations, imports);
        }
    }
}

fn find_element(bundle: &Bundle, wanted: &str, limits: Limits) -> Result<Name, ContractError> {
    let documents = bundle.parse(limits)?;
    let (file, root) = (&documents[0].file.name, &documents[0].root);
    if root.local() != "schema" {
        return Err(ContractError::new(format!("{file} is a WSDL, not a schema: give it without --xsd")));
    }
    let index = Index::new(&documents);
    let own = Name::parse(wanted, root.get("targetNamespace").unwrap_or(""));
    if index.element_names().any(|name| *name == own) {
        return Ok(own);
    }
    match index.element_names().filter(|name| name.local == wanted).collect::<Vec<_>>()[..] {
        [name] => Ok(name.clone()),
        [] => {
            let choices = one_of(index.element_names().map(|name| &name.local));
            Err(ContractError::new(format!("{file} has no element {wanted}: give --element one of {choices}")))
        }
        ref several => {
            Err(ContractError::new(format!("{file} has several {wanted}: give --element one of {}", one_of(several))))
        }
    }
}
