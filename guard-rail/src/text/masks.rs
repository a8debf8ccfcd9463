//! What stands in place of a value, and the way back.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

const OPENING: &str = "[redacted:";
const KIND_BYTES: usize = 48;
/// Letters only, so that no detector of numbers takes an interest. Twelve carry 56 bits.
const TAG_LETTERS: usize = 12;
/// How much is kept in each of two generations of values.
const GENERATION_BYTES: usize = 16 << 20;

type Tag = [u8; TAG_LETTERS];

/// Makes masks such as `[redacted:email#kqzvhtbxmwpa]`. Under one key a value always gets the same
/// tag, and without the key the tag tells nothing of it. Clones share what they remember.
#[derive(Clone)]
pub struct Masks {
    key: [u8; 32],
    values: Option<Arc<Mutex<Values>>>,
}

#[derive(Default)]
struct Values {
    recent: HashMap<Tag, Vec<u8>>,
    recent_bytes: usize,
    older: HashMap<Tag, Vec<u8>>,
}

impl Masks {
    /// With a key that nobody else has.
    ///
    /// # Panics
    /// If the system gives no random numbers.
    pub fn random() -> Self {
        let mut key = [0; 32];
        getrandom::fill(&mut key).expect("the system has random numbers");
        Self { key, values: None }
    }

    /// With a key that is to be kept secret: it lets a guess at a masked value be tested.
    pub fn with_key(key: &[u8]) -> Self {
        Self { key: blake3::derive_key("guard-rail masks, version 1", key), values: None }
    }

    /// Remembers the values that it masks from now on, at least the latest 16 MiB of them.
    pub fn reversible(self) -> Self {
        Self { values: Some(self.values.unwrap_or_default()), ..self }
    }

    /// A digest that only the holder of the key can make.
    pub(crate) fn hasher(&self) -> blake3::Hasher {
        blake3::Hasher::new_keyed(&self.key)
    }

    /// The mask of a value.
    pub fn mask(&self, kind: &str, value: &[u8]) -> String {
        let digest = blake3::keyed_hash(&self.key, value);
        let tag: Tag = std::array::from_fn(|index| b'a' + digest.as_bytes()[index] % 26);
        if let Some(values) = &self.values {
            let values = &mut *values.lock().unwrap_or_else(PoisonError::into_inner);
            if values.recent_bytes > GENERATION_BYTES {
                (values.older, values.recent_bytes) = (std::mem::take(&mut values.recent), 0);
            }
            values.recent.entry(tag).or_insert_with(|| {
                values.recent_bytes += value.len() + 64;
                value.to_vec()
            });
        }
        let kind = kind.bytes().take(KIND_BYTES).map(|it| if is_in_kind(it) { it } else { b'-' });
        OPENING.bytes().chain(kind).chain([b'#']).chain(tag).chain([b']']).map(char::from).collect()
    }

    /// The value behind a mask, if it is remembered.
    pub fn reveal(&self, mask: &str) -> Option<Vec<u8>> {
        let tag = mask.as_bytes().strip_suffix(b"]")?.last_chunk()?;
        let values = self.values.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        values.recent.get(tag).or_else(|| values.older.get(tag)).cloned()
    }

    /// Whether no value is remembered.
    pub fn is_empty(&self) -> bool {
        self.values
            .as_ref()
            .is_none_or(|it| it.lock().unwrap_or_else(PoisonError::into_inner).recent.is_empty())
    }

    /// The remembered values that a text holds.
    pub fn values_in(&self, text: &[u8]) -> Vec<Vec<u8>> {
        let Some(values) = &self.values else { return Vec::new() };
        let values = values.lock().unwrap_or_else(PoisonError::into_inner);
        let all = values.recent.values().chain(values.older.values());
        all.filter(|value| memchr::memmem::find(text, value).is_some()).cloned().collect()
    }

    /// Where a text has masks, whoever made them.
    pub fn places(text: &str) -> impl Iterator<Item = Range<usize>> {
        text.match_indices(OPENING).filter_map(|(start, _)| {
            let rest = &text.as_bytes()[start + OPENING.len()..];
            let kind = rest.iter().take(KIND_BYTES).take_while(|it| is_in_kind(**it)).count();
            let [b'#', tag @ .., b']'] = rest.get(kind..kind + TAG_LETTERS + 2)? else {
                return None;
            };
            let end = start + OPENING.len() + kind + TAG_LETTERS + 2;
            tag.iter().all(u8::is_ascii_lowercase).then_some(start..end)
        })
    }

    /// The text with each remembered value in place of its mask.
    pub fn restore<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let (mut restored, mut done) = (String::new(), 0);
        for place in Self::places(text) {
            if let Some(value) = self.reveal(&text[place.clone()]) {
                restored.extend([&text[done..place.start], &String::from_utf8_lossy(&value)]);
                done = place.end;
            }
        }
        if done == 0 { text.into() } else { (restored + &text[done..]).into() }
    }
}

fn is_in_kind(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}
