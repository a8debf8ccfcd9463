//! Judges a socket address, and gives the one to use in its place.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;

use guard_audit::Kind;
use guard_common::address::Address;
use guard_policy::{Access, Request};
use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, AF_UNSPEC};
use nix::errno::Errno;

use super::Socket;
use crate::record::Note;
use crate::supervisor::call::Call;
use crate::supervisor::files::held::through_proc;
use crate::supervisor::files::resolve::object_at;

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
}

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
    let as_given = |address| Ok(Route { address, _held: None });
    match (socket.family, family(&address).ok_or(Errno::EINVAL)?) {
        // This dissolves a connection.
        (_, AF_UNSPEC) if purpose == Purpose::Connect => as_given(address),
        // Without privilege, the allowed protocols reach only the kernel.
        (AF_NETLINK, _) => as_given(address),
        (AF_UNIX, _) => match UnixName::of(&address) {
            UnixName::Path(path) => to_path(call, path),
            UnixName::Abstract(name) => {
                check_abstract(call, socket, name).and_then(|()| as_given(address.clone()))
            }
            UnixName::None => Err(Errno::EINVAL),
        },
        // UDP takes an address of no family as IPv4 on such a socket, and as none on the other.
        (AF_INET | AF_INET6, AF_INET) | (AF_INET, AF_UNSPEC) => to_ip::<4>(call, address, 4, 16),
        (AF_INET6, AF_UNSPEC) => Ok(Route::default()),
        (AF_INET6, AF_INET6) => to_ip::<16>(call, address, 8, 24),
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
    check(call, &Request::Address(destination), destination.to_string().into())?;
    Ok(Route { address, _held: None })
}

fn to_path(call: &Call, path: &[u8]) -> nix::Result<Route> {
    let _still = call.supervisor.tree.read().unwrap();
    let object = object_at(call, libc::AT_FDCWD, path, 0)?;
    if object.kind() != libc::S_IFSOCK {
        return Err(Errno::ECONNREFUSED);
    }
    if !call.supervisor.sockets.has_file(&object.stat) {
        call.check(Access::Connect, &object, None)?;
    }
    Ok(Route {
        address: unix_address(through_proc(&object.file).as_bytes()),
        _held: Some(object.file),
    })
}

fn check_abstract(call: &Call, socket: &Socket, name: &[u8]) -> nix::Result<()> {
    if call.supervisor.sockets.has_name(socket.kind, name) {
        return Ok(());
    }
    check(call, &Request::Abstract(name), [b"unix:@", name].concat())
}

fn check(call: &Call, request: &Request, target: Vec<u8>) -> nix::Result<()> {
    let verdict = call.supervisor.run.policy.decide(request);
    call.obey(Note { kind: Kind::Connect, verdict, target, operation: None })
}
