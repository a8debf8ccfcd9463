"""A model that says what it was sent, and a client of it."""

import http.client
import http.server
import json
import os
from urllib.parse import urlsplit


class Parrot(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        print(self.path, body, self.headers["x-api-key"])
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(b'{"said": "fine"}')


def serve():
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Parrot)
    print(f"http://127.0.0.1:{server.server_port}")
    server.serve_forever()


def ask(text, base=None):
    url = urlsplit(base or os.environ["ANTHROPIC_BASE_URL"])
    connection = http.client.HTTPConnection(url.netloc)
    body = json.dumps({"messages": [{"role": "user", "content": text}]})
    key = {"x-api-key": os.environ.get("ANTHROPIC_API_KEY", "")}
    connection.request("POST", f"{url.path}/v1/messages", body, key)
    print(connection.getresponse().read().decode())
