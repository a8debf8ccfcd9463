//! A run's tree of processes, from its records.

use std::collections::HashMap;

use guard_audit::{Decision, Kind, Record};
use guard_run::redact::clip_argv;
use serde::Serialize;

/// As many again are kept of those that were refused or flagged.
const MOST_KEPT: usize = 5000;
const COMMAND_BYTES: usize = 800;

#[derive(Default, Serialize)]
pub struct Processes {
    /// A parent comes before its children.
    items: Vec<Process>,
    /// How many programs were started, kept or not.
    count: u64,
    cut: bool,
    /// The place of each pid's latest command.
    #[serde(skip)]
    by_pid: HashMap<u32, usize>,
}

#[derive(Serialize)]
struct Process {
    parent: Option<usize>,
    pid: u32,
    argv: Vec<String>,
    /// Whether it is a copy of the process above it, as a subshell is.
    is_fork: bool,
    decision: Decision,
    rule: String,
    reason: Option<String>,
    start: i64,
    /// When it was last heard of.
    end: i64,
    /// What it was refused, besides.
    refusals: u64,
    #[serde(skip)]
    program: String,
}

impl Processes {
    pub fn add(&mut self, record: &Record) {
        let is_refused = record.decision >= Decision::Deny;
        if record.kind == Kind::Exec {
            return self.start(record);
        } else if is_refused && !self.by_pid.contains_key(&record.pid) {
            self.fork(record);
        }
        if let Some(process) = self.by_pid.get(&record.pid).map(|it| &mut self.items[*it]) {
            process.end = process.end.max(record.time);
            process.refusals =
                process.refusals.saturating_add(if is_refused { record.count } else { 0 });
        }
    }

    /// A process that starts a second program has that beneath its first.
    fn start(&mut self, record: &Record) {
        let place = |pid: Option<u32>| self.by_pid.get(&pid?).copied();
        let (own, above) = (place(Some(record.pid)), place(record.parent));
        // The pid may have been another's, long ago.
        let parent = own.filter(|it| above.is_none_or(|above| above < *it)).or(above);
        let (has_started, argv) =
            (record.decision < Decision::Deny, clip_argv(&record.argv, COMMAND_BYTES));
        self.count = self.count.saturating_add(if has_started { record.count } else { 0 });
        let (decision, reason) = (record.decision, record.reason.clone());
        let process =
            Process { argv, is_fork: false, decision, reason, ..self.beneath(parent, record) };
        self.push(process, has_started);
    }

    /// A process that has started no program goes beneath the latest that started its own.
    fn fork(&mut self, record: &Record) {
        let same = self.items.iter().rposition(|it| !it.is_fork && it.program == record.program);
        self.push(self.beneath(same, record), true);
    }

    fn beneath(&self, parent: Option<usize>, record: &Record) -> Process {
        Process {
            // One whose parent has ended goes beneath the run's command.
            parent: parent.or((!self.items.is_empty()).then_some(0)),
            pid: record.pid,
            argv: vec![record.program.clone()],
            is_fork: true,
            decision: Decision::Allow,
            rule: record.rule.clone(),
            reason: None,
            start: record.time,
            end: record.time,
            refusals: 0,
            program: record.program.clone(),
        }
    }

    fn push(&mut self, process: Process, lives: bool) {
        let is_plain = process.decision == Decision::Allow && !process.is_fork;
        if self.items.len() >= MOST_KEPT * if is_plain { 1 } else { 2 } {
            self.by_pid.remove(&process.pid);
            self.cut = true;
            return;
        }
        self.by_pid.extend(lives.then_some((process.pid, self.items.len())));
        self.items.push(process);
    }
}
