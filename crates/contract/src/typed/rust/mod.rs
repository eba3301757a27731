//! The JSON form as a Rust module: serde types, and a trait for the operation.

mod boxes;
mod support;

use std::collections::BTreeSet;

use self::boxes::Boxes;
use self::support::Support;
use super::names::Names;
use super::{Nil, Property, Shape, Shapes};
use crate::interface::Interface;
use crate::json::{ORDER, TEXT, TYPE};
use crate::model::{Form, TypeId};

/// What the module's own code names, and so no type of the contract may.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "Box", "Decimal", "Default", "Double", "From", "Integer", "Option", "OrNil", "Result", "Send", "String", "T",
    "Text", "TryFrom", "Vec",
];

const COMMENT_WIDTH: usize = 100;

pub(crate) fn write(interface: &Interface, with_trait: bool) -> String {
    let shapes = Shapes::new(interface.model(), Names::without(RESERVED));
    let mut module = Module { shapes, boxes: Boxes::default(), support: BTreeSet::new(), out: String::new() };
    let operation = interface.operation();
    module.comment("//!", &format!("The message of {}, in its JSON form.", operation.name));
    module.line("//!\n//! Written by `soapbox contract rust`: change the contract, and write it again.\n");
    module.line("#![allow(dead_code, missing_docs, non_camel_case_types, unreachable_pub, clippy::all)]\n");

    let (shape, element) = module.shapes.message(interface.input());
    let mut message = module.type_of(shape, element);
    if !module.shapes.named.contains_key(&shape) {
        let alias = module.shapes.names.upper(element);
        module.line(format!("pub type {alias} = {message};\n"));
        message = alias;
    }
    while let Some((shape, name)) = module.shapes.next() {
        match shape {
            Shape::Any => {}
            Shape::Scalar(ty) => module.enumeration(ty, &name),
            Shape::Object(ty) => module.structure(ty, &name),
            Shape::Derived(ty) => module.derived(ty, &name),
        }
    }
    if with_trait {
        module.operation(interface, element, &message);
    }
    let support: String = module.support.iter().flat_map(|support| [support.source(), "\n"]).collect();
    format!("{}\n", (module.out + &support).trim_end())
}

struct Module<'m> {
    shapes: Shapes<'m>,
    boxes: Boxes,
    support: BTreeSet<Support>,
    out: String,
}

/// One field of a struct.
struct Field<'m> {
    name: String,
    ty: String,
    serde: Vec<String>,
    is_required: bool,
    documentation: Option<&'m str>,
}

