"""The real servers that the gateway is measured beside, on loopback and over TLS: OPA and nginx."""

import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.driving import scratch
from ostiary_gateway.http.self_signed import make_certificate
from ostiary_loadtest.job import Endpoint
from tests.support.needs import program

_START_SECONDS = 30
ALLOW_ALL = """package validate

apiVersion := "admission.k8s.io/v1"
kind := "AdmissionReview"
response := {"uid": input.request.uid, "allowed": true}
"""
_NGINX = """
daemon off;
user root;  # counts only when root runs it; the default names a group that Debian lacks
worker_processes auto;
pid nginx.pid;
events {}
http {
  access_log off;
  keepalive_requests 100000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen 127.0.0.1:%d ssl;
    ssl_protocols TLSv1.3;
    ssl_certificate tls.crt;
    ssl_certificate_key tls.key;
    default_type application/json;
    return 200 '{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"allowed":true}}';
  }
}
"""


@dataclass(frozen=True)
class Peer:
    """A running server, and where it takes reviews."""

    pid: int
    endpoint: Endpoint
    path: str = "/validate"


@contextmanager
def opa_server(files: Mapping[str, str], *flags: str) -> Iterator[Peer]:
    """Serve these modules. The package `validate` must be the answering AdmissionReview."""
    port = _free_port()
    command = [program("opa"), "run", "--server", *flags, f"--addr=127.0.0.1:{port}", "--skip-version-check"]
    command += ["--log-level=error", "--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", *files]
    with _running(command, files, port) as (pid, endpoint):
        yield Peer(pid, endpoint, "/v0/data/validate")


@contextmanager
def nginx_server() -> Iterator[Peer]:
    """It answers a constant, so it shows what TLS, HTTP and the load generator cost by themselves."""
    port = _free_port()
    command = [program("nginx"), "-p", ".", "-c", "nginx.conf", "-e", "stderr"]
    with _running(command, {"nginx.conf": _NGINX % port}, port) as (pid, endpoint):
        yield Peer(pid, endpoint)


@contextmanager
def _running(
    command: Sequence[str | Path], files: Mapping[str, str], port: int
) -> Iterator[tuple[int, Endpoint]]:
    certificate, key = (pem.decode() for pem in make_certificate(""))
    with scratch() as folder:
        for name, text in {**files, "tls.crt": certificate, "tls.key": key}.items():
            (folder / name).write_text(text)
        log = folder / "log"  # OPA writes a line for each connection that a load generator drops.
        with log.open("wb") as errors, subprocess.Popen(command, cwd=folder, stderr=errors) as process:
            try:
                if not _comes_up(process, port):
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
                yield process.pid, Endpoint("127.0.0.1", port, certificate)
            finally:
                process.terminate()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return listening.getsockname()[1]


def _comes_up(process: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return True
        time.sleep(0.05)
    return False
