//! One trapped call, from its arrival to its answer and its records.

use std::cell::{Cell, RefCell};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use guard_audit::{Kind, Process};
use nix::errno::Errno;

use super::caller::{Caller, Starting};
use super::pool::Interruption;
use super::{Supervisor, calls};
use crate::record::{Note, builtin};
use crate::sandbox::filter::X86_64;
use crate::sys::seccomp::{Answer, Trap};

pub struct Call<'a> {
    pub supervisor: &'static Supervisor,
    pub caller: &'a Caller,
    pub trap: Trap,
    pub interruption: Cell<Option<Interruption>>,
    pub starting: Cell<Option<Starting>>,
    /// What was allowed, to be recorded if the call succeeds.
    allowed: RefCell<Vec<Note>>,
    used: RefCell<Vec<OwnedFd>>,
}

impl<'a> Call<'a> {
    pub fn new(supervisor: &'static Supervisor, caller: &'a Caller, trap: Trap) -> Self {
        Self {
            supervisor,
            caller,
            trap,
            interruption: Cell::default(),
            starting: Cell::default(),
            allowed: RefCell::default(),
            used: RefCell::default(),
        }
    }

    /// Returns the command that the call was allowed to start, if any.
    pub fn answer(self) -> Option<Starting> {
        let run = &self.supervisor.run;
        let outcome = if run.reads.as_ref().is_some_and(|reads| reads.has_killed()) {
            run.kill();
            Err(Errno::EACCES)
        } else if self.trap.architecture == X86_64 {
            calls::handler(self.trap.number).map_or(Err(Errno::ENOSYS), |handle| handle(&self))
        } else {
            self.forbid(Kind::Exec, "32-bit system call", "Only 64-bit programs can be judged.");
            Err(Errno::ENOSYS)
        };
        let outcome = match outcome {
            Err(Errno::EINTR) if self.interruption.get() == Some(Interruption::Certain) => {
                Ok(Answer::Restart)
            }
            outcome => outcome,
        };
        let allowed = match outcome {
            Ok(Answer::Value(_) | Answer::File { .. } | Answer::Continue) => self.allowed.take(),
            Ok(Answer::Restart) | Err(_) => Vec::new(),
        };
        let process = (!allowed.is_empty()).then(|| self.caller.process());
        // The caller need not wait while its call is recorded, and what it used is closed.
        let _answering = self.supervisor.answering.read().unwrap();
        run.listener.answer(self.trap.id, outcome);
        if let Some(process) = process {
            allowed.into_iter().for_each(|note| run.recorder.add(process, note));
        }
        self.starting.take()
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

    /// The name of the system call.
    pub fn name(&self) -> &'static str {
        calls::name(self.trap.number)
    }

    /// Acts on a verdict: fails with `EACCES` unless it lets the operation through.
    pub fn obey(&self, note: Note) -> nix::Result<()> {
        // A failed change to a file is not worth a record, but a failed connection has sent a packet.
        let sets_labels = note.verdict.labels & !self.supervisor.run.facts(0) != 0;
        if !note.is_notable() && note.kind != Kind::Connect && !sets_labels {
            self.allowed.borrow_mut().push(note);
            return Ok(());
        }
        self.obey_as(self.caller.process(), note)
    }

    /// As [`Self::obey`], but records the verdict at once and as this process's.
    pub fn obey_as(&self, process: &Arc<Process>, note: Note) -> nix::Result<()> {
        self.supervisor.run.obey(process, note)
    }

    /// The conditions on programs that the caller meets.
    pub fn program_facts(&self) -> u64 {
        self.caller.program_facts(self.supervisor.run)
    }

    /// Those, and the run's labels.
    pub fn facts(&self) -> u64 {
        self.supervisor.run.facts(self.program_facts())
    }

    /// Records a refusal that no policy can lift. Returns the usual error for one.
    pub fn forbid(&self, kind: Kind, target: impl Into<Vec<u8>>, reason: &'static str) -> Errno {
        let _ = self.obey(Note::new(kind, builtin(reason), target));
        Errno::EPERM
    }
}
