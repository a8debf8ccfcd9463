//! The run's first process: it enrols itself, shuts itself in, and starts the command.

use std::io::{self, BufRead, BufReader, PipeWriter, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{Pid, getpid, getppid};

use super::FAILED;
use super::job::Signals;
use crate::control::client::Client;
use crate::control::{Request, Started};
use crate::daemon::proof;
use crate::sandbox::landlock;
use crate::supervisor::calls;
use crate::sys::process::{self, PidFd};
use crate::sys::seccomp;

/// How many descriptors the daemon hands over, besides the read rules.
const FILES_OF_EVERY_RUN: usize = 5;
const CANNOT_START: i32 = 126;
const NOT_FOUND: i32 = 127;

/// What the child tells its parent. Under the filter it cannot pass descriptors, so it gives their
/// numbers, and the parent copies them while the child's first `exec` waits.
type Report = Result<(Started, Vec<RawFd>), String>;

/// A first process whose `exec` waits for the supervisor.
pub struct Child {
    pub pid: Pid,
    pub started: Started,
    pub table: OwnedFd,
    pub ring: OwnedFd,
    /// If the kernel has proved that it judges the run's reads.
    pub reads: Option<OwnedFd>,
    pub spool: OwnedFd,
    pub kill_switch: OwnedFd,
    pub freezer: OwnedFd,
    pub listener: OwnedFd,
}

impl Child {
    pub fn start(
        socket: &Path,
        request: &Request,
        command: Command,
        signals: &Signals,
        needs_lsm: bool,
    ) -> Result<Self> {
        let (reports, reporter) = io::pipe()?;
        let parent = getpid();
        let pid = process::fork(move || {
            let entered = enter(parent, socket, request, needs_lsm);
            signals.restore();
            become_command(entered, reporter, command)
        })?;
        let mut line = String::new();
        BufReader::new(reports).read_line(&mut line)?;
        let report: Report = serde_json::from_str(&line).context("the run's first process died")?;
        let (started, numbers) = report.map_err(|error| anyhow!(error))?;
        let handle = PidFd::of_process(pid.as_raw())?;
        let mut files = numbers.into_iter().map(|fd| handle.copy_fd(fd));
        let mut next =
            || anyhow::Ok(files.next().context("the daemon did not hand over the run's files")??);
        let (listener, spool, kill_switch, freezer) = (next()?, next()?, next()?, next()?);
        let (table, ring) = (next()?, next()?);
        Ok(Self {
            pid,
            started,
            table,
            ring,
            reads: files.next().transpose()?,
            spool,
            kill_switch,
            freezer,
            listener,
        })
    }
}

fn enter(
    parent: Pid,
    socket: &Path,
    request: &Request,
    needs_lsm: bool,
) -> Result<(Started, Vec<OwnedFd>)> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    ensure!(getppid() == parent, "the supervisor died");
    prctl::set_no_new_privs()?;
    prctl::set_dumpable(true)?;
    let scopes_signals = landlock::scopes_signals();
    landlock::confine_run()?;
    let (started, mut files) = Client::connect(socket)?.ask_for_files(request)?;
    let has_lsm = files.len() > FILES_OF_EVERY_RUN && proof::is_refused();
    if !has_lsm {
        ensure!(!needs_lsm, super::engine::unavailable(proof::NOT_IN_FORCE));
        files.truncate(FILES_OF_EVERY_RUN);
    }
    let listener = seccomp::install(&calls::filter(scopes_signals, has_lsm));
    files.insert(
        0,
        listener
            .context("cannot trap the run's calls: is another sandbox trapping them already?")?,
    );
    Ok((started, files))
}

fn become_command(
    entered: Result<(Started, Vec<OwnedFd>)>,
    mut reporter: PipeWriter,
    mut command: Command,
) -> i32 {
    let (report, _files): (Report, _) = match entered {
        Ok((started, files)) => {
            (Ok((started, files.iter().map(AsRawFd::as_raw_fd).collect())), files)
        }
        Err(error) => (Err(format!("{error:#}")), Vec::new()),
    };
    let told =
        serde_json::to_string(&report).is_ok_and(|line| writeln!(reporter, "{line}").is_ok());
    if !told || report.is_err() {
        return FAILED.into();
    }
    crate::sys::start::pass_on(&mut command);
    let error = command.exec();
    let program = command.get_program().to_string_lossy();
    let program = guard_audit::inert(&program);
    if error.kind() == io::ErrorKind::NotFound {
        crate::say!("{program}: command not found");
        return NOT_FOUND;
    }
    crate::say!("cannot start {program}: {error}");
    CANNOT_START
}
