//! File attributes and terminals.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use nix::NixPath;
use nix::errno::Errno;
use nix::fcntl::OFlag;

/// Holds a file without opening it, which could have an effect or wait.
pub const HOLD: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);

/// A path that leads to exactly what one of this process's descriptors holds.
pub fn through_proc(file: &impl AsFd) -> String {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd())
}

/// Sets disk aside for so many bytes after a file's end, where its file system can.
pub fn reserve(file: &std::fs::File, bytes: u64) -> std::io::Result<()> {
    let (flags, end) = (nix::fcntl::FallocateFlags::FALLOC_FL_KEEP_SIZE, file.metadata()?.len());
    match nix::fcntl::fallocate(file, flags, end as i64, bytes as i64) {
        Err(Errno::EOPNOTSUPP) => Ok(()),
        reserved => Ok(reserved?),
    }
}

pub fn set_attribute(path: &str, name: &[u8], value: &[u8], flags: i32) -> nix::Result<()> {
    let status = path.with_nix_path(|path| {
        // SAFETY: both strings end in a zero, and the value's length is given.
        name.with_nix_path(|name| unsafe {
            libc::setxattr(path.as_ptr(), name.as_ptr(), value.as_ptr().cast(), value.len(), flags)
        })
    })??;
    Errno::result(status).map(drop)
}

pub fn remove_attribute(path: &str, name: &[u8]) -> nix::Result<()> {
    let status = path.with_nix_path(|path| {
        // SAFETY: both strings end in a zero.
        name.with_nix_path(|name| unsafe { libc::removexattr(path.as_ptr(), name.as_ptr()) })
    })??;
    Errno::result(status).map(drop)
}

/// The largest structure that [`set_flags`] passes, `fsxattr`.
pub const FLAGS_BYTES: usize = 28;

/// An `ioctl` that sets a file's flags from a structure with no pointers in it.
pub fn set_flags(file: BorrowedFd, request: u32, flags: &[u8; FLAGS_BYTES]) -> nix::Result<()> {
    const WRITES_ONLY: u32 = 1;
    if request >> 30 != WRITES_ONLY || (request >> 16 & 0x3fff) as usize > FLAGS_BYTES {
        return Err(Errno::EINVAL);
    }
    // SAFETY: by its number, the request only reads, and no more than the buffer holds.
    Errno::result(unsafe { libc::ioctl(file.as_raw_fd(), request.into(), flags) }).map(drop)
}

/// The number under `/dev/pts` of the terminal that a master controls.
pub fn terminal_number(master: BorrowedFd) -> nix::Result<u32> {
    let mut number = 0u32;
    // SAFETY: the request writes one integer.
    Errno::result(unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCGPTN, &mut number) })?;
    Ok(number)
}

/// `inotify_add_watch`, on a descriptor that may be of any kind.
pub fn add_watch(watcher: BorrowedFd, path: &str, mask: u32) -> nix::Result<i32> {
    // SAFETY: the string ends in a zero.
    let watch = path.with_nix_path(|path| unsafe {
        libc::inotify_add_watch(watcher.as_raw_fd(), path.as_ptr(), mask)
    })?;
    Errno::result(watch)
}

/// A terminal's rows, columns and two sizes in pixels.
pub fn window_size(terminal: BorrowedFd) -> nix::Result<[u16; 4]> {
    let mut size = [0; 4];
    // SAFETY: the array has the layout of the `winsize` that the request fills.
    Errno::result(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCGWINSZ, &mut size) })
        .map(|_| size)
}

pub fn set_window_size(terminal: BorrowedFd, size: [u16; 4]) {
    // SAFETY: the array has the layout of the `winsize` that the request reads.
    unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, &size) };
}
