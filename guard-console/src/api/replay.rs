//! Puts a past run's requests to an edited policy, and lists the verdicts that would change.
//!
//! Each is put to the saved policy too. Where that has the run's own rules and still gives another
//! verdict, the run knew something that its records do not tell, and the request cannot be replayed.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, Result};
use guard_audit::{Decision, Filter, Kind, Operation, Record, Start};
use guard_host::authority::split_authority;
use guard_host::explain::{self, Asker};
use guard_host::{Rules, Source};
use guard_policy::{Access, Action, BUILTIN_RULE, DEFAULT_RULE, Policy, Request, Verdict};
use guard_run::redact::clip;
use guard_run::{Consent, trial};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Console;

const MOST_KEPT: usize = 20_000;
const MOST_SHOWN: usize = 500;

#[derive(Deserialize)]
pub struct Replay {
    text: String,
    run: String,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Change {
    kind: Kind,
    target: String,
    was: Action,
    was_rule: String,
    now: Action,
    rule: String,
    /// Whether it is the edit that makes this verdict, and not the saved policy.
    by_edit: bool,
}

/// What a run may have known of a request, and its record does not say.
#[derive(Clone, Copy, Default)]
struct Guess {
    change: Option<guard_policy::Change>,
    is_dir: bool,
}

/// A policy as the run would have had it, with the labels that it would have under it so far.
struct Rerun<'a> {
    policy: Policy,
    labels: u64,
    workspace: &'a Path,
    /// Whether these are the very rules that the run had.
    is_the_runs: bool,
    /// The rules on keys of settings files, as they are written.
    on_settings: Vec<Value>,
}

impl<'a> Rerun<'a> {
    /// `folder` is where the run was started.
    fn new(console: &Console, text: &str, start: &'a Start, folder: &str) -> Result<Self> {
        let flags = start.flags.clone().unwrap_or_default();
        let from_there = |all: Vec<String>| {
            let is_rooted =
                |it: &str| ["/", "~", "**/", "$"].iter().any(|start| it.starts_with(start));
            all.into_iter()
                .map(|it| if is_rooted(&it) { it } else { format!("{folder}/{it}") })
                .collect()
        };
        let mut rules = Rules {
            profile: start.profile.clone(),
            allow_read: from_there(flags.allow_read),
            allow_write: from_there(flags.allow_write),
            allow_connect: flags.allow_connect,
            ..console.editor.rules()
        };
        let load = |rules: &Rules| {
            let mut source =
                Source::in_workspace(rules, &console.home, None, start.workspace.clone().into())?;
            (source.draft, source.has_undo) = (Some(text.into()), !flags.no_undo);
            source.learned = flags.learn.then(|| "/dev/null/learned".into());
            source.document().map(|it| (it, source))
        };
        // A flag that names a rule which the edit has removed would keep the policy from loading.
        let (plain, _) = load(&rules)?;
        rules.disable = flags.disable.iter().filter(|it| plain.has_rule(it)).cloned().collect();
        let has_rule = |flag: &&String| flag.split_once('=').is_some_and(|it| plain.has_rule(it.0));
        rules.except = flags.except.iter().filter(has_rule).cloned().collect();
        let (document, source) = load(&rules)?;
        let written = document.outlines().into_iter().map(|it| it.written);
        Ok(Self {
            on_settings: written.filter(|it| it.get("settings").is_some()).collect(),
            policy: source.compile(&document, &[])?,
            labels: 0,
            workspace: start.workspace.as_ref(),
            is_the_runs: start.rules == Some(trial::digest(&document)),
        })
    }

