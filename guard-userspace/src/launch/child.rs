//! The run's first process: it enrols itself, shuts itself in, and starts the command.
//!
//! It is forked early, so that the daemon moves it into its cgroup while the supervisor compiles the policy.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use guard_daemon::proof;
use guard_protocol::{Client, Request, Started};
use guard_supervisor::Traps;
use guard_supervisor::sandbox::landlock;
use guard_sys::socket::{receive_files, send_files};
use guard_sys::tag::Tag;
use guard_sys::{process, seccomp};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{Pid, getpid, getppid};
use serde::{Deserialize, Serialize};

use super::FAILED;
use super::job::Signals;
use crate::requirements::{FREE_THE_LISTENER, LISTENER_TAKEN};

const CANNOT_START: i32 = 126;
const NOT_FOUND: i32 = 127;
const REPORT_BYTES: usize = 16 << 10;

/// What the first process waits to be told.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    arguments: Vec<OsString>,
    /// Those that differ from the user's. One with no value is left out.
    variables: Vec<(OsString, Option<OsString>)>,
    /// Whether the kernel is to judge reads if it proves able to, and whether it must.
    tries_lsm: bool,
    needs_lsm: bool,
    has_labels: bool,
}

impl Orders {
    pub fn new(
        command: &Command,
        engine: &super::engine::Plan,
        policy: &guard_policy::Policy,
    ) -> Self {
        let variable = |it: (&OsStr, Option<&OsStr>)| (it.0.into(), it.1.map(Into::into));
        Self {
            arguments: command.get_args().map(Into::into).collect(),
            variables: command.get_envs().map(variable).collect(),
            tries_lsm: engine.rules.is_some(),
            needs_lsm: engine.is_required,
            has_labels: !policy.all_labels().is_empty(),
        }
    }
}

/// The supervisor's end.
pub struct Child {
    pub pid: Pid,
    line: UnixStream,
}

impl Child {
    pub fn fork(
        socket: &Path,
        run: &Started<OwnedFd>,
        program: &OsStr,
        signals: &Signals,
    ) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let (parent, mut ours) = (getpid(), Some(ours));
        let pid = process::fork(|| {
            drop(ours.take());
            match enter(parent, socket, run, &theirs) {
                Ok(orders) => {
                    signals.restore();
                    become_command(program, orders)
                }
                Err(error) => {
                    let _ = report(&theirs, Err(format!("{error:#}")), &[]);
                    FAILED.into()
                }
            }
        })?;
        Ok(Self { pid, line: ours.expect("only the child takes it") })
    }

    /// If it has failed, its report says why.
    pub fn order(&self, orders: &Orders) {
        let _ =
            serde_json::to_string(orders).map(|it| (&self.line).write_all((it + "\n").as_bytes()));
    }

    /// The listener, at which its `exec` now waits, and whether the kernel judges its reads.
    pub fn confined(&self) -> Result<(OwnedFd, bool)> {
        let mut bytes = vec![0; REPORT_BYTES];
        let (length, mut files) = receive_files(self.line.as_fd(), &mut bytes)?;
        let report: Report =
            serde_json::from_slice(&bytes[..length]).context("the run's first process died")?;
        let has_lsm = report.map_err(|error| anyhow!(error))?;
        Ok((files.pop().context("the run's first process sent no listener")?, has_lsm))
    }
}

/// Whether the kernel judges the child's reads, or why it cannot go on.
type Report = Result<bool, String>;

fn report(line: &UnixStream, what: Report, files: &[OwnedFd]) -> Result<()> {
    Ok(send_files(line.as_fd(), &serde_json::to_vec(&what)?, files).map(drop)?)
}

fn enter(parent: Pid, socket: &Path, run: &Started<OwnedFd>, line: &UnixStream) -> Result<Orders> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    ensure!(getppid() == parent, "the supervisor died");
    prctl::set_no_new_privs()?;
    prctl::set_dumpable(true)?;
    let scopes_signals = landlock::scopes_signals();
    landlock::confine_run()?;
    match run.kernel {
        Some(_) => Client::connect(socket)?.ask::<()>(&Request::Enter { id: run.id.clone() })?,
        None => Tag::of_run(&run.id).wear()?,
    }
    // The kernel can judge this process only once it is in its cgroup.
    let is_refused = run.kernel.as_ref().filter(|it| it.reads.is_some()).is_some_and(|it| {
        let _ = poll(&mut [PollFd::new(it.moved.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE);
        proof::is_refused()
    });

    // Under the filter no descriptor can be passed yet, so a thread that is outside it does that.
    thread::scope(|scope| {
        let (courier, parcel) = mpsc::channel::<(bool, OwnedFd)>();
        let deliver = move || parcel.recv().map(|it| report(line, Ok(it.0), &[it.1]));
        let delivery = thread::Builder::new().spawn_scoped(scope, deliver)?;
        let mut orders = String::new();
        BufReader::new(line).read_line(&mut orders)?;
        let orders: Orders = serde_json::from_str(&orders)?;
        let has_lsm = orders.tries_lsm && is_refused;
        ensure!(has_lsm || !orders.needs_lsm, super::engine::unavailable(proof::NOT_IN_FORCE));
        let (is_standalone, has_labels) = (run.kernel.is_none(), orders.has_labels);
        let traps =
            Traps { scopes_signals, kernel_judges_reads: has_lsm, is_standalone, has_labels };
        let listener = seccomp::install(&traps.filter()).map_err(|error| match error {
            Errno::EBUSY => {
                anyhow!("cannot guard a run here: {LISTENER_TAKEN}\n{FREE_THE_LISTENER}")
            }
            error => anyhow!("cannot trap the run's calls: {error}"),
        })?;
        courier.send((has_lsm, listener))?;
        delivery.join().expect("a panic aborts")?.map(|()| orders)
    })
}

fn become_command(program: &OsStr, orders: Orders) -> i32 {
    let mut command = Command::new(program);
    command.args(orders.arguments);
    for (name, value) in orders.variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    guard_sys::start::pass_on(&mut command);
    let error = command.exec();
    let program = program.to_string_lossy();
    let program = guard_text::escape_for_terminal(&program);
    if error.kind() == io::ErrorKind::NotFound {
        guard_text::say!("{program}: command not found");
        return NOT_FOUND;
    }
    guard_text::say!("cannot start {program}: {error}");
    CANNOT_START
}
