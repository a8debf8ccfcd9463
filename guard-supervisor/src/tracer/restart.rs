//! Decides what becomes of the call that a signal has cut short.
//!
//! A traced thread is also woken for the signals that it ignores. The kernel restarts most calls
//! after those, and the rest are taken up again here.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use guard_sys::procfs::{Fields, Signals};
use guard_sys::ptrace::{self, Resume};
use guard_sys::seccomp::{ERESTARTNOHAND, ERESTARTNOINTR, ERESTARTSYS, Trap};
use guard_sys::socket;
use libc::{SYS_epoll_pwait, SYS_epoll_wait, user_regs_struct};
use nix::fcntl::{FcntlArg, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::identity::Disguises;
use super::sequel;
use crate::sandbox::filter::When;

/// The length of the instruction.
pub const SYSCALL_BYTES: u64 = 2;

/// A flag of `open` that the kernel ignores, and that has the call trapped under either engine.
pub const DEFERRED: u32 = 1 << 30;

pub struct Restarter {
    trapped: Vec<(libc::c_long, When)>,
    /// By thread, the trapped call that really waited and is to be interrupted.
    waits: Arc<Mutex<HashMap<i32, Trap>>>,
    sequels: HashMap<i32, Sequel>,
    /// When the call that a thread has just left would have timed out.
    deadlines: HashMap<i32, Instant>,
    disguises: Disguises,
}

/// The rest of a call, which runs with other arguments.
struct Sequel {
    /// As the call would return now.
    registers: user_regs_struct,
    /// How many bytes this part is to move, if it moves any.
    length: Option<u64>,
    deadline: Option<Instant>,
    has_begun: bool,
}

pub const fn error(code: i32) -> u64 {
    -code as u64
}

impl Restarter {
    pub fn new(
        trapped: Vec<(libc::c_long, When)>,
        waits: Arc<Mutex<HashMap<i32, Trap>>>,
        disguises: Disguises,
    ) -> Self {
        Self { trapped, waits, sequels: HashMap::new(), deadlines: HashMap::new(), disguises }
    }

    /// The kernel program has left a read to the supervisor, so the call is made again with [`DEFERRED`].
    /// If a signal's handler has come first, it will simply be left again.
    pub fn at_deferral(&mut self, thread: i32) -> Resume {
        self.cancel(thread);
        if let Ok(registers) = ptrace::registers(thread)
            && registers.rax == error(ERESTARTNOINTR)
        {
            let marked = match registers.orig_rax as libc::c_long {
                libc::SYS_open => {
                    user_regs_struct { rsi: registers.rsi | u64::from(DEFERRED), ..registers }
                }
                libc::SYS_openat => {
                    user_regs_struct { rdx: registers.rdx | u64::from(DEFERRED), ..registers }
                }
                _ => return self.way_on(thread),
            };
            self.sequels.insert(
                thread,
                Sequel { registers, length: None, deadline: None, has_begun: false },
            );
            let _ = ptrace::set_registers(thread, &marked);
        }
        self.way_on(thread)
    }

    /// A thread is about to be given a signal.
    pub fn at_signal(&mut self, thread: i32, signal: i32) -> Resume {
        self.cancel(thread);
        let deadline = self.deadlines.remove(&thread);
        let Ok(found) = ptrace::registers(thread) else { return Resume::Run };
        let is_ignored = || Signals::of(&Fields::status(thread)).ignored >> (signal - 1) & 1 != 0;
        let restart = |call| user_regs_struct { rax: error(ERESTARTNOHAND), ..call };
        let sequel =
            |length, deadline| Sequel { registers: found, length, deadline, has_begun: false };
        let next = if found.rax == error(ERESTARTSYS)
            && self.was_never_received(thread, signal, &found)
        {
            user_regs_struct { rax: error(ERESTARTNOINTR), ..found }
        } else if let Some((call, length)) = sequel::next_transfer(thread, &found)
            && is_ignored()
        {
            self.sequels.insert(thread, sequel(Some(length), None));
            restart(call)
        } else if found.orig_rax as i64 >= 0 && found.rax == error(libc::EINTR) && is_ignored() {
            // How long it has waited so far is not known, so the time counts from the first signal.
            let (now, timeout) = (Instant::now(), sequel::timeout(thread, &found));
            let deadline = deadline.or(timeout.and_then(|it| now.checked_add(it.0)));
            match deadline.zip(timeout) {
                Some((deadline, (_, result))) if deadline <= now => {
                    user_regs_struct { rax: result as u64, ..found }
                }
                _ => {
                    let is_epoll =
                        [SYS_epoll_wait, SYS_epoll_pwait].contains(&(found.orig_rax as _));
                    let left =
                        deadline.filter(|_| is_epoll).map(|it| (it - now).as_millis() as u64);
                    self.sequels.insert(thread, sequel(None, deadline));
                    restart(user_regs_struct { r10: left.unwrap_or(found.r10), ..found })
                }
            }
        } else {
            return Resume::Run;
        };
        let _ = ptrace::set_registers(thread, &next);
        self.way_on(thread)
    }

    /// A thread enters a sequel, or leaves it.
    pub fn at_syscall(&mut self, thread: i32) -> Resume {
        self.disguises.at_syscall(thread);
        if let Some(Sequel { has_begun: has_begun @ false, .. }) = self.sequels.get_mut(&thread) {
            *has_begun = true;
        } else if let Some(Sequel { mut registers, length, deadline, .. }) =
            self.sequels.remove(&thread)
            && let Ok(user_regs_struct { rax, .. }) = ptrace::registers(thread)
        {
            // A deferred read that a signal has kept from its worker starts again in any case.
            if (registers.rax, rax) != (error(ERESTARTNOINTR), error(ERESTARTSYS)) {
                registers.rax = length.map_or(rax, |_| registers.rax + (rax as i64).max(0) as u64);
            }
            self.deadlines
                .extend(deadline.filter(|_| rax == error(libc::EINTR)).map(|it| (thread, it)));
            let more = (length == Some(rax)).then(|| sequel::next_transfer(thread, &registers));
            let next = more.flatten().map_or(registers, |(call, length)| {
                let sequel = Sequel { registers, length: Some(length), deadline, has_begun: false };
                self.sequels.insert(thread, sequel);
                user_regs_struct { rax: call.orig_rax, rip: call.rip - SYSCALL_BYTES, ..call }
            });
            let _ = ptrace::set_registers(thread, &next);
        }
        self.way_on(thread)
    }

    pub fn way_on(&self, thread: i32) -> Resume {
        if self.sequels.contains_key(&thread) || self.disguises.has(thread) {
            Resume::ToSyscall
        } else {
            Resume::Run
        }
    }

    /// Takes back a sequel that has not begun.
    pub fn cancel(&mut self, thread: i32) {
        if let Some(Sequel { registers, deadline, .. }) = self.sequels.remove(&thread) {
            self.deadlines.extend(deadline.map(|it| (thread, it)));
            let _ = ptrace::set_registers(thread, &registers);
        }
    }

    pub fn forget(&mut self, thread: i32) {
        self.sequels.remove(&thread);
        self.deadlines.remove(&thread);
        self.disguises.forget(thread);
        self.waits.lock().unwrap().remove(&thread);
    }

    /// Whether this call was waiting for a worker, and not for something in its own right.
    fn was_never_received(&self, thread: i32, signal: i32, call: &user_regs_struct) -> bool {
        let arguments = [call.rdi, call.rsi, call.rdx, call.r10, call.r8, call.r9];
        let number = call.orig_rax as libc::c_long;
        if !self.trapped.iter().any(|it| it.0 == number && it.1.holds(&arguments)) {
            return false;
        }
        let mut waits = self.waits.lock().unwrap();
        if waits.get(&thread).is_some_and(|it| (it.number, it.arguments) == (number, arguments)) {
            if Signals::of(&Fields::status(thread)).caught >> (signal - 1) & 1 != 0 {
                waits.remove(&thread);
            }
            return false;
        }
        // These may have been let through, to wait in the kernel.
        let may_wait = |flags: u64| flags as i32 & libc::MSG_DONTWAIT == 0;
        !match number {
            libc::SYS_sendmsg => may_wait(call.rdx) && is_full(thread, call.rdi),
            libc::SYS_sendto | libc::SYS_sendmmsg => {
                may_wait(call.r10) && is_full(thread, call.rdi)
            }
            libc::SYS_recvmsg => may_wait(call.rdx) && is_empty(thread, call.rdi),
            libc::SYS_recvfrom | libc::SYS_recvmmsg => {
                may_wait(call.r10) && is_empty(thread, call.rdi)
            }
            libc::SYS_accept | libc::SYS_accept4 => is_empty(thread, call.rdi),
            _ => false,
        }
    }
}

/// Whether a receive or an accept on this socket has to wait, as far as can be told.
fn is_empty(thread: i32, fd: u64) -> bool {
    let is_ready = |it: std::os::fd::OwnedFd| {
        poll(&mut [PollFd::new(it.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1)
    };
    blocks(thread, fd) && !sequel::copy_fd(thread, fd).is_some_and(is_ready)
}

fn blocks(thread: i32, fd: u64) -> bool {
    guard_sys::procfs::file_flags(thread, fd as i32).is_some_and(|it| it & libc::O_NONBLOCK == 0)
}

/// Whether a send on this socket has to wait, as far as can be told.
fn is_full(thread: i32, fd: u64) -> bool {
    let Some(socket) = sequel::copy_fd(thread, fd) else { return blocks(thread, fd) };
    let (socket, option) =
        (socket.as_fd(), |name| socket::option(socket.as_fd(), name).unwrap_or(0));
    // A stream is polled as full long before it is.
    let has_room = option(libc::SO_TYPE) == libc::SOCK_STREAM
        && option(libc::SO_DOMAIN) == libc::AF_UNIX
        && socket::unsent(socket).is_ok_and(|it| it < option(libc::SO_SNDBUF));
    fcntl(socket, FcntlArg::F_GETFL).is_ok_and(|flags| flags & libc::O_NONBLOCK == 0)
        && poll(&mut [PollFd::new(socket, PollFlags::POLLOUT)], PollTimeout::ZERO) == Ok(0)
        && !has_room
}
