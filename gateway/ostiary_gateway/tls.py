"""The serving certificate, which can be swapped while connections come in."""

import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

from msgspec import Struct

from ostiary.model.errors import InputError


class Credentials(Struct, frozen=True):
    """PEM texts. With `client_ca`, a client must present a certificate that it signed."""

    chain: bytes
    key: bytes
    client_ca: bytes | None = None


def make_context(credentials: Credentials, folder: Path) -> ssl.SSLContext:
    """Raises InputError when the texts cannot be used."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.num_tickets = 0  # The API server resumes no sessions.
    context.set_alpn_protocols(["http/1.1"])
    install(context, credentials, folder)
    return context


def install(context: ssl.SSLContext, credentials: Credentials, folder: Path) -> None:
    """Use these for new connections. A failure spoils the context, so try `make_context` first."""
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        file.write(credentials.chain + b"\n" + credentials.key)
        file.flush()
        try:
            context.load_cert_chain(file.name, password="")
        except ssl.SSLError as error:
            cause = "the key is not this certificate's" if "MISMATCH" in str(error) else "they cannot be read"
            raise InputError(
                f"the TLS certificate and key do not work: {cause}; give a matching, unencrypted PEM pair"
            ) from None
    if credentials.client_ca is not None:
        try:
            context.load_verify_locations(cadata=credentials.client_ca.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise InputError("the client CA holds no certificate; give a PEM file") from None
        context.verify_mode = ssl.CERT_REQUIRED


def expiry(chain: bytes, folder: Path) -> float:
    """When the first certificate of a chain ends, in seconds since the epoch."""
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        file.write(chain)
        file.flush()
        # The standard library has no public reader, and `cryptography` would stay in memory for good.
        fields = ssl._ssl._test_decode_cert(file.name)  # type: ignore[attr-defined]
    return ssl.cert_time_to_seconds(fields["notAfter"])


def self_signed(host: str) -> tuple[bytes, bytes]:
    """Make a certificate and its key, in a process of its own so that the library's memory is returned."""
    command = [sys.executable, "-P", "-m", "ostiary_gateway.self_signed", host]
    # In a session of its own, so that Ctrl-C reaches only the gateway.
    made = subprocess.run(command, check=True, stdout=subprocess.PIPE, start_new_session=True)
    chain, _, key = made.stdout.partition(b"\0")
    return chain, key