    /// Nothing for a record that is no request to the policy.
    fn verdict(&self, record: &Record, guess: Guess) -> Option<Verdict<'_>> {
        let (policy, target) = (&self.policy, &record.target);
        let program =
            if record.kind == Kind::Exec { record.caller.as_ref() } else { Some(&record.program) };
        let program = program.filter(|_| policy.has_program_conditions()).map(Path::new);
        let facts = explain::facts(policy, program, &[]).ok()?
            | self.labels
            | guess.change.map_or(0, |it| it.fact());
        let asker = Asker {
            policy,
            facts,
            folder: record.folder.as_ref().map_or(self.workspace, Path::new),
        };
        let file = |access, path: &str| {
            path.starts_with('/').then(|| asker.place(access, path.as_ref(), guess.is_dir).1)
        };
        let verdict = match record.kind {
            _ if record.rule == BUILTIN_RULE || record.is(Operation::Revert) => None,
            Kind::Read => file(Access::Read, target),
            Kind::Write => file(Access::Write, target),
            Kind::Exec if record.argv.is_empty() => None,
            Kind::Exec => Some(
                asker
                    .started(target.as_ref(), record.argv.iter().map(Into::into).collect())
                    .ok()?
                    .1,
            ),
            Kind::Http => Some(asker.http(target).ok()?.1),
            Kind::Dns => Some(policy.decide(&Request::Lookup(target), facts)),
            Kind::Connect if target.starts_with("unix:@") => Some(asker.connect(target).ok()?.1),
            Kind::Connect if target.contains('/') => {
                file(Access::Connect, target.trim_start_matches("unix:"))
            }
            Kind::Connect => {
                let (name, port) = split_authority(target)?;
                let address = record.address.as_ref().and_then(|it| it.parse().ok());
                Some(match name.parse::<IpAddr>().is_ok() || name == "localhost" {
                    true => asker.connect(target).ok()?.1,
                    false => {
                        policy.decide(&Request::Host { name: &name, port: port?, address }, facts)
                    }
                })
            }
            Kind::Run | Kind::Syscall | Kind::Rail | Kind::Lost => None,
        }?;
        // What a flag has allowed, such as reading the run's certificates, it would allow again.
        let by_flag = Verdict { action: Action::Allow, rule: "a flag", ..verdict };
        Some(if verdict.rule == DEFAULT_RULE && record.rule.starts_with("--") {
            by_flag
        } else {
            verdict
        })
    }

    /// The first guess with which it gives the recorded verdict, or else the likeliest.
    fn guess(&self, record: &Record, is_dir: bool) -> Guess {
        use guard_policy::Change::{Harmless, Own, Scratch};
        let sorts = [None, Some(Harmless), Some(Own), Some(Scratch)];
        let sorts = &sorts[..if matches!(record.kind, Kind::Write | Kind::Exec) { 4 } else { 1 }];
        let mut all = [is_dir, !is_dir]
            .into_iter()
            .flat_map(|is_dir| sorts.iter().map(move |&change| Guess { change, is_dir }));
        let fits =
            |it: &Guess| self.verdict(record, *it).is_none_or(|it| self.explains(&it, record));
        all.find(fits).unwrap_or(Guess { change: None, is_dir })
    }

    /// Whether a verdict can have led to a record.
    fn explains(&self, verdict: &Verdict, record: &Record) -> bool {
        let (was, is_same_rule) = (recorded(record), verdict.rule == record.rule);
        verdict.action == was
            || is_same_rule
                && match verdict.action {
                    // A file with no secret is simply read, and one that cannot be copied is refused.
                    Action::Redact => true,
                    Action::Deny => {
                        was == Action::Ask
                            && self.policy.heeds(verdict.rule, guard_policy::Change::Harmless)
                    }
                    _ => false,
                }
    }

    /// Whether it may judge a write otherwise than `other` does, for something that the record lacks:
    /// the keys that were set, where a file was moved or linked to, or what a moved folder held.
    fn may_differ_unseen(&self, other: &Self, record: &Record, is_file: impl Fn() -> bool) -> bool {
        let path = Path::new(&record.target);
        let read = |it: &Self| {
            let asker = Asker { policy: &it.policy, facts: it.labels, folder: it.workspace };
            asker.place(Access::Read, path, false).1.action
        };
        if record.kind != Kind::Write || self.is_the_runs || record.decision >= Decision::Deny {
            false
        } else if record.is(Operation::RenameFrom) || record.is(Operation::Link) {
            !is_file() || read(self) != read(other)
        } else {
            self.on_settings != other.on_settings
                && (guard_run::settings::is_git_config(path) || path.ends_with(".claude.json"))
        }
    }

    /// Judges a record, and takes on its labels.
    fn step(&mut self, record: &Record, guess: Guess) -> Option<Outcome> {
        let verdict = self.verdict(record, guess)?;
        let goes_ahead = verdict.action <= Action::Redact || record.decision < Decision::Deny;
        let outcome = Outcome {
            action: verdict.action,
            rule: verdict.rule.into(),
            is_as_recorded: self.explains(&verdict, record),
        };
        self.labels |= if goes_ahead { verdict.labels } else { 0 };
        Some(outcome)
    }
}

