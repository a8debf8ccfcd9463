//! The texts of a reply that are still streaming.

use std::collections::HashMap;

use guard_rail::{Refusal, TextStream};

use super::Common;
use crate::search_blocks::SearchBlocks;

#[derive(Default)]
pub struct Texts {
    /// By their places in the reply.
    open: HashMap<String, (TextStream, SearchBlocks)>,
}

impl Texts {
    pub fn is_holding(&self) -> bool {
        self.open.values().any(|it| it.0.is_holding_all())
    }
}

impl Common {
    /// Takes more of the text at a place, and returns what may go on.
    pub(super) fn more(&mut self, place: &str, text: &str) -> String {
        if self.judge.withheld.is_some() || text.is_empty() {
            return String::new();
        }
        let new = || (self.judge.stream(), SearchBlocks::default());
        let (stream, blocks) = self.texts.open.entry(place.to_owned()).or_insert_with(new);
        let settled = self
            .judge
            .feed(stream, Some(text))
            .map(|it| self.judge.restore_searched(blocks, it, false));
        settled.unwrap_or_else(|refusal| self.refuse(refusal))
    }

    /// The rest of it.
    pub(super) fn rest(&mut self, place: &str) -> String {
        let Some((mut stream, mut blocks)) = self.texts.open.remove(place) else {
            return String::new();
        };
        let settled = self
            .judge
            .feed(&mut stream, None)
            .map(|it| self.judge.restore_searched(&mut blocks, it, true));
        settled.unwrap_or_else(|refusal| self.refuse(refusal))
    }

    fn refuse(&mut self, refusal: Refusal) -> String {
        self.texts.open.clear();
        format!("\n\n{}", self.judge.withheld.insert(refusal))
    }
}
