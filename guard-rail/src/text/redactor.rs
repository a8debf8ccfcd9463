//! Puts masks in place of findings.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Detectors, Masks, Piece, Scanner};

/// Masks what its detectors find. It is cheap to clone.
///
/// ```
/// use guard_rail::{Detectors, Masks, Pii, Redactor};
///
/// let masks = Masks::with_key(b"a long random key").reversible();
/// let redactor = Redactor::new(Detectors::pii([Pii::Email]), masks.clone());
/// let masked = redactor.redact("Write to dev@example.com.");
/// assert!(masked.starts_with("Write to [redacted:email#"));
/// assert_eq!(masks.restore(&masked), "Write to dev@example.com.");
/// ```
#[derive(Clone)]
pub struct Redactor {
    detectors: Detectors,
    masks: Masks,
    replacement: Option<Arc<str>>,
}

impl Redactor {
    /// One that writes these masks.
    pub fn new(detectors: impl Into<Detectors>, masks: Masks) -> Self {
        Self { detectors: detectors.into(), masks, replacement: None }
    }

    /// Writes this text in place of masks, which cannot be reversed. For a regular expression,
    /// `$1` and `${name}` are its groups and `$$` is a dollar sign.
    pub fn replacing(self, replacement: &str) -> Self {
        Self { replacement: Some(replacement.into()), ..self }
    }

    /// The text with its findings masked.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.redact_value("", text.as_bytes(), &mut |_| {}) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        }
    }

    /// The same for any bytes, which may be the value of a `name` such as a JSON key or a flag.
    /// `observe` sees each finding.
    pub fn redact_value<'a>(
        &self,
        name: &str,
        value: &'a [u8],
        observe: &mut dyn FnMut(Piece),
    ) -> Cow<'a, [u8]> {
        let (mut out, mut clean) = (None::<Vec<u8>>, 0);
        Scanner::whole(&self.detectors, self.replacement.as_ref(), name, value, &mut |piece| {
            if piece.kind.is_none() && out.is_none() {
                clean += piece.text.len();
                return;
            }
            piece.kind.inspect(|_| observe(piece));
            write(&self.masks, piece, out.get_or_insert_with(|| value[..clean].to_vec()));
        });
        out.map_or(value.into(), Cow::Owned)
    }

    /// Starts on a text that comes in pieces.
    pub fn stream(&self) -> Stream {
        Stream { scanner: self.scanner(), masks: self.masks.clone(), findings: 0 }
    }

    pub(crate) fn scanner(&self) -> Scanner {
        Scanner::replacing(&self.detectors, self.replacement.clone())
    }

    pub(crate) fn write(&self, piece: Piece, out: &mut Vec<u8>) {
        write(&self.masks, piece, out);
    }
}

fn write(masks: &Masks, piece: Piece, out: &mut Vec<u8>) {
    match (piece.kind, piece.replacement) {
        (None, _) => out.extend_from_slice(piece.text),
        (_, Some(replacement)) => out.extend_from_slice(replacement),
        (Some(kind), None) => out.extend(masks.mask(kind, piece.text).bytes()),
    }
}

/// Redacts a text as it comes. The output is the same however the input is cut, and only what
/// could still become a match is held back: in prose, that is the last word.
///
/// ```
/// use guard_rail::{Detectors, Masks, Redactor};
///
/// let redactor = Redactor::new(Detectors::keywords(&["bluebird"])?, Masks::random());
/// let (mut stream, mut out) = (redactor.replacing("***").stream(), Vec::new());
/// stream.push(b"Project Blue", &mut out);
/// assert_eq!(out, b"Project ");
/// stream.push(b"bird is late", &mut out);
/// assert_eq!(stream.finish(&mut out), 1);
/// assert_eq!(out, b"Project *** is late");
/// # Ok::<(), guard_rail::Error>(())
/// ```
pub struct Stream {
    scanner: Scanner,
    masks: Masks,
    findings: u64,
}

impl Stream {
    /// Takes more input, and adds to `out` what is settled. That never ends within a character.
    pub fn push(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        self.scanner.push(bytes, &mut |piece| {
            self.findings += u64::from(piece.kind.is_some());
            write(&self.masks, piece, out);
        });
    }

    /// Adds the rest to `out`, and returns how many findings the whole text had.
    pub fn finish(mut self, out: &mut Vec<u8>) -> u64 {
        self.scanner.finish(&mut |piece| {
            self.findings += u64::from(piece.kind.is_some());
            write(&self.masks, piece, out);
        });
        self.findings
    }
}
