//! Contracts, stored whole with their topic and addressed by content.

use crate::{State, limits, topics::Topic};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use soapbox_contract::{Bundle, Contract, ContractError, Interface};
use soapbox_platform::Objects;
use soapbox_protocol::{Error, ErrorCode, wire};

/// Names one operation of one contract.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ContractKey {
    pub(crate) sha256: String,
    pub(crate) selector: String,
}

/// The operations that this node has parsed.
pub(crate) struct Contracts(quick_cache::sync::Cache<ContractKey, Interface>);

impl Contracts {
    pub(crate) fn new() -> Self {
        Self(quick_cache::sync::Cache::new(limits::INTERFACES))
    }
}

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

    pub(crate) async fn store(&self, objects: &Objects) -> Result<(), Error> {
        objects.put(&object_name(&self.sha256), &self.bytes).await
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
    let load = async {
        let (bundle, selector, limits) = (stored_bundle(topic, key).await?, key.selector.clone(), state.limits);
        let read = move || Contract::read(bundle, limits)?.interface(Some(&selector));
        state.workers.run(|_| read().map_err(invalid)).await
    };
    state.contracts.0.get_or_insert_async(key, Box::pin(load)).await
}

pub(crate) fn invalid(cause: ContractError) -> Error {
    let advice = if cause.is_uncheckable() { ". To deliver its messages unchecked, use --validate off" } else { "" };
    Error::new(ErrorCode::InvalidContract, format!("{cause}{advice}"))
}

fn object_name(sha256: &str) -> String {
    format!("contract-{sha256}")
}
