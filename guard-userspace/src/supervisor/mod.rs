//! Judges a run's trapped calls, and carries out those that it allows.
//!
//! A run can rewrite a call's memory and swap its descriptors while the call waits. So a handler
//! copies what it needs once, judges the object that it holds, and acts on that object itself.
//! It answers [`Answer::Continue`] only where it judged registers alone, or the kernel checks again.

mod call;
mod caller;
pub mod calls;
pub mod events;
mod exec;
mod files;
mod ipc;
pub mod lsm;
mod memory;
mod net;
mod pool;
mod processes;

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, AtomicU64};

use guard_common::table::Table;
use guard_policy::Policy;

pub use self::files::builtin::refusal_by_path;
pub use self::files::inherited::Inherited;
use crate::command::Formats;
use crate::daemon::cgroup::Cgroup;
use crate::procfs;
use crate::record::{Commands, Recorder};
use crate::sys::seccomp::{Answer, Listener};

/// How a trapped call ends.
type Outcome = nix::Result<Answer>;

/// A run, as its supervisor holds it.
pub struct Run {
    pub policy: &'static Policy,
    pub listener: Listener,
    pub table: &'static Table,
    /// With the `lsm` engine.
    pub reads: Option<lsm::KernelReads>,
    pub recorder: Recorder,
    pub commands: Commands,
    pub cgroup: Cgroup,
    pub kill_switch: File,
    pub inherited: Inherited,
}

impl Run {
    /// Kills every process of the run.
    pub fn kill(&self) {
        // This fails only if the cgroup is gone, which it cannot be with a process in it.
        let _ = (&self.kill_switch).write(b"1");
    }

    /// Whether a process or a thread is in the run. `None` if there is no such process.
    fn contains(&self, pid: i32) -> Option<bool> {
        procfs::cgroup(pid).map(|path| Path::new(&path).file_name() == self.cgroup.0.file_name())
    }
}

pub struct Supervisor {
    pub run: Run,
    pool: pool::Pool,
    own: files::held::OwnFiles,
    terminals: files::terminal::Terminals,
    sockets: net::own::OwnSockets,
    formats: Formats,
    ipc: ipc::OwnObjects,
    scopes_signals: bool,
    /// Held to read from finding a file until acting on it, and to write while changing what a
    /// path leads to. So no file moves between its verdict and its use.
    tree: RwLock<()>,
    /// Held to read from answering a call until it is recorded.
    answering: RwLock<()>,
    /// How often a process has set its umask.
    umask_changes: AtomicU64,
    /// Whether two processes have ever shared their descriptors or their umask, as threads do.
    has_sharers: AtomicBool,
}

impl Supervisor {
    /// Starts answering the run's calls, on other threads, for the rest of this process's life.
    pub fn start(run: Run) -> anyhow::Result<&'static Self> {
        let supervisor = Box::leak(Box::new(Self {
            run,
            pool: pool::Pool::default(),
            own: files::held::OwnFiles::open()?,
            terminals: Default::default(),
            sockets: Default::default(),
            formats: Formats::registered(),
            ipc: Default::default(),
            scopes_signals: crate::sandbox::landlock::scopes_signals(),
            tree: RwLock::default(),
            answering: RwLock::default(),
            umask_changes: AtomicU64::default(),
            has_sharers: AtomicBool::default(),
        }));
        pool::start(supervisor)?;
        Ok(supervisor)
    }

    /// Runs `action` while no call is half answered.
    ///
    /// Until then its record is missing, a program that it wrote is still open here and cannot
    /// start, and stopping this process could make the run's `open` return 0.
    pub fn between_answers<T>(&self, action: impl FnOnce() -> T) -> T {
        let _alone = self.answering.write().unwrap();
        action()
    }
}
