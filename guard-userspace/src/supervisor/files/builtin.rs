//! Files that no policy opens to a run, known by what they are and not by where.
//!
//! Those known by their paths, such as the guard's own, are rules: see [`crate::policy`].

use guard_policy::Access;
use nix::sys::statfs::{self as fs, FsType};

use super::held::Object;
use crate::layout::SOCKET_NAME;
use crate::supervisor::call::Call;

pub const OTHER_PROCESS: &str = "A run may not look into processes outside it.";
const KERNEL_SETTINGS: &str = "A run may not change the kernel's settings.";

/// What `ps` and `top` read, which any user may know of any process.
const PUBLIC: [&[u8]; 17] = [
    b"",
    b"task",
    b"stat",
    b"statm",
    b"status",
    b"cmdline",
    b"comm",
    b"cgroup",
    b"wchan",
    b"limits",
    b"loginuid",
    b"sessionid",
    b"oom_score",
    b"oom_score_adj",
    b"oom_adj",
    b"children",
    b"attr/current",
];

/// The file systems through which the kernel is configured.
const CONTROLS: [FsType; 12] = [
    fs::SYSFS_MAGIC,
    fs::CGROUP_SUPER_MAGIC,
    fs::CGROUP2_SUPER_MAGIC,
    fs::BPF_FS_MAGIC,
    fs::SECURITYFS_MAGIC,
    fs::SELINUX_MAGIC,
    fs::DEBUGFS_MAGIC,
    fs::TRACEFS_MAGIC,
    fs::RDTGROUP_SUPER_MAGIC,
    FsType(0x6265_6570), // configfs
    FsType(0xde5e_81e4), // efivarfs
    FsType(0x4249_4e4d), // binfmt_misc
];

/// Whose a path in `/proc` is.
pub enum ProcPlace<'a> {
    /// No process's.
    Shared,
    Inside,
    /// With the path from the process's or the thread's folder.
    Outside(&'a [u8]),
    /// Another mount, whose numbers may mean other processes.
    Elsewhere,
}

pub fn proc_place<'a>(call: &Call, path: &'a [u8]) -> ProcPlace<'a> {
    let Some(rest) = path.strip_prefix(b"/proc/") else {
        return if path == b"/proc" { ProcPlace::Shared } else { ProcPlace::Elsewhere };
    };
    let Some((pid, rest)) = leading_number(rest) else { return ProcPlace::Shared };
    if pid == call.caller.pid() || call.supervisor.run.contains(pid) == Some(true) {
        return ProcPlace::Inside;
    }
    ProcPlace::Outside(
        rest.strip_prefix(b"task/").and_then(leading_number).map_or(rest, |thread| thread.1),
    )
}

fn leading_number(path: &[u8]) -> Option<(i32, &[u8])> {
    let mut parts = path.splitn(2, |byte| *byte == b'/');
    Some((str::from_utf8(parts.next()?).ok()?.parse().ok()?, parts.next().unwrap_or_default()))
}

/// Why a path is out of bounds, as far as its text tells.
pub fn refusal_by_path(access: Access, path: &[u8]) -> Option<&'static str> {
    if path.ends_with(SOCKET_NAME.as_bytes()) {
        return Some("A run may not reach the guard's control socket.");
    }
    let is_setting = path.starts_with(b"/sys/") || path.starts_with(b"/proc/sys/");
    (access == Access::Write && is_setting).then_some(KERNEL_SETTINGS)
}

/// Why a file is out of bounds. For a folder, writing is making or removing a name in it.
pub fn refusal(call: &Call, access: Access, object: &Object) -> Option<&'static str> {
    let is_write = access == Access::Write;
    match object.virtual_system() {
        Some(fs::PROC_SUPER_MAGIC) => match proc_place(call, &object.path) {
            ProcPlace::Shared => is_write.then_some(KERNEL_SETTINGS),
            ProcPlace::Inside => None,
            ProcPlace::Outside(name) if !is_write && PUBLIC.contains(&name) => None,
            ProcPlace::Outside(_) | ProcPlace::Elsewhere => Some(OTHER_PROCESS),
        },
        Some(system) if is_write && CONTROLS.contains(&system) => Some(KERNEL_SETTINGS),
        _ => device(call, object),
    }
}

/// The numbers are in the kernel's `Documentation/admin-guide/devices.txt`.
fn device(call: &Call, object: &Object) -> Option<&'static str> {
    const RAW: &str = "A raw disk or memory device holds files that the policy could not judge.";
    const TERMINAL: &str = "A run may not use a terminal, screen or keyboard other than its own.";
    let device = object.stat.st_rdev;
    match (object.kind(), libc::major(device), libc::minor(device)) {
        (libc::S_IFBLK, ..) | (libc::S_IFCHR, 1, 1 | 2 | 4) | (libc::S_IFCHR, 21, _) => Some(RAW),
        (libc::S_IFCHR, 4, 0..64) | (libc::S_IFCHR, 5, 1) | (libc::S_IFCHR, 136..=143, _) => {
            (!call.supervisor.owns_terminal(&object.stat)).then_some(TERMINAL)
        }
        (libc::S_IFCHR, 7 | 13, _) | (libc::S_IFCHR, 10, 223 | 239) => Some(TERMINAL),
        _ => None,
    }
}
