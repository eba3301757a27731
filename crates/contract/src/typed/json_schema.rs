//! The JSON form as a JSON Schema, draft 2020-12.
//!
//! Every valid message fits it. The reverse does not hold: it says nothing of order, keys or most patterns.

use serde_json::{Map, Value, json};

use super::names::Names;
use super::{Nil, Property, Shape, Shapes};
use crate::interface::Interface;
use crate::json::{LARGEST_EXACT_INTEGER, NIL, ORDER, TEXT, TYPE};
use crate::model::{Form, Layout, Particle, Scalar, Term, TypeId, UNBOUNDED};

pub(crate) fn write(interface: &Interface) -> Value {
    let mut writer = Writer { shapes: Shapes::new(interface.model(), Names::default()) };
    let (shape, name) = writer.shapes.message(interface.input());
    let mut schema = writer.refer(shape, name);
    let mut definitions = Map::new();
    while let Some((shape, name)) = writer.shapes.next() {
        definitions.insert(name, writer.define(shape));
    }
    schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    schema["title"] = json!(name);
    schema["$defs"] = definitions.into();
    described(schema, interface.operation().documentation.as_deref())
}

struct Writer<'m> {
    shapes: Shapes<'m>,
}

impl Writer<'_> {
    fn refer(&mut self, shape: Shape, owner: &str) -> Value {
        match shape {
            Shape::Any => json!({}),
            Shape::Scalar(ty) if self.shapes.model.scalar(ty).enumeration.is_empty() => self.scalar(ty),
            _ => {
                let name = self.shapes.name(shape, owner);
                let name = percent_encoding::utf8_percent_encode(&name, percent_encoding::NON_ALPHANUMERIC);
                json!({"$ref": format!("#/$defs/{name}")})
            }
        }
    }

    fn define(&mut self, shape: Shape) -> Value {
        let (ty, schema) = match shape {
            Shape::Any => return json!({}),
            Shape::Scalar(ty) => (ty, self.scalar(ty)),
            Shape::Object(ty) => (ty, self.object(ty)),
            Shape::Derived(ty) => (ty, self.derived(ty)),
        };
        described(schema, self.shapes.model[ty].documentation.as_deref())
    }

    fn object(&mut self, ty: TypeId) -> Value {
        let layout = self.shapes.model.layout(ty);
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for property in self.shapes.properties(ty) {
            properties.insert(property.key.to_owned(), self.property(&property));
            required.extend((property.min > 0).then_some(property.key));
        }
        if layout.mixed {
            properties.insert(TEXT.into(), json!({"type": ["string", "array"], "items": {"type": "string"}}));
        }
        if self.shapes.has_order(ty) {
            properties.insert(ORDER.into(), json!({"type": "array", "items": {"type": "string"}}));
        }
        let mut schema = json!({"type": "object", "properties": properties, "required": required});
        if !self.shapes.is_open(ty) {
            schema["patternProperties"] = json!({"^@xsi:": {"type": "string"}});
            schema["additionalProperties"] = json!(false);
        }
        let mut choices = Vec::new();
        required_choices(layout, &layout.content, &mut choices);
        if !choices.is_empty() {
            schema["allOf"] = choices.into();
        }
        schema
    }

    fn property(&mut self, property: &Property<'_>) -> Value {
        let value = self.refer(property.shape, property.name);
        let mut schema = match property.nil {
            Nil::Never => value,
            Nil::Null => json!({"anyOf": [value, {"type": "null"}]}),
            Nil::NullOrObject => json!({"anyOf": [value, {"type": ["null", "object"], "required": [NIL]}]}),
        };
        if property.max > 1 {
            schema = json!({"type": "array", "items": schema, "minItems": property.min});
            if property.max != UNBOUNDED {
                schema["maxItems"] = json!(property.max);
            }
        }
        described(schema, property.documentation)
    }

    fn derived(&mut self, ty: TypeId) -> Value {
        let mut options = Vec::new();
        for (key, subtype) in self.shapes.derived(ty) {
            let stated = json!({"properties": {TYPE: {"const": key}}, "required": [TYPE]});
            options.push(json!({"allOf": [stated, self.refer(Shape::Object(subtype), "")]}));
        }
        if !self.shapes.model.is_abstract(ty) {
            let unstated = json!({"properties": {TYPE: false}});
            options.push(json!({"allOf": [unstated, self.refer(self.shapes.exactly(ty), "")]}));
        }
        json!({"anyOf": options})
    }

    fn scalar(&self, ty: TypeId) -> Value {
        let (model, scalar) = (self.shapes.model, self.shapes.model.scalar(ty));
        let schema = match scalar.form {
            Form::Boolean => return json!({"type": "boolean"}),
            Form::Text if scalar.is_word_list() => return json!({"type": "string", "enum": scalar.words()}),
            Form::Text | Form::QName => text(scalar),
            Form::Integer | Form::Decimal | Form::Float => number(scalar),
        };
        let says_all = scalar.builtin == "string" && scalar.patterns.is_empty();
        described(schema, (!says_all).then(|| model.describe(ty)).as_deref())
    }
}

