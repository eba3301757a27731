//! A site with one of everything that is stored, and the look that finds it all again.

use super::*;
use soapbox_protocol::ErrorCode;
use soapbox_protocol::broker::Publication;
use soapbox_subscriber_sdk::Subscriber;

/// How the node that is furnished runs, and any that takes its data over. Its run is kept for good.
pub(super) const FLAGS: [&str; 7] =
    ["--auth", "--allow-network", "127.0.0.1", "--site", "harbour", "--keep-runs", "500years"];
const NOTES: &str = "Call before noon.\n";
/// Larger than a NATS payload, so it is kept as a file.
const LONG_BYTES: usize = 1_100_000;

fn long() -> String {
    warning(5).replace("</Warning>", &format!("<advice>{}</advice></Warning>", "x".repeat(LONG_BYTES)))
}

/// Leaves nothing that will call an address of this test, apart from `link`. Gives back the token of `coast`.
pub(super) async fn furnish(node: Node, link: &str) -> (Node, String) {
    let node = node.with_tsunami().await.with_quote().await;
    for user in ["buoy", "coast", "picky"] {
        node.add_user(user).await;
    }
    node.run("subscriber add tsunami coast").await;
    let mut coast = Inbox::start(&node, "coast").await;
    let picky = node.subscribe("picky", &["--max-attempts", "1"]).await;
    picky.answer(
        |call| if bulletin(call.text()) == 2 { Reply::new(500, fault("not that one")) } else { Reply::new(202, "") },
    );
    node.publish(1..=3).await;
    node.subscriber_when("coast", |coast| coast.acknowledged == 3).await;
    node.subscriber_when("picky", |picky| (picky.acknowledged, picky.dead_letters) == (2, 1)).await;
    coast.stop().await;
    // A change to a subscriber stores the cursors too.
    node.run("subscriber add tsunami picky --format json").await;
    node.run("subscriber pause tsunami picky").await;
    node.publish([4]).await;
    node.client("buoy").await.publish(&name(TOPIC), Publication::new(long())).await.unwrap();

    let (files, travel) = (Files::new(), format!("{}/../../examples/travel", env!("CARGO_MANIFEST_DIR")));
    let desk = Endpoint::start().await;
    let reservation =
        "<Reservation xmlns='urn:soapbox:example:travel'><reference>r-7</reference><price>90</price></Reservation>";
    desk.answer(move |_| Reply::new(200, envelope(SOAP11, reservation)));
    let (wsdl, notes) = (format!("{travel}/reservations.wsdl"), files.write("notes.txt", NOTES));
    let register = ["service", "register", "acme", "--task", "quote", "--feature", "speed=4", "--feature", "uptime=2"];
    let calls = ["--endpoint", &desk.url, "--wsdl", &wsdl, "--operation", "Reserve", "--attach", &notes];
    node.command(&register).args(&calls).json().await;
    node.run(&format!("group create partners --link {link}")).await;
    node.run("group grant partners coast read").await;
    node.run("service register pilots --group partners").await;

    let process = "name = 'stay'\n[activity.book]\ntask = 'quote'\ninput = 'input'\ntimeout = '50s'";
    node.command(&["process", "deploy", "-"]).stdin(process).json().await;
    let input = json!({"traveller": "Ada", "place": "Lisbon"}).to_string();
    node.command(&["process", "run", "stay", "--input", "-"]).stdin(input).json().await;
    let token = node.token("coast");
    (node, token)
}

pub(super) async fn find_everything(node: &Node, coasts_token: &str) {
    assert_eq!(names(node.run("user list").await), ["admin", "buoy", "coast", "picky"]);
    assert!(names(node.run("publisher list tsunami").await).contains(&"buoy".to_owned()));

    let picky = node.subscriber_when("picky", |_| true).await;
    assert_eq!((picky.acknowledged, picky.dead_letters, picky.pending), (2, 1, 2));
    let letter = node.run("dead-letter show tsunami picky 2").await;
    assert_mentions(letter["error"].as_str().unwrap(), &["not that one"]);
    assert_eq!(bulletin(letter["body"].as_str().unwrap()), 2);

    let inbox = Inbox::start_with::<false>(node, Subscriber::builder("coast", TOPIC).token(coasts_token)).await;
    let receipt = node.command(&["publish", TOPIC, "-"]).stdin(warning(6)).json().await;
    assert_eq!(receipt[0]["sequence"], 6);
    assert!(inbox.received(3).await[1].body == long());
    assert_eq!(inbox.bulletins(), [4, 5, 6]);
    let invalid = node.command(&["publish", TOPIC, &example("invalid.xml")]).error().await;
    assert_eq!(invalid.code, ErrorCode::InvalidMessage);

    assert_eq!(names(node.run("service find quote --at-least speed=4").await), ["acme"]);
    assert_eq!(names(node.run("service search operation:reserve").await), ["acme"]);
    assert_eq!(node.command(&["service", "attachment", "acme", "notes.txt"]).text().await, NOTES);
    let as_coast = ["service", "list", "--group", "partners", "--as", "coast", "--token", coasts_token];
    assert_eq!(names(node.command(&as_coast).json().await), ["pilots"]);
    let status = async || node.run("group status partners").await["sites"].take();
    until("the site is on its link", status, |sites| *sites == json!(["harbour"])).await;

    assert_mentions(&node.command(&["process", "show", "stay", "--source"]).text().await, &["activity.book"]);
    let run = node.run(&format!("run show {}", node.run("run list").await[0]["id"].as_str().unwrap())).await;
    assert_eq!([&run["status"], &run["activities"]["book"]["output"]["reference"]], ["completed", "r-7"]);
}
