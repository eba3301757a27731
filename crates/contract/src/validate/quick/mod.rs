//! A quick look at a body, which can only vouch for it.
//!
//! Most messages are valid and use little of XML Schema. This checks those straight from the model, several times
//! faster than the library. At anything wrong or unusual (identity constraints, IDs, `QName`s, blocked derivations)
//! it gives up, and the library decides. So every refusal, and every explanation, is the library's.

mod content;
mod value;

use std::borrow::Cow;
use std::cell::OnceCell;

use self::content::{Child, Content};
use self::value::Check;
use super::Validator;
use crate::model::{ANY, Body, Element, Kind, Layout, Model, TypeId};
use crate::xml::{Sink, Tag, XML, XSI, is_blank};

/// What has been worked out about a type, on its first use.
#[derive(Default)]
pub(super) struct Plan {
    content: OnceCell<Option<Content>>,
    value: OnceCell<Check>,
}

struct Open<'s> {
    element: Option<&'s Element>,
    layout: &'s Layout,
    content: &'s Content,
    /// Where its children begin in [`Quick::children`].
    first_child: usize,
    is_nil: bool,
    is_mixed: bool,
}

pub(crate) struct Quick<'s, 'a> {
    validator: &'s Validator,
    model: &'s Model,
    /// The body and each open element. Empty once it has given up.
    open: Vec<Open<'s>>,
    /// The children so far of everything in `open`.
    children: Vec<Child>,
    /// How deep it is inside an element that a wildcard skips.
    skipped: usize,
    text: Cow<'a, str>,
}

impl<'s, 'a> Quick<'s, 'a> {
    pub(super) fn new(validator: &'s Validator, model: &'s Model, body: &Body) -> Self {
        let (open, children) = (Vec::with_capacity(16), Vec::with_capacity(64));
        let mut quick = Self { validator, model, open, children, skipped: 0, text: Cow::default() };
        quick.enter(None, body.ty, false);
        quick
    }

    /// Whether the body that it was shown is surely valid.
    pub(super) fn vouches(&self) -> bool {
        self.open.first().is_some_and(|body| body.content.matches(&self.children))
    }

    fn enter(&mut self, element: Option<&'s Element>, ty: TypeId, is_nil: bool) -> Option<()> {
        let (model, layout) = (self.model, self.model.layout(ty));
        let content = self.validator.plans[ty.0].content.get_or_init(|| Content::new(model, ty)).as_ref()?;
        let is_mixed = layout.mixed || matches!(model[ty].kind, Kind::Any);
        self.open.push(Open { element, layout, content, first_child: self.children.len(), is_nil, is_mixed });
        Some(())
    }

    fn start_element(&mut self, tag: &Tag<'a>) -> Option<()> {
        let (model, parent) = (self.model, self.open.last().filter(|parent| !parent.is_nil)?);
        let element = match parent.layout.field(model, &tag.ns, tag.local) {
            Some(field) => {
                self.children.push(Child::Field(field));
                Some(&model[parent.layout.fields[field].element])
            }
            None => {
                let [wildcard] = &parent.layout.wildcards[..] else { return None };
                wildcard.admits(&tag.ns).then(|| self.children.push(Child::Undeclared))?;
                match (wildcard.process, model.global_elements.get(&tag.name())) {
                    ("skip", _) => {
                        self.skipped = 1;
                        return Some(());
                    }
                    ("lax", None) => None,
                    (_, declared) => Some(&model[*declared?]),
                }
            }
        };
        if element.is_some_and(|element| element.is_abstract || !element.constraints.is_empty()) {
            return None;
        }
        let (mut ty, mut is_nil) = (element.map_or(ANY, |element| element.ty), false);
        for attribute in tag.attributes.iter().filter(|attribute| attribute.ns == XSI) {
            match (attribute.local, &*attribute.value) {
                ("schemaLocation" | "noNamespaceSchemaLocation", _) => {}
                ("type", name) => ty = self.stated_type(element?, tag, name)?,
                ("nil", "true" | "1") if element?.nillable && element?.fixed.is_none() => is_nil = true,
                ("nil", "false" | "0") if element?.nillable => {}
                _ => return None,
            }
        }
        self.attributes(tag, model.layout(ty))?;
        self.enter(element, ty, is_nil)
    }

