//! Moves the active nodes through the trie, and picks the verdict.

use core::marker::PhantomData;

use super::bank::{self, Bank, candidate, header, node, verdict};
use super::name::{NAME_WORDS, TEXT_WORDS};
use crate::digest::Digest;

/// The most nodes of each sort that can be active, and the most symbols for a name.
pub(super) const ROOM: usize = 256;

/// What differs between the kernel and other hosts.
pub trait Loops {
    /// Calls `turn` with 0, 1 and so on, up to `limit` times or until it returns false.
    ///
    /// VERIFIER: a turn must keep what it changes in the [`Scratch`]. Linux 6.1 checks only the
    /// first turn, and would take a local variable for a constant.
    fn repeat(limit: u32, turn: impl FnMut(u32) -> bool);
}

#[repr(C)]
pub(super) struct List {
    pub length: u32,
    pub items: [u32; ROOM],
}

/// The matcher's working memory. It needs no clearing.
#[repr(C)]
pub struct Scratch {
    /// Whoever starts it has it fed all of the path that a verdict depends on.
    pub digest: Digest,
    /// Room for part of a dentry, which is the kernel program's.
    pub dentry: [u64; 8],
    /// The facts of the read.
    pub facts: u64,
    pub(super) name_hash: u64,
    /// A hash of the first name, which the digest does not tell from others like it.
    pub file_hash: u64,
    /// How many words of `text` are in use.
    pub used: u32,
    /// Not zero if names have been left out of `text`.
    pub is_cut: u32,
    /// After [`Matcher::finish`], the labels that the read sets, as facts. A refusal sets none.
    pub labels: u32,
    /// Not zero if a list has overflowed.
    pub failed: u32,
    pub(super) found: u32,
    pub(super) row: u32,
    pub(super) position: u32,
    best: u32,
    now: u32,
    pub(super) symbols: List,
    staying: List,
    /// Those that are active now, and those that will be after this name.
    passing: [List; 2],
    /// The names so far, the file's first, each ended by zeros up to a whole word.
    pub text: [u64; TEXT_WORDS + 2 * NAME_WORDS],
}

impl Scratch {
    /// For a host other than the kernel, whose own comes from a map.
    pub const EMPTY: Self = {
        const LIST: List = List { length: 0, items: [0; ROOM] };
        Self {
            digest: Digest::new([0; 2]),
            dentry: [0; 8],
            facts: 0,
            name_hash: 0,
            file_hash: 0,
            used: 0,
            is_cut: 0,
            labels: 0,
            failed: 0,
            found: 0,
            row: 0,
            position: 0,
            best: 0,
            now: 0,
            symbols: LIST,
            staying: LIST,
            passing: [LIST; 2],
            text: [0; TEXT_WORDS + 2 * NAME_WORDS],
        }
    };
}

impl List {
    #[inline(always)]
    pub fn get(&self, index: u32) -> u32 {
        self.items[index as usize % ROOM]
    }

    /// Sets `failed` if there is no room.
    #[inline(always)]
    pub fn push(&mut self, item: u32, failed: &mut u32) {
        self.items[self.length as usize % ROOM] = item;
        *failed |= self.length / ROOM as u32;
        self.length += 1;
    }
}

/// A match under way.
pub struct Matcher<'a, L> {
    bank: &'a Bank,
    /// Its working memory.
    pub scratch: &'a mut Scratch,
    host: PhantomData<L>,
}

impl<'a, L: Loops> Matcher<'a, L> {
    /// Starts at a file or a folder.
    #[inline(always)]
    pub fn new(bank: &'a Bank, scratch: &'a mut Scratch, is_folder: bool) -> Self {
        let this = Self { bank, scratch, host: PhantomData };
        let starts = header::STARTS + 12 * u32::from(is_folder);
        let [stays, first, second] =
            [this.word(starts), this.word(starts + 4), this.word(starts + 8)];
        let s = &mut *this.scratch;
        (s.used, s.is_cut, s.failed, s.now) = (0, 0, 0, 0);
        (s.staying.length, s.passing[0].length) = if is_folder { (2, 1) } else { (1, 2) };
        (s.staying.items[0], s.staying.items[1]) = (stays, second);
        (s.passing[0].items[0], s.passing[0].items[1]) = (first, second);
        this
    }

    #[inline(always)]
    pub(super) fn word(&self, offset: u32) -> u32 {
        self.bank.0[(offset as usize & (bank::BYTES as usize - 4)) / 4].get()
    }

    #[inline(always)]
    fn field(&self, node: u32, field: u32) -> u32 {
        self.word((node & !node::FLAGS) + field)
    }

    /// Takes the next name up, which is in [`Self::next_name`] and `length` bytes long. Unless it
    /// `matches`, only the text and the digest get it.
    #[inline(always)]
    pub fn step(&mut self, length: u32, matches: bool) {
        let words = self.end_name(length);
        if matches || self.scratch.used == 0 {
            self.find_symbols(words);
        }
        self.digest_name(words);
        self.keep_name(words);
        if matches {
            self.advance();
        }
    }

