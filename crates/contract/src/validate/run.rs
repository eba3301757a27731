//! Validates one body as it is read.
//!
//! The first pass only notes at which events something went wrong. If anything did, a second pass stops at those
//! events to gather what a good explanation needs, so a valid message pays for none of it.

use std::borrow::Cow;
use std::sync::Arc;

use xsd_schema::namespace::context::NamespaceContextSnapshot;
use xsd_schema::validation::{
    ContentProcessing, SchemaValidator, ValidationError, ValidationRoot, ValidationRuntime, ValidationSink,
    ValidationWarning,
};
use xsd_schema::{NameId, SchemaSet, TypeKey};

use super::{Validator, explain};
use crate::error::Rejection;
use crate::limits::{NUMBER_DIGITS, PROBLEMS};
use crate::model::{Body, ElementId, Model, TypeId};
use crate::soap::SoapVersion;
use crate::xml::{Attribute, Name, Scope, Sink, Tag, XSI, is_blank};

/// What is wrong, and the offset of the element concerned.
pub(crate) type Finding = (usize, String);

impl Validator {
    /// Validates the body that `read` shows to a run. It is called a second time if the body is invalid.
    pub(crate) fn validate<'a, T>(
        &self,
        model: &Model,
        body: &Body,
        read: impl Fn(&mut Run<'_, 'a>) -> Result<T, Rejection>,
    ) -> Result<(T, Vec<Finding>), Rejection> {
        self.compiled.with_dependent(|set, library| {
            let mut first = Run::new(self, set, library, model, body, Vec::new());
            let value = read(&mut first)?;
            first.finish();
            if first.failures.is_empty() {
                return Ok((value, Vec::new()));
            }
            let mut second = Run::new(self, set, library, model, body, first.failures);
            read(&mut second)?;
            second.finish();
            Ok((value, second.findings))
        })
    }
}

/// Keeps an event's first error. The others follow from it.
struct FirstError(Option<ValidationError>);

impl ValidationSink for FirstError {
    fn on_error(&mut self, error: ValidationError) {
        self.0.get_or_insert(error);
    }

    fn on_warning(&mut self, _: ValidationWarning) {}
}

struct Open<'a> {
    local: &'a str,
    offset: usize,
    /// The type of its text, if that has to be looked at.
    text_type: Option<TypeId>,
    /// Whether the library is shown its text only at its end, respelled.
    holds_text_back: bool,
    may_be_empty: bool,
    /// After one misplaced child, the rest of what the content model says is noise.
    is_derailed: bool,
}

