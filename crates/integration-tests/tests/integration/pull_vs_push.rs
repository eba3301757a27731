//! `soapbox bench pull-vs-push`: that a run is whole, counts rightly and tidies up. No test looks at speed.

use crate::lab::{Files, Nats, Node, READING, TIDES, as_people_save, assert_mentions, soapbox, soapbox_after, until};
use rustix::process::Signal;
use serde_json::{Value, json};

const BENCH: [&str; 2] = ["bench", "pull-vs-push"];

fn words(text: &str) -> Vec<&str> {
    BENCH.into_iter().chain(text.split_whitespace()).collect()
}

fn measurements(report: &Value) -> &[Value] {
    report["measurements"].as_array().unwrap()
}

async fn streams(nats: &async_nats::Client) -> Value {
    let reply = nats.request("$JS.API.STREAM.NAMES", "".into()).await.unwrap();
    serde_json::from_slice::<Value>(&reply.payload).unwrap()["streams"].take()
}

#[tokio::test]
async fn every_arm_is_measured_at_every_step_and_written_to_each_file() {
    let files = Files::new();
    let [html, csv, charts] = ["page.html", "rows.csv", "charts"].map(|name| files.path(name));
    let flags = "--subscribers 2,5 --sizes 1KiB,100KiB --publishers 1,2,3 --repetitions 2 --message-interval 40ms";
    let report = soapbox(&words(flags)).args(&["--html", &html, "--csv", &csv, "--charts", &charts]).json().await;

    let figures = &report["figures"];
    assert_eq!([&figures["points"], &figures["lost"], &figures["provider_calls_push"]], [14., 0., 1.]);
    assert_eq!(figures["provider_calls_pull"], 6.);
    assert!(figures["model_error"].is_f64());
    assert_eq!(measurements(&report).len(), 14 * 4);
    for it in measurements(&report) {
        let number = |name: &str| it[name].as_f64().unwrap();
        // The second publisher is a subscriber too.
        let audience = number("subscribers") - f64::from(number("publishers") > 1.) / number("publishers");
        let (calls, copies) = match (it["architecture"].as_str().unwrap(), it["transport"] == "soap") {
            ("polling", _) => (audience + number("wasted_polls"), audience),
            ("pull", _) => (1. + audience, audience),
            ("hybrid", true) if number("bytes") > 16_384. => (1. + audience, audience),
            _ => (1., 1.),
        };
        // A provider in pull mode also asks, every few seconds, what it may forget.
        let spare = if it["architecture"] == "pull" && it["transport"] == "nats" { 1.1 } else { 1e-9 };
        assert!((-1e-9..spare).contains(&(number("provider_calls") - calls)), "{it}");
        assert!((0.999..1.5).contains(&(number("provider_bytes") / copies / number("bytes"))), "{it}");
        assert!(number("p50_ms") > 0. && number("p50_ms") <= number("p99_ms"), "{it}");
        assert_eq!(it["model_ms"].is_f64(), it["architecture"] == "pull" || it["architecture"] == "push", "{it}");
    }
    assert!(measurements(&report).iter().any(|it| it["wasted_polls"] != 0.));

    let [page, rows] = [html, csv].map(|path| std::fs::read_to_string(path).unwrap());
    assert_eq!([page.matches("<svg").count(), std::fs::read_dir(charts).unwrap().count()], [3, 3]);
    assert!(["<script", "<link", "src=", "href="].iter().all(|outside| !page.contains(outside)));
    assert_eq!(rows.lines().count(), 1 + 14 * 4);
    assert_mentions(&rows, &["scenario,transport,architecture,subscribers,", "\nsize,soap,hybrid,2,102400,1,"]);
}

#[tokio::test]
async fn a_users_own_case_is_run_and_their_text_stays_text() {
    let files = Files::new();
    let (wsdl, html, csv) = (files.write("=<b>tides.wsdl", TIDES), files.path("page.html"), files.path("rows.csv"));
    let (_, saved) = as_people_save(READING).into_iter().find(|(name, _)| *name == "utf-16le").unwrap();
    let flags = "--operation Report --subscribers 3 --repetitions 1 --link-delay 20ms --provider-time 10ms";
    let named = ["--wsdl", &wsdl, "--message", &files.write("reading.xml", saved), "--html", &html, "--csv", &csv];
    let ended = soapbox(&words(flags)).args(&named).output().await.with_status(0);

    assert_mentions(&ended.stderr, &[&format!("measuring 1 of 1: 3 subscribers, {} bytes", READING.len())]);
    assert_mentions(&ended.stdout, &["over NATS", "over SOAP", "WASTED POLLS", "got every message", "Report of"]);
    let [page, rows] = [html, csv].map(|path| std::fs::read_to_string(path).unwrap());
    assert!(page.contains("=&lt;b&gt;tides.wsdl") && !page.contains("<b>"));
    for row in rows.lines().skip(1) {
        assert!(row.ends_with(",0,'=<b>tides.wsdl,Report"), "{row}");
        // The simulated waits are a floor on any machine: links there and back, and the provider's three answers.
        let cells: Vec<_> = row.split(',').collect();
        let floor = if cells[2] == "pull" { 4. * 20. + 3. * 10. } else { f64::from(cells[2] != "polling") * 40. };
        assert!(cells[6].parse::<f64>().unwrap() >= floor, "{row}");
    }
}

