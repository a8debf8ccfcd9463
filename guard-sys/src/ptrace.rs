//! Tracing, by signal numbers. Only the thread that has seized a process can act on it.

use libc::user_regs_struct;
use nix::errno::Errno;

/// How a stopped thread goes on.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Resume {
    Run = libc::PTRACE_CONT,
    /// Until it enters or leaves a system call.
    ToSyscall = libc::PTRACE_SYSCALL,
    /// It stays stopped, as if untraced, until it is continued.
    Listen = libc::PTRACE_LISTEN,
    Detach = libc::PTRACE_DETACH,
}

/// Traces a process and all that it starts. They are killed if this thread ends.
pub fn seize(pid: i32, stops_at_exec: bool) -> nix::Result<()> {
    let more = if stops_at_exec { libc::PTRACE_O_TRACEEXEC } else { 0 };
    request(libc::PTRACE_SEIZE, pid, guard_common::reads::TRACER_OPTIONS as i32 | more)
}

/// Whether the signal that a thread has stopped for is the kernel's own, and not a process's.
pub fn is_from_the_kernel(thread: i32) -> bool {
    // SAFETY: the structure is plain numbers, and it is what the request fills.
    unsafe {
        let mut about: libc::siginfo_t = std::mem::zeroed();
        libc::ptrace(libc::PTRACE_GETSIGINFO, thread, 0usize, &mut about) == 0
            && about.si_code == libc::SI_KERNEL
    }
}

/// Has a thread stop before it next runs code of its own.
pub fn interrupt(thread: i32) -> nix::Result<()> {
    request(libc::PTRACE_INTERRUPT, thread, 0)
}

/// `signal` is the one that it is to handle, or 0.
pub fn resume(thread: i32, how: Resume, signal: i32) -> nix::Result<()> {
    request(how as u32, thread, signal)
}

fn request(request: u32, thread: i32, data: i32) -> nix::Result<()> {
    // SAFETY: each of this file's callers names a request that takes plain numbers.
    Errno::result(unsafe { libc::ptrace(request, thread, 0usize, data as usize) }).map(drop)
}

pub fn registers(thread: i32) -> nix::Result<user_regs_struct> {
    // SAFETY: the structure is plain numbers, and it is what the request fills.
    unsafe {
        let mut all: user_regs_struct = std::mem::zeroed();
        Errno::result(libc::ptrace(libc::PTRACE_GETREGS, thread, 0usize, &mut all)).map(|_| all)
    }
}

pub fn set_registers(thread: i32, all: &user_regs_struct) -> nix::Result<()> {
    // SAFETY: the request reads that structure.
    Errno::result(unsafe { libc::ptrace(libc::PTRACE_SETREGS, thread, 0usize, all) }).map(drop)
}

/// Sets the signals that a stopped thread blocks, and returns those that it did.
pub fn swap_signal_mask(thread: i32, mask: u64) -> nix::Result<u64> {
    let (mut former, size) = (0u64, size_of::<u64>());
    // SAFETY: the requests write and read a mask of the size that they are given.
    unsafe {
        Errno::result(libc::ptrace(libc::PTRACE_GETSIGMASK, thread, size, &mut former))?;
        Errno::result(libc::ptrace(libc::PTRACE_SETSIGMASK, thread, size, &mask)).map(|_| former)
    }
}
