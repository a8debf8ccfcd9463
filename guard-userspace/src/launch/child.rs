//! The run's first process: it enrols itself, shuts itself in, and starts the command.

use std::io::{
    BufRead, BufReader, PipeReader, PipeWriter, Write, {self},
};
use std::os::fd::{IntoRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use guard_daemon::proof;
use guard_protocol::{Request, Started};
use guard_run::containment::InCgroup;
use guard_supervisor::sandbox::landlock;
use guard_sys::process::{
    PidFd, {self},
};
use guard_sys::seccomp;
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{Pid, getpid, getppid};

use super::FAILED;
use super::job::Signals;

const CANNOT_START: i32 = 126;
const NOT_FOUND: i32 = 127;

/// What the child tells its parent. Under the filter it cannot pass descriptors, so it gives their
/// numbers, and the parent copies them while the child's first `exec` waits.
type Report = Result<(Started<RawFd>, RawFd), String>;

/// A first process whose `exec` waits for the supervisor.
pub struct Child {
    pub pid: Pid,
    /// It has rules for reads only if the kernel has proved that it judges them.
    pub started: Started<OwnedFd>,
    pub listener: OwnedFd,
}

/// One that is still shutting itself in.
pub struct Forked(Pid, PipeReader);

impl Child {
    pub fn fork(
        socket: &Path,
        request: &Request,
        command: Command,
        signals: &Signals,
        needs_lsm: bool,
    ) -> Result<Forked> {
        let (reports, reporter) = io::pipe()?;
        let parent = getpid();
        let pid = process::fork(move || {
            let entered = enter(parent, socket, request, needs_lsm);
            signals.restore();
            become_command(entered, reporter, command)
        })?;
        Ok(Forked(pid, reports))
    }
}

impl Forked {
    pub fn wait(self) -> Result<Child> {
        let (Self(pid, reports), mut line) = (self, String::new());
        BufReader::new(reports).read_line(&mut line)?;
        let report: Report = serde_json::from_str(&line).context("the run's first process died")?;
        let (started, listener) = report.map_err(|error| anyhow!(error))?;
        let handle = PidFd::of_process(pid.as_raw())?;
        Ok(Child {
            pid,
            started: started.try_map(|fd| handle.copy_fd(fd))?,
            listener: handle.copy_fd(listener)?,
        })
    }
}

fn enter(
    parent: Pid,
    socket: &Path,
    request: &Request,
    needs_lsm: bool,
) -> Result<(Started<OwnedFd>, OwnedFd)> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    ensure!(getppid() == parent, "the supervisor died");
    prctl::set_no_new_privs()?;
    prctl::set_dumpable(true)?;
    let scopes_signals = landlock::scopes_signals();
    landlock::confine_run()?;
    let mut started = InCgroup::enter(socket, request)?;
    started.files.reads.take_if(|_| !proof::is_refused());
    let has_lsm = started.files.reads.is_some();
    ensure!(has_lsm || !needs_lsm, super::engine::unavailable(proof::NOT_IN_FORCE));
    let listener = seccomp::install(&guard_supervisor::filter(scopes_signals, has_lsm));
    let taken = "cannot trap the run's calls: is another sandbox trapping them already?";
    Ok((started, listener.context(taken)?))
}

fn become_command(
    entered: Result<(Started<OwnedFd>, OwnedFd)>,
    mut reporter: PipeWriter,
    mut command: Command,
) -> i32 {
    // They stay open until the command starts.
    let report: Report =
        entered.map_err(|error| format!("{error:#}")).and_then(|(started, listener)| {
            Ok((
                started.try_map(|file| Ok::<_, String>(file.into_raw_fd()))?,
                listener.into_raw_fd(),
            ))
        });
    let told =
        serde_json::to_string(&report).is_ok_and(|line| writeln!(reporter, "{line}").is_ok());
    if !told || report.is_err() {
        return FAILED.into();
    }
    guard_sys::start::pass_on(&mut command);
    let error = command.exec();
    let program = command.get_program().to_string_lossy();
    let program = guard_text::escape_for_terminal(&program);
    if error.kind() == io::ErrorKind::NotFound {
        guard_text::say!("{program}: command not found");
        return NOT_FOUND;
    }
    guard_text::say!("cannot start {program}: {error}");
    CANNOT_START
}
