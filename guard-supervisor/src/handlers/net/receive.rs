//! Shows a standalone run the address that it asked for, where its socket really leads to the broker.
//! Resolvers drop an answer that seems to come from anywhere else.
//!
//! Nothing is judged here, so whatever is about another socket simply goes ahead.

use std::mem::offset_of;

use guard_run::containment::Voucher;
use guard_sys::procfs;
use guard_sys::seccomp::Answer;
use guard_sys::socket::{self as sys, Received};
use libc::{MSG_DONTWAIT, MSG_WAITFORONE, mmsghdr, msghdr};
use nix::errno::Errno;

use super::Socket;
use super::route::{from_bytes, real_peer, socket_address};
use crate::call::{Call, Outcome};

/// More than any datagram has of data, or of control messages.
const MAX_BYTES: usize = 1 << 16;

/// A socket that leads to the broker.
struct Detour<'a> {
    call: &'a Call<'a>,
    socket: Socket,
    voucher: Voucher,
}

pub fn getpeername(call: &Call) -> Outcome {
    let Some(Detour { socket, voucher, .. }) = Detour::of(call)? else {
        return Ok(Answer::Continue);
    };
    let is_connected = real_peer(socket.fd()) == Some(voucher.endpoint);
    let Some(shown) = voucher.shown.filter(|_| is_connected) else { return Ok(Answer::Continue) };
    call.write_address(call.word(1), call.word(2), &socket_address(shown, socket.family))?;
    Ok(Answer::Value(0))
}

pub fn recvfrom(call: &Call) -> Outcome {
    receiving(call, |detour| {
        let got = detour.receive(&[(call.word(1), call.word(2) as usize)], 0, call.int(3))?;
        call.write_address(call.word(4), call.word(5), &got.from).map(|()| got.length)
    })
}

pub fn recvmsg(call: &Call) -> Outcome {
    receiving(call, |detour| detour.receive_message(call.word(1), call.int(2)))
}

pub fn recvmmsg(call: &Call) -> Outcome {
    receiving(call, |detour| {
        let (count, flags) = ((call.int(2) as u32).min(libc::UIO_MAXIOV as u32), call.int(3));
        let waits_for_all = flags & MSG_WAITFORONE == 0 && call.word(4) == 0;
        for done in 0..count as usize {
            let header = call.word(1).wrapping_add((done * size_of::<mmsghdr>()) as u64);
            let haste = if done == 0 || waits_for_all { 0 } else { MSG_DONTWAIT };
            match detour.receive_message(header, flags & !MSG_WAITFORONE | haste) {
                Ok(length) => call.write(
                    header + offset_of!(mmsghdr, msg_len) as u64,
                    &(length as u32).to_ne_bytes(),
                )?,
                Err(error) => return if done == 0 { Err(error) } else { Ok(done) },
            }
        }
        Ok(count as usize)
    })
}

/// Only a datagram says where it is from.
fn receiving(call: &Call, receive: impl FnOnce(&Detour) -> nix::Result<usize>) -> Outcome {
    match Detour::of(call)?.filter(|it| it.socket.kind == libc::SOCK_DGRAM) {
        Some(detour) => Ok(Answer::Value(receive(&detour)? as i64)),
        None => Ok(Answer::Continue),
    }
}

impl<'a> Detour<'a> {
    /// The call's first argument, if it is one.
    fn of(call: &'a Call<'a>) -> nix::Result<Option<Self>> {
        let file = procfs::file(call.trap.thread, call.int(0)).ok();
        let unaided = call.supervisor.run.containment().unaided();
        let Some(voucher) = unaided.zip(file).and_then(|(it, file)| it.detour(file.st_ino)) else {
            return Ok(None);
        };
        let socket = Socket::of(call)?;
        let is_ip = [libc::AF_INET, libc::AF_INET6].contains(&socket.family);
        Ok(is_ip.then_some(Self { call, socket, voucher }))
    }

    fn receive_message(&self, header: u64, flags: i32) -> nix::Result<usize> {
        let (call, field) = (self.call, |offset: usize| header + offset as u64);
        let [name, _, pieces, count, control, room] = call.read_words(header)?;
        let room = if control == 0 { 0 } else { room as usize };
        let got = self.receive(&call.pieces(pieces, count)?, room, flags)?;
        call.write_address(name, field(offset_of!(msghdr, msg_namelen)), &got.from)?;
        call.write(control, &got.control)?;
        call.write(field(offset_of!(msghdr, msg_controllen)), &got.control.len().to_ne_bytes())?;
        call.write(field(offset_of!(msghdr, msg_flags)), &got.flags.to_ne_bytes())?;
        Ok(got.length)
    }

    /// Takes one datagram, and puts its data in the caller's memory.
    fn receive(
        &self,
        pieces: &[(u64, usize)],
        control: usize,
        flags: i32,
    ) -> nix::Result<Received> {
        let Self { call, socket, voucher } = self;
        let mut data = vec![0; pieces.iter().map(|it| it.1).sum::<usize>().min(MAX_BYTES)];
        let mut take = |flags| sys::receive(socket.fd(), &mut data, control.min(MAX_BYTES), flags);
        let mut got = match take(flags | MSG_DONTWAIT) {
            Err(Errno::EAGAIN) if flags & MSG_DONTWAIT == 0 && socket.blocks()? => {
                call.wait_for(|| take(flags))
            }
            got => got,
        }?;
        let mut rest = &data[..got.length.min(data.len())];
        for (start, size) in pieces {
            call.write(*start, rest.split_off(..rest.len().min(*size)).unwrap_or_default())?;
        }
        if let Some(shown) =
            voucher.shown.filter(|_| from_bytes(&got.from) == Some(voucher.endpoint))
        {
            got.from = socket_address(shown, socket.family);
        }
        Ok(got)
    }
}
