//! Proves the `lsm` engine by a real refusal. Where the BPF LSM is off, its programs load, attach
//! and enforce nothing.

use std::io::{
    Read, {self},
};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use guard_common::reads::UNSET_ERROR;

use super::maps::{
    RunMaps, {self},
};
use super::{cgroup, programs};

/// The command line of the process that is refused.
pub const NAME: &str = "guard-proof";

pub const NOT_IN_FORCE: &str = "the BPF LSM is off";

/// Whether the kernel judges this process's reads. Ask before its run has rules.
pub fn is_refused() -> bool {
    std::fs::File::open("/").is_err_and(|error| error.raw_os_error() == Some(UNSET_ERROR))
}

/// Puts a process in a cgroup with no rules, and sees that it can read nothing.
pub fn prove(pins: &Path) -> Result<(), String> {
    programs::has_lsm(pins)?;
    try_it(pins).map_err(|error| format!("{error:#}"))
}

fn try_it(pins: &Path) -> Result<()> {
    let mut command = Command::new("/proc/self/exe");
    let mut process = command.arg0(NAME).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    // It has finished starting, which takes reads, once it has written.
    process.stdout.take().map(|mut out| out.read(&mut [0])).transpose()?;
    let pid = process.id() as i32;
    let cgroup = cgroup::create(pid, &format!("{NAME}-{pid}"), &Default::default())?;
    let id = cgroup.id()?;
    let placed = RunMaps::new(pins, id, true).and_then(|maps| {
        cgroup.add(pid)?;
        maps.in_place()
    });
    let status = process.wait();
    maps::remove(pins, id);
    std::fs::remove_dir(&cgroup.0)?;
    placed?;
    ensure!(status?.success(), NOT_IN_FORCE);
    Ok(())
}

/// That process's whole life. Returns whether it was refused.
pub fn be_refused() -> bool {
    println!();
    nix::sys::prctl::set_no_new_privs().is_ok()
        && io::stdin().read(&mut [0]).is_ok()
        && is_refused()
}
