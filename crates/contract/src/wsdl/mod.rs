//! The operations of a WSDL, in one form for WSDL 1.1 and 2.0.

mod canonical;
mod v1;
mod v2;

use std::collections::HashMap;

use serde::Serialize;

pub(crate) use self::canonical::{around_element, canonical};
use crate::bundle::{Document, is_import};
use crate::error::{ContractError, Warnings};
use crate::soap::SoapVersion;
use crate::xml::{Name, Node};

/// How an operation's parts become the SOAP body.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    /// Each part is an element of the body.
    Document,
    /// The parts are wrapped in an element named after the operation.
    Rpc,
}

/// One operation of a contract.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Operation {
    /// Its name in the WSDL.
    pub name: String,
    /// What selects it: its name, with `:1`, `:2` and so on when different operations share that.
    pub selector: String,
    /// The port type, or WSDL 2.0 interface, that declares it.
    pub port_type: String,
    /// Document or RPC.
    pub style: Style,
    /// Whether it uses SOAP encoding rather than literal XML.
    pub encoded: bool,
    /// The version of its first SOAP binding, else 1.1.
    pub soap_version: SoapVersion,
    /// Its SOAP action, which may be empty.
    pub action: String,
    /// Whether it has no reply.
    pub one_way: bool,
    /// Whether its binding asks for WS-Addressing headers.
    pub addressing: bool,
    /// The address of its first SOAP port.
    pub endpoint: Option<String>,
    /// What the WSDL says of it.
    pub documentation: Option<String>,
    #[serde(skip)]
    pub(crate) namespace: String,
    #[serde(skip)]
    pub(crate) has_soap_binding: bool,
    /// The message that opens the exchange. In a notification, WSDL calls that the output.
    #[serde(skip)]
    pub(crate) input: Payload,
    #[serde(skip)]
    pub(crate) output: Option<Payload>,
}

/// One message of an operation, as bound to SOAP.
#[derive(Debug, Clone, Default)]
pub(crate) struct Payload {
    /// In the RPC style, the element around the parts.
    pub wrapper: Option<Name>,
    pub parts: Vec<Part>,
    pub headers: Vec<Part>,
    /// Why the parts are unknown, if they are.
    pub flaw: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Part {
    pub name: String,
    pub content: Content,
    /// The file and the offset at which it is declared.
    pub at: (usize, usize),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Content {
    Element(Name),
    Type(Name),
}

/// A WSDL element, with the file that it is in.
#[derive(Clone, Copy)]
struct Item<'t> {
    file: usize,
    document: &'t Document<'t>,
    node: &'t Node<'t>,
}

impl<'t> Item<'t> {
    fn with(self, node: &'t Node<'t>) -> Self {
        Self { node, ..self }
    }

    fn all(self, local: &'static str) -> impl Iterator<Item = Self> {
        self.node.all(local).map(move |node| self.with(node))
    }

    fn name(self) -> &'t str {
        self.node.get("name").unwrap_or("")
    }

    fn namespace(self) -> &'t str {
        self.document.root.get("targetNamespace").unwrap_or("")
    }

    /// The name in `attribute`. An undeclared prefix gives no namespace, and lookups then go by the local name.
    fn reference(self, attribute: &str) -> Option<Name> {
        let value = self.node.get(attribute).filter(|value| !value.is_empty())?;
        Some(self.node.tag.scope.resolve(value).unwrap_or_else(|| Name::new("", local_part(value))))
    }

    fn is(self, other: Self) -> bool {
        std::ptr::eq(self.node, other.node)
    }

    fn place(self) -> String {
        self.document.place(self.node)
    }
}

fn local_part(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

/// The top-level elements of every WSDL in a bundle.
struct Definitions<'t> {
    items: Vec<Item<'t>>,
    by_name: HashMap<(&'t str, &'t str), Vec<Item<'t>>>,
    /// What to do about the first `wsdl:import` that could not be read.
    unread: Option<String>,
}

