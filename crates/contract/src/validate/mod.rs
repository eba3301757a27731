//! The compiled schema. Nothing outside this module names the validating library.

mod explain;
mod quick;
mod run;

use std::borrow::Cow;

use ahash::HashMap;
use xsd_schema::schema as steps;
use xsd_schema::validation::{SchemaValidator, ValidationFlags, validate_simple_type};
use xsd_schema::{SchemaResult, SchemaSet, TypeKey, parse_schema_only};

use self::quick::{Plan, Quick};
use crate::error::Rejection;
use crate::limits::NAME_GROWTH_BYTES;
use crate::model::{Body, Model, TypeId, xsd};

self_cell::self_cell!(
    struct Compiled {
        owner: SchemaSet,
        #[not_covariant]
        dependent: SchemaValidator,
    }
);

pub(crate) struct Validator {
    compiled: Compiled,
    /// The library's key for each of the model's types, and back.
    keys: Vec<Option<TypeKey>>,
    ids: HashMap<TypeKey, TypeId>,
    plans: Vec<Plan>,
    name_bytes: usize,
}

impl Validator {
    pub(crate) fn new(model: &Model) -> Result<Self, String> {
        let set = compile(model).map_err(|error| error.to_string())?;
        let key = |ty| {
            let name = xsd::validator_name(model, ty);
            let (ns, local) = (Some(&name.ns).filter(|ns| !ns.is_empty()), set.name_table.add(&name.local));
            let ns = ns.map(|ns| set.name_table.add(ns));
            set.lookup_type(ns, local).or_else(|| set.get_built_in_type_by_qname(ns, local))
        };
        let keys: Vec<_> = model.type_ids().map(key).collect();
        let ids = model.type_ids().zip(&keys).filter_map(|(id, key)| Some(((*key)?, id))).collect();
        let compiled = Compiled::new(set, |set| SchemaValidator::new(set, ValidationFlags::empty()));
        compiled.with_dependent(|_, validator| match validator.content_model_failures().first() {
            Some((_, reason)) => Err((*reason).to_owned()),
            None => Ok(()),
        })?;
        let name_bytes = compiled.borrow_owner().name_table.heap_bytes();
        let plans = model.type_ids().map(|_| Plan::default()).collect();
        Ok(Self { compiled, keys, ids, plans, name_bytes })
    }

    /// What `read` gives, if a quick look at the body that it shows is enough to say that it is valid.
    pub(crate) fn vouch<'a, T>(
        &self,
        model: &Model,
        body: &Body,
        read: impl FnOnce(&mut Quick<'_, 'a>) -> Result<T, Rejection>,
    ) -> Option<T> {
        let mut quick = Quick::new(self, model, body);
        read(&mut quick).ok().filter(|_| quick.vouches())
    }

    /// Whether messages have left so many names behind that it should be built afresh.
    pub(crate) fn is_bloated(&self) -> bool {
        self.compiled.borrow_owner().name_table.heap_bytes() > self.name_bytes + NAME_GROWTH_BYTES
    }

    /// Whether `value` is valid for the simple type.
    pub(crate) fn admits(&self, model: &Model, ty: TypeId, value: &str) -> bool {
        let set = self.compiled.borrow_owner();
        !model.scalar(ty).overflows(value)
            && self.keys[ty.0]
                .is_none_or(|key| validate_simple_type(&self.respelled(model, ty, value), key, set).is_ok())
            && self.matches(model, ty, value)
    }

    /// The value as the library must be shown it: XML Schema allows white space inside base64, and the library does not.
    fn respelled<'v>(&self, model: &Model, ty: TypeId, value: &'v str) -> Cow<'v, str> {
        let is_spaced = || value.trim_ascii().bytes().any(|byte| byte.is_ascii_whitespace());
        let is_meant = |binary| binary == ty || self.admits(model, binary, value);
        let is_base64 = model.base64_types(ty).any(|binary| is_spaced() && is_meant(binary));
        if is_base64 { value.split_ascii_whitespace().collect::<String>().into() } else { value.into() }
    }

    /// The part of [`admits`](Self::admits) that the library leaves to us: the patterns.
    fn matches(&self, model: &Model, ty: TypeId, value: &str) -> bool {
        let scalar = model.scalar(ty);
        let members_match = || match (scalar.builtin, &scalar.members[..]) {
            ("list", &[item]) => value.split_ascii_whitespace().all(|value| self.matches(model, item, value)),
            ("union", members) => members.iter().any(|&member| self.admits(model, member, value)),
            _ => true,
        };
        !scalar.has_patterns || (scalar.matches(value) && members_match())
    }
}

/// The library's steps that prepare a schema, without those that judge it. Published schemas break the rules on
/// restriction and on ambiguous content in ways that change no message's verdict. The model has already ruled out
/// what would: undefined names, circles and runaway nesting.
fn compile(model: &Model) -> SchemaResult<SchemaSet> {
    // In 1.1 an element wins over a wildcard that could also match it, which is what such schemas mean.
    let mut set = SchemaSet::xsd11();
    for (number, schema) in xsd::for_validator(model).iter().enumerate() {
        parse_schema_only(schema.as_bytes(), &format!("soapbox:{number}"), &mut set)?;
    }
    if let Some(error) = set.parsing_errors.drain(..).next() {
        return Err(error);
    }
    steps::assemble_inline_types(&mut set)?;
    steps::resolve_all_references(&mut set)?;
    steps::allocate_content_particle_elements(&mut set)?;
    steps::allocate_model_group_particle_elements(&mut set)?;
    steps::finalize_pending_ic_refs(&mut set)?;
    Ok(set)
}
