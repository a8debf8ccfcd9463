//! Pauses a run that has no cgroup, by keeping each of its threads at its next stop.

use std::collections::HashSet;

use guard_sys::{procfs, ptrace};

#[derive(Default)]
pub struct Freezer {
    /// While the run is paused, the stops that wait to be followed.
    parked: Option<Vec<(i32, i32)>>,
    /// The threads that a signal has stopped. Interrupted, they would report that again.
    stopped: HashSet<i32>,
}

impl Freezer {
    /// Returns false, and is to be thawed, if a thread is not ours to stop, as under a debugger.
    pub fn freeze(&mut self, processes: &[i32]) -> bool {
        self.parked.get_or_insert_default();
        let threads =
            processes.iter().flat_map(|pid| procfs::numbers(&format!("/proc/{pid}/task")));
        let is_gone = |thread| procfs::state(thread).is_none_or(|it| matches!(it, 'Z' | 'X'));
        let mut running = threads.filter(|it| !self.stopped.contains(it));
        running.all(|it| ptrace::interrupt(it).is_ok() || is_gone(it))
    }

    pub fn thaw(&mut self) -> Vec<(i32, i32)> {
        self.parked.take().unwrap_or_default()
    }

    /// Is told of every change of a thread's state. Returns whether this one must wait.
    pub fn parks(&mut self, thread: i32, status: i32) -> bool {
        if libc::WIFCONTINUED(status) {
            return false;
        }
        self.stopped.remove(&thread);
        let Some(parked) = &mut self.parked else { return false };
        parked.retain(|it| it.0 != thread);
        parked.extend(libc::WIFSTOPPED(status).then_some((thread, status)));
        libc::WIFSTOPPED(status)
    }

    /// A thread is left as a signal has stopped it.
    pub fn note_stopped(&mut self, thread: i32) {
        self.stopped.insert(thread);
    }
}
