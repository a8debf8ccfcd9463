//! Containment with no root: a tag on each process, and the tracer checking what starts.

use std::collections::HashMap;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, OnceLock};

use anyhow::Result;
use guard_common::table::{APPROVALS, TAMPERED, Table};
use guard_sys::procfs;
use guard_sys::seccomp::Listener;
use guard_sys::tag::Tag;

use super::{Approval, Containment, Freezer, Unaided, Voucher};

/// How many of the latest sockets that lead to the broker are known as such, at least.
const DETOURS: usize = 1 << 15;

pub struct Standalone {
    tag: Tag,
    /// The kernel knows whether any process is left under its filter.
    listener: Listener,
    table: &'static Table,
    freezer: OnceLock<Freezer>,
    /// The newer ones, and the older.
    detours: Mutex<[HashMap<u64, Option<Voucher>>; 2]>,
}

impl Standalone {
    pub fn new(id: &str, listener: OwnedFd) -> Result<Self> {
        let key = [getrandom::u64()?, getrandom::u64()?];
        Ok(Self {
            tag: Tag::of_run(id),
            listener: Listener::new(listener),
            table: guard_sys::table::private(|table: &mut Table| table.key = key),
            freezer: OnceLock::new(),
            detours: Mutex::default(),
        })
    }

    /// Uses up an approval with this digest, looking at the newest first. Returns its facts.
    fn use_approval(&self, digest: u64) -> Option<u64> {
        let Table { approved, approvals, approval_facts, .. } = self.table;
        let newest = approved.load(SeqCst) as usize;
        let place = (0..APPROVALS)
            .map(|age| newest.wrapping_sub(age) % APPROVALS)
            .find(|it| approvals[*it].compare_exchange(digest, 0, SeqCst, SeqCst).is_ok())?;
        Some(approval_facts[place].load(SeqCst))
    }
}

impl Containment for Standalone {
    /// The first process has tagged itself.
    fn wait_until_held(&self) -> Result<()> {
        Ok(())
    }

    fn kill(&self) {
        self.tag.kill();
    }

    fn set_frozen(&self, is_frozen: bool) -> io::Result<()> {
        self.freezer.get().ok_or(io::ErrorKind::Unsupported)?(is_frozen)
    }

    fn processes(&self) -> Vec<i32> {
        self.tag.processes().collect()
    }

    fn has_processes(&self) -> bool {
        !self.listener.is_deserted()
    }

    fn contains(&self, pid: i32) -> Option<bool> {
        self.tag.is_on(pid)
    }

    fn approve(&self, digest: &dyn Fn([u64; 2]) -> u64, facts: u64) -> Approval {
        // Under a debugger the start itself is not seen.
        self.table.started.fetch_add(1, SeqCst);
        Approval::enter(self.table, digest, facts)
    }

    fn table(&self) -> &'static Table {
        self.table
    }

    fn announce(&self, socket: BorrowedFd, _: u64, voucher: Option<Voucher>) -> nix::Result<()> {
        let [newer, older] = &mut *self.detours.lock().unwrap();
        if newer.len() >= DETOURS {
            *older = std::mem::take(newer);
        }
        newer.insert(nix::sys::stat::fstat(socket)?.st_ino, voucher);
        Ok(())
    }

    fn unaided(&self) -> Option<&dyn Unaided> {
        Some(self)
    }
}

impl Unaided for Standalone {
    fn set_freezer(&self, freezer: Freezer) {
        self.freezer.get_or_init(|| freezer);
    }

    fn admit(&self, pid: i32) -> bool {
        self.table.started.fetch_add(1, SeqCst);
        let Ok(program) = std::fs::read_link(format!("/proc/{pid}/exe")) else { return false };
        let (program, arguments) = (
            program.as_os_str().as_bytes(),
            procfs::read(&format!("/proc/{pid}/cmdline"), u64::MAX),
        );
        let mut paths = [program].into_iter().chain(program.strip_suffix(b" (deleted)"));
        let digest = |path| guard_host::command::digest(self.table.key, path, &arguments);
        let facts = paths.find_map(|path| self.use_approval(digest(path)));
        if facts.is_some_and(|it| it & TAMPERED != 0) {
            let (word, bit) = Table::tampered_bit(procfs::environment_start(pid).unwrap_or(0));
            self.table.tampered[word].fetch_or(bit, SeqCst);
        }
        facts.is_some()
    }

    fn detour(&self, socket: u64) -> Option<Voucher> {
        let latest = self.detours.lock().unwrap().iter().find_map(|it| it.get(&socket).copied())?;
        latest.filter(|it| it.shown.is_some())
    }
}
