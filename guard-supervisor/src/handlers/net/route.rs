//! Judges a socket address, and gives the one to use in its place.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::{BorrowedFd, OwnedFd};

use guard_audit::Kind;
use guard_common::address::Address;
use guard_net::Target;
use guard_policy::{Access, Request};
use guard_run::Note;
use guard_run::containment::Voucher;
use guard_sys::socket as sys;
use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, AF_UNSPEC};
use nix::errno::Errno;
use nix::sys::socket::SockaddrStorage;

use super::{Socket, brokered, close};
use crate::call::Call;
use crate::handlers::files::resolve::object_at;
use crate::held::{Object, through_proc};
use crate::state::sockets::Peer;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Connect,
    Send,
}

/// An address that leads only to what was judged.
#[derive(Default)]
pub struct Route {
    pub address: Vec<u8>,
    /// The socket file that the address names.
    _held: Option<OwnedFd>,
    /// Whether the socket has been connected already, to the broker.
    pub is_connected: bool,
}

impl Route {
    pub fn to(address: Vec<u8>) -> Self {
        Self { address, ..Self::default() }
    }

    pub fn connected() -> Self {
        Self { is_connected: true, ..Self::default() }
    }
}

/// The sockets through which names are looked up without DNS. Programs fall back on that.
const RESOLVERS: [&[u8]; 4] = [
    b"/nscd/socket",
    b"/io.systemd.Resolve",
    b"/io.systemd.Resolve.Monitor",
    b"/avahi-daemon/socket",
];

