//! Tells the processes of a standalone run, which has no cgroup, from all others.
//!
//! They carry a tag in `RLIMIT_LOCKS`, which Linux has not enforced since 2.4. Every child inherits
//! it, and the run's filter lets none change it. The kernel shows it only to the same user.

use std::os::fd::AsFd;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::resource::{Resource, setrlimit};

use crate::process::{PidFd, limit};
use crate::procfs::{self, Fields};
use crate::signal;

pub const CARRIER: Resource = Resource::RLIMIT_LOCKS;

#[derive(Clone, Copy)]
pub struct Tag(u64);

impl Tag {
    /// That of a run, whose id is 48 bits in hexadecimal.
    pub fn of_run(id: &str) -> Self {
        Self(1 << 62 | u64::from_str_radix(id, 16).unwrap_or_default())
    }

    /// Puts it on this process, for good.
    pub fn wear(self) -> Result<()> {
        setrlimit(CARRIER, self.0, self.0).context(
            "a standalone run needs `ulimit -Hx` to be unlimited. See `locks` in /etc/security/limits.conf",
        )
    }

    /// Whether a process or a thread has it. `None` if there is no such process.
    pub fn is_on(self, pid: i32) -> Option<bool> {
        Some(limit(pid, CARRIER)).filter(|it| *it != Err(Errno::ESRCH)).map(|it| it == Ok(self.0))
    }

    /// The living processes that have it.
    pub fn processes(self) -> impl Iterator<Item = i32> {
        // A process whose first thread has ended looks like a zombie.
        let lives = |pid| {
            let status = Fields::status(pid);
            status.words("State").next() != Some("Z") || status.number("Threads", 10) > Some(1)
        };
        procfs::numbers("/proc").filter(move |pid| self.is_on(*pid) == Some(true) && lives(*pid))
    }

    /// Kills them. One that is being forked can be missed.
    pub fn kill(self) {
        for pid in self.processes() {
            // Its pid may have passed to a stranger.
            if let Ok(handle) = PidFd::of_process(pid)
                && self.is_on(pid) == Some(true)
            {
                let _ = signal::to_pidfd(handle.as_fd(), libc::SIGKILL);
            }
        }
    }
}
