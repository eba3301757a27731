//! What a handler answers with, and how that is sent.

use super::{layout::Frame, session, widgets};
use axum::http::{StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use bytes::Bytes;
use maud::{Markup, html};
use soapbox_protocol::{Error, ErrorCode};

pub(super) type Outcome = Result<Answer, Error>;

/// Nothing inline runs or styles, so markup that got into a page would do neither. No other page may frame one.
const PAGE_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
                           connect-src 'self'; form-action 'self'; base-uri 'self'; frame-ancestors 'none'";

pub(super) enum Answer {
    Page(Page),
    /// A change has been made: where to go, and what to say there.
    Done {
        link: String,
        notice: String,
    },
    Download {
        name: String,
        content: Bytes,
    },
}

pub(super) struct Page {
    pub(super) title: String,
    /// The pages above it, each with its link.
    pub(super) trail: Vec<(String, String)>,
    /// What stands beside the title.
    pub(super) actions: Markup,
    pub(super) body: Markup,
    pub(super) is_live: bool,
    pub(super) status: StatusCode,
}

impl Page {
    pub(super) fn new(title: impl ToString, body: Markup) -> Self {
        let (title, status) = (title.to_string(), StatusCode::OK);
        Self { title, trail: Vec::new(), actions: html! {}, body, is_live: false, status }
    }

    pub(super) fn under(mut self, title: impl ToString, link: impl ToString) -> Self {
        self.trail.push((title.to_string(), link.to_string()));
        self
    }

    pub(super) fn actions(self, actions: Markup) -> Self {
        Self { actions, ..self }
    }

    /// Has the browser keep it up to date.
    pub(super) fn live(self, is_live: bool) -> Self {
        Self { is_live, ..self }
    }

    pub(super) fn answer(self) -> Outcome {
        Ok(Answer::Page(self))
    }
}

impl Answer {
    pub(super) fn done(link: impl ToString, notice: impl ToString) -> Self {
        Self::Done { link: link.to_string(), notice: notice.to_string() }
    }

    /// Gives a page the status of the error that its form shows.
    pub(super) fn refused_if(self, error: Option<&Error>) -> Self {
        match (self, error) {
            (Self::Page(page), Some(error)) => Self::Page(Page { status: status(error), is_live: false, ..page }),
            (answer, _) => answer,
        }
    }
}

impl From<Error> for Answer {
    fn from(error: Error) -> Self {
        let title = match error.code {
            ErrorCode::NotFound | ErrorCode::UnknownTopic => "Not found",
            ErrorCode::Forbidden | ErrorCode::NotPublisher => "Not allowed",
            ErrorCode::Unavailable => "Not available just now",
            ErrorCode::Internal => "Something went wrong",
            _ => "That was refused",
        };
        let body = html! {
            (widgets::alert(&error.message))
            p { "Go back to the page before, or to the " a href="./" { "overview" } "." }
        };
        Self::Page(Page { status: status(&error), ..Page::new(title, body) })
    }
}

fn status(error: &Error) -> StatusCode {
    StatusCode::from_u16(error.code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

impl Frame {
    pub(super) fn respond(&self, answer: Answer) -> Response {
        let private = [(header::CACHE_CONTROL, "no-store")];
        match answer {
            Answer::Page(page) => {
                // With no referrer at all, a browser would name no origin for the page's own forms.
                let rules = [(header::CONTENT_SECURITY_POLICY, PAGE_POLICY), (header::REFERRER_POLICY, "same-origin")];
                let shown = self.notice.as_ref().map(|_| self.cookie(session::NOTICE, ""));
                (page.status, private, rules, AppendHeaders(shown), self.document(&page)).into_response()
            }
            Answer::Done { link, notice } => {
                let notice =
                    self.cookie(session::NOTICE, &super::wording::clipped(&notice, crate::limits::NOTICE_CHARS));
                (StatusCode::SEE_OTHER, [(header::LOCATION, format!("{}{link}", self.base)), notice]).into_response()
            }
            // The guard adds a policy under which nothing runs, should a browser show it all the same.
            Answer::Download { name, content } => (private, crate::download::download(&name, content)).into_response(),
        }
    }
}