/// What a unix socket address names.
pub enum UnixName<'a> {
    Path(&'a [u8]),
    Abstract(&'a [u8]),
    /// Nothing, or the address is not valid.
    None,
}

impl<'a> UnixName<'a> {
    pub fn of(address: &'a [u8]) -> Self {
        let is_valid =
            family(address) == Some(AF_UNIX) && address.len() <= size_of::<libc::sockaddr_un>();
        match address.get(2..).filter(|_| is_valid) {
            None | Some([]) => Self::None,
            Some([0, name @ ..]) => Self::Abstract(name),
            Some(path) => Self::Path(path.split(|byte| *byte == 0).next().unwrap_or_default()),
        }
    }
}

pub fn unix_address(path: &[u8]) -> Vec<u8> {
    [&(AF_UNIX as u16).to_ne_bytes(), path].concat()
}

fn family(address: &[u8]) -> Option<i32> {
    Some(u16::from_ne_bytes(*address.first_chunk()?).into())
}

pub fn judge(
    call: &Call,
    socket: &Socket,
    address: Vec<u8>,
    purpose: Purpose,
) -> nix::Result<Route> {
    // A label that this address sets would wait for the call's earlier message.
    call.connecting.take();
    let as_given = |address| Ok(Route::to(address));
    match (socket.family, family(&address).ok_or(Errno::EINVAL)?) {
        // This dissolves a connection.
        (_, AF_UNSPEC) if purpose == Purpose::Connect => as_given(address),
        // Without privilege, the allowed protocols reach only the kernel.
        (AF_NETLINK, _) => as_given(address),
        (AF_UNIX, _) => match UnixName::of(&address) {
            UnixName::Path(path) => to_path(call, socket, purpose, path),
            UnixName::Abstract(name) => {
                check_abstract(call, socket, purpose, name).and_then(|()| as_given(address.clone()))
            }
            UnixName::None => Err(Errno::EINVAL),
        },
        // UDP takes an address of no family as IPv4 on such a socket, and as none on the other.
        (AF_INET | AF_INET6, AF_INET) | (AF_INET, AF_UNSPEC) => {
            to_ip::<4>(call, socket, purpose, address, 4, 16)
        }
        (AF_INET6, AF_UNSPEC) => Ok(Route::default()),
        (AF_INET6, AF_INET6) => to_ip::<16>(call, socket, purpose, address, 8, 24),
        (AF_INET | AF_INET6, _) if address.len() < 16 => Err(Errno::EINVAL),
        (AF_INET | AF_INET6, _) => Err(Errno::EAFNOSUPPORT),
        (other, _) => {
            let reason = "Where this kind of socket leads cannot be judged.";
            Err(call.forbid(Kind::Connect, format!("socket family {other}"), reason))
        }
    }
}

/// The host is the `N` bytes from `start`, in a structure of at least `size`.
fn to_ip<const N: usize>(
    call: &Call,
    socket: &Socket,
    purpose: Purpose,
    mut address: Vec<u8>,
    start: usize,
    size: usize,
) -> nix::Result<Route>
where
    IpAddr: From<[u8; N]>,
{
    let whole = address.get_mut(..size).ok_or(Errno::EINVAL)?;
    let port = u16::from_be_bytes([whole[2], whole[3]]);
    let bytes: &mut [u8; N] = whole[start..].first_chunk_mut().ok_or(Errno::EINVAL)?;
    let host: IpAddr = Address::from(IpAddr::from(*bytes)).into();
    // An unspecified address is judged as loopback, so it is made to mean nothing else.
    let mapped = match host {
        IpAddr::V4(v4) => v4.to_ipv6_mapped(),
        IpAddr::V6(v6) => v6,
    };
    bytes.copy_from_slice(&mapped.octets()[16 - N..]);
    let destination = SocketAddr::new(host, port);
    if socket.kind == libc::SOCK_STREAM
        && let Some(verdict) = guard_run::trial::console_refusal(destination)
    {
        call.obey(Note::new(Kind::Connect, verdict, destination.to_string()))?;
    }
    let broker = &call.supervisor.broker;
    let target = broker.target(destination, call.facts());
    let is_counted =
        socket.kind == libc::SOCK_STREAM && target != Some(Target::Dns) && !call.was_approved();
    if is_counted && let Some(verdict) = call.supervisor.run.meter().count_connection() {
        call.obey(Note::new(Kind::Connect, verdict, destination.to_string()))?;
    }
    if let Some(target) = target {
        return brokered::lead(call, socket, destination, target, purpose);
    } else if broker.listens_at(destination, socket.kind == libc::SOCK_STREAM) {
        return Err(Errno::ECONNREFUSED);
    }
    let facts = call.facts();
    check(call, &Request::Address(destination), destination.to_string().into())?;
    if close::must_watch(call) {
        watch(call, socket, purpose, Peer::Address(destination), facts)?;
    }
    // The kernel's rules refuse what asks.
    let closers = || brokered::closers(call, &Request::Address(destination));
    let voucher = || Voucher { endpoint: destination, shown: None, closers: closers() };
    brokered::announce(call, socket, call.was_approved().then(voucher)).map(|()| Route::to(address))
}

/// An address as a socket of this family takes it.
pub fn socket_address(address: SocketAddr, family: i32) -> Vec<u8> {
    let start = [(family as u16).to_ne_bytes(), address.port().to_be_bytes()].concat();
    match address.ip() {
        IpAddr::V4(v4) if family == AF_INET => [&start, &v4.octets()[..], &[0; 8]].concat(),
        IpAddr::V4(v4) => [&start, &[0; 4][..], &v4.to_ipv6_mapped().octets(), &[0; 4]].concat(),
        IpAddr::V6(v6) => [&start, &[0; 4][..], &v6.octets(), &[0; 4]].concat(),
    }
}

pub fn from_storage(address: &SockaddrStorage) -> Option<SocketAddr> {
    let v4 = address.as_sockaddr_in().map(|it| SocketAddr::from((it.ip(), it.port())));
    v4.or_else(|| address.as_sockaddr_in6().map(|it| (it.ip().to_canonical(), it.port()).into()))
}

/// The IP address in a socket address that the kernel has written.
pub fn from_bytes(address: &[u8]) -> Option<SocketAddr> {
    let host = match family(address)? {
        AF_INET => IpAddr::from(*address.get(4..)?.first_chunk::<4>()?),
        AF_INET6 => IpAddr::from(*address.get(8..)?.first_chunk::<16>()?).to_canonical(),
        _ => return None,
    };
    Some((host, u16::from_be_bytes([address[2], address[3]])).into())
}

/// An IP socket's peer as it really is, whatever its process is told.
pub fn real_peer(socket: BorrowedFd) -> Option<SocketAddr> {
    let long = sys::real_peer::<24>(socket).ok().and_then(|it| from_bytes(&it));
    long.or_else(|| from_bytes(&sys::real_peer::<8>(socket).ok()?))
}

fn to_path(call: &Call, socket: &Socket, purpose: Purpose, path: &[u8]) -> nix::Result<Route> {
    let _still = call.supervisor.tree.read().unwrap();
    let mut object = object_at(call, libc::AT_FDCWD, path, 0)?;
    // gpg-agent's own socket gives out keys. Its restricted one only uses them.
    let is_allowed =
        |it: &Object| call.judge(Access::Connect, it, None).is_none_or(|it| it.action.permits());
    if object.path.ends_with(b"/S.gpg-agent") && !is_allowed(&object) {
        let restricted =
            object_at(call, libc::AT_FDCWD, &[&object.path, &b".extra"[..]].concat(), 0);
        object = restricted.ok().filter(is_allowed).unwrap_or(object);
    }
    let is_resolver = RESOLVERS.iter().any(|end| object.path.ends_with(end));
    if object.kind() != libc::S_IFSOCK || is_resolver {
        return Err(Errno::ECONNREFUSED);
    }
    if !call.supervisor.sockets.has_file(&object.stat) {
        let facts = call.facts();
        call.check(Access::Connect, &object, None)?;
        watch(call, socket, purpose, Peer::Path(object.path), facts)?;
    }
    Ok(Route {
        address: unix_address(through_proc(&object.file).as_bytes()),
        _held: Some(object.file),
        is_connected: false,
    })
}

fn check_abstract(call: &Call, socket: &Socket, purpose: Purpose, name: &[u8]) -> nix::Result<()> {
    if call.supervisor.sockets.has_name(socket.kind, name) {
        return Ok(());
    }
    let facts = call.facts();
    check(call, &Request::Abstract(name), [b"unix:@", name].concat())?;
    watch(call, socket, purpose, Peer::Abstract(name.into()), facts)
}

/// A single datagram makes no connection that a label would have to close.
fn watch(
    call: &Call,
    socket: &Socket,
    purpose: Purpose,
    peer: Peer,
    facts: u64,
) -> nix::Result<()> {
    let makes_connection = purpose == Purpose::Connect || socket.kind == libc::SOCK_STREAM;
    if makes_connection { close::watch(call, socket.fd(), peer, facts) } else { Ok(()) }
}

fn check(call: &Call, request: &Request, target: Vec<u8>) -> nix::Result<()> {
    let policy = call.supervisor.run.policy();
    call.obey(Note::new(Kind::Connect, policy.decide(request, call.facts()), target))
}
