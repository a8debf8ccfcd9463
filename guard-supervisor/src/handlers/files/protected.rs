//! Writes that a rule refuses unless they are harmless, or to what the run has made itself.

use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use guard_audit::{Kind, Operation};
use guard_host::agents::preferences::Preferences;
use guard_host::files::path_of;
use guard_policy::{Access, Action, Change, DEFAULT_RULE, Policy};
use guard_run::Note;
use guard_run::checkouts::is_git;
use guard_run::settings::is_git_config;
use guard_run::vault::{read_held, replace_file};
use nix::errno::Errno;
use nix::fcntl::OFlag;

use super::redacted::{about, errno};
use crate::call::Call;
use crate::held::Object;
use crate::state::gates::{Gate, Test};

impl Call<'_> {
    /// What a refused write comes to if it is of this sort, provided that it then goes ahead.
    fn if_it_is(&self, policy: &Policy, note: &Note, change: Change) -> Option<Note> {
        let heeds = |rule: &str| {
            rule == DEFAULT_RULE && change == Change::Harmless || policy.heeds(rule, change)
        };
        (note.kind == Kind::Write
            && !note.action.permits()
            && note.consent.is_none()
            && heeds(&note.rule))
        .then_some(())?;
        let (place, path) = (policy.place(&note.target), path_of(&note.target));
        let is_link = note.operation == Some(Operation::Symlink) || path.is_symlink();
        let is_dir = note.operation == Some(Operation::Mkdir) || !is_link && path.is_dir();
        let verdict = place.decide(Access::Write, is_dir, self.facts() | change.fact());
        let is_free = !is_link || place.pinned().is_none_or(|it| heeds(it.rule));
        (verdict.action.permits() && is_free).then(|| Note {
            operation: note.operation,
            ..Note::new(Kind::Write, verdict, &*note.target)
        })
    }

    /// The same for a harmless change in a working tree. Outside the workspace, that is only for git.
    fn if_checked_out(&self, note: &Note) -> Option<Note> {
        let run = &self.supervisor.run;
        let allowed = self.if_it_is(&run.policy(), note, Change::Harmless)?;
        let is_due = note.rule != DEFAULT_RULE || is_git(self.caller.process());
        (is_due && run.source().machine.is_in_working_tree(path_of(&note.target)))
            .then_some(allowed)
    }

    /// Finds the safe yes for a refused write that needs no look at new contents. In a working tree,
    /// any other is a question.
    pub fn soften(&self, note: Note) -> Note {
        let (run, path) = (&self.supervisor.run, path_of(&note.target));
        let policy = run.policy();
        for change in [Change::Scratch, Change::Own] {
            if let Some(allowed) = self.if_it_is(&policy, &note, change)
                && run.additions().claim(&self.topmost_refused(&policy, path), change)
            {
                return allowed;
            }
        }
        let Some(allowed) = self.if_checked_out(&note) else { return note };
        let (checkouts, is_git) = (run.checkouts(), is_git(self.caller.process()));
        checkouts.note_present(path);
        let is_harmless = match note.operation {
            Some(Operation::Mkdir) => true,
            Some(Operation::Delete | Operation::RenameFrom) => {
                path.symlink_metadata().is_ok_and(|it| it.is_dir())
                    || is_git && run.journal().is_some()
                    || run.additions().has(path)
                    || checkouts.is_committed(path)
            }
            _ => false,
        };
        // What it is let make, it may remove again.
        run.additions().claim(path, Change::Own);
        if is_harmless { allowed } else { Note { action: Action::Ask, ..note } }
    }

    /// The package, say, that a refused path is part of.
    fn topmost_refused(&self, policy: &Policy, path: &Path) -> PathBuf {
        let is_refused = |it: &&Path| {
            let rule = policy
                .place(it.as_os_str().as_encoded_bytes())
                .decide(Access::Write, true, self.facts())
                .rule;
            [Change::Scratch, Change::Own].into_iter().any(|change| policy.heeds(rule, change))
        };
        path.ancestors().skip(1).take_while(is_refused).last().unwrap_or(path).into()
    }

    /// The verdict on a new link, which git may be checking out.
    pub fn with_target(&self, note: Note, target: &[u8]) -> Note {
        let is_anothers =
            |_: &Note| self.supervisor.run.checkouts().is_anothers(path_of(&note.target), target);
        self.if_checked_out(&note).filter(is_anothers).unwrap_or(note)
    }

    /// If a write must be judged by what is written: that test, and the verdict with which it begins.
    pub fn gate(&self, note: &Note) -> Option<(Gate, Note)> {
        let (run, path) = (&self.supervisor.run, path_of(&note.target));
        let (test, allowed) = if note.action.permits() {
            (is_git_config(path) && run.is_work(&note.target))
                .then(|| (Test::GitConfig, note.clone()))?
        } else if let Some(allowed) = self.if_checked_out(note) {
            (note.operation == Some(Operation::Create) && is_git(self.caller.process()))
                .then_some((Test::Checkout, allowed))?
        } else {
            let allowed = self.if_it_is(&run.policy(), note, Change::Harmless)?;
            (Test::Preferences(Preferences::at(path, run.source().home())?), allowed)
        };
        Some((Gate { test, process: self.caller.process().clone(), note: note.clone() }, allowed))
    }

    /// What the run is to write to in the place of a file with a gate.
    pub fn open_gated(
        &self,
        file: &OwnedFd,
        path: &[u8],
        gate: Gate,
        flags: OFlag,
    ) -> nix::Result<OwnedFd> {
        let shown = self
            .supervisor
            .as_shown(path, read_held(file).map_err(errno)?, self.facts())
            .ok_or(Errno::EACCES)?;
        self.open_copy(file, path, shown, flags, Some(gate))
    }

    /// A file is about to get another name, and one of its names has a gate. If its contents pass, this puts a copy there, to which no
    /// descriptor or link of the run's leads. Hold the tree alone.
    pub fn arrive_at_gate(
        &self,
        source: &Object,
        to: &[u8],
        gate: Option<&Gate>,
    ) -> nix::Result<()> {
        let (supervisor, about) = (self.supervisor, about(&source.file)?);
        let bytes = about.is_file().then(|| read_held(&source.file).ok()).flatten();
        let bytes = bytes
            .and_then(|it| supervisor.as_shown(&source.path, it, self.facts()))
            .ok_or(Errno::EACCES)?;
        if let Some((_, refusal)) =
            gate.and_then(|it| supervisor.objection(it, to, &bytes, self.facts()))
        {
            return supervisor.run.obey(self.caller.process(), refusal).and(Err(Errno::EACCES));
        }
        let restored = supervisor.run.vault().restore(path_of(to), &bytes, true).map_err(errno)?;
        // The real values go back only where they are redacted.
        let restored = restored.filter(|_| supervisor.redacts(to, self.facts()));
        replace_file(
            path_of(to),
            &restored.unwrap_or(bytes),
            about.mode(),
            about.modified().map_err(errno)?,
        )
        .map(drop)
        .map_err(errno)
    }
}
