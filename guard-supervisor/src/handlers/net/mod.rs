//! Calls on sockets.
//!
//! The supervisor connects a run's socket itself, through a copy of its descriptor. For IP the
//! kernel programs, where there are any, then check the address again.

pub mod accept;
pub mod bind;
mod brokered;
pub mod close;
pub mod receive;
mod route;
pub mod send;

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use guard_audit::Kind;
use guard_sys::seccomp::Answer;
use guard_sys::socket::{
    ADDRESS_BYTES, {self as sys},
};
use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_DGRAM, SOCK_STREAM};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::socket::{UnixAddr, getsockname};

use crate::call::{Call, Outcome};
use crate::sandbox::filter::When::{
    Both, Has, Not, OneOf, {self},
};

/// Any but a unix, TCP or UDP socket asked for in the usual way. Streams and datagrams are types
/// 1 and 2.
pub const UNUSUAL_SOCKET: When = Both(
    &Not(&OneOf(0, &[AF_UNIX as u32])),
    &Not(&Both(
        &Both(&OneOf(0, &[AF_INET as u32, AF_INET6 as u32]), &OneOf(2, &[0, 6, 17])),
        &Both(&Not(&Has(1, 0b1100)), &Not(&Both(&Has(1, 1), &Has(1, 2)))),
    )),
);

const IPV6_FLOWLABEL_MGR: i32 = 32;

/// The options, and the control messages, that send a packet first to another host than the one
/// that was judged.
const ROUTING: [(i32, i32); 7] = [
    (libc::SOL_IP, libc::IP_OPTIONS),
    (libc::SOL_IP, libc::IP_RETOPTS),
    (libc::SOL_IPV6, libc::IPV6_RTHDR),
    (libc::SOL_IPV6, libc::IPV6_2292RTHDR),
    (libc::SOL_IPV6, libc::IPV6_2292PKTOPTIONS),
    (libc::SOL_IPV6, libc::IPV6_NEXTHOP),
    (libc::SOL_IPV6, IPV6_FLOWLABEL_MGR),
];

pub const MAY_BE_ROUTING: When = Both(
    &OneOf(1, &[libc::SOL_IP as u32, libc::SOL_IPV6 as u32]),
    &OneOf(2, &{
        let (mut names, mut i) = ([0; ROUTING.len()], 0);
        while i < names.len() {
            names[i] = ROUTING[i].1 as u32;
            i += 1;
        }
        names
    }),
);

const ZEROCOPY: When =
    Both(&OneOf(1, &[libc::SOL_SOCKET as u32]), &OneOf(2, &[libc::SO_ZEROCOPY as u32]));
pub const MAY_BE_ROUTING_OR_ZEROCOPY: When = Not(&Both(&Not(&MAY_BE_ROUTING), &Not(&ZEROCOPY)));

/// A copy of one of the caller's sockets.
pub struct Socket {
    file: OwnedFd,
    family: i32,
    kind: i32,
}

impl Socket {
    /// The one that is a call's first argument.
    fn of(call: &Call) -> nix::Result<Self> {
        let file = call.descriptor(call.int(0))?;
        let (family, kind) = (
            sys::option(file.as_fd(), libc::SO_DOMAIN)?,
            sys::option(file.as_fd(), libc::SO_TYPE)?,
        );
        Ok(Self { file, family, kind })
    }

    fn fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    /// Lets the run reach this socket's abstract name, which the kernel may just have given it.
    fn note_own_name(&self, call: &Call) {
        let sockets = &call.supervisor.sockets;
        if self.family == AF_UNIX
            && let Ok(address) = getsockname::<UnixAddr>(self.file.as_raw_fd())
            && let Some(name) =
                address.as_abstract().filter(|name| !sockets.has_name(self.kind, name))
        {
            // If this fails, the name is merely judged like a stranger's.
            let _ = sockets.add_name(self.fd(), self.kind, name);
        }
    }

    fn blocks(&self) -> nix::Result<bool> {
        Ok(fcntl(&self.file, FcntlArg::F_GETFL)? & libc::O_NONBLOCK == 0)
    }
}

fn read_address(call: &Call, address: u64, length: i32) -> nix::Result<Vec<u8>> {
    let length = usize::try_from(length).ok().filter(|length| *length <= ADDRESS_BYTES);
    call.read(address, length.ok_or(Errno::EINVAL)?)
}

fn check_not_routing(call: &Call, level: i32, name: i32) -> nix::Result<()> {
    match ROUTING.contains(&(level, name)) {
        true => Err(call.forbid(
            Kind::Connect,
            "source route",
            "A packet must go straight to the host that was judged.",
        )),
        false => Ok(()),
    }
}

pub fn socket(call: &Call) -> Outcome {
    let (family, kind, protocol) = (call.int(0), call.int(1) & 0xf, call.int(2));
    let error = match (family, kind, protocol) {
        (AF_INET | AF_INET6, SOCK_DGRAM, libc::IPPROTO_ICMP | libc::IPPROTO_ICMPV6)
        | (AF_NETLINK, _, libc::NETLINK_ROUTE | libc::NETLINK_SOCK_DIAG) => {
            return Ok(Answer::Continue);
        }
        // Programs try these as a matter of course, and do without.
        (AF_INET | AF_INET6, SOCK_STREAM, libc::IPPROTO_MPTCP)
        | (AF_NETLINK, _, libc::NETLINK_AUDIT) => {
            return Err(Errno::EPROTONOSUPPORT);
        }
        (AF_INET | AF_INET6, libc::SOCK_RAW, _) => return Err(Errno::EPERM),
        (AF_INET | AF_INET6 | AF_NETLINK, ..) => Errno::EPROTONOSUPPORT,
        _ => Errno::EAFNOSUPPORT,
    };
    let target = format!("socket family {family}, type {kind}, protocol {protocol}");
    call.forbid(Kind::Connect, target, "Where this kind of socket leads cannot be judged.");
    Err(error)
}

pub fn setsockopt(call: &Call) -> Outcome {
    if ZEROCOPY.holds(&call.trap.arguments) && close::must_watch(call) {
        return Err(Errno::EOPNOTSUPP);
    }
    // As an option, unlike a control message, `IP_RETOPTS` only asks to be told of routes.
    if call.int(4) != 0 && (call.int(1), call.int(2)) != (libc::SOL_IP, libc::IP_RETOPTS) {
        check_not_routing(call, call.int(1), call.int(2))?;
    }
    Ok(Answer::Continue)
}

pub fn connect(call: &Call) -> Outcome {
    let socket = Socket::of(call)?;
    let route = route::judge(
        call,
        &socket,
        read_address(call, call.word(1), call.int(2))?,
        route::Purpose::Connect,
    )?;
    if route.is_connected {
        return Ok(Answer::Value(0));
    }
    let connect = || sys::connect(socket.fd(), &route.address);
    let may_wait = socket.kind != SOCK_DGRAM && socket.family != AF_NETLINK && socket.blocks()?;
    let outcome = if may_wait { call.wait_for(connect) } else { connect() };
    if let (Err(Errno::ECONNREFUSED), Some(watched)) = (outcome, call.connecting.take()) {
        call.supervisor.sockets.unwatch(&watched);
    }
    outcome?;
    socket.note_own_name(call);
    Ok(Answer::Value(0))
}
