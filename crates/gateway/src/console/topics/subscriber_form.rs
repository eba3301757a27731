//! Adding a subscriber, and changing its settings. Those that have no field here are left as they are.

use super::subscribers::{self, link, named};
use super::{below, if_theirs};
use crate::console::Visit;
use crate::console::answer::{Answer, Outcome};
use crate::console::form::{Flaw, Form};
use crate::console::wording::duration;
use maud::{Markup, html};
use soapbox_protocol::broker::{
    AddSubscriber, Login, ShowSubscriber, Subscriber, SubscriberSettings, UpdateSubscriber,
};
use soapbox_protocol::{Name, Token};
use std::sync::Arc;

/// The fields that show a setting, which goes if they are emptied. Each is named as its flag.
const SHOWN: [&str; 10] = [
    "filter",
    "ack-when",
    "timeout",
    "retry-delay",
    "max-attempts",
    "rate",
    "expire-after",
    "max-backlog",
    "format",
    "url",
];
const SECRETS: [&str; 3] = ["secret", "bearer", "basic"];

fn read(form: &Form) -> Result<SubscriberSettings, Flaw> {
    let secret = |name| form.has(name).then(|| Token::from(form.text(name)));
    let login = |text: &str| text.split_once(':').map(|(user, password)| Login::new(user.to_owned(), password.into()));
    let mut it = SubscriberSettings::default();
    (it.url, it.format) = (form.optional("url")?, form.optional("format")?);
    (it.filter, it.ack_when) = (form.optional("filter")?, form.optional("ack-when")?);
    (it.timeout, it.retry_delay) = (form.duration("timeout")?, form.duration("retry-delay")?);
    (it.max_attempts, it.rate) = (form.whole("max-attempts")?, form.number("rate")?);
    (it.expire_after, it.max_backlog) = (form.duration("expire-after")?, form.whole("max-backlog")?);
    (it.secret, it.bearer, it.basic) =
        (secret("secret"), secret("bearer"), form.read_as("basic", "USER:PASSWORD", login)?);
    Ok(it)
}

/// Puts a refusal beside the field whose flag it names first, or else beside the URL.
async fn attempt(form: &Form, work: impl Future<Output = Result<Subscriber, Flaw>>) -> Option<Answer> {
    let flags = Vec::from_iter(SECRETS.iter().chain(&["from"]).chain(&SHOWN).map(|name| (*name, format!("--{name}"))));
    let others = [("filter", "filter"), ("from", "is kept"), ("url", "URL"), ("url", "address")];
    let clues = Vec::from_iter(flags.iter().map(|(name, flag)| (*name, flag.as_str())).chain(others));
    let it = form.attempt(work, &clues).await?;
    let slip = it.warnings.first().map(|slip| format!(" Note: {slip}")).unwrap_or_default();
    Some(Answer::done(link(&it.topic, &it.name), format!("Saved {}.{slip}", it.name)))
}

pub(super) async fn create(visit: Arc<Visit>) -> Outcome {
    let (form, topic) = (&visit.form, visit.segment::<Name>("topic")?);
    let add = async {
        let name: Name = form.required("name")?;
        // Adding would replace all its settings without a word.
        if if_theirs(visit.client.call(&ShowSubscriber::new(topic.clone(), name.clone())).await)?.is_some() {
            return Err(Flaw::new(
                "name",
                format!("{name} already subscribes to {topic}: edit it, or choose another name"),
            ));
        }
        let mut request = AddSubscriber::new(topic.clone(), name);
        (request.settings, request.from) = (read(form)?, form.optional("from")?);
        Ok(visit.client.call(&request).await?)
    };
    if let Some(done) = attempt(form, add).await {
        return Ok(done);
    }
    let from =
        form.field("from", "Start from").hint("The next message by default, or `beginning`, a number, or `2h` ago.");
    let fields = html! {
        (form.field("name", "Name").hint("It is also the user who may see and steer this subscription.").required().text())
        (fields(form, None, from.text()))
    };
    below(&topic, "Add a subscriber", form.around(fields, "Add the subscriber")).answer()
}

