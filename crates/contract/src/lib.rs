//! WSDL, XML Schema, SOAP and their JSON form, for Soapbox. It does no I/O.
//!
//! A [`Bundle`] holds a contract's files, a [`Contract`] lists their operations, an [`Interface`] is one of those,
//! and a [`Schema`] checks its messages.
//!
//! ```
//! use soapbox_contract::{Bundle, Contract, Limits};
//!
//! let wsdl = r#"
//!     <definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:xs="http://www.w3.org/2001/XMLSchema"
//!                  xmlns:tns="urn:tides" targetNamespace="urn:tides">
//!       <message name="Reading"><part name="metres" type="xs:decimal"/></message>
//!       <portType name="Tides"><operation name="Report"><input message="tns:Reading"/></operation></portType>
//!     </definitions>"#;
//! let contract = Contract::read(Bundle::from_text("tides.wsdl", wsdl), Limits::default())?;
//! let mut schema = contract.interface(None)?.compile()?;
//!
//! let checked = schema.check(r#"{"metres": "4,2"}"#, &[])?;
//! assert_eq!(checked.problems[0].to_string(), r#"line 1: <metres> must be a decimal, found "4,2""#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bundle;
mod contract;
mod diff;
mod element;
mod error;
mod interface;
mod json;
mod limits;
mod model;
mod sample;
mod schema;
mod soap;
mod text;
mod typed;
mod validate;
mod words;
mod wsdl;
mod xml;
mod xpath;

pub use crate::bundle::{Bundle, Source};
pub use crate::contract::Contract;
pub use crate::diff::{Change, Diff, diff};
pub use crate::element::Element;
pub use crate::error::{ContractError, Problem, Rejection};
pub use crate::interface::Interface;
pub use crate::json::is_json;
pub use crate::limits::Limits;
pub use crate::schema::{Checked, Schema};
pub use crate::soap::{
    Blame, Message, MimePart, Password, SoapVersion, addressing_headers, certain_fault_reason, fault_reason, root_part,
    security_header, username_token,
};
pub use crate::text::{charset, decode};
pub use crate::words::{Place, Words, terms};
pub use crate::wsdl::{Operation, Style};
pub use crate::xpath::{Assignment, XPath};
