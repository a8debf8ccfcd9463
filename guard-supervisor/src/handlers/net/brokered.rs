//! Leads a run's socket to the broker, and announces what each socket is about to do.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd};

use guard_common::reads::fact;
use guard_net::{Client, Target};
use guard_policy::Request;
use guard_run::containment::Voucher;
use guard_sys::socket as sys;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{SockaddrIn, SockaddrIn6, SockaddrStorage, bind, getsockname};

use super::Socket;
use super::route::{Purpose, Route, socket_address};
use crate::call::Call;

/// How long a socket that does not block is kept waiting, so that a near failure is a failed
/// connect. One that comes later resets the connection.
const GRACE_MILLISECONDS: u8 = 2;

fn errno(error: io::Error) -> Errno {
    Errno::try_from(error).unwrap_or(Errno::EIO)
}

/// Tells the check behind the supervisor what it cannot know.
pub fn announce(call: &Call, socket: &Socket, voucher: Option<Voucher>) -> nix::Result<()> {
    call.supervisor.run.containment().announce(socket.fd(), call.program_facts(), voucher)
}

/// The labels that the run lacks, any one of which would forbid a request.
pub fn closers(call: &Call, request: &Request) -> u64 {
    let (policy, facts) = (call.supervisor.run.policy(), call.facts());
    let labels = (0..policy.all_labels().len())
        .map(|index| 1 << (fact::LABELS.trailing_zeros() as usize + index));
    let now = policy.decide(request, facts).action;
    labels
        .filter(|label| {
            Some(policy.decide(request, facts | label).action)
                .is_some_and(|it| it > now && !it.permits())
        })
        .sum()
}

/// Connects a stream to the broker at once. For a datagram socket it gives the route.
pub fn lead(
    call: &Call,
    socket: &Socket,
    asked: SocketAddr,
    target: Target,
    purpose: Purpose,
) -> nix::Result<Route> {
    let (broker, is_v6) = (&call.supervisor.broker, asked.is_ipv6());
    let program = call.caller.program(&call.supervisor.run).clone();
    let client = Client { process: call.caller.process().clone(), program };
    let closers = match &target {
        Target::Host { name, port, address } => {
            closers(call, &Request::Host { name, port: *port, address: *address })
        }
        Target::Dns | Target::Proxy { .. } => 0,
    };
    let route_to = |broker: SocketAddr| {
        announce(call, socket, Some(Voucher { endpoint: broker, shown: Some(asked), closers }))?;
        Ok(socket_address(broker, socket.family))
    };
    if socket.kind != libc::SOCK_STREAM {
        if sys::option(socket.fd(), libc::SO_PROTOCOL)? != libc::IPPROTO_UDP {
            return Err(Errno::EHOSTUNREACH);
        }
        let hub =
            broker.expect_datagrams(own_port(socket)?, target, client, is_v6).map_err(errno)?;
        return Ok(Route::to(route_to(hub)?));
    } else if purpose == Purpose::Send {
        // As where TCP Fast Open is switched off. Programs then connect in the usual way.
        return Err(Errno::EOPNOTSUPP);
    } else if super::route::real_peer(socket.fd()).is_some() {
        // A program may connect again to learn how its first attempt ended.
        return Ok(Route::to(socket_address(asked, socket.family)));
    }

    let (dialled, near) = broker.dial(target, client, is_v6).map_err(errno)?;
    let wait = |time: PollTimeout| {
        poll(&mut [PollFd::new(dialled.ready.as_fd(), PollFlags::POLLIN)], time)
    };
    if wait(GRACE_MILLISECONDS.into())? == 0 && socket.blocks()? {
        call.wait_for(|| wait(PollTimeout::NONE))?;
    }
    dialled.outcome.get().copied().unwrap_or(Ok(()))?;
    let mut connected = Ok(());
    let stream = broker.admit(is_v6, |listener| {
        sys::connect_at_once(socket.fd());
        connected = route_to(listener).and_then(|address| sys::connect(socket.fd(), &address));
        connected.or_else(|error| if error == Errno::EINPROGRESS { Ok(()) } else { Err(error) })?;
        Ok(local_address(socket)?)
    });
    let _ = near.send(stream.map_err(errno)?);
    connected.map(|()| Route::connected())
}

pub fn local_address(socket: &Socket) -> nix::Result<SocketAddr> {
    super::route::from_storage(&getsockname::<SockaddrStorage>(socket.file.as_raw_fd())?)
        .ok_or(Errno::EINVAL)
}

/// The port that a datagram socket sends from. It is given one if it has none.
fn own_port(socket: &Socket) -> nix::Result<u16> {
    let (local, fd) = (local_address(socket)?, socket.file.as_raw_fd());
    match local {
        _ if local.port() != 0 => return Ok(local.port()),
        SocketAddr::V4(_) if socket.family == libc::AF_INET => {
            bind(fd, &SockaddrIn::from(std::net::SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0)))?
        }
        _ => bind(fd, &SockaddrIn6::from(std::net::SocketAddrV6::new(0.into(), 0, 0, 0)))?,
    }
    Ok(local_address(socket)?.port())
}
