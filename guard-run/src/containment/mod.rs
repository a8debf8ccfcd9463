//! What holds a run's processes together, and takes its records.

mod daemon;

use std::fs::File;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use anyhow::Result;
use guard_common::table::Table;

pub use self::daemon::{InCgroup, KernelMaps};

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
    /// Where records are appended.
    fn spool(&self) -> &File;
    /// Once no process is left: waits until the records are stored.
    fn finish(&self) -> Result<()>;
}

/// Leave for one command to start.
pub struct Approval {
    pub number: u64,
    /// It becomes zero as it is used.
    pub slot: &'static AtomicU64,
    /// The count of programs started, this one included.
    pub started: u64,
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
