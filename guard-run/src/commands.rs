//! Which command a process runs, for its records.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex};

use guard_audit::Process;
use guard_sys::procfs;
use guard_text::text;

use crate::redact::{WORKING_ARGV_BYTES, clip_argv};

const REMEMBERED: usize = 1024;
const MAX_STARTERS: usize = 100_000;
const MAX_SUBSHELLS: usize = 8;

type Numbered = (u64, Arc<Process>);

/// The latest commands by the numbers of their approvals. The kernel's report of a read may come
/// after its process has gone.
pub struct Commands {
    latest: Mutex<Vec<Option<Numbered>>>,
    /// The processes that have asked to start a program.
    starters: Mutex<HashSet<u32>>,
}

impl Default for Commands {
    fn default() -> Self {
        Self { latest: Mutex::new(vec![None; REMEMBERED]), starters: Mutex::default() }
    }
}

impl Commands {
    pub fn remember(&self, number: u64, process: &Arc<Process>) {
        self.latest.lock().unwrap()[number as usize % REMEMBERED] = Some((number, process.clone()));
    }

    /// The nearest process above this one that has started a program.
    pub fn starter_above(&self, pid: u32) -> Option<u32> {
        // Not `successors`, which would look up one more than is needed.
        let mut at = pid;
        let above = std::iter::from_fn(|| procfs::parent(at).inspect(|it| at = *it));
        let mut above = above.take(MAX_SUBSHELLS).take_while(|it| *it != std::process::id());
        above.find(|it| self.starters.lock().unwrap().contains(it))
    }

    /// Notes that a process starts a program, and returns the nearest above it that has done so.
    pub fn parent(&self, pid: u32) -> Option<u32> {
        let parent = self.starter_above(pid);
        let mut starters = self.starters.lock().unwrap();
        if starters.len() >= MAX_STARTERS {
            starters.retain(|it| std::path::Path::new(&format!("/proc/{it}")).exists());
        }
        starters.insert(pid);
        parent
    }

    /// A process that runs the command of this number. If that is forgotten, it has lived long,
    /// and most likely still does.
    pub fn process(&self, number: u64, pid: u32) -> Arc<Process> {
        match self.latest.lock().unwrap()[number as usize % REMEMBERED]
            .clone()
            .filter(|it| it.0 == number)
        {
            Some((_, process)) if process.pid == pid => process,
            Some((_, parent)) => Arc::new(Process { pid, ..Process::clone(&parent) }),
            None => Arc::new(look_up(pid as i32, pid as i32)),
        }
    }
}

/// Asks `/proc` about a process, through one of its threads.
pub fn look_up(pid: i32, thread: i32) -> Process {
    let program = std::fs::read_link(format!("/proc/{thread}/exe")).unwrap_or_default();
    let line = procfs::read(&format!("/proc/{thread}/cmdline"), 16 * WORKING_ARGV_BYTES as u64);
    let argv: Vec<&[u8]> =
        line.strip_suffix(&[0]).unwrap_or(&line).split(|byte| *byte == 0).collect();
    Process {
        pid: pid as u32,
        program: text(program.as_os_str().as_bytes()),
        argv: clip_argv(&argv, WORKING_ARGV_BYTES),
    }
}
