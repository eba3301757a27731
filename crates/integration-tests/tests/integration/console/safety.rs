//! Signing in, and what the console keeps users and other sites from doing.

use super::*;
use fantoccini::key::Key;

const HOSTILE: &str = "<img src=x onerror='window.hacked=1'><script>window.hacked=1</script>";

#[tokio::test]
async fn a_user_signs_in_by_keyboard_and_sees_only_their_own() {
    let node = Node::start_with(&["--auth"]).await.with_tsunami().await;
    node.run(&format!("topic create secrets {}", example("tsunami.wsdl"))).await;
    let Some(browser) = Browser::on(&node.url("")).await else { return };
    let sign_in = async |user: &str, token: &str| {
        browser.fill("user", user).await;
        browser.keys(&Key::Tab).await;
        browser.keys(&format!("{token}{}", Key::Enter)).await;
    };
    browser.open("/users").await;
    sign_in("admin", "a guess").await;
    browser.shows("#notes-token .error", &["token"]).await;
    assert_eq!([browser.value("user").await, browser.value("token").await], ["admin", ""]);
    browser.photograph("desk").await;
    sign_in("admin", ADMIN_TOKEN).await;
    browser.shows("h1", &["Users"]).await;
    assert_eq!(browser.evaluate("document.cookie").await, "");
    browser.fill("name", "coast").await;
    browser.press("Add").await;
    let token = browser.text("#token").await;
    for user in ["coast", "rival"] {
        node.run(&format!("subscriber add tsunami {user}")).await;
    }
    browser.press("Sign out").await;

    sign_in("coast", &token).await;
    browser.shows("h1", &["Overview"]).await;
    for page in ["/", "/topics", "/topics/tsunami"] {
        browser.open(page).await;
        let text = browser.text("body").await;
        assert!(text.contains(TOPIC) && !["secrets", "rival", "Users"].iter().any(|it| text.contains(it)), "{text}");
    }
    for page in ["/topics/secrets", "/topics/tsunami/subscribers/rival", "/topics/tsunami/messages"] {
        node.get(page).signed("coast", &token).send().await.with_status(403);
    }
    node.run("subscriber pause tsunami coast").await;
    browser.open("/").await;
    browser.shows(".attention", &["paused", "coast of tsunami"]).await;
    // The page is live, so it finds out by itself.
    node.run("user token coast").await;
    browser.shows("h1", &["Sign in"]).await;
}

#[tokio::test]
async fn what_users_write_stays_text_and_an_attachment_never_renders() {
    let (node, files) = (Node::tsunami().await, Files::new());
    let Some(browser) = Browser::on(&node.url("")).await else { return };
    let coast = node.subscribe("coast", &["--max-attempts", "1"]).await;
    coast.answer(|_| Reply::new(500, fault(&format!("<![CDATA[{HOSTILE}]]>"))));
    let message = warning(1).replace("</Warning>", &format!("<advice><![CDATA[{HOSTILE}]]></advice></Warning>"));
    node.command(&["publish", TOPIC, "-"]).stdin(message).json().await;
    node.subscriber_when("coast", |coast| coast.dead_letters == 1).await;
    let (field, page) = (format!("note={HOSTILE}"), files.write("page.html", HOSTILE));
    node.command(&["service", "register", "acme", "--field", &field, "--attach", &page]).json().await;

    for page in [
        "/topics/tsunami/messages/1",
        "/topics/tsunami/subscribers/coast",
        "/topics/tsunami/subscribers/coast/dead-letters/1",
        "/groups/default/services/acme",
    ] {
        browser.open(page).await;
        assert_mentions(&browser.text("main").await, &["window.hacked"]);
        assert_eq!(browser.evaluate("!window.hacked && !document.querySelector('main img')").await, true, "{page}");
    }
    let attachment = node.get("/groups/default/services/acme/attachment?name=page.html").send().await.with_status(200);
    assert!(attachment.header("Content-Disposition").unwrap().starts_with("attachment"));
    assert_eq!(attachment.header("Content-Type"), Some("application/octet-stream"));
    assert_eq!(attachment.header("X-Content-Type-Options"), Some("nosniff"));
}

#[tokio::test]
async fn a_form_on_another_site_changes_nothing() {
    let (node, other_site) = (Node::tsunami().await, Endpoint::start().await);
    let Some(browser) = Browser::on(&node.url("")).await else { return };
    let form = format!("<form method=post action={}><button>Win</button></form>", node.url("/topics/tsunami/remove"));
    other_site.answer(move |_| Reply::new(200, form.clone()).header("Content-Type", "text/html"));
    browser.open(&other_site.url).await;
    browser.press("Win").await;
    assert_eq!(browser.evaluate("performance.getEntriesByType('navigation')[0].responseStatus").await, 403);
    assert_eq!(node.topic().await.name.as_str(), TOPIC);
}
