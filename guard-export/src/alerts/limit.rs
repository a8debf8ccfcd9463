//! A webhook's rate limit, and the count of what it holds back.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::config::Rate;

const MAX_LABELS: usize = 8;
const OTHER: &str = "other";

/// A sliding window: chat services ban a sender for the burst that a token bucket allows.
pub struct Limiter {
    rate: Rate,
    sent: VecDeque<Instant>,
}

impl Limiter {
    pub fn new(rate: Rate) -> Self {
        Self { rate, sent: VecDeque::new() }
    }

    pub fn has_room(&mut self, now: Instant) -> bool {
        while self.sent.pop_front_if(|sent| now - *sent >= self.rate.period).is_some() {}
        (self.sent.len() as u64) < self.rate.count
    }

    /// A fifth of the limit is kept for what is urgent, so that a flood does not hide it.
    pub fn has_spare_room(&mut self, now: Instant) -> bool {
        self.has_room(now) && (self.sent.len() as u64) < self.rate.count - self.rate.count / 5
    }

    pub fn count(&mut self, now: Instant) {
        self.sent.push_back(now);
    }
}

/// How many alerts were not sent, by what they were about.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Held(pub BTreeMap<String, u64>);

impl Held {
    pub fn add(&mut self, label: &str, count: u64) {
        let fits = self.0.len() < MAX_LABELS || self.0.contains_key(label);
        let total = self.0.entry(if fits { label } else { OTHER }.to_owned()).or_default();
        *total = total.saturating_add(count);
    }

    pub fn total(&self) -> u64 {
        self.0.values().fold(0, |total, count| total.saturating_add(*count))
    }

    pub fn drop_labels(&mut self) {
        self.0 = [(OTHER.to_owned(), self.total())].into();
    }
}
