//! Every page that the demo's console links to, and every page of a node with nothing on it.

use super::*;
use browser::DESK;
use serde_json::Value;
use std::collections::BTreeSet;

const PHONE: (u32, u32) = (500, 900);

/// What is wrong with the page in the browser.
const FLAWS: &str = "[
    performance.getEntriesByType('navigation')[0].responseStatus != 200 && 'it is an error',
    document.querySelectorAll('h1').length != 1 && 'it has not one heading',
    document.documentElement.scrollWidth > innerWidth && 'it is wider than the window',
    ...performance.getEntriesByType('resource').map(it =>
        (!it.name.startsWith(origin) || it.responseStatus >= 400) && `it loads ${it.name}`),
    ...[...document.querySelectorAll('input:not([type=hidden]), select, textarea')].map(it =>
        !it.labels.length && `the field ${it.name} has no label`),
].filter(Boolean)";

const LINKS: &str = "[...document.links].filter(it => !it.hash && !/download|attachment/.test(it)).map(it => it.href)";

/// Follows all links from `start`, and gives back the path of each page.
async fn crawl(browser: &Browser, start: &str, kind: &str) -> BTreeSet<String> {
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![format!("{start}/")]);
    while let Some(url) = waiting.pop() {
        // Of pages that differ only in a number, such as messages, one will do.
        if !seen.insert(url.strip_prefix(start).unwrap().trim_end_matches(char::is_numeric).to_owned()) {
            continue;
        }
        browser.open(&url).await;
        assert_eq!(browser.evaluate(FLAWS).await, Value::Array(Vec::new()), "at {url}");
        browser.photograph(kind).await;
        waiting.extend(serde_json::from_value::<Vec<String>>(browser.evaluate(LINKS).await).unwrap());
    }
    seen
}

#[tokio::test]
async fn the_demo_names_a_console_whose_pages_all_work_at_a_desk_and_on_a_dark_phone() {
    let demo = soapbox(&["demo"]).spawn();
    let address = between(&demo.printed("in the console: ").await, "in the console: ", "/\n").to_owned();
    let mut backgrounds = BTreeSet::new();
    for (kind, size, flags) in [("demo", DESK, &[][..]), ("phone", PHONE, &["--force-dark-mode"])] {
        let Some(browser) = Browser::with(&address, flags).await else { return };
        browser.resize(size).await;
        let pages = crawl(&browser, &address, kind).await;
        for page in ["/topics/tsunami/messages/", "/groups/default/tasks/siren", "/processes/travel", "/runs"] {
            assert!(pages.contains(page), "nothing links to {page}: {pages:?}");
        }
        backgrounds.insert(browser.evaluate("getComputedStyle(document.body).color").await.to_string());
    }
    assert_eq!(backgrounds.len(), 2, "the dark one looks like the light one");
}

#[tokio::test]
async fn an_empty_page_says_what_to_do_next() {
    let node = Node::start().await;
    let Some(browser) = Browser::on(&node.url("")).await else { return };
    crawl(&browser, &node.url(""), "empty").await;
    for (page, advice) in [
        ("/", "Create a topic"),
        ("/topics", "Create a topic"),
        ("/registry", "soapbox service import"),
        ("/processes", "Deploy a process"),
        ("/users", "serve --auth"),
    ] {
        browser.open(page).await;
        assert_mentions(&browser.text("main").await, &[advice]);
    }
}
