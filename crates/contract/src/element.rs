//! XML documents that no schema of ours describes, as a plain tree.

use crate::error::Rejection;
use crate::xml::{Node, Writer};

/// An element and all that is in it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Element {
    /// Its name. Reading drops the prefix; writing takes the name as it is.
    pub name: String,
    /// Its attributes. Reading leaves out those in a namespace, such as `xsi:schemaLocation`.
    pub attributes: Vec<(String, String)>,
    /// The text directly inside it.
    pub text: String,
    /// The elements directly inside it.
    pub children: Vec<Element>,
    /// Where its `<` is in the text that it was read from, in bytes.
    pub offset: usize,
}

impl Element {
    /// An empty element.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// Reads a document, within the limits on a contract's depth.
    pub fn parse(text: &str) -> Result<Self, Rejection> {
        Node::parse(text).map(|root| Self::of(&root))
    }

    fn of(node: &Node<'_>) -> Self {
        let plain = node.tag.attributes.iter().filter(|attribute| attribute.ns.is_empty());
        Self {
            name: node.local().to_owned(),
            attributes: plain.map(|attribute| (attribute.local.to_owned(), attribute.value.to_string())).collect(),
            text: [&*node.text].into_iter().chain(node.children.iter().map(|child| &*child.tail)).collect(),
            children: node.children.iter().map(Self::of).collect(),
            offset: node.tag.offset,
        }
    }

    /// Adds an attribute.
    #[must_use]
    pub fn set(mut self, attribute: &str, value: impl Into<String>) -> Self {
        self.attributes.push((attribute.to_owned(), value.into()));
        self
    }

    /// Sets the text.
    #[must_use]
    pub fn text(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    /// Adds children.
    #[must_use]
    pub fn with(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    /// The document that has this as its root, laid out for people. Text and values are escaped; names are not.
    pub fn to_document(&self) -> String {
        let mut writer = Writer::new(true, false);
        self.write(&mut writer);
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", writer.finish())
    }

    fn write(&self, writer: &mut Writer) {
        writer.start("", &self.name);
        for (attribute, value) in &self.attributes {
            writer.set(attribute, value);
        }
        writer.text(&self.text);
        self.children.iter().for_each(|child| child.write(writer));
        writer.end();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_values_read_back_as_written() {
        let awkward = "</a> & \"b\"\n";
        let written = Element::new("a").with([Element::new("b").set("c", awkward).text(awkward)]).to_document();
        let read = &Element::parse(&written).unwrap().children[0];
        assert_eq!((&*read.text, &*read.attributes[0].1), (awkward, awkward));
        assert!(written[read.offset..].starts_with("<b "));
    }
}
