//! Well-formed XML as events. The tokenizer checks the syntax; nesting, namespaces and limits are checked here.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use xmlparser::{ElementEnd, Reference, StrSpan, Stream, Token, Tokenizer};

use super::{Attribute, Scope, Tag, XML, is_blank, is_char, plain};
use crate::error::{Problem, Rejection, brief};
use crate::limits::NAMESPACE_BYTES;
use crate::text::line_at;

#[derive(Debug)]
pub(crate) enum Event<'a> {
    Start(Tag<'a>),
    Text(Cow<'a, str>),
    /// With the offset just past the element.
    End(usize),
}

struct Open<'a> {
    /// With its prefix.
    name: &'a str,
    offset: usize,
    /// The scope around it, if its own may differ.
    outer: Option<Arc<Scope<'a>>>,
}

/// Reads a sequence of elements. Whether there may be more than one is for the caller to say.
pub(crate) struct Reader<'a> {
    text: &'a str,
    /// How much has been read.
    at: usize,
    open: Vec<Open<'a>>,
    scope: Arc<Scope<'a>>,
    /// The end of an empty element, which is reported next.
    closing: Option<usize>,
    depth: usize,
    breadth: usize,
}

/// Where the XML declaration is, allowing blank lines before it. Empty if there is none.
pub(crate) fn declaration(text: &str) -> Range<usize> {
    let rest = text.trim_start_matches('\u{FEFF}').trim_ascii_start();
    let start = text.len() - rest.len();
    let declared = rest.strip_prefix("<?xml").is_some_and(|after| after.starts_with(char::is_whitespace));
    start..start + declared.then(|| rest.find("?>")).flatten().map_or(0, |end| end + 2)
}

impl<'a> Reader<'a> {
    pub(crate) fn new(text: &'a str, depth: usize, breadth: usize) -> Self {
        Self::starting_at(text, declaration(text).end, depth, breadth)
    }

    pub(crate) fn starting_at(text: &'a str, start: usize, depth: usize, breadth: usize) -> Self {
        Self { text, at: start, open: Vec::with_capacity(16), scope: Arc::default(), closing: None, depth, breadth }
    }

    /// How many elements are open.
    pub(crate) fn depth(&self) -> usize {
        self.open.len()
    }

    pub(crate) fn reject(&self, offset: usize, message: impl AsRef<str>) -> Rejection {
        Rejection::at(self.text, offset, message)
    }

