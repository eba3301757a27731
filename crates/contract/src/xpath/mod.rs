//! XPath 1.0, in which a name without a prefix matches by its local name, whatever its namespace.

mod assignment;
mod compiled;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::assignment::Assignment;
use self::compiled::Compiled;
use crate::error::Rejection;
use crate::interface::Interface;
use crate::limits::{MESSAGE_BREADTH, XPATH_DEPTH};
use crate::xml::{Event, Reader, declaration};

/// An expression, with the namespaces of its prefixes. Cheap to clone, and shared between threads.
///
/// ```
/// use soapbox_contract::XPath;
///
/// let strong = XPath::new("/Warning[magnitude >= 8]", Default::default());
/// assert!(strong.is_true_of("<Warning xmlns='urn:sea'><magnitude>10.0</magnitude></Warning>")?);
/// # Ok::<(), soapbox_contract::Rejection>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct XPath(Arc<(String, BTreeMap<String, String>)>);

impl XPath {
    /// It is not parsed until it is used, or [checked](Self::check).
    pub fn new(text: &str, namespaces: BTreeMap<String, String>) -> Self {
        Self(Arc::new((text.to_owned(), namespaces)))
    }

    /// The expression as it was written.
    pub fn text(&self) -> &str {
        &self.0.0
    }

    /// Refuses an expression that does not parse, or that names a function or a prefix that there is not.
    pub fn check(&self) -> Result<(), Rejection> {
        self.is_true_of("<_/>").map(drop)
    }

    /// Its value for a document, as a boolean. Several elements side by side stand in one called `Body`.
    pub fn is_true_of(&self, xml: &str) -> Result<bool, Rejection> {
        Compiled::of(self)?.is_true(&parse(&Rooted::new(xml)?.text)?)
    }

    /// The same for each of `paths`, with the document parsed once.
    pub fn are_true_of(paths: &[Self], xml: &str) -> Result<Vec<Result<bool, Rejection>>, Rejection> {
        let rooted = Rooted::new(xml)?;
        let document = parse(&rooted.text)?;
        Ok(paths.iter().map(|path| Compiled::of(path)?.is_true(&document)).collect())
    }

    /// The names that it takes for the root element's, and that the root of `xml` does not have.
    pub fn false_starts(&self, xml: &str) -> Result<BTreeSet<String>, Rejection> {
        let is_root = |name: &&str| Self::new(&format!("/{name}"), Default::default()).is_true_of(xml).unwrap_or(true);
        Ok(Compiled::of(self)?.root_names(self.text()).filter(|name| !is_root(name)).map(str::to_owned).collect())
    }

    /// The names in it that no element or attribute of the operation has, which are likely to be slips.
    pub fn unknown_names(&self, interface: &Interface) -> Result<Vec<String>, Rejection> {
        let model = interface.model();
        let elements = model.elements.iter().map(|element| &element.name);
        let attributes = model.type_ids().filter_map(|ty| model.complex(ty)).flat_map(|complex| &complex.attributes);
        let known: BTreeSet<_> = elements.chain(attributes.map(|it| &it.name)).map(|name| &*name.local).collect();
        // `xsi:type` and `xsi:nil` may stand anywhere.
        let is_known = |name: &str| known.contains(name) || ["Body", "type", "nil"].contains(&name);
        let compiled = Compiled::of(self)?;
        let unknown: BTreeSet<_> = compiled.names().filter(|name| !is_known(name)).map(str::to_owned).collect();
        Ok(unknown.into_iter().collect())
    }
}

/// Text that is within the limits, and has one root.
struct Rooted<'a> {
    text: Cow<'a, str>,
    is_wrapped: bool,
}

impl<'a> Rooted<'a> {
    /// The tree's parser recurses without a bound, so ours goes first.
    fn new(xml: &'a str) -> Result<Self, Rejection> {
        let (mut reader, mut roots) = (Reader::new(xml, XPATH_DEPTH, MESSAGE_BREADTH), 0);
        while let Some(event) = reader.next()? {
            roots += usize::from(matches!(event, Event::Start(_)) && reader.depth() == 1);
        }
        let content = &xml[declaration(xml).end..];
        let text = if roots == 1 { content.into() } else { format!("<Body>{content}</Body>").into() };
        Ok(Self { text, is_wrapped: roots != 1 })
    }
}

fn parse(text: &str) -> Result<roxmltree::Document<'_>, Rejection> {
    roxmltree::Document::parse(text).map_err(|cause| Rejection::new(format!("it is not XML: {cause}")))
}
