//! A document compiled for one run.

mod place;

use std::cmp::Reverse;

use guard_common::address::AddressRule;

pub use self::place::Place;
use crate::document::{Defaults, Rule};
use crate::error::Flaw;
use crate::matcher::facts::{Facts, Terms};
use crate::matcher::{Commands, Found, Hosts, Rank, Requests, SettingRules, Sockets, Trie};
use crate::pattern::HostPattern;
use crate::speller::Speller;
use crate::{
    Access, Action, BUILTIN_RULE, Change, Context, DEFAULT_RULE, Document, Error, Protected,
    Request, Settings, Verdict,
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
    hosts: Hosts,
    requests: Requests,
    /// The hosts that have a credential.
    lent: Vec<HostPattern>,
    settings: SettingRules,
    facts: Facts,
    /// Whether a read can set a label, while a rule on unix sockets depends on one.
    pub(crate) labels_sockets: bool,
}

/// What a rule answers when it decides.
#[derive(Debug)]
struct Outcome {
    action: Action,
    id: String,
    reason: Option<String>,
    terms: Terms,
    is_quiet: bool,
}

/// A rule from either of the two places that rules come from.
enum Contender<'a> {
    Protected(&'a Protected),
    Written(&'a Rule),
}

impl Contender<'_> {
    fn outcome(&self, facts: &mut Facts, speller: &mut Speller) -> Outcome {
        match self {
            Self::Protected(protected) => Outcome {
                action: Action::Deny,
                id: BUILTIN_RULE.to_owned(),
                reason: Some(protected.reason.to_owned()),
                terms: Terms::default(),
                is_quiet: false,
            },
            Self::Written(rule @ Rule { written, .. }) => Outcome {
                action: written.action,
                id: written.id.clone(),
                reason: written.reason.clone(),
                terms: facts.terms(rule, speller),
                is_quiet: written.quiet,
            },
        }
    }
}

impl Policy {
    /// Compiles a document. It fails only if a path in the context is not absolute, or if the
    /// context's labels leave no room for the document's.
    pub fn compile(document: &Document, context: &Context) -> Result<Self, Error> {
        check(context)?;
        let folders = document.rules.iter().filter_map(|rule| rule.project.as_deref());
        let mut projects: Vec<_> =
            folders.map(|workspace| Context { workspace, ..*context }).collect();
        projects.dedup_by_key(|it| it.workspace);
        let mut speller = Speller::new(context);
        let mut facts = Facts::new(context.labels, &document.rules)?;
        let mut contenders: Vec<_> = (context.protected.iter().map(Contender::Protected))
            .chain(document.rules.iter().map(Contender::Written))
            .map(|contender| (contender.outcome(&mut facts, &mut speller), contender))
            .collect();
        // The sort is stable, so of equally strict rules the first keeps the lowest rank.
        contenders.sort_by_key(|(outcome, _)| Reverse(outcome.action));

        let mut policy = Self {
            outcomes: Vec::with_capacity(contenders.len()),
            defaults: document.defaults,
            paths: Trie::default(),
            commands: Commands::default(),
            sockets: Sockets::default(),
            hosts: Hosts::default(),
            requests: Requests::default(),
            lent: document.credentials().iter().flat_map(|it| it.hosts.clone()).collect(),
            settings: SettingRules::default(),
            facts,
            labels_sockets: document.rules.iter().any(Rule::labels_reads)
                && document.rules.iter().any(Rule::judges_sockets_by_label),
        };
        for (rank, (outcome, contender)) in (0..).zip(contenders) {
            let terms = outcome.terms;
            policy.outcomes.push(outcome);
            match contender {
                Contender::Protected(protected) => {
                    policy.paths.protect(rank, protected, &mut speller)
                }
                Contender::Written(rule) => {
                    let rule = &*rule.on(context.machine);
                    let own =
                        projects.iter().find(|it| Some(it.workspace) == rule.project.as_deref());
                    let context = own.unwrap_or(context);
                    speller.context = context;
                    policy.settings.add(rank, rule);
                    policy.paths.add(rank, rule, &mut speller);
                    policy.commands.add(rank, rule, terms, &mut speller);
                    policy.sockets.add(rank, rule, terms, context);
                    policy.hosts.add(rank, rule, terms);
                    policy.requests.add(rank, rule, terms);
                }
            }
        }
        Ok(policy)
    }

