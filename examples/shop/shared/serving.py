"""What the API and the web server have in common."""

import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
IDENTITY = {"worktree": str(ROOT), "pid": os.getpid()}


class Handler(BaseHTTPRequestHandler):
    def send(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def send_json(self, document, status=200):
        self.send(status, "application/json", json.dumps(document).encode())

    def read_body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))


def serve(handler, usual_port):
    server = ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", usual_port))), handler)
    print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
