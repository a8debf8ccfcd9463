//! Loads the kernel programs, attaches them, and pins them so that they outlive the daemon.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail};
use aya::programs::links::{FdLink, PinnedLink};
use aya::programs::{CgroupAttachMode, Program};
use aya::{Ebpf, EbpfLoader};
use aya_log::EbpfLogger;

use super::btf;
use crate::sys::table::OffsetsConstant;

pub const TABLES: &str = "TABLES";
pub const RINGS: &str = "RINGS";

/// Has the kernel verify every program, and attaches none.
pub fn load() -> Result<Ebpf> {
    let object = aya::include_bytes_aligned!("../../ebpf/guard.o");
    let offsets = OffsetsConstant(btf::offsets()?);
    let loaded = EbpfLoader::new().override_global("OFFSETS", &offsets, true).load(object);
    let mut ebpf = loaded.context("the kernel refused the eBPF maps")?;
    for (name, program) in ebpf.programs_mut() {
        let loaded = match program {
            Program::RawTracePoint(program) => program.load(),
            Program::CgroupSock(program) => program.load(),
            Program::CgroupSockAddr(program) => program.load(),
            _ => bail!("the eBPF program {name} is of an unknown kind"),
        };
        loaded.with_context(|| format!("the kernel refused the eBPF program {name}"))?;
    }
    Ok(ebpf)
}

/// Loads and attaches the programs, the socket ones to `cgroup`, and pins all in `folder`.
pub fn install(cgroup: &Path, folder: &Path) -> Result<()> {
    let mut ebpf = load()?;
    let cgroup = File::open(cgroup)?;
    // A link always allows other programs beside it, and the kernel wants no flag to say so.
    let mode = CgroupAttachMode::Single;
    for (name, program) in ebpf.programs_mut() {
        let mut link = || -> Result<FdLink> {
            Ok(match program {
                Program::RawTracePoint(p) => {
                    p.attach("sched_process_exec").and_then(|id| p.take_link(id))?.into()
                }
                Program::CgroupSock(p) => {
                    p.attach(&cgroup, mode).and_then(|id| p.take_link(id))?.try_into()?
                }
                Program::CgroupSockAddr(p) => {
                    p.attach(&cgroup, mode).and_then(|id| p.take_link(id))?.try_into()?
                }
                _ => bail!("it is of an unknown kind"),
            })
        };
        link()
            .with_context(|| format!("cannot attach the eBPF program {name}"))?
            .pin(folder.join(name))?;
    }
    for name in [TABLES, RINGS] {
        ebpf.map(name).context("the eBPF object lacks a map")?.pin(folder.join(name))?;
    }
    Ok(())
}

/// Copies what the programs pinned in `folder` log to standard error, for as long as it is polled.
pub async fn relay_log(folder: &Path) -> Result<()> {
    let program =
        FdLink::from(PinnedLink::from_pin(folder.join("guard_exec"))?).info()?.program_id();
    let mut logger = EbpfLogger::init_from_id_with_logger(program, ToStderr)?;
    let ring = crate::sys::readiness::watch(&logger)?;
    loop {
        ring.readable().await?.clear_ready();
        logger.flush();
    }
}

struct ToStderr;

impl log::Log for ToStderr {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        crate::say!("in the kernel: {}", record.args());
    }

    fn flush(&self) {}
}
