//! Turns one name into its symbols.

use super::bank::{self, cell, header};
use super::matcher::{Loops, Matcher, push_once};

/// The words that the longest name takes, with its ending zero.
pub const NAME_WORDS: usize = 32;
/// How many words of a path are kept for its record. A power of two.
pub const TEXT_WORDS: usize = 1024;

impl<L: Loops> Matcher<'_, L> {
    /// Where the next name is to be put, with room for a zero after it.
    #[inline(always)]
    pub fn next_name(&mut self) -> &mut [u64; NAME_WORDS] {
        let rest = &mut self.scratch.text[self.scratch.used as usize % TEXT_WORDS..];
        match rest.first_chunk_mut() {
            Some(name) => name,
            None => unreachable!(),
        }
    }

    #[inline(always)]
    fn name_word(&self, index: u32) -> u64 {
        self.scratch.text[self.scratch.used as usize % TEXT_WORDS + index as usize % NAME_WORDS]
    }

    /// Adds the next name to the digest. The first must have been turned into its symbols.
    ///
    /// A verdict depends on a name only through its symbols. The digest gets those of the first,
    /// and so is the same for all the files of a folder that no rule tells apart.
    #[inline(always)]
    pub(super) fn digest_name(&mut self, words: u32) {
        let (is_first, s) = (self.scratch.used == 0, &mut *self.scratch);
        let (first, more) = if is_first {
            s.file_hash = s.name_hash;
            (s.symbols.length.into(), s.symbols.length)
        } else {
            (self.name_word(0), words - 1)
        };
        self.scratch.digest.word(first);
        if more != 0 {
            L::repeat(more, |index| {
                let word = match self.scratch.used {
                    0 => self.scratch.symbols.get(index).into(),
                    _ => self.name_word(index + 1),
                };
                self.scratch.digest.word(word);
                true
            });
        }
    }

    /// Fills the name's last word with zeros, and returns how many words it has.
    #[inline(always)]
    pub(super) fn end_name(&mut self, length: u32) -> u32 {
        let last = length / 8 % NAME_WORDS as u32;
        self.next_name()[last as usize] &= (1 << (length % 8 * 8)) - 1;
        last + 1
    }

    /// Once the text is full, each further name is overwritten by the next.
    #[inline(always)]
    pub(super) fn keep_name(&mut self, words: u32) {
        let s = &mut *self.scratch;
        if s.is_cut == 0 && s.used + words < TEXT_WORDS as u32 {
            s.used += words;
        } else {
            s.is_cut = 1;
        }
    }

    #[inline(always)]
    pub(super) fn find_symbols(&mut self, words: u32) {
        self.scratch.symbols.length = 0;
        self.find_literal(words);
        self.scratch.row = self.word(header::GLOBS);
        self.scratch.position = 0;
        L::repeat(8 * NAME_WORDS as u32, |_| self.feed_globs());
    }

    #[inline(always)]
    fn find_literal(&mut self, words: u32) {
        self.scratch.name_hash = bank::mix(self.word(header::SEED).into(), self.name_word(0));
        if words > 1 {
            L::repeat(words - 1, |index| {
                self.scratch.name_hash =
                    bank::mix(self.scratch.name_hash, self.name_word(index + 1));
                true
            });
        }
        let (hash, table) = (bank::mix(self.scratch.name_hash, 0), self.word(header::NAMES));
        let [first, second] = bank::places(hash, self.word(header::NAMES + 4));
        let place = if self.word(table + first) == hash as u32 { first } else { second };
        if self.word(table + place) != hash as u32 {
            return;
        }
        // A run picks its files' names, so a hash that agrees proves nothing.
        let literal = self.word(table + place + 4);
        self.scratch.found = literal;
        L::repeat(words, |index| {
            let halves = [self.word(literal + 8 * index), self.word(literal + 8 * index + 4)];
            if self.name_word(index) != u64::from(halves[0]) | u64::from(halves[1]) << 32 {
                self.scratch.found = 0;
            }
            true
        });
        let s = &mut *self.scratch;
        (s.symbols.items[0], s.symbols.length) = (s.found, (s.found != 0).into());
    }

    /// Runs the globs' automaton to the end of a word, or to a cell that needs more than a step.
    /// Returns whether there is more to do. The name's ending zero has a column like any byte.
    #[inline(always)]
    fn feed_globs(&mut self) -> bool {
        let (mut position, mut row) = (self.scratch.position, self.scratch.row);
        let (mut bytes, end) =
            (self.name_word(position / 8) >> (position % 8 * 8), (position | 7) + 1);
        let mut next = 0;
        for _ in 0..8 {
            next = self.word(row + self.word(header::COLUMNS + 4 * (bytes as u32 & 0xff)));
            position += 1;
            if next & (cell::YIELDS | cell::DECODE) != 0 || position == end {
                break;
            }
            (row, bytes) = (next, bytes >> 8);
        }
        self.scratch.position = position;
        if next == cell::DECODE {
            self.decode(position - 1);
            next = self.word(row + self.scratch.found);
        }
        if next == cell::YIELDS {
            return false;
        } else if next & cell::YIELDS != 0 {
            let yielded = next - cell::YIELDS;
            L::repeat(self.word(yielded + 4), |index| {
                let (symbol, s) = (self.word(yielded + 8 + 4 * index), &mut *self.scratch);
                push_once::<L>(&mut s.symbols, symbol, &mut s.found, &mut s.failed);
                s.failed == 0
            });
            next = self.word(yielded);
        }
        self.scratch.row = next;
        next != 0
    }

    /// Moves past the character at a position, and leaves its column in `found`.
    #[inline(always)]
    fn decode(&mut self, position: u32) {
        let shift = position % 8 * 8;
        let bytes = self.name_word(position / 8) >> shift
            | self.name_word(position / 8 + 1) << 1 << (63 - shift);
        let (character, size) = first_character(bytes as u32);
        self.scratch.position = position + size;
        let ranges = self.word(header::RANGES);
        L::repeat(self.word(header::RANGES + 4), |index| {
            let is_reached = self.word(ranges + 8 * index) <= character;
            if is_reached {
                self.scratch.found = self.word(ranges + 8 * index + 4);
            }
            is_reached
        });
    }
}

