//! Calling providers, and saying what is known of each call's effect.

mod contract;
mod nats;
mod soap;

use crate::engine::{Binding, Outcome};
use crate::{handlers, limits};
use contract::Operation;
use opentelemetry::{KeyValue, trace::SpanBuilder, trace::SpanKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use soapbox_contract::Limits;
use soapbox_platform::{ContractKey, HttpClient, Platform, Span};
use soapbox_protocol::wire::{self, headers};
use soapbox_protocol::{Name, adaff::UndoKind, registry::Service};
use soapbox_registry::Catalog;
use std::time::Duration;

/// How to call a service and to undo that. It is in the journal, so it outlives the service's entry in the catalog.
#[derive(Debug, Serialize, Deserialize)]
struct Address {
    owner: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    endpoint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    contract: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    operation: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    restore: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    abort: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    restore_input: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    abort_input: Option<String>,
}

pub(super) fn binding(service: Service) -> Binding {
    let Service { name, group, idempotent, owner, endpoint, contract, operation, restore, abort, .. } = service;
    let (can_abort, can_restore) = (abort.is_some(), restore.is_some());
    let (restore_input, abort_input) = (service.restore_input, service.abort_input);
    let address = Address { owner, endpoint, contract, operation, restore, abort, restore_input, abort_input };
    Binding { service: name, group, idempotent, can_abort, can_restore, address: serde_json::json!(address) }
}

/// The binding for `service` as it is now, if that differs from `old`. Another user's service of that name is no heir.
pub(super) fn mended(old: &Binding, service: Service) -> Option<Binding> {
    let is_same_owner = Address::deserialize(&old.address).is_ok_and(|address| address.owner == service.owner);
    Some(binding(service)).filter(|new| is_same_owner && new.address != old.address)
}

/// The call that an undo takes back.
pub(super) struct Undone<'a> {
    pub(super) key: &'a str,
    pub(super) input: &'a Value,
    pub(super) output: &'a Value,
}

/// One request to a provider.
struct Call<'a> {
    service: &'a Name,
    /// `perform`, `restore` or `abort`.
    verb: &'a str,
    key: &'a str,
    undoes: Option<&'a str>,
    input: &'a Value,
    timeout: Duration,
    traceparent: Option<&'a str>,
}

impl Call<'_> {
    fn labels(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let labels = [
            (headers::IDEMPOTENCY_KEY, Some(self.key)),
            (headers::UNDOES, self.undoes),
            (headers::TRACEPARENT, self.traceparent),
        ];
        labels.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }
}

/// A call that gave no output: any [`Outcome`] but `Done`.
type Failed = Outcome;

pub(super) struct Providers {
    platform: Platform,
    catalog: Catalog,
    limits: Limits,
    http: HttpClient,
    lines: nats::Lines,
}

impl Providers {
    pub(super) fn new(platform: &Platform, catalog: Catalog, limits: Limits) -> Self {
        // One byte more shows that a reply is too long.
        let http = platform.http().clone().with_reply_limit(limits.message_bytes + 1);
        Self { platform: platform.clone(), catalog, limits, http, lines: nats::Lines::default() }
    }

    pub(super) async fn perform(
        &self,
        binding: &Binding,
        key: &str,
        input: &Value,
        timeout: Duration,
        traceparent: Option<&str>,
    ) -> Outcome {
        let work = async {
            let address = Address::deserialize(&binding.address).map_err(not_sent)?;
            if address.endpoint.is_none() {
                // The call goes to whoever has the owner's name now. Undos go regardless: they are owed.
                Box::pin(self.platform.users().require_write(&address.owner, &binding.group))
                    .await
                    .map_err(not_sent)?;
            }
            let operation = self.operation(&address, address.operation.as_deref()).await?;
            let call =
                Call { service: &binding.service, verb: "perform", key, undoes: None, input, timeout, traceparent };
            self.send(&address, operation, call).await
        };
        outcome(work.await)
    }

    pub(super) async fn undo(
        &self,
        binding: &Binding,
        kind: UndoKind,
        key: &str,
        undone: Undone<'_>,
        timeout: Duration,
        traceparent: Option<&str>,
    ) -> Outcome {
        let work = async {
            let address = Address::deserialize(&binding.address).map_err(not_sent)?;
            let (verb, selector, expression) = match kind {
                UndoKind::Abort => ("abort", &address.abort, &address.abort_input),
                _ => ("restore", &address.restore, &address.restore_input),
            };
            let operation = self.operation(&address, selector.as_deref()).await?;
            let fields = operation.as_ref().map(Operation::fields);
            let input = handlers::undo_input(fields.as_deref(), expression.as_deref(), undone.input, undone.output);
            let input = &input.map_err(not_sent)?;
            let call =
                Call { service: &binding.service, verb, key, undoes: Some(undone.key), input, timeout, traceparent };
            self.send(&address, operation, call).await
        };
        outcome(work.await)
    }

