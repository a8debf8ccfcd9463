//! Sets of ASCII characters.

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Alphabet(u128);

pub const DIGITS: Alphabet = Alphabet::range(b'0', b'9');
const LOWER: Alphabet = Alphabet::range(b'a', b'z');
const UPPER: Alphabet = Alphabet::range(b'A', b'Z');
const BASE62: Alphabet = DIGITS.and(LOWER).and(UPPER);
pub const BASE64: Alphabet = BASE62.with(b"+/");
pub const WORD: Alphabet = BASE62.with(b"-_");
/// What a token can hold.
pub const TOKEN: Alphabet = WORD.with(b"+/=.~");
/// What it can hold once it is escaped.
pub const RUN: Alphabet = TOKEN.with(b"%\\");

impl Alphabet {
    pub const NONE: Self = Self(0);

    const fn range(first: u8, last: u8) -> Self {
        Self((1 << (last + 1)) - (1 << first))
    }

    const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn with(self, bytes: &[u8]) -> Self {
        match bytes {
            [] => self,
            [first, rest @ ..] => Self(self.0 | 1 << *first).with(rest),
        }
    }

    /// By its name in the list of tokens.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "b62" => BASE62,
            "abc" => LOWER.and(UPPER),
            "low" => LOWER.and(DIGITS),
            "UP" => UPPER.and(DIGITS),
            "num" => DIGITS,
            "url" => WORD,
            "b64" => BASE64,
            "any" => TOKEN,
            "hex" => DIGITS.with(b"abcdef"),
            "HEX" => DIGITS.with(b"ABCDEF"),
            _ => Self::NONE.with(name.strip_prefix('=')?.as_bytes()),
        })
    }

    pub fn has(self, byte: u8) -> bool {
        byte < 128 && self.0 >> byte & 1 == 1
    }

    pub fn bytes(self) -> impl Iterator<Item = u8> + Clone {
        let rests = std::iter::successors(Some(self.0), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|rest| *rest != 0).map(|rest| rest.trailing_zeros() as u8)
    }

    /// How many of the first bytes of a text are in it, up to `most`.
    pub fn leading(self, text: &[u8], most: usize) -> usize {
        text.iter().take(most).take_while(|byte| self.has(**byte)).count()
    }

    /// The same of the last bytes.
    pub fn trailing(self, text: &[u8], most: usize) -> usize {
        text.iter().rev().take(most).take_while(|byte| self.has(**byte)).count()
    }
}