#[tokio::test]
async fn an_existing_nats_is_left_as_it_was_even_when_the_run_is_stopped() {
    let server = Nats::start().await;
    let nats = async_nats::connect(&server.url).await.unwrap();
    nats.request("$JS.API.STREAM.CREATE.theirs", json!({"name": "theirs"}).to_string().into()).await.unwrap();
    let bench = |flags| soapbox(&words(flags)).args(&["--nats-url", &server.url]);

    assert_eq!(bench("--subscribers 2 --repetitions 1").json().await["figures"]["lost"], 0.);
    assert_eq!(streams(&nats).await, json!(["theirs"]));

    let mut running = bench("--subscribers 2 --repetitions 1000000").spawn();
    until("a topic", async || streams(&nats).await.to_string(), |names| names.contains("bench-pull-vs-push")).await;
    assert_eq!(running.end_with(Signal::INT).await.code(), Some(1));
    assert_mentions(&running.stderr(), &["was stopped"]);
    assert_eq!(streams(&nats).await, json!(["theirs"]));
}

#[tokio::test]
async fn a_nats_that_soapbox_uses_is_refused_and_untouched() {
    let node = Node::start().await;
    let nats = async_nats::connect(&node.nats_url).await.unwrap();
    let before = streams(&nats).await;
    let error = soapbox(&BENCH).args(&["--nats-url", &node.nats_url]).error().await;
    assert_mentions(&error.message, &["in use", "another server"]);
    assert_eq!(streams(&nats).await, before);
}

#[tokio::test]
async fn what_cannot_be_run_is_refused_before_anything_is_measured() {
    let files = Files::new();
    let (wsdl, kept) = (files.write("tides.wsdl", TIDES), files.write("kept.csv", "an earlier run"));
    let invalid = files.write("invalid.xml", READING.replace("4.2", "high"));
    let (own, nowhere) = (["--wsdl", &wsdl, "--operation", "Report", "--message"], files.path("no/page.html"));
    let cases = [
        (soapbox(&words("--subscribers 10,0")), 2, "--subscribers"),
        (soapbox(&words("--repetitions 0")), 2, "--repetitions"),
        (soapbox(&words("--sizes 10")), 2, "from 200 bytes to 16 MiB, not 10 bytes"),
        (soapbox(&words("--sizes 8MiB --subscribers 500")), 2, "in memory"),
        (soapbox(&words("--poll-interval 0s")), 2, "--poll-interval"),
        (soapbox(&words("--message-interval 1ms")), 2, "--message-interval"),
        (soapbox(&words("--link-delay 5")), 2, "with its unit"),
        (soapbox(&words("--link-delay 10us")), 2, "1ms or more"),
        (soapbox(&words("--provider-time 1s")), 2, "lower --provider-time"),
        (soapbox(&words("--operation Report")), 2, "--wsdl"),
        (soapbox(&words("--sizes 1KB --wsdl")).args(&[&wsdl]), 2, "cannot be used with"),
        (soapbox(&BENCH).args(&["--wsdl", &wsdl]), 1, "Withdraw"),
        (soapbox(&BENCH).args(&own).args(&[&invalid]), 1, "invalid.xml: "),
        (soapbox(&BENCH).args(&["--html", &nowhere]), 1, "cannot write"),
        (soapbox(&BENCH).args(&["--html", &kept]), 2, "the same file"),
        (soapbox_after("ulimit -n 512", &BENCH), 1, "open files"),
    ];
    for (command, status, reason) in cases {
        let ended = command.args(&["--csv", &kept]).output().await.with_status(status);
        assert!(ended.stderr.contains(reason) && !ended.stderr.contains("measuring"), "{ended:?}");
    }
    assert_eq!(std::fs::read_to_string(kept).unwrap(), "an earlier run");
}
