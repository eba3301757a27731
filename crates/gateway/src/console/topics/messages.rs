//! Publishing to a topic, and reading its messages and its contract.

use super::{below, find, link, tab};
use crate::console::answer::{Answer, Outcome};
use crate::console::form::{Beside, Flaw};
use crate::console::widgets::{anchor, cell, cell_if, code, document, empty, fact, facts, offer, table};
use crate::console::wording::{self, ago, clipped, stamp};
use crate::console::{Visit, upload};
use crate::limits;
use maud::html;
use soapbox_protocol::broker::{Format, GetDocument, GetSample, ListMessages, Publication, StoredMessage};
use soapbox_protocol::{Error, ErrorCode, Name};
use std::{ops::RangeInclusive, sync::Arc};

pub(super) async fn publish(visit: Arc<Visit>) -> Outcome {
    let (form, topic) = (&visit.form, visit.segment::<Name>("topic")?);
    let publish = async {
        let (field, body) = match upload::text(form, "file")? {
            Some(text) => ("file", text),
            None if form.has("message") => ("message", form.typed("message").unwrap_or_default().to_owned()),
            None => return Err(Flaw::new("message", "write a message, or choose a file")),
        };
        let mut publication = Publication::new(body);
        // It is text by now, whatever its declaration says.
        (publication.id, publication.charset) = (form.optional("id")?, Some("utf-8".to_owned()));
        visit.client.publish(&topic, publication).await.beside(field)
    };
    if let Some(receipt) = form.attempt(publish, &[]).await {
        let said = if receipt.duplicate { "That id was already published, as message" } else { "Published as message" };
        let flaw = receipt.warnings.first().map(|flaw| format!(" It breaks the schema: {flaw}")).unwrap_or_default();
        return Ok(Answer::done(link(&topic), format!("{said} {}.{flaw}", receipt.sequence)));
    }
    let sample = match form.is_sent {
        true => None,
        // A schema of which no sample can be made is no reason not to publish.
        false => match visit.client.call(&GetSample::new(topic.clone())).await {
            Err(error) if matches!(error.code.status(), 403 | 404) => return Err(error),
            sample => sample.ok().map(|sample| sample.text),
        },
    };
    let hint = "A SOAP envelope, the bare body element, or JSON. What stands here at first is made up from the schema.";
    let fields = html! {
        (form.field("message", "Message").hint(hint).initial(sample).lines(14))
        div.row {
            (form.field("file", "Or a file").file())
            (form.field("id", "Id").hint("Optional. With one, publishing twice does no harm.").text())
        }
    };
    below(&topic, "Publish a message", form.around(fields, "Publish")).answer()
}

/// Those of the messages with these sequences that are kept.
async fn read(
    visit: &Visit,
    topic: &Name,
    sequences: RangeInclusive<u64>,
    format: Format,
) -> Result<Vec<StoredMessage>, Error> {
    let mut wanted = ListMessages::new(topic.clone(), sequences.start().saturating_sub(1));
    wanted.format = Some(format);
    let mut found = Vec::new();
    while wanted.after < *sequences.end() {
        let page = visit.client.call(&wanted).await?;
        found.extend(page.items.into_iter().filter(|message| sequences.contains(&message.sequence)));
        if page.next <= std::mem::replace(&mut wanted.after, page.next) {
            break;
        }
    }
    Ok(found)
}

