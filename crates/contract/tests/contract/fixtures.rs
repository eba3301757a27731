//! Small contracts for the tests, and the checks that several of them make.

use std::io;

use soapbox_contract::{Bundle, Contract, ContractError, Interface, Limits, Schema, Source, diff};

pub(crate) const HARBOUR: &str = include_str!("../contracts/harbour.wsdl");
pub(crate) const SURVEY: &str = include_str!("../contracts/survey.wsdl");
pub(crate) const FERRY: &str = include_str!("../contracts/ferry.wsdl");
pub(crate) const ARRIVAL: &str = include_str!("../contracts/arrival.xml");
pub(crate) const ARRIVAL_JSON: &str = include_str!("../contracts/arrival.json");

pub(crate) const XS: &str = "xmlns:xs='http://www.w3.org/2001/XMLSchema'";
pub(crate) const XSI: &str = "xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance'";

/// A WSDL with these schemas, whose operation `Send` takes the element `m` of `urn:t`.
pub(crate) fn wsdl_with(schemas: &str) -> String {
    format!(
        "<definitions xmlns='http://schemas.xmlsoap.org/wsdl/' {XS} xmlns:t='urn:t' xmlns:o='urn:o' \
           targetNamespace='urn:t'><types>{schemas}</types>
           <message name='M'><part name='body' element='t:m'/></message>
           <portType name='P'><operation name='Send'><input message='t:M'/></operation></portType>
         </definitions>"
    )
}

/// The same, where `m` is a sequence of `particles`, and the schema has `definitions` too.
pub(crate) fn wsdl(particles: &str, definitions: &str) -> String {
    wsdl_with(&format!(
        "<xs:schema targetNamespace='urn:t' elementFormDefault='qualified'>{definitions}\
           <xs:element name='m'><xs:complexType><xs:sequence>{particles}</xs:sequence></xs:complexType></xs:element>\
         </xs:schema>"
    ))
}

/// The element `v`, of a restriction of `base`.
pub(crate) fn restricted(base: &str, facets: &[(&str, &str)]) -> String {
    let facets: String = facets.iter().map(|(facet, value)| format!("<xs:{facet} value='{value}'/>")).collect();
    let restriction = format!("<xs:restriction base='xs:{base}'>{facets}</xs:restriction>");
    format!("<xs:element name='v'><xs:simpleType>{restriction}</xs:simpleType></xs:element>")
}

pub(crate) fn message(content: &str) -> String {
    format!("<m xmlns='urn:t' {XSI}>{content}</m>")
}

pub(crate) fn contract(wsdl: &str) -> Contract {
    Contract::read(Bundle::from_text("test.wsdl", wsdl), Limits::default()).unwrap()
}

pub(crate) fn interface(wsdl: &str) -> Interface {
    contract(wsdl).interface(None).unwrap()
}

pub(crate) fn schema(wsdl: &str) -> Schema {
    interface(wsdl).compile().unwrap()
}

/// Reads from `files`, which have paths or URLs for names.
pub(crate) fn reader(files: &[(&str, impl AsRef<[u8]>)]) -> impl FnMut(Source<'_>) -> io::Result<Vec<u8>> {
    |source| {
        let wanted = match source {
            Source::File(path) => path.to_str().unwrap(),
            Source::Url(url) => url,
        };
        let found = files.iter().find(|(name, _)| *name == wanted);
        found.map(|(_, bytes)| bytes.as_ref().to_vec()).ok_or(io::ErrorKind::NotFound.into())
    }
}

/// The contract that begins at the first of `files`.
pub(crate) fn gather(files: &[(&str, impl AsRef<[u8]>)]) -> Result<Contract, ContractError> {
    Contract::read(Bundle::gather(files[0].0, &[], Limits::default(), reader(files))?, Limits::default())
}

/// All that is wrong with a message, whether it is invalid or cannot be read. Empty if it is valid.
pub(crate) fn problems(schema: &mut Schema, text: &str) -> String {
    let problems = schema.check(text, &[]).map_or_else(|rejection| rejection.problems, |checked| checked.problems);
    problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

#[track_caller]
pub(crate) fn assert_mentions(text: impl ToString, part: &str) {
    assert!(text.to_string().contains(part), "{part:?} is not in {:?}", text.to_string());
}

/// Checks that samples survive the way through JSON, and that the canonical WSDL describes the same messages.
pub(crate) fn exercise(interface: &Interface, seeds: u64) -> Result<(), String> {
    let mut schema = interface.compile().map_err(|error| error.to_string())?;
    schema.smallest_reply().map_err(|error| error.to_string())?;
    for seed in [None].into_iter().chain((0..seeds).map(Some)) {
        let sample = if let Some(seed) = seed { schema.random_sample(seed) } else { schema.sample() };
        let json = schema.to_json(&sample.map_err(|error| error.to_string())?).unwrap();
        let again = schema.check(&json, &[]).unwrap();
        if !again.problems.is_empty() || schema.to_json(&again.message.body).unwrap() != json {
            return Err(format!("seed {seed:?}: {json} does not survive: {:?}", again.problems));
        }
    }
    let served = self::interface(&interface.document("http://localhost/soap/t", None).unwrap());
    match diff(interface, &served).map_err(|error| error.to_string())?.changes.first() {
        Some(change) => Err(format!("the canonical WSDL differs: {change}")),
        None => Ok(()),
    }
}
