//! Finding things in text, whole or as it streams, and masking them.

mod injection;
mod masks;
mod patterns;
mod pii;
mod redactor;
mod scanner;
mod tail;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use self::injection::KINDS as INJECTIONS;
pub use self::masks::Masks;
use self::patterns::Patterns;
pub(crate) use self::patterns::compile;
pub use self::pii::Pii;
pub use self::redactor::{Redactor, Stream};
pub use self::scanner::{Piece, Scanner};
use crate::Error;

/// How far back from the start of a match a [`Detector`] may look.
pub const CONTEXT: usize = 16 << 10;
/// How far ahead of it. A longer match can depend on how a stream is cut.
pub const REACH: usize = 128 << 10;

/// Something that a detector has found. It does not hold the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Such as `github-personal-token` or `email`.
    pub kind: Cow<'static, str>,
    /// In bytes.
    pub span: Range<usize>,
}

impl Finding {
    /// A finding of this kind.
    pub fn new(kind: impl Into<Cow<'static, str>>, span: Range<usize>) -> Self {
        Self { kind: kind.into(), span }
    }
}

/// Finds spans of text, which may be any bytes.
///
/// A stream's result is the same as the whole text's if a match depends only on the [`CONTEXT`]
/// before its start and the [`REACH`] after it. A search should take linear time: no timeout
/// interrupts it.
pub trait Detector: Send + Sync {
    /// Adds the findings of the matches that begin in `starts`, in any order. A finding may lie
    /// further on than its match begins. Returns where the next search is to begin, which is
    /// `starts.end` unless matches must not overlap.
    fn find(&self, text: &[u8], starts: Range<usize>, found: &mut Vec<Finding>) -> usize;

    /// The first place, from `from` on, at which more text could make or change a match. A stream
    /// is held back from there. By default, all of it is.
    fn open_from(&self, _text: &[u8], from: usize) -> usize {
        from
    }

    /// The kind of a whole value that is known by its name, such as a JSON key.
    fn kind_by_name(&self, _name: &str, _value: &[u8]) -> Option<&'static str> {
        None
    }

    /// A group that a replacement refers to, and that [`Detector::expand`] could not fill in.
    fn unknown_group(&self, _replacement: &str) -> Option<String> {
        None
    }

    /// A replacement for a finding, with any capture groups filled in.
    fn expand(&self, _text: &[u8], _finding: &Finding, replacement: &str) -> Vec<u8> {
        replacement.into()
    }
}

/// Detectors that search together. Where their findings overlap, the one that starts first, or
/// else the longer, stands, and the other keeps what is left of it.
#[derive(Clone, Default)]
pub struct Detectors(Vec<Arc<dyn Detector>>);

impl<D: Detector + 'static> From<D> for Detectors {
    fn from(detector: D) -> Self {
        Self(vec![Arc::new(detector)])
    }
}

impl Detectors {
    /// One that is used elsewhere too.
    pub fn shared(detector: Arc<dyn Detector>) -> Self {
        Self(vec![detector])
    }

    /// Personal data of these kinds, such as [`Pii::ALL`].
    pub fn pii(kinds: impl IntoIterator<Item = Pii>) -> Self {
        kinds.into_iter().map(Pii::detector).fold(Self::default(), Self::and)
    }

    /// Text that tries to override a model's instructions, to draw out its prompt or to speak as
    /// its system, also when it is encoded, and hidden Unicode. It knows English and Chinese best.
    /// It is a heuristic, which a reworded attack passes.
    pub fn injection() -> Self {
        injection::detectors()
    }

    /// These words and phrases, whole and in any letter case.
    pub fn keywords(words: &[impl AsRef<str>]) -> Result<Self, Error> {
        Patterns::keywords(words).map(Self::from)
    }

    /// Matches of a regular expression, in the syntax of the `regex` crate.
    pub fn regex(pattern: &str) -> Result<Self, Error> {
        Patterns::new("regex", pattern, None).map(Self::from)
    }

    pub(crate) fn unknown_group(&self, replacement: &str) -> Option<String> {
        self.0.iter().find_map(|detector| detector.unknown_group(replacement))
    }

    /// Both.
    pub fn and(mut self, other: impl Into<Self>) -> Self {
        self.0.extend(other.into().0);
        self
    }

    /// The findings in a whole text, in order and with no overlap.
    pub fn find(&self, text: &[u8]) -> Vec<Finding> {
        let (mut found, mut at) = (Vec::new(), 0);
        Scanner::whole(self, None, "", text, &mut |piece| {
            let start = at;
            at += piece.text.len();
            found.extend(piece.kind.map(|kind| Finding::new(kind.to_owned(), start..at)));
        });
        found
    }
}
