//! What the catalog refuses, how it says so, and that it is then unchanged.

use crate::catalog::quote;
use crate::lab::*;
use async_nats::HeaderMap;
use serde_json::json;
use soapbox_protocol::ErrorCode::{BadRequest, Conflict, InvalidContract, NotFound, TooLarge};

#[tokio::test]
async fn bad_input_gets_a_clear_error_and_changes_nothing() {
    let (node, files) = (Node::start_with(&["--max-attachment-size", "1000"]).await.with_quote().await, Files::new());
    node.client("admin").await.call(&quote("acme", 3, 4)).await.unwrap();
    let before = (node.run("task list").await, node.run("service list").await);
    files.write("large.bin", [0; 1_001]);
    files.write("small.bin", [0; 1_000]);
    files.write("page.wsdl", "<html><body>Sign in</body></html>");
    files.write("tides.wsdl", TIDES);
    let many = Vec::from_iter((0..15).map(|n| format!("--feature f{n}=1,2,3,4:lower"))).join(" ");
    let too_many = format!("task update quote {many}");

    let cases: &[(&str, _, &[&str])] = &[
        ("service register acme --task qoute", NotFound, &["no task qoute", "mean quote?"]),
        ("service find Quote", NotFound, &["mean quote?"]),
        ("service list --task weather", NotFound, &["only quote"]),
        ("service find quote --at-least sped=3", BadRequest, &["no feature sped", "mean speed?"]),
        ("service register acme --task quote --feature speed=1 --feature up_time=1", BadRequest, &["mean uptime?"]),
        ("service register acme --task quote --feature speed=1", BadRequest, &["needs a value for uptime"]),
        ("service register acme --task quote --feature speed", BadRequest, &["speed", "no value"]),
        ("service register acme --task quote --feature speed=", BadRequest, &["speed", "a number"]),
        ("service register acme --task quote --feature speed=5ms", BadRequest, &["speed", "a number", "5ms"]),
        ("service register acme --task quote --feature speed=NaN", BadRequest, &["speed", "a number"]),
        ("service register acme --task quote --feature speed=1 --feature speed=2", BadRequest, &["speed", "twice"]),
        ("service register acme --feature speed=1", BadRequest, &["speed", "name the task"]),
        ("task update quote --feature speed=1,3,2,4:lower", BadRequest, &["speed", "2 follows 3"]),
        ("task create other --feature price=1,2,2,4:lower", BadRequest, &["price", "ascend"]),
        ("task create other --feature price=1,2,3:lower", BadRequest, &["price", "4 thresholds", "has 3"]),
        ("task create other --feature price=1,2,x,4:lower", BadRequest, &["price", "\"x\""]),
        ("task create other --feature price=1,2,3,4", BadRequest, &["price", ":lower"]),
        ("task create other --feature price=1,2,3,4:less", BadRequest, &["less", ":lower"]),
        ("task create quote --feature speed=1,2,3,4:lower", Conflict, &["task update"]),
        ("task update quote --without sped", BadRequest, &["mean speed?"]),
        (&too_many, BadRequest, &["16 features", "17"]),
        ("service find quote --score speed=0", BadRequest, &["speed", "1 to 5"]),
        ("service find quote --at-least speed=6", BadRequest, &["speed", "1 to 5"]),
        ("service find quote --score speed=-1", BadRequest, &["speed", "1 to 5"]),
        ("service find quote --score speed=3 --at-least speed=2", BadRequest, &["speed", "both"]),
        ("service find quote --limit 0", BadRequest, &["limit"]),
        ("service register acme --attach FILES/large.bin", TooLarge, &["large.bin", "1001", "1000"]),
        ("service attach acme FILES/large.bin", TooLarge, &["large.bin", "1000"]),
        ("service register acme --attach FILES/small.bin --attach FILES/small.bin", BadRequest, &["two attachments"]),
        ("service register acme --attach FILES/none.bin", BadRequest, &["none.bin", "no such file"]),
        ("service attachment acme small.bin", NotFound, &["no attachment"]),
        ("service register acme --wsdl FILES/page.wsdl", InvalidContract, &["HTML"]),
        ("service register acme --wsdl FILES/tides.wsdl --restore Undo", InvalidContract, &["Undo", "--restore"]),
        ("service register acme --restore Undo --restore-input output.[", BadRequest, &["restore", "JMESPath"]),
        ("service register acme --endpoint acme.example", BadRequest, &["http://"]),
        ("service register acme --ttl 10ms", BadRequest, &["time to live"]),
        ("service register acme --group partners", NotFound, &["no group partners"]),
        ("service remove nobody", NotFound, &["no service nobody"]),
    ];
    for (line, code, parts) in cases {
        let args = Vec::from_iter(
            line.split(' ').map(|arg| arg.strip_prefix("FILES/").map_or(arg.into(), |it| files.path(it))),
        );
        let error = node.command(&Vec::from_iter(args.iter().map(String::as_str))).error().await;
        assert_eq!(error.code, *code, "{line}: {error}");
        assert_mentions(&error.message, parts);
    }

    let admin = node.client("admin").await;
    let requests = [
        ("find", json!({}), "task"),
        ("find", json!({"task": "quote", "at_least": {"speed": 9}}), "1 to 5"),
        ("service-register", json!({"name": "acme", "task": "quote", "values": {"speed": "fast"}}), "fast"),
        ("service-register", json!({"name": "acme", "attachments": [{"name": "a/b", "content": ""}]}), "no folder"),
        ("service-register", json!({"name": "acme", "attachments": [{"name": "a", "content": "!"}]}), "base64"),
    ];
    for (verb, request, part) in requests {
        let subject = format!("soapbox.v1.api.admin.registry.{verb}");
        let error = admin.request(subject, HeaderMap::new(), request.to_string().into()).await.unwrap_err();
        assert_eq!(error.code, BadRequest, "{request}");
        assert_mentions(&error.message, &[part]);
    }
    assert_eq!((node.run("task list").await, node.run("service list").await), before);
}
