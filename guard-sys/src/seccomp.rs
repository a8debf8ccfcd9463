//! Seccomp filters, and the listener through which trapped calls arrive.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

const SET_FLAGS: libc::Ioctl = 0x4008_2104;
const SYNC_WAKE_UP: libc::c_ulong = 1;

/// The kernel's own codes for a call that starts again after a signal: if its handler asks for that,
/// in any case, and if there is no handler.
pub const ERESTARTSYS: i32 = 512;
pub const ERESTARTNOINTR: i32 = 513;
pub const ERESTARTNOHAND: i32 = 514;

/// A filter that changes nothing.
pub const ALLOW_ALL: [libc::sock_filter; 1] =
    [libc::sock_filter { code: libc::BPF_RET as u16, jt: 0, jf: 0, k: libc::SECCOMP_RET_ALLOW }];

/// Puts this thread and its future children under a filter, and returns the listener.
pub fn install(program: &[libc::sock_filter]) -> nix::Result<OwnedFd> {
    let len = program.len().try_into().map_err(|_| Errno::EINVAL)?;
    let program = libc::sock_fprog { len, filter: program.as_ptr().cast_mut() };
    // Once a call has been received, only a fatal signal may take it back: it may be half done.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the kernel only reads the program, which outlives the call.
    let fd =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
    // SAFETY: the descriptor is new, and nothing else owns it.
    Errno::result(fd).map(|fd| unsafe { OwnedFd::from_raw_fd(fd as i32) })
}

/// Whether this kernel offers what [`install`] needs.
pub fn is_offered() -> bool {
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: with a null program the kernel checks the flags, fails, and installs nothing.
    let status =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, 0usize) };
    Errno::result(status) == Err(Errno::EFAULT)
}

/// A call that waits for an answer.
#[derive(Clone, Copy)]
pub struct Trap {
    pub id: u64,
    /// The calling thread.
    pub thread: i32,
    pub architecture: u32,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

/// How a trapped call ends.
pub enum Answer {
    /// It returns this.
    Value(i64),
    /// It returns a copy of this descriptor.
    File { file: OwnedFd, close_on_exec: bool },
    /// The kernel carries it out, reading its arguments afresh.
    Continue,
    /// The caller handles the signal that is pending for it, as in any interrupted call.
    Restart,
    /// The caller stops for its tracer, and then makes the call again.
    Repeat,
}

/// The supervisor's end of a filter.
pub struct Listener(OwnedFd);

impl Listener {
    pub fn new(fd: OwnedFd) -> Self {
        let this = Self(fd);
        this.share_cpu(true);
        this
    }

    /// Whether caller and supervisor are to hand one CPU back and forth. Kernels before 6.6 decline.
    pub fn share_cpu(&self, does: bool) {
        // SAFETY: the request takes a plain number.
        unsafe { libc::ioctl(self.0.as_raw_fd(), SET_FLAGS, if does { SYNC_WAKE_UP } else { 0 }) };
    }

    /// Waits for the next call. Returns `None` once no process is left under the filter.
    pub fn receive(&self) -> Option<Trap> {
        loop {
            // SAFETY: all zeros is a valid value, and the one that the kernel demands.
            let mut trap: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            if self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut trap).is_ok() {
                return Some(Trap {
                    id: trap.id,
                    thread: trap.pid as i32,
                    architecture: trap.data.arch,
                    number: trap.data.nr.into(),
                    arguments: trap.data.args,
                });
            }
            if self.is_deserted() {
                return None;
            }
        }
    }

    /// Ends a call. A caller that has died meanwhile needs no answer, so nothing can fail.
    pub fn answer(&self, id: u64, answer: nix::Result<Answer>) {
        let (val, error, flags) = match answer {
            Ok(Answer::Value(value)) => (value, 0, 0),
            Ok(Answer::Continue) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Answer::Restart) => (0, -ERESTARTSYS, 0),
            Ok(Answer::Repeat) => (0, -ERESTARTNOINTR, 0),
            Ok(Answer::File { file, close_on_exec }) => {
                match self.hand_over(id, file.as_fd(), close_on_exec) {
                    Ok(()) => return,
                    Err(error) => (0, -(error as i32), 0),
                }
            }
            Err(error) => (0, -(error as i32), 0),
        };
        let mut response = libc::seccomp_notif_resp { id, val, error, flags };
        while self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) == Err(Errno::EINTR) {}
    }

    /// Whether a call still waits, which proves that its thread id has not been reused.
    pub fn still_waits(&self, mut id: u64) -> bool {
        self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id) != Err(Errno::ENOENT)
    }

    /// Whether some call has not been received yet.
    pub fn has_backlog(&self) -> bool {
        self.state().contains(PollFlags::POLLIN)
    }

    /// Puts a file at this number among the descriptors of a caller that goes on waiting.
    pub fn place(&self, id: u64, file: BorrowedFd, number: u32) -> nix::Result<()> {
        let mut request = libc::seccomp_notif_addfd {
            id,
            flags: libc::SECCOMP_ADDFD_FLAG_SETFD as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: number,
            newfd_flags: 0,
        };
        self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request)
    }

    /// Whether no process is left under the filter.
    pub fn is_deserted(&self) -> bool {
        self.state().contains(PollFlags::POLLHUP)
    }

    fn hand_over(&self, id: u64, file: BorrowedFd, close_on_exec: bool) -> nix::Result<()> {
        let mut request = libc::seccomp_notif_addfd {
            id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request)
    }

    fn state(&self) -> PollFlags {
        let mut watched = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
        let _ = poll(&mut watched, PollTimeout::ZERO);
        watched[0].revents().unwrap_or(PollFlags::empty())
    }

    fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> nix::Result<()> {
        // SAFETY: each caller in this file passes the structure that its request names.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), request, argument) }).map(drop)
    }
}
