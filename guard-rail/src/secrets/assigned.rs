//! Random values that are given to a secret's name, in code, settings, commands or prose.

use std::ops::Range;

use super::alphabet::{TOKEN, WORD};
use super::looks;
use super::reader::Reader;
use super::tokens::TOKENS;
use crate::Finding;

const NAME_BYTES: usize = 64;
const MAX_OPERATORS: usize = 5;
const VALUE_BYTES: usize = 1024;

/// A name with a word that ends so is a secret's.
const SECRETS: [&str; 8] =
    ["password", "passwd", "passphrase", "secret", "credential", "credentials", "apikey", "pwd"];
/// So is one with such a word before `key` or `token`.
const QUALIFIERS: [&str; 20] = [
    "api",
    "access",
    "account",
    "admin",
    "app",
    "application",
    "auth",
    "bearer",
    "bot",
    "client",
    "encryption",
    "license",
    "master",
    "oauth",
    "private",
    "refresh",
    "secret",
    "service",
    "session",
    "signing",
];
/// A name with such a word is about something else.
const HARMLESS: [&str; 23] = [
    "pubkey",
    "public",
    "pub",
    "publishable",
    "site",
    "hash",
    "hashed",
    "sha",
    "md",
    "digest",
    "checksum",
    "fingerprint",
    "etag",
    "cache",
    "id",
    "idempotency",
    "page",
    "continuation",
    "gpg",
    "path",
    "file",
    "url",
    "name",
];

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    /// Such as a bare `key`, which maps have too.
    Weak,
    Strong,
}

/// The lower-case words of a name in any style.
fn words(name: &[u8]) -> Vec<String> {
    let is_same_word = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    };
    let words = name.chunk_by(is_same_word).filter(|word| word[0].is_ascii_alphabetic());
    words.map(|word| String::from_utf8_lossy(word).to_lowercase()).collect()
}

fn sign(name: &[u8], words: &[String]) -> Option<Sign> {
    let is_variable = words.len() > 1 && !name.iter().any(u8::is_ascii_lowercase);
    let of_word = |(index, word): (usize, &String)| {
        if word == "pass" || SECRETS.iter().any(|it| word.ends_with(it)) {
            return Some(Sign::Strong);
        }
        let start = ["key", "token", "auth"].iter().find_map(|it| word.strip_suffix(it))?;
        let before = if start.is_empty() && index > 0 { &words[index - 1] } else { start };
        let is_strong = QUALIFIERS.contains(&before) || (is_variable && index + 1 == words.len());
        Some(if is_strong { Sign::Strong } else { Sign::Weak })
    };
    let (index, sign) = words
        .iter()
        .enumerate()
        .filter_map(|it| Some((it.0, of_word(it)?)))
        .max_by_key(|it| it.1)?;
    // `cache_password` is one, while `cache_key` and `password_hash` are not.
    let is_password = SECRETS.iter().any(|it| words[index].ends_with(it));
    let telling = &words[if is_password { index } else { index.saturating_sub(1) }..];
    (!telling.iter().any(|word| HARMLESS.contains(&&**word))).then_some(sign)
}

/// The kind of secret that a value is, given its name.
pub fn kind(name: &[u8], value: &[u8]) -> Option<&'static str> {
    if !(10..=VALUE_BYTES).contains(&value.len()) || !value.iter().all(u8::is_ascii_graphic) {
        return None;
    }
    let words = words(name);
    let sign = if name.is_ascii() { sign(name, &words)? } else { Sign::Strong };
    TOKENS.by_name(&words, value).or_else(|| is_random(value, sign).then_some("generic-secret"))
}

fn is_random(value: &[u8], sign: Sign) -> bool {
    let has = |test: fn(&u8) -> bool| value.iter().any(test);
    let digits = value.strip_prefix(b"0x").or(value.strip_prefix(b"-0x")).unwrap_or(value);
    let is_random = match sign {
        _ if digits.iter().all(u8::is_ascii_hexdigit) => {
            sign == Sign::Strong && digits.len() >= 20 && digits.iter().any(u8::is_ascii_alphabetic)
        }
        Sign::Strong => {
            has(u8::is_ascii_alphabetic)
                && looks::oddness(value) >= if value.len() < 16 { 50 } else { 37 }
        }
        Sign::Weak => {
            value.len() >= 20
                && value.iter().all(|byte| TOKEN.has(*byte))
                && has(u8::is_ascii_lowercase)
                && has(u8::is_ascii_uppercase)
                && looks::oddness(value) >= 45
        }
    };
    is_random
        && !looks::is_uuid(value)
        && !looks::is_template(value)
        && !looks::is_placeholder(value)
        && !value.starts_with(b"\\")
        && !is_hash(value)
}

