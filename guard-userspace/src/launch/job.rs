//! Makes the supervisor look, to a shell, like the command itself.
//!
//! Both are in one process group, so the terminal's signals reach the command directly. The
//! supervisor passes on those sent to it alone, stops when the command stops, and ends as it ends.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use guard_run::Run;
use guard_supervisor::{Change, Supervisor};
use guard_sys::{procfs, signal};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpgid, getpid, getsid};
use std::sync::mpsc::{self, Receiver, Sender};

use super::signal_probe::SignalProbe;

/// With which the tracer says that there is news of the command.
const NEWS: i32 = 63;

/// How the command ended.
#[derive(Clone, Copy)]
pub enum Ending {
    Exit(u8),
    Signal(i32),
}

impl Ending {
    /// Dies of the same signal, or returns the status to exit with.
    pub fn imitate(self) -> u8 {
        match self {
            Self::Exit(status) => status,
            Self::Signal(number) => {
                signal::undergo(number);
                128 + number as u8
            }
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exit(status) => write!(f, "exit status {status}"),
            Self::Signal(number) => write!(f, "signal {number}"),
        }
    }
}

/// This process's signals, all blocked and read from a descriptor.
pub struct Signals {
    source: SignalFd,
    former_mask: SigSet,
    ignored_children: bool,
    /// The user that its daemon runs as.
    keeper: u32,
    changes: (Sender<Change>, Receiver<Change>),
}

impl Signals {
    pub fn take_over(keeper: u32) -> Result<Self> {
        let former_mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let source = SignalFd::with_flags(&SigSet::all(), SfdFlags::SFD_CLOEXEC)?;
        let ignored_children = signal::reset(libc::SIGCHLD);
        SigSet::from(Signal::SIGCHLD).thread_unblock()?;
        Ok(Self { source, former_mask, ignored_children, keeper, changes: mpsc::channel() })
    }

    /// Passes what becomes of the command to [`Self::attend`].
    pub fn observer(&self) -> Box<dyn Fn(Change) + Send> {
        let (sender, own) = (self.changes.0.clone(), getpid().as_raw());
        Box::new(move |change| _ = (sender.send(change), signal::to_thread(own, own, NEWS)))
    }

    /// In the child: puts back what the command would have inherited.
    pub fn restore(&self) {
        if self.ignored_children {
            signal::ignore(libc::SIGCHLD);
        }
        let _ = self.former_mask.thread_set_mask();
    }

    /// Waits for the command to end, and then ends whatever it left behind.
    pub fn attend(
        &self,
        child: Pid,
        (run, supervisor): (&Run, &Supervisor),
        probe: &SignalProbe,
        reload: &dyn Fn(),
    ) -> Result<Ending> {
        let ending = self.follow(child, (run, supervisor), probe, reload);
        let mut pause = Duration::from_micros(100);
        while run.containment().has_processes() {
            run.containment().kill();
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(50));
        }
        ending
    }

    fn follow(
        &self,
        child: Pid,
        (run, supervisor): (&Run, &Supervisor),
        probe: &SignalProbe,
        reload: &dyn Fn(),
    ) -> Result<Ending> {
        let leads_session = getsid(None)? == getpid();
        let mut is_stopped = false;
        loop {
            let Some(arrival) = self.source.read_signal()? else { continue };
            let number = arrival.ssi_signo as i32;
            for change in self.changes.1.try_iter() {
                is_stopped = matches!(change, Change::Stopped(_));
                let stop = match change {
                    Change::Exited(status) => return Ok(Ending::Exit(status)),
                    Change::Killed(signal) => return Ok(Ending::Signal(signal)),
                    Change::Stopped(signal) => signal,
                    Change::Continued => continue,
                };
                // With no terminal, no shell would continue us, and the rest of the run would hang.
                if procfs::terminal(getpid().as_raw()).is_some() {
                    // Nothing is measured while we are stopped, so the whole run stops with us.
                    let _frozen = run.meter().is_watching().then(|| run.containment().freeze());
                    supervisor.between_answers(|| signal::undergo(stop));
                }
            }
            let is_for_the_command = match number {
                libc::SIGCHLD => false,
                NEWS if arrival.ssi_pid == std::process::id() => false,
                guard_protocol::RELOAD_SIGNAL if arrival.ssi_uid == self.keeper => {
                    reload();
                    false
                }
                libc::SIGCONT => is_stopped,
                _ if probe.had(number) => getpgid(Some(child)) != getpgid(None),
                // A terminal that hangs up tells only the leader of its session.
                libc::SIGHUP if leads_session => true,
                _ => arrival.ssi_code <= libc::SI_USER && arrival.ssi_pid != std::process::id(),
            };
            if is_for_the_command {
                let _ = signal::to_process(child.as_raw(), number);
            }
        }
    }
}
