//! A document as a tree, for contracts and for the messages that cannot be read in one pass.

use std::borrow::Cow;

use xmlparser::{Token, Tokenizer};

use super::{Event, Reader, Sink, Tag, declaration, is_blank};
use crate::error::Rejection;
use crate::limits::{CONTRACT_BREADTH, CONTRACT_DEPTH};

#[derive(Debug)]
pub(crate) struct Node<'a> {
    pub tag: Tag<'a>,
    pub children: Vec<Node<'a>>,
    /// The text before the first child.
    pub text: Cow<'a, str>,
    /// The text between this element and the next.
    pub tail: Cow<'a, str>,
}

#[derive(Debug, Default)]
pub(crate) struct Tree<'a> {
    pub roots: Vec<Node<'a>>,
    open: Vec<Node<'a>>,
}

impl<'a> Sink<'a> for Tree<'a> {
    fn start(&mut self, mut tag: Tag<'a>) {
        tag.attributes.shrink_to_fit();
        self.open.push(Node { tag, children: Vec::new(), text: Cow::default(), tail: Cow::default() });
    }

    fn text(&mut self, text: Cow<'a, str>) {
        if let Some(node) = self.open.last_mut() {
            *node.children.last_mut().map_or(&mut node.text, |child| &mut child.tail) += text;
        }
    }

    fn end(&mut self) {
        if let Some(mut node) = self.open.pop() {
            node.children.shrink_to_fit();
            self.open.last_mut().map_or(&mut self.roots, |parent| &mut parent.children).push(node);
        }
    }
}

impl<'a> Node<'a> {
    /// Reads one file of a contract.
    pub(crate) fn parse(text: &'a str) -> Result<Self, Rejection> {
        let mut reader = Reader::starting_at(text, start_of_content(text), CONTRACT_DEPTH, CONTRACT_BREADTH);
        let mut tree = Tree::default();
        while let Some(event) = reader.next()? {
            match event {
                Event::Start(tag) if !tree.roots.is_empty() => {
                    return Err(reader.reject(tag.offset, "there is a second root element"));
                }
                Event::Start(tag) => tree.start(tag),
                Event::Text(text) => tree.text(text),
                Event::End(_) => tree.end(),
            }
        }
        tree.roots.pop().ok_or_else(|| Rejection::new("the file is empty"))
    }

    pub(crate) fn local(&self) -> &'a str {
        self.tag.local
    }

    /// An attribute that has no namespace, without the spaces that people leave around it.
    pub(crate) fn get(&self, attribute: &str) -> Option<&str> {
        self.tag.attribute("", attribute).map(str::trim)
    }

    pub(crate) fn flag(&self, attribute: &str) -> bool {
        self.get(attribute).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
    }

    pub(crate) fn all<'t>(&'t self, local: &'static str) -> impl Iterator<Item = &'t Self> {
        self.children.iter().filter(move |child| child.local() == local)
    }

    pub(crate) fn child(&self, local: &'static str) -> Option<&Self> {
        self.all(local).next()
    }

    /// What WSDL's or XML Schema's `documentation` child says, on one line.
    pub(crate) fn documentation(&self) -> Option<String> {
        let mut words = Vec::new();
        self.child("annotation").unwrap_or(self).child("documentation")?.words(&mut words);
        Some(words.join(" ")).filter(|text| !is_blank(text))
    }

    fn words<'t>(&'t self, words: &mut Vec<&'t str>) {
        words.extend(self.text.split_whitespace());
        for child in &self.children {
            child.words(words);
            words.extend(child.tail.split_whitespace());
        }
    }
}

/// Several W3C schemas begin with a DOCTYPE that they make no use of. A schema's is passed over unread, so its
/// entities stay unknown.
fn start_of_content(text: &str) -> usize {
    let start = declaration(text).end;
    for token in Tokenizer::from(&text[start..]) {
        match token {
            Ok(Token::ElementStart { local, span, .. }) if local == "schema" => {
                // The tokenizer counts from the start of its slice.
                return start + span.start();
            }
            Ok(Token::ElementStart { .. }) | Err(_) => break,
            Ok(_) => {}
        }
    }
    start
}
