//! Works out, from a contract and a user's choices, the terms on which a topic takes messages.

use super::Edition;
use crate::contracts::{Upload, invalid};
use crate::limits;
use soapbox_contract::{Bundle, Contract, Interface, Limits, Rejection, Schema};
use soapbox_platform::ContractKey;
use soapbox_protocol::{Error, ErrorCode, broker::Validation};

/// What a user asks for.
pub(super) struct Proposal {
    pub(super) bundle: Bundle,
    pub(super) operation: Option<String>,
    pub(super) validate: Validation,
    pub(super) reply: Option<String>,
}

/// A proposal that was found to work.
pub(super) struct Terms {
    pub(super) upload: Upload,
    pub(super) edition: Edition,
    pub(super) reply: Option<String>,
    pub(super) warnings: Vec<String>,
    interface: Interface,
}

impl Proposal {
    /// This compiles the schema, so it belongs on a worker.
    pub(super) fn examine(self, version: u32, limits: Limits) -> Result<Terms, Error> {
        let contract = Contract::read(self.bundle, limits).map_err(invalid)?;
        let interface = contract.interface(self.operation.as_deref()).map_err(invalid)?;
        let mut schema = match interface.compile() {
            Err(_) if self.validate == Validation::Off => None,
            compiled => Some(compiled.map_err(invalid)?),
        };
        let mut warnings = [contract.warnings(), interface.warnings()].concat();
        let reply = match self.reply {
            Some(text) => Some(given_reply(&interface, schema.as_mut(), &text)?),
            None => interface.has_output().then(|| made_reply(schema.as_mut(), &mut warnings)),
        };
        if reply.as_ref().is_some_and(|reply| reply.len() > limits::REPLY_BYTES) {
            let text = format!("the reply is larger than {} bytes: give another with --reply", limits::REPLY_BYTES);
            return Err(Error::new(ErrorCode::TooLarge, text));
        }
        let upload = Upload::of(contract.bundle())?;
        let edition = Edition {
            since: version,
            contract: ContractKey { sha256: upload.sha256.clone(), selector: interface.selector().to_owned() },
            operation: interface.name().to_owned(),
            action: interface.action().to_owned(),
            soap: interface.soap_version(),
            addressing: interface.operation().addressing,
        };
        Ok(Terms { upload, edition, reply, warnings, interface })
    }
}

impl Terms {
    /// Refuses terms that would break those who follow `old`.
    pub(super) fn require_compatible(&self, old: &Interface) -> Result<(), Error> {
        let why = match soapbox_contract::diff(old, &self.interface) {
            Ok(diff) if diff.compatible => return Ok(()),
            Ok(diff) => {
                let breaking = diff.changes.iter().filter(|change| change.is_breaking());
                let shown: Vec<_> = breaking.take(limits::CHANGES_SHOWN).map(ToString::to_string).collect();
                format!("has breaking changes: {}", shown.join("; "))
            }
            Err(cause) => format!("cannot be compared with the old: {cause}"),
        };
        Err(Error::new(ErrorCode::BreakingChange, format!("use --force to update anyway. The new contract {why}")))
    }
}

fn given_reply(interface: &Interface, schema: Option<&mut Schema>, text: &str) -> Result<String, Error> {
    let refuse = |why: &dyn std::fmt::Display| Error::new(ErrorCode::InvalidMessage, format!("--reply: {why}"));
    if !interface.has_output() {
        return Err(refuse(&format!("{} is one-way, so it has no reply", interface.name())));
    }
    let Some(schema) = schema else {
        return interface.unwrap(text, &[]).map(|message| message.body).map_err(|cause| refuse(&cause));
    };
    match schema.check_reply(text).map_err(|cause| refuse(&cause))? {
        checked if checked.problems.is_empty() => Ok(checked.message.body),
        checked => Err(refuse(&Rejection::from(checked.problems))),
    }
}

/// A flaw in the output is no reason to refuse the topic, whose business is the input.
fn made_reply(schema: Option<&mut Schema>, warnings: &mut Vec<String>) -> String {
    let why = match schema.map(Schema::smallest_reply) {
        Some(Ok(reply)) => return reply.unwrap_or_default(),
        Some(Err(cause)) => cause.to_string(),
        None => "no reply can be made without a schema: give one with --reply FILE".to_owned(),
    };
    warnings.push(format!("SOAP publishers get an empty reply, because {why}"));
    String::new()
}

pub(super) fn check_header_names(names: &[String]) -> Result<(), Error> {
    let (count, bytes) = limits::KEPT_HEADER_NAMES;
    if names.len() > count || names.iter().any(|name| name.is_empty() || name.len() > bytes) {
        let text = format!("--keep-header takes at most {count} names, each of 1-{bytes} bytes");
        return Err(Error::new(ErrorCode::BadRequest, text));
    }
    if let Some(name) = names.iter().find(|name| name.rsplit('}').next().is_some_and(|local| local.contains(':'))) {
        let text = format!("--keep-header {name:?}: a prefix means nothing here. Write NAME or {{NAMESPACE}}NAME");
        return Err(Error::new(ErrorCode::BadRequest, text));
    }
    Ok(())
}

pub(super) fn check_size(max_size: Option<u64>) -> Result<(), Error> {
    match max_size {
        Some(..limits::TOPIC_LEAST_BYTES) => {
            Err(Error::new(ErrorCode::BadRequest, "--max-size must be at least 1 MiB"))
        }
        _ => Ok(()),
    }
}
