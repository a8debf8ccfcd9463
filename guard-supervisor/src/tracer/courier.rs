//! Borrows a thread's descriptor where `pidfd_getfd` is refused, as by Docker's default filter.
//!
//! The thread is made to start a courier: a thread with a table of descriptors of its own, in which
//! nobody else can swap one. That sends the descriptor to the supervisor and ends. The first
//! thread then goes on from where it was stopped.

use std::collections::HashMap;
use std::io::IoSlice;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};

use guard_sys::process::can_copy_fds;
use guard_sys::ptrace::{self, Resume};
use guard_sys::seccomp::{Answer, ERESTARTNOINTR, Listener, Trap};
use guard_sys::{procfs, signal, socket};
use libc::{c_long, user_regs_struct as Registers};
use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socketpair};
use nix::sys::stat::fstat;
use nix::sys::uio::{RemoteIoVec, process_vm_writev};
use nix::unistd::Pid;

use super::restart::{SYSCALL_BYTES, error};

const THREAD: u64 =
    (libc::CLONE_VM | libc::CLONE_FS | libc::CLONE_SIGHAND | libc::CLONE_THREAD) as u64;
/// What lies just below a stack pointer may be in use.
const RED_ZONE: u64 = 128;
pub const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;

/// What is done with a descriptor before its lender goes on.
pub type Purpose = Box<dyn FnOnce(OwnedFd) + Send>;

/// What the workers and the tracer tell each other.
#[derive(Clone, Default)]
pub struct Loans(Arc<Mutex<Ledger>>);

#[derive(Default)]
struct Ledger {
    /// By thread, the descriptor that its call lacks.
    wanted: HashMap<i32, (i32, Option<Purpose>)>,
    /// By courier, the end of the channel that it is to send on, and its number for that.
    channels: HashMap<i32, (OwnedFd, u32)>,
    /// By thread and number.
    lent: HashMap<i32, HashMap<i32, nix::Result<OwnedFd>>>,
}

impl Loans {
    /// `None` if it has yet to be borrowed.
    pub fn get(&self, thread: i32, fd: i32) -> Option<nix::Result<OwnedFd>> {
        let Ok(now) = procfs::file(thread, fd) else { return Some(Err(Errno::EBADF)) };
        match self.0.lock().unwrap().lent.get(&thread)?.get(&fd)? {
            // A signal's handler may have run since, and put another file there.
            Ok(file) => crate::held::is_same(&fstat(file).ok()?, &now)
                .then(|| file.try_clone().map_err(|_| Errno::EMFILE)),
            Err(error) => Some(Err(*error)),
        }
    }

    pub(super) fn want(&self, thread: i32, fd: i32, purpose: Option<Purpose>) {
        self.0.lock().unwrap().wanted.insert(thread, (fd, purpose));
    }

    /// A thread's call is over.
    pub fn give_back(&self, thread: i32) {
        let mut ledger = self.0.lock().unwrap();
        (_, _) = (ledger.lent.remove(&thread), ledger.wanted.remove(&thread));
    }

    /// Answers the call if it is a courier's, which can only send to the supervisor.
    pub fn let_courier_pass(&self, trap: &Trap, listener: &Listener) -> bool {
        let channel =
            (!can_copy_fds()).then(|| self.0.lock().unwrap().channels.remove(&trap.thread));
        let Some((end, number)) = channel.flatten() else { return false };
        let placed = listener.place(trap.id, end.as_fd(), number);
        listener.answer(trap.id, placed.map(|()| Answer::Continue));
        true
    }
}

/// The tracer's part.
pub struct Errands {
    loans: Loans,
    /// By the thread that lends.
    errands: HashMap<i32, Errand>,
    /// The stops of threads that may be couriers whose ids are not known yet.
    unknown: Vec<(i32, i32)>,
}

struct Errand {
    fd: i32,
    purpose: Option<Purpose>,
    /// The lender's, as it stopped.
    registers: Registers,
    mask: u64,
    courier: Option<i32>,
    stage: Stage,
}

