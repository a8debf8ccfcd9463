//! Words: quotes, escapes and expansions.

use super::{BREAKS, Parser, parse};
use crate::syntax::{Expansion, Node, Part, Word, name_length};
use crate::{Error, Result};

const OPERATORS: [&str; 14] =
    [":-", ":=", ":?", ":+", "-", "=", "?", "+", "##", "#", "%%", "%", "//", "/"];
const SPECIAL: [char; 7] = ['@', '*', '#', '?', '$', '!', '-'];

/// What text is inside of.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Word,
    Quotes,
    /// A here-document, or arithmetic.
    Document,
    /// `${...}`, with whether single quotes are plain text there.
    Braces(bool),
}

impl Parser<'_> {
    pub(super) fn word(&mut self) -> Result<Option<Word>> {
        self.blanks();
        Ok(Some(self.parts(Within::Word)?).filter(|word| !word.is_empty()))
    }

    pub(super) fn needed_word(&mut self) -> Result<Word> {
        self.word()?.ok_or(Error::Syntax("a word"))
    }

    /// Text in which only `$`, backquotes and backslashes are special.
    pub(super) fn expanded(&self, text: &str) -> Result<Word> {
        Parser::new(text, self.depth).nested(|it| it.parts(Within::Document))
    }

    fn parts(&mut self, within: Within) -> Result<Word> {
        let is_quoted = !matches!(within, Within::Word | Within::Braces(false));
        let mut word = Word::new();
        while let Some(next) = self.rest.chars().next() {
            if within == Within::Word && self.bracketed(&mut word)? {
                continue;
            }
            match (within, next) {
                (Within::Quotes, '"') | (Within::Braces(_), '}') => break,
                (Within::Word, _) if BREAKS.contains(&next) => break,
                _ => self.take(next.len_utf8()),
            };
            match next {
                '\\' => match self.rest.chars().next() {
                    Some('\n') => drop(self.take(1)),
                    Some(it) if is_escapable(it, within) => {
                        push(&mut word, self.take(it.len_utf8()), true)
                    }
                    _ => push(&mut word, "\\", true),
                },
                '\'' if !is_quoted => {
                    let text = self.take(self.rest.find('\'').ok_or(Error::Syntax("'"))?);
                    push(&mut word, text, true);
                    self.take(1);
                }
                '"' if within != Within::Document => {
                    let inner = self.nested(|it| it.parts(Within::Quotes))?;
                    self.expect("\"")?;
                    if inner.is_empty() {
                        push(&mut word, "", true);
                    }
                    word.extend(inner);
                }
                '`' => {
                    let command = self.backquoted(within == Within::Quotes)?;
                    word.push(Part::Expansion(Expansion::Output(command), is_quoted));
                }
                '$' if !is_quoted && self.rest.starts_with('"') => {}
                '$' if !is_quoted && self.eat("'") => {
                    let text = unescape(&self.until('\'').ok_or(Error::Syntax("'"))?);
                    push(&mut word, text.split('\0').next().unwrap_or_default(), true);
                }
                '$' => match self.nested(|it| it.expansion(is_quoted))? {
                    Some(expansion) => word.push(Part::Expansion(expansion, is_quoted)),
                    None => push(&mut word, "$", true),
                },
                _ => push(&mut word, next.encode_utf8(&mut [0; 4]), is_quoted),
            }
        }
        Ok(word)
    }

    /// Adds what parentheses hold where they do not end a word, and says whether there were any.
    fn bracketed(&mut self, word: &mut Word) -> Result<bool> {
        if self.eat_any(&["<(", ">("]).is_some() {
            word.push(Part::Expansion(Expansion::Pipe(self.substitution()?), true));
            return Ok(true);
        }
        let Some(Part::Bare(text)) = word.last_mut() else { return Ok(false) };
        let is_array = text.ends_with('=');
        if !(is_array || text.ends_with(['?', '*', '+', '@', '!'])) || !self.eat("(") {
            return Ok(false);
        }
        let words = self.nested(|this| {
            let mut words = Vec::new();
            loop {
                this.lines()?;
                match this.word()? {
                    Some(word) => words.push(word),
                    None if !is_array && this.eat("|") => {}
                    None => return this.expect(")").map(|()| words),
                }
            }
        })?;
        if is_array {
            word.push(Part::Array(words));
        } else {
            // An extended pattern is taken to match as much as it could.
            text.pop();
            text.push('*');
            word.extend(words.into_iter().flatten().filter(|it| matches!(it, Part::Expansion(..))));
        }
        Ok(true)
    }

    /// The commands after `$(`. A here-document that was begun before them starts after them.
    fn substitution(&mut self) -> Result<Node> {
        let outer = (std::mem::take(&mut self.pending), self.in_substitution);
        self.in_substitution = true;
        let commands = self.list_until(")")?;
        let inner = std::mem::take(&mut self.pending);
        (self.pending, self.in_substitution) = outer;
        self.pending.extend(inner);
        Ok(commands)
    }

    /// The text before the next `end` that is not escaped, with its escapes.
    fn until(&mut self, end: char) -> Option<String> {
        let mut is_escaped = false;
        let length = self.rest.find(|it| {
            let is_end = it == end && !is_escaped;
            is_escaped = it == '\\' && !is_escaped;
            is_end
        })?;
        Some(self.take(length + 1)[..length].into())
    }

    fn backquoted(&mut self, in_quotes: bool) -> Result<Node> {
        let written = self.until('`').ok_or(Error::Syntax("`"))?;
        let (mut text, mut all) = (String::new(), written.chars().peekable());
        while let Some(next) = all.next() {
            let is_plain =
                |it: &char| next == '\\' && ("$`\\".contains(*it) || (in_quotes && *it == '"'));
            text.push(all.next_if(is_plain).unwrap_or(next));
        }
        parse(&text, self.depth + 1)
    }

    /// What follows a `$`.
    fn expansion(&mut self, is_quoted: bool) -> Result<Option<Expansion>> {
        Ok(Some(if let Some(sum) = self.arithmetic()? {
            Expansion::Number(sum)
        } else if self.eat("(") {
            Expansion::Output(self.substitution()?)
        } else if self.eat("[") {
            let sum = self.until(']').ok_or(Error::Syntax("]"))?;
            Expansion::Number(self.expanded(&sum)?)
        } else if self.eat("{") {
            self.braced(is_quoted)?
        } else {
            let is_short =
                self.rest.starts_with(|it: char| it.is_ascii_digit() || SPECIAL.contains(&it));
            match self.take(name_length(self.rest).max(is_short.into())) {
                "" => return Ok(None),
                name => Expansion::Variable(name.into(), "", Word::new()),
            }
        }))
    }

    fn braced(&mut self, is_quoted: bool) -> Result<Expansion> {
        if self.rest.starts_with([' ', '\t', '\n', '|']) {
            self.eat("|");
            return Ok(Expansion::Output(self.list_until("}")?));
        }
        let is_length = self.rest.starts_with('#');
        let digits = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let is_list = self.rest.starts_with(['@', '*']);
        let mut name = self.take(name_length(self.rest).max(digits).max(is_list.into())).to_owned();
        let index = self
            .rest
            .strip_prefix('[')
            .map(|it| it.trim_start_matches(|it| "@*0123456789".contains(it)));
        if let Some(after) = index.and_then(|it| it.strip_prefix(']')) {
            name += self.take(self.rest.len() - after.len());
        }
        let operator = self.eat_any(&OPERATORS).unwrap_or_default();
        let is_default = operator.ends_with(['-', '=', '?', '+']);
        let word = self.parts(Within::Braces(is_quoted && is_default))?;
        self.expect("}")?;
        Ok(if is_length {
            Expansion::Number(word)
        } else if name.is_empty() || (operator.is_empty() && !word.is_empty()) {
            Expansion::Other(word)
        } else {
            Expansion::Variable(name, operator, word)
        })
    }

    /// `((...))`, unless its parentheses close one by one, as those of subshells do.
    pub(super) fn arithmetic(&mut self) -> Result<Option<Word>> {
        let Some(inside) = self.rest.strip_prefix("((") else { return Ok(None) };
        let (mut open, mut quote, mut is_escaped) = (1, None, false);
        let length = inside.find(|next| {
            match (next, quote) {
                _ if std::mem::take(&mut is_escaped) => {}
                ('\\', None | Some('"')) => is_escaped = true,
                ('\'' | '"', None) => quote = Some(next),
                (_, Some(_)) => quote = quote.filter(|it| *it != next),
                ('(', _) => open += 1,
                (')', _) => open -= 1,
                _ => {}
            }
            open == 0
        });
        let length = length.ok_or(Error::Syntax("))"))?;
        let Some(rest) = inside[length..].strip_prefix("))") else { return Ok(None) };
        self.rest = rest;
        self.expanded(&inside[..length]).map(Some)
    }
}

