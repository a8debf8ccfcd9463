//! Puts a past run's requests to an edited policy, and lists the verdicts that would change.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, Result};
use guard_audit::{Decision, Filter, Kind, Operation, Record};
use guard_host::authority::split_authority;
use guard_host::explain::{
    Asker, {self},
};
use guard_policy::{Access, Action, BUILTIN_RULE, Policy, Request, Verdict};
use guard_run::redact::clip;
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
    /// Whether the saved policy gives another verdict, so that it is the edit which makes this one.
    by_edit: bool,
}

/// A policy, with the labels that the run would have under it so far.
struct Trial<'a> {
    policy: Policy,
    labels: u64,
    workspace: &'a Path,
    /// Those that the run made, which may be gone.
    folders: HashSet<String>,
}

impl Trial<'_> {
    fn judge(&mut self, record: &Record) -> Option<(Action, String)> {
        let Self { policy, labels, workspace, folders } = self;
        folders.extend(record.is(Operation::Mkdir).then(|| record.target.clone()));
        let program = policy.has_program_conditions().then_some(Path::new(&record.program));
        let facts = explain::facts(policy, program.filter(|_| record.kind != Kind::Exec), &[])
            .ok()?
            | *labels;
        let Verdict { action, rule, labels: more, .. } = verdict(
            Asker { policy, facts, folder: workspace },
            record,
            folders.contains(&record.target),
        )?;
        *labels |= if action.permits() || record.decision < Decision::Deny { more } else { 0 };
        Some((action, rule.into()))
    }
}

/// Nothing for a record that is no request, or that does not hold all of its request.
fn verdict<'p>(asker: Asker<'_, 'p>, record: &Record, is_made: bool) -> Option<Verdict<'p>> {
    let target = &record.target;
    let decide = |request| Some(asker.policy.decide(&request, asker.facts));
    let file = |access, path: &str| {
        let path = Path::new(path);
        let is_dir = is_made || path.is_dir();
        path.has_root().then(|| asker.place(access, path, is_dir).1)
    };
    match record.kind {
        _ if record.rule == BUILTIN_RULE || record.is(Operation::Revert) => None,
        Kind::Read => file(Access::Read, target),
        Kind::Write => file(Access::Write, target),
        Kind::Exec => Some(
            asker.started(target.as_ref(), record.argv.iter().map(Into::into).collect()).ok()?.1,
        ),
        Kind::Http => Some(asker.http(target).ok()?.1),
        Kind::Dns => decide(Request::Lookup(target)),
        Kind::Connect if target.starts_with("unix:@") => Some(asker.connect(target).ok()?.1),
        Kind::Connect if target.contains('/') => {
            file(Access::Connect, target.trim_start_matches("unix:"))
        }
        Kind::Connect => {
            let ((name, port), address) =
                (split_authority(target)?, record.address.as_ref().and_then(|it| it.parse().ok()));
            match name.parse::<IpAddr>().is_ok() || name == "localhost" {
                true => Some(asker.connect(target).ok()?.1),
                false => Some(
                    asker
                        .policy
                        .decide(&Request::Host { name: &name, port: port?, address }, asker.facts),
                ),
            }
        }
        Kind::Run | Kind::Syscall | Kind::Rail | Kind::Lost => None,
    }
}

pub fn replay(console: &Console, Replay { text, run }: Replay) -> Result<Value> {
    let filter = Filter { run: Some(run.clone()), is_brief: true, ..Filter::default() };
    let milestones =
        console.records().page(&Filter { kind: Some(Kind::Run), ..filter.clone() }, 0)?.records;
    let start = milestones.into_iter().find_map(|it| it.start);
    let start = start.context("the audit store no longer has the start of that run")?;
    let trial = |text: &str| {
        let source = console.editor.source(
            text,
            start.workspace.as_ref(),
            start.profile.as_deref(),
            &console.home,
        )?;
        anyhow::Ok(Trial {
            policy: source.compile(&source.document()?, &[])?,
            labels: 0,
            folders: HashSet::new(),
            workspace: start.workspace.as_ref(),
        })
    };
    let (mut edited, mut saved) =
        (trial(&text)?, console.editor.saved().and_then(|it| trial(&it)).ok());

    let (mut changes, mut judged, mut left_out, mut changed) =
        (HashMap::<Change, u64>::new(), 0u64, 0u64, 0u64);
    let mut after = Some(0);
    while let Some(page) = after.map(|after| console.records().page(&filter, after)).transpose()? {
        after = page.more.then_some(page.next);
        for record in page.records.iter().filter(|it| it.kind != Kind::Run) {
            let before = saved.as_mut().and_then(|it| it.judge(record));
            let Some((now, rule)) = edited.judge(record) else {
                left_out = left_out.saturating_add(record.count);
                continue;
            };
            judged = judged.saturating_add(record.count);
            // A record holds how a question ended, and not always that there was one.
            let has_asked = record.asked
                || before.as_ref().is_some_and(|it| *it == (Action::Ask, record.rule.clone()));
            let was = match record.decision {
                _ if has_asked => Action::Ask,
                Decision::Allow => Action::Allow,
                Decision::Alert | Decision::Redact => Action::Alert,
                Decision::Deny => Action::Deny,
                Decision::Kill => Action::Kill,
            };
            // A redacted file with no secret in it is recorded as allowed.
            let is_redacted = record.decision == Decision::Redact && record.kind == Kind::Read
                || was == Action::Allow
                    && before
                        .as_ref()
                        .is_some_and(|it| *it == (Action::Redact, record.rule.clone()));
            let was = if is_redacted { Action::Redact } else { was };
            if now == was {
                continue;
            }
            let target = if record.kind == Kind::Exec {
                clip(record.argv.join(" ").as_bytes(), 400)
            } else {
                record.target.clone()
            };
            let by_edit = before.is_none_or(|it| it.0 != now);
            changed = changed.saturating_add(if by_edit { record.count } else { 0 });
            let change = Change {
                kind: record.kind,
                target,
                was,
                was_rule: record.rule.clone(),
                now,
                rule,
                by_edit,
            };
            if changes.len() < MOST_KEPT || changes.contains_key(&change) {
                changes
                    .entry(change)
                    .and_modify(|it| *it = it.saturating_add(record.count))
                    .or_insert(record.count);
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
