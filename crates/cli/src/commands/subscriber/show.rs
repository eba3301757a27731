//! Subscribers and their calls, for people.

use crate::{failure::Outcome, limits, output::Output, units};
use soapbox_protocol::broker::{Attempt, Exchange, Health, Subscriber, Target};
use soapbox_protocol::{Prefix, wire::clipped};

pub(super) fn called(prefix: &Prefix, subscriber: &Subscriber) -> String {
    let settings = &subscriber.settings;
    let format = text(settings.format);
    match (&settings.url, subscriber.target) {
        (Some(url), _) => format!("{format}{} to {url}", if settings.gzip { " with gzip" } else { "" }),
        (None, Target::Nats) => format!("{format} to {}", prefix.push(&subscriber.name, &subscriber.topic)),
        (None, _) => "through the subscriber SDK".to_owned(),
    }
}

/// An error that a subscriber has recovered from is left to `show`.
pub(crate) fn table(out: Output, subscribers: &[Subscriber]) -> Outcome {
    let rows = subscribers.iter().map(|it| {
        let why = it.last_error.clone().filter(|_| it.state == Health::Failing);
        [
            it.name.to_string(),
            it.target.to_string(),
            it.settings.format.map_or_else(|| "-".to_owned(), |format| format.to_string()),
            it.acknowledged.to_string(),
            it.pending.to_string(),
            it.dead_letters.to_string(),
            why.map_or_else(|| it.state.to_string(), |why| format!("failing: {}", clipped(why, limits::CELL_BYTES))),
        ]
    });
    out.table(["name", "target", "format", "acknowledged", "pending", "dead", "state"], rows)
}

pub(super) fn subscriber(out: Output, prefix: &Prefix, it: &Subscriber) -> Outcome {
    let (settings, duration) = (&it.settings, |span: Option<_>| span.map(units::duration).unwrap_or_default());
    let own_tls =
        [("its own authority", settings.ca.is_some()), ("a client certificate", settings.client_cert.is_some())];
    let first = [
        ("name", it.name.to_string()),
        ("topic", it.topic.to_string()),
        ("status", it.status.clone()),
        ("called", called(prefix, it)),
        ("pull above", settings.pull_above.map(units::size).unwrap_or_default()),
        ("timeout", duration(settings.timeout)),
        ("retry delay", duration(settings.retry_delay)),
        ("max attempts", text(settings.max_attempts)),
        ("rate", text(settings.rate.map(|rate| format!("{rate} a second")))),
        ("expire after", duration(settings.expire_after)),
        ("max backlog", text(settings.max_backlog)),
        ("filter", text(settings.filter.as_ref())),
        ("ack when", text(settings.ack_when.as_ref())),
    ];
    let set = settings.set.iter().map(|it| ("set", format!("{}={}", it.path, it.value)));
    let namespaces = settings.namespaces.iter().map(|(prefix, uri)| ("namespace", format!("{prefix}={uri}")));
    let rest = [
        ("heartbeat every", duration(settings.every)),
        ("addressing", text(settings.addressing)),
        ("tls", Vec::from_iter(own_tls.iter().filter(|(_, has)| *has).map(|(what, _)| *what)).join(", ")),
        ("secrets", it.secrets.join(", ").replace('_', "-")),
        ("cursor", it.cursor.to_string()),
        ("acknowledged", it.acknowledged.to_string()),
        ("pending", it.pending.to_string()),
        ("dead letters", it.dead_letters.to_string()),
        ("skipped", it.skipped.to_string()),
        ("last acknowledged", text(it.last_acknowledged_at.map(units::time))),
        ("failures in a row", it.failures.to_string()),
        ("last error", text(it.last_error.as_ref())),
        ("last error at", text(it.last_error_at.map(units::time))),
    ];
    out.fields(first.into_iter().chain(set).chain(namespaces).chain(rest))
}

pub(crate) fn attempts(out: Output, attempts: &[Attempt]) -> Outcome {
    let rows = attempts.iter().map(|it| {
        let said = [&it.error, &it.reply]
            .map(|part| text(part.as_ref().map(|part| clipped(part.trim().to_owned(), limits::CELL_BYTES))));
        let [error, reply] = said;
        let sequence = if it.sequence == 0 { "-".to_owned() } else { it.sequence.to_string() };
        [units::time(it.time), sequence, it.verdict.to_string(), text(it.status), took(it), error, reply]
    });
    out.table(["time", "sequence", "verdict", "status", "took", "error", "reply"], rows)
}

/// Laid out as an HTTP client's trace is.
pub(super) fn exchange(out: Output, it: &Exchange) -> Outcome {
    let side = |mark, first: String, headers: &[(String, String)], body: &str| {
        let headers = headers.iter().map(|(name, value)| format!("{name}: {value}"));
        let body = body.lines().map(|line| line.replace('\t', "    "));
        [first]
            .into_iter()
            .chain(headers)
            .chain([String::new()])
            .chain(body)
            .try_for_each(|line| out.line(format!("{mark} {line}").trim_end()))
    };
    let attempt = &it.attempt;
    side('>', it.to.clone(), &it.request_headers, &it.request)?;
    if attempt.status.is_some() || attempt.reply.is_some() {
        side('<', text(attempt.status), &it.reply_headers, attempt.reply.as_deref().unwrap_or_default())?;
    }
    out.line(format!(
        "{} {}{}",
        attempt.verdict,
        took(attempt),
        text(attempt.error.as_ref().map(|error| format!(": {error}")))
    ))
}

fn took(attempt: &Attempt) -> String {
    text(attempt.took.map(|took| format!("{took:.1?}")))
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