/// Such as `sha256:…`, or a password's as `crypt` writes it.
fn is_hash(value: &[u8]) -> bool {
    let starts = [
        "sha1-", "sha256", "sha384", "sha512", "pbkdf2", "$2a$", "$2b$", "$2y$", "$1$", "$5$",
        "$6$", "$y$", "$argon2",
    ];
    starts.iter().any(|start| value.starts_with(start.as_bytes()))
}

/// The reader is after a word such as `key` that starts at `start`, somewhere in a name.
pub fn after_word(reader: &mut Reader, start: usize) -> Option<Finding> {
    let text = reader.text;
    if text[start].is_ascii() {
        reader.take(NAME_BYTES / 2, |byte| WORD.has(byte));
    }
    let end = reader.at;
    let is_spoken = !separator(reader)?;
    let start = start - WORD.trailing(&text[..start], NAME_BYTES);
    // As settings are written, and code is not: first on its line, or in capitals.
    let before = &text[start.saturating_sub(NAME_BYTES)..start];
    let is_variable = !text[start..end].iter().any(u8::is_ascii_lowercase)
        || before.iter().rev().find(|it| !b" \t-".contains(it)).is_none_or(|it| *it == b'\n')
            && text[end..reader.at] != *b" = ";
    let span = value(reader, before.last().is_some_and(|it| b"?&".contains(it)), is_variable)?;
    let (name, value) = (&text[start..end], &text[span.clone()]);
    let kind = kind(name, value)?;
    // A word that merely follows `password` or `key` must leave less doubt.
    let is_sure = !is_spoken
        || name.starts_with(b"--")
        || (value.len() >= 12
            && looks::oddness(value) >= 50
            && value.iter().any(u8::is_ascii_digit)
            && !value.iter().all(u8::is_ascii_hexdigit)
            && sign(name, &words(name)) == Some(Sign::Strong));
    is_sure.then(|| Finding::new(kind, span))
}

/// Passes what is between a name and its value. Returns whether that is more than blanks.
fn separator(reader: &mut Reader) -> Option<bool> {
    let is_quoted = reader.quote().is_some();
    reader.eat(&["]", "**"]);
    let blanks = reader.blanks();
    let operators = [":=", "=>", "==", "=", ":", ">", "：", "是：", "是:", "是", "为：", "为"];
    let is_operator = !reader.sees("::") && reader.eat(&operators);
    if !is_operator {
        reader.eat(&["is "]);
        return (blanks > 0 && !is_quoted).then_some(false);
    }
    reader.eat(&["**"]);
    reader.blanks();
    if reader.eat(&["str ", "string ", "String ", "&str ", "&'static str ", "bytes "]) {
        reader.eat(&["="]);
        reader.blanks();
    }
    Some(true)
}

fn value(reader: &mut Reader, is_in_query: bool, is_variable: bool) -> Option<Range<usize>> {
    if reader.sees("b\"") || reader.sees("b'") || reader.sees("r\"") || reader.sees("r'") {
        reader.at += 1;
    }
    if let Some((quote, escapes)) = reader.quote() {
        let start = reader.at;
        loop {
            reader.take((start + VALUE_BYTES).saturating_sub(reader.at), |it| {
                it != quote && it.is_ascii_graphic()
            });
            let slashes =
                reader.text[start..reader.at].iter().rev().take_while(|it| **it == b'\\').count();
            reader.peek().filter(|byte| *byte == quote && reader.at <= start + VALUE_BYTES)?;
            if escapes > 0 || slashes % 2 == 0 {
                return Some(start..reader.at - slashes.min(escapes));
            }
            reader.at += 1;
        }
    }
    let ends: &[u8] = if is_in_query { b"\"'`\\,;<>&#" } else { b"\"'`\\,;<>" };
    // With a limit on operators, no byte is read for more than a few names.
    let mut operators = 0;
    let span = reader.take(VALUE_BYTES + 1, |it| {
        operators += usize::from(it == b'=' || it == b':');
        it.is_ascii_graphic() && !ends.contains(&it) && operators <= MAX_OPERATORS
    });
    (operators <= MAX_OPERATORS).then_some(())?;
    let text = &reader.text[span.clone()];
    let length = text.iter().rposition(|byte| !b".)]}:".contains(byte))? + 1;
    let name = WORD.with(b".:*&!$@").leading(text, usize::MAX);
    let is_call = matches!(text.get(name), Some(b'(' | b'[' | b'{'))
        && (length < text.len() || looks::oddness(&text[..name]) < 50 && name > 2 || name == 0);
    let operators: [&[u8]; 8] = [b"::", b"||", b"&&", b"==", b"?.", b"??", b"?!", b"=["];
    let has_operator =
        |it: &&[u8]| memchr::memmem::find(text, it).is_some_and(|at| at + 2 < length);
    // Minified code is as odd as a password.
    let is_code = !is_variable
        && (operators.iter().any(has_operator)
            || text[..length].iter().any(|it| b"(){}[]?".contains(it)));
    (!is_call && !is_code).then_some(span.start..span.start + length)
}
