//! Paths as bytes, relative to the workspace, which is itself the empty path.

use std::iter::successors;

/// The folder and the last name. The workspace is `.` in itself.
pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    match path.iter().rposition(|&byte| byte == b'/') {
        Some(slash) => (&path[..slash], &path[slash + 1..]),
        None if path.is_empty() => (b"", b"."),
        None => (b"", path),
    }
}

pub fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() { name.to_vec() } else { [folder, b"/", name].concat() }
}

/// The folders above a path, nearest first, without the workspace.
pub fn ancestors(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    successors(Some(split(path).0), |path| Some(split(path).0)).take_while(|path| !path.is_empty())
}

/// The rest of `path`, if it is `folder` or beneath it.
pub fn beneath<'a>(folder: &[u8], path: &'a [u8]) -> Option<&'a [u8]> {
    match path.strip_prefix(folder)? {
        [b'/', rest @ ..] => Some(rest),
        rest => (rest.is_empty() || folder.is_empty() || folder == b"/").then_some(rest),
    }
}

/// Whether the path stays beneath the folder that it is resolved in.
pub fn is_plain(path: &[u8]) -> bool {
    let plain = |name: &[u8]| !matches!(name, b"" | b"." | b"..");
    path.is_empty() || path.split(|&byte| byte == b'/').all(plain)
}

/// The path as text that is safe on a terminal.
pub fn shown(path: &[u8]) -> String {
    let path = if path.is_empty() { b"." } else { path };
    guard_audit::inert(&guard_audit::text(path)).into_owned()
}

/// Bytes as a JSON string: `%` and whatever is not UTF-8 become `%XX`.
pub mod escaped {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(&chunk.valid().replace('%', "%25"));
            text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
        }
        to.serialize_str(&text)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        let text = String::deserialize(from)?;
        let mut parts = text.split('%');
        let mut bytes = Vec::from(parts.next().unwrap_or_default());
        for part in parts {
            let (hex, rest) = part.split_at_checked(2).ok_or(D::Error::custom("bad escape"))?;
            bytes.push(u8::from_str_radix(hex, 16).map_err(D::Error::custom)?);
            bytes.extend(rest.bytes());
        }
        Ok(bytes)
    }
}
