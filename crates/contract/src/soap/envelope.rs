//! Takes a message out of its envelope, in the one pass that also feeds the validator.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::SoapVersion;
use crate::error::{Rejection, brief};
use crate::limits::{Limits, MESSAGE_BREADTH};
use crate::xml::{Event, Reader, Scope, Sink, Tag, escape, is_blank};

/// A message as it is stored. Each element carries the namespace declarations that were in scope where it stood.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// The content of the SOAP Body, with no XML declaration.
    pub body: String,
    /// The SOAP header blocks that were kept.
    pub headers: String,
}

/// How many elements may stand in a text that has no envelope.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bare {
    One,
    Any,
}

/// Reads an envelope or a bare body, and shows the body's elements to `sink`.
pub(crate) fn open<'a>(
    text: &'a str,
    bare: Bare,
    keep_headers: &[String],
    limits: Limits,
    sink: &mut impl Sink<'a>,
) -> Result<Message, Rejection> {
    if text.len() > limits.message_bytes {
        return Err(Rejection::too_large("the message", limits.message_bytes));
    }
    let reader = Reader::new(text, limits.depth, MESSAGE_BREADTH);
    let mut opener = Opener { text, reader, limits, message: Message::default() };
    let (mut elements, mut enveloped) = (0, false);
    while let Some(tag) = opener.next_child()? {
        if elements > 0 && (enveloped || bare == Bare::One) {
            let message = format!("<{}> follows the end of the message: send one at a time", brief(tag.local));
            return Err(opener.reader.reject(tag.offset, message));
        }
        enveloped = elements == 0 && tag.local == "Envelope" && SoapVersion::of_namespace(&tag.ns).is_some();
        elements += 1;
        if enveloped {
            opener.envelope(&tag, keep_headers, sink)?;
        } else {
            opener.copy(tag, None, sink, |message| &mut message.body)?;
        }
    }
    if elements == 0 && bare == Bare::One {
        return Err(Rejection::new("the message is empty"));
    }
    Ok(opener.message)
}

struct Opener<'a> {
    text: &'a str,
    reader: Reader<'a>,
    limits: Limits,
    message: Message,
}

impl<'a> Opener<'a> {
    fn envelope(&mut self, envelope: &Tag<'a>, keep: &[String], sink: &mut impl Sink<'a>) -> Result<(), Rejection> {
        let mut has_body = false;
        while let Some(part) = self.next_child()? {
            match part.local {
                "Body" if part.ns == envelope.ns && !has_body => {
                    has_body = true;
                    while let Some(tag) = self.next_child()? {
                        self.copy(tag, Some(&part.scope), sink, |message| &mut message.body)?;
                    }
                }
                "Header" if part.ns == envelope.ns => {
                    while let Some(tag) = self.next_child()? {
                        if keep.iter().any(|kept| kept == tag.local || *kept == tag.name().braced()) {
                            self.copy(tag, Some(&part.scope), &mut (), |message| &mut message.headers)?;
                        } else {
                            self.pass(tag, &mut ())?;
                        }
                    }
                }
                _ => {
                    let message =
                        format!("an Envelope holds a Header and one Body, not <{}>", brief(&part.name().to_string()));
                    return Err(self.reader.reject(part.offset, message));
                }
            }
        }
        if has_body { Ok(()) } else { Err(self.reader.reject(envelope.offset, "the Envelope has no Body")) }
    }

    /// The next child of the current element, or `None` at its end.
    fn next_child(&mut self) -> Result<Option<Tag<'a>>, Rejection> {
        loop {
            match self.reader.next()? {
                Some(Event::Start(tag)) => return Ok(Some(tag)),
                Some(Event::Text(text)) if is_blank(&text) => {}
                Some(Event::Text(text)) => {
                    let found = brief(text.trim());
                    return Err(Rejection::new(format!("the envelope has text where elements belong: \"{found}\"")));
                }
                Some(Event::End(_)) | None => return Ok(None),
            }
        }
    }

    /// Reads to the end of the element that `tag` starts, and returns the offset just past it.
    fn pass(&mut self, tag: Tag<'a>, sink: &mut impl Sink<'a>) -> Result<usize, Rejection> {
        let depth = self.reader.depth();
        sink.start(tag);
        while let Some(event) = self.reader.next()? {
            match event {
                Event::Start(_) if sink.is_done() => return Err(Rejection::new("the message was not read to its end")),
                Event::Start(tag) => sink.start(tag),
                Event::Text(text) => sink.text(text),
                Event::End(end) => {
                    sink.end();
                    if self.reader.depth() < depth {
                        return Ok(end);
                    }
                }
            }
        }
        Ok(self.text.len())
    }

    /// Copies an element byte for byte, adding to its start tag the declarations that it inherits from `outer`.
    fn copy(
        &mut self,
        tag: Tag<'a>,
        outer: Option<&Arc<Scope<'a>>>,
        sink: &mut impl Sink<'a>,
        target: impl Fn(&mut Message) -> &mut String,
    ) -> Result<(), Rejection> {
        let (start, scope) = (tag.offset, tag.scope.clone());
        let element = &self.text[start..self.pass(tag, sink)?];
        let name_end = element.find([' ', '\t', '\n', '\r', '/', '>']).unwrap_or(0);
        let out = target(&mut self.message);
        out.reserve(element.len() + outer.map_or(0, |_| 256));
        out.push_str(&element[..name_end]);
        for (prefix, namespace) in outer.into_iter().flat_map(|outer| outer.bindings()) {
            if scope.namespace(prefix).is_some_and(|in_force| std::ptr::eq(in_force, namespace)) {
                out.extend([" xmlns", if prefix.is_empty() { "" } else { ":" }, prefix, "=\""]);
                escape(namespace, true, out);
                out.push('"');
            }
        }
        out.push_str(&element[name_end..]);
        if self.message.body.len() + self.message.headers.len() > self.limits.message_bytes {
            return Err(Rejection::too_large(
                "the message, with its namespace declarations,",
                self.limits.message_bytes,
            ));
        }
        Ok(())
    }
}