pub(super) async fn edit(visit: Arc<Visit>) -> Outcome {
    let (form, (topic, name)) = (&visit.form, named(&visit)?);
    let it = visit.client.call(&ShowSubscriber::new(topic.clone(), name.clone())).await?;
    let update = async {
        let mut request = UpdateSubscriber::new(topic.clone(), name.clone());
        request.settings = read(form)?;
        let emptied = SHOWN.into_iter().filter(|name| !form.has(name));
        let dropped = SECRETS.into_iter().filter(|name| form.has(&format!("drop-{name}")) && !form.has(name));
        request.clear = emptied.chain(dropped).map(str::to_owned).collect();
        // With a format and no URL it would be called by plain NATS, and not through the SDK.
        if it.settings.url.is_some() && !form.has("url") && request.settings.format == it.settings.format {
            request.settings.format = None;
            request.clear.push("format".to_owned());
        }
        Ok(visit.client.call(&request).await?)
    };
    if let Some(done) = attempt(form, update).await {
        return Ok(done);
    }
    subscribers::below(&topic, &name, "Edit", form.around(fields(form, Some(&it), html! {}), "Save")).answer()
}

fn fields(form: &Form, subscriber: Option<&Subscriber>, start: Markup) -> Markup {
    let it = &subscriber.map(|it| it.settings.clone()).unwrap_or_default();
    let formats =
        [("", "The contract's"), ("soap11", "SOAP 1.1"), ("soap12", "SOAP 1.2"), ("xml", "Bare XML"), ("json", "JSON")];
    let span =
        |name, label, hint, value: Option<_>| form.field(name, label).hint(hint).initial(value.map(duration)).text();
    let pace = html! {
        div.row {
            (span("timeout", "Timeout", "For each call: 15s by default.", it.timeout))
            (span("retry-delay", "First wait", "After a failure: 1s, doubling.", it.retry_delay))
            (form.field("max-attempts", "Attempts").hint("Before a dead letter: 8.").initial(it.max_attempts).text())
        }
        div.row {
            (form.field("rate", "Rate").hint("The most calls a second.").initial(it.rate).text())
            (span("expire-after", "Expire after", "Older messages are skipped.", it.expire_after))
            (form.field("max-backlog", "Longest backlog").hint("Beyond it the oldest are skipped.").initial(it.max_backlog).text())
        }
    };
    let content = html! {
        (form.field("filter", "Filter").hint("An XPath that must be true of a message, such as `//magnitude >= 7`.")
            .initial(it.filter.as_ref()).text())
        (form.field("ack-when", "Acknowledged when").hint("An XPath that must be true of the reply.").initial(it.ack_when.as_ref()).text())
    };
    let hints = [
        ("Signing secret", "As Standard Webhooks has it: `whsec_` and base64."),
        ("Bearer token", ""),
        ("HTTP Basic", "As `USER:PASSWORD`."),
    ];
    let credentials = html! {
        @for (name, (title, hint)) in SECRETS.into_iter().zip(hints) {
            @let is_held = subscriber.is_some_and(|it| it.secrets.iter().any(|held| held == name));
            @let hint = if is_held { "It has one, which stays if this is left empty." } else { hint };
            (form.field(name, title).hint(hint).autocomplete("new-password").secret())
            @if is_held { (form.field(&format!("drop-{name}"), &format!("Remove “{}”", title)).tick(false)) }
        }
        p.hint { "Certificates, fixed headers, heartbeats and replaced values are set with " code { "soapbox subscriber update" } "." }
    };
    html! {
        (form.field("url", "URL").hint("Where each message is posted. Leave it empty for a subscriber that uses the SDK.")
            .initial(it.url.as_ref()).text())
        div.row { (form.field("format", "Format").initial(it.format).choice(formats)) (start) }
        (form.more("Content", content))
        (form.more("Pace", pace))
        (form.more("Credentials", credentials))
    }
}
