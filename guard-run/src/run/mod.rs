//! A run as its supervisor holds it, and what follows from a verdict.

mod life;
pub mod rails;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock, RwLock};
use std::time::Duration;

use guard_audit::{Decision, Event, Kind, Operation, Process};
use guard_common::address::AddressRule;
use guard_common::table::Table;
use guard_host::Source;
use guard_host::files::path_of;
use guard_policy::{Access, Action, Change, Policy, Verdict};
use guard_undo::{Journal, Step};
use jiff::Timestamp;
use nix::errno::Errno;
use tokio::sync::watch;

pub use self::life::Setup;
use crate::ask::{Questions, habits};
use crate::checkouts::Checkouts;
use crate::commands::Commands;
use crate::containment::Contained;
use crate::explain::Explanations;
use crate::made::{Additions, Databases};
use crate::meter::Meter;
use crate::note::{Consent, Note};
use crate::record::Recorder;
use crate::settings::Settings;
use crate::steps::Steps;
use crate::vault::{LENDING_RULE, Vault};

/// Closes the connections that a run's labels now forbid.
type Closer = Box<dyn Fn(&Run) + Send + Sync>;

pub struct Run {
    id: String,
    /// The supervisor, with the run's command, and that command in brief.
    this: Arc<Process>,
    command: String,
    policy: RwLock<Arc<Policy>>,
    containment: Arc<Contained>,
    table: &'static Table,
    recorder: Recorder,
    commands: Commands,
    questions: Arc<Questions>,
    explanations: Explanations,
    /// Absent only with `--no-undo` and no place for a journal.
    steps: Option<Steps>,
    source: Arc<Source>,
    settings: Settings,
    checkouts: Checkouts,
    additions: Additions,
    databases: Databases,
    meter: Meter,
    vault: Arc<Vault>,
    tree: Arc<RwLock<()>>,
    /// The labels whose coming has been acted on. The kernel may have set more.
    known_labels: Mutex<u64>,
    /// The name of each secret that has been lent, with its host.
    lent: Mutex<std::collections::HashSet<(String, String)>>,
    closer: OnceLock<Closer>,
    changes: watch::Sender<()>,
}

/// The rules.
impl Run {
    pub fn policy(&self) -> Arc<Policy> {
        self.policy.read().unwrap().clone()
    }

    /// Puts another policy in force, its address rules for the kernel all at once. One call at a time.
    pub fn replace_policy(&self, policy: Arc<Policy>) {
        let (table, entries) = (self.table, policy.address_entries());
        *self.policy.write().unwrap() = policy;
        let rules = ((table.address_rules.load(SeqCst) >> 32) + 1) << 32 | entries.len() as u64;
        let room = table.addresses[Table::addresses_in_force(rules).0..].iter().flatten();
        room.zip(entries.into_iter().flat_map(AddressRule::to_words))
            .for_each(|(place, word)| place.store(word, SeqCst));
        table.address_rules.store(rules, SeqCst);
        self.changes.send_replace(());
    }

    /// A process's facts, given those of its program.
    pub fn facts(&self, of_the_program: u64) -> u64 {
        of_the_program | self.table.labels.load(SeqCst)
    }

    /// A number that changes whenever the labels or the rules do.
    pub fn version(&self) -> u64 {
        self.table.labels.load(SeqCst) ^ self.table.address_rules.load(SeqCst)
    }

