//! JSON as places in its text, so that a value can change while every other byte stays.

use std::borrow::Cow;
use std::ops::Range;

const MAX_DEPTH: usize = 120;
const MAX_VALUES: usize = 2_000_000;

#[derive(Debug, PartialEq, Eq)]
pub enum Unfit {
    /// At this byte.
    Malformed(usize),
    TooIntricate,
}

/// What a place in a text is to become.
pub type Edit = (Range<usize>, String);

pub struct Node<'a> {
    /// As it is written.
    pub raw: &'a str,
    /// Items, or keys and values by turns.
    inner: Vec<Node<'a>>,
}

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Unfit> {
        let mut parser = Parser { text, at: 0, values: 0 };
        let root = parser.value(0)?;
        if parser.peek().is_some() { Err(Unfit::Malformed(parser.at)) } else { Ok(root) }
    }

    /// Its place in the text that was parsed.
    pub fn span(&self, whole: &str) -> Range<usize> {
        let start = self.raw.as_ptr().addr() - whole.as_ptr().addr();
        start..start + self.raw.len()
    }

    pub fn items(&self) -> &[Self] {
        if self.raw.starts_with('[') { &self.inner } else { &[] }
    }

    pub fn entries(&self) -> &[[Self; 2]] {
        if self.raw.starts_with('{') { self.inner.as_chunks().0 } else { &[] }
    }

    /// Of several, the last, as most parsers have it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries()
            .iter()
            .rev()
            .find(|[name, _]| name.text().as_deref() == Some(key))
            .map(|[_, value]| value)
    }

    /// The string under a key, or else an empty one.
    pub fn word(&self, key: &str) -> Cow<'a, str> {
        self.get(key).and_then(Self::text).unwrap_or_default()
    }

    /// A string's text. Half of a surrogate pair, which clients do send, is read as U+FFFD.
    pub fn text(&self) -> Option<Cow<'a, str>> {
        let mut rest = self.raw.strip_prefix('"')?.strip_suffix('"')?;
        let mut text = String::new();
        while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
            text.reserve(rest.len());
            text.push_str(&rest[..at]);
            let (character, length) = escape(&rest[at..])?;
            text.push(character);
            rest = &rest[at + length..];
        }
        Some(if text.is_empty() { rest.into() } else { (text + rest).into() })
    }
}

/// The character that a text's first escape stands for, and the escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix("\\u")?;
        digits.chars().try_fold(0, |sum, digit| Some(sum << 4 | digit.to_digit(16)? as u16))
    };
    let character = match *text.as_bytes().get(1)? {
        b'n' => '\n',
        b't' => '\t',
        b'r' => '\r',
        b'b' => '\x08',
        b'f' => '\x0c',
        byte @ (b'"' | b'\\' | b'/') => byte.into(),
        _ => {
            let first = char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()?;
            return Some(
                first.map_or((char::REPLACEMENT_CHARACTER, 6), |it| (it, 6 * it.len_utf16())),
            );
        }
    };
    Some((character, 2))
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    values: usize,
}

impl<'a> Parser<'a> {
    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        let rest = &self.text.as_bytes()[self.at..];
        self.at += rest.iter().take_while(|byte| b" \t\r\n".contains(byte)).count();
        self.text.as_bytes().get(self.at).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == Some(byte);
        self.at += usize::from(is_there);
        is_there
    }

    fn expect(&self, is_sound: bool) -> Result<(), Unfit> {
        if is_sound { Ok(()) } else { Err(Unfit::Malformed(self.at)) }
    }

    fn value(&mut self, depth: usize) -> Result<Node<'a>, Unfit> {
        self.values += 1;
        if depth > MAX_DEPTH || self.values > MAX_VALUES {
            return Err(Unfit::TooIntricate);
        }
        let (first, start, mut inner) = (self.peek(), self.at, Vec::new());
        match first {
            Some(b'"') => self.string().ok_or(Unfit::Malformed(start))?,
            Some(open @ (b'[' | b'{')) => {
                self.at += 1;
                while !self.eat(open + 2) {
                    let is_parted = inner.is_empty() || self.eat(b',');
                    self.expect(is_parted)?;
                    inner.push(self.value(depth + 1)?);
                    if open == b'{' {
                        let is_key = inner[inner.len() - 1].raw.starts_with('"') && self.eat(b':');
                        self.expect(is_key)?;
                        inner.push(self.value(depth + 1)?);
                    }
                }
            }
            _ => {
                let rest = &self.text[start..];
                let length = rest
                    .bytes()
                    .take_while(|it| it.is_ascii_alphanumeric() || b"+-.".contains(it))
                    .count();
                self.expect(serde_json::from_str::<serde_json::Value>(&rest[..length]).is_ok())?;
                self.at += length;
            }
        }
        Ok(Node { raw: &self.text[start..self.at], inner })
    }

    fn string(&mut self) -> Option<()> {
        self.at += 1;
        loop {
            self.at += memchr::memchr2(b'"', b'\\', &self.text.as_bytes()[self.at..])?;
            if self.text.as_bytes()[self.at] == b'"' {
                self.at += 1;
                return Some(());
            }
            self.at += escape(&self.text[self.at..])?.1;
        }
    }
}

#[cfg(test)]
#[test]
fn it_agrees_with_serde_on_every_part_of_a_text() {
    let whole = r#" {"a": [1.50, -2e3, true, null, {}, []], "b\n\u00e9\ud83d\ude00\\": "é\"\/", "c" :{"d":[0,],}} "#;
    let places = || (0..=whole.len()).filter(|at| whole.is_char_boundary(*at));
    for text in places().flat_map(|start| places().filter_map(move |end| whole.get(start..end))) {
        let (own, serde) = (Node::parse(text), serde_json::from_str::<serde_json::Value>(text));
        assert_eq!(own.is_ok(), serde.is_ok(), "{text}");
        if let (Ok(own), Ok(serde)) = (own, serde) {
            assert_eq!(own.text().as_deref(), serde.as_str());
        }
    }
    assert_eq!(Node::parse(r#""\ud83d\u0041""#).unwrap().text().unwrap(), "\u{fffd}A");
    assert_eq!(Node::parse(&"[".repeat(1000)).err(), Some(Unfit::TooIntricate));
}