enum Stage {
    BeforeClone,
    InClone,
    CourierStarts,
    BeforeSend,
    /// With the end of the channel at which the descriptor arrives.
    InSend(OwnedFd),
    CourierEnds,
}

impl Errands {
    pub fn new(loans: Loans) -> Self {
        Self { loans, errands: HashMap::new(), unknown: Vec::new() }
    }

    /// The stops that were kept back, and can be looked at again.
    pub fn released(&mut self) -> Vec<(i32, i32)> {
        let is_cloning = self.errands.values().any(|it| it.courier.is_none());
        if is_cloning { Vec::new() } else { std::mem::take(&mut self.unknown) }
    }

    /// Returns whether a change of a thread's state was part of an errand, and has been seen to.
    pub fn follow(&mut self, thread: i32, status: i32) -> bool {
        if can_copy_fds() {
            return false;
        }
        let (event, is_stop) = (status >> 16, libc::WIFSTOPPED(status));
        if !is_stop && !libc::WIFCONTINUED(status) || is_stop && event == libc::PTRACE_EVENT_EXEC {
            self.ended(thread);
            return false;
        }
        let mut all = self.errands.iter();
        match all.find(|it| *it.0 == thread || it.1.courier == Some(thread)).map(|it| *it.0) {
            _ if !is_stop => false,
            Some(lender) => {
                if self.advance(lender, thread, status).is_err() {
                    let _ = signal::to_process(thread, libc::SIGKILL);
                }
                true
            }
            None if event != libc::PTRACE_EVENT_STOP => false,
            None if self.begin(thread).is_some() => true,
            None if self.errands.values().any(|it| it.courier.is_none()) => {
                self.unknown.push((thread, status));
                true
            }
            None => false,
        }
    }

    fn begin(&mut self, thread: i32) -> Option<()> {
        let (fd, purpose) = self.loans.0.lock().unwrap().wanted.remove(&thread)?;
        let registers = ptrace::registers(thread).ok().filter(|it| it.orig_rax as i64 >= 0)?;
        let mask = ptrace::swap_signal_mask(thread, u64::MAX).ok()?;
        self.errands.insert(
            thread,
            Errand { fd, purpose, registers, mask, courier: None, stage: Stage::BeforeClone },
        );
        let _ = call(thread, &registers, libc::SYS_clone, [THREAD, 0, 0], Resume::ToSyscall);
        Some(())
    }

