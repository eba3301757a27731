//! Checks a subscriber's settings before they are stored, so that no slip is first found by a partner.

use super::settings::Heartbeat;
use super::{Profile, Route, Settings, http::Endpoint};
use crate::log::Content;
use crate::{State, contracts, limits, render, topics::Topic};
use soapbox_contract::{Contract, Interface, Rejection, Schema, XPath, is_json};
use soapbox_platform::Schemas;
use soapbox_protocol::broker::{Format, Mode, SubscriberSettings, Validation};
use soapbox_protocol::wire::{self, Time};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::{fmt::Debug, fmt::Display, ops::RangeInclusive, sync::Arc, time::Duration};

/// What to store for a subscriber that asks for these settings and has `old` now, and what is likely to be a slip.
pub(crate) async fn vet(
    state: &State,
    topic: &Topic,
    (name, asked): (&Name, SubscriberSettings),
    old: Option<&Profile>,
    keep_old_secret: Option<Duration>,
) -> Result<(Profile, Vec<String>), Error> {
    if wire::to_json(&asked)?.len() > limits::SETTINGS_BYTES {
        return Err(Error::new(
            ErrorCode::TooLarge,
            format!("a subscriber's settings may have {} bytes", limits::SETTINGS_BYTES),
        ));
    }
    let old_secret = old.filter(|_| asked.secret.is_some()).and_then(|old| {
        let until = Time::now().plus(keep_old_secret.unwrap_or(limits::OLD_SECRET_LIFE));
        if old.asked.secret != asked.secret {
            return Some((old.asked.secret.clone()?, until));
        }
        old.old_secret.clone().map(|(secret, end)| (secret, keep_old_secret.map_or(end, |_| until.min(end))))
    });
    let soap = old.filter(|old| old.asked.url.is_some()).map_or(topic.record.edition.soap, |old| old.soap);
    let settings = Arc::new(Settings::new(name.clone(), 0, Profile { asked, soap, old_secret, heartbeat: None }));
    check_company(&settings, topic.record.mode)?;
    check_ranges(&settings)?;
    if let Route::Http(format) = settings.route {
        Endpoint::new(&state.http, &settings, format)?.check()?;
    }
    let mut profile = settings.profile.clone();
    profile.heartbeat = heartbeat(state, topic, &settings).await?;
    if !settings.is_apart() && settings.ack_when.is_none() {
        return Ok((profile, Vec::new()));
    }
    let key = topic.record.edition.contract.clone();
    let (interface, examples) = (contracts::interface(state, topic, &key).await?, latest_messages(topic).await?);
    let is_checked = topic.record.validate != Validation::Off;
    let check = move |schemas: &mut Schemas| {
        let schema = if is_checked { schemas.of(&key, &interface).ok() } else { None };
        check_paths(&settings, &interface, schema, examples)
    };
    Ok((profile, state.workers.run(check).await?))
}

/// Refuses a setting that would have no effect beside the others.
fn check_company(settings: &Settings, mode: Mode) -> Result<(), Error> {
    let (it, route) = (settings.asked(), settings.route);
    let is_soap = matches!(route, Route::Http(format) if render::soap_version(format).is_some());
    let for_http = [
        ("--gzip", it.gzip),
        ("--heartbeat", it.heartbeat.is_some()),
        ("--secret", it.secret.is_some()),
        ("--basic", it.basic.is_some()),
        ("--bearer", it.bearer.is_some()),
        ("--header", !it.headers.is_empty()),
        ("--ca", it.ca.is_some()),
        ("--client-cert", it.client_cert.is_some()),
        ("--proxy", it.proxy.is_some()),
    ];
    if let Some((flag, _)) = for_http.iter().find(|(_, is_given)| *is_given && it.url.is_none()) {
        return Err(refuse(format!("{flag} is for a subscriber with a --url")));
    }
    let is_plain_http = it.url.as_ref().is_some_and(|url| url.to_ascii_lowercase().starts_with("http:"));
    let mismatches = [
        (
            route != Route::Sdk && it.pull_above.is_some(),
            "--pull-above is for the subscriber SDK: leave out --url and --format",
        ),
        (route != Route::Sdk && mode == Mode::Pull, "only the subscriber SDK can fetch from a provider in pull mode"),
        (
            settings.is_apart() && mode == Mode::Pull,
            "--filter and --set need the body, which the broker never sees in pull mode",
        ),
        (route == Route::Sdk && it.ack_when.is_some(), "--ack-when needs a reply, and the SDK's handler gives none"),
        (!is_soap && it.username_token.is_some(), "--username-token is for a subscriber with a --url that takes SOAP"),
        (!is_soap && it.addressing == Some(true), "--addressing is for a subscriber with a --url that takes SOAP"),
        (it.password_digest && it.username_token.is_none(), "--password-digest needs --username-token"),
        (it.basic.is_some() && it.bearer.is_some(), "--basic and --bearer would share one header: give one of them"),
        (it.heartbeat.is_some() != it.every.is_some(), "--heartbeat and --every go together"),
        (it.client_cert.is_some() != it.client_key.is_some(), "--client-cert and --client-key go together"),
        (
            is_plain_http && it.proxy.is_none() && (it.ca.is_some() || it.client_cert.is_some()),
            "--ca and --client-cert need an https URL",
        ),
    ];
    mismatches.iter().find(|(is_so, _)| *is_so).map_or(Ok(()), |(_, text)| Err(refuse(text)))
}