impl<'t> Definitions<'t> {
    fn new(documents: &'t [Document<'t>], warnings: &mut Warnings) -> Self {
        let mut all = Self { items: Vec::new(), by_name: HashMap::new(), unread: None };
        for (file, document) in documents.iter().enumerate().filter(|(_, found)| found.root.local() != "schema") {
            for node in &document.root.children {
                let item = Item { file, document, node };
                all.items.push(item);
                all.by_name.entry((node.local(), item.name())).or_default().push(item);
                if is_import(node)
                    && let Some(Err(advice)) = document.follow(node)
                {
                    warnings.add(|| format!("{}: {advice}", item.place()));
                    all.unread.get_or_insert(advice);
                }
            }
        }
        all
    }

    fn all(&self, kind: &'static str) -> impl Iterator<Item = Item<'t>> {
        self.items.iter().copied().filter(move |item| item.node.local() == kind)
    }

    /// What `from` refers to in `attribute`. Generators often get the prefix wrong, so the local name will do.
    fn find(&self, kind: &'static str, from: Item<'t>, attribute: &str) -> Option<Item<'t>> {
        let named = self.by_name.get(&(kind, local_part(from.node.get(attribute)?)))?;
        let wanted = from.reference(attribute)?;
        named.iter().find(|item| item.namespace() == wanted.ns).or(named.first()).copied()
    }

    /// The address of the first port that uses `binding`.
    fn endpoint(&self, binding: Item<'t>) -> Option<String> {
        let ports = self.all("service").flat_map(|service| service.all("port").chain(service.all("endpoint")));
        let mut ports =
            ports.filter(|&port| self.find("binding", port, "binding").is_some_and(|found| found.is(binding)));
        ports
            .find_map(|port| port.node.get("address").or_else(|| port.node.child("address")?.get("location")))
            .map(Into::into)
    }

    /// Whether `binding` asks for WS-Addressing, itself or through a policy.
    fn uses_addressing(&self, binding: Item<'t>) -> bool {
        fn asks(node: &Node<'_>) -> bool {
            let optional = node.tag.attributes.iter().any(|found| found.local == "Optional" && found.value == "true");
            !optional && (matches!(node.local(), "UsingAddressing" | "Addressing") || node.children.iter().any(asks))
        }
        let ids: Vec<_> =
            binding.node.all("PolicyReference").filter_map(|node| node.get("URI")?.strip_prefix('#')).collect();
        let referred = |policy: &Item<'_>| {
            policy.node.tag.attributes.iter().any(|found| found.local == "Id" && ids.contains(&&*found.value))
        };
        asks(binding.node) || self.all("Policy").filter(referred).any(|policy| asks(policy.node))
    }

    fn undefined(&self, kind: &str, from: Item<'t>, attribute: &str) -> String {
        let name = from.node.get(attribute).unwrap_or("(unnamed)");
        let advice = self.unread.as_ref().map_or(String::new(), |advice| format!(", and {advice}"));
        format!("{}: the {kind} {name} is not defined{advice}", from.place())
    }
}

/// Every operation that the documents declare, each once.
pub(crate) fn operations(documents: &[Document<'_>], warnings: &mut Warnings) -> Result<Vec<Operation>, ContractError> {
    let entry = documents.first().ok_or_else(|| ContractError::new("the contract has no files"))?;
    let name = &entry.file.name;
    if entry.root.local() == "schema" {
        return Err(ContractError::new(format!("{name} is a schema, not a WSDL: use --xsd {name} --element NAME")));
    }
    let definitions = Definitions::new(documents, warnings);
    let mut found = v1::operations(&definitions, warnings);
    found.extend(v2::operations(&definitions));
    if found.is_empty() {
        let advice = definitions.unread.map_or(String::new(), |advice| format!(", and {advice}"));
        return Err(ContractError::new(format!("{name} declares no operations{advice}")));
    }
    Ok(distinct(found))
}

/// Drops the twins that .NET writes for HTTP GET and POST, and plain repeats; then numbers the overloads.
fn distinct(mut found: Vec<Operation>) -> Vec<Operation> {
    found.sort_by_key(|operation| !operation.has_soap_binding);
    let mut kept: Vec<Operation> = Vec::new();
    let mut namesakes: HashMap<String, Vec<usize>> = HashMap::new();
    for operation in found {
        let earlier = namesakes.entry(operation.name.clone()).or_default();
        let repeats = |other: &Operation| {
            let signature = |of: &Operation| of.input.parts.iter().map(|part| part.content.clone()).collect::<Vec<_>>();
            (other.has_soap_binding && !operation.has_soap_binding)
                || (other.input.wrapper == operation.input.wrapper && signature(other) == signature(&operation))
        };
        if !earlier.iter().take(crate::limits::LISTED).any(|&at| repeats(&kept[at])) {
            earlier.push(kept.len());
            kept.push(operation);
        }
    }
    for overloads in namesakes.values().filter(|overloads| overloads.len() > 1) {
        for (number, &at) in (1..).zip(overloads) {
            kept[at].selector = format!("{}:{number}", kept[at].name);
        }
    }
    kept
}

impl Operation {
    /// An operation as its port type declares it, before any binding.
    fn unbound(port_type: Item<'_>, operation: Item<'_>) -> Self {
        Self {
            name: operation.name().to_owned(),
            selector: operation.name().to_owned(),
            port_type: port_type.name().to_owned(),
            style: Style::Document,
            encoded: false,
            soap_version: SoapVersion::V11,
            action: String::new(),
            one_way: true,
            addressing: false,
            endpoint: None,
            documentation: operation.node.documentation(),
            namespace: port_type.namespace().to_owned(),
            has_soap_binding: false,
            input: Payload::default(),
            output: None,
        }
    }
}

/// An operation's messages in the order sent, whichever of `input` and `output` comes first.
fn exchange(operation: Item<'_>) -> impl Iterator<Item = Item<'_>> {
    let messages = operation.node.children.iter().filter(|node| matches!(node.local(), "input" | "output"));
    messages.map(move |node| operation.with(node))
}

/// The WS-Addressing action of a message, which stands in for a missing SOAP action.
fn addressing_action(message: Item<'_>) -> Option<&str> {
    message.node.tag.attributes.iter().find(|found| found.local == "Action").map(|found| found.value.trim())
}
