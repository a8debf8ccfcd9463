//! A run's first record, the threads that tend it, and all that follows its end.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use guard_audit::{Decision, Event, Kind, Operation, Process, Start};
use guard_host::Source;
use guard_policy::{BUILTIN_RULE, Document, Policy};
use guard_sys::procfs;
use guard_text::{escape_for_terminal, quote, say};
use guard_undo::About;

use super::Run;
use crate::advice::Adviser;
use crate::ask::Questions;
use crate::checkouts::Checkouts;
use crate::containment::{Contained, Containment};
use crate::meter::Meter;
use crate::note::Note;
use crate::record::Recorder;
use crate::settings::Sweep;
use crate::steps::Steps;
use crate::vault::Vault;

const HEARTBEAT: Duration = Duration::from_millis(200);
/// How often a run with a limit on its time or its bytes is checked.
const METERING: Duration = Duration::from_millis(20);

/// All that a run starts from.
pub struct Setup {
    pub about: About,
    pub start: Start,
    pub source: Arc<Source>,
    pub policy: Arc<Policy>,
    pub containment: Box<dyn Containment>,
    /// Where records are appended.
    pub spool: std::fs::File,
    pub meter: Meter,
    pub vault: Arc<Vault>,
    /// The supervisor, with the run's command.
    pub this: Process,
    pub first_pid: u32,
    /// The folder of all undo journals.
    pub journals: Option<PathBuf>,
    /// The daemon's, for questions.
    pub socket: PathBuf,
    pub ask_timeout: Option<Duration>,
}

impl Run {
    /// Records the start, and tends the run on other threads for the rest of this process's life.
    pub fn start(setup: Setup) -> Result<Arc<Self>> {
        let Setup { about, start, source, policy, first_pid, socket, .. } = setup;
        let (id, containment) = (about.id.clone(), Arc::new(Contained::new(setup.containment)));
        let questions = Questions::new(&about, socket, setup.ask_timeout, containment.clone());
        let (commands, explanations, settings, known_labels, closer, changes) = Default::default();
        let run = Arc::new(Run {
            id,
            this: setup.this.into(),
            command: about.command.clone(),
            policy: policy.clone().into(),
            table: containment.table(),
            recorder: Recorder::new(setup.spool, source.learned.is_some()),
            containment,
            questions: questions.into(),
            steps: setup.journals.map(|folder| Steps::new(folder, about, first_pid, &source)),
            meter: setup.meter,
            vault: setup.vault,
            tree: Arc::default(),
            commands,
            explanations,
            settings,
            checkouts: Checkouts::new(source.clone()),
            source,
            additions: Default::default(),
            databases: Default::default(),
            known_labels,
            lent: Default::default(),
            closer,
            changes,
        });
        run.replace_policy(policy);
        let folder = std::env::current_dir().ok().map(|it| it.to_string_lossy().into_owned());
        let event = run.event(Operation::Start, start.to_string());
        run.recorder.write_run(&run.this, Event { folder, start: Some(start.into()), ..event });

        let spawn = |name: &str, work: fn(&Run)| {
            let run = run.clone();
            thread::Builder::new().name(name.into()).spawn(move || work(&run))
        };
        spawn("recorder", |run| run.recorder.keep_writing())?;
        spawn("clock", Run::keep_time)?;
        spawn("journal", |run| {
            if let Some(steps) = &run.steps {
                steps.keep_tending(&|| run.written_inodes())
            }
        })?;
        Ok(run)
    }

    /// The supervisor, as records show it.
    pub fn own_process(&self) -> &Arc<Process> {
        &self.this
    }

    /// Records an attempt to reload the policy.
    pub fn record_reload(&self, outcome: String) {
        self.recorder.write_run(&self.this, self.event(Operation::Reload, outcome));
    }

    /// Takes back the keys, hooks and scratch files that the run has left, once its processes are gone.
    pub fn sweep(&self) {
        let record = |note: Note| {
            self.steps.iter().for_each(|steps| steps.swept(&note));
            self.record(&self.this, note);
        };
        let sweep = Sweep {
            policy: &self.policy(),
            facts: self.facts(0),
            source: &self.source,
            mending: &|file| self.steps.iter().for_each(|steps| steps.mending(file)),
            own_text: &|_| None,
            record: &record,
        };
        sweep.run(&self.settings);
        self.checkouts.close();
        for path in self.additions.remove_scratch() {
            say!(
                "remove {} before you use it: the run wrote it",
                escape_for_terminal(&path.to_string_lossy())
            );
        }
    }

    /// Records the end, and sums up.
    pub fn finish(&self, (ending, went_well): (String, bool), document: &Document) {
        let lost = self.recorder.write_end(&self.this, self.event(Operation::End, ending.clone()));
        self.sum_up(&self.source, document, went_well);
        if lost > 0 {
            say!("{lost} records of this run were lost: the disk of the audit store is full");
        }
        self.steps.iter().for_each(|steps| steps.finish(ending.clone()));
    }

    fn event(&self, operation: Operation, reason: String) -> Event {
        let event = Event::now(Kind::Run, Decision::Allow, BUILTIN_RULE, self.command.clone());
        Event { operation: Some(operation), reason: Some(reason), ..event }
    }

    fn keep_time(&self) {
        let tick = if self.meter.is_watching() { METERING } else { HEARTBEAT };
        while self.check_limits().is_ok() {
            thread::sleep(tick);
            self.steps.iter().for_each(Steps::heartbeat);
        }
    }

    /// The inode numbers of the files that the run has open or mapped for writing.
    fn written_inodes(&self) -> HashSet<u64> {
        let of_process = |pid| {
            procfs::files_open_for_writing(pid).map(|it| it.1).chain(procfs::shared_mappings(pid))
        };
        self.containment.processes().into_iter().flat_map(of_process).collect()
    }

    /// Tells the user what was refused, what would allow it, and what was learned.
    fn sum_up(&self, source: &Source, document: &Document, went_well: bool) {
        let adviser = Adviser { source, document };
        let summary =
            self.recorder.summary(&self.id, &|process, note| adviser.advise(process, note));
        guard_text::tell(&summary);
        if let Err(error) = self.vault.keep_displaced() {
            say!(
                "only `guard undo` can bring back the secrets that this run took out of their files: {error}"
            );
        }
        // A refusal is a likelier cause of a failure than a placeholder.
        let is_puzzling = !went_well && summary.is_empty();
        self.vault.sum_up(is_puzzling).iter().for_each(|line| say!("{line}"));
        let Some((file, mut lessons)) = source.learned.as_ref().zip(self.recorder.lessons()) else {
            return;
        };
        lessons.unlent = self.vault.unlent();
        match lessons.write(file, source, document) {
            Ok(count) => {
                let file = escape_for_terminal(&quote(&file.to_string_lossy())).into_owned();
                let patterns = if count == 1 { "pattern" } else { "patterns" };
                say!(
                    "learned {count} {patterns}. Read them, then add --policy {file} to the same command"
                );
            }
            Err(error) => say!("no usable policy was learned: {error:#}"),
        }
        if lessons.has_gaps {
            say!("the run did too much for all of it to be learned. Learn again on top of this");
        }
    }
}
