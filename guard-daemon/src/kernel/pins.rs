//! The life of the pinned programs.
//!
//! Each build of the eBPF object is a generation, with a folder of pins and in that a folder for
//! each run. All daemons of one layout share it, each holding a shared lock on the folder. It is
//! removed when it has neither daemon nor run, so an upgrade leaves older runs their programs.

use std::fs::{
    File, {self},
};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use guard_protocol::Layout;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::statfs::{BPF_FS_MAGIC, statfs};

use super::{modify_return, programs};

/// Made last, so that a daemon killed half way leaves nothing that passes for whole.
const RUNS: &str = "runs";

/// This build's programs, in force for as long as the value lives.
pub struct Generation {
    pub pins: PathBuf,
    in_use: File,
}

/// The folder, among a generation's pins, of the links that attach programs to one run's cgroup.
pub fn of_run(pins: &Path, id: &str) -> PathBuf {
    pins.join(RUNS).join(id)
}

impl Generation {
    /// Joins the pinned programs, installing them if need be.
    pub fn acquire(layout: &Layout) -> Result<Self> {
        let _alone = lock(layout)?;
        let acquired = Self::acquire_locked(&layout.pins());
        sweep(&layout.pins());
        acquired
    }

    fn acquire_locked(root: &Path) -> Result<Self> {
        if !is_mounted(root) {
            fs::create_dir_all(root)?;
            let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
            mount(Some("bpf"), root, Some("bpf"), flags, Some("mode=700"))
                .with_context(|| format!("cannot mount a BPF file system at {}", root.display()))?;
        }
        let pins = root.join(env!("GUARD_OBJECT_DIGEST"));
        if !pins.join(RUNS).exists() {
            let _ = fs::remove_dir_all(&pins);
            fs::create_dir(&pins)?;
            programs::install(&pins)?;
            modify_return::attach_if_needed(&pins)?;
            fs::create_dir(pins.join(RUNS))?;
        }
        let in_use = File::open(&pins)?;
        in_use.lock_shared()?;
        Ok(Self { pins, in_use })
    }

    /// Lets go, and removes whatever nobody needs any more.
    pub fn release(&self, layout: &Layout) -> Result<()> {
        let _alone = lock(layout)?;
        self.in_use.unlock()?;
        sweep(&layout.pins());
        Ok(())
    }
}

fn lock(layout: &Layout) -> Result<File> {
    let file = layout.lock_file(guard_protocol::PINS_LOCK)?;
    file.lock()?;
    Ok(file)
}

fn is_mounted(root: &Path) -> bool {
    statfs(root).is_ok_and(|fs| fs.filesystem_type() == BPF_FS_MAGIC)
}

fn sweep(root: &Path) {
    let mut kept = 0;
    let entries = fs::read_dir(root).into_iter().flatten().flatten();
    for pins in entries.map(|entry| entry.path()).filter(|path| path.is_dir()) {
        let unused = File::open(&pins).is_ok_and(|folder| folder.try_lock().is_ok());
        let has_runs = fs::read_dir(pins.join(RUNS)).is_ok_and(|mut runs| runs.next().is_some());
        if !unused || has_runs || fs::remove_dir_all(&pins).is_err() {
            kept += 1;
        }
    }
    if kept == 0 && is_mounted(root) && umount2(root, MntFlags::MNT_DETACH).is_ok() {
        let _ = fs::remove_dir(root);
    }
}
