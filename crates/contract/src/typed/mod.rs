//! Describes an operation's JSON form to other programs: as a JSON Schema, and as Rust types.
//!
//! Both are written from the shapes here, so they agree on every key and name.

pub(crate) mod json_schema;
mod names;
pub(crate) mod rust;

use indexmap::IndexMap;

use self::names::Names;
use crate::json::{TEXT, is_scalar, type_key};
use crate::model::{Body, Kind, Model, TypeId};

/// The JSON of an element or an attribute.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Shape {
    /// Anything at all.
    Any,
    /// A string, number or boolean of this simple type.
    Scalar(TypeId),
    /// An object with this type's properties.
    Object(TypeId),
    /// This type or one derived from it, as `@xsi:type` says.
    Derived(TypeId),
}

/// One key of an object.
struct Property<'m> {
    key: &'m str,
    /// The local name, from which to make an identifier.
    name: &'m str,
    shape: Shape,
    min: u32,
    /// Above 1 it is an array.
    max: u32,
    nil: Nil,
    documentation: Option<&'m str>,
}

/// What a nil element looks like.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Nil {
    Never,
    Null,
    /// `null`, or an object with `@xsi:nil` if it has attributes.
    NullOrObject,
}

/// Names the shapes that are asked for, and hands each out once to be defined.
struct Shapes<'m> {
    model: &'m Model,
    names: Names,
    named: IndexMap<Shape, String>,
    defined: usize,
}

impl<'m> Shapes<'m> {
    fn new(model: &'m Model, names: Names) -> Self {
        Self { model, names, named: IndexMap::new(), defined: 0 }
    }

    /// The shape of a whole message, and a name for it.
    fn message(&self, body: &Body) -> (Shape, &'m str) {
        match body.elements[..] {
            [only] if self.model.substitutes(only) == [only] => {
                (self.of(self.model[only].ty), &self.model[only].name.local)
            }
            [only] => (Shape::Any, &self.model[only].name.local),
            _ => (Shape::Object(body.ty), "Body"),
        }
    }

    fn of(&self, ty: TypeId) -> Shape {
        if self.model.subtypes(ty).is_empty() { self.exactly(ty) } else { Shape::Derived(ty) }
    }

    /// The shape of an element that has no `xsi:type`.
    fn exactly(&self, ty: TypeId) -> Shape {
        match self.model.layout(ty).text {
            _ if matches!(self.model[ty].kind, Kind::Any) => Shape::Any,
            Some(text) if is_scalar(self.model, ty) => Shape::Scalar(text),
            _ => Shape::Object(ty),
        }
    }

    /// The name of the shape's definition: its type's, else `owner`'s, the element that has it.
    fn name(&mut self, shape: Shape, owner: &str) -> String {
        let own = |ty: TypeId| self.model[ty].name.as_ref().map_or(owner, |name| &name.local);
        let wanted = match shape {
            Shape::Any => owner.to_owned(),
            Shape::Scalar(ty) | Shape::Object(ty) => own(ty).to_owned(),
            Shape::Derived(ty) => format!("Any {}", own(ty)),
        };
        self.named.entry(shape).or_insert_with(|| self.names.upper(&wanted)).clone()
    }

    /// A shape that has been named and not yet defined.
    fn next(&mut self) -> Option<(Shape, String)> {
        let (shape, name) = self.named.get_index(self.defined)?;
        self.defined += 1;
        Some((*shape, name.clone()))
    }

    /// The attributes, the text of simple content, and the elements.
    fn properties(&self, ty: TypeId) -> Vec<Property<'m>> {
        let (model, layout) = (self.model, self.model.layout(ty));
        let scalar = |key, name, ty, required, documentation| Property {
            key,
            name,
            shape: Shape::Scalar(ty),
            min: u32::from(required),
            max: 1,
            nil: Nil::Never,
            documentation,
        };
        let attributes = layout.attributes.iter().map(|(key, found)| {
            scalar(key.as_str(), found.name.local.as_str(), found.ty, found.required, found.documentation.as_deref())
        });
        let text = layout.text.map(|text| scalar(TEXT, "text", text, true, None));
        let elements = layout.fields.iter().map(|field| {
            let element = &model[field.element];
            let (shape, content) = (self.of(element.ty), model.layout(element.ty));
            let nil = match shape {
                _ if !element.nillable => Nil::Never,
                Shape::Any => Nil::Null,
                Shape::Derived(_) => Nil::NullOrObject,
                _ if content.attributes.is_empty() && content.any_attribute.is_none() => Nil::Null,
                _ => Nil::NullOrObject,
            };
            let documentation = element.documentation.as_deref();
            let (key, name) = (&field.key, &element.name.local);
            Property { key, name, shape, min: field.min, max: field.max, nil, documentation }
        });
        attributes.chain(text).chain(elements).collect()
    }

    /// Each value of `@xsi:type` where `ty` is declared, with the type that it names.
    fn derived(&self, ty: TypeId) -> Vec<(String, TypeId)> {
        self.model.subtypes(ty).into_iter().map(|subtype| (type_key(self.model, ty, subtype), subtype)).collect()
    }

    /// Whether a valid element of the type can have `#order`.
    fn has_order(&self, ty: TypeId) -> bool {
        let layout = self.model.layout(ty);
        let interleaves = |fields: &Vec<usize>| fields.len() > 1 && layout.fields[fields[0]].repeats();
        !layout.is_flat
            || !layout.wildcards.is_empty()
            || (layout.mixed && !layout.fields.is_empty())
            || layout.places.values().any(interleaves)
    }

    /// Whether it can have keys that the type does not declare.
    fn is_open(&self, ty: TypeId) -> bool {
        let layout = self.model.layout(ty);
        !layout.wildcards.is_empty() || layout.any_attribute.is_some()
    }
}
