"""A file server on loopback that can resume, drop connections and show quota pages."""

import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_up(url):
    with suppress(requests.ConnectionError):
        return requests.get(f"{url}/health").ok


@contextmanager
def serve(files):
    """`files` maps names to bytes. Yields the server: set `.most` to cut each reply short."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = files.get(self.path[1:])
            if server.faults:
                if (fault := server.faults.pop(0)) != "reset":
                    self.send_error(fault)
                return
            if content is None:
                self.send_error(404)
                return
            asked = self.headers.get("Range", "bytes=0-") if server.resumes else "bytes=0-"
            start = int(asked.removeprefix("bytes=").rstrip("-"))
            server.starts.append(start)
            self.send_response(206 if start else 200)
            self.send_header(
                "Content-Type", "text/html" if content[:1] == b"<" else "application/zip"
            )
            self.send_header("Content-Length", str(len(content) - start))
            self.end_headers()
            self.wfile.write(content[start : server.stop_at][: server.most])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.most, server.stop_at, server.resumes, server.starts = None, None, True, []
        server.faults = []  # an HTTP status or "reset" for each of the next requests
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
