"""A webhook over TLS that misbehaves as a test tells it to."""

import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ostiary_gateway.http.self_signed import make_certificate
from ostiary_loadtest.job import Endpoint


def answer(uid, allowed=True, **more):
    response = {"uid": uid, "allowed": allowed, **more}
    return json.dumps(
        {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
    ).encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        self.server.seen.append((self.client_address[1], self.path, request["uid"]))
        reply = self.server.script(request)
        if reply is None:
            self.close_connection = True
            return
        status, headers, body = reply
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """Clients hang up on purpose."""


@contextlib.contextmanager
def scripted_webhook(folder):
    """Set `.script` to a function from a request to (status, headers, body), or to None for hanging up."""
    certificate, key = make_certificate("")
    (folder / "ca.crt").write_bytes(certificate)
    (folder / "tls.key").write_bytes(key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "ca.crt", folder / "tls.key")
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.script, server.seen = lambda request: (200, {}, answer(request["uid"])), []
        server.endpoint = Endpoint("127.0.0.1", server.server_port, certificate.decode())
        server.url, server.ca_file = f"https://127.0.0.1:{server.server_port}", folder / "ca.crt"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
