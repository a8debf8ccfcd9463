//! Changing a file's size, mode, owner, times and flags.

use std::os::fd::AsFd;

use guard_audit::{Kind, Operation};
use guard_policy::Access;
use guard_sys::files::{
    FLAGS_BYTES, {self},
};
use guard_sys::seccomp::Answer;
use guard_sys::{process, procfs, signal};
use guard_undo::Change;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, FcntlArg, OFlag, fcntl};
use nix::sys::resource::Resource;
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, fchownat};

use super::resolve::{object_at, of_descriptor};
use crate::call::{Call, Outcome};
use crate::handlers::processes;
use crate::held::{Object, through_proc};

const MAX_EXTENDED_BYTES: u64 = 64 << 10;

const TIOCSTI: u32 = libc::TIOCSTI as u32;
const TIOCLINUX: u32 = libc::TIOCLINUX as u32;
const FIOSETOWN: u32 = 0x8901;
const SIOCSPGRP: u32 = 0x8902;
const SET_FLAGS: u32 = 0x4008_6602;
const SET_VERSION: u32 = 0x4008_7602;
const EXT4_SET_VERSION: u32 = 0x4008_6604;
const SET_EXTENDED_FLAGS: u32 = 0x401c_5820;
const FAT_SET_ATTRIBUTES: u32 = 0x4004_7211;

/// The `ioctl` requests that change more than an open file's own contents.
pub const REQUESTS: &[u32] = &[
    TIOCSTI,
    TIOCLINUX,
    FIOSETOWN,
    SIOCSPGRP,
    SET_FLAGS,
    SET_VERSION,
    EXT4_SET_VERSION,
    SET_EXTENDED_FLAGS,
    FAT_SET_ATTRIBUTES,
    0x4080_6685, // FS_IOC_ENABLE_VERITY
    0x800c_6613, // FS_IOC_SET_ENCRYPTION_POLICY
    0x5000_9401, // BTRFS_IOC_SNAP_CREATE
    0x5000_9417, // BTRFS_IOC_SNAP_CREATE_V2
    0x5000_940e, // BTRFS_IOC_SUBVOL_CREATE
    0x5000_9418, // BTRFS_IOC_SUBVOL_CREATE_V2
    0x5000_940f, // BTRFS_IOC_SNAP_DESTROY
    0x5000_943f, // BTRFS_IOC_SNAP_DESTROY_V2
    0x4008_941a, // BTRFS_IOC_SUBVOL_SETFLAGS
];

/// How a call names its file.
pub enum Subject {
    /// By an open descriptor, the first argument.
    Open,
    Named {
        folder: i32,
        path_index: usize,
        flags: i32,
    },
}

impl Subject {
    /// The first argument is a path.
    pub fn path(flags: i32) -> Self {
        Self::Named { folder: libc::AT_FDCWD, path_index: 0, flags }
    }

    /// The first two are a folder and a path.
    pub fn at(call: &Call, flags: i32) -> Self {
        Self::Named { folder: call.int(0), path_index: 1, flags }
    }

    /// The same, but with a null path the first is the file itself.
    pub fn at_or_open(call: &Call, flags: i32) -> Self {
        if call.word(1) == 0 && call.int(0) != libc::AT_FDCWD {
            Self::Open
        } else {
            Self::at(call, flags)
        }
    }
}

/// Finds and judges the file, and then applies a change to it.
fn change(
    call: &Call,
    subject: Subject,
    operation: Operation,
    apply: impl FnOnce(&Object) -> nix::Result<()>,
) -> Outcome {
    let tree = &call.supervisor.tree;
    let (_still, mut object) = match subject {
        Subject::Open => {
            let (fd, needs_it_open) = (call.int(0), operation == Operation::Chattr);
            let file = if needs_it_open { call.descriptor(fd) } else { call.file_of(fd) }?;
            let is_only_held = |flags: i32| flags & libc::O_PATH != 0;
            if is_only_held(fcntl(&file, FcntlArg::F_GETFL)?)
                && procfs::file_flags(call.caller.thread, fd).is_none_or(is_only_held)
            {
                return Err(Errno::EBADF);
            }
            (tree.read().unwrap(), of_descriptor(call, file)?)
        }
        Subject::Named { flags, .. }
            if flags & !(libc::AT_SYMLINK_NOFOLLOW | libc::AT_EMPTY_PATH) != 0 =>
        {
            return Err(Errno::EINVAL);
        }
        Subject::Named { folder, path_index, flags } => {
            let path = call.path(path_index)?;
            (tree.read().unwrap(), object_at(call, folder, &path, flags)?)
        }
    };
    // An inherited writable descriptor permits truncate and utimes, and no more.
    object.by_descriptor &= matches!(operation, Operation::Truncate | Operation::SetTimes);
    call.check(Access::Write, &object, Some(operation))?;
    if object.stat.st_nlink > 0 && !object.is_anonymous() {
        let change =
            if operation == Operation::Truncate { Change::Modify } else { Change::Attributes };
        call.keep(change(&object.path, object.file.as_fd()))?;
    }
    apply(&object).map(|()| Answer::Value(0))
}