    /// Fails if the thread does anything but what it was told, which another could have rewritten.
    fn advance(&mut self, lender: i32, thread: i32, status: i32) -> nix::Result<()> {
        let errand = self.errands.get_mut(&lender).ok_or(Errno::ESRCH)?;
        let (event, signal, now) =
            (status >> 16, libc::WSTOPSIG(status), ptrace::registers(thread)?);
        let (slot, from) = (u32::from(errand.fd == 0), &errand.registers);
        let is_entering = |number: c_long, first: u64| {
            ((now.orig_rax, now.rdi) == (number as u64, first)).then_some(()).ok_or(Errno::EPERM)
        };
        let mut ledger = self.loans.0.lock().unwrap();
        let mut lend = |file: nix::Result<OwnedFd>| match errand.purpose.take() {
            Some(purpose) => _ = file.map(purpose),
            None => _ = ledger.lent.entry(lender).or_default().insert(errand.fd, file),
        };
        match &errand.stage {
            Stage::CourierStarts => {
                errand.stage = Stage::BeforeSend;
                let message = write_message(thread, from.rsp, errand.fd);
                let arguments = [slot.into(), message, libc::MSG_NOSIGNAL as u64];
                return call(thread, from, libc::SYS_sendmsg, arguments, Resume::ToSyscall);
            }
            _ if signal != SYSCALL_STOP => {
                return ptrace::resume(
                    thread,
                    Resume::ToSyscall,
                    if event == 0 { signal } else { 0 },
                );
            }
            Stage::BeforeClone => {
                is_entering(libc::SYS_clone, THREAD)?;
                errand.stage = Stage::InClone;
            }
            Stage::InClone if now.rax as i64 > 0 => {
                (errand.courier, errand.stage) = (Some(now.rax as i32), Stage::CourierStarts);
                return Ok(());
            }
            Stage::InClone => {
                if now.rax != error(ERESTARTNOINTR) {
                    lend(Err(Errno::ENOBUFS));
                }
                drop(ledger);
                self.finish(lender);
                return Ok(());
            }
            Stage::BeforeSend => {
                is_entering(libc::SYS_sendmsg, slot.into())?;
                let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
                let (near, far) =
                    socketpair(AddressFamily::Unix, SockType::SeqPacket, None, flags)?;
                ledger.channels.insert(thread, (far, slot));
                errand.stage = Stage::InSend(near);
            }
            Stage::InSend(channel) => {
                match socket::receive_files(channel.as_fd(), &mut [])
                    .ok()
                    .and_then(|mut it| it.1.pop())
                {
                    Some(file) => lend(Ok(file)),
                    // It was stopped on its way, and the lender will ask again.
                    None if now.rax == error(guard_sys::seccomp::ERESTARTSYS) => {}
                    None => lend(Err(Errno::ENOBUFS)),
                }
                ledger.channels.remove(&thread);
                errand.stage = Stage::CourierEnds;
                return call(thread, from, libc::SYS_exit, [0; 3], Resume::ToSyscall);
            }
            Stage::CourierEnds => is_entering(libc::SYS_exit, 0)?,
        }
        ptrace::resume(thread, Resume::ToSyscall, 0)
    }

    fn ended(&mut self, thread: i32) {
        self.errands.remove(&thread);
        self.unknown.retain(|it| it.0 != thread);
        self.loans.give_back(thread);
        self.loans.0.lock().unwrap().channels.remove(&thread);
        let lender = self.errands.iter().find(|it| it.1.courier == Some(thread)).map(|it| *it.0);
        lender.into_iter().for_each(|it| self.finish(it));
    }

    /// The lender stops once more, so that a call of its own that was cut short starts again.
    fn finish(&mut self, lender: i32) {
        let Some(Errand { registers, mask, .. }) = self.errands.remove(&lender) else { return };
        let _ = (ptrace::swap_signal_mask(lender, mask), ptrace::set_registers(lender, &registers));
        let _ = (ptrace::interrupt(lender), ptrace::resume(lender, Resume::Run, 0));
    }
}

/// Has a stopped thread make a call, with the instruction by which the lender made its own.
fn call(
    thread: i32,
    from: &Registers,
    number: c_long,
    arguments: [u64; 3],
    how: Resume,
) -> nix::Result<()> {
    let ([rdi, rsi, rdx], rip) = (arguments, from.rip - SYSCALL_BYTES);
    let next = Registers { rax: number as u64, orig_rax: u64::MAX, rip, rdi, rsi, rdx, ..*from };
    ptrace::set_registers(thread, &next).and_then(|()| ptrace::resume(thread, how, 0))
}

/// Puts a `msghdr` that passes one descriptor below a stack, and returns where. If that fails, so does the send.
fn write_message(thread: i32, stack: u64, fd: i32) -> u64 {
    let (header, control) =
        (size_of::<libc::msghdr>() as u64, size_of::<libc::cmsghdr>() as u64 + 4);
    let start = stack.wrapping_sub(RED_ZONE + header + control) & !7;
    let kind = libc::SOL_SOCKET as u64 | (libc::SCM_RIGHTS as u64) << 32;
    let words = [0, 0, 0, 0, start.wrapping_add(header), control, 0, control, kind, fd as u64];
    let bytes = &words.map(u64::to_ne_bytes).concat()[..(header + control) as usize];
    let place = RemoteIoVec { base: start as usize, len: bytes.len() };
    process_vm_writev(Pid::from_raw(thread), &[IoSlice::new(bytes)], &[place]).map_or(0, |_| start)
}
