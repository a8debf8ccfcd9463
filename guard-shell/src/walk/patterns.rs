//! Patterns: on the names of files, and in `${name%pattern}`.

use std::path::Path;

use glob::{MatchOptions, Pattern};

use super::Walker;
use crate::{Result, SOME, UNKNOWN};

/// What looking at one name costs, of the limit on all expansions.
const NAME_COST: usize = 256;
const LONGEST: usize = 512;

/// A word's characters, each with whether it may be a wildcard.
pub type Marked = [(char, bool)];

pub fn plain(word: &Marked) -> String {
    word.iter().map(|it| it.0).collect()
}

/// Nothing if it has no wildcards. A class such as `[[:digit:]]` is taken for any character.
fn compile(word: &Marked) -> Option<Pattern> {
    let (mut text, mut is_wild, mut at) = (String::new(), false, 0);
    let word = Some(word).filter(|it| it.len() <= LONGEST)?;
    while let Some(&(next, is_bare)) = word.get(at) {
        at += 1;
        let class = (is_bare && next == '[').then(|| class_length(&word[at..])).flatten();
        is_wild |= class.is_some() || (is_bare && "*?".contains(next));
        match (next, class) {
            (_, Some(length)) => {
                let inside = plain(&word[at..at + length]);
                let inside = inside.strip_prefix('^').map_or(inside.clone(), |it| format!("!{it}"));
                text += &if inside.contains("[:") { "?".into() } else { format!("[{inside}]") };
                at += length + 1;
            }
            ('*', _) if is_bare && text.ends_with('*') => {}
            ('*' | '?', _) if is_bare => text.push(next),
            _ => text += &Pattern::escape(&next.to_string()),
        }
    }
    Pattern::new(&text).ok().filter(|_| is_wild)
}

fn class_length(rest: &Marked) -> Option<usize> {
    (1..rest.len()).find(|at| rest[*at].0 == ']' && rest[at - 1].0 != ':')
}

/// A value with what `#`, `##`, `%` or `%%` takes off.
pub fn trim(value: &str, operator: &str, word: &Marked) -> String {
    let (pattern, literal) = (compile(word), plain(word));
    if value.len() > LONGEST || value.contains(UNKNOWN) || literal.contains(UNKNOWN) {
        return UNKNOWN.into();
    }
    let matches = |text: &str| pattern.as_ref().map_or(text == literal, |it| it.matches(text));
    let mut cuts: Vec<_> = (0..=value.len()).filter_map(|at| value.split_at_checked(at)).collect();
    if ["##", "%"].contains(&operator) {
        cuts.reverse();
    }
    let kept = cuts.into_iter().find_map(|(head, tail)| match operator.starts_with('#') {
        true => matches(head).then_some(tail),
        false => matches(tail).then_some(head),
    });
    kept.unwrap_or(value).into()
}

/// A value after `/` or `//`, unless the pattern has wildcards or an anchor.
pub fn replace(value: &str, operator: &str, word: &Marked) -> String {
    let mut halves = word.splitn(2, |it| *it == ('/', true));
    let (from, to) = (halves.next().unwrap_or_default(), plain(halves.next().unwrap_or_default()));
    let is_plain = compile(from).is_none() && from.first().is_some_and(|it| !"#%".contains(it.0));
    match is_plain && value.len().max(word.len()) <= LONGEST && !plain(from).contains(UNKNOWN) {
        true => value.replacen(&plain(from), &to, if operator == "/" { 1 } else { usize::MAX }),
        false => UNKNOWN.into(),
    }
}

impl Walker<'_> {
    /// The files that a word matches, or else the word.
    pub(super) fn matching(&mut self, word: &Marked, folder: &Path) -> Result<Vec<String>> {
        let text = plain(word);
        if text.contains([UNKNOWN, SOME])
            || !word.iter().any(|(it, is_bare)| *is_bare && "*?[".contains(*it))
        {
            return Ok(vec![text]);
        }
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        let mut found = vec![String::new()];
        for (index, name) in word.split(|it| it.0 == '/').enumerate() {
            let (pattern, mut next) = (compile(name), Vec::new());
            for path in found {
                let path = if index == 0 { path } else { path + "/" };
                self.spend(NAME_COST + path.len())?;
                let Some(pattern) = &pattern else {
                    next.push(path + &plain(name));
                    continue;
                };
                for entry in folder.join(&path).read_dir().into_iter().flatten().flatten() {
                    self.spend(NAME_COST)?;
                    let name = entry.file_name().to_string_lossy().into_owned();
                    next.extend(
                        pattern.matches_with(&name, options).then(|| format!("{path}{name}")),
                    );
                }
            }
            found = next;
        }
        found.retain(|path| folder.join(path).symlink_metadata().is_ok());
        found.sort();
        Ok(if found.is_empty() { vec![text] } else { found })
    }
}
