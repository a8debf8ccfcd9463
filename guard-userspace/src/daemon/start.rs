//! Starts a run: a cgroup, its maps, and the client moved in.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use guard_common::table::MAX_RUNS;

use super::cgroup::{self, Cgroup};
use super::run_file::RunFile;
use super::server::Peer;
use super::{Daemon, maps};
use crate::control::{self, LiveRun};
use crate::procfs::Fields;
use crate::sys::process::PidFd;

const MAX_RUNS_OF_A_USER: usize = MAX_RUNS / 8;

/// A run that has its first process.
pub struct NewRun {
    pub file: RunFile,
    pub lock: File,
    /// What its supervisor is handed.
    pub handles: Vec<OwnedFd>,
}

pub fn start(daemon: &Daemon, peer: Peer, name: &str, command: String) -> Result<NewRun> {
    let client = PidFd::of_process(peer.pid).context("cannot find the client's process")?;
    let supervisor = supervisor_of(peer)?;
    ensure!(
        daemon.owner.is_none_or(|owner| owner == supervisor),
        "this daemon serves one run only"
    );
    ensure!(
        daemon.watches.count(peer.uid) < MAX_RUNS_OF_A_USER,
        "you have {MAX_RUNS_OF_A_USER} live runs, which is the limit. See `guard ps`"
    );
    let id = format!("{:012x}", getrandom::u64()? >> 16);
    let cgroup = Cgroup(daemon.generation.cgroup.join(format!("run-{id}")));
    let name = control::run_name(name).map_err(anyhow::Error::msg)?;
    let run = LiveRun {
        id,
        name,
        uid: peer.uid,
        pid: supervisor,
        started: jiff::Timestamp::now(),
        command,
    };
    let file = RunFile::new(run, cgroup, daemon.generation.pins.clone());
    let made =
        file.create(&daemon.layout).context("cannot keep the run's records").and_then(|lock| {
            let handles = enrol(daemon, &file, peer.pid, &client)?;
            Ok(NewRun { file: file.clone(), lock, handles })
        });
    if made.is_err() {
        let _ = file.cgroup.release_all();
        super::watch::remove(daemon, &file);
    }
    made
}

/// Checks that the client can never gain by being in a run, and returns its parent.
fn supervisor_of(peer: Peer) -> Result<i32> {
    let is_the_users = |status: &Fields| {
        status.words("Uid").map(str::parse).eq([
            Ok(peer.uid),
            Ok(peer.uid),
            Ok(peer.uid),
            Ok(peer.uid),
        ])
    };
    let status = Fields::status(peer.pid);
    let is_fit =
        status.number("Threads", 10) == Some(1) && status.number("NoNewPrivs", 10) == Some(1);
    ensure!(
        is_fit && is_the_users(&status),
        "a run starts with one thread, one uid and no_new_privs"
    );
    let parent = status.number("PPid", 10).unwrap_or_default() as i32;
    ensure!(is_the_users(&Fields::status(parent)), "a run's supervisor must be its own user's");
    let in_a_run = crate::procfs::cgroup_name(peer.pid).is_some_and(|name| {
        name.strip_prefix("run-").is_some_and(|id| u64::from_str_radix(id, 16).is_ok())
    });
    ensure!(!in_a_run, "a process cannot leave its run for another");
    Ok(parent)
}

fn enrol(daemon: &Daemon, file: &RunFile, pid: i32, client: &PidFd) -> Result<Vec<OwnedFd>> {
    cgroup::create(&file.cgroup.0)?;
    let id = file.cgroup.id()?;
    // Each of the three waits for an RCU grace period, and side by side they share one.
    let (table, ring, moved) = thread::scope(|scope| {
        let table = scope.spawn(|| maps::add_table(&file.pins, id));
        let ring = scope.spawn(|| maps::add_ring(&file.pins, id));
        let moved = file.cgroup.add(pid);
        (table.join().unwrap(), ring.join().unwrap(), moved)
    });
    moved.context("cannot move the run into its cgroup")?;
    if client.has_ended() {
        // Its pid may have gone to a stranger, whom the caller lets out again.
        bail!("the client ended while its run was being set up");
    }
    let spool = File::options().append(true).open(file.spool(&daemon.layout))?;
    let context = "cannot make the run's eBPF maps";
    Ok(vec![
        table.context(context)?,
        ring.context(context)?,
        spool.into(),
        file.cgroup.kill_switch()?.into(),
    ])
}
