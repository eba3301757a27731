//! A contract from the files of a form.

use super::{Refusal, kind::Item};
use crate::imports::Imports;
use bytes::Bytes;
use soapbox_contract::{Bundle, Limits, Source};
use soapbox_protocol::{Error, ErrorCode};
use std::{collections::HashMap, path::PathBuf};

/// For a file that came without a name.
const UNNAMED: &str = "contract.wsdl";

/// The first file is the WSDL, or with `element` the schema. One that is named as a URL or a namespace stands for that.
pub(super) fn bundle(files: Vec<Item>, element: Option<&str>, limits: Limits) -> Result<Bundle, Refusal> {
    let name_of = |file: &Item| file.file_name.clone().unwrap_or_else(|| UNNAMED.to_owned());
    let entry = files.first().map(name_of).unwrap_or_default();
    let mut named = HashMap::<String, Bytes>::new();
    for file in files {
        let name = name_of(&file);
        // The mark overrides a declaration that names another encoding.
        let bytes = if file.charset.is_some() { format!("\u{feff}{}", file.text()?).into() } else { file.bytes };
        if named.insert(name.clone(), bytes).is_some() {
            let advice = "name each by its path from the WSDL, as curl does with `;filename=common/types.xsd`";
            return Err(Refusal::bad(format!("two files are called {name:?}: {advice}")));
        }
    }
    let is_uri = |name: &&String| name.contains(':');
    let locations = Vec::from_iter(named.keys().filter(is_uri).map(|name| (name.clone(), PathBuf::from(name))));

    let mut imports = Imports::among(&named);
    let read = |source: Source<'_>| imports.read(source);
    let gathered = match element {
        Some(element) => Bundle::gather_schema(&entry, element, &locations, limits, read),
        None => Bundle::gather(&entry, &locations, limits, read),
    };
    gathered.map_err(|cause| Error::new(ErrorCode::InvalidContract, cause).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn importing(name: &str, locations: &[&str]) -> Item {
        let imports = String::from_iter(locations.iter().map(|it| format!("<include schemaLocation=\"{it}\"/>")));
        Item { file_name: Some(name.to_owned()), ..Item::of(format!("<schema id=\"{name}\">{imports}</schema>")) }
    }

    fn sources(files: Vec<Item>) -> Vec<String> {
        let bundle = bundle(files, None, Limits::default()).unwrap();
        let source = |name| format!("{name}<{}", bundle.text(name).unwrap().split('"').nth(1).unwrap());
        bundle.files().map(source).collect()
    }

    #[test]
    fn an_import_is_found_by_its_path_its_url_or_its_ending() {
        let locations = ["a/t.xsd", "b/t.xsd", "http://h.example/s?xsd=1", "http://h.example/u.xsd", "../v.xsd"];
        let imports = ["b/t.xsd", "a/t.xsd", "http://h.example/s?xsd=1", "u.xsd", "v.xsd"].map(|it| importing(it, &[]));
        let found = sources([importing("main", &locations)].into_iter().chain(imports).collect());
        assert_eq!(found[1..3], ["a/t.xsd<a/t.xsd", "b/t.xsd<b/t.xsd"]);
        assert_eq!(found[3], "http://h.example/s?xsd=1<http://h.example/s?xsd=1");
        assert_eq!(found[4..], ["http://h.example/u.xsd<u.xsd", "../v.xsd<v.xsd"]);
    }

    #[test]
    fn a_charset_overrides_the_declaration() {
        let file = Item::of("<?xml version='1.0' encoding='ISO-8859-1'?><schema id=\"Zürich\"/>".to_owned());
        assert_eq!(sources(vec![Item { charset: Some("utf-8".to_owned()), ..file }]), ["contract.wsdl<Zürich"]);
    }

    #[test]
    fn one_file_does_not_stand_in_for_two() {
        let files = vec![importing("main", &["a/t.xsd", "b/t.xsd"]), importing("t.xsd", &[])];
        assert_eq!(sources(files), ["main<main", "a/t.xsd<t.xsd"]);
    }
}
