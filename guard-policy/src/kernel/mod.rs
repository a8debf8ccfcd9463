//! Compiles read rules into the tables of [`guard_common::reads`], for a kernel program.

mod globs;
mod layout;
mod reversed;

use std::fmt;

use guard_common::reads::bank::{self, verdict};
use guard_common::reads::{Bank, Loops, Matcher, Scratch};

use self::reversed::Reversed;
use crate::{Access, Action, Policy, Verdict};

/// A rule about something other than the policy, which goes before all of the policy's own.
pub struct Override<'a, 'p> {
    /// The [facts](guard_common::reads::fact) that must be true.
    pub facts: u64,
    /// Which files it is about.
    pub files: Files<'a>,
    /// What it answers.
    pub verdict: Verdict<'p>,
}

/// The files of an [`Override`].
pub enum Files<'a> {
    /// Exactly the one at this path.
    Only(&'a [u8]),
    /// All but those whose last name fits one of these globs.
    AllBut {
        /// The globs for what is not a folder.
        files: &'a [&'a str],
        /// The globs for folders.
        folders: &'a [&'a str],
    },
}

/// Why a policy's reads cannot be judged in the kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unfit {
    /// The rule with this id asks, and the kernel cannot wait for an answer.
    Asks(String),
    /// A read can set a label that a rule on unix sockets depends on, and the kernel could not
    /// close such a socket before the read returns.
    LabelsSockets,
    /// The project's rule with this id lets reads through, but only those that other rules do.
    OnlyTightens(String),
    /// The tables would be too large.
    TooLarge,
}

impl fmt::Display for Unfit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Asks(rule) => write!(
                f,
                "the rule `{rule}` asks about reads, and the kernel cannot wait for an answer"
            ),
            Self::LabelsSockets => {
                write!(f, "a rule on unix sockets depends on a label, and reads set labels")
            }
            Self::OnlyTightens(rule) => {
                write!(f, "the project's rule `{rule}` flags or labels reads")
            }
            Self::TooLarge => {
                write!(f, "the read rules need more than {} KiB of tables", bank::BYTES >> 10)
            }
        }
    }
}

impl std::error::Error for Unfit {}

/// A policy's read rules, as the kernel takes them.
pub struct ReadTables {
    words: Vec<u32>,
    /// By rank: the action, the rule and its reason.
    verdicts: Vec<(Action, String, Option<String>)>,
}

impl Policy {
    /// Compiles the read rules. Of several overrides that apply, the first decides.
    pub fn read_tables<'p>(&'p self, overrides: &[Override<'_, 'p>]) -> Result<ReadTables, Unfit> {
        if self.labels_sockets {
            return Err(Unfit::LabelsSockets);
        }
        let default = self.verdict(None, self.default_for(Access::Read));
        let verdicts: Vec<_> =
            overrides.iter().map(|it| it.verdict).chain(self.verdicts()).chain([default]).collect();
        let reversed = Reversed::new(self, overrides);
        let ranks =
            reversed.nodes.iter().flat_map(|node| &node.candidates).map(|it| it.rank as usize);
        if let Some(asking) =
            ranks.map(|rank| &verdicts[rank]).chain([&default]).find(|it| it.action == Action::Ask)
        {
            return Err(Unfit::Asks(asking.rule.to_owned()));
        }
        let candidates = reversed.nodes.iter().flat_map(|node| &node.candidates);
        let own_ranks = candidates.filter_map(|it| it.rank.checked_sub(overrides.len() as u32));
        let mut tightening = own_ranks.filter(|rank| self.terms(*rank).only_tightens);
        if let Some(rank) = tightening.find(|rank| self.action(*rank).permits()) {
            return Err(Unfit::OnlyTightens(
                self.verdict(Some(rank), Action::Deny).rule.to_owned(),
            ));
        }
        let encode = |rank: u32| {
            rank << verdict::RANK_SHIFT
                | match verdicts[rank as usize].action {
                    Action::Allow => 0,
                    Action::Alert => verdict::NOTABLE,
                    Action::Redact => verdict::NOTABLE | verdict::REFUSES | verdict::DEFERS,
                    Action::Ask | Action::Deny => verdict::NOTABLE | verdict::REFUSES,
                    Action::Kill => verdict::NOTABLE | verdict::REFUSES | verdict::KILLS,
                }
        };
        let words = layout::lay_out(&reversed, encode, encode(verdicts.len() as u32 - 1))?;
        let own = |it: &Verdict| (it.action, it.rule.to_owned(), it.reason.map(str::to_owned));
        Ok(ReadTables { words, verdicts: verdicts.iter().map(own).collect() })
    }
}

impl ReadTables {
    /// Fills a bank that is not in force.
    pub fn write(&self, bank: &Bank) {
        bank.0.iter().zip(&self.words).for_each(|(place, word)| place.set(*word));
    }

    /// The verdict that the matcher means by a word, unless that says that it failed.
    ///
    /// It has no labels: the matcher gives those apart from the word.
    pub fn verdict(&self, word: u32) -> Option<Verdict<'_>> {
        let (action, rule, reason) = self.verdicts.get((word >> verdict::RANK_SHIFT) as usize)?;
        Some(Verdict { action: *action, rule, reason: reason.as_deref(), labels: 0 })
    }
}

/// Runs the kernel's matcher here, on a bank and an absolute path. Returns the verdict's word.
pub fn walk(bank: &Bank, path: &[u8], is_dir: bool, facts: u64) -> u32 {
    walk_with_labels(bank, path, is_dir, facts).0
}

/// Like [`walk`], and also returns the labels that the read sets.
pub fn walk_with_labels(bank: &Bank, path: &[u8], is_dir: bool, facts: u64) -> (u32, u64) {
    let mut scratch = Box::new(Scratch::EMPTY);
    scratch.facts = facts;
    let mut matcher = Matcher::<Host>::new(bank, &mut scratch, is_dir);
    for name in path.rsplit(|byte| *byte == b'/').filter(|name| !name.is_empty()) {
        matcher.next_name().iter_mut().zip(words(name)).for_each(|(place, word)| *place = word);
        matcher.step(name.len() as u32, true);
    }
    (matcher.finish(), scratch.labels.into())
}

/// A name as the matcher holds it.
fn words(name: &[u8]) -> impl Iterator<Item = u64> {
    let (whole, rest) = name.as_chunks();
    let last = rest.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
    whole.iter().copied().map(u64::from_le_bytes).chain([last])
}

struct Host;

impl Loops for Host {
    fn repeat(limit: u32, turn: impl FnMut(u32) -> bool) {
        let _ = (0..limit).all(turn);
    }
}
