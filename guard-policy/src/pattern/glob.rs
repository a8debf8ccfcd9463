//! Wildcards over one name or one argument.

use std::ops::RangeInclusive;
use std::str::Chars;

use super::{Root, braces};
use crate::Context;
use crate::error::Flaw;
use crate::variable::unknown_variable;

/// How a pattern names the workspace.
pub const WORKSPACE: &str = "${workspace}";

/// A pattern of `*`, `?`, classes and literal text. Here `/` is a byte like any other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Glob(Vec<Token>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Token {
    /// These bytes. It is never empty, nor next to another `Text`.
    Text(Vec<u8>),
    /// One character, or one byte that is not UTF-8. `?` is the negation of no ranges.
    Class { negated: bool, ranges: Vec<RangeInclusive<char>> },
    /// Any number of characters.
    Star,
    /// A folder's path, which [`Glob::bind`] turns into text.
    Folder(Root),
}

/// One character of a glob, or a `*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atom<'a> {
    Char(char),
    Class { negated: bool, ranges: &'a [RangeInclusive<char>] },
    Star,
}

impl Atom<'_> {
    /// `None` is a byte that is not UTF-8.
    pub fn accepts(&self, c: Option<char>) -> bool {
        match self {
            Self::Char(own) => c == Some(*own),
            Self::Class { negated, ranges } => {
                c.is_some_and(|c| ranges.iter().any(|range| range.contains(&c))) != *negated
            }
            Self::Star => true,
        }
    }

    /// The characters at which what it accepts may change.
    pub fn bounds(&self) -> Vec<u32> {
        // The numbers that UTF-16 reserves are no characters, so nothing starts among them.
        let around = |first: char, last: char| {
            [first.into(), (last..=char::MAX).nth(1).map_or(0, u32::from)]
        };
        match self {
            Self::Char(c) => around(*c, *c).into(),
            Self::Class { ranges, .. } => {
                ranges.iter().flat_map(|range| around(*range.start(), *range.end())).collect()
            }
            Self::Star => Vec::new(),
        }
    }
}

/// Where a piece of literal text must stand in whatever a glob matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Anchor {
    Start,
    End,
    Anywhere,
}

impl Glob {
    /// Parses text whose braces have been expanded.
    pub fn parse(text: &str) -> Result<Self, Flaw> {
        Self::default().followed_by(text)
    }

