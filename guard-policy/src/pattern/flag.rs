//! The flags of a command pattern, and the ways in which programs let them be spelled.

use super::{Glob, Reading};
use crate::Context;
use crate::error::Flaw;

/// The most letters after one dash that are taken for a bundle rather than a word.
const LONGEST_BUNDLE: usize = 4;

/// A word of a pattern that starts with `-`.
#[derive(Clone, Debug)]
pub struct Flag {
    /// Up to the first `=`, dashes included.
    name: Glob,
    /// After the first `=`.
    value: Option<Glob>,
    /// The one-letter flags that it may stand for: `f` for `-f`, and `rf` for `-rf`.
    letters: Vec<u8>,
}

impl Flag {
    pub fn parse(word: &str) -> Result<Self, Flaw> {
        let (name, value) = match word.split_once('=') {
            Some((name, value)) => (name, Some(Glob::parse_argument(value)?)),
            None => (word, None),
        };
        let letters = &name.as_bytes()[1..];
        let is_bundle = value.is_none()
            && letters.len() <= LONGEST_BUNDLE
            && (letters.iter().enumerate()).all(|(at, letter)| {
                letter.is_ascii_alphanumeric() && !letters[..at].contains(letter)
            });
        let letters = if is_bundle { letters.to_vec() } else { Vec::new() };
        Ok(Self { name: Glob::parse(name)?, value, letters })
    }

    pub fn bind(&self, context: &Context) -> Self {
        Self {
            name: self.name.bind(context),
            value: self.value.as_ref().map(|value| value.bind(context)),
            letters: self.letters.clone(),
        }
    }

    /// Whether the flag is among `args`, which stop short of any `--`.
    pub fn is_among(&self, args: &[Vec<u8>], reading: Reading) -> bool {
        let has = |letter: &u8| args.iter().any(|arg| letters(arg, reading).contains(letter));
        (0..args.len()).any(|at| self.is_at(&args[at], args.get(at + 1), reading))
            || (!self.letters.is_empty() && self.letters.iter().all(has))
    }

    fn is_at(&self, arg: &[u8], next: Option<&Vec<u8>>, reading: Reading) -> bool {
        let wide = reading == Reading::Wide;
        let mut parts = arg.splitn(2, |&byte| byte == b'=');
        let name = parts.next().unwrap_or_default();
        if !(self.name.matches(name) || (wide && self.is_also_spelled(name))) {
            return false;
        }
        let given = parts.next().or(next.filter(|_| wide).map(Vec::as_slice));
        self.value.as_ref().is_none_or(|value| given.is_some_and(|given| value.matches(given)))
    }

    /// `--forc` is `--force`, and `--auto-approve` is `-auto-approve`.
    fn is_also_spelled(&self, name: &[u8]) -> bool {
        let Some(full) = self.name.literal() else { return false };
        name.len() > 2
            && name.starts_with(b"--")
            && (full.starts_with(name) || (self.letters.is_empty() && full == &name[1..]))
    }
}

/// The one-letter flags that an argument gives.
fn letters(arg: &[u8], reading: Reading) -> &[u8] {
    let Some(rest) = arg.strip_prefix(b"-") else { return &[] };
    match reading {
        Reading::Wide => &rest[..rest.iter().take_while(|c| c.is_ascii_alphanumeric()).count()],
        Reading::Narrow if rest.len() == 1 => rest,
        Reading::Narrow => &[],
    }
}
