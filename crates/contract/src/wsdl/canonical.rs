//! Writes the WSDL that a topic serves: WSDL 1.1, one operation, and schemas that strict tools accept.

use super::{Content, Operation, Style};
use crate::model::{Body, Model, xsd};
use crate::soap::SoapVersion;
use crate::xml::{Name, SOAP_ENCODING, WSDL, Writer, XS};

const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
const FALLBACK_NAMESPACE: &str = "urn:soapbox:topic";

fn binding_namespace(version: SoapVersion) -> &'static str {
    match version {
        SoapVersion::V11 => "http://schemas.xmlsoap.org/wsdl/soap/",
        SoapVersion::V12 => "http://schemas.xmlsoap.org/wsdl/soap12/",
    }
}

pub(crate) fn canonical(operation: &Operation, model: &Model, bodies: &[&Body], address: &str) -> String {
    let namespace = if operation.namespace.is_empty() { FALLBACK_NAMESPACE } else { &operation.namespace };
    let own = |local: &str| Name::new(namespace, local);
    let port_type = if crate::xml::is_local_name(&operation.port_type) { &operation.port_type } else { "Topic" };
    let sides: Vec<_> = [("input", "Input"), ("output", "Output")].into_iter().zip(bodies).collect();
    let mut versions =
        [(SoapVersion::V11, format!("{port_type}Soap")), (SoapVersion::V12, format!("{port_type}Soap12"))];
    versions.sort_by_key(|(version, _)| *version != operation.soap_version);

    let mut out = definitions(port_type, namespace);
    out.declare("soap", binding_namespace(SoapVersion::V11));
    out.declare("soap12", binding_namespace(SoapVersion::V12));
    xsd::write_types(model, address, &mut out);
    for ((_, suffix), body) in &sides {
        message(&mut out, &format!("{}{suffix}", operation.name), &body.parts);
        if !body.headers.is_empty() {
            message(&mut out, &format!("{}{suffix}Headers", operation.name), &body.headers);
        }
    }

    out.start(WSDL, "portType").set("name", port_type).start(WSDL, "operation").set("name", &operation.name);
    if let Some(text) = &operation.documentation {
        out.start(WSDL, "documentation").text(text).end();
    }
    for ((side, suffix), _) in &sides {
        out.start(WSDL, side).set_name("message", &own(&format!("{}{suffix}", operation.name))).end();
    }
    out.end().end();

    let style = if operation.style == Style::Rpc { "rpc" } else { "document" };
    let usage = if operation.encoded { "encoded" } else { "literal" };
    for (version, binding) in &versions {
        let soap = binding_namespace(*version);
        out.start(WSDL, "binding").set("name", binding).set_name("type", &own(port_type));
        out.start(soap, "binding").set("style", style).set("transport", "http://schemas.xmlsoap.org/soap/http").end();
        out.start(WSDL, "operation").set("name", &operation.name);
        out.start(soap, "operation").set("soapAction", &operation.action).set("style", style).end();
        for ((side, suffix), body) in &sides {
            out.start(WSDL, side).start(soap, "body").set("use", usage);
            out.set_some("namespace", body.wrapper.as_ref().map(|wrapper| wrapper.ns.as_str()));
            out.set_some("encodingStyle", operation.encoded.then_some(SOAP_ENCODING)).end();
            for (part, _) in &body.headers {
                out.start(soap, "header").set_name("message", &own(&format!("{}{suffix}Headers", operation.name)));
                out.set("part", part).set("use", "literal").end();
            }
            out.end();
        }
        out.end().end();
    }

    out.start(WSDL, "service").set("name", &format!("{port_type}Service"));
    for (version, binding) in &versions {
        out.start(WSDL, "port").set("name", binding).set_name("binding", &own(binding));
        out.start(binding_namespace(*version), "address").set("location", address).end().end();
    }
    out.end().end();
    format!("{DECLARATION}{}\n", out.finish())
}

/// A WSDL whose one operation sends `element`, of the schema at `location`.
pub(crate) fn around_element(element: &Name, location: &str) -> String {
    let namespace = if element.ns.is_empty() { FALLBACK_NAMESPACE } else { &element.ns };
    let mut out = definitions(&element.local, namespace);
    out.start(WSDL, "types").start(XS, "schema").start(XS, "import").set("schemaLocation", location).end().end().end();
    message(&mut out, "Message", &[("body".to_owned(), Content::Element(element.clone()))]);
    out.start(WSDL, "portType").set("name", &format!("{}Feed", element.local));
    out.start(WSDL, "operation").set("name", &element.local);
    out.start(WSDL, "input").set_name("message", &Name::new(namespace, "Message")).end().end().end().end();
    out.finish()
}

fn definitions(name: &str, namespace: &str) -> Writer {
    let mut out = Writer::new(true, false);
    out.start(WSDL, "definitions").set("name", name).set("targetNamespace", namespace);
    out.declare("xs", XS);
    out.declare("tns", namespace);
    out
}

fn message(out: &mut Writer, name: &str, parts: &[(String, Content)]) {
    out.start(WSDL, "message").set("name", name);
    for (name, content) in parts {
        out.start(WSDL, "part").set("name", name);
        match content {
            Content::Element(element) => out.set_name("element", element).end(),
            Content::Type(ty) => out.set_name("type", ty).end(),
        };
    }
    out.end();
}
