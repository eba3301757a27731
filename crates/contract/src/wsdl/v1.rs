//! WSDL 1.1.

use std::collections::HashMap;

use super::{Content, Definitions, Item, Operation, Part, Payload, Style, addressing_action, exchange};
use crate::error::Warnings;
use crate::soap::SoapVersion;
use crate::xml::{Name, Node, XS};

struct Binding<'t> {
    /// Its `soap:binding`.
    soap: &'t Node<'t>,
    operations: HashMap<&'t str, Vec<Item<'t>>>,
    endpoint: Option<String>,
    addressing: bool,
}

pub(super) fn operations<'t>(definitions: &Definitions<'t>, warnings: &mut Warnings) -> Vec<Operation> {
    let mut bindings: HashMap<_, Vec<_>> = HashMap::new();
    for item in definitions.all("binding") {
        let Some(soap) = item.node.all("binding").find(|node| node.tag.ns.contains("/soap")) else { continue };
        let Some(port_type) = definitions.find("portType", item, "type") else {
            warnings.add(|| definitions.undefined("port type", item, "type"));
            continue;
        };
        let mut operations: HashMap<_, Vec<_>> = HashMap::new();
        item.all("operation").for_each(|bound| operations.entry(bound.name()).or_default().push(bound));
        let (endpoint, addressing) = (definitions.endpoint(item), definitions.uses_addressing(item));
        let binding = Binding { soap, operations, endpoint, addressing };
        bindings.entry(std::ptr::from_ref(port_type.node)).or_default().push(binding);
    }

    let mut found = Vec::new();
    for port_type in definitions.all("portType") {
        let bindings = bindings.get(&std::ptr::from_ref(port_type.node)).map_or(&[][..], Vec::as_slice);
        let mut overloads = HashMap::new();
        for declared in port_type.all("operation").filter(|declared| !declared.name().is_empty()) {
            let overload = *overloads.entry(declared.name()).and_modify(|count| *count += 1).or_insert(0);
            let bound = bindings.iter().find_map(|binding| Some((binding, binding.find(declared, overload)?)));
            let operation = read(definitions, port_type, declared, bound);
            for flaw in [&operation.input].into_iter().chain(&operation.output).filter_map(|sent| sent.flaw.as_ref()) {
                warnings.add(|| flaw.clone());
            }
            found.push(operation);
        }
    }
    found
}

impl<'t> Binding<'t> {
    /// Overloads are told apart by the name of their input, else by their order.
    fn find(&self, declared: Item<'t>, overload: usize) -> Option<Item<'t>> {
        let input = |operation: Item<'t>| operation.node.child("input")?.get("name");
        let namesakes = self.operations.get(declared.name())?;
        let by_input = namesakes.iter().find(|&&bound| input(bound).is_some() && input(bound) == input(declared));
        by_input.or(namesakes.get(overload)).or(namesakes.first()).copied()
    }
}

fn read<'t>(
    definitions: &Definitions<'t>,
    port_type: Item<'t>,
    declared: Item<'t>,
    bound: Option<(&Binding<'t>, Item<'t>)>,
) -> Operation {
    let mut operation = Operation::unbound(port_type, declared);
    let side = |message: Item<'t>| bound.and_then(|(_, bound)| bound.all(side_name(message)).next());
    let mut messages = exchange(declared);
    let (first, second) = (messages.next(), messages.next());
    if let Some(first) = first {
        operation.input = payload(definitions, first, side(first));
        operation.action = addressing_action(first).unwrap_or("").to_owned();
        operation.encoded = side(first).and_then(soap_body).is_some_and(|body| body.get("use") == Some("encoded"));
    }
    operation.output = second.map(|second| payload(definitions, second, side(second)));
    operation.one_way = second.is_none();

    let style = match bound {
        Some((binding, bound)) => {
            let soap = bound.node.child("operation");
            operation.has_soap_binding = true;
            operation.endpoint.clone_from(&binding.endpoint);
            operation.addressing = binding.addressing;
            if binding.soap.tag.ns.contains("soap12") {
                operation.soap_version = SoapVersion::V12;
            }
            if let Some(action) = soap.and_then(|soap| soap.get("soapAction")).filter(|action| !action.is_empty()) {
                action.clone_into(&mut operation.action);
            }
            soap.and_then(|soap| soap.get("style")).or(binding.soap.get("style"))
        }
        // Parts that are types need a wrapper to make one message.
        None => operation.input.parts.iter().any(|part| matches!(part.content, Content::Type(_))).then_some("rpc"),
    };
    if style.is_some_and(|style| style.eq_ignore_ascii_case("rpc")) {
        let wrapper = |message: Option<Item<'t>>, suffix: &str| {
            let namespace = message.and_then(side).and_then(soap_body).and_then(|body| body.get("namespace"));
            Some(Name::new(namespace.unwrap_or(port_type.namespace()), &format!("{}{suffix}", declared.name())))
        };
        operation.style = Style::Rpc;
        operation.input.wrapper = wrapper(first, "");
        if let Some(output) = &mut operation.output {
            output.wrapper = wrapper(second, "Response");
        }
    }
    operation
}

fn side_name(message: Item<'_>) -> &'static str {
    if message.node.local() == "input" { "input" } else { "output" }
}

/// The elements that bind one message. With MIME attachments, SOAP's lie inside a `mime:part`.
fn extensions(side: Item<'_>) -> impl Iterator<Item = Item<'_>> {
    let in_mime =
        side.node.all("multipartRelated").flat_map(|related| related.all("part")).flat_map(|part| &part.children);
    side.node.children.iter().chain(in_mime).map(move |node| side.with(node))
}

fn soap_body(side: Item<'_>) -> Option<&Node<'_>> {
    extensions(side).map(|item| item.node).find(|node| node.local() == "body")
}

fn payload<'t>(definitions: &Definitions<'t>, declared: Item<'t>, side: Option<Item<'t>>) -> Payload {
    let Some(message) = definitions.find("message", declared, "message") else {
        let flaw = declared.node.get("message").map(|_| definitions.undefined("message", declared, "message"));
        return Payload { flaw, ..Payload::default() };
    };
    let (mut headers, mut elsewhere) = (Vec::new(), Vec::new());
    for extension in side.into_iter().flat_map(extensions) {
        let name = extension.node.get("part");
        match (extension.node.local(), definitions.find("message", extension, "message")) {
            ("header", Some(holder)) => {
                headers.extend(holder.all("part").find(|part| Some(part.name()) == name).map(part));
                elsewhere.extend(name.filter(|_| holder.is(message)));
            }
            ("content", _) => elsewhere.extend(name),
            _ => {}
        }
    }
    let listed = side.and_then(soap_body).and_then(|body| body.get("parts"));
    let in_body = |part: &Item<'_>| match listed {
        Some(listed) => listed.split_whitespace().any(|name| name == part.name()),
        None => !elsewhere.contains(&part.name()),
    };
    Payload { parts: message.all("part").filter(in_body).map(part).collect(), headers, ..Payload::default() }
}

fn part(item: Item<'_>) -> Part {
    let content = match item.reference("element") {
        Some(element) => Content::Element(element),
        None => Content::Type(item.reference("type").unwrap_or_else(|| Name::new(XS, "anyType"))),
    };
    Part { name: item.name().to_owned(), content, at: (item.file, item.node.tag.offset) }
}
