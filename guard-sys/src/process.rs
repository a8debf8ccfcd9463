//! Processes, their descriptors and their privileges.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::{ForkResult, Pid};

/// Runs `child` in a new process, which exits with the status that it returns.
///
/// # Panics
///
/// If this process has other threads, whose locks the child could find held for ever.
pub fn fork(child: impl FnOnce() -> i32) -> nix::Result<Pid> {
    assert_one_thread()?;
    // SAFETY: this is the only thread, so the child may do whatever the parent may.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok(child),
        // SAFETY: `_exit` has no preconditions, and skips the parent's exit handlers.
        ForkResult::Child => unsafe { libc::_exit(child()) },
    }
}

pub(crate) fn assert_one_thread() -> nix::Result<()> {
    assert_eq!(nix::sys::stat::stat("/proc/self/task")?.st_nlink, 3, "there are other threads");
    Ok(())
}

/// Lets this process open as many files as it may.
pub fn raise_file_limit() -> nix::Result<()> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)
}

/// Closes a descriptor that this process inherited.
///
/// The caller must have listed it before anything in this process could have opened it.
pub fn close_inherited(fd: RawFd) {
    // SAFETY: no value in this process owns the descriptor.
    unsafe { libc::close(fd) };
}

/// A handle on a process, which never comes to mean another.
pub struct PidFd(OwnedFd);

impl PidFd {
    pub fn of_process(pid: i32) -> nix::Result<Self> {
        Self::open(pid, 0)
    }

    /// Needs Linux 6.9.
    pub fn of_thread(thread: i32) -> nix::Result<Self> {
        Self::open(thread, libc::PIDFD_THREAD)
    }

    fn open(pid: i32, flags: u32) -> nix::Result<Self> {
        // SAFETY: the call takes plain numbers.
        new_fd(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, flags) }).map(Self)
    }

    /// A copy of one of the process's descriptors.
    pub fn copy_fd(&self, fd: RawFd) -> nix::Result<OwnedFd> {
        // SAFETY: the call takes plain numbers.
        new_fd(unsafe { libc::syscall(libc::SYS_pidfd_getfd, self.0.as_raw_fd(), fd, 0) })
    }

    /// Needs Linux 6.13.
    pub fn parent(&self) -> nix::Result<u32> {
        // SAFETY: the structure is plain numbers, and the call writes no more than its size.
        unsafe {
            let mut about: libc::pidfd_info = std::mem::zeroed();
            Errno::result(libc::ioctl(self.0.as_raw_fd(), libc::PIDFD_GET_INFO, &mut about))?;
            Ok(about.ppid)
        }
    }

    pub fn has_ended(&self) -> bool {
        poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) != Ok(0)
    }
}

impl AsFd for PidFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub(crate) fn new_fd(result: libc::c_long) -> nix::Result<OwnedFd> {
    // SAFETY: each caller passes the result of a call that makes a descriptor.
    Errno::result(result).map(|fd| unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

/// Makes sure that starting a program, even as root, brings no capability back. Needs root.
pub fn forgo_capabilities() -> nix::Result<()> {
    const NO_ROOT_AND_LOCKED: libc::c_ulong = 0b11;
    let prctl = |request, value: libc::c_ulong| {
        // SAFETY: these requests take plain numbers.
        Errno::result(unsafe { libc::prctl(request, value, 0, 0, 0) })
    };
    match prctl(libc::PR_SET_SECUREBITS, NO_ROOT_AND_LOCKED) {
        // A container may have taken away the capability that this needs.
        Err(Errno::EPERM) => return nix::sys::prctl::set_no_new_privs(),
        outcome => outcome?,
    };
    match (0..).find_map(|capability| prctl(libc::PR_CAPBSET_DROP, capability).err()) {
        Some(Errno::EINVAL) | None => Ok(()),
        Some(error) => Err(error),
    }
}

/// Gives up every capability that this thread holds.
pub fn clear_capabilities() -> nix::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (mut header, sets) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: the arrays have the layouts of a header and of two empty triples of sets.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, &mut header, &sets) }).map(drop)
}

/// Lets all others have the CPU before this thread, where that is allowed.
pub fn lower_priority() {
    // SAFETY: the call takes a plain number.
    unsafe { libc::nice(10) };
}

/// The kernel's Landlock ABI version, or 0 if Landlock is off.
pub fn landlock_abi() -> u32 {
    const VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory and makes no ruleset.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, VERSION) };
    abi.try_into().unwrap_or(0)
}

/// The three families of System V objects.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Ipc {
    Segment,
    Semaphores,
    Queue,
}

/// Finds or makes a System V object. A queue has no size.
pub fn ipc_get(family: Ipc, key: i32, size: u64, flags: i32) -> nix::Result<i32> {
    // SAFETY: the calls take plain numbers.
    Errno::result(unsafe {
        match family {
            Ipc::Segment => libc::shmget(key, size as usize, flags),
            Ipc::Semaphores => libc::semget(key, size as i32, flags),
            Ipc::Queue => libc::msgget(key, flags),
        }
    })
}

pub fn ipc_exists(family: Ipc, id: i32) -> bool {
    // SAFETY: with a null buffer the calls look the object up and then fail, writing nothing.
    let status = unsafe {
        match family {
            Ipc::Segment => libc::syscall(libc::SYS_shmctl, id, libc::IPC_STAT, 0usize),
            Ipc::Semaphores => libc::syscall(libc::SYS_semctl, id, 0, libc::IPC_STAT, 0usize),
            Ipc::Queue => libc::syscall(libc::SYS_msgctl, id, libc::IPC_STAT, 0usize),
        }
    };
    Errno::result(status) != Err(Errno::EINVAL)
}

/// Another process's soft limit on a resource.
pub fn limit(pid: i32, resource: Resource) -> nix::Result<u64> {
    let mut limits = [0u64; 2];
    // SAFETY: the array has the layout of the structure that the call fills.
    let status =
        unsafe { libc::syscall(libc::SYS_prlimit64, pid, resource as u32, 0usize, &mut limits) };
    Errno::result(status).map(|_| limits[0])
}

/// Waits until a child or a traced thread changes state, and returns it with its raw status.
///
/// `nix` cannot report a child that a real-time signal ended.
pub fn wait_for_any() -> nix::Result<(i32, i32)> {
    let (mut status, options) = (0, libc::WUNTRACED | libc::WCONTINUED | libc::__WALL);
    // SAFETY: the call writes one integer.
    Errno::result(unsafe { libc::waitpid(-1, &mut status, options) }).map(|pid| (pid, status))
}

/// Whether [`PidFd::copy_fd`] is allowed at all. Docker's default filter refuses it.
pub fn can_copy_fds() -> bool {
    static ANSWER: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        let own = PidFd::of_process(std::process::id() as i32);
        !matches!(own.and_then(|it| it.copy_fd(-1)), Err(Errno::EPERM | Errno::ENOSYS))
    });
    *ANSWER
}
