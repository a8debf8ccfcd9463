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
        let policy = self.supervisor.run.policy();
        let request = Request::File { access, path: &object.path, is_dir: object.is_folder() };
        self.judge_by(access, object, operation, || policy.decide(&request, self.facts()))
    }

    /// The same, given what the policy says.
    pub fn judge_by<'p>(
        &self,
        access: Access,
        object: &Object,
        operation: Option<Operation>,
        by_policy: impl FnOnce() -> Verdict<'p>,
    ) -> Option<Note> {
        let was_handed =
            object.by_descriptor && self.supervisor.inherited.covers(&object.stat, access);
        if was_handed || object.is_anonymous() {
            return None;
        }
        let verdict = self.out_of_bounds(access, object, &object.path).unwrap_or_else(by_policy);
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
        let policy = self.supervisor.run.policy();
        let (refusal, place) =
            (self.out_of_bounds(access, &entry.folder, &entry.path), policy.place(&entry.path));
        let mut verdict =
            refusal.unwrap_or_else(|| place.decide(access, kind == libc::S_IFDIR, self.facts()));
        if kind == libc::S_IFLNK && verdict.action.permits() {
            verdict = place.pinned().unwrap_or(verdict);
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

    /// The refusal that no policy lifts, of a path that is this file or is in this folder.
    fn out_of_bounds(
        &self,
        access: Access,
        object: &Object,
        path: &[u8],
    ) -> Option<Verdict<'static>> {
        let reason = builtin::refusal(self, access, object);
        reason
            .or_else(|| guard_host::builtin::refusal_by_path(access, path))
            .map(guard_host::builtin::refusal)
    }
}
