//! Starts a run: first a cgroup and its maps, and then the move of its first process.
//!
//! A move waits for an RCU grace period, unless it closely follows another. So the daemon moves itself to
//! where it is, and that wait passes while the supervisor loads its policy.

use std::fs::File;
use std::io::{PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use guard_common::table::MAX_RUNS;
use guard_protocol::{KernelFiles, Limits, LiveRun, Started};
use guard_sys::cgroup::Cgroup;
use guard_sys::process::PidFd;
use guard_sys::procfs::Fields;

use super::Daemon;
use super::server::Peer;
use crate::kernel::maps::RunMaps;
use crate::kernel::{cgroup, pins, programs};
use crate::run_file::{InKernel, RunFile};

const MAX_RUNS_OF_A_USER: usize = MAX_RUNS / 8;

/// A run that lacks only its first process.
pub struct NewRun {
    pub file: RunFile,
    pub lock: File,
    pub entrance: Option<Entrance>,
    pub started: Started<OwnedFd>,
}

/// The way into a run, which is good for one process.
pub struct Entrance {
    cgroup: Cgroup,
    /// Where the supervisor is told how the move went.
    moved: PipeWriter,
}

impl Entrance {
    pub fn admit(mut self, pid: i32, client: &PidFd) {
        let added = self.cgroup.add(pid).context("cannot move the run into its cgroup");
        // Its pid may have gone to a stranger, who is then let out again.
        let ended = client.has_ended().then(|| anyhow!("the run's first process has ended"));
        let outcome = added.and(ended.map_or(Ok(()), Err)).map_err(|error| {
            let _ = self.cgroup.release_all();
            format!("{error:#}")
        });
        let _ = self.moved.write_all(serde_json::json!(outcome).to_string().as_bytes());
    }
}

pub fn start(
    daemon: &Daemon,
    peer: Peer,
    name: &str,
    command: String,
    lsm: bool,
    limits: &Limits,
) -> Result<NewRun> {
    ensure!(is_the_users(&Fields::status(peer.pid), peer), "a supervisor must have one uid");
    ensure!(!is_in_a_run(peer.pid), "a run cannot start another");
    ensure!(daemon.owner.is_none_or(|owner| owner == peer.pid), "this daemon serves one run only");
    ensure!(
        daemon.watches.count(peer.uid) < MAX_RUNS_OF_A_USER,
        "you have {MAX_RUNS_OF_A_USER} live runs, which is the limit. See `guard ps`"
    );
    let id = format!("{:012x}", getrandom::u64()? >> 16);
    let name = guard_protocol::run_name(name).map_err(anyhow::Error::msg)?;
    let kernel = match daemon.pins() {
        Ok(pins) => {
            let cgroup = cgroup::create(peer.pid, &format!("guard-run-{id}"), limits)?;
            Some(InKernel { cgroup_id: cgroup.id()?, cgroup, pins: pins.into() })
        }
        Err(_) => cgroup::needs_none(limits).map(|()| None)?,
    };
    let run = LiveRun {
        id,
        name,
        uid: peer.uid,
        pid: peer.pid,
        started: jiff::Timestamp::now(),
        command,
    };
    let file = RunFile::new(run, kernel);
    let made =
        file.create(&daemon.layout).context("cannot keep the run's records").and_then(|lock| {
            let (id, has_lsm) = (file.run.id.clone(), daemon.pins().and_then(programs::has_lsm));
            let furnish = |it| furnish(it, &id, lsm && has_lsm.is_ok());
            let (kernel, entrance) = file.kernel.as_ref().map(furnish).transpose()?.unzip();
            let spool = File::options().append(true).open(file.spool(&daemon.layout))?;
            // The user can write any amount to it, so it counts against their quota.
            std::os::unix::fs::fchown(&spool, Some(file.run.uid), None)?;
            let started = Started { id, lsm: has_lsm, spool: spool.into(), kernel };
            Ok(NewRun { file: file.clone(), lock, entrance, started })
        });
    made.inspect_err(|_| file.remove(&daemon.layout))
}

/// Checks that the client can never gain by being in a run. Returns it, and its parent.
pub fn first_process(peer: Peer) -> Result<(PidFd, Peer)> {
    let client = PidFd::of_process(peer.pid).context("cannot find the client's process")?;
    let status = Fields::status(peer.pid);
    let is_fit =
        status.number("Threads", 10) == Some(1) && status.number("NoNewPrivs", 10) == Some(1);
    ensure!(
        is_fit && is_the_users(&status, peer),
        "a run starts with one thread, one uid and no_new_privs"
    );
    ensure!(!is_in_a_run(peer.pid), "a process cannot leave its run for another");
    Ok((client, Peer { pid: status.number("PPid", 10).unwrap_or_default() as i32, ..peer }))
}

fn is_the_users(status: &Fields, peer: Peer) -> bool {
    status.words("Uid").map(|it| it.parse().ok()).eq([Some(peer.uid); 4])
}

fn is_in_a_run(pid: i32) -> bool {
    guard_sys::procfs::cgroup(pid).is_some_and(|path| path.contains("/guard-run-"))
}

fn furnish(run: &InKernel, id: &str, lsm: bool) -> Result<(KernelFiles<OwnedFd>, Entrance)> {
    let (links, cgroup) = (pins::of_run(&run.pins, id), run.cgroup.clone());
    // Nothing else can be done to a cgroup while a move waits.
    programs::attach(&run.pins, &cgroup.0, &links)
        .context("cannot attach the eBPF programs to the run's cgroup")?;
    let (kill_switch, freezer) = (cgroup.kill_switch()?.into(), cgroup.freezer()?.into());
    thread::Builder::new().spawn(cgroup::stay)?;
    let maps = RunMaps::new(&run.pins, run.cgroup_id, lsm).and_then(RunMaps::in_place);
    let RunMaps { table, ring, reads } = maps.context("cannot make the run's eBPF maps")?;
    let pins = nix::fcntl::open(&links, guard_sys::files::HOLD, nix::sys::stat::Mode::empty())?;
    let (outcome, moved) = std::io::pipe()?;
    let (entrance, moved) = (Entrance { cgroup: cgroup.clone(), moved }, outcome.into());
    let files =
        KernelFiles { cgroup: cgroup.0, kill_switch, freezer, pins, moved, table, ring, reads };
    Ok((files, entrance))
}
