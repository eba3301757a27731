//! Contracts, stored whole with their topic and addressed by content.

use crate::{State, limits, topics::Topic};
use sha2::{Digest, Sha256};
use soapbox_contract::{Bundle, ContractError, Interface};
use soapbox_platform::{ContractKey, Objects};
use soapbox_protocol::{Error, ErrorCode, wire};

/// A contract in the form in which it is stored.
pub(crate) struct Upload {
    pub(crate) sha256: String,
    bytes: bytes::Bytes,
}

impl Upload {
    pub(crate) fn of(bundle: &Bundle) -> Result<Self, Error> {
        let bytes = wire::to_json(bundle)?;
        Ok(Self { sha256: format!("{:x}", Sha256::digest(&bytes)), bytes })
    }

    /// Gives back the room that it has taken, which does not count toward the topic's size.
    pub(crate) async fn store(&self, objects: &Objects) -> Result<u64, Error> {
        let before = objects.bytes().await?;
        objects.put(&object_name(&self.sha256), &self.bytes).await?;
        // A large message may have been stored meanwhile.
        let most = self.bytes.len() + self.bytes.len() / 100 + limits::OBJECT_OVERHEAD_BYTES;
        Ok(objects.bytes().await?.saturating_sub(before).min(most as u64))
    }
}

/// The contract in a request.
pub(crate) fn bundle_in(value: serde_json::Value) -> Result<Bundle, Error> {
    match value {
        serde_json::Value::String(wsdl) => Ok(Bundle::from_text("the WSDL", &wsdl)),
        value => serde_json::from_value(value).map_err(|cause| {
            Error::new(ErrorCode::BadRequest, format!("`contract` must be a WSDL's text or a bundle of files: {cause}"))
        }),
    }
}

pub(crate) async fn stored_bundle(topic: &Topic, key: &ContractKey) -> Result<Bundle, Error> {
    wire::from_json(&topic.log.objects().get(&object_name(&key.sha256)).await?)
}

pub(crate) async fn interface(state: &State, topic: &Topic, key: &ContractKey) -> Result<Interface, Error> {
    state.workers.interface(key, state.limits, stored_bundle(topic, key)).await
}

pub(crate) fn invalid(cause: ContractError) -> Error {
    let advice = if cause.is_uncheckable() { ". To deliver its messages unchecked, use --validate off" } else { "" };
    Error::new(ErrorCode::InvalidContract, format!("{cause}{advice}"))
}

fn object_name(sha256: &str) -> String {
    format!("contract-{sha256}")
}
