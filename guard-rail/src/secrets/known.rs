//! Exact values that the host knows to be secret.

use std::borrow::Cow;
use std::ops::Range;

use aho_corasick::{AhoCorasick, Input};

use super::encodings::{BASE64, HEX};
use crate::{Error, Finding};

/// A shorter value would turn up by chance, and a longer one could not be held back in a stream.
pub const LENGTHS: std::ops::RangeInclusive<usize> = 6..=8 << 10;

pub struct Known {
    searcher: AhoCorasick,
    /// Sorted, each with its kind.
    spellings: Vec<(Vec<u8>, Cow<'static, str>)>,
    longest: usize,
}

impl Known {
    pub fn new(values: impl Iterator<Item = (String, Vec<u8>)>) -> Result<Self, Error> {
        let mut all = Vec::new();
        for (name, value) in values {
            if !LENGTHS.contains(&value.len()) {
                let (least, most) = LENGTHS.into_inner();
                return Err(Error::new(format!(
                    "the value of `{name}` must have {least} to {most} bytes"
                )));
            }
            all.extend(spellings(&value).into_iter().map(|it| (it, name.clone().into())));
        }
        all.sort();
        all.dedup_by(|a, b| a.0 == b.0);
        let searcher = AhoCorasick::new(all.iter().map(|it| &it.0)).map_err(Error::new)?;
        Ok(Self { longest: searcher.max_pattern_len(), searcher, spellings: all })
    }

    pub fn find(&self, text: &[u8], starts: Range<usize>, found: &mut Vec<Finding>) {
        let input = Input::new(text).span(starts.start..text.len().min(starts.end + self.longest));
        let all = self.searcher.find_overlapping_iter(input).filter(|it| it.start() < starts.end);
        found
            .extend(all.map(|it| Finding::new(self.spellings[it.pattern()].1.clone(), it.range())));
    }

    /// Where the longest ending of the text begins that begins a value.
    pub fn open_from(&self, text: &[u8], from: usize) -> usize {
        let begins_one = |at: &usize| {
            let next = self.spellings.partition_point(|it| *it.0 <= text[*at..]);
            self.spellings.get(next).is_some_and(|it| it.0.starts_with(&text[*at..]))
        };
        (from.max(text.len().saturating_sub(self.longest))..text.len())
            .find(begins_one)
            .unwrap_or(text.len())
    }
}

/// The value, and its encodings where decoding a run would not bring it back.
fn spellings(value: &[u8]) -> Vec<Vec<u8>> {
    let mut all = vec![value.to_vec()];
    if let Ok(text) = str::from_utf8(value) {
        let json = serde_json::Value::from(text).to_string();
        let json = &json[1..json.len() - 1];
        let ascii = json.encode_utf16().map(|unit| match u8::try_from(unit) {
            Ok(byte @ ..128) => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        });
        all.extend([json.into(), ascii.collect::<String>().into()]);
    }
    for kept in [&b"-._~"[..], b"-._~!*'()"] {
        let escape = |byte: &u8| match byte.is_ascii_alphanumeric() || kept.contains(byte) {
            true => char::from(*byte).to_string(),
            false => format!("%{byte:02X}"),
        };
        all.push(value.iter().map(escape).collect::<String>().into());
    }
    if value.len() < 16 || !value.is_ascii() {
        all.extend((0..3).map(|before| BASE64.encode(value, before)));
        all.extend([HEX.encode(value, 0), HEX.encode(value, 0).to_ascii_uppercase()]);
    }
    all
}
