//! What an undo did, or would do.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::Step;
use crate::git::refs::Line;
use crate::path::{bytes, relative, shown, split};
use crate::read::compare::{Difference, Obstacle};
use crate::read::diff::{Delta, describe};
use crate::read::kept::Files;
use crate::read::repository::Repository;

/// How many paths of each list are named.
const LISTED: usize = 50;

#[derive(Debug)]
pub enum Outcome {
    Restored,
    /// As far back as somebody else's edit.
    PartlyRestored,
    Removed,
    Hindered(Obstacle),
    /// A folder that had to go still holds something.
    Occupied,
    Failed(io::Error),
}

impl Outcome {
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Restored | Self::PartlyRestored | Self::Removed)
    }
}

/// What an undo did. Displays as lines for a person, without a final newline.
#[derive(Debug, Default)]
pub struct Undone {
    workspace: Vec<u8>,
    is_dry_run: bool,
    restored: usize,
    removed: usize,
    /// For a dry run, the changes that would be taken back.
    planned: Vec<String>,
    /// What was taken back in repositories.
    history: Vec<String>,
    pub(crate) remaining: Vec<String>,
    force_would_help: bool,
    pub(crate) rescued: Vec<String>,
    /// How many files stay because git ignores them.
    pub(crate) ignored: usize,
    /// The later steps that moved or deleted what the step had added.
    pub(crate) taken_away: BTreeSet<Step>,
    pub(crate) replaced: Option<PathBuf>,
}

impl Undone {
    pub(crate) fn new(workspace: &[u8], is_dry_run: bool) -> Self {
        Self { workspace: workspace.to_vec(), is_dry_run, ..Self::default() }
    }

    /// False if anything was left alone, or failed.
    pub fn is_complete(&self) -> bool {
        self.remaining.is_empty()
    }

    /// The folder that holds what was replaced or removed, if anything was.
    pub fn replaced(&self) -> Option<&Path> {
        self.replaced.as_deref()
    }

    pub(crate) fn add(&mut self, path: &[u8], outcome: Outcome) {
        let (what, why) = match &outcome {
            Outcome::Restored => return self.restored += 1,
            Outcome::Removed => return self.removed += 1,
            Outcome::PartlyRestored => (
                "partly undone",
                "it went back to an edit that somebody else made during the run".into(),
            ),
            Outcome::Hindered(Obstacle::Edited | Obstacle::EditedBetween) => {
                ("left alone", "somebody else has edited or added it since".into())
            }
            Outcome::Hindered(Obstacle::Overtaken(step)) => {
                ("left alone", format!("step {step} changed it later"))
            }
            Outcome::Hindered(Obstacle::Repository) => {
                ("left alone", "it is a repository in use".into())
            }
            Outcome::Hindered(Obstacle::Needed) => {
                ("left alone", "git needs it to read what stays in the repository".into())
            }
            Outcome::Hindered(Obstacle::NoCheckpoint) => {
                ("could not undo", "git ignores it, so only its first original is kept".into())
            }
            Outcome::Hindered(Obstacle::Dropped) => {
                ("could not undo", "its contents are not in the journal, or no longer".into())
            }
            Outcome::Occupied => ("left alone", "the folder is not empty".into()),
            Outcome::Failed(error) => ("could not undo", error.to_string()),
        };
        self.force_would_help |= matches!(outcome, Outcome::PartlyRestored)
            || matches!(outcome, Outcome::Hindered(it) if it.yields_to_force());
        self.remaining.push(format!("{what} {}: {why}", shown(relative(&self.workspace, path))));
    }

    pub(crate) fn plan<'a>(
        &mut self,
        files: &mut Files,
        all: impl Iterator<Item = &'a Difference>,
    ) -> io::Result<()> {
        let deltas: Vec<_> = all.map(Delta::from).collect();
        // A folder that is added or deleted stands for all in it.
        let mut folders = HashSet::new();
        describe((&self.workspace, files), &deltas, false, &mut |line| {
            let path = &line.paths[0];
            let is_inside = folders.contains(&(line.what, split(path).0.to_vec()));
            let is_whole = matches!(line.what, "added" | "deleted") && line.text.ends_with('/');
            folders.extend(is_whole.then(|| (line.what, path.clone())));
            self.planned.extend((!is_inside).then(|| format!("{:<9}{}", line.what, line.text)));
            Ok(())
        })
    }

    pub(crate) fn took_back(&mut self, repository: &Repository, lines: &[Line]) {
        let verb = if self.is_dry_run { "Would take" } else { "Took" };
        self.history
            .extend((!lines.is_empty()).then(|| format!("{verb} back in {}:", repository.shown())));
        self.history.extend(lines.iter().map(|(what, text)| format!("  {what:<9}{text}")));
    }

    pub(crate) fn hold(&mut self, repository: &Repository, why: &str) {
        let place = repository.shown();
        self.remaining
            .push(format!("left alone the commits, branches and index in {place}: {why}"));
        if self.is_dry_run {
            self.rescued.push(format!("Would bring back what the steps deleted from {place}."));
        }
    }
}

impl fmt::Display for Undone {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.planned.is_empty() {
            writeln!(out, "Would take back:")?;
        }
        for (lines, indent) in
            [(&self.planned, "  "), (&self.history, ""), (&self.remaining, ""), (&self.rescued, "")]
        {
            lines.iter().take(LISTED).try_for_each(|line| writeln!(out, "{indent}{line}"))?;
            if lines.len() > LISTED {
                writeln!(
                    out,
                    "{indent}and {} more, which `guard diff` lists",
                    lines.len() - LISTED
                )?;
            }
        }
        let Self { restored, removed, .. } = self;
        let left = self.remaining.len();
        match (self.is_dry_run, left) {
            _ if restored + removed + left + self.history.len() + self.rescued.len() == 0 => {
                write!(out, "Nothing to undo.")?
            }
            (false, 0) => write!(out, "Restored {restored}, removed {removed}.")?,
            (false, _) => {
                write!(out, "Restored {restored}, removed {removed}, not undone {left}.")?
            }
            (true, _) => write!(
                out,
                "Would restore {restored}, remove {removed} and leave {left}. Nothing was changed."
            )?,
        }
        for step in self.taken_away.iter().take(LISTED) {
            write!(
                out,
                "\nStep {step} moved or deleted something that this step added. What it moved stays where it is."
            )?;
        }
        if self.ignored > 0 {
            write!(
                out,
                "\nFiles that git ignores have no checkpoints, so {} changed or deleted ones were not put back.",
                self.ignored
            )?;
        }
        if let Some(folder) = &self.replaced {
            write!(out, "\nWhat was replaced or removed is kept in {}", shown(bytes(folder)))?;
        }
        if self.force_would_help {
            write!(out, "\nWith --force, later edits are replaced too, and kept in the journal.")?;
        }
        Ok(())
    }
}
