//! What the gateway keeps of each operation's declaration.

use super::{ROOT, kind::Kind};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use soapbox_protocol::adaff::PlanDocument;
use soapbox_protocol::registry::{ContractFile, File};
use soapbox_protocol::rest::{Route, Routed, Visitor, each_operation};
use soapbox_protocol::{Right, broker::Document};
use std::{any::TypeId, borrow::Cow, collections::BTreeMap, sync::LazyLock};

pub(super) static ENDPOINTS: LazyLock<Vec<Endpoint>> = LazyLock::new(|| {
    let mut all = Gathered::default();
    each_operation(&mut all);
    all.endpoints
});

/// Where in a request's JSON its operation cannot read it, and why.
pub(super) type Flaw = serde_path_to_error::Error<serde_json::Error>;

pub(super) struct Endpoint {
    /// That of the request's type.
    pub(super) name: Cow<'static, str>,
    pub(super) service: &'static str,
    pub(super) verb: &'static str,
    pub(super) right: Right,
    pub(super) route: Route,
    pub(super) fields: BTreeMap<String, Field>,
    pub(super) reply: Reply,
    pub(super) request_schema: fn(&mut SchemaGenerator) -> Schema,
    pub(super) reply_schema: fn(&mut SchemaGenerator) -> Schema,
    pub(super) flaw: fn(&[u8]) -> Option<Flaw>,
}

pub(super) struct Field {
    pub(super) kind: Kind,
    pub(super) is_required: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reply {
    Json,
    /// JSON with a `text` that may be asked for by itself.
    Text,
    File,
}

impl Endpoint {
    pub(super) fn path(&self) -> String {
        format!("{ROOT}{}", self.route.path)
    }

    pub(super) fn is_paged(&self) -> bool {
        self.fields.contains_key("after")
    }

    pub(super) fn takes_contract(&self) -> bool {
        self.fields.values().any(|field| field.kind == Kind::Contract)
    }
}

#[derive(Default)]
struct Gathered {
    endpoints: Vec<Endpoint>,
    schemas: SchemaGenerator,
}

impl Visitor for Gathered {
    fn visit<O: Routed>(&mut self) {
        let request = O::json_schema(&mut self.schemas).to_value();
        let field = |(name, schema): (&String, _)| {
            let is_required = request["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
            (name.clone(), Field { kind: Kind::of(schema, self.schemas.definitions()), is_required })
        };
        let texts = [TypeId::of::<Document>(), TypeId::of::<ContractFile>(), TypeId::of::<PlanDocument>()];
        self.endpoints.push(Endpoint {
            name: O::schema_name(),
            service: O::SERVICE,
            verb: O::VERB,
            right: O::RIGHT,
            route: O::ROUTE,
            fields: request["properties"].as_object().into_iter().flatten().map(field).collect(),
            reply: match TypeId::of::<O::Reply>() {
                reply if reply == TypeId::of::<File>() => Reply::File,
                reply if texts.contains(&reply) => Reply::Text,
                _ => Reply::Json,
            },
            request_schema: <O as JsonSchema>::json_schema,
            reply_schema: SchemaGenerator::subschema_for::<O::Reply>,
            flaw: |json| {
                serde_path_to_error::deserialize::<_, O>(&mut serde_json::Deserializer::from_slice(json)).err()
            },
        });
    }
}