    /// Tells of such changes.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub fn containment(&self) -> &Contained {
        &self.containment
    }

    pub fn commands(&self) -> &Commands {
        &self.commands
    }

    pub fn explanations(&self) -> &Explanations {
        &self.explanations
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    pub fn checkouts(&self) -> &Checkouts {
        &self.checkouts
    }

    pub fn additions(&self) -> &Additions {
        &self.additions
    }

    pub fn databases(&self) -> &Databases {
        &self.databases
    }

    pub fn vault(&self) -> &Arc<Vault> {
        &self.vault
    }

    /// Held to read from finding a file until acting on it, and to write while changing what a
    /// path leads to. So no file moves between its verdict and its use.
    pub fn tree(&self) -> &Arc<RwLock<()>> {
        &self.tree
    }

    pub fn meter(&self) -> &Meter {
        &self.meter
    }

    /// Ends the run if it is over its time or its bytes.
    pub fn check_limits(&self) -> nix::Result<()> {
        self.meter.check(&self.containment).map_err(|first| {
            first.into_iter().for_each(|note| _ = self.obey(&Arc::default(), *note));
            Errno::EACCES
        })
    }
}

/// Verdicts.
impl Run {
    /// Records a verdict and acts on it. Fails with `EACCES` unless it lets the operation through.
    pub fn obey(&self, process: &Arc<Process>, note: Note) -> nix::Result<()> {
        let (action, labels) = (note.action, note.labels);
        let labeller = (labels != 0).then(|| note.rule.clone());
        if !action.permits() && note.kind != Kind::Run {
            self.tell_of_refusal(process, &note);
        } else if note.kind == Kind::Connect {
            self.checkouts.connected(process, &note.target);
        }
        self.record(process, note);
        if action == Action::Kill {
            self.containment.kill();
        }
        if !action.permits() {
            return Err(Errno::EACCES);
        }
        if let Some(rule) = labeller {
            self.table.labels.fetch_or(labels, SeqCst);
            self.act_on_labels(process, &rule);
        }
        Ok(())
    }

    /// Only records it.
    pub fn record(&self, process: &Arc<Process>, note: Note) {
        self.record_many(process, note, 1, Timestamp::now());
    }

    /// Records that a secret is sent to a host, the first time that it is.
    pub fn record_loan(&self, process: &Arc<Process>, name: &str, site: String) {
        if self.lent.lock().unwrap().insert((name.into(), site.clone())) {
            let event = Event::now(Kind::Run, Decision::Allow, LENDING_RULE, name.into());
            let event = Event { operation: Some(Operation::Lend), reason: Some(site), ..event };
            self.recorder.write_run(process, event);
        }
    }

    pub fn record_many(&self, process: &Arc<Process>, note: Note, count: u64, time: Timestamp) {
        let is_summed_up = !note.action.permits() && !self.is_quiet(process, &note);
        self.recorder.add(process, note, (count, time), is_summed_up);
    }

    /// The short way to record an allowed read whose repeats the kernel counts, given its rule and
    /// path. Returns false if it needs a [`Note`] after all.
    pub fn record_read(
        &self,
        process: &Arc<Process>,
        read: (&str, &[u8]),
        time: Timestamp,
    ) -> bool {
        self.recorder.add_read(process, read, time, true)
    }

    /// Whether a refusal is of something that programs try as a matter of course, and do without.
    fn is_quiet(&self, process: &Process, note: &Note) -> bool {
        note.is_bytecode()
            || note.is_listing_of_processes()
            || habits::is_background(process, note)
            || self.policy().is_quiet(&note.rule)
    }

    /// Counts allowed operations and others, of which only the numbers are known.
    pub fn lose(&self, counts: [u64; 2]) {
        self.recorder.lose(counts);
    }

    /// Counts how long a call took, for the daemon's metrics.
    pub fn time(&self, took: Duration) {
        self.recorder.time(took);
    }

    /// Tells the process, and notes it for the step.
    pub fn tell_of_refusal(&self, process: &Arc<Process>, note: &Note) {
        let is_quiet = self.is_quiet(process, note);
        if !note.is_bytecode() {
            self.explanations.tell(process, note, is_quiet);
        }
        self.steps
            .iter()
            .filter(|_| !is_quiet)
            .for_each(|steps| steps.refused(&self.commands, process, note));
    }

