//! What guard needs of the kernel, and what to do where it is missing.

use guard_daemon::KERNEL_TYPES;
use guard_supervisor::sandbox::landlock::NEEDED_ABI;
use guard_sys::{cgroup, process, seccomp};
use nix::errno::Errno;
use nix::sys::wait::{WaitStatus, waitpid};
use serde::Serialize;

pub const LISTENER_TAKEN: &str =
    "another program holds the one seccomp listener that a process can have";
pub const FREE_THE_LISTENER: &str = "On WSL2, mirrored networking holds it: set `networkingMode=nat` in .wslconfig, and run `wsl --shutdown`. Elsewhere, start guard outside the sandbox or container that holds it.";

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub ok: bool,
    pub found: String,
    /// Only where it is not ok.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<&'static str>,
}

impl Check {
    pub fn new(name: &'static str, ok: bool, found: impl Into<String>, fix: &'static str) -> Self {
        Self { name, ok, found: found.into(), fix: (!ok).then_some(fix) }
    }
}

/// What every run needs. Any user can check it, quickly enough for every launch.
pub fn of_a_run() -> Vec<Check> {
    let (notifies, abi) = (seccomp::is_offered(), process::landlock_abi());
    let scope = guard_sys::procfs::read("/proc/sys/kernel/yama/ptrace_scope", 1)
        .first()
        .map_or(0, |digit| digit - b'0');
    vec![
        Check::new(
            "seccomp",
            notifies,
            if notifies {
                "calls can be trapped"
            } else {
                "calls cannot be trapped here as guard needs"
            },
            "A run cannot start another. Outside one, use Linux 6.1 or later, built with CONFIG_SECCOMP_FILTER.",
        ),
        Check::new(
            "Landlock",
            abi >= NEEDED_ABI,
            if abi == 0 { "it is off".to_owned() } else { format!("ABI {abi}") },
            "Use Linux 6.1 or later, and add `landlock` to the `lsm=` boot setting. In a container, allow the `landlock_*` calls, as Docker 23 does.",
        ),
        Check::new(
            "ptrace scope",
            scope <= 1,
            format!(
                "Yama is at {scope}, so a process {} read its children's memory",
                if scope <= 1 { "may" } else { "may not" }
            ),
            "Run `sudo sysctl kernel.yama.ptrace_scope=1`. From 3, that takes a reboot.",
        ),
    ]
}

/// What root's daemon needs besides.
pub fn of_a_daemon() -> Vec<Check> {
    let (tree, has_types) = (cgroup::tree(), std::path::Path::new(KERNEL_TYPES).exists());
    vec![
        Check::new(
            "cgroup v2",
            tree.is_ok(),
            tree.map_or_else(|error| error.to_string(), |path| format!("at {}", path.display())),
            "Mount it with `sudo mount -t cgroup2 none /sys/fs/cgroup`, or boot with systemd.unified_cgroup_hierarchy=1.",
        ),
        Check::new(
            "BTF",
            has_types,
            format!("{} {}", KERNEL_TYPES, if has_types { "is there" } else { "is missing" }),
            "Use a kernel built with CONFIG_DEBUG_INFO_BTF, as those of the main distributions are.",
        ),
    ]
}

/// Whether a run's filter could be given a listener, of which a process can have only one.
pub fn of_the_listener() -> Check {
    let attempt = || {
        let _ = nix::sys::prctl::set_no_new_privs();
        i32::from(seccomp::install(&seccomp::ALLOW_ALL).is_err_and(|it| it == Errno::EBUSY))
    };
    let status = process::fork(attempt).and_then(|child| waitpid(child, None));
    let is_free = !matches!(status, Ok(WaitStatus::Exited(_, 1)));
    Check::new(
        "listener",
        is_free,
        if is_free { "it is free" } else { LISTENER_TAKEN },
        FREE_THE_LISTENER,
    )
}

/// The boot setting that turns the BPF LSM on, and keeps the modules that are on now.
pub fn how_to_enable_lsm() -> String {
    let active = std::fs::read_to_string("/sys/kernel/security/lsm");
    let active = active.as_deref().unwrap_or("landlock,lockdown,yama,integrity,apparmor").trim();
    format!(
        "For faster reads, boot with `lsm={active},bpf`. On Ubuntu, add that to GRUB_CMDLINE_LINUX in \
         /etc/default/grub, run `sudo update-grub` and reboot."
    )
}
