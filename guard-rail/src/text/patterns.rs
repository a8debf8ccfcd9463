//! A detector that is a regular expression, and perhaps a check of each match.

use std::ops::Range;
use std::sync::OnceLock;

use regex_automata::meta::Regex;
use regex_automata::{Anchored, Input};
use regex_syntax::hir::Hir;

use super::tail::Tail;
use super::{Detector, Finding};
use crate::Error;

/// After a match this short fails its check, another may start inside it.
const RETRIED: usize = 64;

/// The part of a match that is a finding, if any. It may read one character past the match, or
/// two if the first is `.` or `-`.
pub type Check = fn(&[u8], Range<usize>) -> Option<Range<usize>>;

pub struct Patterns {
    kind: &'static str,
    pattern: Hir,
    regex: Regex,
    check: Option<Check>,
    /// Only streams need it.
    tail: OnceLock<Option<Tail>>,
}

impl Patterns {
    pub fn new(kind: &'static str, text: &str, check: Option<Check>) -> Result<Self, Error> {
        let (pattern, regex) = compile(text)?;
        match pattern.properties().minimum_len() {
            None => Err(Error::new("this pattern can match nothing")),
            Some(0) => Err(Error::new("this pattern matches empty text").help("write `+` for `*`")),
            Some(_) => Ok(Self { kind, pattern, regex, check, tail: OnceLock::new() }),
        }
    }

    /// Scripts without spaces have no boundaries, so only ASCII ones count. `_` is one.
    pub fn keywords(words: &[impl AsRef<str>]) -> Result<Self, Error> {
        let mut words: Vec<&str> = words.iter().map(|word| word.as_ref().trim()).collect();
        if words.is_empty() || words.contains(&"") {
            return Err(Error::new("a keyword cannot be empty"));
        }
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        let pattern = |word: &&str| {
            let edge = |end: Option<char>| match end {
                Some(end) if end.is_ascii_alphanumeric() => r"(?:(?-u:\b)|_)",
                _ => "",
            };
            let parts: Vec<_> = word.split_whitespace().map(regex_syntax::escape).collect();
            [edge(word.chars().next()), &parts.join(r"\s+"), edge(word.chars().next_back())]
                .concat()
        };
        let all: Vec<String> = words.iter().map(pattern).collect();
        let without_edges = |text: &[u8], span: Range<usize>| {
            let edge = |at: usize| usize::from(text[at] == b'_' && span.len() > 2);
            Some(span.start + edge(span.start)..span.end - edge(span.end - 1))
        };
        Self::new("keyword", &format!("(?i){}", all.join("|")), Some(without_edges))
    }
}

pub fn compile(text: &str) -> Result<(Hir, Regex), Error> {
    let pattern = regex_syntax::parse(text).map_err(|error| {
        let text = error.to_string();
        let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::new(format!("this is not a regular expression: {cause}"))
    })?;
    let regex = Regex::builder().build_from_hir(&pattern);
    Ok((pattern, regex.map_err(|_| Error::new("this pattern is too large").help("split it"))?))
}

impl Detector for Patterns {
    fn find(&self, text: &[u8], starts: Range<usize>, found: &mut Vec<Finding>) -> usize {
        let mut at = starts.start;
        while let Some(whole) = self.regex.find(Input::new(text).range(at..))
            && whole.start() < starts.end
        {
            let span = self.check.map_or(Some(whole.range()), |check| check(text, whole.range()));
            at = match &span {
                Some(span) => span.end,
                None if whole.len() <= RETRIED => whole.start() + 1,
                None => whole.end(),
            };
            found.extend(span.map(|span| Finding::new(self.kind, span)));
        }
        at.max(starts.end)
    }

    fn open_from(&self, text: &[u8], from: usize) -> usize {
        let Some(tail) = self.tail.get_or_init(|| Tail::new(&self.pattern)) else { return from };
        let open = tail.open_from(text, from);
        match text {
            [before @ .., b'.' | b'-'] if self.check.is_some() && from <= before.len() => {
                let earlier = tail.open_from(before, from);
                if earlier < before.len() { open.min(earlier) } else { open }
            }
            _ => open,
        }
    }

    fn expand(&self, text: &[u8], finding: &Finding, replacement: &str) -> Vec<u8> {
        if self.check.is_some() {
            return replacement.into();
        }
        let mut groups = self.regex.create_captures();
        let input = Input::new(text).range(finding.span.start..).anchored(Anchored::Yes);
        self.regex.search_captures(&input, &mut groups);
        groups.interpolate_bytes(text, replacement.as_bytes())
    }
}
