//! What holds a run's processes together, and checks behind its supervisor.

mod daemon;
mod standalone;

use std::io;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;
use guard_common::table::{APPROVALS, Table};

pub use self::daemon::{InCgroup, KernelMaps};
pub use self::standalone::Standalone;

/// A way to contain a run.
pub trait Containment: Send + Sync {
    /// Waits until the first process is in. No call may be answered before that.
    fn wait_until_held(&self) -> Result<()>;
    /// Kills every process of the run.
    fn kill(&self);
    /// Pauses them all, or lets them go on.
    fn set_frozen(&self, is_frozen: bool) -> io::Result<()>;
    fn processes(&self) -> Vec<i32>;
    fn has_processes(&self) -> bool;
    /// Whether a process or a thread is in the run. `None` if there is no such process.
    fn contains(&self, pid: i32) -> Option<bool>;
    /// Lets one command start, given its digest under a key. Any other is killed before it runs.
    fn approve(&self, digest: &dyn Fn([u64; 2]) -> u64, facts: u64) -> Approval;
    /// The run's labels and address rules, as whatever checks behind the supervisor sees them.
    fn table(&self) -> &'static Table;
    /// Is told of a socket that is about to be connected, or to send, for a process with these facts.
    fn announce(&self, socket: BorrowedFd, facts: u64, voucher: Option<Voucher>)
    -> nix::Result<()>;
    /// What the supervisor has to see to, if no kernel program checks behind it.
    fn unaided(&self) -> Option<&dyn Unaided>;
}

/// The work of the cgroup and the kernel programs, where it falls to the supervisor.
pub trait Unaided {
    /// Is given the tracer's way to pause the run, or to let it go on.
    fn set_freezer(&self, freezer: Freezer);
    /// Whether the program that a stopped process has just started was approved.
    fn admit(&self, pid: i32) -> bool;
    /// By its inode, the voucher of a socket that leads to the broker.
    fn detour(&self, socket: u64) -> Option<Voucher>;
}

pub type Freezer = Box<dyn Fn(bool) -> io::Result<()> + Send + Sync>;

/// An endpoint that is allowed whatever the address rules say.
#[derive(Clone, Copy)]
pub struct Voucher {
    pub endpoint: SocketAddr,
    /// What the process is told in its place.
    pub shown: Option<SocketAddr>,
    /// The labels that close it.
    pub closers: u64,
}

/// Leave for one command to start.
pub struct Approval {
    pub number: u64,
    /// It becomes zero as it is used.
    pub slot: &'static AtomicU64,
    /// The count of programs started, this one included.
    pub started: u64,
}

impl Approval {
    fn enter(table: &'static Table, digest: &dyn Fn([u64; 2]) -> u64, facts: u64) -> Self {
        let number = table.approved.fetch_add(1, SeqCst) + 1;
        let (place, started) = (number as usize % APPROVALS, table.started.load(SeqCst) + 1);
        table.approval_facts[place].store(facts, SeqCst);
        table.approvals[place].store(digest(table.key), SeqCst);
        Self { number, slot: &table.approvals[place], started }
    }
}

/// A containment that several threads can want frozen at once.
pub struct Contained {
    way: Box<dyn Containment>,
    freezers: Mutex<usize>,
}

impl std::ops::Deref for Contained {
    type Target = dyn Containment;

    fn deref(&self) -> &Self::Target {
        &*self.way
    }
}

impl Contained {
    pub(crate) fn new(way: Box<dyn Containment>) -> Self {
        Self { way, freezers: Mutex::default() }
    }

    /// Pauses every process of the run, until the result is dropped.
    pub fn freeze(&self) -> Option<Frozen<'_>> {
        let mut freezers = self.freezers.lock().unwrap();
        self.set_frozen(true).ok()?;
        *freezers += 1;
        Some(Frozen(self))
    }
}

pub struct Frozen<'a>(&'a Contained);

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        let mut freezers = self.0.freezers.lock().unwrap();
        *freezers -= 1;
        if *freezers == 0 {
            let _ = self.0.set_frozen(false);
        }
    }
}