fn text(scalar: &Scalar) -> Value {
    let mut schema = json!({"type": "string"});
    // Other types count their length, and match their patterns, after dropping white space that JSON keeps.
    if scalar.builtin != "string" || scalar.bounds.contains_key("whiteSpace") {
        return schema;
    }
    for facet in ["minLength", "maxLength"] {
        if let Some(length) = scalar.bound::<u64>("length").or(scalar.bound(facet)) {
            schema[facet] = json!(length);
        }
    }
    let sources = scalar.patterns.last().map(|pattern| pattern.sources.join("|"));
    if let Some(source) = sources.filter(|source| is_also_ecmascript(source)) {
        schema["pattern"] = json!(format!("^(?:{source})$"));
    }
    schema
}

/// Whether a pattern surely means the same in JSON Schema's dialect.
fn is_also_ecmascript(source: &str) -> bool {
    let escapes_agree = source.split('\\').skip(1).all(|rest| rest.starts_with(|c| "d.()[]+*?|".contains(c)));
    escapes_agree && !source.contains(['^', '$']) && !source.contains("-[")
}

fn number(scalar: &Scalar) -> Value {
    let kind = if scalar.form == Form::Integer { "integer" } else { "number" };
    let (least, most) = scalar.integer_range();
    let exact = |edge: Option<i128>| edge.filter(|edge| edge.unsigned_abs() <= LARGEST_EXACT_INTEGER.into());
    let mut schema = match (exact(least), exact(most)) {
        (Some(_), Some(_)) if !scalar.has_patterns => json!({"type": kind}),
        _ if scalar.form == Form::Float && !scalar.has_patterns => {
            json!({"type": [kind, "string"], "pattern": "^([+-]?INF|NaN)$"})
        }
        _ => json!({"type": [kind, "string"], "pattern": "^[+-]?[0-9]*[.]?[0-9]*([eE][+-]?[0-9]+)?$"}),
    };
    let edges = [
        ("minimum", "minInclusive", exact(least)),
        ("maximum", "maxInclusive", exact(most)),
        ("exclusiveMinimum", "minExclusive", None),
        ("exclusiveMaximum", "maxExclusive", None),
    ];
    for (keyword, facet, builtin) in edges {
        if let Some(edge) = scalar.bound(facet).or(builtin.and_then(serde_json::Number::from_i128)) {
            schema[keyword] = Value::Number(edge);
        }
    }
    schema
}

/// For each place that one of several elements must fill, a schema that requires one of their keys.
fn required_choices(layout: &Layout, particle: &Particle, found: &mut Vec<Value>) {
    fn keys<'l>(layout: &'l Layout, particle: &Particle, found: &mut Vec<&'l str>) -> Option<()> {
        match &particle.term {
            Term::Any(_) => return None,
            Term::Element(id) => found.extend(layout.places[id].iter().map(|&at| layout.fields[at].key.as_str())),
            _ => particle.children().iter().try_for_each(|child| keys(layout, child, found))?,
        }
        Some(())
    }
    let mut options = Vec::new();
    match particle.term {
        _ if particle.is_optional() => {}
        Term::Sequence(_) | Term::All(_) => {
            particle.children().iter().for_each(|child| required_choices(layout, child, found));
        }
        _ if keys(layout, particle, &mut options).is_some() && options.len() > 1 => {
            found.push(json!({"anyOf": options.iter().map(|key| json!({"required": [key]})).collect::<Vec<_>>()}));
        }
        _ => {}
    }
}

fn described(mut schema: Value, description: Option<&str>) -> Value {
    if let Some(description) = description {
        schema["description"] = json!(description);
    }
    schema
}
