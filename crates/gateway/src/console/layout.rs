//! What stands around every page.

use super::{answer::Page, session, wording::prose};
use crate::routes::Context;
use axum::http::{Method, request::Parts};
use maud::{DOCTYPE, Markup, html};
use soapbox_protocol::Name;

/// The console's parts, each with its link and whether it is only for admins.
const SECTIONS: [(&str, &str, bool); 7] = [
    ("Overview", "./", false),
    ("Topics", "topics", false),
    ("Registry", "registry", false),
    ("Groups", "groups", false),
    ("Processes", "processes", false),
    ("Runs", "runs", false),
    ("Users", "users", true),
];

/// The script sends this header when it fetches a page again.
const REFRESH: &str = "Soapbox-Refresh";

pub(super) struct Frame {
    /// The path of the overview, which ends in a slash.
    pub(super) base: String,
    /// The link to the page that was asked for, unless a form was sent.
    pub(super) here: Option<String>,
    pub(super) is_secure: bool,
    pub(super) notice: Option<String>,
    pub(super) user: Option<Name>,
    pub(super) is_admin: bool,
    has_auth: bool,
    /// The link that the browser shows as its address.
    address: String,
}

impl Frame {
    pub(super) fn of(context: &Context, head: &Parts) -> Self {
        let (site, public) = (&context.site, context.site.public_url.as_ref());
        let address = head.uri.path_and_query().map_or("", |it| it.as_str()).trim_start_matches('/').to_owned();
        Self {
            base: format!("{}/", public.map_or("", |url| &url.path)),
            here: (head.method == Method::GET).then(|| address.clone()),
            is_secure: site.has_tls || public.is_some_and(|url| url.origin.starts_with("https:")),
            // One that is meant for a new page must not be used up by an old one in another tab.
            notice: session::cookie(&head.headers, session::NOTICE).filter(|_| !head.headers.contains_key(REFRESH)),
            user: None,
            is_admin: false,
            has_auth: site.has_auth,
            address,
        }
    }

    pub(super) fn document(&self, page: &Page) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    base href=(self.base);
                    title { (page.title) @for (above, _) in page.trail.iter().rev() { " · " (above) } " · Soapbox" }
                    link rel="icon" href="icon.svg";
                    link rel="stylesheet" href="console.css";
                    script type="module" src="console.js" {}
                }
                body.stranger[self.user.is_none()] {
                    a.skip href={ (self.base) (self.address) "#main" } { "Skip to the content" }
                    (self.banner(page))
                    @if let Some(notice) = &self.notice { div.column { p.notice role="status" { (prose(notice)) } } }
                    main #main .column data-live[page.is_live] { (heading(page)) (page.body) }
                }
            }
        }
    }

    fn banner(&self, page: &Page) -> Markup {
        let current = page.trail.first().map_or(&page.title, |(title, _)| title);
        html! {
            header.banner { div.column {
                a.brand href="./" { img src="icon.svg" alt="" width="24" height="24"; "Soapbox" }
                @if let Some(user) = &self.user {
                    nav aria-label="Sections" {
                        @for (title, link, is_for_admins) in SECTIONS {
                            @if self.is_admin || !is_for_admins {
                                a href=(link) aria-current=[(title == current).then_some("true")] { (title) }
                            }
                        }
                    }
                    div.session {
                        button #live .quiet type="button" hidden title="Pause or resume the updates" { "Live" }
                        @if self.has_auth {
                            span.muted { (user) }
                            form method="post" action="sign-out" { button.quiet { "Sign out" } }
                        }
                    }
                }
            } }
        }
    }
}

fn heading(page: &Page) -> Markup {
    html! {
        div.heading {
            div {
                @if !page.trail.is_empty() {
                    nav.trail aria-label="Pages above" { @for (title, link) in &page.trail { a href=(link) { (title) } } }
                }
                h1 { (page.title) }
            }
            div.actions { (page.actions) }
        }
    }
}
