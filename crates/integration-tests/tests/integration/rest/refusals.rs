//! What is wrong with a request is said as problem+json, with the field.

use super::sample;
use crate::lab::*;
use serde_json::json;

#[tokio::test]
async fn a_wrong_field_is_named_wherever_it_was_given() {
    let node = Node::tsunami().await;
    let bare = |line| node.api(line, "");
    let subscribe = |body| node.api_json("PUT /topics/tsunami/subscribers/coast", body);
    let feature = json!({"name": "price", "thresholds": [1, 2, 3, 4], "better": "cheaper"});
    let refusals = [
        (bare("GET /topics?limit=ten"), "limit", "must be a number, not \"ten\""),
        (bare("GET /topics?limit=-1"), "limit", "-1"),
        (bare("GET /topics?limit=1&limit=2"), "limit", "twice"),
        (bare("GET /topics?limit[a]=1"), "limit[a]", "brackets"),
        (bare("GET /topics?all=yes"), "all", "true or false"),
        (bare("GET /topics?page=2"), "page", "takes after, all, limit"),
        (bare("GET /topics/a.b"), "name", "is not a name"),
        (bare("GET /runs?status=done"), "status", "`completed`"),
        (bare("GET /search"), "words", "required"),
        (bare("GET /tasks/t/services?scores[price]=good"), "scores[price]", "a number"),
        (bare("GET /topics/tsunami/subscribers/coast/dead-letters/last"), "sequence", "a number"),
        (bare("POST /topics?name=tides"), "contract", "required"),
        (bare("PUT /services/inn?element=Room"), "element", "upload the schema"),
        (bare("POST /runs?process=travel&input=%7B"), "input", "must be JSON"),
        (node.api_json("POST /tasks", json!({"name": "t", "features": [feature]})), "features[0].better", "cheaper"),
        (node.api_json("PUT /services/inn", json!({"name": "hotel"})), "name", "twice"),
        (subscribe(json!({"format": "xml", "timeout": "5 parsecs"})), "timeout", "5 parsecs"),
        (subscribe(json!({"format": "xml", "gzip": 1})), "gzip", "boolean"),
        (subscribe(json!({"uri": "http://127.0.0.1/"})), "uri", "url"),
        (node.api_form("POST /services/inn/attachments", &[("file", None, b"text")]), "file", "with its name"),
    ];
    for (request, field, words) in refusals {
        let problem = request.send().await.problem(400, "bad_request");
        assert_eq!(problem["field"], field, "{problem}");
        assert_mentions(problem["detail"].as_str().unwrap(), &[field, words]);
    }
    for list in ["GET /tasks", "GET /topics/tsunami/subscribers"] {
        assert_eq!(node.ask(list).await["items"], json!([]));
    }
}

#[tokio::test]
async fn a_wrong_route_method_or_body_is_a_problem_too() {
    let node = Node::start().await;
    let labelled = |label, body: &str| node.api("PUT /services/inn", body).header("Content-Type", label);
    let (wsdl, many) = (sample("tsunami/tsunami.wsdl"), vec![("keep_headers", None, b"x".as_slice()); 3_000]);
    let lacks_import = node.api("POST /topics?name=t", wsdl.clone());
    let twins = node.api_form("POST /topics?name=t", &[("contract", Some("t"), &wsdl), ("contract", Some("t"), &wsdl)]);
    let refusals = [
        (node.api("GET /topic", ""), 404, "not_found", "openapi.json"),
        (node.api("GET /topics/%FF", ""), 400, "bad_request", "UTF-8"),
        (node.api("DELETE /topics", ""), 405, "bad_request", "DELETE"),
        (node.api("POST /users", "{\n\"name\": ada}"), 400, "bad_request", "line 2"),
        (node.api("POST /users", "[]"), 400, "bad_request", "a JSON object"),
        (labelled("application/json", "name=inn"), 400, "bad_request", "a JSON object"),
        (labelled("multipart/form-data", "text"), 400, "bad_request", "boundary"),
        (labelled("multipart/form-data; boundary=cut", "--cut\r\nContent-"), 400, "bad_request", "the form"),
        (labelled("text/xml", "<html><body>Sign in</body></html>"), 400, "invalid_contract", "an HTML page"),
        (lacks_import, 400, "invalid_contract", "tsunami.xsd could not be read (no file was uploaded"),
        (twins, 400, "bad_request", "two files are called"),
        (node.api_form("POST /topics", &many), 413, "too_large", "parts"),
        // A service's own reason comes through as it is.
        (node.api("PUT /services/inn?ttl=1ms", ""), 400, "bad_request", "time to live"),
    ];
    for (request, status, code, words) in refusals {
        assert_mentions(request.send().await.problem(status, code)["detail"].as_str().unwrap(), &[words]);
    }
    assert_mentions(node.api("DELETE /topics", "").send().await.header("Allow").unwrap(), &["GET", "POST"]);
    assert_eq!(node.ask("GET /services").await["items"], json!([]));
}
