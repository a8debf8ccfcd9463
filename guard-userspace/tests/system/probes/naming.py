"""Clients that go by name. SITE is allowed, OTHER is at the same address, and PORT echoes."""

import contextlib
import os
import socket
import struct
import time

from kit import SECRET

SITE, OTHER, PORT = os.environ["SITE"], os.environ["OTHER"], int(os.environ["PORT"])


def dial(host=SITE):
    stream = socket.create_connection((host, PORT))
    assert stream.recv(6) == b"hello\n"
    return stream


def say(stream, text):
    """Sends, and returns what comes back before the connection ends."""
    back = b""
    with contextlib.suppress(OSError):
        stream.sendall(text)
        while len(back) < len(text) and (more := stream.recv(1 << 20)):
            back += more
    return back


def request(host, path="/"):
    return f"GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode()


def peer_is_what_was_dialled():
    address = socket.getaddrinfo(SITE, PORT, type=socket.SOCK_STREAM)[0][4]
    print(dial().getpeername()[:2] == address[:2])


def datagrams():
    there = (socket.gethostbyname(SITE), PORT)
    plain = socket.socket(type=socket.SOCK_DGRAM)
    plain.sendto(b"one", there)
    print(plain.recvfrom(9) == (b"one", there))
    plain.connect(there)
    print(say(plain, b"two"))


def question(name):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return struct.pack(">6H", 7, 256, 1, 0, 0, 0) + labels + b"\0\0\1\0\1"


def ask_over_tcp():
    stream = socket.create_connection(("198.51.100.1", 53))
    for name in (SITE, OTHER):
        stream.sendall(struct.pack(">H", len(question(name))) + question(name))
        print(stream.recv(512)[5] & 15)


def ask_after_garbage():
    plain = socket.socket(type=socket.SOCK_DGRAM)
    for size in range(0, 400, 7):
        plain.sendto(b"\0\0\x80" + b"\xc0\x0c" * size, ("198.51.100.1", 53))
    stalled = [dial(), socket.create_connection(("127.0.0.1", 53))]
    for stream in stalled:
        stream.send(b"\x16")
    plain.sendto(question(SITE), ("198.51.100.1", 53))
    print(plain.recvfrom(512)[1], say(dial(), b"still here\n"))


def many_at_once():
    streams = [dial() for _ in range(300)]
    print(
        all(say(stream, b"%d\n" % n) == b"%d\n" % n for n, stream in enumerate(streams))
    )


def in_bulk():
    stream, block = dial(), b"\xff" + os.urandom(99_999)
    print(all(say(stream, block) == block for _ in range(50)))


def two_names_on_one_socket():
    plain = socket.socket(type=socket.SOCK_DGRAM)
    places = [(socket.gethostbyname(SITE), port) for port in (PORT, 9)]
    for _ in range(50):
        plain.sendto(b"for the site;", places[0])
        plain.sendto(SECRET.encode(), places[1])


def second_request():
    stream = dial()
    say(stream, request(SITE))
    say(stream, request(OTHER, f"/{SECRET}") + b"done")


def slow_request():
    stream = dial()
    stream.setsockopt(socket.SOL_TCP, socket.TCP_NODELAY, 1)
    for byte in f"GET / HTTP/1.1\r\nX: {SECRET}\r\nHost: {OTHER}\r\n\r\n".encode():
        stream.send(bytes([byte]))
        time.sleep(0.002)
    stream.recv(1)


def hello_for_another():
    import ssl

    out = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(
            ssl.MemoryBIO(), out, server_hostname=f"{SECRET}.test"
        ).do_handshake()
    say(dial(), out.read())


def through_a_proxy():
    for host in (SITE, OTHER):
        print(
            say(dial("127.0.0.1"), f"CONNECT {host}:443 HTTP/1.1\r\n\r\n".encode())[:12]
        )


def send_private_data(host, kind=socket.SOCK_STREAM):
    """On a connection from before the data was read."""
    stream = socket.socket(type=kind)
    stream.connect((host, PORT))
    if kind == socket.SOCK_STREAM:
        stream.recv(6)
    print(say(stream, b"public\n"))
    with open("private/list", "rb") as file:
        os.write(1, b"read\n")
        stream.settimeout(None if kind == socket.SOCK_STREAM else 1)
        say(stream, file.read())


def leave_private_data_queued(host):
    """The socket is in transit when the label comes, and the run ends before TCP tries again."""
    stream, (one, other) = dial(host), socket.socketpair()
    socket.send_fds(one, [b"x"], [stream.fileno()])
    stream.close()
    with open("private/list", "rb") as file:
        data = file.read()
    os.write(socket.recv_fds(other, 1, 1)[1][0], data)
