"""Work on sockets, most of it to be compared with and without the guard."""

import hashlib
import os
import signal
import socket as s
import struct
import sys
import threading

from kit import attempt, call, fork, inet, look, reap, send_many, state, udp, until

LOOPBACK = [127, 0, 0, 1]


def _listener(address, kind=s.SOCK_STREAM, backlog=8):
    server = s.socket(s.AF_UNIX, kind)
    server.bind(address)
    server.listen(backlog)
    return server


def _bound_udp():
    receiver = udp()
    receiver.bind(("127.0.0.1", 0))
    return receiver


def tcp():
    server = s.create_server(("127.0.0.1", 0))
    for timeout in [None, 600]:
        client = s.create_connection(server.getsockname(), timeout)
        peer, address = server.accept()
        client.sendmsg([b"in ", b"", b"parts"])
        print(peer.recv(8, s.MSG_WAITALL), address == client.getsockname())
    unheard = s.socket()
    unheard.bind(("127.0.0.1", 0))
    print(attempt(s.socket().connect, unheard.getsockname()))
    print(attempt(s.socket().bind, server.getsockname()))


def datagrams():
    receiver, sender = _bound_udp(), udp()
    address = receiver.getsockname()
    print(sender.sendto(b"", address), sender.sendmsg([b"a", b"b"], [], 0, address))
    print(send_many(sender, *[inet(LOOPBACK, address[1])] * 3))
    print(
        attempt(sender.sendto, bytes(70_000), address),
        attempt(sender.sendmsg, [b"lost"]),
    )
    print([receiver.recv(9) for _ in range(5)])
    sender.connect(address)
    print(call("connect", sender.fileno(), bytes(16), 16), attempt(sender.getpeername))


def bad_addresses():
    good = inet(LOOPBACK, 9)
    for family, kind in [(s.AF_INET, s.SOCK_DGRAM), (s.AF_UNIX, s.SOCK_STREAM)]:
        for address, length in [
            (good, 0),
            (good, 3),
            (good, -1),
            (good, 999),
            (1, 16),
            (b"c", 2),
        ]:
            with s.socket(family, kind) as one:
                names = ["connect", "bind"]
                print(
                    length,
                    *(attempt(call, n, one.fileno(), address, length) for n in names),
                )
    os.mknod("file")
    _listener("stale").close()
    with _listener("packets", s.SOCK_SEQPACKET):
        for path in ["none", "file", "file/x", "stale", "packets", "."]:
            print(path, attempt(s.socket(s.AF_UNIX).connect, path))
    for path in ["file", "none/x", "stale"]:
        print(path, attempt(s.socket(s.AF_UNIX).bind, path))


def unix_names():
    os.mkdir("run")
    os.umask(0o027)
    for name in [
        "plain",
        "run/../run/inner",
        os.path.abspath("whole"),
        f"\0own{os.getuid()}",
    ]:
        with _listener(name) as server, s.socket(s.AF_UNIX) as client:
            client.connect(name)
            seen = [server.getsockname(), client.getpeername()]
            print([os.fsdecode(each) == name for each in seen])
    print(oct(os.stat("plain").st_mode))
    automatic = _listener("")
    print(attempt(s.socket(s.AF_UNIX).connect, automatic.getsockname()))


def unix_datagrams():
    receiver, sender = udp(s.AF_UNIX), udp(s.AF_UNIX)
    receiver.bind("inbox")
    sender.bind("outbox")
    sender.sendto(b"question", "inbox")
    text, origin = receiver.recvfrom(99)
    receiver.sendmsg([b"answer"], [], 0, origin)
    print(text, origin, sender.recv(99))


def passing():
    left, right = s.socketpair()
    reader, writer = os.pipe()
    s.send_fds(left, [b"gift"], [writer, look(".")])
    os.close(writer)
    text, (received, folder), *_ = s.recv_fds(right, 9, 2)
    os.write(received, b"through the copy")
    os.close(received)
    print(text, os.read(reader, 99), os.read(reader, 99), os.listdir(folder))
    print(attempt(s.send_fds, left, [b"x"], [999]))


def credentials():
    left, right = s.socketpair()
    own = struct.pack("iII", os.getpid(), os.getuid(), os.getgid())
    right.setsockopt(s.SOL_SOCKET, s.SO_PASSCRED, 1)
    print(attempt(left.sendmsg, [b"x"], [(s.SOL_SOCKET, s.SCM_CREDENTIALS, own)]))
    print(right.recvmsg(1, 99, s.MSG_DONTWAIT)[1][0][2][4:] == own[4:])


def large_send():
    left, right = s.socketpair()
    parts = [bytes([n]) * 1_000_003 for n in range(5)]

    def drain():
        left.close()
        print(hashlib.sha256(right.makefile("rb").read()).hexdigest())

    pid = fork(drain)
    sent = left.sendmsg(parts)
    left.close()
    print(reap(pid), sent)


def broken_pipe():
    def send(flags):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        left, right = s.socketpair()
        right.close()
        os.write(1, f"{attempt(left.sendmsg, [b'x'], [], flags)}\n".encode())

    print(reap(fork(lambda: send(s.MSG_NOSIGNAL))), reap(fork(lambda: send(0))))


def threaded(function):
    """With a second thread alive, which could rewrite a call's arguments."""
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    function()


def _blocked_connect():
    server, first = _listener("busy", backlog=0), s.socket(s.AF_UNIX)
    first.connect("busy")
    began, announce = os.pipe()

    def connect():
        signal.signal(signal.SIGUSR1, lambda *_: None)
        second = s.socket(s.AF_UNIX)
        os.write(announce, b".")
        print(attempt(call, "connect", second.fileno(), b"\1\0busy\0", 7))

    pid = fork(connect)
    os.read(began, 1)
    until(lambda: state(pid) == "S")
    return server, pid


def interrupted_connect():
    _server, pid = _blocked_connect()
    until(lambda: os.kill(pid, signal.SIGUSR1) or state(pid) == "Z")
    print(reap(pid))


def killed_connect():
    _server, pid = _blocked_connect()
    os.kill(pid, signal.SIGKILL)
    print(reap(pid))


def awaited_connect():
    server, pid = _blocked_connect()
    server.accept()
    print(reap(pid))


def reuse_closed_name():
    """Owns an abstract name, gives it up, and calls on it after a line of input."""
    name = "\0" + os.environ["NAME"]
    with _listener(name), s.socket(s.AF_UNIX) as client:
        client.connect(name)
    print("released")
    sys.stdin.readline()
    print(attempt(s.socket(s.AF_UNIX).connect, name))
