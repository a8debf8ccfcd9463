//! What is known of the threads that make calls.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use guard_audit::Process;
use guard_common::table::Table;
use guard_run::containment::Approval;
use guard_run::{Program, Run};
use guard_sys::process::{
    PidFd, {self},
};
use guard_sys::procfs::{self, Fields, Signals};
use guard_sys::signal;
use nix::errno::Errno;
use nix::sys::resource::Resource;
use nix::sys::stat::{Mode, stat};

use super::FsState;
use crate::state::Supervisor;

/// Far too short for a thread's id to be used again.
const MEMORY: Duration = Duration::from_millis(100);
const MAX_CALLERS: usize = 64;

/// One worker's recent callers. All are forgotten whenever a program starts in the run.
#[derive(Default)]
pub struct Callers {
    known: HashMap<i32, Caller>,
    since: Option<(Instant, u64)>,
    pub starting: Option<Starting>,
}

/// A command that was just approved. If it starts, its process need not be looked up.
pub struct Starting {
    pub process: Arc<Process>,
    pub approval: Approval,
}

impl Callers {
    pub fn get(&mut self, thread: i32, table: &Table) -> &Caller {
        let (now, started) = (Instant::now(), table.started.load(Relaxed));
        let is_fresh = self.since.is_some_and(|since| now - since.0 < MEMORY && since.1 == started);
        if !is_fresh || self.known.len() > MAX_CALLERS {
            self.known.clear();
            self.since = Some((now, started));
            // It was used, and no other program has started that could have replaced it.
            let has_started = |it: &Starting| {
                it.approval.started == started && it.approval.slot.load(SeqCst) == 0
            };
            if let Some(Starting { process, .. }) = self.starting.take().filter(has_started) {
                let thread = process.pid as i32;
                let (pid, process) = (thread.into(), process.into());
                self.known.insert(thread, Caller { thread, pid, process, ..Caller::default() });
            }
        }
        self.known.entry(thread).or_insert_with(|| Caller { thread, ..Caller::default() })
    }
}

/// A thread of the run. Each fact is looked up when it is first needed.
#[derive(Default)]
pub struct Caller {
    pub thread: i32,
    pid: OnceCell<i32>,
    process: OnceCell<Arc<Process>>,
    program: OnceCell<Program>,
    handle: OnceCell<nix::Result<PidFd>>,
    /// The umask, and the count of changes in the run at which it was read.
    umask: Cell<Option<(Mode, u64)>>,
}

impl Caller {
    pub fn pid(&self) -> i32 {
        *self.pid.get_or_init(|| match signal::to_thread(self.thread, self.thread, 0) {
            Ok(()) => self.thread,
            Err(_) => {
                Fields::status(self.thread).number("Tgid", 10).map_or(self.thread, |pid| pid as i32)
            }
        })
    }

    /// The process, as records show it.
    pub fn process(&self) -> &Arc<Process> {
        self.process.get_or_init(|| Arc::new(guard_run::look_up(self.pid(), self.thread)))
    }

    pub fn program(&self, run: &Run) -> &Program {
        self.program.get_or_init(|| crate::programs::of(run, self.thread))
    }

    /// A copy of one of its descriptors.
    pub fn descriptor(&self, fd: i32) -> nix::Result<OwnedFd> {
        let open = || PidFd::of_thread(self.thread).or_else(|_| PidFd::of_process(self.pid()));
        self.handle.get_or_init(open).as_ref().map_err(|error| *error)?.copy_fd(fd)
    }

    /// Whether a signal that asks it to end waits for its call to return.
    pub fn is_told_to_end(&self) -> bool {
        let Signals { caught, pending: [own, shared], .. } =
            Signals::of(&Fields::status(self.thread));
        let endings = Signals::set(&[libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM]);
        let stops = Signals::set(&[libc::SIGSTOP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU]);
        (own | shared) & (endings | !caught & !stops) != 0
    }

    /// Fails with `EMFILE` if it could not be handed a descriptor.
    pub fn check_room(&self) -> nix::Result<()> {
        let limit =
            process::limit(self.thread, Resource::RLIMIT_NOFILE)?.min(i32::MAX as u64) as i32;
        let is_free = |fd| match process::can_copy_fds() {
            true => self.descriptor(fd).is_err(),
            false => procfs::file(self.thread, fd).is_err(),
        };
        (0..limit).rev().any(is_free).then_some(()).ok_or(Errno::EMFILE)
    }

    /// Whether nothing can change its descriptors or its umask while it waits in a call.
    pub fn is_alone(&self, supervisor: &Supervisor) -> bool {
        let has_one_thread =
            stat(&*format!("/proc/{}/task", self.thread)).is_ok_and(|task| task.st_nlink == 3);
        has_one_thread && !supervisor.has_sharers.load(SeqCst)
    }

    /// Gives this worker the caller's umask, so that the kernel applies it as it would have.
    pub fn lend_umask(&self, supervisor: &Supervisor) -> nix::Result<FsState> {
        let changes = supervisor.umask_changes.load(SeqCst);
        let mask = match self.umask.get() {
            Some((mask, seen)) if seen == changes => mask,
            _ => {
                let status = Fields::status(self.thread);
                let mask =
                    Mode::from_bits_truncate(status.number("Umask", 8).ok_or(Errno::ESRCH)? as u32);
                // A change is counted before it takes effect, so another thread's may be under way.
                let is_settled = changes == 0
                    || (status.number("Threads", 10) == Some(1)
                        && !supervisor.has_sharers.load(SeqCst));
                self.umask.set(is_settled.then_some((mask, changes)));
                mask
            }
        };
        Ok(FsState::with_umask(mask))
    }
}