    /// The verdict of the strictest rule that matches and whose conditions hold, or the default.
    ///
    /// `facts` are the run's labels, joined with the caller's [`Policy::program_facts`].
    pub fn decide(&self, request: &Request, facts: u64) -> Verdict<'_> {
        let Defaults { exec, connect, .. } = self.defaults;
        let found = match *request {
            Request::File { access, path, is_dir } => {
                return self.place(path).decide(access, is_dir, facts);
            }
            Request::Exec(command) => {
                return self.conclude(self.commands.decide(command, exec, facts), exec);
            }
            Request::Setting { file, key, value } => {
                return self.conclude(self.settings.decide(file, key, value), Action::Allow);
            }
            Request::Http(request) => {
                return self.conclude(self.requests.decide(request, facts), Action::Allow);
            }
            Request::Address(address) => self.sockets.address(address, facts),
            Request::Host { name, port, address } => self.hosts.decide(name, port, address, facts),
            Request::Lookup(name) => self.hosts.look_up(name, connect, facts),
            Request::Abstract(name) => self.sockets.abstract_name(name, facts),
        };
        self.conclude(found, connect)
    }

    /// The verdict on a file of settings that could hold anything.
    pub fn strictest_on(&self, file: Settings) -> Verdict<'_> {
        self.verdict(self.settings.strictest_on(file), Action::Allow)
    }

    /// Whether any name pattern or name exception fits a name, given as for [`Request::Host`].
    pub fn names(&self, name: &str) -> bool {
        self.hosts.names(name) || self.read_hosts().any(|host| host.fits(name))
    }

    /// Whether the rule with this id is `quiet`.
    pub fn is_quiet(&self, rule: &str) -> bool {
        self.outcomes.iter().any(|it| it.is_quiet && it.id == rule)
    }

    /// Whether it has a condition on this sort of change.
    pub fn heeds(&self, rule: &str, change: Change) -> bool {
        self.outcomes.iter().any(|it| it.terms.test(change) && it.id == rule)
    }

    /// Whether any rule has the action `redact`.
    pub fn redacts(&self) -> bool {
        self.outcomes.iter().any(|it| it.action == Action::Redact)
    }

    /// Whether any host has an `http` rule or a credential.
    pub fn reads_requests(&self) -> bool {
        self.read_hosts().next().is_some()
    }

    /// Whether this one has.
    pub fn reads_requests_to(&self, name: &str, port: u16) -> bool {
        self.read_hosts().any(|host| host.holds(name, port))
    }

    fn read_hosts(&self) -> impl Iterator<Item = &HostPattern> {
        self.requests.patterns().map(|it| &it.host).chain(&self.lent)
    }

    /// The facts of a process that runs the file at this real path.
    ///
    /// A program that is tampered with meets no condition that would loosen the policy. An unknown
    /// one also meets every condition that would tighten it.
    pub fn program_facts(&self, program: Option<&[u8]>, is_tampered: bool) -> u64 {
        self.facts.of_program(program, is_tampered)
    }

    /// Whether [`Policy::program_facts`] can be anything but 0.
    pub fn has_program_conditions(&self) -> bool {
        self.facts.has_programs()
    }

    /// The names of the labels among some facts.
    pub fn label_names(&self, bits: u64) -> Vec<&str> {
        self.facts.label_names(bits)
    }

    /// Every label in the order of its bit: those of the [`Context`], then the policy's own.
    pub fn all_labels(&self) -> &[crate::Label] {
        &self.facts.labels
    }

    /// The matcher's state at an absolute path that holds no `.` or `..`.
    pub fn place(&self, path: &[u8]) -> Place<'_> {
        Place::at(self, path)
    }

    /// A list for the kernel that allows the same IP destinations as [`Policy::decide`] permits.
    ///
    /// It ends with the default, and has at most [`guard_common::address::MAX_ENTRIES`] entries.
    pub fn address_entries(&self) -> Vec<AddressRule> {
        self.sockets.entries(self.defaults.connect)
    }

    /// What each rule answers, by rank.
    pub(crate) fn verdicts(&self) -> impl Iterator<Item = Verdict<'_>> {
        (0..self.outcomes.len() as Rank).map(|rank| self.verdict(Some(rank), Action::Deny))
    }

    pub(crate) fn terms(&self, rank: Rank) -> &Terms {
        &self.outcomes[rank as usize].terms
    }

    pub(crate) fn action(&self, rank: Rank) -> Action {
        self.outcomes[rank as usize].action
    }

    /// The verdict for what a matcher found, labels included.
    pub(crate) fn conclude(&self, found: Found, default: Action) -> Verdict<'_> {
        let own = self.verdict(found.rank, default);
        let tightened = found.tightening.map(|rank| self.verdict(Some(rank), default));
        let verdict = tightened.filter(|it| it.action > own.action).unwrap_or(own);
        Verdict { labels: if verdict.action < Action::Deny { found.labels } else { 0 }, ..verdict }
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
            Some(Outcome { action, id, reason, .. }) => {
                Verdict { action: *action, rule: id, reason: reason.as_deref(), labels: 0 }
            }
            None => Verdict { action: default, rule: DEFAULT_RULE, reason: None, labels: 0 },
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
