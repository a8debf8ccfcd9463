//! Divides a run into steps, and keeps its journal.

mod processes;
mod scope;
mod shells;

use std::collections::HashSet;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use guard_audit::Process;
use guard_host::Source;
use guard_policy::Policy;
use guard_text::{escape_for_terminal, say};
use guard_undo::{About, BOOKKEEPING, Change, Journal, Refusal, Step};

use self::processes::Processes;
use self::scope::{Place, Scope};
use crate::advice;
use crate::commands::Commands;
use crate::note::Note;

/// The whole command line of the process that syncs a journal. A thread could not do that, since
/// a process cannot end while one of its threads waits for the disk.
pub const SYNCER: &str = "journal-syncer";

const TICK: Duration = Duration::from_millis(100);
const MAX_AGENTS_REFUSALS: usize = 1000;
const SYNC_INTERVAL: Duration = Duration::from_secs(1);

pub struct Steps {
    /// The folder of all journals.
    root: PathBuf,
    home: PathBuf,
    journal: Journal,
    scope: Scope,
    processes: Mutex<Processes>,
    agents_refusals: Mutex<HashSet<String>>,
    syncer: Mutex<Option<UnixStream>>,
}

impl Steps {
    /// `first` is the run's first process.
    pub fn new(root: PathBuf, about: About, first: u32, source: &Source) -> Self {
        let (journal, processes) = (Journal::start(&root, about), Processes::new(first).into());
        let (agents_refusals, syncer) = Default::default();
        Self {
            root,
            home: source.home().into(),
            journal,
            scope: Scope::new(source),
            processes,
            agents_refusals,
            syncer,
        }
    }

    /// The journal, unless undo is off.
    pub fn undo_journal(&self) -> Option<&Journal> {
        Some(&self.journal).filter(|journal| !journal.about().no_undo)
    }

    /// A process asks to start a command. `program` is the file that would really run.
    pub fn starting(&self, pid: u32, parent: Option<u32>, argv: &[Vec<u8>], program: &[u8]) {
        self.processes.lock().unwrap().starting(&self.journal, (pid, parent), argv, program);
    }

    /// The step to which a process's change to a path belongs, unless nothing is kept there.
    pub fn owner(
        &self,
        policy: &Policy,
        commands: &Commands,
        pid: u32,
        path: &[u8],
    ) -> Option<Step> {
        let place = self.scope.place(policy, path);
        if place == Place::Disposable {
            return None;
        }
        let mut processes = self.processes.lock().unwrap();
        match place == Place::AgentState && processes.is_the_agent(commands, pid) {
            true => Some(BOOKKEEPING),
            false => Some(processes.step_of(&self.journal, commands, pid)),
        }
    }

    pub fn is_work(&self, policy: &Policy, path: &[u8]) -> bool {
        self.scope.place(policy, path) == Place::Kept
    }

    /// An agent tries some things again between all its commands, and those are told once.
    pub fn refused(&self, commands: &Commands, process: &Process, note: &Note) {
        let (refusal, mut processes) = (refusal(process, note), self.processes.lock().unwrap());
        let allowance = note
            .consent
            .filter(|it| it.is_unanswered())
            .and_then(|_| advice::allowance(process, note, &self.home));
        let refusal = Refusal { allow: allowance.as_ref().map(advice::command), ..refusal };
        if processes.is_the_agent(commands, process.pid) {
            let mut known = self.agents_refusals.lock().unwrap();
            if known.len() >= MAX_AGENTS_REFUSALS || !known.insert(refusal.request.clone()) {
                return;
            }
        }
        self.journal.refused(processes.step_of(&self.journal, commands, process.pid), refusal);
    }

    /// Before a file that the run left is mended. Safety comes before undo, so this cannot fail.
    pub fn mending(&self, file: &Path) {
        let path = file.as_os_str().as_bytes();
        if let Some((journal, step)) = self.undo_journal().zip(self.journal.last_step_at(path)) {
            let _ = journal.begin().wait_before(Change::Remove(path), &|_| Some(step));
        }
    }

    /// Notes what was taken out of such a file, for the step that put it there.
    pub fn swept(&self, note: &Note) {
        if !note.action.permits() {
            let step = self.journal.last_step_at(&note.target).filter(|it| *it != BOOKKEEPING);
            let step =
                step.unwrap_or_else(|| self.processes.lock().unwrap().own_step(&self.journal));
            self.journal.refused(step, refusal(&Process::default(), note));
        }
    }

    pub fn heartbeat(&self) {
        self.journal.heartbeat();
    }

    /// Notes what steps have left and has their originals synced, for ever.
    pub fn keep_tending(&self, written_inodes: &dyn Fn() -> HashSet<u64>) -> ! {
        let mut synced: Option<Instant> = None;
        loop {
            thread::sleep(TICK);
            self.journal.tend(written_inodes);
            self.processes.lock().unwrap().forget_ended();
            if synced.is_none_or(|at| at.elapsed() >= SYNC_INTERVAL) && self.sync() {
                synced = Some(Instant::now());
            }
        }
    }

    /// Closes the journal once the run's processes are gone, and prunes old ones.
    pub fn finish(&self, ending: String) {
        match self.journal.finish(ending) {
            Ok(Some(step)) => say!(
                "checkpoints up to step {step} were dropped for lack of room. The run can still be undone as a whole"
            ),
            Err(error) if self.undo_journal().is_some() => {
                say!("the undo journal could not be closed, but can still be used: {error}");
            }
            _ => {}
        }
        self.sync();
        for (About { id, name, workspace, .. }, bytes) in guard_undo::prune_when_due(&self.root) {
            let run = format!("{id} ({name}) in {}", workspace.display());
            let (run, megabytes) = (escape_for_terminal(&run), bytes.div_ceil(1 << 20));
            say!(
                "run {run} can no longer be undone: its {megabytes} MiB did not fit among the journals older than a day"
            );
        }
    }

    /// Returns whether there was anything to sync. Where this fails, the kernel soon writes it anyway.
    fn sync(&self) -> bool {
        let mut syncer = self.syncer.lock().unwrap();
        let Some(unsynced) = self.journal.take_unsynced() else { return false };
        if syncer.is_none() {
            let mut command = Command::new("/proc/self/exe");
            command.arg0(SYNCER).env_clear().current_dir("/").process_group(0);
            *syncer = guard_sys::helper::start(command).ok().map(|(_, socket)| socket);
        }
        syncer.take_if(|socket| socket.write_all(&unsynced.message()).is_err());
        true
    }
}

fn refusal(process: &Process, note: &Note) -> Refusal {
    let reason = note
        .why()
        .map(|why| escape_for_terminal(&crate::redact::clip(why.as_bytes(), 1000)).into_owned());
    let mut refusal =
        Refusal { request: note.subject(process), rule: note.rule.clone(), reason, allow: None };
    refusal.reason.iter_mut().for_each(crate::redact::text);
    refusal
}
