"""The client's side of TLS, and a check that it works before any load is sent."""

import socket
import ssl

from ostiary.model.errors import OstiaryError
from ostiary.process import trust
from ostiary_loadtest.job import Endpoint


def client_context(endpoint: Endpoint) -> ssl.SSLContext:
    context = trust.client_context(ca_text=endpoint.ca or None)
    if endpoint.insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if endpoint.client_cert:
        context.load_cert_chain(endpoint.client_cert, endpoint.client_key or None)
    return context


def connect(endpoint: Endpoint, context: ssl.SSLContext, ipv4: str = "") -> ssl.SSLSocket:
    """Connect and shake hands; with `ipv4`, without looking the host up."""
    address = (ipv4 or endpoint.host, endpoint.port)
    with socket.socket() if ipv4 else socket.create_connection(address, endpoint.patience) as plain:
        if ipv4:
            plain.settimeout(endpoint.patience)
            plain.connect(address)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return context.wrap_socket(plain, server_hostname=endpoint.server_name or endpoint.host)


def check_reachable(endpoint: Endpoint) -> None:
    address = f"{endpoint.host}:{endpoint.port}"
    try:
        context = client_context(endpoint)
    except (OSError, TypeError) as error:
        raise OstiaryError(f"--ca, --client-cert and --client-key must be PEM files: {error}") from None
    try:
        connect(endpoint, context).close()
    except ssl.SSLCertVerificationError as error:
        remedy = "pass its authority with --ca and its name with --server-name, or --insecure"
        raise OstiaryError(f"{address} is not trusted: {error.verify_message}; {remedy}") from None
    except OSError as error:
        raise OstiaryError(f"{address} does not answer over TLS: {error.strerror or error}") from None
