//! The tests that the new contents of some files must pass before they are stored.

use std::sync::Arc;

use guard_audit::Process;
use guard_host::agents::preferences::Preferences;
use guard_host::files::path_of;
use guard_host::secrets::MAX_BYTES;
use guard_run::settings::vet_git_config;
use guard_run::vault::read_real;
use guard_run::{Consent, Note};

use super::Supervisor;

const OWN_VERSION: &str = "Nobody else has committed this version, so it was not stored.";

#[derive(Clone, Copy)]
pub enum Test {
    /// Somebody other than the run has written them.
    Checkout,
    /// They have no new key that a rule refuses.
    GitConfig,
    /// Nothing else changes.
    Preferences(Preferences),
}

#[derive(Clone)]
pub struct Gate {
    pub test: Test,
    /// The writer, and the policy's verdict on any write to that file.
    pub process: Arc<Process>,
    pub note: Note,
}

impl Supervisor {
    /// A file's contents as the run may see them.
    pub(crate) fn as_shown(&self, path: &[u8], bytes: Vec<u8>, facts: u64) -> Option<Vec<u8>> {
        match self.redacts(path, facts) {
            true => Some(self.run.vault().show(path_of(path), &bytes).ok()?.unwrap_or(bytes)),
            false => Some(bytes),
        }
    }

    /// If contents do not pass: the part of them that does, and the refusal.
    pub(crate) fn objection(
        &self,
        gate: &Gate,
        path: &[u8],
        bytes: &[u8],
        facts: u64,
    ) -> Option<(Option<Vec<u8>>, Note)> {
        let (run, file) = (&self.run, path_of(path));
        let before = || {
            read_real(file).ok().and_then(|it| self.as_shown(path, it, facts)).unwrap_or_default()
        };
        let passes = match gate.test {
            _ if bytes.len() > MAX_BYTES => false,
            Test::GitConfig => {
                return vet_git_config(&run.policy(), run.source(), file, [&before(), bytes])
                    .map(|it| (Some(it.0), it.1));
            }
            Test::Preferences(preferences) => preferences.are_all_that_differ(&before(), bytes),
            Test::Checkout => {
                let restored = self
                    .redacts(path, facts)
                    .then(|| run.vault().restore(file, bytes, false).ok()?)
                    .flatten();
                [Some(bytes), restored.as_deref()]
                    .into_iter()
                    .flatten()
                    .any(|it| run.checkouts().is_anothers(file, it))
            }
        };
        (!passes).then(|| (None, Note { action: guard_policy::Action::Deny, ..gate.note.clone() }))
    }

    /// What is to be stored of what the run has written. A version that git checks out can be a
    /// question, if git is held meanwhile. Call it with no lock held then.
    pub(crate) fn pass(
        &self,
        gate: &Gate,
        path: &[u8],
        written: Vec<u8>,
        (facts, may_ask): (u64, bool),
    ) -> Option<Vec<u8>> {
        let Some((rest, mut note)) = self.objection(gate, path, &written, facts) else {
            return Some(written);
        };
        if let Test::Checkout = gate.test {
            let (run, pid) = (&self.run, gate.process.pid as i32);
            let ask = || {
                run.ask(&run.question_key(&note, &[]), &gate.process, &note, || {
                    run.containment().contains(pid) == Some(true)
                })
            };
            let consent = if may_ask { ask() } else { Consent::Withheld };
            if !consent.permits() {
                run.checkouts().fail(gate.process.pid);
            }
            let reason = note
                .reason
                .iter()
                .map(String::as_str)
                .chain((!consent.permits()).then_some(OWN_VERSION));
            note = Note { reason: Some(Vec::from_iter(reason).join(" ")), ..note }.with(consent);
        }
        self.run.obey(&gate.process, note).map_or(rest, |()| Some(written))
    }
}
