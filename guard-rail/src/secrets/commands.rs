//! Passwords that their place in a command marks.
//!
//! A command is a line of a script, or arguments that are parted by zeros. An argument with a blank
//! in it may be a script, and is read as such.

use std::ops::Range;

use super::alphabet::WORD;
use super::chosen::{self, Place};
use super::reader::Reader;
use crate::{Detector, Finding};

const KIND: &str = "generic-password";
/// How the name of a flag or a variable ends whose value is a secret, with `_` for `-`.
const NAMES: &str = "password passwd passphrase _pass storepass keypass _passin _passout _pwd \
    secret token api_key apikey secret_key access_key";
const SEPARATORS: &[u8] = b"\0 \t\r\n;&|()";
const LONGEST: usize = 4096;
/// How much of a command in a text is read.
const COMMAND_BYTES: usize = 2048;

/// How a program takes a password.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Takes {
    /// In the flag's own word alone.
    Joined,
    /// There or in the next word.
    Either,
    /// Likewise, after a user's name and this character.
    Login(u8),
}

struct Program {
    names: &'static str,
    letter: u8,
    takes: Takes,
}

const PROGRAMS: [Program; 7] = [
    Program { names: "curl", letter: b'u', takes: Takes::Login(b':') },
    Program { names: "smbclient", letter: b'U', takes: Takes::Login(b'%') },
    Program {
        names: "mysql mysqldump mysqladmin mariadb mariadb-dump",
        letter: b'p',
        takes: Takes::Joined,
    },
    Program {
        names: "sshpass login mongo mongosh mongodump mongorestore mongoexport mongoimport psexec",
        letter: b'p',
        takes: Takes::Either,
    },
    Program { names: "redis-cli", letter: b'a', takes: Takes::Either },
    Program { names: "sqlcmd", letter: b'P', takes: Takes::Either },
    Program { names: "ldapsearch ldapadd ldapmodify", letter: b'w', takes: Takes::Either },
];
/// Each of the programs' names starts with one of these.
pub const MARKS: &[&str] = &[
    "curl",
    "smbclient",
    "mysql",
    "mariadb",
    "sshpass",
    "login",
    "mongo",
    "psexec",
    "redis-cli",
    "sqlcmd",
    "ldap",
];

fn program(word: &[u8]) -> Option<&'static Program> {
    let name = word.rsplit(|byte| *byte == b'/').next()?;
    let name = name.strip_suffix(b".exe").unwrap_or(name);
    PROGRAMS.iter().find(|it| it.names.split(' ').any(|it| it.as_bytes() == name))
}

/// Finds all that a command line marks as a password, however plain it looks. It is for a text
/// that is known to be a command, where [`Secrets`](crate::Secrets) would pass over an example.
pub struct CommandPasswords;

impl Detector for CommandPasswords {
    fn find(&self, text: &[u8], starts: Range<usize>, found: &mut Vec<Finding>) -> usize {
        // A text with neither a flag nor a setting, such as a path, need not be cut into words.
        let part = &text[starts.clone()];
        let is_mark = |at: usize| part[at] == b'=' || at == 0 || SEPARATORS.contains(&part[at - 1]);
        if memchr::memchr2_iter(b'=', b'-', part).any(is_mark) {
            passwords(text, starts.clone(), |span, _| found.push(Finding::new(KIND, span)));
        }
        starts.end
    }
}

/// After the start of a program's name, in any text.
pub fn after_program(reader: &mut Reader, start: usize, found: &mut Vec<Finding>) {
    let text = reader.text;
    if start > 0 && WORD.has(text[start - 1]) && !text[..start].ends_with(b"\\n") {
        return;
    }
    reader.take(8, |byte| WORD.has(byte));
    reader.eat(&[".exe"]);
    if !reader.sees(" ") || program(&text[start..reader.at]).is_none() {
        return;
    }
    let mut plain_words = 0;
    while plain_words < 3 && reader.at < start + COMMAND_BYTES {
        reader.blanks();
        if reader.eat(&["\\\n", "\\\r\n"]) {
            continue;
        }
        let word = reader.take(COMMAND_BYTES, |byte| byte > b' ');
        let word = &text[word];
        if word.is_empty() || matches!(word, b"|" | b"&&" | b"||" | b";") || program(word).is_some()
        {
            break;
        }
        // Several in a row are a sentence.
        plain_words = if word.iter().all(u8::is_ascii_alphabetic) { plain_words + 1 } else { 0 };
    }
    passwords(&text[..reader.at], start..reader.at, |span, takes| {
        let span = without_user(text, span, takes).filter(|it| is_password(&text[it.clone()]));
        found.extend(span.map(|it| Finding::new(KIND, it)));
    });
}

