//! The programs in `examples/python`, run by the interpreter that `SOAPBOX_PYTHON` names.

use crate::lab::*;

#[tokio::test]
async fn both_subscribers_get_what_both_publishers_send() {
    let Ok(python) = std::env::var("SOAPBOX_PYTHON") else {
        return skipped("the Python examples", "SOAPBOX_PYTHON names no Python with examples/python/requirements.txt");
    };
    let example = |file: &str, argument: &str| {
        command(&python, &[&format!("{}/../../examples/python/{file}", env!("CARGO_MANIFEST_DIR")), argument])
    };
    let (node, port) = (Node::tsunami().await, free_port().to_string());
    node.run("subscriber add tsunami radio --format json").await;
    node.run(&format!("subscriber add tsunami coast --url http://127.0.0.1:{port}/warn")).await;
    let radio = example("subscribe_nats.py", &node.nats_url).spawn();
    let coast = example("subscribe_soap.py", &port).spawn();

    assert_eq!(example("publish_nats.py", &node.nats_url).text().await, "stored as number 1\n");
    assert_eq!(example("publish_soap.py", &node.url("")).text().await, "stored\n");
    for (user, program) in [("radio", radio), ("coast", coast)] {
        node.subscriber_when(user, |subscriber| subscriber.acknowledged == 2).await;
        assert_mentions(&program.stdout(), &["bulletin 44 for Sanriku\nbulletin 45 for Andaman\n"]);
    }

    node.run("publisher remove tsunami buoy").await;
    assert_mentions(&example("publish_nats.py", &node.nats_url).output().await.with_status(1).stderr, &["buoy"]);
}
