//! What `/proc` says about a process.

use std::fs::{
    File, {self},
};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::str::FromStr;

/// Reads a file of `/proc`, or its first `limit` bytes. Empty if the process is gone.
pub fn read(path: &str, limit: u64) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(2048);
    let _ = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    bytes
}

/// A file of `Name: value` lines, such as `status`.
pub struct Fields(String);

impl Fields {
    pub fn read(path: &str) -> Self {
        Self(String::from_utf8_lossy(&read(path, 1 << 20)).into_owned())
    }

    pub fn status(pid: i32) -> Self {
        Self::read(&format!("/proc/{pid}/status"))
    }

    /// The words of a field.
    pub fn words(&self, name: &str) -> impl Iterator<Item = &str> {
        let value = self.0.split('\n').find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.unwrap_or_default().split_whitespace()
    }

    /// The first word of a field, as a number in the given base.
    pub fn number(&self, name: &str, base: u32) -> Option<u64> {
        u64::from_str_radix(self.words(name).next()?, base).ok()
    }
}

/// Sets of signals, in which signal N is bit N - 1.
pub struct Signals {
    /// Those that have a handler.
    pub caught: u64,
    /// Those that do nothing, by choice or by default.
    pub ignored: u64,
    /// Those that wait to do something: to this thread, and to any of its process's.
    pub pending: [u64; 2],
}

impl Signals {
    pub fn of(status: &Fields) -> Self {
        let [own, shared, blocked, caught, ignored] =
            ["SigPnd", "ShdPnd", "SigBlk", "SigCgt", "SigIgn"]
                .map(|it| status.number(it, 16).unwrap_or(0));
        let ignored = ignored
            | Self::set(&[libc::SIGCHLD, libc::SIGCONT, libc::SIGURG, libc::SIGWINCH]) & !caught;
        Self { caught, ignored, pending: [own, shared].map(|it| it & !blocked & !ignored) }
    }

    pub fn set(signals: &[i32]) -> u64 {
        signals.iter().map(|signal| 1 << (signal - 1)).sum()
    }
}

/// A column of `stat`, numbered as in proc_pid_stat(5).
fn stat<T: FromStr>(pid: i32, column: usize) -> Option<T> {
    let line = read(&format!("/proc/{pid}/stat"), 4096);
    // The second column is a name, which may hold anything.
    let rest = line.rsplit(|byte| *byte == b')').next()?;
    str::from_utf8(rest).ok()?.split_whitespace().nth(column - 3)?.parse().ok()
}

/// Such as `R` for running, or `T` for stopped.
pub fn state(pid: i32) -> Option<char> {
    stat(pid, 3)
}

/// When a process started, which tells it from a later one with the same pid.
pub fn start_time(pid: i32) -> Option<u64> {
    stat(pid, 22)
}

/// The device of a process's controlling terminal.
pub fn terminal(pid: i32) -> Option<libc::dev_t> {
    stat::<i32>(pid, 7).filter(|device| *device != 0).map(|device| (device as u32).into())
}

/// A process's cgroup, as a path from the top of the v2 tree.
pub fn cgroup(pid: i32) -> Option<String> {
    let text = String::from_utf8(read(&format!("/proc/{pid}/cgroup"), 1 << 16)).ok()?;
    text.lines().find_map(|line| line.strip_prefix("0::")).map(str::to_owned)
}

/// The address at which a process's environment was put when it started.
pub fn environment_start(pid: i32) -> Option<u64> {
    stat(pid, 50).filter(|address| *address != 0)
}

/// The device and inode of this process's pid namespace.
pub fn own_pid_namespace() -> nix::Result<[u64; 2]> {
    nix::sys::stat::stat("/proc/self/ns/pid").map(|it| [it.st_dev, it.st_ino])
}

/// A process's parent.
pub fn parent(pid: u32) -> Option<u32> {
    // Each exec asks, and this is far quicker where the kernel has it.
    if let Ok(parent) = crate::process::PidFd::of_process(pid as i32).and_then(|it| it.parent()) {
        return Some(parent);
    }
    // The name, which may hold anything, ends at the last bracket.
    let stat = read(&format!("/proc/{pid}/stat"), 128);
    let after = stat.rsplit(|byte| *byte == b')').next()?;
    str::from_utf8(after).ok()?.split(' ').nth(2)?.parse().ok()
}

/// The device and inode of each file that a process has open for writing.
pub fn files_open_for_writing(pid: i32) -> impl Iterator<Item = (u64, u64)> {
    let links = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    // The link for a descriptor has its owner's write bit if the file is open for writing.
    let writable = links.filter(|link| link.metadata().is_ok_and(|it| it.mode() & 0o200 != 0));
    writable.flat_map(|link| fs::metadata(link.path())).map(|about| (about.dev(), about.ino()))
}

/// The inode of each file that a process has mapped so that it could write to it.
pub fn shared_mappings(pid: i32) -> Vec<u64> {
    let maps = read(&format!("/proc/{pid}/maps"), 64 << 20);
    let inode = |line: &[u8]| {
        let mut columns = line.split(|byte| *byte == b' ');
        columns.nth(1).filter(|permissions| permissions.ends_with(b"s"))?;
        str::from_utf8(columns.nth(2)?).ok()?.parse().ok()
    };
    maps.split(|byte| *byte == b'\n').filter_map(inode).collect()
}

/// The numbers in a folder such as `/proc`, or a process's `task` or `fd`.
pub fn numbers(folder: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|it| it.file_name().to_str()?.parse().ok())
}

/// What a thread's descriptor leads to.
pub fn file(thread: i32, fd: i32) -> nix::Result<nix::sys::stat::FileStat> {
    nix::sys::stat::stat(&*format!("/proc/{thread}/fd/{fd}"))
}

/// The flags with which it is open.
pub fn file_flags(thread: i32, fd: i32) -> Option<i32> {
    Fields::read(&format!("/proc/{thread}/fdinfo/{fd}")).number("flags", 8).map(|it| it as i32)
}
