//! Tells a signal that was sent to the whole process group from one sent to the supervisor alone.
//!
//! The first kind has reached the command already, and many agents take a second interrupt as an
//! order to quit at once. A signal does not say which kind it is, so a third process in the group
//! is asked whether it got one too.
//!
//! That process also empties the run's cgroup if the supervisor dies, whether or not a daemon is alive.

use std::cell::Cell;
use std::io::{
    Read, Write, {self},
};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use guard_sys::signal;

/// Its whole command line, which `pkill guard` must not match.
pub const NAME: &str = "signal-probe";

/// With whether it has failed to answer.
pub struct SignalProbe(UnixStream, Cell<bool>);

impl SignalProbe {
    /// It inherits the supervisor's blocked signals, and ends when the supervisor does.
    pub fn start(kill_switch: Option<OwnedFd>) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(Duration::from_secs(1)))?;
        let mut command = Command::new("/proc/self/exe");
        command
            .arg0(NAME)
            .env_clear()
            .current_dir("/")
            .stderr(kill_switch.map_or(Stdio::null(), Stdio::from));
        command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).spawn()?;
        Ok(Self(ours, Cell::default()))
    }

    /// Whether it has had this signal since it was last asked. In doubt, it has not.
    pub fn had(&self, number: i32) -> bool {
        if self.1.get() {
            return false;
        }
        let mut answer = [0];
        let asked =
            (&self.0).write_all(&[number as u8]).and_then(|()| (&self.0).read_exact(&mut answer));
        // A late answer would be taken for that to the next question.
        self.1.set(asked.is_err());
        asked.is_ok() && answer == [1]
    }
}

/// The probe's whole life.
pub fn serve() -> io::Result<()> {
    let (mut question, mut out) = ([0], io::stdout());
    while io::stdin().read_exact(&mut question).is_ok() {
        let _ = out
            .write_all(&[signal::take_pending(question[0].into()).into()])
            .and_then(|()| out.flush());
    }
    io::stderr().write_all(b"1")
}