    #[inline]
    pub(crate) fn next(&mut self) -> Result<Option<Event<'a>>, Rejection> {
        self.plain_event().map_or_else(|| self.any_event(), |event| Ok(Some(event)))
    }

    /// Most of a message is text that needs no decoding and tags that have no attributes. Reading those here is
    /// several times faster than the tokenizer, which gets all else, and so reports every mistake.
    #[inline]
    fn plain_event(&mut self) -> Option<Event<'a>> {
        if let Some(end) = self.closing.take() {
            self.leave();
            return Some(Event::End(end));
        }
        let (open, offset, rest) = (self.open.last()?.name, self.at, &self.text[self.at..]);
        if let Some(tag) = rest.strip_prefix("</") {
            tag.strip_prefix(open)?.strip_prefix('>')?;
            self.at += open.len() + 3;
            self.leave();
            return Some(Event::End(self.at));
        }
        let Some(tag) = rest.strip_prefix('<') else {
            let text = plain::text(rest)?;
            self.at += text.len();
            return Some(Event::Text(text.into()));
        };
        let (name, prefix, local) = plain::name(tag).filter(|_| self.open.len() < self.depth)?;
        let ns = self.scope.namespace(prefix)?.clone();
        let end = [">", "/>"].into_iter().find(|end| tag[name.len()..].starts_with(end))?;
        self.at += 1 + name.len() + end.len();
        self.closing = (end == "/>").then_some(self.at);
        self.open.push(Open { name, offset, outer: None });
        Some(Event::Start(Tag { ns, local, attributes: Vec::new(), scope: self.scope.clone(), offset }))
    }

    fn any_event(&mut self) -> Result<Option<Event<'a>>, Rejection> {
        let mut tokens = Tokenizer::from_fragment(self.text, self.at..self.text.len());
        while let Some(token) = self.token(&mut tokens)? {
            return Ok(Some(match token {
                Token::ElementStart { prefix, local, span } => {
                    Event::Start(self.start(prefix.as_str(), local.as_str(), span, &mut tokens)?)
                }
                Token::ElementEnd { end: ElementEnd::Close(..), span } => {
                    self.close(span)?;
                    Event::End(span.end())
                }
                Token::Text { text } if self.open.is_empty() && is_blank(&text) => continue,
                Token::Text { text } | Token::Cdata { text, .. } if self.open.is_empty() => {
                    let found = text.as_str().trim_ascii_start();
                    let message = format!("there is text outside any element: \"{}\"", brief(found.trim_end()));
                    return Err(self.reject(text.end() - found.len(), message));
                }
                Token::Text { text } => Event::Text(self.unescape(text, false)?),
                Token::Cdata { text, .. } if text.contains('\r') => {
                    Event::Text(text.replace("\r\n", "\n").replace('\r', "\n").into())
                }
                Token::Cdata { text, .. } => Event::Text(text.as_str().into()),
                Token::ProcessingInstruction { target, .. } if target.eq_ignore_ascii_case("xml") => {
                    return Err(self.reject(target.start(), "an XML declaration may only come first"));
                }
                _ => continue,
            }));
        }
        match self.open.last() {
            Some(open) => {
                Err(self.reject(open.offset, format!("<{}> is never closed: is the text cut short?", brief(open.name))))
            }
            None => Ok(None),
        }
    }

    fn token(&mut self, tokens: &mut Tokenizer<'a>) -> Result<Option<Token<'a>>, Rejection> {
        let token = tokens.next().transpose().map_err(|error| match self.text.get(self.at..) {
            Some(rest) if rest.starts_with("<!DOCTYPE") => self.reject(self.at, "a DOCTYPE is not allowed: remove it"),
            _ => vec![Problem::new(format!("the XML is not well-formed: {error}"), Some(error.pos().row))].into(),
        })?;
        self.at = token.map_or(self.text.len(), |token| token.span().end());
        Ok(token)
    }

    fn start(
        &mut self,
        prefix: &'a str,
        local: &'a str,
        span: StrSpan<'a>,
        tokens: &mut Tokenizer<'a>,
    ) -> Result<Tag<'a>, Rejection> {
        let offset = span.start();
        if self.open.len() >= self.depth {
            return Err(self.reject(offset, format!("elements nest deeper than the limit of {}", self.depth)));
        }
        let (mut attributes, mut declared) = (Vec::new(), Vec::new());
        loop {
            match self.token(tokens)? {
                Some(Token::Attribute { prefix, local: name, value, .. }) => {
                    let value = self.unescape(value, true)?;
                    match (prefix.as_str(), name.as_str()) {
                        ("", "xmlns") => declared.push(("", value)),
                        ("xmlns", prefix) => declared.push((prefix, value)),
                        // The prefix stands in for the namespace until the tag's own declarations are all known.
                        (prefix, local) => attributes.push(Attribute { ns: prefix.into(), local, value }),
                    }
                    if attributes.len() + declared.len() > self.breadth {
                        let message = format!("<{}> has more than {} attributes", brief(local), self.breadth);
                        return Err(self.reject(offset, message));
                    }
                }
                Some(Token::ElementEnd { end, span }) => {
                    self.closing = (end == ElementEnd::Empty).then_some(span.end());
                    break;
                }
                _ => return Err(self.reject(offset, format!("the text ends inside the tag <{}", brief(local)))),
            }
        }
        let scope = self.scope(declared).map_err(|message| self.reject(offset, message))?;
        let namespace = |prefix: &str| {
            let undeclared = || format!("the prefix \"{}\" is not declared: add its xmlns attribute", brief(prefix));
            scope.namespace(prefix).cloned().ok_or_else(|| self.reject(offset, undeclared()))
        };
        for at in 0..attributes.len() {
            if !attributes[at].ns.is_empty() {
                attributes[at].ns = namespace(&attributes[at].ns)?;
            }
            let this = &attributes[at];
            if attributes[..at].iter().any(|other| other.local == this.local && other.ns == this.ns) {
                let message = format!("<{}> has the attribute {} twice", brief(local), brief(this.local));
                return Err(self.reject(offset, message));
            }
        }
        let ns = namespace(prefix)?;
        let outer = Some(std::mem::replace(&mut self.scope, scope.clone()));
        self.open.push(Open { name: &span.as_str()[1..], offset, outer });
        Ok(Tag { ns, local, attributes, scope, offset })
    }

    fn scope(&self, declared: Vec<(&'a str, Cow<'a, str>)>) -> Result<Arc<Scope<'a>>, String> {
        let outer = self.scope.clone();
        if declared.is_empty() {
            return Ok(outer);
        }
        for (at, (prefix, namespace)) in declared.iter().enumerate() {
            if declared[..at].iter().any(|(other, _)| other == prefix) {
                return Err(format!("the prefix \"{}\" is declared twice in one tag", brief(prefix)));
            }
            if namespace.len() + prefix.len() > NAMESPACE_BYTES {
                return Err(format!("a namespace is longer than {NAMESPACE_BYTES} bytes"));
            }
            let reserved = *prefix == "xmlns" || namespace == "http://www.w3.org/2000/xmlns/";
            if reserved || (*prefix == "xml") != (namespace == XML) || (namespace.is_empty() && !prefix.is_empty()) {
                return Err(format!("the prefix \"{}\" cannot stand for \"{}\"", brief(prefix), brief(namespace)));
            }
        }
        if declared.len() + outer.bindings().count() > self.breadth {
            return Err(format!("more than {} namespace declarations are in scope", self.breadth));
        }
        Ok(Arc::new(Scope { declared, outer: Some(outer) }))
    }

    fn leave(&mut self) {
        if let Some(Open { outer: Some(outer), .. }) = self.open.pop() {
            self.scope = outer;
        }
    }

    fn close(&mut self, tag: StrSpan<'_>) -> Result<(), Rejection> {
        let message = match self.open.last() {
            Some(open) if open.name == tag[2..tag.len() - 1].trim_ascii_end() => {
                self.leave();
                return Ok(());
            }
            Some(open) => {
                let line = line_at(self.text.as_bytes(), open.offset);
                format!("found {}, but <{}> of line {line} is still open", brief(&tag), brief(open.name))
            }
            None => format!("{} closes nothing", brief(&tag)),
        };
        Err(self.reject(tag.start(), message))
    }

    /// Replaces references, and normalises line ends (in an attribute, all white space).
    fn unescape(&self, span: StrSpan<'a>, attribute: bool) -> Result<Cow<'a, str>, Rejection> {
        let special = |byte: u8| byte == b'&' || byte == b'\r' || (attribute && byte < b' ');
        let (mut rest, mut plain) = (span.as_str(), String::new());
        while let Some(at) = rest.bytes().position(special) {
            plain.push_str(&rest[..at]);
            rest = &rest[at..];
            let (c, length) = if rest.starts_with('&') {
                reference(rest).ok_or_else(|| {
                    let found = brief(rest.split_inclusive([';', ' ', '\n']).next().unwrap_or(rest).trim_end());
                    let why = match numbered(rest) {
                        Some((0xD800..=0xDFFF, _)) => "is half of a surrogate pair: refer to the whole character",
                        Some(_) => "refers to no character that XML allows",
                        None => "is not a known reference: write & as &amp;",
                    };
                    self.reject(span.end() - rest.len(), format!("\"{found}\" {why}"))
                })?
            } else {
                (if attribute { ' ' } else { '\n' }, if rest.starts_with("\r\n") { 2 } else { 1 })
            };
            plain.push(c);
            rest = &rest[length..];
        }
        Ok(if plain.is_empty() { rest.into() } else { (plain + rest).into() })
    }
}

