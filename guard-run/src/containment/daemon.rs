//! Containment by the daemon: a cgroup, with the kernel programs checking behind the supervisor.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Context, Result};
use guard_common::table::{APPROVALS, Table};
use guard_protocol::{Client, Request, RunFiles, Started};
use guard_sys::cgroup::Cgroup;
use guard_sys::procfs;

use super::{Approval, Containment};

pub struct InCgroup {
    id: String,
    socket: PathBuf,
    cgroup: Cgroup,
    spool: File,
    kill_switch: File,
    freezer: File,
    _pins: OwnedFd,
    moved: File,
    table: &'static Table,
}

/// The maps through which the kernel programs report, and get the rules for reads.
pub struct KernelMaps {
    pub ring: OwnedFd,
    pub reads: Option<OwnedFd>,
}

impl InCgroup {
    /// From what the daemon has handed over.
    pub fn new(socket: PathBuf, started: Started<OwnedFd>) -> Result<(Self, KernelMaps)> {
        let RunFiles { spool, kill_switch, freezer, pins, moved, table, ring, reads } =
            started.files;
        let (key, namespace) =
            ([getrandom::u64()?, getrandom::u64()?], procfs::own_pid_namespace()?);
        let table = guard_sys::table::map(table, |table: &mut Table| {
            (table.key, table.pid_namespace) = (key, namespace);
        })?;
        let [spool, kill_switch, freezer] = [spool, kill_switch, freezer].map(File::from);
        let (id, cgroup) = (started.id, Cgroup(started.cgroup));
        Ok((
            Self {
                id,
                socket,
                cgroup,
                spool,
                kill_switch,
                freezer,
                _pins: pins,
                moved: moved.into(),
                table,
            },
            KernelMaps { ring, reads },
        ))
    }
}

impl Containment for InCgroup {
    fn wait_until_held(&self) -> Result<()> {
        let outcome: Result<(), String> = serde_json::from_reader(BufReader::new(&self.moved))
            .context("the daemon died while it set the run up")?;
        outcome.map_err(anyhow::Error::msg)
    }

    fn kill(&self) {
        // This fails only if the cgroup is gone, which it cannot be with a process in it.
        let _ = (&self.kill_switch).write(b"1");
    }

    fn set_frozen(&self, is_frozen: bool) -> io::Result<()> {
        (&self.freezer).write_all(if is_frozen { b"1" } else { b"0" })
    }

    fn processes(&self) -> Vec<i32> {
        self.cgroup.processes()
    }

    fn has_processes(&self) -> bool {
        self.cgroup.has_processes()
    }

    fn contains(&self, pid: i32) -> Option<bool> {
        procfs::cgroup(pid).map(|path| Path::new(&path).file_name() == self.cgroup.0.file_name())
    }

    fn approve(&self, digest: &dyn Fn([u64; 2]) -> u64, facts: u64) -> Approval {
        let (table, number) = (self.table, self.table.approved.fetch_add(1, SeqCst) + 1);
        let (place, started) = (number as usize % APPROVALS, table.started.load(SeqCst) + 1);
        table.approval_facts[place].store(facts, SeqCst);
        table.approvals[place].store(digest(table.key), SeqCst);
        Approval { number, slot: &table.approvals[place], started }
    }

    fn table(&self) -> &'static Table {
        self.table
    }

    fn spool(&self) -> &File {
        &self.spool
    }

    fn finish(&self) -> Result<()> {
        Client::connect(&self.socket)?.ask(&Request::Finish { id: self.id.clone() })
    }
}