fn is_escapable(next: char, within: Within) -> bool {
    match within {
        Within::Word | Within::Braces(false) => true,
        Within::Braces(true) => "$`\\\"}'".contains(next),
        Within::Quotes => "$`\\\"".contains(next),
        Within::Document => "$`\\".contains(next),
    }
}

fn push(word: &mut Word, text: &str, is_quoted: bool) {
    match (word.last_mut(), is_quoted) {
        (Some(Part::Bare(last)), false) | (Some(Part::Quoted(last)), true) => *last += text,
        (_, false) => word.push(Part::Bare(text.into())),
        (_, true) => word.push(Part::Quoted(text.into())),
    }
}

/// Reads the escapes of `$'...'`, which are also those of `printf`.
pub fn unescape(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        bytes.extend(before.bytes());
        let first = after.chars().next().unwrap_or('\\');
        let (start, most, radix) = match first {
            'x' => (1, 2, 16),
            'u' => (1, 4, 16),
            'U' => (1, 8, 16),
            _ => (0, 3, 8),
        };
        let end =
            start + after[start..].chars().take(most).take_while(|it| it.is_digit(radix)).count();
        let named = "abefnrtv\\'\"?".find(first).map(|at| b"\x07\x08\x1b\x0c\n\r\t\x0b\\'\"?"[at]);
        rest = &after[end..];
        match (u32::from_str_radix(&after[start..end], radix), named) {
            (Ok(number), _) if most <= 3 => bytes.push(number as u8),
            (Ok(number), _) => {
                bytes.extend(char::from_u32(number).unwrap_or('?').to_string().bytes())
            }
            (_, Some(byte)) => {
                bytes.push(byte);
                rest = after.get(1..).unwrap_or_default();
            }
            _ => {
                bytes.push(b'\\');
                rest = after;
            }
        }
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}
