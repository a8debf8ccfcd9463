//! One trapped call, from its arrival to its answer and its records.

mod caller;
mod fs_state;
mod memory;
mod waiting;

use std::cell::{Cell, RefCell};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use guard_audit::{Kind, Process};
use guard_host::builtin::refusal as builtin;
use guard_policy::{Action, Verdict};
use guard_run::{Consent, Note};
use guard_sys::seccomp::{Answer, Trap};
use guard_undo::{Change, Operation, Ready, Step};
use nix::errno::Errno;

pub use self::caller::{Caller, Callers, Starting};
pub use self::fs_state::FsState;
use self::waiting::Interruption;
pub use self::waiting::interruption;
use crate::sandbox::filter::X86_64;
use crate::state::Supervisor;

/// How a trapped call ends.
pub type Outcome = nix::Result<Answer>;
pub type Handler = fn(&Call) -> Outcome;

pub struct Call<'a> {
    pub supervisor: &'static Supervisor,
    pub caller: &'a Caller,
    pub trap: Trap,
    /// That of the system call.
    pub name: &'static str,
    pub interruption: Cell<Option<Interruption>>,
    pub starting: Cell<Option<Starting>>,
    /// Whether it opens a file that is stored or mended when the run closes it.
    pub begins_edit: Cell<bool>,
    /// What was allowed, to be recorded if the call succeeds.
    allowed: RefCell<Vec<Note>>,
    used: RefCell<Vec<OwnedFd>>,
    /// The socket whose connection is being made, until the call has been answered.
    pub connecting: Cell<Option<Arc<OwnedFd>>>,
    /// A descriptor that the tracer must borrow before the call can go on.
    lacking: Cell<Option<i32>>,
    /// What must be asked before the call can go on, with its key, and how earlier ones ended.
    question: Cell<Option<(String, Arc<Process>, Note)>>,
    consents: RefCell<Vec<(String, Consent)>>,
    /// Its changes as the journal knows them, and the path of one whose keeping takes a while.
    operation: RefCell<Option<Operation<'static>>>,
    unprepared: Cell<Option<Vec<u8>>>,
}

impl<'a> Call<'a> {
    pub fn new(
        supervisor: &'static Supervisor,
        caller: &'a Caller,
        trap: Trap,
        name: Option<&'static str>,
    ) -> Self {
        Self {
            supervisor,
            caller,
            trap,
            name: name.unwrap_or_default(),
            interruption: Cell::default(),
            starting: Cell::default(),
            begins_edit: Cell::default(),
            allowed: RefCell::default(),
            used: RefCell::default(),
            connecting: Cell::default(),
            lacking: Cell::default(),
            question: Cell::default(),
            consents: RefCell::default(),
            operation: RefCell::default(),
            unprepared: Cell::default(),
        }
    }

    /// Returns the command that the call was allowed to start, if any.
    pub fn answer(self, handler: Option<Handler>) -> Option<Starting> {
        let Supervisor { run, tracer, listener, edits, .. } = self.supervisor;
        if tracer.loans.let_courier_pass(&self.trap, listener) {
            return None;
        }
        self.supervisor.store_closed();
        if self.supervisor.reads.is_some() {
            // The reads that led up to this call are recorded before it.
            self.supervisor.catch_up();
        }
        let outcome = if self.supervisor.reads.as_ref().is_some_and(|reads| reads.has_killed()) {
            run.containment().kill();
            Err(Errno::EACCES)
        } else if self.trap.architecture == X86_64 {
            handler.map_or(Err(Errno::ENOSYS), |handle| self.handle(handle))
        } else {
            self.forbid(Kind::Syscall, "32-bit system call", "Only 64-bit programs can be judged.");
            Err(Errno::ENOSYS)
        };
        self.operation.borrow_mut().iter_mut().for_each(Operation::made);
        let outcome = match self.settle_loans(outcome) {
            Err(Errno::EINTR) if self.may_restart() => {
                self.supervisor.tracer.let_interrupt(self.trap);
                Ok(Answer::Restart)
            }
            outcome => outcome,
        };
        let allowed = match outcome {
            Ok(Answer::Value(_) | Answer::File { .. } | Answer::Continue) => self.allowed.take(),
            Ok(Answer::Restart | Answer::Repeat) | Err(_) => Vec::new(),
        };
        // Once it is answered the caller goes on, and what it does next must be recorded later.
        allowed.into_iter().for_each(|note| run.record(self.caller.process(), note));
        let _handing_over = self.begins_edit.get().then(|| edits.handing_over.lock().unwrap());
        let _answering = self.supervisor.answering.read().unwrap();
        self.supervisor.listener.answer(self.trap.id, outcome);
        self.starting.take()
    }

    /// A handler that meets a rule which asks gives up, with no effect and no lock held. Once
    /// the answer is in, it starts afresh, so what is done is what the person saw. It does the
    /// same where keeping an original takes a while, so that only its own caller waits for that.
    fn handle(&self, handler: Handler) -> Outcome {
        let run = &self.supervisor.run;
        loop {
            let outcome = handler(self);
            if let Some(path) = self.unprepared.take() {
                self.prepare(&path)?;
                self.allowed.take();
                continue;
            }
            let Some((key, process, note)) = self.question.take().filter(|_| outcome.is_err())
            else {
                return outcome;
            };
            self.operation.take();
            let aside = self.step_aside();
            let is_wanted = || {
                aside.is_covered
                    && self.supervisor.listener.still_waits(self.trap.id)
                    && !self.caller.is_told_to_end()
            };
            let consent = run.ask(&key, &process, &note, is_wanted);
            if !is_wanted() {
                return run.obey(&process, note.with(Consent::TooLate)).and(outcome);
            }
            self.consents.borrow_mut().push((key, consent));
            self.allowed.take();
        }
    }