fn check_ranges(settings: &Settings) -> Result<(), Error> {
    fn within<T: PartialOrd + Debug>(flag: &str, value: Option<T>, range: RangeInclusive<T>) -> Result<(), Error> {
        let outside = || refuse(format!("{flag} must be from {:?} to {:?}", range.start(), range.end()));
        value.is_none_or(|value| range.contains(&value)).then_some(()).ok_or_else(outside)
    }
    let it = settings.asked();
    within("--timeout", it.timeout, limits::CALL_TIMEOUTS)?;
    within("--retry-delay", it.retry_delay, limits::RETRY_DELAYS)?;
    within("--max-attempts", it.max_attempts, limits::ATTEMPTS)?;
    if it.rate.is_some_and(|rate| !limits::RATES.contains(&rate)) {
        return Err(refuse(format!(
            "--rate must be from {} to {} calls a second",
            limits::RATES.start(),
            limits::RATES.end()
        )));
    }
    within("--every", it.every, limits::HEARTBEAT_INTERVALS)?;
    if it.max_backlog == Some(0) {
        return Err(refuse("--max-backlog must be at least 1"));
    }
    if it.expire_after.is_some_and(|age| age < limits::EXPIRY_LEAST) {
        return Err(refuse(format!("--expire-after must be at least {:?}", limits::EXPIRY_LEAST)));
    }
    Ok(())
}

/// Gives back warnings. This belongs on a worker.
fn check_paths(
    settings: &Settings,
    interface: &Interface,
    mut schema: Option<&mut Schema>,
    mut examples: Vec<String>,
) -> Result<Vec<String>, Error> {
    let blame = |flag: &str, path: &XPath, cause: &dyn Display| {
        refuse(format!("{flag} {:?}: {cause}", wire::clipped(path.text().to_owned(), 200)))
    };
    if let Some(path) = &settings.ack_when {
        path.check().map_err(|cause| blame("--ack-when", path, &cause))?;
    }
    let mut warnings = Vec::new();
    examples.extend(schema.as_mut().filter(|_| settings.is_apart()).and_then(|schema| schema.sample().ok()));
    let sets = settings.set.iter().map(|assignment| ("--set", assignment.path()));
    for (flag, path) in settings.filter.iter().map(|path| ("--filter", path)).chain(sets) {
        let unknown =
            path.check().and_then(|()| path.unknown_names(interface)).map_err(|cause| blame(flag, path, &cause))?;
        warnings.extend(unknown.iter().map(|name| format!("{flag} names {name}, which the contract does not have")));
        let starts = examples.first().and_then(|example| path.false_starts(example).ok()).unwrap_or_default();
        let starts = starts.iter().filter(|name| !unknown.contains(name));
        warnings.extend(
            starts.map(|name| format!("{flag} takes {name} for the root element, which it is not: write //{name}")),
        );
    }
    for assignment in &settings.set {
        let checked = match &mut schema {
            Some(schema) => assignment.check(schema, &examples),
            None => soapbox_contract::Assignment::apply(std::slice::from_ref(assignment), "<_/>").map(drop),
        };
        checked
            .map_err(|cause| blame("--set", assignment.path(), &format!("it would make messages invalid: {cause}")))?;
    }
    Ok(warnings)
}

async fn latest_messages(topic: &Topic) -> Result<Vec<String>, Error> {
    let (extent, mut bodies) = (topic.log.extent().await?, Vec::new());
    for sequence in (extent.first..=extent.last).rev().take(limits::EXAMPLES) {
        if let Content::Inline(body) = &topic.log.message(sequence).await?.record.content {
            bodies.push(body.clone());
        }
    }
    Ok(bodies)
}

/// A heartbeat is often another operation of the same contract, and is then checked as one and sent with its action.
async fn heartbeat(state: &State, topic: &Topic, settings: &Settings) -> Result<Option<Heartbeat>, Error> {
    let Some(text) = settings.asked().heartbeat.clone() else { return Ok(None) };
    let blame = |cause: &dyn Display| refuse(format!("--heartbeat: {cause}"));
    let wants_json = settings.route == Route::Http(Format::Json);
    if wants_json != is_json(&text) {
        return Err(blame(&format!(
            "it must be {}, as this subscriber's messages are",
            if wants_json { "JSON" } else { "XML" }
        )));
    }
    if wants_json {
        serde_json::from_str::<serde::de::IgnoredAny>(&text).map_err(|cause| blame(&cause))?;
        return Ok(Some(Heartbeat { body: text, action: None }));
    }
    let (key, bounds) = (&topic.record.edition.contract, state.limits);
    let (bundle, interface) =
        (contracts::stored_bundle(topic, key).await?, contracts::interface(state, topic, key).await?);
    let examine = move |_: &mut _| {
        let body = interface.unwrap(&text, &[]).map_err(|cause| blame(&cause))?.body;
        let contract = Contract::read(bundle, bounds).map_err(contracts::invalid)?;
        let mut takers = contract.operations_taking(&body);
        takers.sort_by_key(|operation| operation.port_type != interface.operation().port_type);
        let Some(operation) = takers.first() else { return Ok(Some(Heartbeat { body, action: None })) };
        if let Ok(mut schema) = contract.interface(Some(&operation.selector)).and_then(|it| it.compile()) {
            let problems = schema.check(&Heartbeat::stamp(&body), &[]).map_err(|cause| blame(&cause))?.problems;
            if !problems.is_empty() {
                return Err(blame(&format!("it is not a valid {}: {}", operation.name, Rejection::from(problems))));
            }
        }
        Ok(Some(Heartbeat { body, action: Some(operation.action.clone()) }))
    };
    state.workers.run(examine).await
}

fn refuse(text: impl Display) -> Error {
    Error::new(ErrorCode::BadRequest, text)
}
