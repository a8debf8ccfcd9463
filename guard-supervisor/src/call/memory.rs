//! Copies a call's arguments out of the caller's memory.
//!
//! The supervisor's Landlock domain lets it reach no memory but the run's, so a thread id that
//! has passed to another process cannot lead outside.

use std::io::{IoSlice, IoSliceMut};
use std::os::fd::OwnedFd;

use guard_audit::Kind;
use guard_sys::process::can_copy_fds;
use guard_sys::seccomp::Answer;
use nix::errno::Errno;
use nix::fcntl::openat;
use nix::sys::stat::Mode;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use super::{Call, Outcome};
use crate::held::HOLD;
use crate::state::Supervisor;

const PAGE: u64 = 4096;
const PATH_MAX: usize = libc::PATH_MAX as usize;
/// The kernel's limits on one argument, and on all.
const MAX_ARGUMENT_BYTES: usize = 32 * PAGE as usize;
const MAX_ARGV_BYTES: usize = 6 << 20;

impl Call<'_> {
    /// Fills a buffer, or fails with `EFAULT`.
    pub fn read_into(&self, address: u64, buffer: &mut [u8]) -> nix::Result<()> {
        let from = [RemoteIoVec { base: address as usize, len: buffer.len() }];
        match process_vm_readv(
            Pid::from_raw(self.trap.thread),
            &mut [IoSliceMut::new(buffer)],
            &from,
        ) {
            Ok(length) if length == from[0].len => Ok(()),
            Err(Errno::EPERM) => Err(self.hidden()),
            _ => Err(Errno::EFAULT),
        }
    }

    /// `length` bytes. The caller has put a bound on that.
    pub fn read(&self, address: u64, length: usize) -> nix::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read_into(address, &mut bytes).map(|()| bytes)
    }

    /// A structure of `N` 64-bit fields.
    pub fn read_words<const N: usize>(&self, address: u64) -> nix::Result<[u64; N]> {
        let mut words = [[0; 8]; N];
        self.read_into(address, words.as_flattened_mut()).map(|()| words.map(u64::from_ne_bytes))
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> nix::Result<()> {
        let to = [RemoteIoVec { base: address as usize, len: bytes.len() }];
        process_vm_writev(Pid::from_raw(self.trap.thread), &[IoSlice::new(bytes)], &to).map(drop)
    }

    /// The path that an argument points to.
    pub fn path(&self, index: usize) -> nix::Result<Vec<u8>> {
        let mut start = [0; 256];
        let start = &mut start[..(PAGE - self.word(index) % PAGE).min(256) as usize];
        self.read_into(self.word(index), start)?;
        match start.iter().position(|byte| *byte == 0) {
            Some(end) => Ok(start[..end].to_vec()),
            None => Pages::new(self).string(self.word(index), PATH_MAX)?.ok_or(Errno::ENAMETOOLONG),
        }
    }

    /// The list of strings that an argument points to.
    pub fn argv(&self, index: usize) -> nix::Result<Vec<Vec<u8>>> {
        let (mut pointers, mut strings) = (Pages::new(self), Pages::new(self));
        let (mut argv, mut bytes, mut address) = (Vec::new(), 0, self.word(index));
        while address != 0 {
            let mut pointer = [0; 8];
            for byte in &mut pointer {
                *byte = pointers.from(address)?[0];
                address += 1;
            }
            if pointer == [0; 8] {
                break;
            }
            let argument = strings.string(u64::from_ne_bytes(pointer), MAX_ARGUMENT_BYTES)?;
            let argument = argument.ok_or(Errno::E2BIG)?;
            bytes += argument.len() + 1 + pointer.len();
            if bytes > MAX_ARGV_BYTES {
                return Err(Errno::E2BIG);
            }
            argv.push(argument);
        }
        Ok(argv)
    }

    /// Stores a socket address as the kernel does: as much as there is room for, and its whole length.
    pub fn write_address(&self, place: u64, room_at: u64, address: &[u8]) -> nix::Result<()> {
        if place == 0 {
            return Ok(());
        }
        let mut room = [0; 4];
        self.read_into(room_at, &mut room)?;
        let room = usize::try_from(i32::from_ne_bytes(room)).map_err(|_| Errno::EINVAL)?;
        self.write(place, &address[..room.min(address.len())])?;
        self.write(room_at, &(address.len() as u32).to_ne_bytes())
    }

    /// The places and lengths in a list of `iovec`.
    pub fn pieces(&self, list: u64, count: u64) -> nix::Result<Vec<(u64, usize)>> {
        if count > libc::UIO_MAXIOV as u64 {
            return Err(Errno::EMSGSIZE);
        }
        let bytes = self.read(list, count as usize * size_of::<libc::iovec>())?;
        let piece = |[start, length]: &[[u8; 8]; 2]| {
            let length = usize::try_from(i64::from_ne_bytes(*length)).map_err(|_| Errno::EINVAL)?;
            Ok((u64::from_ne_bytes(*start), length.min(i32::MAX as usize)))
        };
        bytes.as_chunks().0.as_chunks().0.iter().map(piece).collect()
    }

    /// A copy of one of the caller's descriptors. Ask before the call has had any effect, as it may
    /// have to be made again.
    pub fn descriptor(&self, fd: i32) -> nix::Result<OwnedFd> {
        if !can_copy_fds() {
            return self.supervisor.tracer.loans.get(self.trap.thread, fd).unwrap_or_else(|| {
                self.lacking.set(Some(fd));
                Err(Errno::EAGAIN)
            });
        }
        self.caller
            .descriptor(fd)
            .map_err(|error| if error == Errno::EPERM { self.hidden() } else { error })
    }

    /// The file that such a descriptor leads to, which may be held only as by `O_PATH`.
    pub fn file_of(&self, fd: i32) -> nix::Result<OwnedFd> {
        if can_copy_fds() {
            return self.descriptor(fd);
        }
        let link = format!("{}/fd/{fd}", self.trap.thread);
        openat(&self.supervisor.own.proc, &*link, HOLD, Mode::empty()).map_err(
            |error| match error {
                Errno::ENOENT => Errno::EBADF,
                error => error,
            },
        )
    }

    /// Has a call that lacked a descriptor made again, once that has been borrowed. Any other is
    /// a chance to borrow the caller's standard error, for what it has yet to be told.
    pub(super) fn settle_loans(&self, outcome: Outcome) -> Outcome {
        if can_copy_fds() {
            return outcome;
        }
        let (Supervisor { tracer, run, .. }, thread) = (self.supervisor, self.trap.thread);
        let Some(fd) = self.lacking.take().filter(|_| outcome.is_err()) else {
            tracer.loans.give_back(thread);
            if !matches!(outcome, Ok(Answer::Continue))
                && let Some(write) = run.explanations().undelivered(|| self.caller.pid() as u32)
            {
                tracer.borrow(thread, libc::STDERR_FILENO, Some(Box::new(write)));
            }
            return outcome;
        };
        if tracer.borrow(thread, fd, None) {
            return Ok(Answer::Repeat);
        }
        let reason = "In this container, a process under a debugger cannot use sockets.";
        Err(self.forbid(Kind::Syscall, self.name, reason))
    }

    fn hidden(&self) -> Errno {
        let reason = "The process hides its memory, as one does whose program is not readable.";
        self.forbid(Kind::Syscall, self.name, reason)
    }
}

/// Reads by whole pages, and keeps the last.
struct Pages<'a> {
    call: &'a Call<'a>,
    start: Option<u64>,
    page: [u8; PAGE as usize],
}

impl<'a> Pages<'a> {
    fn new(call: &'a Call<'a>) -> Self {
        Self { call, start: None, page: [0; PAGE as usize] }
    }

    /// The bytes from an address to the end of its page.
    fn from(&mut self, address: u64) -> nix::Result<&[u8]> {
        let start = address - address % PAGE;
        if self.start.replace(start) != Some(start) {
            self.call.read_into(start, &mut self.page)?;
        }
        Ok(&self.page[(address - start) as usize..])
    }

    /// A string, unless it takes more than `limit` bytes with its ending zero.
    fn string(&mut self, address: u64, limit: usize) -> nix::Result<Option<Vec<u8>>> {
        let mut string = Vec::new();
        while string.len() < limit {
            let bytes = self.from(address + string.len() as u64)?;
            let end = bytes.iter().position(|byte| *byte == 0);
            string.extend(&bytes[..end.unwrap_or(bytes.len())]);
            if end.is_some() {
                break;
            }
        }
        Ok((string.len() < limit).then_some(string))
    }
}
