//! Holding both sides of a call to the provider's contract.

use super::{Failed, not_sent};
use crate::engine::Outcome;
use serde_json::Value;
use soapbox_contract::{Checked, Interface, Rejection, Schema};
use soapbox_platform::{ContractKey, Workers};
use soapbox_protocol::{Error, ErrorCode};

/// One operation of a provider's contract.
pub(super) struct Operation {
    workers: Workers,
    key: ContractKey,
    pub(super) interface: Interface,
}

impl Operation {
    pub(super) fn new(workers: Workers, key: ContractKey, interface: Interface) -> Self {
        Self { workers, key, interface }
    }

    pub(super) fn fields(&self) -> Vec<String> {
        self.interface.fields()
    }

    /// The body for an input in its JSON form, if that is valid.
    pub(super) async fn request(&self, input: &Value) -> Result<String, Failed> {
        let json = if input.is_null() { "{}".to_owned() } else { input.to_string() };
        let body = self.with_schema(move |schema| valid(schema.check(&json, &[])));
        body.await.map_err(|why| not_sent(format!("the input does not fit {}: {why}", self.interface.name())))
    }

    /// The output in a reply, which is an envelope, a bare body or JSON.
    pub(super) async fn output(&self, reply: Vec<u8>, charset: Option<String>) -> Result<Value, Failed> {
        if !self.interface.has_output() {
            return Ok(Value::Null);
        }
        if reply.trim_ascii().is_empty() {
            return Err(Outcome::Unknown(format!("the reply is empty, but {} has an output", self.interface.name())));
        }
        let output = self.with_schema(move |schema| {
            let text = soapbox_contract::decode(&reply, charset.as_deref()).map_err(|why| words(&why))?;
            let body = valid(schema.check_reply(&text))?;
            let json = schema.interface().reply_to_json(&body).map_err(|why| words(&why))?;
            serde_json::from_str(&json).map_err(|why| why.to_string())
        });
        output.await.map_err(|why| Outcome::Unknown(format!("the reply is invalid: {why}")))
    }

    async fn with_schema<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Schema) -> Result<T, String> + Send + 'static,
    ) -> Result<T, Error> {
        let (key, interface) = (self.key.clone(), self.interface.clone());
        let job = self.workers.run(move |schemas| {
            let schema = schemas.of(&key, &interface).map_err(|why| Error::new(ErrorCode::InvalidContract, why))?;
            job(schema).map_err(|why| Error::new(ErrorCode::InvalidMessage, why))
        });
        job.await
    }
}

fn valid(checked: Result<Checked, Rejection>) -> Result<String, String> {
    match checked.map_err(|why| words(&why))? {
        Checked { message, problems } if problems.is_empty() => Ok(message.body),
        Checked { problems, .. } => Err(words(&problems.into())),
    }
}

/// Without lines, which would be those of a text that nobody has seen.
fn words(rejection: &Rejection) -> String {
    rejection.problems.iter().map(|problem| problem.message.as_str()).collect::<Vec<_>>().join("; ")
}
