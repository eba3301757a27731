//! Reading a request: its path, its query, and a body that is JSON, a form or a file by itself.

use super::kind::Item;
use super::{Refusal, endpoint::Endpoint, fields::Fields};
use crate::limits;
use crate::publish::{IDEMPOTENCY_KEY, text};
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::{header, request::Parts};
use bytes::Bytes;
use serde_json::value::RawValue;
use soapbox_contract::{Limits, charset};
use soapbox_protocol::{Error, ErrorCode};
use std::{collections::BTreeMap, convert::Infallible};

/// The field that the header `Idempotency-Key` fills, in an operation that has it.
pub(super) const KEY_FIELD: &str = "idempotency_key";

/// What was sent, before its meaning is known.
pub(super) struct Sent {
    items: Vec<(String, Item)>,
    key: Option<String>,
    /// Unless it is empty or a form.
    body: Option<Item>,
    is_labelled_json: bool,
}

impl Sent {
    pub(super) async fn read(head: &mut Parts, bytes: Bytes) -> Result<Self, Refusal> {
        let path = RawPathParams::from_request_parts(head, &()).await.map_err(|it| Refusal::bad(it.body_text()))?;
        let mut items = Vec::from_iter(path.iter().map(|(name, value)| (name.to_owned(), Item::of(value))));
        let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        items.extend(query.map(|(name, value)| (name.into_owned(), Item::of(value))));

        let label = text(&head.headers, header::CONTENT_TYPE.as_str()).unwrap_or_default();
        let media_type = label.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let body = if media_type == "multipart/form-data" {
            items.extend(form(&label, bytes).await?);
            None
        } else {
            (!bytes.is_empty()).then(|| Item { file_name: None, charset: charset(&label).map(str::to_owned), bytes })
        };
        let (key, is_labelled_json) = (text(&head.headers, IDEMPOTENCY_KEY), media_type.ends_with("json"));
        Ok(Self { items, key, body, is_labelled_json })
    }

    pub(super) fn fields(self, endpoint: &'static Endpoint, limits: Limits) -> Result<Fields, Refusal> {
        let mut fields = Fields::new(endpoint);
        self.items.into_iter().try_for_each(|(label, item)| fields.add(&label, item))?;
        if let Some(key) = self.key.filter(|_| endpoint.fields.contains_key(KEY_FIELD)) {
            fields.add(KEY_FIELD, Item::of(key))?;
        }
        // curl labels every body as a form unless it is told otherwise, so the body itself has a say.
        let is_json =
            |body: &Item| self.is_labelled_json || body.text().is_ok_and(|it| it.trim_start().starts_with('{'));
        match (self.body, endpoint.route.upload) {
            (Some(body), Some(name)) if !is_json(&body) => fields.add(name, body)?,
            (Some(body), _) => members(&body)?.into_iter().try_for_each(|(name, it)| fields.add_json(&name, it))?,
            (None, _) => {}
        }
        fields.finish(limits)
    }
}

fn members(body: &Item) -> Result<BTreeMap<String, Box<RawValue>>, Refusal> {
    serde_json::from_str(&body.text()?)
        .map_err(|cause| Refusal::bad(format!("the body must be a JSON object, or multipart/form-data: {cause}")))
}

async fn form(content_type: &str, body: Bytes) -> Result<Vec<(String, Item)>, Refusal> {
    let broken = |cause| Refusal::bad(format!("cannot read the form: {cause}"));
    let whole = futures_util::stream::iter([Ok::<_, Infallible>(body)]);
    let mut form = multer::Multipart::new(whole, multer::parse_boundary(content_type).map_err(broken)?);
    let mut items = Vec::new();
    while let Some(part) = form.next_field().await.map_err(broken)? {
        if items.len() == limits::FORM_PARTS {
            return Err(Error::new(ErrorCode::TooLarge, format!("a form may have {} parts", limits::FORM_PARTS)).into());
        }
        let name = part.name().ok_or_else(|| Refusal::bad("a part of the form has no name"))?.to_owned();
        let file_name = part.file_name().filter(|name| !name.is_empty()).map(str::to_owned);
        let charset = part.content_type().and_then(|it| it.get_param("charset")).map(|it| it.as_str().to_owned());
        items.push((name, Item { file_name, charset, bytes: part.bytes().await.map_err(broken)? }));
    }
    Ok(items)
}
