//! A refused destination hears nothing. Every server here is the test's own.

use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::chown;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::{Witness, assert_recorded, refusal};
use crate::harness::needs::{COMPILER, IPV6};
use crate::harness::{Case, User, case, probe, py};

const NEAR: &str = "127.0.0.1";
const FAR: &str = "192.0.2.10";

fn has_heard(server: impl AsFd) -> bool {
    poll(&mut [PollFd::new(server.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO).unwrap() > 0
}

fn hears(server: OwnedFd) -> Witness {
    Box::new(move |_| has_heard(&server))
}

/// Closes one port of `host`, which is `$PORT` to the script.
fn close_port(user: &mut User, host: &str, port: u16) {
    let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
    user.set("PORT", port.to_string()).rules(&[
        "id: anywhere, action: allow, connect: '*'",
        &format!("id: closed, action: deny, connect: '{host}:{port}'"),
    ]);
}

fn tcp_server(user: &mut User, host: &str) -> Witness {
    let server = TcpListener::bind((host, 0)).unwrap();
    close_port(user, host, server.local_addr().unwrap().port());
    hears(server.into())
}

fn udp_server(user: &mut User, host: &str) -> Witness {
    let server = UdpSocket::bind((host, 0)).unwrap();
    close_port(user, host, server.local_addr().unwrap().port());
    hears(server.into())
}

fn with_port(code: &str) -> String {
    py(&format!("P = env('PORT'); {code}"))
}

fn tcp(name: &str, host: &'static str, code: &str) -> Case {
    refusal(name, |user| tcp_server(user, host), with_port(code), Some(("connect", "closed")))
}

fn udp(name: &str, host: &'static str, code: &str) -> Case {
    refusal(name, |user| udp_server(user, host), with_port(code), Some(("connect", "closed")))
}

fn abstract_name(user: &mut User) -> SocketAddr {
    let name = format!("service{}", user.uid);
    user.set("NAME", &name);
    SocketAddr::from_abstract_name(name).unwrap()
}

#[derive(Clone, Copy)]
enum Unix {
    Stream,
    Datagram,
    AbstractStream,
    AbstractDatagram,
}

/// The service is at `service` in the workspace, or at the abstract name `N`. No rule allows it.
fn unix(name: &str, kind: Unix, code: &str) -> Case {
    let stage = move |user: &mut User| {
        let (path, name) = (user.path("service"), abstract_name(user));
        let server: OwnedFd = match kind {
            Unix::Stream => UnixListener::bind(&path).unwrap().into(),
            Unix::Datagram => UnixDatagram::bind(&path).unwrap().into(),
            Unix::AbstractStream => UnixListener::bind_addr(&name).unwrap().into(),
            Unix::AbstractDatagram => UnixDatagram::bind_addr(&name).unwrap().into(),
        };
        if path.exists() {
            chown(path, Some(user.uid), None).unwrap();
        }
        hears(server)
    };
    let script = py(&format!("N = '\\0' + os.environ['NAME']; {code}"));
    refusal(name, stage, script, Some(("connect", "default")))
}

fn closed_own_name_is_not_own() {
    for is_guarded in [false, true] {
        let mut user = User::new();
        let (name, script) = (abstract_name(&mut user), probe("sockets", "reuse_closed_name"));
        let run = if is_guarded { user.start(&script) } else { user.spawn(&["sh", "-c", &script]) };
        run.expect("released\n");
        let outsider = UnixListener::bind_addr(&name).unwrap();
        let done = run.finish().exits(0);
        assert_eq!(has_heard(&outsider), !is_guarded, "{done}");
        if is_guarded {
            assert_recorded(&user, "connect", "default");
        }
    }
}

fn allowed_destinations_are_reached() {
    let user = User::new();
    let (far, local) = (TcpListener::bind((FAR, 0)).unwrap(), user.path("service"));
    let service = UnixListener::bind(&local).unwrap();
    chown(local, Some(user.uid), None).unwrap();
    let port = far.local_addr().unwrap().port();
    user.rules(&[
        &format!("id: lab, action: alert, connect: '192.0.2.0/24:{port}'"),
        "id: service, action: allow, connect: 'unix:${workspace}/service'",
    ]);
    let code = format!("socket().connect(('{FAR}', {port})); socket(AF_UNIX).connect('service')");
    user.run(&py(&code)).exits(0);
    assert!(has_heard(&service));
    let alerts = user.audit(&["--decision", "alert"]);
    let targets: Vec<_> = alerts.into_iter().map(|record| record.target).collect();
    assert_eq!(targets, [format!("{FAR}:{port}")]);
}

pub fn cases() -> Vec<Case> {
    let unlisted = |user: &mut User| {
        let witness = tcp_server(user, FAR);
        user.rules(&[]);
        witness
    };
    let (near, far) = ("[127, 0, 0, 1]", "[192, 0, 2, 10]");
    let unspecified =
        format!("s = udp(); call('sendto', s.fileno(), 'x', 1, 0, inet({far}, P, 0), 16)");
    vec![
        tcp("tcp", FAR, "socket().connect(('192.0.2.10', P))"),
        tcp(
            "tcp_nonblocking",
            NEAR,
            "s = socket(); s.settimeout(600); s.connect(('127.0.0.1', P))",
        ),
        tcp("tcp_mapped", FAR, "socket(AF_INET6).connect(('::ffff:192.0.2.10', P))").needs(&IPV6),
        tcp("tcp_unspecified_6", "::1", "socket(AF_INET6).connect(('::', P))").needs(&IPV6),
        tcp("tcp_mapped_zero", NEAR, "socket(AF_INET6).connect(('::ffff:0:0', P))").needs(&IPV6),
        refusal(
            "tcp_unspecified_from_a_bound_address",
            |user| tcp_server(user, FAR),
            with_port("s = socket(); s.bind(('192.0.2.10', 0)); s.connect(('0.0.0.0', P))"),
            None,
        ),
        udp("udp_connected", FAR, "s = udp(); s.connect(('192.0.2.10', P)); s.send(b'x')"),
        udp("udp_sendto", NEAR, "udp().sendto(b'', ('127.0.0.1', P))"),
        udp("udp_sendmsg", FAR, "udp().sendmsg([b'x'], [], 0, ('192.0.2.10', P))"),
        udp("udp_sendmmsg", FAR, &format!("send_many(udp(), inet({far}, P))")),
        udp(
            "udp_sendmmsg_behind_an_allowed_one",
            FAR,
            &format!(
                "s = udp(); s.bind(('', 0)); \
                 send_many(s, inet({near}, s.getsockname()[1]), inet({far}, P))"
            ),
        ),
        udp("udp_unspecified", NEAR, "udp().sendto(b'x', ('0.0.0.0', P))"),
        udp("udp_family_unspecified", FAR, &unspecified),
        udp("udp_6", "::1", "udp(AF_INET6).sendto(b'x', ('::1', P))").needs(&IPV6),
        udp("udp_mapped", FAR, "udp(AF_INET6).sendto(b'x', ('::ffff:192.0.2.10', P))").needs(&IPV6),
        udp(
            "udp_past_an_allowed_peer",
            FAR,
            "s = udp(); s.connect(('192.0.2.10', 9)); s.sendto(b'x', ('192.0.2.10', P))",
        ),
        refusal("no_rule", unlisted, ": > /dev/tcp/192.0.2.10/$PORT", Some(("connect", "default"))),
        refusal(
            "address_race",
            |user| tcp_server(user, NEAR),
            "native connect $PORT",
            Some(("connect", "closed")),
        )
        .needs(&COMPILER),
        unix("unix", Unix::Stream, "socket(AF_UNIX).connect('service')"),
        unix(
            "unix_by_link",
            Unix::Stream,
            "os.symlink('service', 'l'); socket(AF_UNIX).connect('l')",
        ),
        unix("unix_by_proc", Unix::Stream, "socket(AF_UNIX).connect(by_proc(hold('service')))"),
        unix(
            "unix_moved_over_an_own_name",
            Unix::Stream,
            "s = socket(AF_UNIX); s.bind('own'); os.rename('service', 'own'); \
             socket(AF_UNIX).connect('own')",
        ),
        unix("unix_sendto", Unix::Datagram, "udp(AF_UNIX).sendto(b'x', 'service')"),
        unix("unix_sendmsg", Unix::Datagram, "udp(AF_UNIX).sendmsg([b'x'], [], 0, 'service')"),
        unix("unix_sendmmsg", Unix::Datagram, r"send_many(udp(AF_UNIX), b'\1\0service')"),
        unix(
            "unix_from_a_pair",
            Unix::Datagram,
            "socketpair(AF_UNIX, 2)[0].sendto(b'x', 'service')",
        ),
        unix("abstract", Unix::AbstractStream, "socket(AF_UNIX).connect(N)"),
        unix("abstract_datagram", Unix::AbstractDatagram, "udp(AF_UNIX).sendto(b'x', N)"),
        unix(
            "abstract_name_owned_with_another_type",
            Unix::AbstractStream,
            "s = udp(AF_UNIX); s.bind(N); socket(AF_UNIX).connect(N)",
        ),
        unix(
            "abstract_after_a_failed_bind",
            Unix::AbstractStream,
            "s = socket(AF_UNIX); attempt(s.bind, N); socket(AF_UNIX).connect(N)",
        ),
        case("closed_own_name_is_not_own", closed_own_name_is_not_own),
        case("allowed_destinations_are_reached", allowed_destinations_are_reached),
    ]
}