pub fn truncate(call: &Call) -> Outcome {
    let (size, caller) = (call.word(1) as i64, call.caller);
    change(call, Subject::path(0), Operation::Truncate, |file| {
        if size > file.stat.st_size
            && size as u64 > process::limit(caller.thread, Resource::RLIMIT_FSIZE)?
        {
            signal::to_thread(caller.pid(), caller.thread, libc::SIGXFSZ)?;
            return Err(Errno::EFBIG);
        }
        let run = &call.supervisor.run;
        run.check_limits()?;
        run.meter().measure(&file.file)?;
        match call.redaction(file) {
            // Part of a secret might not be known for one.
            Some(note) => {
                nix::unistd::ftruncate(call.open_redacted(file, note, OFlag::O_WRONLY)?, size)
            }
            None => nix::unistd::truncate(&*through_proc(&file.file), size),
        }
    })
}

pub fn set_mode(call: &Call, subject: Subject, mode_index: usize) -> Outcome {
    let mode = Mode::from_bits_truncate(call.int(mode_index) as u32);
    change(call, subject, Operation::Chmod, |file| match file.kind() {
        libc::S_IFLNK => Err(Errno::EOPNOTSUPP),
        _ => fchmodat(AT_FDCWD, &*through_proc(&file.file), mode, FchmodatFlags::FollowSymlink),
    })
}

pub fn set_owner(call: &Call, subject: Subject, uid_index: usize) -> Outcome {
    let (uid, gid) =
        (Uid::from_raw(call.int(uid_index) as u32), Gid::from_raw(call.int(uid_index + 1) as u32));
    change(call, subject, Operation::Chown, |file| {
        fchownat(&file.file, "", Some(uid), Some(gid), AtFlags::AT_EMPTY_PATH)
    })
}

/// The times are two pairs of seconds and fractions, each fraction of this many nanoseconds.
pub fn set_times(call: &Call, subject: Subject, times_index: usize, nanoseconds: i64) -> Outcome {
    let times = match call.word(times_index) {
        0 => [TimeSpec::UTIME_NOW; 2],
        address => {
            let [a, a_part, m, m_part] = call.read_words(address)?.map(|word| word as i64);
            [(a, a_part), (m, m_part)]
                .map(|(whole, part)| TimeSpec::new(whole, part.saturating_mul(nanoseconds)))
        }
    };
    apply_times(call, subject, times)
}

pub fn utime(call: &Call) -> Outcome {
    let times = match call.word(1) {
        0 => [TimeSpec::UTIME_NOW; 2],
        address => call.read_words(address)?.map(|seconds| TimeSpec::new(seconds as i64, 0)),
    };
    apply_times(call, Subject::path(0), times)
}

fn apply_times(call: &Call, subject: Subject, [accessed, modified]: [TimeSpec; 2]) -> Outcome {
    change(call, subject, Operation::SetTimes, |file| {
        utimensat(
            AT_FDCWD,
            &*through_proc(&file.file),
            &accessed,
            &modified,
            UtimensatFlags::FollowSymlink,
        )
    })
}

pub fn set_extended(call: &Call, subject: Subject) -> Outcome {
    if call.word(3) > MAX_EXTENDED_BYTES {
        return Err(Errno::E2BIG);
    }
    let (name, value) = (call.path(1)?, call.read(call.word(2), call.word(3) as usize)?);
    change(call, subject, Operation::Setxattr, |file| {
        files::set_attribute(&through_proc(&file.file), &name, &value, call.int(4))
    })
}

pub fn remove_extended(call: &Call, subject: Subject) -> Outcome {
    let name = call.path(1)?;
    change(call, subject, Operation::Removexattr, |file| {
        files::remove_attribute(&through_proc(&file.file), &name)
    })
}

pub fn ioctl(call: &Call) -> Outcome {
    let request = call.int(1) as u32;
    let mut argument = [0; FLAGS_BYTES];
    let size = if request == SET_EXTENDED_FLAGS { FLAGS_BYTES } else { size_of::<i32>() };
    match request {
        TIOCSTI | TIOCLINUX => {
            Err(call.forbid(Kind::Syscall, "terminal input", "A run may not type into a terminal."))
        }
        FIOSETOWN | SIOCSPGRP if call.supervisor.scopes_signals => Ok(Answer::Continue),
        FIOSETOWN | SIOCSPGRP => {
            let mut owner = [0; 4];
            call.read_into(call.word(2), &mut owner)?;
            processes::set_owner(call, i32::from_ne_bytes(owner))
        }
        SET_FLAGS | SET_VERSION | EXT4_SET_VERSION | SET_EXTENDED_FLAGS | FAT_SET_ATTRIBUTES => {
            call.read_into(call.word(2), &mut argument[..size])?;
            change(call, Subject::Open, Operation::Chattr, |file| {
                files::set_flags(file.file.as_fd(), request, &argument)
            })
        }
        _ => {
            let reason = "A run may not make snapshots or subvolumes, nor seal or encrypt files.";
            Err(call.forbid(Kind::Syscall, format!("ioctl:{request:#x}"), reason))
        }
    }
}
