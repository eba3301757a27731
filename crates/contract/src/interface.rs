//! One operation of a contract, and all that can be done with it short of validating.

use std::fmt;
use std::sync::Arc;

use crate::error::{ContractError, Rejection};
use crate::json::{self, FromXml};
use crate::limits::Limits;
use crate::model::{Body, Built, Model, xsd};
use crate::schema::Schema;
use crate::soap::envelope::{self, Bare};
use crate::soap::{Message, SoapVersion, addressing_headers, encoding};
use crate::typed;
use crate::wsdl::{self, Operation};
use crate::xml::{Sink, Tree};

/// One operation of a contract, with the types that it uses. Cheap to clone, and shared between threads.
#[derive(Clone)]
pub struct Interface {
    shared: Arc<(Operation, Built)>,
    pub(crate) limits: Limits,
}

impl Interface {
    pub(crate) fn new(operation: Operation, built: Built, limits: Limits) -> Self {
        Self { shared: Arc::new((operation, built)), limits }
    }

    pub(crate) fn built(&self) -> &Built {
        &self.shared.1
    }

    pub(crate) fn model(&self) -> &Model {
        &self.built().model
    }

    pub(crate) fn input(&self) -> &Body {
        &self.built().input
    }

    /// What the WSDL says of the operation.
    pub fn operation(&self) -> &Operation {
        &self.shared.0
    }

    /// The operation's name.
    pub fn name(&self) -> &str {
        &self.operation().name
    }

    /// What selects the operation again, also when its name is overloaded.
    pub fn selector(&self) -> &str {
        &self.operation().selector
    }

    /// The contract's own version of SOAP.
    pub fn soap_version(&self) -> SoapVersion {
        self.operation().soap_version
    }

    /// The SOAP action, which may be empty.
    pub fn action(&self) -> &str {
        &self.operation().action
    }

    /// Whether the sender expects a reply.
    pub fn has_output(&self) -> bool {
        self.built().output.is_some()
    }

    /// What was tolerated, or is not checked, in the types that the operation uses.
    pub fn warnings(&self) -> &[String] {
        &self.built().warnings
    }

    /// The canonical WSDL, with ports at `address`; or a `file` that it refers to as `{address}?xsd=FILE`.
    pub fn document(&self, address: &str, file: Option<&str>) -> Option<String> {
        let bodies: Vec<_> = [self.input()].into_iter().chain(&self.built().output).collect();
        match file {
            None => Some(wsdl::canonical(self.operation(), self.model(), &bodies, address)),
            Some(file) => xsd::served_file(self.model(), address, file),
        }
    }

    /// Takes a message as [`Schema::check`] does, but checks only that it is well-formed and within the limits.
    pub fn unwrap(&self, text: &str, keep_headers: &[String]) -> Result<Message, Rejection> {
        let converted = json::is_json(text).then(|| self.to_xml(text)).transpose()?;
        envelope::open(converted.as_deref().unwrap_or(text), bare(self.input()), keep_headers, self.limits, &mut ())
    }

    /// Compiles the schema. That fails if the operation's message needs something undefined or unworkable.
    pub fn compile(&self) -> Result<Schema, ContractError> {
        self.require_complete()?;
        Schema::new(self.clone())
    }

    pub(crate) fn require_complete(&self) -> Result<(), ContractError> {
        match &self.built().flaws[..] {
            [] => Ok(()),
            [only] => Err(ContractError::uncheckable(self.name(), only)),
            [first, others @ ..] => {
                Err(ContractError::uncheckable(self.name(), format!("{first} (and {} more)", others.len())))
            }
        }
    }

    /// The JSON form of an envelope or a bare body. What the schema does not expect is kept too.
    pub fn to_json(&self, xml: &str) -> Result<String, Rejection> {
        let mut json = FromXml::new(self.model(), self.input());
        self.read(self.input(), xml, &[], &mut json)?;
        Ok(json.finish())
    }

    /// Like [`to_json`](Self::to_json), for the operation's reply. That of a one-way operation is `null`.
    pub fn reply_to_json(&self, xml: &str) -> Result<String, Rejection> {
        let Some(output) = &self.built().output else { return Ok("null".to_owned()) };
        let mut json = FromXml::new(self.model(), output);
        self.read(output, xml, &[], &mut json)?;
        Ok(json.finish())
    }

    /// The keys that the schema declares at the top of a message's JSON form: elements, then attributes.
    pub fn fields(&self) -> Vec<String> {
        let layout = self.model().layout(match self.input().elements[..] {
            [only] => self.model()[only].ty,
            _ => self.input().ty,
        });
        let elements = layout.fields.iter().map(|field| field.key.clone());
        elements.chain(layout.attributes.iter().map(|(key, _)| key.clone())).collect()
    }

    /// The WS-Addressing header blocks of a call, or nothing if the binding does not ask for them.
    pub fn addressing(&self, to: &str, message_id: &str) -> String {
        if self.operation().addressing { addressing_headers(to, self.action(), message_id) } else { String::new() }
    }

    /// Like [`to_json`](Self::to_json), laid out for people.
    pub fn to_indented_json(&self, xml: &str) -> Result<String, Rejection> {
        self.to_json(xml).map(|json| json::indented(&json))
    }

    /// The body for a message's JSON form. It is not validated.
    pub fn to_xml(&self, json: &str) -> Result<String, Rejection> {
        Ok(json::to_xml(self.model(), self.input(), json, false, self.limits)?.xml)
    }

    /// Like [`to_xml`](Self::to_xml), laid out for people.
    pub fn to_indented_xml(&self, json: &str) -> Result<String, Rejection> {
        Ok(json::to_xml(self.model(), self.input(), json, true, self.limits)?.xml)
    }

    /// A JSON Schema that the JSON form of every valid message fits.
    pub fn json_schema(&self) -> Result<serde_json::Value, ContractError> {
        self.require_complete()?;
        Ok(typed::json_schema::write(self))
    }

    /// A Rust module with serde types for the JSON form. It needs the crates `serde` and `serde_json`.
    pub fn rust_types(&self) -> Result<String, ContractError> {
        self.require_complete()?;
        Ok(typed::rust::write(self, false))
    }

    /// [`rust_types`](Self::rust_types), and a trait for the operation, which needs `soapbox-subscriber-sdk` too.
    pub fn rust(&self) -> Result<String, ContractError> {
        self.require_complete()?;
        Ok(typed::rust::write(self, true))
    }

    /// Unwraps XML, and shows `sink` its body as the schema describes it.
    pub(crate) fn read<'a>(
        &'a self,
        body: &Body,
        xml: &'a str,
        keep_headers: &[String],
        sink: &mut impl Sink<'a>,
    ) -> Result<Message, Rejection> {
        if !body.decoded {
            return envelope::open(xml, bare(body), keep_headers, self.limits, sink);
        }
        let mut tree = Tree::default();
        let message = envelope::open(xml, bare(body), keep_headers, self.limits, &mut tree)?;
        encoding::decode(self.model(), body, &tree.roots, xml, self.limits, sink)?;
        Ok(message)
    }
}

fn bare(body: &Body) -> Bare {
    if body.elements.len() == 1 && !body.decoded { Bare::One } else { Bare::Any }
}

impl fmt::Debug for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interface").field("operation", &self.selector()).finish_non_exhaustive()
    }
}
