//! The secrets that a run has moved within their files, by editing around their placeholders.
//!
//! Under a harmless name, a secret would reach the next run as it is. Beside another host, it would
//! be sent there. So each is listed, by its digest, in a file that no run can reach.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use guard_host::secrets::Found;
use guard_host::user_state;

use super::files::stands_alone;

const FILE: &str = "moved-secrets";

/// A value's length, the sum of its bytes, its digest, and the names and hosts that a run gave it.
type Line = (usize, u8, String, BTreeSet<String>);

pub struct Moved<'a> {
    home: &'a Path,
    lines: Vec<Line>,
    saved: usize,
}

/// What a run has given one secret.
pub struct Barred(BTreeSet<String>);

impl Barred {
    pub fn restrict(&self, found: &mut Found) {
        found.bindings.retain(|it| !self.0.contains(&it.to_string()));
        if self.0.contains(&found.name) {
            found.name += " (renamed by a run)";
        }
    }
}

fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex().to_string()
}

impl<'a> Moved<'a> {
    pub fn load(home: &'a Path) -> io::Result<Self> {
        let text = match user_state::state(home).map(|it| fs::read(it.join(FILE))) {
            Ok(Ok(text)) => text,
            Ok(Err(error)) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => Vec::new(),
        };
        // A line that was cut short was never acted on.
        let lines = Vec::from_iter(
            text.split(|it| *it == b'\n').filter_map(|it| serde_json::from_slice(it).ok()),
        );
        Ok(Self { home, saved: lines.len(), lines })
    }

    /// In the order of their places.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, Barred)> {
        let (bytes, mut found) = (text.as_bytes(), Vec::new());
        for (length, wanted) in BTreeSet::from_iter(self.lines.iter().map(|it| (it.0, it.1))) {
            let mut rolling = sum(&bytes[..length.saturating_sub(1).min(bytes.len())]);
            for (start, window) in bytes.windows(length.max(1)).enumerate() {
                rolling = rolling.wrapping_add(window[window.len() - 1]);
                let span = start..start + length;
                if rolling == wanted
                    && text.get(span.clone()).is_some()
                    && stands_alone(text, &span)
                {
                    let digest = digest(window);
                    let mut own = self.lines.iter().filter(|it| it.2 == digest).peekable();
                    if own.peek().is_some() {
                        found.push((span, Barred(own.flat_map(|it| it.3.clone()).collect())));
                    }
                }
                rolling = rolling.wrapping_sub(window[0]);
            }
        }
        found.sort_by_key(|it| it.0.start);
        found
    }

    pub fn add(&mut self, real: &str, barred: Vec<String>) {
        let line = (
            real.len(),
            sum(real.as_bytes()),
            digest(real.as_bytes()),
            barred.into_iter().collect(),
        );
        if !self.lines.contains(&line) {
            self.lines.push(line);
        }
    }

    pub fn save(&self) -> io::Result<()> {
        if self.saved == self.lines.len() {
            return Ok(());
        }
        let text = String::from_iter(
            self.lines[self.saved..].iter().map(|it| format!("\n{}", serde_json::json!(it))),
        );
        let folder = user_state::private_folder(self.home).map_err(io::Error::other)?;
        let mut file = File::options().create(true).append(true).open(folder.join(FILE))?;
        file.write_all(text.as_bytes()).and_then(|()| file.sync_all())
    }
}