    /// Moves the active nodes by the symbols of a name.
    #[inline(always)]
    fn advance(&mut self) {
        let s = &mut *self.scratch;
        s.passing[!s.now as usize % 2].length = 0;
        let staying = s.staying.length;
        L::repeat(self.active(), |index| {
            let at = self.active_node(index, staying);
            if at & node::HAS_STAR != 0 {
                self.enter(self.field(at, node::STAR));
            }
            if at & node::HAS_EDGES != 0 && self.scratch.symbols.length != 0 {
                L::repeat(self.scratch.symbols.length, |index| {
                    let next = self.edge(at, self.scratch.symbols.get(index));
                    if next != 0 {
                        self.enter(next);
                    }
                    true
                });
            }
            true
        });
        self.scratch.now ^= 1;
    }

    /// The verdict, once every name has been taken.
    #[inline(always)]
    pub fn finish(&mut self) -> u32 {
        self.scratch.best = self.word(header::DEFAULT);
        self.scratch.labels = 0;
        L::repeat(self.active(), |index| {
            let at = self.active_node(index, self.scratch.staying.length);
            if at & node::HAS_CANDIDATES != 0 {
                let first = self.field(at, node::CANDIDATES);
                let count = self.field(at, node::CANDIDATES + 4);
                L::repeat(count, |index| {
                    // A rule that does not decide still sets its label, so none can be left.
                    let has_labels = at & node::HAS_LABELS != 0;
                    !self.settles(first + index * candidate::BYTES, has_labels) || has_labels
                });
            }
            true
        });
        let best = if self.scratch.failed == 0 { self.scratch.best } else { verdict::FAILED };
        if best & verdict::REFUSES != 0 {
            self.scratch.labels = 0;
        }
        best
    }

    /// Weighs a candidate, and returns whether none after it can have a better verdict.
    #[inline(always)]
    fn settles(&mut self, rule: u32, has_labels: bool) -> bool {
        let verdict = self.word(rule + candidate::VERDICT);
        if verdict >= self.scratch.best && !(has_labels && self.word(rule + candidate::LABELS) != 0)
        {
            return true;
        }
        let bits = |field| {
            u64::from(self.word(rule + field)) | u64::from(self.word(rule + field + 4)) << 32
        };
        if self.scratch.facts & bits(candidate::FACTS) != bits(candidate::TRUE_FACTS) {
            return false;
        }
        let exceptions = self.word(rule + candidate::EXCEPTIONS);
        if exceptions != 0 {
            self.scratch.found = 0;
            L::repeat(self.active(), |index| {
                let at = self.active_node(index, self.scratch.staying.length);
                if at & node::ENDS_EXCEPTIONS != 0 {
                    self.scratch.found = self.edge(at, exceptions);
                }
                self.scratch.found == 0
            });
            if self.scratch.found != 0 {
                return false;
            }
        }
        self.scratch.best = self.scratch.best.min(verdict);
        self.scratch.labels |= self.word(rule + candidate::LABELS);
        true
    }

    #[inline(always)]
    fn active(&self) -> u32 {
        let s = &*self.scratch;
        if s.failed == 0 { s.staying.length + s.passing[s.now as usize % 2].length } else { 0 }
    }

    /// The active nodes are the first `staying` that stay, and then those that pass.
    #[inline(always)]
    fn active_node(&self, index: u32, staying: u32) -> u32 {
        let s = &*self.scratch;
        if index < staying {
            s.staying.get(index)
        } else {
            s.passing[s.now as usize % 2].get(index - staying)
        }
    }

    /// Where a symbol leads from a node, or 0.
    #[inline(always)]
    fn edge(&self, from: u32, symbol: u32) -> u32 {
        let hash = bank::edge_hash(self.word(header::SEED), from, symbol);
        let table = self.word(header::EDGES);
        for place in bank::places(hash, self.word(header::EDGES + 4)) {
            if self.word(table + place) == from && self.word(table + place + 4) == symbol {
                return self.word(table + place + 8);
            }
        }
        0
    }

    #[inline(always)]
    fn enter(&mut self, next: u32) {
        let mut stays = next;
        if next & node::STAYS == 0 {
            let s = &mut *self.scratch;
            s.passing[!s.now as usize % 2].push(next, &mut s.failed);
            if next & node::HAS_DESCENT == 0 {
                return;
            }
            stays = self.field(next, node::DESCENT);
        }
        let s = &mut *self.scratch;
        push_once::<L>(&mut s.staying, stays, &mut s.found, &mut s.failed);
    }
}

#[inline(always)]
pub(super) fn push_once<L: Loops>(list: &mut List, item: u32, found: &mut u32, failed: &mut u32) {
    *found = 0;
    L::repeat(list.length.min(ROOM as u32), |index| {
        *found = (list.get(index) == item).into();
        *found == 0
    });
    if *found == 0 {
        list.push(item, failed);
    }
}
