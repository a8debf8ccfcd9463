//! What each step of a run did.

use std::collections::{BTreeMap, HashSet};
use std::io;

use super::diff::{Changed, Delta, Out, describe};
use super::history::{Checkpoint, History, Trail};
use super::kept::Files;
use crate::format::{Refusal, Risk};
use crate::path::{bytes, relative};
use crate::read::repositories::Repositories;
use crate::state::Millis;
use crate::{BOOKKEEPING, Step};

/// All that a run did.
#[derive(Debug)]
pub struct Timeline {
    /// When and how it ended, unless it is live.
    pub ended: Option<(Millis, String)>,
    /// In order. One that is the agent's own is left out if nothing came of it.
    pub steps: Vec<StepSummary>,
    /// How many files of its own state the agent changed by itself.
    pub bookkeeping: usize,
    /// Steps up to this one have lost checkpoints to the journal's cap.
    pub dropped_until: Option<Step>,
}

/// One step.
#[derive(Debug)]
pub struct StepSummary {
    /// Its number.
    pub step: Step,
    /// Its command, safe for a terminal.
    pub command: String,
    /// Each path that it changed: from the workspace, or else absolute. git's own are left out.
    pub paths: Vec<Vec<u8>>,
    /// The same for a person.
    pub changes: Vec<Changed>,
    /// What it did to repositories.
    pub git: Vec<Changed>,
    /// What it was refused.
    pub refused: Vec<Refusal>,
    /// Whether it changed something, and all of that has been undone.
    pub is_undone: bool,
}

impl Timeline {
    /// The changed files that may run later, outside the guard, each with its kind and its last step.
    pub fn run_later(&self) -> Vec<(&[u8], &'static str, Step)> {
        let mut files = BTreeMap::new();
        for step in self.steps.iter().filter(|it| !it.is_undone) {
            for change in &step.changes {
                if matches!(change.what, "deleted" | "moved") {
                    files.remove(&change.paths[0]);
                }
                let found = change.paths.last().zip(change.runs_later);
                files.extend(found.map(|(path, kind)| (path, (kind, step.step))));
            }
        }
        let mut files = Vec::from_iter(files.into_iter().map(|(path, it)| (&path[..], it.0, it.1)));
        files.sort_by_key(|(path, kind, _)| {
            (!kind.contains("Python"), path.iter().filter(|it| **it == b'/').count())
        });
        files
    }

    /// The questions that nobody answered, each with the command that allows it.
    pub fn unanswered(&self) -> Vec<(&str, &str)> {
        let (all, mut seen) = (self.steps.iter().flat_map(|it| &it.refused), HashSet::new());
        let asked = all.filter_map(|it| Some((&*it.request, it.allow.as_deref()?)));
        asked.filter(|it| seen.insert(it.1)).collect()
    }
}

/// What one step changed.
#[derive(Default)]
struct Changes<'h> {
    deltas: Vec<Delta<'h>>,
    is_live: bool,
}

pub fn timeline(history: &History, files: &mut Files, all: &Repositories) -> io::Result<Timeline> {
    let workspace = bytes(&history.about.workspace);
    let mut changes = by_step(all.working_files(), files, |_| true);
    let bookkeeping = changes.remove(&BOOKKEEPING).map_or(0, |it| it.deltas.len());
    let mut git = all.by_step(files, |_| true);
    let mut steps = Vec::new();
    for (&step, record) in history.steps.range(BOOKKEEPING + 1..) {
        let Changes { deltas, is_live } = changes.remove(&step).unwrap_or_default();
        let (git, is_git_live) = git.remove(&step).unwrap_or_default();
        let is_quiet = deltas.is_empty() && git.is_empty();
        if is_quiet && record.refused.is_empty() && record.is_own {
            continue;
        }
        let mut changes = Vec::new();
        describe((workspace, files), &deltas, false, &mut |line| {
            changes.push(line);
            Ok(())
        })?;
        steps.push(StepSummary {
            step,
            command: record.command.clone(),
            paths: deltas.iter().map(|it| relative(workspace, it.path).to_vec()).collect(),
            changes,
            git,
            refused: record.refused.clone(),
            is_undone: !is_quiet && !is_live && !is_git_live,
        });
    }
    let (ended, dropped_until) = (history.ended.clone(), history.dropped_until);
    Ok(Timeline { ended, steps, bookkeeping, dropped_until })
}

/// Gives what one step changed at these paths, whatever has happened to them since.
pub fn step_diff<'h>(
    (workspace, files): (&[u8], &mut Files),
    trails: impl Iterator<Item = (&'h [u8], &'h Trail)>,
    (step, patch): (Step, bool),
    out: Out,
) -> io::Result<()> {
    let deltas = by_step(trails, files, |it| it == step).remove(&step).unwrap_or_default().deltas;
    describe((workspace, files), &deltas, patch, out)
}

fn by_step<'h>(
    trails: impl Iterator<Item = (&'h [u8], &'h Trail)>,
    files: &mut Files,
    is_wanted: impl Fn(Step) -> bool,
) -> BTreeMap<Step, Changes<'h>> {
    let mut all = BTreeMap::<_, Changes>::new();
    for (path, trail) in trails {
        for (at, checkpoint) in trail.all.iter().enumerate().filter(|it| is_wanted(it.1.step)) {
            if !files.is_change(path, checkpoint) {
                continue;
            }
            let Changes { deltas, is_live } = all.entry(checkpoint.step).or_default();
            *is_live |= at < trail.live().len();
            // A step that took turns with another at a path has several checkpoints of it.
            let earlier = deltas.pop_if(|last| last.path == path);
            let delta = delta(path, checkpoint);
            let mut delta =
                earlier.map_or(delta, |it| Delta { old: it.old, same_contents: false, ..delta });
            let both = delta.old.zip(delta.new).filter(|it| it.0.is_file() && it.1.is_file());
            delta.same_contents = delta.same_contents
                || both.is_some_and(|it| files.same_contents((path, it.0), (path, it.1)));
            deltas.extend(delta.old.or(delta.new).map(|_| delta));
        }
    }
    all
}

fn delta<'h>(path: &'h [u8], checkpoint: &'h Checkpoint) -> Delta<'h> {
    let old = checkpoint.before.as_ref();
    // After a crash, all that is known is that the step set out to change it.
    let new = checkpoint.left().unwrap_or(old);
    let same_contents = checkpoint.risk <= Risk::Attributes
        || old.zip(new).is_some_and(|(old, new)| old.is_folder() && new.is_folder());
    Delta { path, old, new, same_contents, remark: "" }
}
