//! The console: pages that the server renders, from what the services tell the signed-in user.
//!
//! It keeps nothing between requests, so any node may answer any of them. Links are written with no slash in front, and
//! count from each page's `<base>`, so that a proxy may put the console under a path.

mod answer;
mod compositions;
mod diagram;
mod field;
mod form;
mod layout;
mod overview;
mod registry;
mod session;
mod topics;
mod upload;
mod users;
mod visit;
mod widgets;
mod wording;

use crate::routes::Context;
use answer::Outcome;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::routing::{MethodFilter, MethodRouter, get, on, post};
use futures_util::FutureExt;
use std::sync::Arc;
use visit::Visit;

pub(crate) fn routes() -> Router<Context> {
    Router::new()
        .route("/", page(overview::show))
        .route("/sign-in", post(session::sign_in))
        .route("/sign-out", post(session::sign_out))
        .route("/console.css", asset("text/css; charset=utf-8", include_str!("assets/console.css")))
        .route("/console.js", asset("text/javascript; charset=utf-8", include_str!("assets/console.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .merge(topics::routes())
        .merge(registry::routes())
        .merge(compositions::routes())
        .merge(users::routes())
}

/// What changes nothing.
fn page<F: Future<Output = Outcome> + Send + 'static>(handler: fn(Arc<Visit>) -> F) -> MethodRouter<Context> {
    route(MethodFilter::GET, handler)
}

/// What a button does.
fn action<F: Future<Output = Outcome> + Send + 'static>(handler: fn(Arc<Visit>) -> F) -> MethodRouter<Context> {
    route(MethodFilter::POST, handler)
}

/// A page whose form is sent to itself, so that it can be shown again with what was typed.
fn form_page<F: Future<Output = Outcome> + Send + 'static>(handler: fn(Arc<Visit>) -> F) -> MethodRouter<Context> {
    route(MethodFilter::GET.or(MethodFilter::POST), handler)
}

fn route<F: Future<Output = Outcome> + Send + 'static>(
    methods: MethodFilter,
    handler: fn(Arc<Visit>) -> F,
) -> MethodRouter<Context> {
    on(methods, move |State(context): State<Context>, request: Request| {
        visit::receive(context, request, Box::new(move |visit| handler(visit).boxed()))
    })
}

fn asset(content_type: &'static str, text: &'static str) -> MethodRouter<Context> {
    get(([(CONTENT_TYPE, content_type), (CACHE_CONTROL, "max-age=300")], text))
}
