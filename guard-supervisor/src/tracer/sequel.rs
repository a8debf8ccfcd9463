//! What is left to do of a call that an ignored signal has cut short.

use std::io::IoSliceMut;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use guard_sys::process::PidFd;
use guard_sys::socket;
use libc::{c_long, user_regs_struct as Registers};
use nix::sys::socket::{getsockopt, sockopt};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

/// That of `/dev/zero` and `/dev/urandom`, which fill any read unless a signal comes.
const MEMORY_DEVICES: u32 = 1;
const MAX_VECTORS: u64 = libc::UIO_MAXIOV as u64;

pub fn copy_fd(thread: i32, fd: u64) -> Option<OwnedFd> {
    let handle = PidFd::of_thread(thread).or_else(|_| PidFd::of_process(thread));
    handle.and_then(|it| it.copy_fd(fd as i32)).ok()
}

/// Two words of the thread's memory, as an `iovec` or a `timespec` has.
fn pair(thread: i32, address: u64) -> Option<[u64; 2]> {
    let (mut bytes, from) = ([[0; 8]; 2], [RemoteIoVec { base: address as usize, len: 16 }]);
    let into = &mut [IoSliceMut::new(bytes.as_flattened_mut())];
    (process_vm_readv(Pid::from_raw(thread), into, &from) == Ok(16))
        .then(|| bytes.map(u64::from_ne_bytes))
}

/// The call that moves the next of the bytes, and how many it is to move. `rax` has those so far.
pub fn next_transfer(thread: i32, call: &Registers) -> Option<(Registers, u64)> {
    let (done, mut next) = (u64::try_from(call.rax as i64).ok().filter(|it| *it > 0)?, *call);
    let left = |wanted: u64| wanted.checked_sub(done).filter(|it| *it > 0);
    let is_memory = || {
        let about = guard_sys::procfs::file(thread, call.rdi as i32).ok();
        about.is_some_and(|it| {
            it.st_mode & libc::S_IFMT == libc::S_IFCHR && libc::major(it.st_rdev) == MEMORY_DEVICES
        })
    };
    let waits_for_all = || {
        let kind = || socket::option(copy_fd(thread, call.rdi)?.as_fd(), libc::SO_TYPE).ok();
        call.r10 as i32 & (libc::MSG_WAITALL | libc::MSG_PEEK) == libc::MSG_WAITALL
            && kind() == Some(libc::SOCK_STREAM)
    };
    let unfinished = |[vectors, count]: [u64; 2]| {
        let mut end = 0u64;
        let mut all = (0..count.min(MAX_VECTORS))
            .map_while(|index| pair(thread, vectors.wrapping_add(16 * index)));
        all.find_map(|[start, length]| {
            end = end.saturating_add(length);
            left(end).map(|left| (start.wrapping_add(length).wrapping_sub(left), left))
        })
    };
    let mut as_call = |number: c_long, rest| {
        (next.orig_rax, (next.rsi, next.rdx), next.r8, next.r9) = (number as u64, rest, 0, 0);
        (next, next.rdx)
    };
    let buffer = || Some((call.rsi.wrapping_add(done), left(call.rdx)?));
    Some(match call.orig_rax as c_long {
        number @ (libc::SYS_write | libc::SYS_sendto) => as_call(number, buffer()?),
        number @ libc::SYS_read => as_call(number, buffer().filter(|_| is_memory())?),
        number @ libc::SYS_recvfrom => as_call(number, buffer().filter(|_| waits_for_all())?),
        libc::SYS_writev => as_call(libc::SYS_write, unfinished([call.rsi, call.rdx])?),
        libc::SYS_readv if is_memory() => {
            as_call(libc::SYS_read, unfinished([call.rsi, call.rdx])?)
        }
        libc::SYS_sendmsg => {
            let (next, length) =
                as_call(libc::SYS_sendto, unfinished(pair(thread, call.rsi.wrapping_add(16))?)?);
            (Registers { r10: call.rdx, ..next }, length)
        }
        libc::SYS_sendfile => left(call.r10).map(|r10| (Registers { r10, ..next }, r10))?,
        libc::SYS_getrandom => left(call.rsi)
            .map(|rsi| (Registers { rdi: call.rdi.wrapping_add(done), rsi, ..next }, rsi))?,
        _ => return None,
    })
}

/// How long a call waits at most, and what it then returns.
pub fn timeout(thread: i32, call: &Registers) -> Option<(Duration, i32)> {
    let given = |address| {
        pair(thread, address).map(|[seconds, nanos]| {
            Duration::from_secs(seconds).saturating_add(Duration::from_nanos(nanos))
        })
    };
    let of_socket = |is_for_sending: bool| {
        let socket = copy_fd(thread, call.rdi)?;
        let time = match is_for_sending {
            true => getsockopt(&socket, sockopt::SendTimeout),
            false => getsockopt(&socket, sockopt::ReceiveTimeout),
        };
        let time =
            time.ok().map(|it| Duration::new(it.tv_sec() as u64, it.tv_usec() as u32 * 1000));
        Some((time.filter(|it| !it.is_zero())?, -libc::EAGAIN))
    };
    match call.orig_rax as c_long {
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait => {
            Some((Duration::from_millis(u64::try_from(call.r10 as i32).ok()?), 0))
        }
        libc::SYS_epoll_pwait2 => Some((given(call.r10)?, 0)),
        libc::SYS_io_getevents => Some((given(call.r8)?, 0)),
        libc::SYS_rt_sigtimedwait => Some((given(call.rdx)?, -libc::EAGAIN)),
        libc::SYS_semtimedop => Some((given(call.r10)?, -libc::EAGAIN)),
        libc::SYS_write | libc::SYS_writev | libc::SYS_sendto | libc::SYS_sendmsg => {
            of_socket(true)
        }
        libc::SYS_read
        | libc::SYS_readv
        | libc::SYS_recvfrom
        | libc::SYS_recvmsg
        | libc::SYS_accept
        | libc::SYS_accept4 => of_socket(false),
        _ => None,
    }
}
