//! Containment by the daemon: a cgroup, with the kernel programs checking behind the supervisor.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Context, Result};
use guard_common::dial::{DIALS, endpoint};
use guard_common::table::Table;
use guard_protocol::KernelFiles;
use guard_sys::cgroup::Cgroup;
use guard_sys::procfs;

use super::{Approval, Containment, Unaided, Voucher};

pub struct InCgroup {
    cgroup: Cgroup,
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
    pub fn new(files: KernelFiles<OwnedFd>) -> Result<(Self, KernelMaps)> {
        let KernelFiles { cgroup, kill_switch, freezer, pins, moved, table, ring, reads } = files;
        let (key, namespace) =
            ([getrandom::u64()?, getrandom::u64()?], procfs::own_pid_namespace()?);
        let table = guard_sys::table::map(table, |table: &mut Table| {
            (table.key, table.pid_namespace) = (key, namespace);
        })?;
        let [kill_switch, freezer, moved] = [kill_switch, freezer, moved].map(File::from);
        let this = Self { cgroup: Cgroup(cgroup), kill_switch, freezer, _pins: pins, moved, table };
        Ok((this, KernelMaps { ring, reads }))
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
        Approval::enter(self.table, digest, facts)
    }

    fn table(&self) -> &'static Table {
        self.table
    }

    fn announce(
        &self,
        socket: BorrowedFd,
        facts: u64,
        voucher: Option<Voucher>,
    ) -> nix::Result<()> {
        let cookie = guard_sys::socket::cookie(socket)?;
        let dial = &self.table.dials[cookie as usize % DIALS];
        let words = |address: Option<SocketAddr>| {
            address.map_or([0; 3], |it| endpoint(&it.ip().into(), it.port()))
        };
        dial.cookie.store(0, SeqCst);
        let (vouched, shown) = (voucher.map(|it| it.endpoint), voucher.and_then(|it| it.shown));
        let values = [facts, voucher.map_or(0, |it| it.closers)];
        let values = values.into_iter().chain(words(vouched)).chain(words(shown));
        let places =
            [&dial.facts, &dial.closers].into_iter().chain(&dial.vouched).chain(&dial.shown);
        places.zip(values).for_each(|(place, value)| place.store(value, SeqCst));
        dial.cookie.store(cookie, SeqCst);
        Ok(())
    }

    fn unaided(&self) -> Option<&dyn Unaided> {
        None
    }
}
