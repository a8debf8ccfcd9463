//! A document compiled for one run.

use std::cmp::Reverse;

use guard_common::address::Entry;

use crate::context::Speller;
use crate::document::{Defaults, Rule};
use crate::error::Flaw;
use crate::matcher::{Commands, Place, Rank, Sockets, Trie};
use crate::{
    Access, Action, BUILTIN_RULE, Context, DEFAULT_RULE, Document, Error, Protected, Request,
    Verdict,
};

/// Judges requests. It never changes, does no I/O, and can be shared between threads.
#[derive(Debug)]
pub struct Policy {
    /// Indexed by [`Rank`].
    outcomes: Vec<Outcome>,
    defaults: Defaults,
    pub(crate) paths: Trie,
    commands: Commands,
    sockets: Sockets,
}

/// What a rule answers when it decides.
#[derive(Debug)]
struct Outcome {
    action: Action,
    id: String,
    reason: Option<String>,
}

/// A rule from either of the two places that rules come from.
enum Contender<'a> {
    Protected(&'a Protected),
    Written(&'a Rule),
}

impl Contender<'_> {
    fn outcome(&self) -> Outcome {
        match self {
            Self::Protected(protected) => Outcome {
                action: Action::Deny,
                id: BUILTIN_RULE.to_owned(),
                reason: Some(protected.reason.to_owned()),
            },
            Self::Written(Rule { written, .. }) => Outcome {
                action: written.action,
                id: written.id.clone(),
                reason: written.reason.clone(),
            },
        }
    }
}

impl Policy {
    /// Compiles a document. It fails only if a path in the context is not absolute.
    pub fn compile(document: &Document, context: &Context) -> Result<Self, Error> {
        check(context)?;
        let mut contenders: Vec<_> = (context.protected.iter().map(Contender::Protected))
            .chain(document.rules.iter().map(Contender::Written))
            .map(|contender| (contender.outcome(), contender))
            .collect();
        // The sort is stable, so of equally strict rules the first keeps the lowest rank.
        contenders.sort_by_key(|(outcome, _)| Reverse(outcome.action));

        let mut speller = Speller::new(context);
        let mut policy = Self {
            outcomes: Vec::with_capacity(contenders.len()),
            defaults: document.defaults,
            paths: Trie::default(),
            commands: Commands::default(),
            sockets: Sockets::default(),
        };
        for (rank, (outcome, contender)) in (0..).zip(contenders) {
            policy.outcomes.push(outcome);
            match contender {
                Contender::Protected(protected) => {
                    policy.paths.protect(rank, protected, &mut speller)
                }
                Contender::Written(rule) => {
                    policy.paths.add(rank, rule, &mut speller);
                    policy.commands.add(rank, rule, &mut speller);
                    policy.sockets.add(rank, rule, context);
                }
            }
        }
        Ok(policy)
    }

    /// The verdict of the strictest rule that matches, or else the default.
    pub fn decide(&self, request: &Request) -> Verdict<'_> {
        let Defaults { exec, connect, .. } = self.defaults;
        match *request {
            Request::File { access, path, is_dir } => self.place(path).decide(access, is_dir),
            Request::Exec(command) => self.verdict(self.commands.decide(command, exec), exec),
            Request::Address(address) => self.verdict(self.sockets.address(address), connect),
            Request::Abstract(name) => self.verdict(self.sockets.abstract_name(name), connect),
        }
    }

    /// The matcher's state at an absolute path that holds no `.` or `..`.
    pub fn place(&self, path: &[u8]) -> Place<'_> {
        Place::at(self, path)
    }

    /// A list for the kernel that allows the same IP destinations as [`Policy::decide`] permits.
    ///
    /// It ends with the default, and has at most [`guard_common::address::MAX_ENTRIES`] entries.
    pub fn address_entries(&self) -> Vec<Entry> {
        self.sockets.entries(self.defaults.connect)
    }

    /// What each rule answers, by rank.
    pub(crate) fn verdicts(&self) -> impl Iterator<Item = Verdict<'_>> {
        (0..self.outcomes.len() as Rank).map(|rank| self.verdict(Some(rank), Action::Deny))
    }

    pub(crate) fn default_for(&self, access: Access) -> Action {
        match access {
            Access::Read => self.defaults.read,
            Access::Write => self.defaults.write,
            Access::Connect => self.defaults.connect,
        }
    }

    /// What the rule of this rank answers, or `default` if no rule matched.
    pub(crate) fn verdict(&self, rank: Option<Rank>, default: Action) -> Verdict<'_> {
        match rank.map(|rank| &self.outcomes[rank as usize]) {
            Some(Outcome { action, id, reason }) => {
                Verdict { action: *action, rule: id, reason: reason.as_deref() }
            }
            None => Verdict { action: default, rule: DEFAULT_RULE, reason: None },
        }
    }
}

fn check(context: &Context) -> Result<(), Flaw> {
    let protected = context.protected.iter().map(|entry| ("protected path", &*entry.path));
    let mut paths = [("home folder", context.home), ("workspace", context.workspace)]
        .into_iter()
        .chain(protected);
    match paths.find(|(_, path)| !path.has_root()) {
        Some((what, path)) => {
            Err(Flaw::new(format!("the {what} `{}` is not an absolute path", path.display())))
        }
        None => Ok(()),
    }
}
