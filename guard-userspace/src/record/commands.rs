//! Which command a process runs, for its records.

use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex};

use guard_audit::{Process, text};

use super::{WORKING_ARGV_BYTES, clip_argv};
use crate::procfs;

const REMEMBERED: usize = 1024;

type Numbered = (u64, Arc<Process>);

/// The latest commands by the numbers of their approvals. The kernel's report of a read may come
/// after its process has gone.
pub struct Commands(Mutex<Vec<Option<Numbered>>>);

impl Default for Commands {
    fn default() -> Self {
        Self(Mutex::new(vec![None; REMEMBERED]))
    }
}

impl Commands {
    pub fn remember(&self, number: u64, process: &Arc<Process>) {
        self.0.lock().unwrap()[number as usize % REMEMBERED] = Some((number, process.clone()));
    }

    /// A process that runs the command of this number. If that is forgotten, it has lived long,
    /// and most likely still does.
    pub fn process(&self, number: u64, pid: u32) -> Arc<Process> {
        match self.0.lock().unwrap()[number as usize % REMEMBERED]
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
