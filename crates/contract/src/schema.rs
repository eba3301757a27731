//! An operation's compiled schema: checks messages, and makes up valid ones.

use std::fmt;

use crate::error::{ContractError, Problem, Rejection};
use crate::interface::Interface;
use crate::json::{self, FromXml};
use crate::model::Body;
use crate::sample::{Recipe, Sampler};
use crate::soap::Message;
use crate::text::line_at;
use crate::validate::Validator;
use crate::xml::Name;

/// How deep a sample shows optional content, if that keeps it short.
const SAMPLE_DEPTH: usize = 6;

/// Varied samples to try when the plain one breaks an identity constraint.
const SAMPLE_TRIES: u64 = 20;

/// A well-formed message, and what its schema has against it.
#[derive(Debug, Clone)]
pub struct Checked {
    /// The message as it is stored.
    pub message: Message,
    /// Empty if it is valid.
    pub problems: Vec<Problem>,
}

/// An [`Interface`] with its schema compiled. It stays on the thread that made it.
pub struct Schema {
    interface: Interface,
    pub(crate) validator: Validator,
}

impl Schema {
    pub(crate) fn new(interface: Interface) -> Result<Self, ContractError> {
        let validator =
            Validator::new(interface.model()).map_err(|why| ContractError::uncheckable(interface.name(), why))?;
        Ok(Self { interface, validator })
    }

    /// The operation that it checks.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// See [`Interface::warnings`].
    pub fn warnings(&self) -> &[String] {
        self.interface.warnings()
    }

    /// Unwraps and validates a SOAP envelope, a bare body or JSON. Of an envelope's header blocks, only those that
    /// `keep_headers` names, as `name` or `{namespace}name`, are kept.
    ///
    /// A message that is well-formed but invalid is `Ok`, with its problems.
    pub fn check(&mut self, text: &str, keep_headers: &[String]) -> Result<Checked, Rejection> {
        let checked = self.check_body(self.interface.input(), text, keep_headers);
        if self.validator.is_bloated()
            && let Ok(fresh) = Validator::new(self.interface.model())
        {
            self.validator = fresh;
        }
        checked
    }

    /// Like [`check`](Self::check), for the operation's reply.
    pub fn check_reply(&mut self, text: &str) -> Result<Checked, Rejection> {
        let one_way = || Rejection::new(format!("{} is one-way, so it has no reply", self.interface.name()));
        self.check_body(self.interface.built().output.as_ref().ok_or_else(one_way)?, text, &[])
    }

    fn check_body(&self, body: &Body, text: &str, keep_headers: &[String]) -> Result<Checked, Rejection> {
        let (interface, model) = (&self.interface, self.interface.model());
        let converted =
            json::is_json(text).then(|| json::to_xml(model, body, text, false, interface.limits)).transpose()?;
        let xml = converted.as_ref().map_or(text, |converted| &converted.xml);
        if let Some(message) = self.validator.vouch(model, body, |quick| interface.read(body, xml, keep_headers, quick))
        {
            return Ok(Checked { message, problems: Vec::new() });
        }
        let (message, findings) =
            self.validator.validate(model, body, |run| interface.read(body, xml, keep_headers, run))?;
        let problems = findings.into_iter().map(|(offset, what)| {
            let offset = converted.as_ref().map_or(offset, |converted| converted.json_offset(offset));
            Problem::new(what, Some(line_at(text.as_bytes(), offset)))
        });
        Ok(Checked { message, problems: problems.collect() })
    }

    /// See [`Interface::to_json`].
    pub fn to_json(&mut self, xml: &str) -> Result<String, Rejection> {
        self.interface.to_json(xml)
    }

    /// See [`Interface::to_xml`].
    pub fn to_xml(&mut self, json: &str) -> Result<String, Rejection> {
        self.interface.to_xml(json)
    }

    /// The body of the smallest valid reply, with its booleans true. `None` if the operation is one-way.
    pub fn smallest_reply(&mut self) -> Result<Option<String>, ContractError> {
        let Some(output) = &self.interface.built().output else { return Ok(None) };
        let recipes = [Recipe { optional_depth: 0, seed: None, indents: false }];
        let advice =
            |why| format!("no reply could be made for {} ({why}): give one with --reply FILE", self.interface.name());
        self.first_valid(output, recipes).map(Some).map_err(|why| ContractError::new(advice(why)))
    }

    /// A valid body, laid out for people, with as much of the optional content as stays readable.
    pub fn sample(&mut self) -> Result<String, ContractError> {
        self.sample_with(None)
    }

    /// A valid body whose counts, choices, types and values vary with `seed`.
    pub fn random_sample(&mut self, seed: u64) -> Result<String, ContractError> {
        self.sample_with(Some(seed))
    }

    fn sample_with(&self, seed: Option<u64>) -> Result<String, ContractError> {
        let recipes = (0..=SAMPLE_DEPTH).rev().map(|optional_depth| Recipe { optional_depth, seed, indents: true });
        let failed = |why| ContractError::new(format!("no sample could be made for {}: {why}", self.interface.name()));
        self.first_valid(self.interface.input(), recipes).map_err(failed)
    }

    fn first_valid(&self, body: &Body, recipes: impl IntoIterator<Item = Recipe>) -> Result<String, String> {
        let (interface, model) = (&self.interface, self.interface.model());
        let sampler = Sampler::new(model, &self.validator);
        let mut why = "the schema requires a value or an element that it does not allow, or far too many".to_owned();
        let retries = (0..SAMPLE_TRIES).map(|seed| Recipe { optional_depth: 0, seed: Some(seed), indents: false });
        for recipe in recipes.into_iter().chain(retries) {
            let Some(mut xml) = sampler.make(body, recipe) else { continue };
            if body.encoded {
                // The way through JSON adds the types and array sizes that SOAP encoding wants.
                let mut json = FromXml::new(model, body);
                let encoded = interface.read(body, &xml, &[], &mut json).map(|_| json.finish());
                let encoded =
                    encoded.and_then(|json| json::to_xml(model, body, &json, recipe.indents, interface.limits));
                xml = encoded.map_err(|rejection| rejection.to_string())?.xml;
            }
            match self
                .check_body(body, &xml, &[])
                .map_or_else(|rejection| rejection.problems, |checked| checked.problems)
                .first()
            {
                Some(problem) => why.clone_from(&problem.message),
                None => return Ok(xml),
            }
        }
        let endless = |name: &Name| format!("<{}> must always hold another of its type, so none can end", name.local);
        Err(sampler.endless(body).map_or(why, endless))
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema").field("interface", &self.interface).finish_non_exhaustive()
    }
}
