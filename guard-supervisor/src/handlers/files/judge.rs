//! Verdicts on files that the supervisor holds.

use guard_audit::{Kind, Operation};
use guard_policy::{Access, Action, Request, Verdict};
use guard_run::Note;
use nix::errno::Errno;

use super::builtin;
use crate::call::Call;
use crate::held::{DirEntry, Object};

pub fn note(access: Access, verdict: Verdict, path: &[u8], operation: Option<Operation>) -> Note {
    let (kind, target) = match access {
        Access::Read => (Kind::Read, path.to_vec()),
        Access::Write => (Kind::Write, path.to_vec()),
        Access::Connect => (Kind::Connect, [b"unix:", path].concat()),
    };
    Note { operation, ..Note::new(kind, verdict, target) }
}

impl Call<'_> {
    /// The verdict on a file, or `None` if it is not judged: a pipe, or what the run was handed.
    pub fn judge(
        &self,
        access: Access,
        object: &Object,
        operation: Option<Operation>,
    ) -> Option<Note> {
        let was_handed =
            object.by_descriptor && self.supervisor.inherited.covers(&object.stat, access);
        if was_handed || object.is_anonymous() {
            return None;
        }
        let (refusal, policy) =
            (builtin::refusal(self, access, object), self.supervisor.run.policy());
        let verdict = self.verdict(&policy, refusal, access, &object.path, object.is_folder());
        let note = note(access, verdict, &object.path, operation);
        let holds_no_text = [libc::S_IFDIR, libc::S_IFCHR].contains(&object.kind());
        Some(if note.action == Action::Redact && holds_no_text { note.given(false) } else { note })
    }

    /// Judges a file, and acts on the verdict.
    pub fn check(
        &self,
        access: Access,
        object: &Object,
        operation: Option<Operation>,
    ) -> nix::Result<()> {
        self.judge(access, object, operation).map_or(Ok(()), |note| self.obey(note))
    }

    /// The verdict on what is or will be at a name, given its type as an `S_IF` constant.
    pub fn judge_entry(
        &self,
        access: Access,
        entry: &DirEntry,
        kind: u32,
        operation: Option<Operation>,
    ) -> Note {
        let (refusal, policy) =
            (builtin::refusal(self, access, &entry.folder), self.supervisor.run.policy());
        let mut verdict =
            self.verdict(&policy, refusal, access, &entry.path, kind == libc::S_IFDIR);
        if kind == libc::S_IFLNK && verdict.action.permits() {
            verdict = policy.place(&entry.path).pinned().unwrap_or(verdict);
        }
        note(access, verdict, &entry.path, operation)
    }

    /// Judges the making of a name. One that is taken fails as it would unguarded, so that
    /// `mkdir -p` passes through folders that it may not write.
    pub fn check_new(&self, entry: &DirEntry, kind: u32, operation: Operation) -> nix::Result<()> {
        self.obey_new(entry, self.judge_entry(Access::Write, entry, kind, Some(operation)))
    }

    /// The same, with the verdict given.
    pub fn obey_new(&self, entry: &DirEntry, note: Note) -> nix::Result<()> {
        if note.is_notable() && entry.stat().is_ok() { Err(Errno::EEXIST) } else { self.obey(note) }
    }

    fn verdict<'p>(
        &self,
        policy: &'p guard_policy::Policy,
        refusal: Option<&'static str>,
        access: Access,
        path: &[u8],
        is_dir: bool,
    ) -> Verdict<'p> {
        match refusal.or_else(|| guard_host::builtin::refusal_by_path(access, path)) {
            Some(reason) => guard_host::builtin::refusal(reason),
            None => policy.decide(&Request::File { access, path, is_dir }, self.facts()),
        }
    }
}
