//! Makes text that an agent chose harmless to print.

use std::borrow::Cow;

use serde::Serialize;

/// Turns bytes into text. Each byte that is not part of valid UTF-8 becomes `\xNN`.
pub fn text(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.to_owned();
    }
    let mut out = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        out.push_str(chunk.valid());
        out.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    out
}

/// Makes text safe on a terminal, and keeps it on one line.
///
/// Control characters, direction overrides and invisible characters become escapes such as `\n`,
/// `\x1b` and `\u{202e}`. Backslashes are left alone, so applying it twice changes nothing.
pub fn escape_for_terminal(text: &str) -> Cow<'_, str> {
    escape(text, |c, out| match u8::try_from(c) {
        Ok(byte) if byte.is_ascii() => out.extend(byte.escape_ascii().map(char::from)),
        _ => out.extend(c.escape_unicode()),
    })
}

/// One line of JSON, without the newline, with all that [`escape_for_terminal`] escapes written as `\uNNNN`.
///
/// # Panics
///
/// If the value has no JSON form, like a map whose keys are lists. All that a store returns has one.
pub fn json_line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("the value has a JSON form");
    // Compact JSON has such characters only inside strings, where an escape means the same.
    let escaped = escape(&json, |c, out| {
        out.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
    });
    match escaped {
        Cow::Borrowed(_) => json,
        Cow::Owned(escaped) => escaped,
    }
}

fn escape(text: &str, spell: impl Fn(char, &mut String)) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        if is_hidden(c) { spell(c, &mut out) } else { out.push(c) }
    }
    Cow::Owned(out)
}

/// Unicode's categories Cc, Cf, Zl and Zp, and its default-ignorable code points.
fn is_hidden(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    matches!(
        u32::from(c),
        0x80..=0x9f | 0xad | 0x34f | 0x600..=0x605 | 0x61c | 0x6dd | 0x70f | 0x890..=0x891 | 0x8e2
            | 0x115f..=0x1160 | 0x17b4..=0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f
            | 0x2028..=0x202e | 0x2060..=0x206f | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0
            | 0xfff0..=0xfffb | 0x110bd | 0x110cd | 0x13430..=0x1343f | 0x1bca0..=0x1bca3
            | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff
    )
}

#[test]
fn bytes_that_are_not_utf8_are_spelled_out() {
    assert_eq!(text(b"caf\xc3\xa9 \xff\xc3\n"), "café \\xff\\xc3\n");
}

#[test]
fn hidden_characters_are_made_visible() {
    let hostile = "a\x1b[2J\r\n\x7f\u{9b}\u{202e}\u{200b}\u{2028}\u{e0041}é界\\";
    assert_eq!(
        escape_for_terminal(hostile),
        r"a\x1b[2J\r\n\x7f\u{9b}\u{202e}\u{200b}\u{2028}\u{e0041}é界\"
    );
    let json = json_line(&hostile);
    assert_eq!(escape_for_terminal(&json), json);
    assert_eq!(serde_json::from_str::<String>(&json).unwrap(), hostile);
}
