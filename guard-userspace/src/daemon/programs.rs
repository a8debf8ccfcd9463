//! Loads the kernel programs, attaches them, and pins them so that they outlive the daemon.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail};
use aya::programs::links::{FdLink, PinnedLink};
use aya::programs::{
    CgroupAttachMode, CgroupSock, CgroupSockAddr, CgroupSockAddrAttachType, CgroupSockAttachType,
    Program,
};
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

/// Loads the programs and pins all in `folder`. Those for sockets wait there for a run.
pub fn install(folder: &Path) -> Result<()> {
    let mut ebpf = load()?;
    for (name, program) in ebpf.programs_mut() {
        let Program::RawTracePoint(program) = program else {
            program.pin(folder.join(name))?;
            continue;
        };
        let link = program.attach("sched_process_exec").and_then(|id| program.take_link(id));
        FdLink::from(link.context("cannot attach the exec check")?).pin(folder.join(name))?;
    }
    for name in [TABLES, RINGS] {
        ebpf.map(name).context("the eBPF object lacks a map")?.pin(folder.join(name))?;
    }
    Ok(())
}

/// Attaches the socket programs that are pinned in `folder` to a cgroup, and pins that in `links`.
pub fn attach(folder: &Path, cgroup: &Path, links: &Path) -> Result<()> {
    use CgroupSockAddrAttachType::{Connect4, Connect6, UDPSendMsg4, UDPSendMsg6};
    // A link always allows other programs beside it, and the kernel wants no flag to say so.
    let (cgroup, mode) = (File::open(cgroup)?, CgroupAttachMode::Single);
    std::fs::create_dir(links)?;
    let mut program =
        CgroupSock::from_pin(folder.join("guard_socket"), CgroupSockAttachType::SockCreate)?;
    let link = program.attach(&cgroup, mode).and_then(|id| program.take_link(id))?;
    FdLink::try_from(link)?.pin(links.join("guard_socket"))?;
    for (name, hook) in [
        ("guard_connect4", Connect4),
        ("guard_connect6", Connect6),
        ("guard_send4", UDPSendMsg4),
        ("guard_send6", UDPSendMsg6),
    ] {
        let mut program = CgroupSockAddr::from_pin(folder.join(name), hook)?;
        let link = program.attach(&cgroup, mode).and_then(|id| program.take_link(id))?;
        FdLink::try_from(link)?.pin(links.join(name))?;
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
