//! Finds the text that a run may encode, and where each byte of that comes from.

use std::ops::Range;

/// Less readable text than this is chance, and holds no token.
const SHORTEST: usize = 16;
const NO_DIGIT: u8 = 0xff;

/// Text that was put together from pieces of another.
#[derive(Default)]
pub struct Rewritten {
    pub text: Vec<u8>,
    /// Where each byte's source starts and ends.
    sources: Vec<[u32; 2]>,
}

impl Rewritten {
    fn push(&mut self, byte: u8, source: Range<usize>) {
        self.text.push(byte);
        self.sources.push([source.start as u32, source.end as u32]);
    }

    pub fn source_of(&self, span: Range<usize>) -> Range<usize> {
        self.sources[span.start][0] as usize..self.sources[span.end - 1][1] as usize
    }

    /// Wrapped lines as one.
    pub fn joined(lines: &[u8]) -> Self {
        let mut joined = Self::default();
        for (at, byte) in lines.iter().enumerate().filter(|it| !it.1.is_ascii_whitespace()) {
            joined.push(*byte, at..at + 1);
        }
        joined
    }

    /// A run without its percent and backslash escapes, if it has any.
    pub fn unescaped(run: &[u8]) -> Option<Self> {
        memchr::memchr2_iter(b'%', b'\\', run).find_map(|at| escape(&run[at..]))?;
        let (mut plain, mut at) = (Self::default(), 0);
        while at < run.len() {
            let (code, length) = escape(&run[at..]).unwrap_or((run[at].into(), 1));
            // Nothing but ASCII is looked for, so any other character need only part two words.
            plain.push(u8::try_from(code).unwrap_or(0xff), at..at + length);
            at += length;
        }
        Some(plain)
    }
}

/// The character that a text's first escape stands for, and the escape's length.
fn escape(text: &[u8]) -> Option<(u32, usize)> {
    let number = |digits: Range<usize>| {
        let add = |sum: u32, byte: &u8| Some(sum << 4 | char::from(*byte).to_digit(16)?);
        Some((text.get(digits.clone())?.iter().try_fold(0, add)?, digits.end))
    };
    match text {
        [b'%', ..] => number(1..3),
        [b'\\', b'x', ..] => number(2..4),
        [b'\\', b'u', ..] => number(2..6),
        [b'\\', b'n', ..] => Some((0x0a, 2)),
        [b'\\', b'r', ..] => Some((0x0d, 2)),
        [b'\\', b't' | b'b' | b'f', ..] => Some((0x09, 2)),
        [b'\\', byte @ (b'\\' | b'/'), ..] => Some(((*byte).into(), 2)),
        _ => None,
    }
}

/// An encoding with so many bits to a digit.
pub struct Radix<const BITS: usize>([u8; 256]);

pub static BASE64: Radix<6> = Radix::new([
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
]);
pub static HEX: Radix<4> = Radix::new([b"0123456789abcdef", b"0123456789ABCDEF"]);

impl<const BITS: usize> Radix<BITS> {
    /// After this many digits, bytes start at a digit again.
    const GROUP: usize = if BITS == 6 { 4 } else { 2 };

    const fn new([one, other]: [&[u8]; 2]) -> Self {
        let (mut values, mut digit) = ([NO_DIGIT; 256], 0);
        while digit < one.len() {
            values[one[digit] as usize] = digit as u8;
            values[other[digit] as usize] = digit as u8;
            digit += 1;
        }
        Self(values)
    }

    /// The byte with this index, of those that the digits encode.
    #[inline]
    pub fn byte(&self, digits: &[u8], index: usize) -> Option<u8> {
        let (at, offset) = (8 * index / BITS, 8 * index % BITS);
        let [high, low] = digits.get(at..)?.first_chunk()?.map(|it| self.0[usize::from(it)]);
        let pair = u16::from(high) << BITS | u16::from(low);
        (high | low != NO_DIGIT).then_some((pair >> (2 * BITS - 8 - offset)) as u8)
    }

    /// Visits each stretch of readable text, wherever in the run its digits start. The visitor
    /// also gets a way from a span of that text to its digits.
    pub fn readable(
        &self,
        run: &[u8],
        mut visit: impl FnMut(&[u8], &dyn Fn(Range<usize>) -> Range<usize>),
    ) {
        if run.len() * BITS < SHORTEST * 8 {
            return;
        }
        for skipped in 0..Self::GROUP {
            let digits = &run[skipped..];
            let byte = |index| self.byte(digits, index).filter(|byte| is_readable(*byte));
            // Each stretch that is long enough holds one of the bytes that are tried.
            let mut tried = SHORTEST - 1;
            while 8 * tried < digits.len() * BITS {
                let start = tried + 1 - (0..=tried).rev().map_while(byte).count();
                if tried + 1 - start < SHORTEST {
                    tried = start + SHORTEST - 1;
                    continue;
                }
                let text: Vec<u8> = (start..).map_while(byte).collect();
                visit(&text, &|span| {
                    let [first, end] = [span.start, span.end].map(|index| 8 * (start + index));
                    skipped + first / BITS..skipped + end.div_ceil(BITS)
                });
                tried = start + text.len() + SHORTEST;
            }
        }
    }

    /// The digits that depend on nothing but `value`, when so many bytes come before it.
    pub fn encode(&self, value: &[u8], before: usize) -> Vec<u8> {
        let bit = |at: usize| value[at / 8 - before] >> (7 - at % 8) & 1;
        let places = (8 * before).div_ceil(BITS)..8 * (before + value.len()) / BITS;
        let values =
            places.map(|it| (it * BITS..(it + 1) * BITS).fold(0, |sum, at| sum << 1 | bit(at)));
        let digit =
            |value| (b'a'..=b'z').chain(0..128).find(|it| self.0[usize::from(*it)] == value);
        values.filter_map(digit).collect()
    }
}

fn is_readable(byte: u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\t' | b'\n' | b'\r')
}
