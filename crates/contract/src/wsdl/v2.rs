//! WSDL 2.0, and its last drafts, which differ only in their namespaces.

use std::collections::HashMap;

use super::{Content, Definitions, Item, Operation, Part, Payload, addressing_action, exchange, local_part};
use crate::soap::SoapVersion;

pub(super) fn operations(definitions: &Definitions<'_>) -> Vec<Operation> {
    let bindings: Vec<_> = definitions.all("binding").filter(|binding| is_soap(*binding)).collect();
    let mut found = Vec::new();
    for interface in definitions.all("interface") {
        let is_for = |binding: &Item<'_>| binding.node.get("interface").map(local_part) == Some(interface.name());
        // A binding of an interface that extends this one binds these operations too.
        let binding = bindings.iter().copied().find(is_for).or(bindings.first().copied());
        let details: HashMap<_, _> = (binding.iter().flat_map(|binding| binding.all("operation")))
            .filter_map(|bound| Some((local_part(bound.node.get("ref")?), bound)))
            .collect();
        let endpoint = binding.and_then(|binding| definitions.endpoint(binding));
        let addressing = binding.is_some_and(|binding| definitions.uses_addressing(binding));
        for declared in interface.all("operation").filter(|declared| !declared.name().is_empty()) {
            let bound = details.get(declared.name()).copied();
            let mut messages = exchange(declared);
            let (first, second) = (messages.next(), messages.next());
            let action = bound.and_then(|bound| extension(bound, "action")).or(first.and_then(addressing_action));
            let is_1_2 = binding.is_some_and(|binding| extension(binding, "version") != Some("1.1"));
            found.push(Operation {
                soap_version: if is_1_2 { SoapVersion::V12 } else { SoapVersion::V11 },
                action: action.unwrap_or("").to_owned(),
                one_way: second.is_none(),
                addressing,
                endpoint: endpoint.clone(),
                has_soap_binding: binding.is_some(),
                input: first.map(|message| payload(message, bound)).unwrap_or_default(),
                output: second.map(|message| payload(message, bound)),
                ..Operation::unbound(interface, declared)
            });
        }
    }
    found
}

fn is_soap(binding: Item<'_>) -> bool {
    binding.node.get("type").is_some_and(|kind| kind.contains("/soap"))
}

fn extension<'t>(item: Item<'t>, local: &str) -> Option<&'t str> {
    let mut attributes = item.node.tag.attributes.iter();
    attributes.find(|found| found.local == local && found.ns.contains("/soap")).map(|found| found.value.trim())
}

fn payload<'t>(message: Item<'t>, bound: Option<Item<'t>>) -> Payload {
    let sides = bound.into_iter().flat_map(exchange).filter(|side| side.node.local() == message.node.local());
    let headers = sides.flat_map(|side| side.all("header")).filter_map(part).collect();
    match message.node.get("element") {
        Some("#none") => Payload { headers, ..Payload::default() },
        Some("#any" | "#other") | None => {
            let flaw = format!("{}: the message names no element, so it may hold anything", message.place());
            Payload { headers, flaw: Some(flaw), ..Payload::default() }
        }
        Some(_) => Payload { headers, parts: part(message).into_iter().collect(), ..Payload::default() },
    }
}

fn part(item: Item<'_>) -> Option<Part> {
    let element = item.reference("element")?;
    Some(Part {
        name: element.local.clone(),
        content: Content::Element(element),
        at: (item.file, item.node.tag.offset),
    })
}
