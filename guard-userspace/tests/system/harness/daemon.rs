//! A `guard daemon` that leaves nothing behind, however its test ends.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use nix::sys::signal::Signal;

use super::{Process, User, eventually, machine};

pub struct Daemon {
    pub dir: PathBuf,
    /// Root, pointed at this daemon.
    pub root: User,
    process: Option<Process>,
    was_killed: bool,
}

impl Daemon {
    /// One for a single test, which may then do it harm.
    pub fn private() -> Self {
        Self::start(machine::folder("guard"))
    }

    pub fn start(dir: PathBuf) -> Self {
        let mut root = User::root();
        root.set("GUARD_DIR", &dir);
        let mut daemon = Self { dir, root, process: None, was_killed: false };
        daemon.restart();
        daemon
    }

    pub fn signal(&self, signal: Signal) {
        self.process.as_ref().unwrap().signal(signal);
    }

    pub fn pid(&self) -> nix::unistd::Pid {
        self.process.as_ref().unwrap().pid()
    }

    pub fn socket(&self) -> PathBuf {
        self.dir.join("guard-control.sock")
    }

    /// A new user, pointed at this daemon.
    pub fn user(&self) -> User {
        let mut user = User::new();
        user.set("GUARD_DIR", &self.dir);
        user
    }

    pub fn restart(&mut self) {
        assert!(self.try_restart(), "the daemon did not start\n{}", self.process.as_ref().unwrap());
    }

    fn try_restart(&mut self) -> bool {
        let socket = self.socket();
        let process = self.process.insert(self.root.spawn(&["guard", "daemon"]));
        self.was_killed = false;
        eventually(|| process.status().is_some() || UnixStream::connect(&socket).is_ok())
            && process.status().is_none()
            && self.root.guard(&["ps"]).status.success()
    }

    pub fn kill(&mut self) {
        self.was_killed = true;
        self.end_with(Signal::SIGKILL).wait().dies_of(Signal::SIGKILL);
    }

    pub fn stop(&mut self) {
        self.end_with(Signal::SIGTERM).wait().exits(0);
    }

    fn end_with(&mut self, signal: Signal) -> Process {
        let process = self.process.take().expect("the daemon runs");
        process.signal(signal);
        process
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Only a daemon clears away the pins and cgroups of one that was killed.
        if self.was_killed {
            self.try_restart();
        }
        if self.process.is_some() {
            let process = self.end_with(Signal::SIGTERM);
            eventually(|| process.status().is_some());
        }
    }
}
