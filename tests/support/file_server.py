"""Serves a dict of files over plain HTTP on loopback."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FileServer(ThreadingHTTPServer):
    """A file is bytes, or a function that gives them. A key that ends in `/` serves all below it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _FileHandler)
        self.files, self.asked = {}, []
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _FileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        files = self.server.files
        found = files.get(self.path, files.get(self.path.rpartition("/")[0] + "/"))
        body = found() if callable(found) else found
        with contextlib.suppress(OSError):
            self.send_response(404 if body is None else 200)
            self.end_headers()
            self.wfile.write(body or b"")

    def log_message(self, *_):
        pass