    fn stated_type(&self, element: &Element, tag: &Tag<'_>, value: &str) -> Option<TypeId> {
        let (model, name) = (self.model, tag.scope.resolve(value).filter(|_| !value.starts_with(':'))?);
        let ty = *model.named_types.get(&name).filter(|&&ty| model[ty].name.as_ref() == Some(&name))?;
        let derives = element.ty == ANY || model.derives(ty, element.ty);
        (!value.contains(char::is_whitespace) && (ty == element.ty || (derives && !blocks(model, element))))
            .then_some(ty)
    }

    fn attributes(&self, tag: &Tag<'_>, layout: &Layout) -> Option<()> {
        let mut required = 0;
        for found in tag.attributes.iter().filter(|found| found.ns != XSI) {
            let is_valid = match layout.attribute(&found.ns, found.local) {
                Some((_, declared)) => {
                    required += usize::from(declared.required);
                    self.admits(declared.ty, declared.fixed.as_deref(), &found.value)
                }
                None => layout.any_attribute.as_ref().is_some_and(|wildcard| {
                    let is_global = self.model.global_attributes.keys().any(|name| name.local == found.local);
                    wildcard.admits(&found.ns) && wildcard.process != "strict" && !is_global && found.ns != XML
                }),
            };
            is_valid.then_some(())?;
        }
        (required == layout.attributes.iter().filter(|(_, declared)| declared.required).count()).then_some(())
    }

    fn end_element(&mut self) -> Option<()> {
        let open = self.open.pop()?;
        let (text, children) = (std::mem::take(&mut self.text), &self.children[open.first_child..]);
        let (fixed, default) = open.element.map_or((&None, &None), |element| (&element.fixed, &element.default));
        let is_valid = match open.layout.text {
            _ if open.is_nil => true,
            Some(ty) => self.admits(ty, fixed.as_deref(), &text) && !(text.is_empty() && default.is_some()),
            None => fixed.is_none() && open.content.matches(children),
        };
        self.children.truncate(open.first_child);
        is_valid.then_some(())
    }

    fn admits(&self, ty: TypeId, fixed: Option<&str>, value: &str) -> bool {
        let (validator, model) = (self.validator, self.model);
        let check = validator.plans[ty.0].value.get_or_init(|| Check::new(validator, model, ty));
        fixed.is_none_or(|fixed| fixed == value)
            && check.verdict(value).unwrap_or_else(|| validator.admits(model, ty, value))
    }
}

/// Whether the element, or its type, forbids some derived type to stand in for it.
fn blocks(model: &Model, element: &Element) -> bool {
    element.block.is_some() || model.complex(element.ty).is_some_and(|complex| complex.block.is_some())
}

impl<'a> Sink<'a> for Quick<'_, 'a> {
    fn start(&mut self, tag: Tag<'a>) {
        if self.skipped > 0 {
            self.skipped += 1;
        } else if self.start_element(&tag).is_none() {
            self.open.clear();
        }
    }

    fn text(&mut self, text: Cow<'a, str>) {
        let Some(open) = self.open.last().filter(|_| self.skipped == 0 && !text.is_empty()) else { return };
        match open.layout.text {
            _ if open.is_nil => self.open.clear(),
            Some(_) => self.text += text,
            // A type that can hold no element cannot hold white space either.
            None if open.is_mixed || (is_blank(&text) && !open.layout.fields.is_empty()) => {}
            None if is_blank(&text) && !open.layout.wildcards.is_empty() => {}
            None => self.open.clear(),
        }
    }

    fn end(&mut self) {
        if self.skipped > 0 {
            self.skipped -= 1;
        } else if self.end_element().is_none() {
            self.open.clear();
        }
    }

    fn is_done(&self) -> bool {
        self.open.is_empty()
    }
}

#[cfg(test)]
mod tests;
