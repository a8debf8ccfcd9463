//! Loads the kernel programs, attaches them, and pins them so that they outlive the daemon.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result, bail};
use aya::programs::links::{FdLink, PinnedLink};
use aya::programs::{
    CgroupAttachMode, CgroupSkb, CgroupSkbAttachType, CgroupSock, CgroupSockAddr,
    CgroupSockAddrAttachType, CgroupSockAttachType, Lsm, Program, ProgramError,
};
use aya::{Btf, EbpfLoader};
use aya_log::EbpfLogger;
use guard_common::offsets::ReadOffsets;
use guard_sys::table::Constant;

use super::btf;

pub const TABLES: &str = "TABLES";
pub const RINGS: &str = "RINGS";
pub const READS: &str = "READS";
pub const MAPS: [&str; 3] = [TABLES, RINGS, READS];

pub static OBJECT: &[u8] = aya::include_bytes_aligned!("../../ebpf/guard.o");
/// The program for reads, which is also the pin of its link as an LSM program.
pub const OPEN: &str = "guard_open";
/// The pin of that program itself.
pub const LOADED: &str = "guard_open_loaded";
/// If the kernel cannot judge reads, a symbolic link whose text says why.
const UNUSABLE: &str = "unusable";

/// Loads the programs and pins all in `folder`. Those for sockets wait there for a run.
pub fn install(folder: &Path) -> Result<()> {
    let (offsets, read_offsets) = btf::offsets()?;
    let constants =
        (Constant(offsets), Constant(*read_offsets.as_ref().unwrap_or(&ReadOffsets::UNSET)));
    let mut loader = EbpfLoader::new();
    loader.override_global("OFFSETS", &constants.0, true).override_global(
        "READ_OFFSETS",
        &constants.1,
        true,
    );
    let mut ebpf = loader.load(OBJECT).context("the kernel refused the eBPF maps")?;
    // It holds a parsed copy of the kernel's types, and the program for reads needs another.
    drop(loader);
    let mut has_offsets = Some(read_offsets.map(drop));
    for (name, program) in ebpf.programs_mut() {
        let pin = folder.join(name);
        let installed = match program {
            Program::Lsm(program) => {
                let attached =
                    has_offsets.take().unwrap_or(Ok(())).and_then(|()| attach_open(program, &pin));
                attached.or_else(|error| give_up(folder, &error))
            }
            program => pin_required(program, &pin),
        };
        installed.with_context(|| format!("the kernel refused the eBPF program {name}"))?;
    }
    for name in MAPS {
        ebpf.map(name).context("the eBPF object lacks a map")?.pin(folder.join(name))?;
    }
    Ok(())
}

fn pin_required(program: &mut Program, pin: &Path) -> Result<()> {
    match program {
        Program::RawTracePoint(program) => {
            program.load()?;
            let link = program.attach("sched_process_exec").and_then(|id| program.take_link(id))?;
            FdLink::from(link).pin(pin)?;
            return Ok(());
        }
        Program::CgroupSkb(program) => program.load()?,
        Program::CgroupSock(program) => program.load()?,
        Program::CgroupSockAddr(program) => program.load()?,
        _ => bail!("it is of an unknown kind"),
    }
    Ok(program.pin(pin)?)
}

fn attach_open(program: &mut Lsm, pin: &Path) -> Result<()> {
    match program.load("file_open", &Btf::from_sys_fs()?) {
        Err(ProgramError::LoadError { io_error, verifier_log })
            if verifier_log.to_string().is_empty() =>
        {
            bail!("the kernel refuses BPF LSM programs: {io_error}")
        }
        loaded => loaded?,
    }
    program.pin(pin.with_file_name(LOADED))?;
    FdLink::from(program.attach().and_then(|id| program.take_link(id))?).pin(pin)?;
    Ok(())
}

/// Notes why the kernel cannot judge reads: the end of an error, where the verifier's has its cause.
pub fn give_up(folder: &Path, error: &anyhow::Error) -> Result<()> {
    let text = format!("{error:#}");
    let why = &text[text.ceil_char_boundary(text.len().saturating_sub(1500))..];
    Ok(symlink(why, folder.join(UNUSABLE))?)
}

/// Whether the program for reads is attached, or else why not. That does not prove it is in force.
pub fn has_lsm(folder: &Path) -> Result<(), String> {
    std::fs::read_link(folder.join(UNUSABLE)).map_or(Ok(()), |why| Err(why.display().to_string()))
}

/// Attaches the socket programs that are pinned in `folder` to a cgroup, and pins that in `links`.
pub fn attach(folder: &Path, cgroup: &Path, links: &Path) -> Result<()> {
    use CgroupSockAddrAttachType as Hook;
    // A link always allows other programs beside it, and the kernel wants no flag to say so.
    let (cgroup, mode) = (File::open(cgroup)?, CgroupAttachMode::Single);
    std::fs::create_dir(links)?;
    for (name, hook) in [
        ("guard_socket", CgroupSockAttachType::SockCreate),
        ("guard_release", CgroupSockAttachType::SockRelease),
    ] {
        let mut program = CgroupSock::from_pin(folder.join(name), hook)?;
        let link = program.attach(&cgroup, mode).and_then(|id| program.take_link(id))?;
        FdLink::try_from(link)?.pin(links.join(name))?;
    }
    let egress = CgroupSkb::from_pin(folder.join("guard_egress"), CgroupSkbAttachType::Egress)?;
    guard_sys::bpf::attach_egress_for_good(egress.fd()?.as_fd(), cgroup.as_fd())?;
    for (name, hook) in [
        ("guard_connect4", Hook::Connect4),
        ("guard_connect6", Hook::Connect6),
        ("guard_send4", Hook::UDPSendMsg4),
        ("guard_send6", Hook::UDPSendMsg6),
        ("guard_receive4", Hook::UDPRecvMsg4),
        ("guard_receive6", Hook::UDPRecvMsg6),
        ("guard_peer4", Hook::GetPeerName4),
        ("guard_peer6", Hook::GetPeerName6),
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
    let ring = guard_sys::readiness::watch(&logger)?;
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
        guard_text::say!("in the kernel: {}", record.args());
    }

    fn flush(&self) {}
}