pub(super) async fn list(visit: Arc<Visit>) -> Outcome {
    let topic = find(&visit).await?;
    if !visit.is_admin() {
        return Err(Error::new(ErrorCode::Forbidden, "only an admin may read a topic's messages"));
    }
    let here = format!("{}/messages", link(&topic.name));
    let last = visit.form.whole("through")?.unwrap_or(u64::MAX).min(topic.last_sequence);
    let oldest = (topic.last_sequence + 1).saturating_sub(topic.messages);
    let first = (last + 1).saturating_sub(limits::MESSAGE_ROWS).max(oldest);
    let messages = read(&visit, &topic.name, first..=last, Format::Xml).await?;
    let rows = messages.iter().rev().map(|message| {
        [
            anchor(format!("{here}/{}", message.sequence), message.sequence),
            ago(message.received),
            cell(&message.publisher),
            cell_if(message.body.as_deref().map(gist)),
        ]
    });
    let body = html! {
        @if messages.is_empty() {
            (empty("No message is kept here. Publish one, and it stays for the topic's replay window.", html! {}))
        } @else { (table(["Message", "Received", "Publisher", "Content"], rows)) }
        @if last < topic.last_sequence || first > oldest {
            nav.pager aria-label="Pages" {
                @if last < topic.last_sequence { (offer(&here, "Newest")) }
                @if first > oldest { (offer(format!("{here}?through={}", first - 1), "Older")) }
            }
        }
    };
    let is_light = topic.bytes <= topic.messages.saturating_mul(limits::LIVE_MESSAGE_BYTES);
    tab(&visit, &topic, "/messages", body).await?.live(is_light && !visit.form.has("through")).answer()
}

/// The start of a message's text, without its tags, which are the same in all of them.
fn gist(xml: &str) -> String {
    let texts = xml.split('<').filter_map(|part| part.split_once('>')).map(|(_, text)| text.trim());
    let texts = Vec::from_iter(texts.filter(|text| !text.is_empty()).take(limits::CELL_CHARS / 4));
    let text = clipped(&texts.join(" · "), limits::CELL_CHARS);
    [("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")].iter().fold(text, |text, (entity, sign)| text.replace(entity, sign))
}

pub(super) async fn show(visit: Arc<Visit>) -> Outcome {
    let (topic, sequence) = (visit.segment::<Name>("topic")?, visit.segment("sequence")?);
    let is_json = visit.form.text("format") == "json";
    let (format, ending) = if is_json { (Format::Json, "json") } else { (Format::Xml, "xml") };
    let message = read(&visit, &topic, sequence..=sequence, format).await?.pop();
    let message =
        message.ok_or_else(|| Error::new(ErrorCode::NotFound, format!("{topic} keeps no message {sequence}")))?;
    if let Some(body) = message.body.as_ref().filter(|_| visit.form.has("download")) {
        return Ok(Answer::Download { name: format!("{topic}-{sequence}.{ending}"), content: body.clone().into() });
    }
    let here = &visit.form.target;
    let body = html! {
        (facts([fact("Id", code(&message.id)), fact("Publisher", &message.publisher), fact("Received", stamp(message.received))]))
        @if let Some(body) = &message.body { (document(body)) }
        @else { (empty("This topic is in pull mode, so only the provider has the message.", html! {})) }
    };
    let actions = html! { @if message.body.is_some() {
        @if is_json { (offer(here, "As XML")) } @else { (offer(format!("{here}?format=json"), "As JSON")) }
        (offer(wording::link(here, &[("format", visit.form.text("format")), ("download", "1")]), "Download"))
    } };
    let page = below(&topic, format!("Message {sequence}"), body);
    page.under("Messages", format!("{}/messages", link(&topic))).actions(actions).answer()
}

pub(super) async fn contract(visit: Arc<Visit>) -> Outcome {
    let topic = visit.segment::<Name>("topic")?;
    let address = format!("{}/soap/{topic}", visit.url);
    let wsdl = visit.client.call(&GetDocument::new(topic.clone(), address.clone())).await?.text;
    if visit.form.has("download") {
        return Ok(Answer::Download { name: format!("{topic}.wsdl"), content: wsdl.into() });
    }
    let body = html! { p { "Give a SOAP client this address: " (code(format!("{address}?wsdl"))) } (document(&wsdl)) };
    below(&topic, "WSDL", body).actions(offer(format!("{}?download=1", visit.form.target), "Download")).answer()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_gist_is_the_text_between_the_tags() {
        assert_eq!(super::gist("<a x='1'>\n <b>7.4</b><c/><d>R&amp;D &amp;lt;</d></a>"), "7.4 · R&D &lt;");
    }
}