pub(crate) struct Run<'s, 'a> {
    validator: &'s Validator,
    set: &'s SchemaSet,
    library: &'s SchemaValidator<'s>,
    model: &'s Model,
    body: &'s Body,
    /// `None` outside an element of the body, inside one that does not belong there, and after enough problems.
    runtime: Option<ValidationRuntime<'s, FirstError>>,
    open: Vec<Open<'a>>,
    roots: usize,
    last_root: usize,
    text: String,
    namespace: (Cow<'a, str>, Option<NameId>),
    prefixes: (Option<Arc<Scope<'a>>>, NamespaceContextSnapshot),
    event: usize,
    /// The events that failed in this pass and, in the second, those that failed in the first.
    failures: Vec<usize>,
    known_failures: Vec<usize>,
    findings: Vec<Finding>,
}

impl<'s, 'a> Run<'s, 'a> {
    fn new(
        validator: &'s Validator,
        set: &'s SchemaSet,
        library: &'s SchemaValidator<'s>,
        model: &'s Model,
        body: &'s Body,
        known_failures: Vec<usize>,
    ) -> Self {
        Self {
            validator,
            set,
            library,
            model,
            body,
            runtime: None,
            open: Vec::with_capacity(16),
            roots: 0,
            last_root: 0,
            text: String::new(),
            namespace: Default::default(),
            prefixes: Default::default(),
            event: 0,
            failures: Vec::new(),
            known_failures,
            findings: Vec::new(),
        }
    }

    fn is_explaining(&self) -> bool {
        !self.known_failures.is_empty()
    }

    fn fail(&mut self, offset: usize, explain: impl FnOnce(&Self) -> String) {
        if self.failures.len() < PROBLEMS {
            self.failures.push(self.event);
            if self.is_explaining() {
                let finding = (offset, explain(self));
                if self.findings.last() != Some(&finding) {
                    self.findings.push(finding);
                }
            }
        } else {
            self.runtime = None;
        }
    }

    fn take_error(&mut self) -> Option<ValidationError> {
        self.runtime.as_mut()?.sink.0.take()
    }

    /// The elements that may come next, if this event is known to fail.
    fn expected(&self) -> Vec<Name> {
        let Some(runtime) = self.runtime.as_ref().filter(|_| self.known_failures.contains(&self.event)) else {
            return Vec::new();
        };
        let text = |id| self.set.name_table.resolve_ref(id);
        let expected = runtime.get_expected_elements().into_iter();
        expected.map(|next| Name::new(next.namespace.map_or("", text), text(next.local_name))).collect()
    }

    /// The model's type for text of the library's type, if a pattern, a limit, base64 or an explanation needs it.
    fn text_type(&self, key: Option<TypeKey>) -> Option<TypeId> {
        let ty = self.model.text_type(*self.validator.ids.get(&key?)?)?;
        let scalar = self.model.scalar(ty);
        (self.is_explaining() || scalar.has_patterns || scalar.has_numbers || self.may_be_base64(ty)).then_some(ty)
    }

    fn may_be_base64(&self, ty: TypeId) -> bool {
        self.model.base64_types(ty).next().is_some()
    }

    /// The model's type for an attribute of an element that has the library's type `key`.
    fn attribute_type(&self, key: Option<TypeKey>, attribute: &Attribute<'_>) -> Option<TypeId> {
        let (ns, local) = (&attribute.ns, attribute.local);
        let own = key.and_then(|key| self.model.layout(*self.validator.ids.get(&key)?).attribute(ns, local));
        Some(own.map(|(_, own)| own).or(self.model.global_attributes.get(&Name::new(ns, local)))?.ty)
    }

    /// Stops the library before it reads a number that would take it very long.
    fn guard(&mut self, offset: usize, element: &str, ty: Option<TypeId>, value: &str) {
        if ty.is_some_and(|ty| self.model.scalar(ty).overflows(value)) {
            self.fail(offset, |_| explain::too_many_digits(element));
            self.runtime = None;
        }
    }

    fn start_root(&mut self, tag: &Tag<'_>) {
        let (model, expected) = (self.model, self.body.elements.get(self.roots).copied());
        self.roots += 1;
        self.last_root = tag.offset;
        let is_it = |id: ElementId| model[id].name.is(&tag.ns, tag.local);
        let Some(root) = expected.filter(|&id| is_it(id) || model.substitutes(id).into_iter().any(is_it)) else {
            let expected = expected.map(|id| model[id].name.clone());
            return self.fail(tag.offset, |_| explain::unexpected(&tag.name(), None, expected.as_slice()));
        };
        let mut runtime = self.library.start_run(FirstError(None));
        if let Some(key) = self.validator.keys[model[root].ty.0].filter(|_| !model[root].global) {
            runtime.set_validation_root(ValidationRoot::Type(key));
        }
        self.runtime = Some(runtime);
    }

    /// The library copies the prefixes for every element, so it gets them only where a value may use one.
    fn update_prefixes(&mut self, tag: &Tag<'a>, has_type: bool) {
        if !has_type && !self.model.has_qnames {
            if self.prefixes.0.is_some() {
                self.prefixes = Default::default();
            }
        } else if self.prefixes.0.as_ref().is_none_or(|known| !Arc::ptr_eq(known, &tag.scope)) {
            let id = |text: &str| self.set.name_table.add(text);
            let default_ns = tag.scope.namespace("").filter(|ns| !ns.is_empty()).map(|ns| id(ns));
            let mut bindings: Vec<(NameId, NameId)> = Vec::new();
            for (prefix, ns) in tag.scope.bindings().filter(|(prefix, _)| !prefix.is_empty()) {
                let prefix = id(prefix);
                if bindings.iter().all(|(inner, _)| *inner != prefix) {
                    bindings.push((prefix, id(ns)));
                }
            }
            self.prefixes = (Some(tag.scope.clone()), NamespaceContextSnapshot { default_ns, bindings });
        }
    }

    fn start_element(&mut self, tag: &Tag<'a>, open: &mut Open<'a>) -> Option<()> {
        let (xsi_type, xsi_nil) = (tag.attribute(XSI, "type"), tag.attribute(XSI, "nil"));
        self.update_prefixes(tag, xsi_type.is_some());
        if self.namespace.0 != tag.ns {
            self.namespace = (tag.ns.clone(), (!tag.ns.is_empty()).then(|| self.set.name_table.add(&tag.ns)));
        }
        let (local, ns, expected) = (self.set.name_table.add(tag.local), self.namespace.1, self.expected());
        let info = self.runtime.as_mut()?.validate_element_by_id(local, ns, xsi_type, xsi_nil, &self.prefixes.1);
        open.text_type = self.text_type(info.schema_type).filter(|_| !info.is_nil);
        open.holds_text_back = open.text_type.is_some_and(|ty| self.may_be_base64(ty));
        let declaration = info.element_decl.filter(|_| open.text_type.is_some());
        let declaration = declaration.and_then(|key| self.set.arenas.elements.get(key));
        open.may_be_empty =
            declaration.is_some_and(|found| found.default_value.is_some() || found.fixed_value.is_some());
        if let Some(error) = self.take_error() {
            let parent = self.open.last_mut().filter(|_| explain::is_about_content(&error));
            match parent.map(|parent| (parent.local, std::mem::replace(&mut parent.is_derailed, true))) {
                Some((_, true)) => {}
                Some((parent, _)) => {
                    self.fail(tag.offset, |_| explain::unexpected(&tag.name(), Some(parent), &expected))
                }
                None => self.fail(tag.offset, |_| explain::in_its_words(tag.local, &error)),
            }
        }
        // The library would look up an `xsi:type` even where a wildcard says to skip the element.
        let is_skipped = self.runtime.as_ref()?.content_processing() == ContentProcessing::Skip;
        for attribute in tag.attributes.iter().filter(|_| !is_skipped) {
            let is_xsi_hint = attribute.ns == XSI && attribute.local.ends_with("chemaLocation");
            if is_xsi_hint || (attribute.local == "encodingStyle" && SoapVersion::of_namespace(&attribute.ns).is_some())
            {
                continue;
            }
            let mut value = Cow::from(&*attribute.value);
            if (value.len() > NUMBER_DIGITS || value.bytes().any(|byte| byte.is_ascii_whitespace()))
                && let Some(ty) = self.attribute_type(info.schema_type, attribute)
            {
                self.guard(tag.offset, tag.local, Some(ty), &value);
                value = self.validator.respelled(self.model, ty, &attribute.value);
            }
            let found = self.runtime.as_mut()?.validate_attribute(attribute.local, &attribute.ns, &value);
            let ty = self.text_type(found.schema_type);
            let subject = || format!("the attribute {} of <{}>", attribute.local, tag.local);
            self.check_value(tag.offset, ty, &attribute.value, tag.local, subject);
        }
        self.runtime.as_mut()?.validate_end_of_attributes_novalue();
        let error = self.take_error()?;
        self.fail(tag.offset, |_| explain::in_its_words(tag.local, &error));
        None
    }

    /// Reports what the library has just found wrong with a value, or else a pattern that it does not match.
    fn check_value(
        &mut self,
        offset: usize,
        ty: Option<TypeId>,
        value: &str,
        element: &str,
        subject: impl Fn() -> String,
    ) {
        let wrong = |run: &Self, ty| explain::wrong_value(run.model, &subject(), ty, value);
        match (self.take_error(), ty) {
            (Some(error), _) => {
                self.fail(offset, |run| match ty.filter(|&ty| !run.validator.admits(run.model, ty, value)) {
                    Some(ty) => wrong(run, ty),
                    None => explain::in_its_words(element, &error),
                })
            }
            (None, Some(ty)) if !self.validator.matches(self.model, ty, value) => {
                self.fail(offset, |run| wrong(run, ty))
            }
            _ => {}
        }
    }

    fn end_element(&mut self, open: &Open<'a>) -> Option<()> {
        let (expected, text) = (self.expected(), std::mem::take(&mut self.text));
        self.guard(open.offset, open.local, open.text_type, &text);
        let runtime = self.runtime.as_mut()?;
        if let Some(ty) = open.text_type.filter(|_| open.holds_text_back && !text.is_empty()) {
            show_text(runtime, &self.validator.respelled(self.model, ty, &text));
        }
        runtime.validate_end_element_novalue();
        if runtime.sink.0.as_ref().is_some_and(explain::is_about_content) {
            runtime.sink.0 = None;
            if !open.is_derailed {
                self.fail(open.offset, |_| explain::incomplete(open.local, &expected));
            }
        }
        let ty = open.text_type.filter(|_| !(text.is_empty() && open.may_be_empty));
        self.check_value(open.offset, ty, &text, open.local, || format!("<{}>", open.local));
        self.text = text;
        self.text.clear();
        if self.open.is_empty() {
            let mut runtime = self.runtime.take()?;
            let error = runtime.end_validation().err().or(runtime.sink.0.take())?;
            self.fail(open.offset, |_| explain::in_its_words(open.local, &error));
        }
        None
    }

    fn finish(&mut self) {
        if let Some(&missing) = self.body.elements.get(self.roots) {
            self.fail(self.last_root, |run| format!("the body lacks <{}>", run.model[missing].name.local));
        }
    }
}

fn show_text(runtime: &mut ValidationRuntime<'_, FirstError>, text: &str) {
    if is_blank(text) { runtime.validate_whitespace(text) } else { runtime.validate_text(text) }
}

impl<'a> Sink<'a> for Run<'_, 'a> {
    fn start(&mut self, tag: Tag<'a>) {
        self.event += 1;
        self.text.clear();
        if self.open.is_empty() {
            self.start_root(&tag);
        }
        let mut open = Open {
            local: tag.local,
            offset: tag.offset,
            text_type: None,
            holds_text_back: false,
            may_be_empty: false,
            is_derailed: false,
        };
        if self.runtime.is_some() {
            self.start_element(&tag, &mut open);
        }
        self.open.push(open);
    }

    fn text(&mut self, text: Cow<'a, str>) {
        let (Some(runtime), Some(open), false) = (&mut self.runtime, self.open.last(), text.is_empty()) else { return };
        if !open.holds_text_back {
            show_text(runtime, &text);
        }
        if open.text_type.is_some() {
            self.text.push_str(&text);
        }
        let (offset, local) = (open.offset, open.local);
        if let Some(error) = self.take_error() {
            self.fail(offset, |_| explain::stray_text(local, &text, &error));
        }
    }

    fn end(&mut self) {
        self.event += 1;
        if let Some(open) = self.open.pop() {
            self.end_element(&open);
        }
    }
}
