"""A webhook on loopback. Tests use the `hook` fixture."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

SECRET = "hunter2-token"


@contextmanager
def configured(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if server.status == 200:
                server.messages.append(sent)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.messages = 200, []
        server.url = f"json://user:{SECRET}@127.0.0.1:{server.server_port}/{SECRET}"
        server.subjects = lambda: [message["title"].partition(": ")[2] for message in server.messages]
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("REVIEWDESK_ALERTS__NOTIFY", server.url)
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
