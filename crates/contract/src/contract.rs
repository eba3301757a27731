//! A contract and its operations.

use std::fmt;

use crate::bundle::{Bundle, Document};
use crate::error::{ContractError, Warnings, brief, one_of};
use crate::interface::Interface;
use crate::limits::{CONTRACT_BREADTH, CONTRACT_DEPTH, Limits};
use crate::model::{self, Index};
use crate::wsdl::{self, Content, Operation};
use crate::xml::{Event, Reader};

type Documents<'a> = Vec<Document<'a>>;

self_cell::self_cell!(
    struct Parsed {
        owner: Bundle,
        #[covariant]
        dependent: Documents,
    }
);

/// A WSDL, read. Flaws in its schemas do not stop that: they matter only to the operations that meet them.
pub struct Contract {
    parsed: Parsed,
    limits: Limits,
    operations: Vec<Operation>,
    warnings: Vec<String>,
}

impl Contract {
    /// Reads a bundle, which may come from anywhere. No location in it is ever followed.
    pub fn read(bundle: Bundle, limits: Limits) -> Result<Self, ContractError> {
        let parsed = Parsed::try_new(bundle, |bundle| bundle.parse(limits))?;
        let mut warnings: Warnings = Index::new(parsed.borrow_dependent()).warnings;
        let operations = wsdl::operations(parsed.borrow_dependent(), &mut warnings)?;
        Ok(Self { parsed, limits, operations, warnings: warnings.0 })
    }

    /// The files that it was read from.
    pub fn bundle(&self) -> &Bundle {
        self.parsed.borrow_owner()
    }

    /// Its operations, those bound to SOAP first.
    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }

    /// What the WSDL says of itself, its services and its port types, a paragraph each.
    pub fn documentation(&self) -> Vec<String> {
        let roots = self.parsed.borrow_dependent().iter().map(|file| &file.root).filter(|it| it.local() != "schema");
        let parts = roots.flat_map(|root| {
            [root].into_iter().chain(["service", "portType", "interface"].into_iter().flat_map(|part| root.all(part)))
        });
        let mut paragraphs: Vec<_> = parts.filter_map(|part| part.documentation()).collect();
        paragraphs.dedup();
        paragraphs
    }

    /// What is wrong with it as a whole: unread imports, repeated definitions, undefined messages.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// [`warnings`](Self::warnings), and what is wrong with the types that any of its operations use.
    pub fn all_warnings(&self) -> Vec<String> {
        let mut found = model::survey(self.parsed.borrow_dependent(), &self.operations);
        found.retain(|warning| !self.warnings.contains(warning));
        [self.warnings.clone(), found].concat()
    }

    /// One operation, by its name or selector. `None` will do when there is only one.
    pub fn interface(&self, operation: Option<&str>) -> Result<Interface, ContractError> {
        let operation = self.select(operation)?;
        Ok(Interface::new(operation.clone(), model::build(self.parsed.borrow_dependent(), operation), self.limits))
    }

    /// The operations whose input begins with the same element as `body` does.
    pub fn operations_taking(&self, body: &str) -> Vec<&Operation> {
        let mut reader = Reader::new(body, CONTRACT_DEPTH, CONTRACT_BREADTH);
        let Ok(Some(Event::Start(tag))) = reader.next() else { return Vec::new() };
        let takes = |operation: &&Operation| match (&operation.input.wrapper, operation.input.parts.first()) {
            (Some(wrapper), _) => *wrapper == tag.name(),
            (None, part) => {
                part.is_some_and(|part| matches!(&part.content, Content::Element(name) if *name == tag.name()))
            }
        };
        self.operations.iter().filter(takes).collect()
    }

    fn select(&self, wanted: Option<&str>) -> Result<&Operation, ContractError> {
        let matching = |fits: &dyn Fn(&Operation, &str) -> bool| -> Vec<_> {
            self.operations.iter().filter(|operation| wanted.is_none_or(|wanted| fits(operation, wanted))).collect()
        };
        let file = self.bundle().files().next().unwrap_or_default();
        let found = matching(&|operation, wanted| operation.selector == wanted || operation.name == wanted);
        let (problem, choices) = match (&found[..], wanted.map(brief)) {
            ([only], _) => return Ok(only),
            (_, None) => (format!("{file} has {} operations", found.len()), found),
            ([], Some(wanted)) => {
                let similar =
                    matching(&|operation, wanted| operation.name.to_lowercase().contains(&wanted.to_lowercase()));
                (
                    format!("{file} has no operation {wanted}"),
                    if similar.is_empty() { matching(&|_, _| true) } else { similar },
                )
            }
            (_, Some(wanted)) => (format!("{file} has {} operations named {wanted}", found.len()), found),
        };
        let choices = one_of(choices.into_iter().map(|operation| {
            if operation.selector == operation.name {
                return operation.name.clone();
            }
            let parts: Vec<_> = operation.input.parts.iter().map(|part| part.name.as_str()).collect();
            format!("{} ({}: {})", operation.selector, operation.port_type, parts.join(", "))
        }));
        Err(ContractError::new(format!("{problem}: give --operation {choices}")))
    }
}

impl fmt::Debug for Contract {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Contract").field("operations", &self.operations).finish_non_exhaustive()
    }
}
