//! The program for reads, on a kernel that loads it as an LSM program and never asks it.
//!
//! The same code can refuse an open as a modify-return program on `security_file_open`, which
//! needs no boot setting. It starts from the loaded LSM program, so a kernel that has refused
//! that is never asked again.
//!
//! While one process is preempted in such a program, the kernel skips it for all others on that
//! CPU. So it is used only where the kernel does not preempt itself, and checks that at each read.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use aya::maps::{Array, Map, MapData, MapInfo};
use aya::programs::ProgramInfo;
use aya_obj::Object;
use aya_obj::btf::{Btf, BtfKind};

use super::programs::{self, OBJECT, OPEN};
use super::proof::{self, NOT_IN_FORCE};

const PREEMPTS: &str = "this kernel preempts itself, so that a program could be skipped";

/// Puts it in force if the LSM program that is pinned in `pins` is attached and never asked.
pub fn attach_if_needed(pins: &Path) -> Result<()> {
    let modules = fs::read_to_string("/sys/kernel/security/lsm").unwrap_or_default();
    let is_on = modules.trim().split(',').any(|it| it == "bpf");
    if is_on || !proof::prove(pins).is_err_and(|why| why == NOT_IN_FORCE) {
        return Ok(());
    }
    attach(pins).or_else(|error| programs::give_up(pins, &error.context(NOT_IN_FORCE)))
}

fn attach(pins: &Path) -> Result<()> {
    let loaded = ProgramInfo::from_pin(pins.join(programs::LOADED))?;
    let mut maps = HashMap::new();
    for id in loaded.map_ids()?.unwrap_or_default() {
        let name = MapInfo::from_id(id)?.name_as_str().unwrap_or_default().to_owned();
        maps.insert(name, MapData::from_id(id)?);
    }
    let mut object = Object::parse(OBJECT)?;
    let (shapes, sections) =
        (std::mem::take(&mut object.maps), object.functions.keys().map(|it| it.0).collect());
    // The maps that it lacks are those of the other programs.
    let fd = |name: &str| maps.get(name).map_or(-1, |it| it.fd().as_fd().as_raw_fd());
    object.relocate_maps(shapes.iter().map(|(name, it)| (&**name, fd(name), it)), &sections)?;
    object.relocate_calls(&sections)?;
    let program = &object.programs[OPEN];

    let mode = preemption_mode()?;
    let place = maps.remove("PREEMPTION").context("the eBPF object lacks a map")?;
    let mut place: Array<_, u64> = Map::Array(place).try_into()?;
    place.set(0, mode, 0)?;
    guard_sys::bpf::attach_modify_return(
        (program, &object.functions[&program.function_key()]),
        loaded.btf_id().context("the program has no types")?,
        Btf::from_sys_fs()?.id_by_type_name_kind("security_file_open", BtfKind::Func)?,
        &pins.join("guard_open_modify_return"),
    )
    .context("the kernel refuses a modify-return program")?;
    if proof::prove(pins).is_err() {
        fs::remove_file(pins.join("guard_open_modify_return"))?;
        bail!(PREEMPTS);
    }
    Ok(())
}

/// The address at which the kernel keeps its mode, or 0 if it was built never to preempt itself.
fn preemption_mode() -> Result<u64> {
    let build = nix::sys::utsname::uname()?.version().to_string_lossy().into_owned();
    let Some(kind) = build.split(' ').find(|word| word.starts_with("PREEMPT")) else {
        return Ok(0);
    };
    ensure!(kind == "PREEMPT_DYNAMIC", PREEMPTS);
    let address = || {
        let mut symbols = BufReader::new(File::open("/proc/kallsyms").ok()?).lines();
        let line =
            symbols.find_map(|it| it.ok().filter(|it| it.ends_with(" preempt_dynamic_mode")))?;
        u64::from_str_radix(line.split(' ').next()?, 16).ok().filter(|it| *it != 0)
    };
    address().context("/proc/kallsyms does not tell whether this kernel preempts itself")
}
