//! Sending a message, which may name its own destination.
//!
//! The destination is in memory that the run can rewrite, so the supervisor sends a copy itself.

use std::os::fd::{AsRawFd, OwnedFd};

use guard_sys::seccomp::Answer;
use guard_sys::signal;
use guard_sys::socket::{
    ADDRESS_BYTES, {self as sys},
};
use libc::{MSG_DONTWAIT, MSG_FASTOPEN, MSG_NOSIGNAL, SOCK_SEQPACKET, SOCK_STREAM};
use nix::errno::Errno;

use super::route::{
    Purpose, Route, {self},
};
use super::{Socket, check_not_routing, read_address};
use crate::call::{Call, Outcome};

/// How much of a stream is copied at a time.
const CHUNK_BYTES: usize = 256 << 10;
const MAX_DATAGRAM_BYTES: usize = 8 << 20;
const MAX_CONTROL_BYTES: u64 = 128 << 10;
const MAX_PIECES: u64 = libc::UIO_MAXIOV as u64;
const MAX_FILES: usize = 253;
const CONTROL_HEADER_BYTES: usize = size_of::<libc::cmsghdr>();

#[derive(Default)]
struct Message {
    address: Vec<u8>,
    /// Where the data is in the caller's memory, and how long.
    pieces: Vec<(u64, usize)>,
    control: Vec<u8>,
    /// Our copies of the descriptors that `control` passes.
    files: Vec<OwnedFd>,
}

pub fn sendto(call: &Call) -> Outcome {
    sending(call, call.int(3), |sender| {
        let address = read_address(call, call.word(4), call.int(5))?;
        let pieces = vec![(call.word(1), call.word(2).min(i32::MAX as u64) as usize)];
        sender.send(Message { address, pieces, ..Message::default() })
    })
}

pub fn sendmsg(call: &Call) -> Outcome {
    sending(call, call.int(2), |sender| sender.send(Message::read(call, call.word(1))?))
}

pub fn sendmmsg(call: &Call) -> Outcome {
    sending(call, call.int(3), |sender| {
        let count = u64::from(call.int(2) as u32).min(MAX_PIECES);
        for done in 0..count {
            let header = call.word(1).wrapping_add(done * size_of::<libc::mmsghdr>() as u64);
            let is_whole = Message::read(call, header).and_then(|message| {
                let (wanted, sent) = (message.length(), sender.send(message)?);
                call.write(
                    header + size_of::<libc::msghdr>() as u64,
                    &(sent as u32).to_ne_bytes(),
                )?;
                Ok(sent == wanted)
            });
            match is_whole {
                Ok(true) => {}
                Ok(false) => return Ok(done as usize + 1),
                Err(error) => return if done == 0 { Err(error) } else { Ok(done as usize) },
            }
        }
        Ok(count as usize)
    })
}

fn sending(call: &Call, flags: i32, send: impl FnOnce(&Sender) -> nix::Result<usize>) -> Outcome {
    // Asked first, or another thread could swap the socket after it is copied, and then end.
    let is_alone = call.caller.is_alone(call.supervisor);
    let sender = Sender { call, socket: Socket::of(call)?, flags };
    if is_alone && !sender.heeds_address() {
        return Ok(Answer::Continue);
    }
    if flags & libc::MSG_ZEROCOPY != 0 {
        return Err(Errno::ENOBUFS);
    }
    let sent = send(&sender)?;
    // An accepted stream reports the name of its listener, which may be a stranger's.
    if sender.socket.kind == libc::SOCK_DGRAM {
        sender.socket.note_own_name(call);
    }
    Ok(Answer::Value(sent as i64))
}

struct Sender<'a> {
    call: &'a Call<'a>,
    socket: Socket,
    flags: i32,
}

