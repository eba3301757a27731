//! A browser that is worked as a person would: by the words on buttons and the names of fields.

use super::*;
use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use std::path::Path;

pub(super) const DESK: (u32, u32) = (1200, 900);

pub(super) struct Browser {
    client: Client,
    /// The console's address, with no slash at the end.
    base: String,
    _driver: Running,
    _profile: tempfile::TempDir,
}

impl Browser {
    /// `None` if there is no Chromium, in which case the test is said to be skipped.
    pub(super) async fn on(base: &str) -> Option<Self> {
        Self::with(base, &[]).await
    }

    /// The same, with more flags for Chromium.
    pub(super) async fn with(base: &str, flags: &[&str]) -> Option<Self> {
        if std::process::Command::new("chromedriver").arg("--version").output().is_err() {
            skipped("a test of the console", "install chromium and chromium-driver");
            return None;
        }
        let (port, profile) = (free_port(), tempfile::TempDir::new().unwrap());
        let driver = command("chromedriver", &[&format!("--port={port}")]);
        let driver = driver.env("TMPDIR", profile.path().to_str().unwrap()).spawn();
        driver.printed("started successfully").await;
        // Through the pipe it ends with its driver. It can reach nothing but loopback.
        let own = ["--headless", "--no-sandbox", "--disable-dev-shm-usage", "--remote-debugging-pipe"];
        let confined = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
        let options = json!({"args": ([&own[..], &confined, flags].concat())});
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities([("goog:chromeOptions".to_owned(), options)].into_iter().collect());
        let client = in_time("Chromium starts", builder.connect(&format!("http://127.0.0.1:{port}"))).await.unwrap();
        let browser = Self { client, base: base.to_owned(), _driver: driver, _profile: profile };
        browser.resize(DESK).await;
        Some(browser)
    }

    pub(super) async fn resize(&self, (width, height): (u32, u32)) {
        self.client.set_window_size(width, height).await.unwrap();
    }

    /// Goes to a path of the console, or to a whole URL.
    pub(super) async fn open(&self, link: &str) {
        let url = if link.starts_with('/') { format!("{}{link}", self.base) } else { link.to_owned() };
        self.client.goto(&url).await.unwrap();
    }

    /// The value of a JavaScript expression.
    pub(super) async fn evaluate(&self, expression: &str) -> Value {
        self.client.execute(&format!("return {expression}"), Vec::new()).await.unwrap_or_default()
    }

    pub(super) async fn text(&self, selector: &str) -> String {
        let text = self.evaluate(&format!("document.querySelector({selector:?}).textContent")).await;
        text.as_str().unwrap_or_default().to_owned()
    }

    /// Waits until an element says all of `parts`, without loading the page again.
    pub(super) async fn shows(&self, selector: &str, parts: &[&str]) {
        let what = format!("{selector} says {parts:?}");
        until(&what, async || self.text(selector).await, |text| parts.iter().all(|part| text.contains(part))).await;
    }

    /// Clicks the first link or button with just these words, and waits for the page that follows.
    pub(super) async fn press(&self, words: &str) {
        self.photograph("desk").await;
        self.evaluate("window.isOld = true").await;
        self.click(&format!("(//a | //button)[normalize-space() = {words:?}]")).await;
        let is_new = async || self.evaluate("!window.isOld && document.readyState == 'complete'").await;
        until(&format!("a page after {words}"), is_new, |is_new| *is_new == true).await;
    }

    /// Opens what is folded away under these words.
    pub(super) async fn unfold(&self, words: &str) {
        self.click(&format!("//summary[normalize-space() = {words:?}]")).await;
    }

    pub(super) async fn tick(&self, field: &str, value: &str) {
        self.click(&format!("//input[@name = {field:?} and @value = {value:?}]")).await;
    }

    /// Tries again if a live page has replaced the element meanwhile.
    async fn click(&self, path: &str) {
        let click = async || self.client.find(Locator::XPath(path)).await?.click().await;
        until(path, click, Result::is_ok).await.unwrap();
    }

    async fn field(&self, name: &str) -> Element {
        self.client.find(Locator::Id(&format!("field-{name}"))).await.unwrap_or_else(|_| panic!("no field {name}"))
    }

    pub(super) async fn fill(&self, name: &str, text: &str) {
        let field = self.field(name).await;
        field.clear().await.unwrap();
        field.send_keys(text).await.unwrap();
    }

    pub(super) async fn choose(&self, name: &str, value: &str) {
        self.field(name).await.select_by_value(value).await.unwrap();
    }

    pub(super) async fn upload(&self, name: &str, files: &[&str]) {
        let paths = files.iter().map(|file| Path::new(file).canonicalize().unwrap().display().to_string());
        self.field(name).await.send_keys(&Vec::from_iter(paths).join("\n")).await.unwrap();
    }

    pub(super) async fn value(&self, name: &str) -> String {
        self.field(name).await.prop("value").await.unwrap().unwrap()
    }

    /// Types to whatever has the focus.
    pub(super) async fn keys(&self, keys: &str) {
        self.client.active_element().await.unwrap().send_keys(keys).await.unwrap();
    }

    /// Saves the page under its path, if that is asked for.
    pub(super) async fn photograph(&self, kind: &str) {
        let Ok(folder) = std::env::var("SOAPBOX_SCREENSHOTS") else { return };
        let path = self.client.current_url().await.unwrap().path().replace('/', "_");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(format!("{folder}/{kind}{path}.png"), self.client.screenshot().await.unwrap()).unwrap();
    }
}