    /// Parses text into one glob for each alternative of its braces.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, Flaw> {
        braces::expand(text)?.iter().map(|text| Self::parse(text)).collect()
    }

    /// Parses an argument, in which a leading `~` is the home folder.
    pub fn parse_argument(text: &str) -> Result<Self, Flaw> {
        match text.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                Self(vec![Token::Folder(Root::Home)]).followed_by(rest)
            }
            _ => Self::parse(text),
        }
    }

    fn followed_by(mut self, text: &str) -> Result<Self, Flaw> {
        let mut chars = text.chars();
        loop {
            let plain = chars.as_str().bytes().take_while(|it| !b"$*?[\\".contains(it)).count();
            if plain > 0 {
                let (text, rest) = chars.as_str().split_at(plain);
                self.push_text(text.as_bytes());
                chars = rest.chars();
            }
            if let Some(rest) = chars.as_str().strip_prefix(WORKSPACE) {
                self.0.push(Token::Folder(Root::Workspace));
                chars = rest.chars();
                continue;
            }
            match chars.next() {
                None => return Ok(self),
                Some('$') if chars.as_str().starts_with('{') => return Err(unknown_variable()),
                Some('*') if self.0.last() == Some(&Token::Star) => {}
                Some('*') => self.0.push(Token::Star),
                Some('?') => self.0.push(Token::Class { negated: true, ranges: Vec::new() }),
                Some('[') => self.0.push(class(&mut chars)?),
                Some(c) => {
                    let c = unescape(c, &mut chars)?;
                    self.push_text(c.encode_utf8(&mut [0; 4]).as_bytes());
                }
            }
        }
    }

    fn push_text(&mut self, bytes: &[u8]) {
        match self.0.last_mut() {
            Some(Token::Text(text)) => text.extend_from_slice(bytes),
            _ => self.0.push(Token::Text(bytes.to_vec())),
        }
    }

    /// The same glob, with `~` and `${workspace}` replaced by their values as literal text.
    pub fn bind(&self, context: &Context) -> Self {
        let mut bound = Self::default();
        for token in &self.0 {
            match token {
                Token::Text(text) => bound.push_text(text),
                Token::Folder(root) => {
                    let folder = if *root == Root::Home { context.home } else { context.workspace };
                    bound.push_text(folder.components().as_path().as_os_str().as_encoded_bytes());
                }
                other => bound.0.push(other.clone()),
            }
        }
        bound
    }

    /// Whether it holds `~` or `${workspace}`.
    pub fn names_a_folder(&self) -> bool {
        self.0.iter().any(|token| matches!(token, Token::Folder(_)))
    }

    /// Whether it is a bare `*`.
    pub fn matches_everything(&self) -> bool {
        self.0 == [Token::Star]
    }

    /// The only text that it matches, if it has no wildcard.
    pub fn literal(&self) -> Option<&[u8]> {
        match self.0.as_slice() {
            [] => Some(&[]),
            [Token::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// Its characters one by one. It must name no folder.
    pub fn atoms(&self) -> Vec<Atom<'_>> {
        let mut atoms = Vec::new();
        for token in &self.0 {
            match token {
                Token::Text(text) => {
                    atoms.extend(String::from_utf8_lossy(text).chars().map(Atom::Char))
                }
                Token::Class { negated, ranges } => {
                    atoms.push(Atom::Class { negated: *negated, ranges })
                }
                Token::Star => atoms.push(Atom::Star),
                Token::Folder(_) => unreachable!("a folder stands only at the start of a path"),
            }
        }
        atoms
    }

    /// The pieces of text that every match holds.
    pub fn pieces(&self) -> impl Iterator<Item = (Anchor, &[u8])> {
        self.0.iter().enumerate().filter_map(|(index, token)| {
            let Token::Text(text) = token else { return None };
            let anchor = match index {
                0 => Anchor::Start,
                _ if index + 1 == self.0.len() => Anchor::End,
                _ => Anchor::Anywhere,
            };
            Some((anchor, text.as_slice()))
        })
    }

    /// Whether it matches all of `text`.
    ///
    /// Only the latest `*` is ever retried, so the time is at worst the product of the lengths.
    #[inline]
    pub fn matches(&self, text: &[u8]) -> bool {
        match self.0.first() {
            Some(Token::Text(start)) if text.first() != start.first() => false,
            _ => self.matches_tokens(text),
        }
    }

    fn matches_tokens(&self, mut text: &[u8]) -> bool {
        let mut tokens = self.0.as_slice();
        let mut retry = None;
        loop {
            let taken = match tokens {
                [] if text.is_empty() => return true,
                [Token::Star] => return true,
                [Token::Star, Token::Text(end)] => return text.ends_with(end),
                [Token::Star, rest @ ..] => {
                    retry = Some((rest, text));
                    Some(0)
                }
                [Token::Text(start), ..] => text.starts_with(start).then_some(start.len()),
                [Token::Class { negated, ranges }, ..] => first_char(text).and_then(|(c, size)| {
                    Atom::Class { negated: *negated, ranges }.accepts(c).then_some(size)
                }),
                [] | [Token::Folder(_), ..] => None,
            };
            if let Some(size) = taken {
                (tokens, text) = (&tokens[1..], &text[size..]);
                continue;
            }
            let Some((after_star, from)) = retry else { return false };
            let Some((_, size)) = first_char(from) else { return false };
            (tokens, text) = (after_star, &from[size..]);
            retry = Some((tokens, text));
        }
    }
}

/// A pattern for just this path or name. A byte that is not UTF-8 becomes a `?`.
pub fn escape(bytes: &[u8]) -> String {
    let mut pattern = String::new();
    for chunk in bytes.utf8_chunks() {
        let mut chars = chunk.valid().chars().peekable();
        while let Some(c) = chars.next() {
            // White space there would look like a slip.
            if c.is_whitespace() && chars.peek().is_none_or(|next| "/~".contains(*next)) {
                pattern.extend(['[', c, ']']);
                continue;
            }
            pattern.extend("\\*?[]{}$".contains(c).then_some('\\').into_iter().chain([c]));
        }
        pattern.extend(chunk.invalid().iter().map(|_| '?'));
    }
    pattern
}

/// Whether `text` starts as a shell variable does.
pub fn starts_with_variable(text: &str) -> bool {
    text.strip_prefix('$').is_some_and(|name| name.starts_with(|c: char| c.is_ascii_alphabetic()))
}

/// The first character and its size. A byte that is not UTF-8 counts as a nameless character.
fn first_char(text: &[u8]) -> Option<(Option<char>, usize)> {
    if text.first()?.is_ascii() {
        return Some((Some(text[0].into()), 1));
    }
    let c = text[..text.len().min(4)].utf8_chunks().next()?.valid().chars().next();
    Some((c, c.map_or(1, char::len_utf8)))
}

fn unescape(c: char, rest: &mut Chars) -> Result<char, Flaw> {
    if c != '\\' {
        return Ok(c);
    }
    rest.next().ok_or_else(|| {
        Flaw::new("a `\\` has nothing to escape").help("write `\\\\` for the character itself")
    })
}

/// Reads what follows a `[`.
fn class(chars: &mut Chars) -> Result<Token, Flaw> {
    let negated = chars.as_str().starts_with(['!', '^']);
    if negated {
        chars.next();
    }
    let mut ranges = Vec::new();
    loop {
        let first = match chars.next() {
            Some(']') if !ranges.is_empty() => return Ok(Token::Class { negated, ranges }),
            Some('[') if chars.as_str().starts_with(':') => {
                return Err(Flaw::new("named classes such as `[:digit:]` are not understood")
                    .help("list the characters, as in `[0-9]`"));
            }
            Some(c) => unescape(c, chars)?,
            None => {
                return Err(Flaw::new("this `[` is never closed")
                    .help("add the `]`, or write `\\[` for the character itself"));
            }
        };
        let mut ahead = chars.clone();
        let last = match (ahead.next(), ahead.next()) {
            (Some('-'), Some(c)) if c != ']' => {
                *chars = ahead;
                unescape(c, chars)?
            }
            _ => first,
        };
        if last < first {
            return Err(Flaw::new(format!("the range `{first}-{last}` is empty"))
                .help(format!("write `{last}-{first}`")));
        }
        ranges.push(first..=last);
    }
}
