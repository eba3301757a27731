//! One request to the console: who has made it, and what it carries.

use super::answer::{Answer, Outcome};
use super::{form::Form, layout::Frame, session};
use crate::{body, limits, routes::Context};
use axum::body::Body;
use axum::extract::{FromRequestParts, OriginalUri, Path, Request};
use axum::http::{header, request::Parts};
use axum::response::Response;
use futures_util::future::BoxFuture;
use soapbox_protocol::access::{GroupRight, ShowUser, User};
use soapbox_protocol::{Client, Error, ErrorCode, Name};
use std::{collections::HashMap, fmt::Display, str::FromStr, sync::Arc};

type Handler = Box<dyn FnOnce(Arc<Visit>) -> BoxFuture<'static, Outcome> + Send>;

pub(super) struct Visit {
    pub(super) context: Context,
    /// Acts as the user.
    pub(super) client: Client,
    pub(super) form: Form,
    /// The node's URL as this user knows it.
    pub(super) url: String,
    /// The user's account, unless the node has no `--auth`.
    account: Option<User>,
    segments: HashMap<String, String>,
}

impl Visit {
    /// This and [`may`](Self::may) only choose what a page offers. The services decide what is allowed.
    pub(super) fn is_admin(&self) -> bool {
        self.account.as_ref().is_none_or(|account| account.admin)
    }

    pub(super) fn may(&self, right: GroupRight, group: &Name) -> bool {
        let held = self.account.as_ref().and_then(|account| account.groups.get(group));
        self.is_admin() || held.is_some_and(|held| *held >= right)
    }

    /// The part of the path that the route calls `{key}`.
    pub(super) fn segment<T: FromStr<Err: Display>>(&self, key: &str) -> Result<T, Error> {
        let unreadable = |cause| Error::new(ErrorCode::NotFound, format!("the {key} in the address is wrong: {cause}"));
        self.segments.get(key).map_or("", String::as_str).parse().map_err(unreadable)
    }

    /// Where a page of a list starts.
    pub(super) fn after(&self) -> Result<Option<Name>, Error> {
        Ok(self.form.optional("after")?)
    }
}

/// Signs the user in, reads their form, and frames what `handler` answers.
pub(super) async fn receive(context: Context, request: Request, handler: Handler) -> Response {
    let (mut head, body) = request.into_parts();
    // A nested router has cut off the part of the path that it matched.
    if let Some(OriginalUri(whole)) = head.extensions.remove() {
        head.uri = whole;
    }
    let mut frame = Frame::of(&context, &head);
    let (client, account) = match identify(&context, &head).await {
        Ok(known) => known,
        Err(error) => {
            if !head.headers.contains_key(header::EXPECT) {
                body::discard(body).await;
            }
            return session::turn_away(&frame, error);
        }
    };
    frame.user = Some(client.user().clone());
    frame.is_admin = account.as_ref().is_none_or(|account| account.admin);
    let visit = match read(context, &mut head, body, client, account).await {
        Ok(visit) => Arc::new(visit),
        Err(error) => return frame.respond(Answer::from(error)),
    };
    let answer = handler(Arc::clone(&visit)).await.unwrap_or_else(Answer::from);
    frame.respond(answer.refused_if(visit.form.error()))
}

async fn identify(context: &Context, head: &Parts) -> Result<(Client, Option<User>), Error> {
    let client = session::client(context, head).await?;
    let account = match context.platform.has_auth() {
        true => Some(client.call(&ShowUser::new(client.user().clone())).await?),
        false => None,
    };
    Ok((client, account))
}

async fn read(
    context: Context,
    head: &mut Parts,
    body: Body,
    client: Client,
    account: Option<User>,
) -> Result<Visit, Error> {
    let segments = Path::from_request_parts(head, &()).await;
    let Path(segments) = segments.map_err(|cause| Error::new(ErrorCode::NotFound, cause.body_text()))?;
    let form = Form::read(head, body, context.bodies.with_limit(limits::FORM_BYTES), limits::FORM_BYTES).await?;
    Ok(Visit { url: context.site.url(&head.headers)?, context, client, form, account, segments })
}