/// The secret half of a login. With no password after it, the user's name is often a key.
fn without_user(text: &[u8], span: Range<usize>, takes: Takes) -> Option<Range<usize>> {
    let Takes::Login(mark) = takes else { return Some(span) };
    let split = span.start + memchr::memchr(mark, &text[span.clone()])? + 1;
    Some(if split == span.end { span.start..split - 1 } else { split..span.end })
}

fn is_password(value: &[u8]) -> bool {
    chosen::is_password(value, Place::Setting)
}

/// After `--from-literal`, with which a Kubernetes secret is made.
pub fn after_literal(reader: &mut Reader, start: usize) -> Option<Finding> {
    let text = reader.text;
    let before = &text[start.saturating_sub(COMMAND_BYTES / 4)..start];
    let last = |word: &[u8]| memchr::memmem::rfind(before, word);
    (last(b"secret") > last(b"configmap") && reader.eat(&["=", " "])).then_some(())?;
    reader.quote();
    let name = reader.take(64, |byte| WORD.with(b".").has(byte));
    reader.eat(&["="]).then_some(())?;
    reader.quote();
    let span = reader.take(256, |byte| byte > b' ' && !b"\"'`\\".contains(&byte));
    // A secret also holds settings, which are plain words and names.
    let is_word = text[span.clone()].iter().all(|it| it.is_ascii_lowercase() || b"-.".contains(it));
    let name = text[name].to_ascii_lowercase();
    let is_setting =
        name.windows(4).any(|it| [b"user", b"host", b"regi"].iter().any(|own| it == *own));
    (!is_word && !is_setting && is_password(&text[span.clone()])).then(|| Finding::new(KIND, span))
}

fn passwords(text: &[u8], starts: Range<usize>, mut visit: impl FnMut(Range<usize>, Takes)) {
    let (mut at, mut done, mut running) = (starts.start, 0, None);
    for word in text[starts].split(|byte| SEPARATORS.contains(byte)) {
        let start = at;
        at += word.len() + 1;
        running = program(word).or(running);
        let Some((offset, takes)) = value_offset(word, running).filter(|_| start >= done) else {
            continue;
        };
        let is_own_argument = word[0] == b'-' && (start == 0 || text[start - 1] == 0);
        let Some(span) = value(text, start + offset, offset == word.len(), is_own_argument) else {
            continue;
        };
        done = span.end;
        visit(span, takes);
    }
}

/// Where in a word a password starts. At its end, that means the next word.
fn value_offset(word: &[u8], running: Option<&Program>) -> Option<(usize, Takes)> {
    let is_flag = word.first()? == &b'-';
    let named = |name: &[u8]| {
        let plain = |byte: &u8| if *byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
        let has = |end: &str| {
            name.len() >= end.len()
                && name[name.len() - end.len()..].iter().map(plain).eq(end.bytes())
        };
        match running.map(|it| it.takes) {
            Some(takes @ Takes::Login(_)) if matches!(name, b"--user" | b"--proxy-user") => {
                Some(takes)
            }
            _ if name.starts_with(b"--no-") || name.starts_with(b"--ask-") => None,
            _ => NAMES.split_whitespace().any(has).then_some(Takes::Either),
        }
    };
    let mut signs = memchr::memchr_iter(b'=', word);
    if let Some(it) = signs.find_map(|sign| Some((sign + 1, named(&word[..sign])?))) {
        return Some(it).filter(|it| it.0 < word.len());
    }
    if let Some(takes) = named(word).filter(|_| is_flag) {
        return Some((word.len(), takes));
    }
    let &Program { letter, takes, .. } = running?;
    match word {
        [b'-', first, _, ..] if *first == letter => Some((2, takes)),
        [b'-', bundle @ ..]
            if takes != Takes::Joined
                && bundle.last() == Some(&letter)
                && bundle.len() <= 4
                && bundle[0] != b'-' =>
        {
            Some((word.len(), takes))
        }
        _ => None,
    }
}

fn value(
    text: &[u8],
    mut start: usize,
    is_next: bool,
    is_own_argument: bool,
) -> Option<Range<usize>> {
    let is_whole = is_own_argument && (!is_next || text.get(start) == Some(&0));
    if is_next {
        let gap: &[u8] = if is_whole { b"\0" } else { b" \t\\\n" };
        start += text[start..].iter().take(16).take_while(|byte| gap.contains(byte)).count();
    }
    let (start, ends): (_, &[u8]) = match &text[start..] {
        rest if rest.starts_with(b"[redacted:") || (is_next && rest.starts_with(b"--")) => {
            return None;
        }
        _ if is_whole => (start, b"\0"),
        [b'$', ..] => return None,
        [b'"', ..] => (start + 1, b"\0\"$"),
        [b'\'', ..] => (start + 1, b"\0'"),
        _ => (start, b"\0 \t\r\n;&|)\"'`"),
    };
    let length = text[start..].iter().take(LONGEST).take_while(|byte| !ends.contains(byte)).count();
    (length >= 4 && !text[start..].starts_with(b"[redacted:")).then_some(start..start + length)
}
