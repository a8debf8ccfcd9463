//! Accepting a connection in a standalone run with labels. Only a rule on those can refuse one.

use std::os::fd::AsFd;

use guard_sys::seccomp::Answer;
use guard_sys::socket as sys;

use super::{Socket, close, route};
use crate::call::{Call, Outcome};
use crate::state::sockets::Peer;

pub fn accept(call: &Call, flags: i32) -> Outcome {
    let listening = Socket::of(call)?;
    call.caller.check_room()?;
    loop {
        let (file, from) = call.wait_for(|| sys::accept(listening.fd(), flags))?;
        let peer = route::from_bytes(&from).map(Peer::Address);
        if peer.is_none_or(|it| close::watch(call, file.as_fd(), it, call.program_facts()).is_ok())
        {
            call.write_address(call.word(1), call.word(2), &from)?;
            return Ok(Answer::File { file, close_on_exec: flags & libc::SOCK_CLOEXEC != 0 });
        }
    }
}