impl Sender<'_> {
    /// Whether an address could send the data anywhere but to the peer that was judged already.
    fn heeds_address(&self) -> bool {
        match (self.socket.family, self.socket.kind) {
            (libc::AF_NETLINK, _) | (libc::AF_UNIX, SOCK_STREAM | SOCK_SEQPACKET) => false,
            (libc::AF_INET | libc::AF_INET6, SOCK_STREAM) => self.flags & MSG_FASTOPEN != 0,
            _ => true,
        }
    }

    fn send(&self, mut message: Message) -> nix::Result<usize> {
        let total = message.length();
        let is_stream = self.socket.kind == SOCK_STREAM;
        if !is_stream && total > MAX_DATAGRAM_BYTES {
            return Err(Errno::EMSGSIZE);
        }
        // Before it is judged: the run has a label before it has anything that the label protects.
        let mut datagram = (!is_stream).then(|| message.gather(self.call, 0, total));
        let mut route = Route::to(std::mem::take(&mut message.address));
        if self.heeds_address() && !route.address.is_empty() {
            route = route::judge(self.call, &self.socket, route.address, Purpose::Send)?;
        }
        let blocks = self.flags & MSG_DONTWAIT == 0 && self.socket.blocks()?;
        let (mut sent, mut flags) = (0, self.flags | MSG_NOSIGNAL);
        loop {
            let length = if is_stream { (total - sent).min(CHUNK_BYTES) } else { total };
            let data = datagram.take().unwrap_or_else(|| message.gather(self.call, sent, length));
            let result = data.and_then(|data| {
                let send = |flags| {
                    sys::send(self.socket.fd(), &route.address, &data, &message.control, flags)
                };
                match if blocks && flags & MSG_FASTOPEN != 0 {
                    Err(Errno::EAGAIN)
                } else {
                    send(flags | MSG_DONTWAIT)
                } {
                    Err(Errno::EAGAIN) if blocks => self.call.wait_for(|| send(flags)),
                    result => result,
                }
            });
            match result {
                Ok(more) if sent + more < total && is_stream && (blocks || more == length) => {
                    sent += more
                }
                Ok(more) => return Ok(sent + more),
                Err(_) if sent > 0 => return Ok(sent),
                Err(Errno::EPIPE) if is_stream && self.flags & MSG_NOSIGNAL == 0 => {
                    signal::to_thread(
                        self.call.caller.pid(),
                        self.call.caller.thread,
                        libc::SIGPIPE,
                    )?;
                    return Err(Errno::EPIPE);
                }
                Err(error) => return Err(error),
            }
            // These go with the first bytes only.
            (route, flags) = (Route::default(), flags & !MSG_FASTOPEN);
            message.control.clear();
        }
    }
}

impl Message {
    /// Copies a `msghdr`, and all that it points to but the data.
    fn read(call: &Call, header: u64) -> nix::Result<Self> {
        let [name, name_length, pieces, piece_count, control, control_length] =
            call.read_words(header)?;
        if control_length > MAX_CONTROL_BYTES {
            return Err(Errno::ENOBUFS);
        }
        let name_length =
            if name == 0 { 0 } else { (name_length as i32).min(ADDRESS_BYTES as i32) };
        let mut message = Self {
            address: read_address(call, name, name_length)?,
            pieces: call.pieces(pieces, piece_count)?,
            control: call.read(control, control_length as usize)?,
            files: Vec::new(),
        };
        message.translate_control(call).map(|()| message)
    }

    /// Replaces the numbers that mean something only in the caller. Left as they are, they would
    /// pass the supervisor's own descriptors, so this must cut the list exactly as the kernel does.
    fn translate_control(&mut self, call: &Call) -> nix::Result<()> {
        let mut rest = &mut self.control[..];
        while let Some(header) = rest.first_chunk::<CONTROL_HEADER_BYTES>() {
            let [low, high, level, name] =
                [0, 1, 2, 3].map(|i| i32::from_ne_bytes(header.as_chunks().0[i]));
            let length = low as u32 as usize;
            if high != 0 || !(CONTROL_HEADER_BYTES..=rest.len()).contains(&length) {
                return Err(Errno::EINVAL);
            }
            let (this, next) = rest.split_at_mut(length.next_multiple_of(8).min(rest.len()));
            let numbers = this[CONTROL_HEADER_BYTES..length].as_chunks_mut().0;
            match (level, name, numbers) {
                (libc::SOL_SOCKET, libc::SCM_RIGHTS, numbers)
                    if self.files.len() + numbers.len() > MAX_FILES =>
                {
                    return Err(Errno::EINVAL);
                }
                (libc::SOL_SOCKET, libc::SCM_RIGHTS, numbers) => {
                    for number in numbers {
                        let file = call.descriptor(i32::from_ne_bytes(*number))?;
                        *number = file.as_raw_fd().to_ne_bytes();
                        self.files.push(file);
                    }
                }
                (libc::SOL_SOCKET, libc::SCM_CREDENTIALS, [pid, ..])
                    if *pid == call.caller.pid().to_ne_bytes() =>
                {
                    *pid = std::process::id().to_ne_bytes();
                }
                _ => check_not_routing(call, level, name)?,
            }
            rest = next;
        }
        Ok(())
    }

    fn length(&self) -> usize {
        self.pieces.iter().map(|piece| piece.1).sum::<usize>().min(i32::MAX as usize)
    }

    /// Copies `length` bytes of the data, from `skip` on.
    fn gather(&self, call: &Call, mut skip: usize, length: usize) -> nix::Result<Vec<u8>> {
        let mut data = vec![0; length];
        let mut unfilled = &mut data[..];
        for (start, size) in &self.pieces {
            let skipped = skip.min(*size);
            skip -= skipped;
            let part =
                unfilled.split_off_mut(..(size - skipped).min(unfilled.len())).unwrap_or_default();
            if !part.is_empty() {
                call.read_into(start.wrapping_add(skipped as u64), part)?;
            }
        }
        Ok(data)
    }
}
