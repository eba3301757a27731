//! A service's reply as an HTTP response.

use super::endpoint::{Endpoint, Reply};
use super::{Refusal, by_size, fields::Fields};
use crate::{download::download, publish::text, routes::Context};
use axum::http::{HeaderName, StatusCode, header, request::Parts};
use axum::response::{AppendHeaders, IntoResponse, Response};
use bytes::Bytes;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use soapbox_protocol::registry::{File, default_group};
use soapbox_protocol::{Error, Name, wire};

pub(super) use crate::download::BYTES;

pub(super) const TEXT: &str = "text/plain";

pub(super) async fn answer(
    endpoint: &Endpoint,
    context: &Context,
    head: &Parts,
    fields: &Fields,
    reply: Bytes,
) -> Result<Response, Refusal> {
    let wants_text = || text(&head.headers, header::ACCEPT.as_str()).is_some_and(|types| types.trim() == TEXT);
    let response = match endpoint.reply {
        Reply::File => {
            let File { name, content, .. } =
                by_size(context, reply.len(), move || Ok(wire::from_json(&reply)?)).await?;
            download(&name, content)
        }
        Reply::Text if wants_text() => {
            let Text { text } = by_size(context, reply.len(), move || Ok(wire::from_json(&reply)?)).await?;
            ([(header::CONTENT_DISPOSITION, "attachment")], text).into_response()
        }
        _ => {
            let is_created = endpoint.route.status == StatusCode::CREATED && !fields.is_true("dry_run");
            let here = || Ok::<_, Error>(format!("{}{}", context.site.url(&head.headers)?, head.uri.path()));
            let link = match (is_created, endpoint.is_paged()) {
                (true, _) => location(&here()?, &reply)?,
                (_, true) => next_page(&here()?, head.uri.query().unwrap_or_default(), &reply)?,
                _ => None,
            };
            let status = if is_created { StatusCode::CREATED } else { StatusCode::OK };
            (status, AppendHeaders(link), [(header::CONTENT_TYPE, "application/json")], reply).into_response()
        }
    };
    // Some hold a token, and all depend on who asks.
    Ok(([(header::CACHE_CONTROL, "no-store")], response).into_response())
}

#[derive(Deserialize)]
struct Text {
    text: String,
}

fn location(collection: &str, reply: &[u8]) -> Result<Option<(HeaderName, String)>, Error> {
    #[derive(Deserialize)]
    struct Made {
        name: Option<Name>,
        id: Option<Name>,
        group: Option<Name>,
    }
    let Made { name, id, group } = wire::from_json(reply)?;
    let query = group.filter(|group| *group != default_group()).map(|it| format!("?group={it}")).unwrap_or_default();
    Ok(name.or(id).map(|name| (header::LOCATION, format!("{collection}/{name}{query}"))))
}

fn next_page(list: &str, query: &str, reply: &[u8]) -> Result<Option<(HeaderName, String)>, Error> {
    #[derive(Deserialize)]
    struct Page {
        items: Vec<IgnoredAny>,
        next: Value,
    }
    let Page { items, next } = wire::from_json(reply)?;
    let after = match next {
        Value::String(name) => name,
        // A log always has a place to read on from, so its end is an empty page.
        Value::Number(sequence) if !items.is_empty() => sequence.to_string(),
        _ => return Ok(None),
    };
    let kept = form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| name != "after");
    let query =
        form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).append_pair("after", &after).finish();
    Ok(Some((header::LINK, format!("<{list}?{query}>; rel=\"next\""))))
}
