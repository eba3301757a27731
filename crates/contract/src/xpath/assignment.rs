//! Putting a value in the places that an XPath selects, and leaving every other byte as it is.

use std::collections::BTreeMap;

use xsd_schema::XmlItem;
use xsd_schema::xpath::{DomNavigator, DomNodeType, RoXmlNavigator};

use super::{Compiled, Rooted, XPath, parse};
use crate::error::{Rejection, brief};
use crate::schema::Schema;
use crate::xml::{escape, is_char};

/// A value for each attribute, and each element with only text in it, that a path selects. It adds none.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Assignment {
    path: XPath,
    value: String,
}

impl Assignment {
    /// `value` is text, not XML.
    pub fn new(path: XPath, value: &str) -> Self {
        Self { path, value: value.to_owned() }
    }

    /// What selects the places.
    pub fn path(&self) -> &XPath {
        &self.path
    }

    /// `xml` with each of `assignments` made. All paths see it as it was, and of two values for one place the later stays.
    pub fn apply(assignments: &[Self], xml: &str) -> Result<String, Rejection> {
        let rooted = Rooted::new(xml)?;
        let (document, mut edits) = (parse(&rooted.text)?, BTreeMap::new());
        for assignment in assignments {
            for item in Compiled::of(&assignment.path)?.value(&document)?.into_vec() {
                let XmlItem::Node(node) = item else { return Err(no_place()) };
                let (start, end, text) = assignment.edit(node, &rooted.text)?;
                // The wrapper around an empty message is no part of it.
                if rooted.is_wrapped && start <= "<Body>".len() {
                    return Err(no_place());
                }
                edits.insert(start, (end, text));
            }
        }
        let (open, close) = if rooted.is_wrapped { ("<Body>".len(), "</Body>".len()) } else { (0, 0) };
        let (mut edited, mut copied) = (String::with_capacity(xml.len()), open);
        for (start, (end, text)) in edits {
            edited.extend([&rooted.text[copied..start], &text]);
            copied = end;
        }
        Ok(edited + &rooted.text[copied..rooted.text.len() - close])
    }

    /// Refuses a value that the schema allows in no place of that name, or that spoils one of `examples`.
    pub fn check(&self, schema: &mut Schema, examples: &[String]) -> Result<(), Rejection> {
        if !self.value.chars().all(is_char) {
            return Err(Rejection::new("the value has a character that XML cannot hold"));
        }
        for example in examples {
            let edited = Self::apply(std::slice::from_ref(self), example)?;
            if let Some(problem) = schema.check(&edited, &[])?.problems.first()
                && schema.check(example, &[])?.problems.is_empty()
            {
                return Err(Rejection::new(&problem.message));
            }
        }

        let (compiled, model) = (Compiled::of(&self.path)?, schema.interface().model());
        let Some((name, is_attribute)) = compiled.last_name() else { return Ok(()) };
        let types: Vec<_> = if is_attribute {
            let all = model.type_ids().filter_map(|ty| model.complex(ty)).flat_map(|complex| &complex.attributes);
            all.filter(|it| it.name.local == name).map(|it| Some(it.ty)).collect()
        } else {
            let named = model.elements.iter().filter(|it| it.name.local == name);
            named
                .map(|it| if model.is_mixed(it.ty) { Some(crate::model::ANY_SIMPLE) } else { model.text_type(it.ty) })
                .collect()
        };
        if types.is_empty() || types.iter().flatten().any(|ty| schema.validator.admits(model, *ty, &self.value)) {
            return Ok(());
        }
        Err(Rejection::new(match types.into_iter().flatten().next() {
            Some(ty) => format!("{name} must be {}, found \"{}\"", model.describe(ty), brief(&self.value)),
            None => format!("<{name}> holds no text"),
        }))
    }

    /// The bytes of `text` to replace, and what with.
    fn edit(&self, mut place: RoXmlNavigator<'_>, text: &str) -> Result<(usize, usize, String), Rejection> {
        let (kind, mut value) = (place.node_type(), String::new());
        escape(&self.value, kind == DomNodeType::Attribute, &mut value);
        let name = (place.namespace_uri().to_owned(), place.local_name().to_owned());
        if matches!(kind, DomNodeType::Attribute | DomNodeType::Text) {
            place.move_to_parent();
        }
        let element = place.as_node().filter(roxmltree::Node::is_element).ok_or_else(no_place)?;
        if kind == DomNodeType::Attribute {
            let is_it = |it: &roxmltree::Attribute<'_, '_>| {
                (it.namespace().unwrap_or_default(), it.name()) == (&name.0, &name.1)
            };
            let from = element.attributes().find(is_it).ok_or_else(no_place)?.position();
            let open = from + text[from..].find(['"', '\'']).ok_or_else(no_place)?;
            let close = open + 1 + text[open + 1..].find(&text[open..=open]).ok_or_else(no_place)?;
            return Ok((open, close + 1, format!("\"{value}\"")));
        }
        if element.children().any(|child| child.is_element()) {
            return Err(Rejection::new(format!("<{}> holds elements, not a value", element.tag_name().name())));
        }
        let (range, mut quote) = (element.range(), None);
        let whole = &text[range.clone()];
        // An attribute's value may hold a `>`.
        let ends_tag = |c: char| {
            quote = if quote == Some(c) { None } else { quote.or(matches!(c, '"' | '\'').then_some(c)) };
            c == '>' && quote.is_none()
        };
        let content = whole.find(ends_tag).ok_or_else(no_place)? + 1;
        if content < whole.len() {
            return Ok((range.start + content, range.start + whole.rfind('<').ok_or_else(no_place)?, value));
        }
        let tag = whole[1..].split(|c: char| c.is_ascii_whitespace() || c == '/').next().unwrap_or_default();
        Ok((range.end - "/>".len(), range.end, format!(">{value}</{tag}>")))
    }
}

fn no_place() -> Rejection {
    Rejection::new("the XPath must select elements or attributes")
}
