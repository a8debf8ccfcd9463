//! Text as people type and read it: escaping, quoting, sizes, times, near misses and YAML.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod escape;
pub mod saved;
mod say;
pub mod units;
#[cfg(feature = "yaml")]
pub mod yaml;

use std::borrow::Cow;
use std::net::IpAddr;

pub use escape::{escape_for_terminal, json_line, text};
pub use say::{count, tell};

/// A word as a shell must be given it.
pub fn quote(word: &str) -> Cow<'_, str> {
    shlex::Quoter::new().allow_nul(true).quote(word).expect("only a zero could be refused")
}

/// A command as one would type it.
pub fn quote_all(words: &[impl AsRef<str>]) -> String {
    words.iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// The choice that a word is a misspelling of, if any.
pub fn did_you_mean<'a>(word: &str, choices: &[&'a str]) -> Option<&'a str> {
    let word: String = word.chars().take(64).flat_map(char::to_lowercase).collect();
    let (distance, nearest) =
        choices.iter().map(|it| (strsim::osa_distance(&word, it), it)).min()?;
    (distance <= word.len().div_ceil(3)).then_some(nearest)
}

/// What to tell somebody who wrote a word that is none of the choices.
pub fn suggestion(word: &str, choices: &[&str]) -> String {
    const LISTED: usize = 16;
    let more = if choices.len() > LISTED { ", ..." } else { "" };
    match did_you_mean(word, choices) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => {
            format!("the choices are `{}`{more}", choices[..choices.len().min(LISTED)].join("`, `"))
        }
    }
}

/// Whether the host of a URL is this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|it| it.to_canonical().is_loopback())
}

/// The lower-case words of a name in any style: `snake_case`, `kebab-case` or `camelCase`.
pub fn words_of(name: impl AsRef<[u8]>) -> Vec<String> {
    let is_same_word = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    };
    let words = name.as_ref().chunk_by(is_same_word).filter(|word| word[0].is_ascii_alphabetic());
    words.map(|word| String::from_utf8_lossy(word).to_lowercase()).collect()
}

/// Whether a word is one of those in a list that has white space between them.
pub fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|it| it == word)
}
