//! The OpenAPI 3.1 document, made from the declarations and their comments.

use super::answer::{BYTES, TEXT};
use super::endpoint::{ENDPOINTS, Endpoint, Reply};
use super::refusal::PROBLEM_JSON;
use super::{PUBLISH, Refusal, fields::ELEMENT, kind::Kind, request::KEY_FIELD};
use crate::{publish::IDEMPOTENCY_KEY, routes::Context};
use axum::{Json, extract::State, http::HeaderMap};
use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};
use soapbox_protocol::{MessageId, Name, Right, broker::Receipt};
use std::sync::LazyLock;

const INTRODUCTION: &str = "Every operation of a Soapbox node. Any field may be given in the query, in a JSON body or \
    as a part of a form. Without `--auth` the user's name is taken on trust, and everybody may do anything.";

pub(super) async fn serve(State(context): State<Context>, headers: HeaderMap) -> Result<Json<Value>, Refusal> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(document);
    let mut document = DOCUMENT.clone();
    document["servers"] = json!([{"url": context.site.url(&headers)?}]);
    Ok(Json(document))
}

fn document() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let (schemas, mut paths) = (&mut settings.into_generator(), json!({}));
    paths[PUBLISH]["post"] = publishing(schemas);
    for endpoint in ENDPOINTS.iter() {
        paths[endpoint.path()][endpoint.route.method.to_lowercase()] = operation(endpoint, schemas);
    }
    let problem = json!({PROBLEM_JSON: {"schema": schemas.subschema_for::<Refusal>()}});
    let mut document = json!({
        "openapi": "3.1.0",
        "info": {"title": "Soapbox", "version": env!("CARGO_PKG_VERSION"), "description": INTRODUCTION},
        "security": [{"basic": []}, {"bearer": []}],
        "paths": paths,
        "components": {
            "schemas": schemas.take_definitions(true),
            "responses": {"Problem": {"description": "The request was refused, or failed.", "content": problem}},
            "securitySchemes": {
                "basic": {"type": "http", "scheme": "basic", "description": "A user's name, and their token."},
                "bearer": {"type": "http", "scheme": "bearer", "description": "A user's token, under `--auth`."},
            },
        },
    });
    drop_rust_links(&mut document);
    document
}

fn operation(endpoint: &Endpoint, schemas: &mut SchemaGenerator) -> Value {
    let mut request = (endpoint.request_schema)(schemas).to_value();
    let about = request["description"].as_str().unwrap_or_default().replace('\n', " ");
    let mut fields = request["properties"].as_object_mut().map(std::mem::take).unwrap_or_default();
    let has_body = !matches!(endpoint.route.method, "GET" | "DELETE");

    let mut parameters = Vec::new();
    for name in endpoint.route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
        parameters.push(parameter(name, "path", true, fields.remove(name).unwrap_or_default()));
    }
    parameters.extend(fields.remove(KEY_FIELD).map(|schema| parameter(IDEMPOTENCY_KEY, "header", false, schema)));
    for (name, schema) in if has_body { Map::new() } else { std::mem::take(&mut fields) } {
        let field = &endpoint.fields[&name];
        let mut parameter = parameter(&name, "query", field.is_required, schema);
        if matches!(field.kind, Kind::Map(_)) {
            (parameter["style"], parameter["explode"]) = (json!("deepObject"), json!(true));
        }
        parameters.push(parameter);
    }

    let mut operation = json!({
        "operationId": endpoint.name,
        "tags": [endpoint.route.path.split('/').nth(1)],
        "summary": about.split(". ").next().unwrap_or_default().trim_end_matches('.'),
        "description": format!("{about}\n\nFor {}.", audience(endpoint.right)),
        "x-nats-subject": format!("soapbox.v1.api.USER.{}.{}", endpoint.service, endpoint.verb),
        "parameters": parameters,
        "responses": responses(endpoint.route.status, success(endpoint, schemas)),
    });
    if !fields.is_empty() {
        operation["requestBody"] = body(endpoint, fields);
    }
    operation
}

fn parameter(name: &str, place: &str, required: bool, mut schema: Value) -> Value {
    let about = schema.as_object_mut().and_then(|schema| schema.remove("description")).unwrap_or(json!(""));
    json!({"name": name, "in": place, "required": required, "description": about, "schema": schema})
}

