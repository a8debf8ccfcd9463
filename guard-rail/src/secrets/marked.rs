//! Secrets that are known by what comes before them. Each function starts after its mark.

use std::ops::Range;

use super::alphabet::{BASE64, TOKEN};
use super::reader::Reader;
use super::{encodings, looks};
use crate::Finding;

/// The longest private key, with whatever stands between its lines.
pub const KEY_BYTES: usize = 24 << 10;
/// What is written in a URL to show where the password goes.
const NO_PASSWORDS: [&str; 12] = [
    "password",
    "pass",
    "passwd",
    "pwd",
    "pw",
    "secret",
    "token",
    "mypassword",
    "yourpassword",
    "x-oauth-basic",
    "bar",
    "port",
];

/// After `://`.
pub fn url_password(reader: &mut Reader) -> Option<Finding> {
    let is_in_login = |byte: u8| byte.is_ascii_graphic() && !b"/\"'`\\<>".contains(&byte);
    let user = reader.take(256, |byte| is_in_login(byte) && !b":?#,[".contains(&byte));
    reader.eat(&[":"]).then_some(())?;
    let rest = reader.take(512, is_in_login);
    let span = rest.start..rest.start + memchr::memrchr(b'@', &reader.text[rest.clone()])?;
    let password = &reader.text[span.clone()];
    let last_word = password.rsplit(|byte| b"_-".contains(byte)).next()?;
    let is_named =
        |it: &&str| [password, last_word].iter().any(|own| own.eq_ignore_ascii_case(it.as_bytes()));
    let after_port = password.iter().find(|byte| !byte.is_ascii_digit());
    let is_port =
        password.first()?.is_ascii_digit() && after_port.is_some_and(|it| b"?#,".contains(it));
    let is_password = password.len() >= 4
        && span.end + 1 < rest.end
        && !is_port
        && *password != reader.text[user]
        && password.iter().any(u8::is_ascii_alphanumeric)
        && !NO_PASSWORDS.iter().any(is_named)
        && !password.iter().all(|byte| byte.eq_ignore_ascii_case(&b'x'))
        && !looks::is_template(password)
        && !looks::is_placeholder(password);
    is_password.then(|| Finding::new("generic-url-password", span))
}

fn credentials(reader: &mut Reader) -> Option<Range<usize>> {
    reader.blanks();
    let span = reader.take(8 << 10, |byte| TOKEN.has(byte));
    let last = reader.text[span.clone()].iter().rposition(|byte| *byte != b'.')?;
    Some(span.start..span.start + last + 1)
}

/// After `Bearer `.
pub fn bearer(reader: &mut Reader) -> Option<Finding> {
    let span = credentials(reader)?;
    let token = &reader.text[span.clone()];
    (token.len() >= 16 && looks::is_real(token)).then(|| Finding::new("generic-bearer-token", span))
}

/// After `Basic `.
pub fn basic(reader: &mut Reader) -> Option<Finding> {
    let span = credentials(reader).filter(|span| span.len() >= 12 && span.len() % 4 == 0)?;
    let digits = reader.text[span.clone()].split(|byte| *byte == b'=').next()?;
    let bytes = (0..digits.len() * 3 / 4).map(|index| encodings::BASE64.byte(digits, index));
    let login = String::from_utf8(bytes.collect::<Option<_>>()?).ok()?;
    let password = login.split_once(':').filter(|_| !login.contains(char::is_control))?.1;
    (!NO_PASSWORDS.contains(&password)).then(|| Finding::new("generic-basic-login", span))
}

fn label(reader: &mut Reader) -> Range<usize> {
    let label = reader.take(48, |it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == b' ');
    reader.take(5, |byte| byte == b'-');
    label
}

/// After `-----BEGIN`.
pub fn armoured_key(reader: &mut Reader, start: usize) -> Option<Finding> {
    let label = label(reader);
    memchr::memmem::find(&reader.text[label], b"PRIVATE KEY")?;
    key_lines(reader, start)
}

/// The lines of a key. They may be quoted, escaped or numbered, and may stop before its end.
pub fn key_lines(reader: &mut Reader, start: usize) -> Option<Finding> {
    let (mut end, mut patience) = (None, reader.at + 256);
    while reader.at < patience.min(start + KEY_BYTES)
        && !reader.sees("-----BEGIN")
        && !reader.sees("Private-Lines")
    {
        if reader.eat(&["-----END"]) {
            label(reader);
            end = end.and(Some(reader.at));
            break;
        }
        let line = reader.take(start + KEY_BYTES - reader.at, |it| BASE64.has(it) || it == b'=');
        let text = &reader.text[line.clone()];
        // Keys have long runs of zeros, which placeholders would be known by.
        if text.len() >= 32
            && looks::oddness(text) >= 30
            && !text.starts_with(b"xxxx")
            && !text.starts_with(b"XXXX")
        {
            (end, patience) = (Some(line.end), line.end + 128);
        } else if line.is_empty() && reader.take(1, |_| true).is_empty() {
            break;
        }
    }
    Some(Finding::new("private-key", start..end?))
}
