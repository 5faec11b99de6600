"""A loopback proxy in front of the test's S3 server, which logs every request and fails those that a test chooses."""

import re
import socket
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit


class Request(NamedTuple):
    method: str  # LIST for a listing
    key: str  # or a listing's prefix, with * for a name that differs from run to run


class Fault(NamedTuple):
    status: int = 503  # 0 closes the connection without an answer, and 200 in the middle of the body
    code: str = "SlowDown"
    takes_effect: bool = False


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            self.server.requests.append(request := self.described())
            fault = self.server.fault_for(request)
        if fault is None or fault.takes_effect:
            with closing(HTTPConnection(self.server.upstream)) as connection:
                headers = {name: value for name, value in self.headers.items() if name != "Expect"}
                with suppress(ConnectionError):  # the server may reject a write before it has read the body
                    connection.request(self.command, self.path, body, headers)
                response = connection.getresponse()
                status, headers, content = response.status, dict(response.getheaders()), response.read()
        if fault and fault.status not in (0, 200):
            content = f"<Error><Code>{fault.code}</Code></Error>".encode() if fault.code else b"Not here"
            status, headers = fault.status, {}
        if not fault or fault.status:
            self.send_response_only(status)
            headers.pop("Transfer-Encoding", None)
            for name, value in ({"Content-Length": len(content)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content[: len(content) // 2] if fault and fault.status == 200 else content)
        if fault and fault.status in (0, 200):
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def described(self):
        url = urlsplit(self.path)
        if "list-type" in (query := parse_qs(url.query)):
            method, key = "LIST", query.get("prefix", [""])[0]
        else:
            method, key = self.command, unquote(url.path[1:].partition("/")[2])
        return Request(method, re.sub(r"-[0-9a-f]{16}\.parquet", "-*.parquet", key))

    def log_message(self, *_):
        pass


@contextmanager
def proxy_for(server):
    """Set its `fault_for` to a function from a `Request` to a `Fault` or None."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.upstream, proxy.endpoint = urlsplit(server.endpoint).netloc, f"http://127.0.0.1:{proxy.server_port}"
        proxy.requests, proxy.lock, proxy.fault_for = [], Lock(), lambda _: None
        proxy.socket.listen(64)
        Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
