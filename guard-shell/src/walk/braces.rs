//! Brace expansion: `a{b,c}` and `{1..3}`.

use super::Walker;
use crate::syntax::{Part, Word};
use crate::{Result, SOME};

/// A longer range is taken as one number.
const LONGEST_RANGE: u64 = 64;

/// An unquoted character, or any other part of a word.
#[derive(Clone, Copy)]
pub enum Atom<'a> {
    Bare(char),
    Part(&'a Part),
}

impl Atom<'_> {
    pub fn bare(&self) -> Option<char> {
        if let Self::Bare(it) = self { Some(*it) } else { None }
    }
}

pub fn atoms(word: &[Part]) -> Vec<Atom<'_>> {
    let mut all = Vec::new();
    for part in word {
        match part {
            Part::Bare(text) => all.extend(text.chars().map(Atom::Bare)),
            _ => all.push(Atom::Part(part)),
        }
    }
    all
}

impl Walker<'_> {
    pub(super) fn alternatives<'a>(&mut self, word: &'a Word) -> Result<Vec<Vec<Atom<'a>>>> {
        let (mut done, mut waiting) = (Vec::new(), vec![atoms(word)]);
        while let Some(word) = waiting.pop() {
            let Some((open, close, choices)) = first_group(&word) else {
                done.push(word);
                continue;
            };
            for choice in choices.iter().rev() {
                self.spend(word.len() * size_of::<Atom>())?;
                waiting.push([&word[..open], choice, &word[close + 1..]].concat());
            }
        }
        Ok(done)
    }
}

/// The places of the leftmost braces that expand, and what they expand to.
fn first_group<'a>(word: &[Atom<'a>]) -> Option<(usize, usize, Vec<Vec<Atom<'a>>>)> {
    let (mut open, mut first): (Vec<Vec<usize>>, Option<Vec<usize>>) = (Vec::new(), None);
    for (at, atom) in word.iter().enumerate() {
        match atom.bare() {
            Some('{') => open.push(vec![at]),
            Some(',') => open.last_mut().into_iter().for_each(|marks| marks.push(at)),
            Some('}') => {
                let Some(mut marks) = open.pop() else { continue };
                let expands = marks.len() > 1 || range(&word[marks[0] + 1..at]).is_some();
                marks.push(at);
                if expands && first.as_ref().is_none_or(|first| marks[0] < first[0]) {
                    first = Some(marks);
                }
            }
            _ => {}
        }
    }
    let marks = first?;
    let choices = match marks[..] {
        [open, close] => range(&word[open + 1..close])?
            .iter()
            .map(|it| it.chars().map(Atom::Bare).collect())
            .collect(),
        _ => marks.windows(2).map(|pair| word[pair[0] + 1..pair[1]].to_vec()).collect(),
    };
    Some((marks[0], marks[marks.len() - 1], choices))
}

fn range(inside: &[Atom]) -> Option<Vec<String>> {
    let text: String =
        Some(inside).filter(|it| it.len() < 64)?.iter().map(Atom::bare).collect::<Option<_>>()?;
    let mut ends = text.split("..");
    let (from, to) = (ends.next()?, ends.next()?);
    let mut all: Vec<String> = match (from.as_bytes(), to.as_bytes()) {
        ([a], [b]) if a.is_ascii_alphabetic() && b.is_ascii_alphabetic() => {
            (*a.min(b)..=*a.max(b)).map(|it| char::from(it).into()).collect()
        }
        _ => {
            let (a, b): (i64, i64) = (from.parse().ok()?, to.parse().ok()?);
            if a.abs_diff(b) > LONGEST_RANGE || ends.next().is_some() {
                return Some(vec![SOME.into()]);
            }
            let width = if from.starts_with('0') { from.len() } else { 0 };
            (a.min(b)..=a.max(b)).map(|it| format!("{it:0width$}")).collect()
        }
    };
    if all[0] != from && all[all.len() - 1] == from {
        all.reverse();
    }
    Some(all)
}
