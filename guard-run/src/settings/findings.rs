//! The keys that a run has set, by the verdict on them.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use guard_audit::Kind;
use guard_host::Source;
use guard_policy::{DEFAULT_RULE, Policy, Request, Settings as File, Verdict};

use super::git;
use crate::note::Note;
use crate::redact::clip;

/// How many keys a record names.
const NAMED: usize = 8;

pub struct Findings<'a> {
    policy: &'a Policy,
    source: &'a Source,
    pub keys: Vec<(Verdict<'a>, Vec<String>)>,
}

impl<'a> Findings<'a> {
    pub fn new(policy: &'a Policy, source: &'a Source) -> Self {
        Self { policy, source, keys: Vec::new() }
    }

    /// Judges a key, and returns whether it must go.
    pub fn objects_to(&mut self, file: File, key: &[u8], value: &[u8]) -> bool {
        // Agents keep snapshots of the workspace in repositories of their own.
        if key == b"core.worktree" && value == self.source.workspace().as_os_str().as_bytes() {
            return false;
        }
        let verdict = self.policy.decide(&Request::Setting { file, key, value }, 0);
        match self.keys.iter_mut().find(|it| it.0 == verdict) {
            Some((_, keys)) => keys.extend((keys.len() < NAMED).then(|| clip(key, 100))),
            None if verdict.rule != DEFAULT_RULE => self.keys.push((verdict, vec![clip(key, 100)])),
            None => {}
        }
        !verdict.action.permits()
    }
}

/// If the new contents of a repository's settings have keys that a rule refuses: the contents
/// without those, and the refusal.
pub fn vet_git_config(
    policy: &Policy,
    source: &Source,
    file: &Path,
    [before, now]: [&[u8]; 2],
) -> Option<(Vec<u8>, Note)> {
    let mut found = Findings::new(policy, source);
    let cleaned = git::clean(file.parent()?, before, now, &mut |key, value| {
        found.objects_to(File::Git, key, value)
    });
    let (verdict, keys) = found.keys.into_iter().find(|it| !it.0.action.permits())?;
    let reason = format!("{} {NOT_SET}{}.", verdict.reason.unwrap_or_default(), keys.join(", "));
    let note = Note::new(
        Kind::Write,
        Verdict { reason: Some(reason.trim()), ..verdict },
        file.as_os_str().as_bytes(),
    );
    Some((cleaned, Note { operation: Some(guard_audit::Operation::Revert), ..note }))
}

const NOT_SET: &str = "Not set: ";

/// The keys that such a note is about.
pub fn refused_git_keys(note: &Note) -> impl Iterator<Item = &str> {
    let keys = note.reason.as_deref().and_then(|it| it.rsplit_once(NOT_SET)?.1.strip_suffix('.'));
    keys.into_iter().flat_map(|it| it.split(", "))
}