    /// Whether a person has let something of this call through.
    pub fn was_approved(&self) -> bool {
        self.consents.borrow().iter().any(|it| it.1.permits())
    }

    /// Keeps the original of what is about to change, or refuses the change.
    pub fn keep(&self, change: Change) -> nix::Result<()> {
        let (run, [_, path]) = (&self.supervisor.run, change.paths());
        if !change.paths().into_iter().all(|path| run.before_change(self.caller.pid() as u32, path))
        {
            let verdict = builtin("The run has made too many folders that look like repositories.");
            return self.obey(Note::new(Kind::Write, verdict, path));
        }
        match change {
            Change::Modify(..) | Change::Remove(_) => {
                self.supervisor.before_change(path, self.facts())
            }
            Change::Rename { from, to, .. } => [from, to]
                .into_iter()
                .for_each(|it| self.supervisor.before_change(it, self.facts())),
            Change::Create(_) | Change::Attributes(..) | Change::Link { .. } => {}
        }
        let Some(journal) = run.journal() else { return Ok(()) };
        let mut operation = self.operation.borrow_mut();
        match operation
            .get_or_insert_with(|| journal.begin())
            .before(change, &|it| self.step_at(it))
        {
            Ok(Ready::Now) => Ok(()),
            Ok(Ready::Later) => {
                self.unprepared.set(Some(path.to_vec()));
                Err(Errno::EAGAIN)
            }
            Err(error) => self.cannot_keep(path, &error),
        }
    }

    fn prepare(&self, path: &[u8]) -> nix::Result<()> {
        let (_aside, mut operation) = (self.step_aside(), self.operation.borrow_mut());
        let prepared = operation.iter_mut().try_for_each(|it| it.prepare(&|it| self.step_at(it)));
        prepared.or_else(|error| self.cannot_keep(path, &error))
    }

    pub fn step_at(&self, path: &[u8]) -> Option<Step> {
        self.supervisor.run.step_at(self.caller.pid() as u32, path)
    }

    fn cannot_keep(&self, path: &[u8], error: &guard_undo::Error) -> nix::Result<()> {
        let reason = format!("{error}. With --no-undo no original is needed.");
        let verdict = Verdict { rule: "undo", ..builtin(&reason) };
        self.obey(Note::new(Kind::Write, verdict, path))
    }

    /// Closes a descriptor once the call has been answered.
    pub fn close_later(&self, file: OwnedFd) {
        self.used.borrow_mut().push(file);
    }

    /// An argument that is a pointer or a size.
    pub fn word(&self, index: usize) -> u64 {
        self.trap.arguments[index]
    }

    /// An argument that is an `int`, of which the kernel reads only the low half.
    pub fn int(&self, index: usize) -> i32 {
        self.trap.arguments[index] as i32
    }

    /// Acts on a verdict: fails with `EACCES` unless it lets the operation through.
    pub fn obey(&self, note: Note) -> nix::Result<()> {
        let note = if note.kind == Kind::Write && !note.action.permits() {
            self.soften(note)
        } else {
            note
        };
        // A failed change to a file is not worth a record, but a failed connection has sent a packet.
        let sets_labels = note.labels != 0;
        if !note.is_notable() && note.kind != Kind::Connect && !sets_labels {
            self.allowed.borrow_mut().push(note);
            return Ok(());
        }
        self.obey_as(self.caller.process(), note, &[])
    }

    /// As [`Self::obey`], but records the verdict at once and as this process's.
    /// `exact` is whatever else tells this request from others with its target.
    pub fn obey_as(&self, process: &Arc<Process>, mut note: Note, exact: &[u8]) -> nix::Result<()> {
        let run = &self.supervisor.run;
        if note.action == Action::Ask {
            let key = run.question_key(&note, exact);
            if run.is_allowed_for_the_run(&key)
                && !self.consents.borrow().iter().any(|it| it.0 == key)
            {
                self.consents.borrow_mut().push((key.clone(), Consent::Remembered));
            }
            let Some(consent) = self.consents.borrow().iter().find(|it| it.0 == key).map(|it| it.1)
            else {
                self.question.set(Some((key, process.clone(), note)));
                return Err(Errno::EACCES);
            };
            note = note.with(consent);
        }
        run.obey(process, note)
    }

    /// The conditions on programs that the caller meets.
    pub fn program_facts(&self) -> u64 {
        let (run, policy) = (&self.supervisor.run, self.supervisor.run.policy());
        if policy.has_program_conditions() { self.caller.program(run).facts(&policy) } else { 0 }
    }

    /// Those, and the run's labels.
    pub fn facts(&self) -> u64 {
        self.supervisor.run.facts(self.program_facts())
    }

    /// Records a refusal that no policy can lift. Returns the usual error for one.
    pub fn forbid(&self, kind: Kind, target: impl Into<Vec<u8>>, reason: &str) -> Errno {
        let _ = self.obey(Note::builtin(kind, reason, target));
        Errno::EPERM
    }
}
