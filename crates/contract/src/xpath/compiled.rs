//! An expression as the library runs it. That cannot move between threads, so each keeps its own.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use roxmltree::Document;
use xsd_schema::namespace::{context::NamespaceContextSnapshot, table::NameTable};
use xsd_schema::xpath::ast::{Axis, NodeTest, PathStepNode};
use xsd_schema::xpath::functions::{XPath10Catalog, XPath10Evaluator, effective_boolean_value_10};
use xsd_schema::xpath::{
    AstArena, AstNode, AstNodeId, DynamicContext, NameBinder, RoXmlNavigator, XPathContext, XPathMode, XPathValue,
    bind_node, eval_node, parser::parse_xpath10,
};

use super::XPath;
use crate::error::Rejection;
use crate::limits::{XPATH_BYTES, XPATHS_PER_THREAD};

thread_local! {
    static KEPT: RefCell<HashMap<XPath, Rc<Compiled>>> = RefCell::default();
}

pub(super) struct Compiled {
    scope: Scope,
    arena: AstArena,
    root: AstNodeId,
}

struct Scope {
    names: NameTable,
    namespaces: NamespaceContextSnapshot,
}

impl Scope {
    fn context(&self) -> XPathContext<'_> {
        let context = XPathContext::new(&self.names).with_namespaces(self.namespaces.clone());
        context.with_mode(XPathMode::XPath10).with_function_catalog(&XPath10Catalog)
    }
}

impl Compiled {
    pub(super) fn of(path: &XPath) -> Result<Rc<Self>, Rejection> {
        KEPT.with_borrow_mut(|kept| {
            if let Some(compiled) = kept.get(path) {
                return Ok(Rc::clone(compiled));
            }
            if kept.len() >= XPATHS_PER_THREAD {
                kept.clear();
            }
            Ok(Rc::clone(kept.entry(path.clone()).or_insert(Rc::new(Self::new(path)?))))
        })
    }

    fn new(path: &XPath) -> Result<Self, Rejection> {
        let (text, namespaces) = &*path.0;
        if text.len() > XPATH_BYTES {
            return Err(Rejection::too_large("the XPath", XPATH_BYTES));
        }
        let parsed = parse_xpath10(text).map_err(|cause| {
            // The parser goes on to list some fifty of its own tokens.
            let cause = cause.to_string();
            Rejection::new(format!(
                "it is not XPath 1.0: {}",
                cause.split(", expected one of").next().unwrap_or_default()
            ))
        })?;
        let (mut arena, root) = (parsed.arena, parsed.root);
        for id in Vec::from_iter(arena.iter().map(|(id, _)| id)) {
            let AstNode::PathStep(PathStepNode { test: NodeTest::Name(test), .. }) = arena.get_mut(id) else {
                continue;
            };
            // No prefix at all is the library's `*:name`.
            test.prefix.take_if(|prefix| prefix.is_empty());
            if let Some(prefix) = test.prefix.as_ref().filter(|it| *it != "xml" && !namespaces.contains_key(*it)) {
                let advice = format!("Leave it out, or give --namespace {prefix}=URI");
                return Err(Rejection::new(format!("the prefix {prefix} has no namespace. {advice}")));
            }
        }
        let mut scope = Scope { names: NameTable::new(), namespaces: NamespaceContextSnapshot::default() };
        let bindings = namespaces.iter().map(|(prefix, uri)| (scope.names.add(prefix), scope.names.add(uri)));
        scope.namespaces.bindings = bindings.collect();
        bind_node(&mut arena, root, &scope.context(), &mut NameBinder::new()).map_err(failed)?;
        Ok(Self { scope, arena, root })
    }

    pub(super) fn is_true(&self, document: &Document<'_>) -> Result<bool, Rejection> {
        effective_boolean_value_10(&self.value(document)?).map_err(failed)
    }

    pub(super) fn value<'d>(&self, document: &'d Document<'d>) -> Result<XPathValue<RoXmlNavigator<'d>>, Rejection> {
        let context = self.scope.context();
        let run = DynamicContext::new(&context, 0).with_context_node(RoXmlNavigator::new(document));
        eval_node(&self.arena, self.root, &mut run.with_function_evaluator(&XPath10Evaluator)).map_err(failed)
    }

    /// The local names that its steps ask for.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.arena.iter().filter_map(|(_, node)| Some(step_name(node)?.0))
    }

    /// The names that its paths take for the root element's. `text` is what it was compiled from.
    pub(super) fn root_names<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        self.arena.iter().filter_map(|(_, node)| {
            let AstNode::PathExpr(path) = node else { return None };
            let before = text.get(..path.span.start)?;
            let is_in_predicate = before.matches('[').count() > before.matches(']').count();
            match self.arena.get(*path.steps.first()?) {
                step @ AstNode::PathStep(PathStepNode { axis: Axis::Child, .. })
                    if path.is_absolute || !is_in_predicate =>
                {
                    Some(step_name(step)?.0)
                }
                _ => None,
            }
        })
    }

    /// The local name in its last step, and whether that is an attribute's.
    pub(super) fn last_name(&self) -> Option<(&str, bool)> {
        let mut node = self.arena.get(self.root);
        loop {
            node = match node {
                AstNode::Expr(list) => self.arena.get(*list.items.last()?),
                AstNode::PathExpr(path) => self.arena.get(*path.steps.last()?),
                step => return step_name(step),
            };
        }
    }
}

fn step_name(node: &AstNode) -> Option<(&str, bool)> {
    let AstNode::PathStep(PathStepNode { test: NodeTest::Name(test), axis, .. }) = node else { return None };
    Some((test.local_name.as_deref()?, *axis == Axis::Attribute))
}

fn failed(cause: impl std::fmt::Display) -> Rejection {
    Rejection::new(cause.to_string())
}