fn body(endpoint: &Endpoint, mut fields: Map<String, Value>) -> Value {
    let required = Vec::from_iter(fields.keys().filter(|name| endpoint.fields[*name].is_required).cloned());
    let object = |fields: &Map<_, _>| json!({"schema": {"type": "object", "properties": fields, "required": required, "additionalProperties": false}});
    let mut content = json!({"application/json": object(&fields)});

    let file = json!({"type": "string", "format": "binary", "contentMediaType": BYTES});
    let files = |about| json!({"type": "array", "items": file, "description": about});
    let mut has_files = false;
    for (name, schema) in &mut fields {
        *schema = match &endpoint.fields[name].kind {
            Kind::Contract => files("The WSDL, and then each file that it imports."),
            Kind::List(kind) if **kind == Kind::File => files("Each with its name."),
            kind if *kind == Kind::File || endpoint.route.upload == Some(name) => file.clone(),
            _ => continue,
        };
        has_files = true;
    }
    if endpoint.takes_contract() {
        let about = "The element that is sent, if the contract is a schema and not a WSDL.";
        fields.insert(ELEMENT.to_owned(), json!({"type": "string", "description": about}));
    }
    if has_files {
        content["multipart/form-data"] = object(&fields);
    }
    let mut body = json!({"required": !required.is_empty(), "content": content});
    if let Some(name) = endpoint.route.upload {
        body["content"][BYTES] = json!({"schema": file});
        body["description"] = json!(format!("A file by itself is the `{name}`. Other fields then go in the query."));
    }
    body
}

fn success(endpoint: &Endpoint, schemas: &mut SchemaGenerator) -> Value {
    if endpoint.reply == Reply::File {
        let file = json!({"schema": {"type": "string", "format": "binary"}});
        return json!({"description": "The file, to be saved.", "content": {BYTES: file}});
    }
    let json = json!({"schema": (endpoint.reply_schema)(schemas)});
    let mut response = json!({"description": "Done.", "content": {"application/json": json}});
    let text = |about| json!({"description": about, "schema": {"type": "string"}});
    if endpoint.reply == Reply::Text {
        response["content"][TEXT] = json!({"schema": {"type": "string"}});
    }
    if endpoint.route.status == 201 {
        response["headers"]["Location"] = text("Where it is now found.");
    }
    if endpoint.is_paged() {
        response["headers"]["Link"] = text("The next page, if there is one, with `rel=\"next\"`.");
    }
    response
}

fn responses(status: u16, success: Value) -> Value {
    json!({status.to_string(): success, "default": {"$ref": "#/components/responses/Problem"}})
}

fn publishing(schemas: &mut SchemaGenerator) -> Value {
    let mut key = parameter(IDEMPOTENCY_KEY, "header", false, schemas.subschema_for::<MessageId>().to_value());
    key["description"] = json!("The message's id. A repeat within two minutes gets the first receipt.");
    let receipt = json!({"application/json": {"schema": schemas.subschema_for::<Receipt>()}});
    let about = "The body is an envelope, a bare body element or JSON. It is checked and stored before this answers.";
    json!({
        "operationId": "Publish",
        "tags": ["topics"],
        "summary": "Publishes a message",
        "description": format!("{about}\n\nFor {}.", audience(Right::Publisher)),
        "x-nats-subject": "soapbox.v1.api.USER.broker.publish.TOPIC",
        "parameters": [parameter("topic", "path", true, schemas.subschema_for::<Name>().to_value()), key],
        "requestBody": {
            "required": true,
            "content": {"application/json": {"schema": {"type": "object"}}, "text/xml": {"schema": {"type": "string"}}},
        },
        "responses": responses(200, json!({"description": "It is stored.", "content": receipt})),
    })
}

fn audience(right: Right) -> &'static str {
    match right {
        Right::User => "any user",
        Right::Member => "admins, and the topic's publishers and subscribers",
        Right::Publisher => "admins, and the topic's publishers",
        Right::Subscriber => "admins, and that subscriber",
        Right::Owner => "admins, and the user who started the run",
        Right::GroupReader => "admins, and those who may read the group",
        Right::GroupWriter => "admins, and those who may write in the group",
        Right::GroupAdmin => "admins, and those who administer the group",
        _ => "admins",
    }
}

/// A comment's link names an operation or a schema of this document, which is all that is kept of it.
fn drop_rust_links(value: &mut Value) {
    match value {
        Value::String(text) => {
            while let Some((before, (name, after))) =
                text.split_once("[`").and_then(|it| Some((it.0, it.1.split_once("`]")?)))
            {
                let after = after.strip_prefix('(').and_then(|it| it.split_once(')')).map_or(after, |it| it.1);
                *text = format!("{before}`{name}`{after}");
            }
        }
        Value::Array(items) => items.iter_mut().for_each(drop_rust_links),
        Value::Object(members) => members.values_mut().for_each(drop_rust_links),
        _ => {}
    }
}
