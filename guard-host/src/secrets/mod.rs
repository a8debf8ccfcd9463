//! The secrets in an environment or in a file of settings, and the hosts that each belongs to.

mod endpoints;
mod fields;
mod find;
mod lines;
mod names;
mod providers;
mod text;
mod urls;

use std::path::Path;

use guard_rail::{Detectors, Secrets};

pub use self::endpoints::Endpoints;
pub use self::find::{Finder, Found, Role};
pub use self::providers::{Binding, Scope, is_model_api};
pub use self::text::{MAX_BYTES, Text, Unfit};

/// Whether a value is distinct enough to be searched for. A short plain word, such as a test
/// database's password, would be found all over a text.
pub fn is_distinct(value: &str) -> bool {
    let shortest =
        if value.bytes().all(|it| it.is_ascii_lowercase()) { 12 } else { SHORTEST_KNOWN };
    (shortest..=*Secrets::KNOWN_LENGTHS.end()).contains(&value.len())
}

/// A shorter value of a variable would be found in ordinary paths.
const SHORTEST_KNOWN: usize = 8;

/// Whether a variable holds a secret.
pub fn is_in(name: &str, value: &str) -> bool {
    let found = Finder::default().in_variables(&[(name, value)]);
    found.iter().any(|(_, it)| it.role != Role::Reference)
}

/// The secrets of this process's environment, by name.
pub fn of_environment() -> Vec<(String, String)> {
    let all = variables();
    let found = Finder::default().in_variables(&all).into_iter();
    let found = found.filter(|(_, it)| it.role != Role::Reference);
    let named = found.map(|(index, it)| (it.name, all[index].1[it.span].to_owned()));
    named
        .filter(|it| (SHORTEST_KNOWN..=*Secrets::KNOWN_LENGTHS.end()).contains(&it.1.len()))
        .collect()
}

/// Those that rails look for.
pub fn for_rails() -> Vec<(String, String)> {
    of_environment().into_iter().filter(|it| is_distinct(&it.1)).collect()
}

/// This process's environment, as text.
pub fn variables() -> Vec<(String, String)> {
    let as_text = |it: std::ffi::OsString| it.to_string_lossy().into_owned();
    std::env::vars_os().map(|(name, value)| (as_text(name), as_text(value))).collect()
}

/// Whether a text of settings has a secret.
pub fn are_in_text(text: &str) -> bool {
    let found = Finder::default().in_text(text, &Detectors::secrets());
    found.map_or(true, |all| all.iter().any(|it| it.role != Role::Reference))
}

/// Whether `redact` would give other than what is at this real path.
pub fn are_in_file(file: &Path) -> bool {
    let has_some = |bytes: Vec<u8>| {
        Text::decode(&bytes).map_or(true, |it| are_in_text(&it.text))
            && !crate::git::Index::above(file).is_some_and(|it| it.has_contents(&bytes))
    };
    file.is_file() && crate::files::read_small(file).map_or(true, has_some)
}

#[cfg(test)]
mod tests;
