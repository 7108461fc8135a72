"""Stand-ins for the clouds on loopback, and the settings that keep every SDK from the real ones."""

import contextlib
import json
import os
import select
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support.certificates import Authority

_PREFIXES = ("AWS_", "AZURE_", "GOOGLE_", "GCE_", "CLOUDSDK_", "VAULT_", "IDENTITY_", "MSI_", "GITHUB_TOKEN")
PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "ALL_PROXY")


@pytest.fixture(scope="session", autouse=True)
def no_real_cloud(tmp_path_factory):
    """Hides the developer's own identities, and points each metadata address at a port that refuses.

    Gives that port's address.
    """
    empty = tmp_path_factory.mktemp("no-cloud")
    with pytest.MonkeyPatch.context() as patch, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{dead.getsockname()[1]}"
        for name in [name for name in os.environ if name.startswith(_PREFIXES)]:
            patch.delenv(name)
        settings = {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": f"http://{host}",
            "AWS_CONFIG_FILE": empty / "none",
            "AWS_SHARED_CREDENTIALS_FILE": empty / "none",
            "GCE_METADATA_HOST": host,
            "GCE_METADATA_IP": host,
            "CLOUDSDK_CONFIG": empty,
            "AZURE_TOKEN_CREDENTIALS": "WorkloadIdentityCredential",
            "AZURE_POD_IDENTITY_AUTHORITY_HOST": f"http://{host}",
            "VAULT_ADDR": f"http://{host}",
            "VAULT_TOKEN": "none",
            "DOCKER_CONFIG": empty,
        }
        for name, value in settings.items():
            patch.setenv(name, str(value))
        yield host


class Call(NamedTuple):
    host: str
    method: str
    path: str
    fields: dict  # of the query and the form
    headers: dict
    body: bytes


class MockInternet:
    """An HTTP proxy that dials nothing. It answers for the hosts in `sites`, each a function of a Call.

    A site gives a status, a body, and perhaps headers. With no proxy, it is the site `127.0.0.1`.
    A port number in place of a function is a server on loopback.
    """

    def __init__(self, folder):
        self.sites, self.calls, self.tunnels = {}, [], []
        self.authority, self._folder = Authority(), folder
        self.ca_file = folder / "internet.crt"
        self.ca_file.write_text(self.authority.pem)
        self._contexts, self._lock = {}, threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.internet, self._server.handle_error = self, lambda *_: None
        self.host = f"127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def environment(self):
        proxies = dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY"), f"http://{self.host}")
        return proxies | {"NO_PROXY": "127.0.0.1", "REQUESTS_CA_BUNDLE": str(self.ca_file)}

    def calls_to(self, host):
        return [call for call in list(self.calls) if call.host == host]

    def tls_for(self, host):
        with self._lock:
            if host not in self._contexts:
                file = self._folder / f"{host}.pem"
                file.write_text("".join(self.authority.issue(names=[host])))
                self._contexts[host] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                self._contexts[host].load_cert_chain(file)
            return self._contexts[host]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        internet, host = self.server.internet, self.path.rpartition(":")[0]
        internet.tunnels.append((self.path, dict(self.headers)))
        if host not in internet.sites:
            return self.send_error(403)
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        if isinstance(internet.sites[host], int):
            return self._relay(internet.sites[host])
        with internet.tls_for(host).wrap_socket(self.connection, server_side=True) as secured:
            _Handler(secured, self.client_address, self.server)

    def _relay(self, port):
        with socket.create_connection(("127.0.0.1", port)) as inner, contextlib.suppress(OSError):
            other = {inner: self.connection, self.connection: inner}
            while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                other[source].sendall(data)

    def _answer(self):
        internet, url = self.server.internet, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fields = dict(parse_qsl(url.query) + parse_qsl(body.decode(errors="replace")))
        host = self.headers["Host"].partition(":")[0]
        internet.calls.append(call := Call(host, self.command, url.path, fields, self.headers, body))
        status, content, *headers = internet.sites.get(host, lambda _: (403, b""))(call)
        headers = dict(*headers)
        if not isinstance(content, bytes):
            content, headers["Content-Type"] = json.dumps(content).encode(), "application/json"
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_POST = do_PUT = _answer


def registry_site(registry, authorization=None, realm=None):
    """A site that relays to a real registry. With `realm`, the login goes there and is traded for a token."""

    def answer(call):
        given = call.headers.get("Authorization")
        if call.path == "/token":
            return (200, {"token": "granted"}) if given == authorization else (401, b"")
        if authorization and given != ("Bearer granted" if realm else authorization):
            challenge = f'Bearer realm="{realm}",service="{call.host}"' if realm else 'Basic realm="tests"'
            return 401, b"", {"WWW-Authenticate": challenge}
        reply, content = registry.request("GET", call.path)
        kept = ("Docker-Content-Digest", "Content-Type")
        return reply.status, content, {name: reply.headers[name] for name in kept if name in reply.headers}

    return answer
