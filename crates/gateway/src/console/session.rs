//! Signing in and out. The browser keeps the token in a cookie, which every node can check and only the console takes.

use super::answer::{Answer, Page};
use super::form::{Beside, Form};
use super::layout::Frame;
use crate::{limits, routes::Context, sign_in};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, StatusCode, header, request::Parts};
use axum::response::{AppendHeaders, IntoResponse, Response};
use headers::{Cookie, HeaderMapExt};
use maud::html;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use soapbox_protocol::{Client, Error, ErrorCode, Token};

/// Holds `USER:TOKEN`.
const SESSION: &str = "soapbox_session";
/// Holds what the next page is to say of a change. In the address, a link from elsewhere could make a page say anything.
pub(super) const NOTICE: &str = "soapbox_notice";

/// Acts as the user of the session, or else as the one that any other request would name.
pub(super) async fn client(context: &Context, head: &Parts) -> Result<Client, Error> {
    sign_in::require_nats(context).await?;
    let session = cookie(&head.headers, SESSION).filter(|_| context.platform.has_auth());
    match session.as_deref().and_then(|session| session.split_once(':')) {
        Some((user, token)) => sign_in::verify(context, head, Some(user), token.into()).await,
        None => sign_in::by_header(context, head).await?.ok_or_else(|| Error::new(ErrorCode::Unauthorized, "sign in")),
    }
}

pub(super) fn turn_away(frame: &Frame, error: Error) -> Response {
    if !matches!(error.code, ErrorCode::Unauthorized | ErrorCode::TooManyAttempts) {
        return frame.respond(error.into());
    }
    // Or a page that refreshes itself with a revoked token would use up its address's attempts.
    let forget = AppendHeaders([frame.cookie(SESSION, "")]);
    (forget, ask(frame, &Form::blank("sign-in"), frame.here.as_deref().unwrap_or_default())).into_response()
}

pub(super) async fn sign_in(State(context): State<Context>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let frame = Frame::of(&context, &head);
    let bodies = context.strangers_bodies.with_limit(limits::SIGN_IN_BYTES);
    let form = match Form::read(&head, body, bodies, limits::SIGN_IN_BYTES).await {
        Ok(form) => form,
        Err(error) => return frame.respond(error.into()),
    };
    // Whatever begins with a letter stays below the console's base.
    let is_own =
        |link: &&str| link.starts_with(char::is_alphabetic) && link.bytes().all(|byte| byte.is_ascii_graphic());
    let next = Some(form.text("next")).filter(is_own).unwrap_or_default();
    let verified = async {
        let (user, token): (String, Token) =
            (form.required("user")?, form.required::<String>("token")?.as_str().into());
        sign_in::require_nats(&context).await?;
        sign_in::verify(&context, &head, Some(&user), token.clone()).await.beside("token")?;
        Ok(frame.cookie(SESSION, &format!("{user}:{}", token.reveal())))
    };
    match form.attempt(verified, &[]).await {
        Some(session) => (AppendHeaders([session]), frame.respond(Answer::done(next, ""))).into_response(),
        None => ask(&frame, &form, next),
    }
}

pub(super) async fn sign_out(State(context): State<Context>, head: Parts) -> Response {
    let frame = Frame::of(&context, &head);
    (AppendHeaders([frame.cookie(SESSION, "")]), frame.respond(Answer::done("", "You have signed out.")))
        .into_response()
}

fn ask(frame: &Frame, form: &Form, next: &str) -> Response {
    let fields = html! {
        input type="hidden" name="next" value=(next);
        (form.field("user", "User").required().autocomplete("username").text())
        (form.field("token", "Token").required().autocomplete("current-password")
            .hint("An admin gets one for you with `soapbox user add`. That of admin was shown at the node's first start.")
            .secret())
    };
    let page = Page { status: StatusCode::UNAUTHORIZED, ..Page::new("Sign in", form.around(fields, "Sign in")) };
    // Asked for Basic, a browser would put its own dialog in front of the page.
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer realm=\"Soapbox\"")];
    let page = Answer::Page(page).refused_if(form.error());
    (challenge, frame.respond(page)).into_response()
}

pub(super) fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let value = percent_decode_str(headers.typed_get::<Cookie>()?.get(name)?).decode_utf8_lossy().into_owned();
    Some(value).filter(|value| !value.is_empty())
}

impl Frame {
    /// Sets a cookie until the browser is closed, or with no value removes it.
    pub(super) fn cookie(&self, name: &str, value: &str) -> (HeaderName, String) {
        let end = if value.is_empty() { "; Max-Age=0" } else { "" };
        let secure = if self.is_secure { "; Secure" } else { "" };
        let (value, path) = (utf8_percent_encode(value, NON_ALPHANUMERIC), &self.base);
        (header::SET_COOKIE, format!("{name}={value}; Path={path}; HttpOnly; SameSite=Lax{secure}{end}"))
    }
}