#[derive(PartialEq)]
struct Outcome {
    action: Action,
    rule: String,
    is_as_recorded: bool,
}

/// The action that a record tells of. Its decision is how a question ended.
fn recorded(record: &Record) -> Action {
    match record.decision {
        _ if record.asked || record.reason.as_deref().is_some_and(Consent::is_told_in) => {
            Action::Ask
        }
        Decision::Allow => Action::Allow,
        Decision::Alert => Action::Alert,
        Decision::Redact => Action::Redact,
        Decision::Deny => Action::Deny,
        Decision::Kill => Action::Kill,
    }
}

/// Whether a record has lost part of its request, to a mask or to its length.
fn is_partial(record: &Record) -> bool {
    let words = record.argv.iter().filter(|_| record.kind == Kind::Exec);
    words.chain([&record.target]).any(|it| it.contains('…') || it.contains("[redacted:"))
}

pub fn replay(console: &Console, Replay { text, run }: Replay) -> Result<Value> {
    let filter = Filter { run: Some(run), is_brief: true, ..Filter::default() };
    let milestones =
        console.records().page(&Filter { kind: Some(Kind::Run), ..filter.clone() }, 0)?.records;
    let began = milestones.into_iter().find_map(|it| Some((it.start?, it.folder)));
    let (start, folder) = began.context("the audit store no longer has the start of that run")?;
    let rerun =
        |text: &str| Rerun::new(console, text, &start, folder.as_ref().unwrap_or(&start.workspace));
    let (mut edited, mut saved) =
        (rerun(&text)?, console.editor.saved().and_then(|it| rerun(&it)).ok());
    let saved_is_the_runs = saved.as_ref().is_some_and(|it| it.is_the_runs);

    let (mut changes, mut folders) = (HashMap::<Change, u64>::new(), HashSet::new());
    let mut files = HashSet::new();
    let [mut judged, mut left_out, mut changed] = [0u64; 3];
    let mut after = Some(0);
    while let Some(page) = after.map(|after| console.records().page(&filter, after)).transpose()? {
        after = page.more.then_some(page.next);
        for record in page.records.iter().filter(|it| it.kind != Kind::Run) {
            folders.extend(record.is(Operation::Mkdir).then(|| record.target.clone()));
            let is_dir = folders.contains(&record.target) || Path::new(&record.target).is_dir();
            files.extend(record.is(Operation::Create).then(|| record.target.clone()));
            let is_file = || files.contains(&record.target) || Path::new(&record.target).is_file();
            let guess = saved.as_ref().unwrap_or(&edited).guess(record, is_dir);
            let (before, now) =
                (saved.as_mut().and_then(|it| it.step(record, guess)), edited.step(record, guess));
            let by_edit = before != now;
            let is_unknown = |it: &Outcome| match it.is_as_recorded {
                true => {
                    let unseen = |it| edited.may_differ_unseen(it, record, is_file);
                    is_partial(record) || saved.as_ref().is_some_and(unseen)
                }
                false => {
                    edited.is_the_runs || !by_edit && (saved_is_the_runs || is_partial(record))
                }
            };
            let Some(now) = now.filter(|it| !is_unknown(it)) else {
                left_out = left_out.saturating_add(record.count);
                continue;
            };
            judged = judged.saturating_add(record.count);
            if now.is_as_recorded {
                continue;
            }
            changed = changed.saturating_add(if by_edit { record.count } else { 0 });
            let target = match record.kind {
                Kind::Exec => clip(guard_text::quote_all(&record.argv).as_bytes(), 400),
                _ => record.target.clone(),
            };
            let (kind, was, was_rule) = (record.kind, recorded(record), record.rule.clone());
            let change =
                Change { kind, target, was, was_rule, now: now.action, rule: now.rule, by_edit };
            if changes.len() < MOST_KEPT || changes.contains_key(&change) {
                let count = changes.entry(change).or_default();
                *count = count.saturating_add(record.count);
            }
        }
    }
    let mut changes: Vec<_> = changes.into_iter().collect();
    changes.sort_by_cached_key(|(it, count)| {
        (Reverse((it.by_edit, it.now.max(it.was), *count)), it.target.clone())
    });
    let is_cut = changes.len() > MOST_SHOWN;
    changes.truncate(MOST_SHOWN);
    Ok(
        json!({ "changes": changes, "judged": judged, "changed": changed, "left_out": left_out, "cut": is_cut }),
    )
}