impl<'m> Module<'m> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.out.extend([line.as_ref(), "\n"]);
    }

    /// Writes the contract's words so that they stay words: never a link, a tag or a doctest.
    fn comment(&mut self, marker: &str, text: &str) {
        let mut line = marker.to_owned();
        for word in text.split_whitespace() {
            if line.len() > marker.len() && line.len() + word.len() >= COMMENT_WIDTH {
                self.line(std::mem::replace(&mut line, marker.to_owned()));
            }
            line.push(' ');
            for c in word.chars() {
                match c {
                    '`' | '~' | '[' | ']' | '<' | '\\' => line.extend(['\\', c]),
                    '"' | '\'' => line.push(c),
                    _ => line.extend(c.escape_debug()),
                }
            }
        }
        self.line(line);
    }

    fn heading(&mut self, ty: TypeId, more_derives: &str) {
        let documentation = self.shapes.model[ty].documentation.as_deref();
        documentation.iter().for_each(|text| self.comment("///", text));
        self.line(format!("#[derive(Debug, Clone, PartialEq{more_derives}, serde::Serialize, serde::Deserialize)]"));
    }

    fn using(&mut self, support: Support, name: &str) -> String {
        self.support.insert(support);
        name.to_owned()
    }

    fn type_of(&mut self, shape: Shape, owner: &str) -> String {
        let scalar = match shape {
            Shape::Any => return "serde_json::Value".to_owned(),
            Shape::Scalar(ty) if !self.shapes.model.scalar(ty).is_word_list() => self.shapes.model.scalar(ty),
            _ => return self.shapes.name(shape, owner),
        };
        match (scalar.form, scalar.builtin) {
            (Form::Text | Form::QName, _) => "String".to_owned(),
            (Form::Boolean, _) => "bool".to_owned(),
            // A pattern may insist on leading zeros, which only text keeps.
            (form, _) if form == Form::Decimal || scalar.has_patterns => self.using(Support::Decimal, "Decimal"),
            (Form::Float, _) => self.using(Support::Double, "Double"),
            (_, "byte") => "i8".to_owned(),
            (_, "short") => "i16".to_owned(),
            (_, "int") => "i32".to_owned(),
            (_, "unsignedByte") => "u8".to_owned(),
            (_, "unsignedShort") => "u16".to_owned(),
            (_, "unsignedInt") => "u32".to_owned(),
            (_, "long") => self.using(Support::Integer, "Integer<i64>"),
            (_, "unsignedLong") => self.using(Support::Integer, "Integer<u64>"),
            _ => self.using(Support::Integer, "Integer<i128>"),
        }
    }

    fn enumeration(&mut self, ty: TypeId, name: &str) {
        self.heading(ty, ", Copy, Eq, Hash");
        self.line(format!("pub enum {name} {{"));
        let mut variants = Names::default();
        for word in self.shapes.model.scalar(ty).words() {
            let variant = variants.upper(&word);
            if variant != word {
                self.line(format!("    #[serde(rename = {word:?})]"));
            }
            self.line(format!("    {variant},"));
        }
        self.line("}\n");
    }

    fn derived(&mut self, ty: TypeId, name: &str) {
        self.heading(ty, "");
        self.line(format!("#[serde(tag = {TYPE:?})]\npub enum {name} {{"));
        let mut variants = Names::default();
        let stated = self.shapes.derived(ty).into_iter();
        let stated = stated.map(|(key, subtype)| (format!("rename = {key:?}"), subtype, Shape::Object(subtype)));
        let unstated = (!self.shapes.model.is_abstract(ty)).then(|| ("untagged".into(), ty, self.shapes.exactly(ty)));
        for (serde, ty, shape) in stated.chain(unstated) {
            let local = self.shapes.model[ty].name.as_ref().map_or("", |name| &name.local);
            let (variant, content) = (variants.upper(local), self.type_of(shape, local));
            self.line(format!("    #[serde({serde})]\n    {variant}(Box<{content}>),"));
        }
        self.line("}\n");
    }

    fn structure(&mut self, ty: TypeId, name: &str) {
        let fields = self.fields(ty, name);
        let required: Vec<_> = fields.iter().filter(|field| field.is_required).collect();
        self.heading(ty, if required.is_empty() { ", Default" } else { "" });
        self.line(format!("pub struct {name} {{"));
        for field in &fields {
            field.documentation.iter().for_each(|text| self.comment("    ///", text));
            if !field.serde.is_empty() {
                self.line(format!("    #[serde({})]", field.serde.join(", ")));
            }
            self.line(format!("    pub {}: {},", field.name, field.ty));
        }
        self.line("}\n");
        if required.is_empty() || required.len() == fields.len() {
            return;
        }
        let parameters: Vec<_> = required.iter().map(|field| format!("{}: {}", field.name, field.ty)).collect();
        self.line(format!("impl {name} {{\n    /// With only what the contract requires."));
        self.line(format!("    pub fn new({}) -> Self {{\n        Self {{", parameters.join(", ")));
        for field in &fields {
            let value = if field.is_required { "" } else { ": Default::default()" };
            self.line(format!("            {}{value},", field.name));
        }
        self.line("        }\n    }\n}\n");
    }

    fn fields(&mut self, ty: TypeId, owner: &str) -> Vec<Field<'m>> {
        let mut names = Names::default();
        let properties = self.shapes.properties(ty).into_iter();
        let mut fields: Vec<_> = properties.map(|property| self.field(ty, owner, &property, &mut names)).collect();
        let mut add = |name, ty: String, serde, documentation| {
            let (name, documentation) = (names.lower(name), Some(documentation));
            fields.push(Field { name, ty, serde: vec![serde], is_required: false, documentation });
        };
        if self.shapes.model.layout(ty).mixed {
            let serde = format!("rename = {TEXT:?}, {}", omitted_if("Option::is_none"));
            add("text", self.using(Support::Text, "Option<Text>"), serde, "The text around the elements.");
        }
        if self.shapes.has_order(ty) {
            let serde = format!("rename = {ORDER:?}, {}", omitted_if("Vec::is_empty"));
            add("order", "Vec<String>".into(), serde, "The key of each element in turn. Empty for the usual order.");
        }
        if self.shapes.is_open(ty) {
            let map = "serde_json::Map<String, serde_json::Value>".into();
            add("other", map, "flatten".into(), "The elements and attributes that a wildcard admits.");
        }
        fields
    }

    fn field(&mut self, holder: TypeId, owner: &str, property: &Property<'m>, names: &mut Names) -> Field<'m> {
        let name = names.lower(property.name);
        let unnamed = if property.key == TEXT { format!("{owner} text") } else { property.name.to_owned() };
        let mut ty = self.type_of(property.shape, &unnamed);
        let mut serde = Vec::from_iter((name != property.key).then(|| format!("rename = {:?}", property.key)));
        if self.boxes.is_boxed(&self.shapes, holder, property) {
            ty = format!("Box<{ty}>");
        }
        ty = match property.nil {
            Nil::Never => ty,
            Nil::Null => format!("Option<{ty}>"),
            Nil::NullOrObject => format!("Option<{}<{ty}>>", self.using(Support::OrNil, "OrNil")),
        };
        if property.max > 1 {
            ty = format!("Vec<{ty}>");
            serde.extend((property.min == 0).then(|| omitted_if("Vec::is_empty")));
        } else if property.min == 0 {
            ty = format!("Option<{ty}>");
            serde.push(omitted_if("Option::is_none"));
            if property.nil != Nil::Never {
                serde.push(self.using(Support::Present, "deserialize_with = \"present\""));
            }
        }
        Field { name, ty, serde, is_required: property.min > 0, documentation: property.documentation }
    }

    /// The canonical interface, and what makes the subscriber SDK's handler of it.
    fn operation(&mut self, interface: &Interface, element: &str, message: &str) {
        let operation = interface.operation();
        let name = self.shapes.names.upper(&operation.port_type);
        let handler = self.shapes.names.upper(&format!("{} handler", operation.name));
        let method = Names::default().lower(&operation.name);
        let parameter = Names::without(&["delivery"]).lower(element);
        self.line(format!("/// What a subscriber implements. Give it to `Subscriber::run` in a [`{handler}`]."));
        self.line(format!("pub trait {name} {{"));
        operation.documentation.iter().for_each(|text| self.comment("    ///", text));
        self.line(format!(
            "    fn {method}(
        &mut self,
        {parameter}: {message},
        delivery: &soapbox_subscriber_sdk::Message<'_>,
    ) -> impl std::future::Future<Output = Result<(), soapbox_subscriber_sdk::Failure>> + Send;
}}

/// Calls a [`{name}`] with each message.
pub struct {handler}<T>(pub T);

impl<T: {name} + Send> soapbox_subscriber_sdk::Handler for {handler}<T> {{
    const FORMAT: soapbox_subscriber_sdk::Format = soapbox_subscriber_sdk::Format::Json;

    async fn handle(
        &mut self,
        delivery: &soapbox_subscriber_sdk::Message<'_>,
    ) -> Result<(), soapbox_subscriber_sdk::Failure> {{
        let message = delivery.json().await?;
        {name}::{method}(&mut self.0, message, delivery).await
    }}
}}\n"
        ));
    }
}

fn omitted_if(test: &str) -> String {
    format!("default, skip_serializing_if = {test:?}")
}
