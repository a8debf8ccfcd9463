"""A site that speaks HTTPS and HTTP, a proxy, and a client of its WebSocket."""

import gzip
import os
import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CANNED = {
    "/oauth/token": b'{"access_token": "access-renewed-5512", '
    b'"refresh_token": "refresh-renewed-5512", "expires_in": 60}',
    "/api/graphql": b'{"data": {"repository": {"id": "own", "issue": {"id": "parent"}}}}\n',
}


class Site(BaseHTTPRequestHandler):
    """Prints each request, and answers with the login that it got, in two pieces."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        print(self.command, self.path, *self.headers.values(), body.decode())
        login = self.headers.get("authorization", "")
        reply = f"served {login}\n".encode()
        is_socket = self.headers.get("upgrade") == "websocket"
        status = 101 if is_socket else 200
        if self.path.startswith("/broken") or (
            self.path.startswith("/private") and not login
        ):
            status = 401
        reply = CANNED.get(self.path, reply)
        other = f"https://{os.environ['OTHER']}:{self.server.server_port}/file"
        self.send_response(302 if self.path == "/moved" else status)
        if self.path == "/moved":
            self.send_header("location", other)
        elif self.path == "/simple/":
            self.send_header("content-type", "text/html")
            reply = f'<a href="{other}">file</a>'.encode()
        self.send_header("x-login", login)
        if is_socket:
            self.send_header("upgrade", "websocket")
            self.send_header("connection", "upgrade")
            reply = bytes([0x81, len(reply) - 1]) + reply[:-1]
        else:
            if self.path == "/packed":
                reply = gzip.compress(reply)
                self.send_header("content-encoding", "gzip")
            self.send_header("content-length", len(reply))
        self.end_headers()
        self.wfile.write(reply[:20])
        time.sleep(0.05)
        self.wfile.write(reply[20:])

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


def serve():
    secure, plain = (ThreadingHTTPServer(("192.0.2.10", 0), Site) for _ in range(2))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("../site.crt", "../site.key")
    secure.socket = context.wrap_socket(
        secure.socket, server_side=True, do_handshake_on_connect=False
    )
    secure.handle_error = lambda *_: None
    threading.Thread(target=plain.serve_forever, daemon=True).start()
    print(secure.server_port, plain.server_port)
    secure.serve_forever()


def proxy():
    def carry(source, sink):
        while piece := source.recv(65536):
            sink.sendall(piece)

    server = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{server.getsockname()[1]}")
    near, _ = server.accept()
    method, site = near.recv(65536).decode().split()[:2]
    print(method, site)
    far = socket.create_connection(tuple(site.split(":")))
    near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    threading.Thread(target=carry, args=(far, near), daemon=True).start()
    carry(near, far)


def listen():
    host, port, token = (os.environ[name] for name in ["SITE", "PORT", "SITE_TOKEN"])
    context = ssl.create_default_context()
    if "guard-roots" in os.environ["SSL_CERT_FILE"]:
        context.verify_flags |= ssl.VERIFY_X509_STRICT
    stream = context.wrap_socket(
        socket.create_connection((host, port)), server_hostname=host
    )
    stream.sendall(
        f"GET / HTTP/1.1\r\nhost: {host}\r\nauthorization: Bearer {token}\r\n"
        "upgrade: websocket\r\nconnection: upgrade\r\n\r\n".encode()
    )
    reader = stream.makefile("rb")
    while reader.readline() != b"\r\n":
        pass
    print(reader.read(reader.read(2)[1]).decode())
