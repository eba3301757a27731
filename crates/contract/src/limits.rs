//! Every bound on what a contract or a message may ask of us.

use serde::{Deserialize, Serialize};

/// The bounds that an operator may change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Limits {
    /// The largest message, as UTF-8.
    pub message_bytes: usize,
    /// How deeply elements may nest.
    pub depth: usize,
    /// The largest contract, counting every file that it imports.
    pub contract_bytes: usize,
    /// The most files in one contract.
    pub contract_files: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { message_bytes: 32 << 20, depth: 128, contract_bytes: 64 << 20, contract_files: 2_000 }
    }
}

/// A contract's own nesting has nothing to do with its messages'. Published schemas nest under 30 deep.
pub(crate) const CONTRACT_DEPTH: usize = 128;

/// Attributes on one element, and prefixes in scope. Both are searched one by one.
pub(crate) const MESSAGE_BREADTH: usize = 256;

/// The same for a contract, whose root may declare a prefix for each of hundreds of schemas.
pub(crate) const CONTRACT_BREADTH: usize = 2_048;

/// A namespace is hashed or copied for each element in it, so a huge one would multiply the work.
pub(crate) const NAMESPACE_BYTES: usize = 2_048;

/// Digits in one number. Reading a number takes time that grows with the square of its length.
pub(crate) const NUMBER_DIGITS: usize = 1_000;

/// Checking stops here: the first few problems are what a person reads.
pub(crate) const PROBLEMS: usize = 20;

/// A generated contract can repeat one flaw thousands of times.
pub(crate) const WARNINGS: usize = 100;

/// How much of a value, or of a peer's words, an error quotes.
pub(crate) const QUOTED_CHARS: usize = 80;

/// How much of a Fault's reason, or of the validator's own explanation, is kept.
pub(crate) const REASON_CHARS: usize = 500;

/// How far into an envelope its credentials are looked for. Anybody can make a node read this much.
pub(crate) const SECURITY_BYTES: usize = 64 << 10;

/// How many alternatives an error lists.
pub(crate) const LISTED: usize = 12;

/// The longest chain of base types, nested groups or substitution heads. These are walked by recursion.
pub(crate) const DEFINITION_DEPTH: usize = 64;

/// Particles in one type once its groups are written out. Groups that each use the next twice double it every time.
pub(crate) const CONTENT_PARTICLES: u64 = 20_000;

/// The ways in which nested bounded repeats may count the same elements. The validator tracks each, for each element.
pub(crate) const COUNTING_STATES: u64 = 1_000;

/// Characters in a pattern once its repeats are written out, which is the size of its automaton.
pub(crate) const PATTERN_POSITIONS: u64 = 100_000;

/// The validator remembers every name that it has seen. Past this much growth it is built afresh.
pub(crate) const NAME_GROWTH_BYTES: usize = 4 << 20;

/// A sample takes optional elements until it has this many, so that it stays readable.
pub(crate) const SAMPLE_OPTIONAL_ELEMENTS: usize = 60;

/// The most that a schema may require of a sample, in elements or in characters of one value.
pub(crate) const SAMPLE_REQUIRED: u64 = 100_000;

/// Each level of JSON reads again what is inside it. All levels together may read this many times the size limit.
pub(crate) const JSON_PASSES: usize = 32;

/// Two content models that take more steps than this to compare are called incompatible.
pub(crate) const COMPARED_STATES: usize = 10_000;

/// A contract's words are stored in one NATS message with the rest of its service. This leaves room for the brackets.
pub(crate) const WORDS_BYTES: usize = 255_000;

/// How much of a name is searched. One that people wrote is far shorter.
pub(crate) const SEARCHED_NAME_CHARS: usize = 200;

/// How much of a term is compared. What is longer is a key or an encoded blob, and its beginning tells it apart.
pub(crate) const TERM_CHARS: usize = 64;

/// An XPath is stored with its subscriber, and parsed by recursion.
pub(crate) const XPATH_BYTES: usize = 4 << 10;

/// The XPaths that a thread keeps compiled. Past this it starts afresh.
pub(crate) const XPATHS_PER_THREAD: usize = 4_096;

/// How deeply a document that an XPath looks at may nest: as deeply as any message can be allowed to.
pub(crate) const XPATH_DEPTH: usize = 1_024;