    /// Names what is to be done when the run gets a label. Only the first counts.
    pub fn close_connections_with(&self, closer: impl Fn(&Run) + Send + Sync + 'static) {
        self.closer.get_or_init(|| Box::new(closer));
    }

    pub fn has_new_labels(&self) -> bool {
        let labels = self.table.labels.load(SeqCst);
        labels != 0 && labels & !*self.known_labels.lock().unwrap() != 0
    }

    /// Records any new labels, and closes the connections that they forbid.
    pub fn act_on_labels(&self, process: &Arc<Process>, rule: &str) {
        // Whoever else has just been given the label waits here until the connections are closed.
        let mut known = self.known_labels.lock().unwrap();
        let new = self.table.labels.load(SeqCst) & !*known;
        if new == 0 {
            return;
        }
        *known |= new;
        for name in self.policy().label_names(new) {
            let verdict = Verdict { action: Action::Allow, rule, reason: None, labels: 0 };
            self.record(
                process,
                Note {
                    operation: Some(Operation::Label),
                    ..Note::new(Kind::Run, verdict, name.as_bytes())
                },
            );
        }
        self.changes.send_replace(());
        self.closer.get().into_iter().for_each(|close| close(self));
    }
}

/// Questions.
impl Run {
    /// What an answer is remembered by. `exact` is what the note's target leaves out.
    pub fn question_key(&self, note: &Note, exact: &[u8]) -> String {
        self.questions.key(note, exact)
    }

    pub fn is_allowed_for_the_run(&self, key: &str) -> bool {
        self.questions.is_allowed_for_the_run(key)
    }

    /// Waits for an answer, for as long as `is_wanted`.
    pub fn ask(
        &self,
        key: &str,
        process: &Process,
        note: &Note,
        is_wanted: impl Fn() -> bool,
    ) -> Consent {
        self.questions.ask(key, process, note, is_wanted)
    }

    /// Waits until no question has the terminal, which is then as the run left it.
    pub fn leave_the_terminal(&self) {
        self.questions.leave_the_terminal();
    }
}

/// Steps, and what they change.
impl Run {
    /// A process asks to start a command. `program` is the file that would really run.
    pub fn starting(&self, pid: u32, parent: Option<u32>, argv: &[Vec<u8>], program: &[u8]) {
        self.steps.iter().for_each(|steps| steps.starting(pid, parent, argv, program));
    }

    /// The journal, unless undo is off.
    pub fn journal(&self) -> Option<&Journal> {
        self.steps.as_ref()?.undo_journal()
    }

    /// The step to which a process's change to a path belongs, unless nothing is kept there.
    pub fn step_at(&self, pid: u32, path: &[u8]) -> Option<Step> {
        self.steps.as_ref()?.owner(&self.policy(), &self.commands, pid, path)
    }

    /// Whether a path is part of the work, and no cache, temporary file or agent's own state.
    pub fn is_work(&self, path: &[u8]) -> bool {
        self.steps.as_ref().is_none_or(|steps| steps.is_work(&self.policy(), path))
    }

    /// Call this before a process changes a path. Returns false if that cannot be followed, and so must not happen.
    pub fn before_change(&self, pid: u32, path: &[u8]) -> bool {
        self.checkouts.before(pid, path_of(path));
        self.settings.before(path_of(path))
    }

    /// Call this after it has renamed something.
    pub fn moved(&self, pid: u32, [from, to]: [&[u8]; 2], exchange: bool) {
        self.checkouts.renamed(pid, path_of(to));
        let is_protected = |path: &std::path::Path| {
            let (policy, path) = (self.policy(), path.as_os_str().as_encoded_bytes());
            policy.heeds(policy.place(path).decide(Access::Write, true, 0).rule, Change::Scratch)
        };
        for [from, to] in [[from, to], [to, from]].into_iter().take(1 + usize::from(exchange)) {
            self.additions.moved(path_of(from), path_of(to), &is_protected);
        }
        self.settings.moved(from, to, exchange);
    }
}
