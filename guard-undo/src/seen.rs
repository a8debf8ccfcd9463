//! Which paths are already in the log, remembered by keyed hash to keep memory small.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::mem;

use crate::path::ancestors;

/// How many made paths fill a generation: just under what a table of 5 MB holds.
const GENERATION: usize = 450_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// The log says nothing of it.
    New,
    /// The log has its original. `whole` if it also has all that was beneath.
    Logged { whole: bool },
    /// Nothing was there before the run.
    Made,
}

/// Made paths that are long unused are forgotten. That costs only time: such a path is logged
/// again, and the first line about a path is the one that counts.
#[derive(Default)]
pub struct Seen {
    keys: RandomState,
    logged: HashMap<u64, bool>,
    made: HashSet<u64>,
    made_earlier: HashSet<u64>,
}

impl Seen {
    pub fn place(&mut self, path: &[u8]) -> Place {
        match self.own_place(path) {
            Place::New => {
                let covers = |place| matches!(place, Place::Made | Place::Logged { whole: true });
                let covered = ancestors(path).any(|above| covers(self.own_place(above)));
                if covered { Place::Made } else { Place::New }
            }
            place => place,
        }
    }

    fn own_place(&mut self, path: &[u8]) -> Place {
        let key = self.keys.hash_one(path);
        if self.made.contains(&key) {
            Place::Made
        } else if self.made_earlier.contains(&key) {
            self.add_made(path);
            Place::Made
        } else {
            self.logged.get(&key).map_or(Place::New, |&whole| Place::Logged { whole })
        }
    }

    pub fn add_made(&mut self, path: &[u8]) {
        if self.made.len() == GENERATION {
            mem::swap(&mut self.made, &mut self.made_earlier);
            self.made.clear();
        }
        self.made.insert(self.keys.hash_one(path));
    }

    pub fn add_logged(&mut self, path: &[u8], whole: bool) {
        self.logged.insert(self.keys.hash_one(path), whole);
    }
}