/// The character that `text` begins by referring to, and the reference's length.
fn reference(text: &str) -> Option<(char, usize)> {
    // The tokenizer would read a number that is no character as U+FFFD.
    if text.starts_with("&#") {
        let (number, length) = numbered(text)?;
        return Some((char::from_u32(number).filter(|&c| is_char(c))?, length));
    }
    let mut stream = Stream::from(text);
    let Ok(Reference::Char(c)) = stream.consume_reference() else { return None };
    Some((c, stream.pos()))
}

/// The number in the character reference that `text` begins with, at most `u32::MAX`, and the reference's length.
fn numbered(text: &str) -> Option<(u32, usize)> {
    let (reference, _) = text.split_once(';')?;
    let digits = reference.strip_prefix("&#")?;
    let (digits, radix) = digits.strip_prefix('x').map_or((digits, 10), |digits| (digits, 16));
    let is_number = !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
    is_number.then(|| (u32::from_str_radix(digits, radix).unwrap_or(u32::MAX), reference.len() + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_events_are_what_the_tokenizer_would_give() {
        #[rustfmt::skip]
        const PIECES: &[&str] = &[
            "<a>", "</a>", "<a/>", "<p:b>", "</p:b>", "</a >", "<p:b/>", "<q:b/>", "<p:b:c/>", "<a-1.é/>", "<1/>",
            "<p:/>", "<a xmlns:p='urn:q'>", "text", " ", "\r\n", "\t", "]]>", "&lt;", "\u{FFFF}", "\u{1}", "é", ">",
        ];
        for seed in 0..5_000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let pieces: String = (0..rng.usize(..6)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect();
            let text = format!("<a xmlns:p='urn:p'>{pieces}</a>");
            let [mut both, mut tokenizer] = [(); 2].map(|()| Reader::new(&text, 3, 8));
            loop {
                let event = both.next();
                let expected = if tokenizer.closing.is_some() { tokenizer.next() } else { tokenizer.any_event() };
                assert_eq!(format!("{event:?}"), format!("{expected:?}"), "seed {seed}: {text:?}");
                let Ok(Some(_)) = event else { break };
            }
        }
    }
}