/// The character that four bytes start with, the first of them not ASCII, and its size.
#[inline(always)]
fn first_character(bytes: u32) -> (u32, u32) {
    let part = |index: u32| bytes >> (8 * index) & 0x3f;
    let (character, size, least) = if bytes & 0xc0e0 == 0x80c0 {
        ((bytes & 0x1f) << 6 | part(1), 2, 0x80)
    } else if bytes & 0xc0_c0f0 == 0x80_80e0 {
        ((bytes & 0xf) << 12 | part(1) << 6 | part(2), 3, 0x800)
    } else if bytes & 0xc0c0_c0f8 == 0x8080_80f0 {
        ((bytes & 7) << 18 | part(1) << 12 | part(2) << 6 | part(3), 4, 0x1_0000)
    } else {
        return (cell::INVALID, 1);
    };
    let is_valid = (least..cell::INVALID).contains(&character) && character >> 11 != 0x1b;
    if is_valid { (character, size) } else { (cell::INVALID, 1) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn characters_are_read_as_the_standard_library_reads_them() {
        let edges = [0, 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0];
        for first in 0x80..=0xff {
            for rest in 0..edges.len().pow(3) {
                let bytes = [first, edges[rest % 9], edges[rest / 9 % 9], edges[rest / 81]];
                let character =
                    bytes.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
                let expected = character
                    .map_or((super::cell::INVALID, 1), |c| (c.into(), c.len_utf8() as u32));
                assert_eq!(
                    super::first_character(u32::from_le_bytes(bytes)),
                    expected,
                    "{bytes:x?}"
                );
            }
        }
    }
}