    /// `None` for a service that has no contract.
    async fn operation(&self, address: &Address, selector: Option<&str>) -> Result<Option<Operation>, Failed> {
        let Some(sha256) = &address.contract else { return Ok(None) };
        let selector =
            selector.ok_or_else(|| not_sent("the service names no operation: register it with --operation"))?;
        let (key, workers) =
            (ContractKey { sha256: sha256.clone(), selector: selector.to_owned() }, self.platform.workers());
        let interface = Box::pin(workers.interface(&key, self.limits, self.catalog.bundle(sha256))).await;
        Ok(Some(Operation::new(workers.clone(), key, interface.map_err(not_sent)?)))
    }

    async fn send(&self, address: &Address, operation: Option<Operation>, call: Call<'_>) -> Result<Value, Failed> {
        let mut span = self.platform.telemetry().span(call.traceparent, None, || {
            let attributes = [
                KeyValue::new("soapbox.service.name", call.service.to_string()),
                KeyValue::new("soapbox.call.key", call.key.to_owned()),
            ];
            SpanBuilder::from_name(format!("{} {}", call.verb, call.service))
                .with_kind(SpanKind::Client)
                .with_attributes(attributes)
        });
        let own = span.as_ref().map(Span::traceparent);
        let ended =
            self.exchange(address, operation, Call { traceparent: own.as_deref().or(call.traceparent), ..call }).await;
        match (&mut span, &ended) {
            (Some(span), Err(Outcome::Fault(why))) => span.fail("fault", why),
            (Some(span), Err(Outcome::TurnedAway(why) | Outcome::NotSent(why))) => span.fail("unavailable", why),
            (Some(span), Err(Outcome::Unknown(why))) => span.fail("unknown_outcome", why),
            _ => {}
        }
        ended
    }

    async fn exchange(&self, address: &Address, operation: Option<Operation>, call: Call<'_>) -> Result<Value, Failed> {
        let output = match (&address.endpoint, operation) {
            (Some(url), Some(operation)) => Box::pin(soap::call(&self.http, url, &operation, &call)).await?,
            (Some(_), None) => {
                return Err(not_sent("the service has an endpoint but no contract: register it with --wsdl"));
            }
            (None, operation) => self.lines.call(&self.platform, &address.owner, operation.as_ref(), &call).await?,
        };
        check_size(&output, self.limits.message_bytes).map_err(|why| Outcome::Unknown(format!("the reply {why}")))?;
        Ok(output)
    }
}

/// Why a call did not succeed.
pub(super) fn failure(outcome: Outcome) -> Option<String> {
    match outcome {
        Outcome::Done(_) => None,
        Outcome::Fault(why) | Outcome::TurnedAway(why) | Outcome::NotSent(why) | Outcome::Unknown(why) => Some(why),
    }
}

/// Refuses a value whose text is past `bytes`, or that nests too deeply to be read back from inside a journal's page.
pub(super) fn check_size(value: &Value, bytes: usize) -> Result<(), String> {
    fn weigh(value: &Value, levels: usize) -> Option<usize> {
        Some(
            match value {
                Value::String(text) => text.len(),
                Value::Array(items) => {
                    items.iter().map(|item| weigh(item, levels.checked_sub(1)?)).sum::<Option<usize>>()?
                }
                Value::Object(fields) => {
                    let field = |(name, value): (&String, _)| Some(name.len() + weigh(value, levels.checked_sub(1)?)?);
                    fields.iter().map(field).sum::<Option<usize>>()?
                }
                _ => 0,
            } + 1,
        )
    }
    match weigh(value, limits::VALUE_DEPTH) {
        None => Err(format!("nests deeper than the limit of {} levels", limits::VALUE_DEPTH)),
        Some(weight) if weight > bytes => Err(format!("is larger than the limit of {bytes} bytes")),
        Some(_) => Ok(()),
    }
}

fn not_sent(why: impl std::fmt::Display) -> Failed {
    Outcome::NotSent(why.to_string())
}

fn outcome(ended: Result<Value, Failed>) -> Outcome {
    let clip = |why| wire::clipped(why, limits::REASON_CHARS);
    match ended {
        Ok(output) | Err(Outcome::Done(output)) => Outcome::Done(output),
        Err(Outcome::Fault(why)) => Outcome::Fault(clip(why)),
        Err(Outcome::TurnedAway(why)) => Outcome::TurnedAway(clip(why)),
        Err(Outcome::NotSent(why)) => Outcome::NotSent(clip(why)),
        Err(Outcome::Unknown(why)) => Outcome::Unknown(clip(why)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_value_is_bounded_in_size_and_depth() {
        let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!({"a": inner}));
        assert_eq!(check_size(&nested(limits::VALUE_DEPTH), 1_000), Ok(()));
        assert!(check_size(&nested(limits::VALUE_DEPTH + 1), 1_000).unwrap_err().contains("deeper"));
        assert!(check_size(&json!(["x".repeat(600), "y".repeat(600)]), 1_000).unwrap_err().contains("larger"));
    }
}
