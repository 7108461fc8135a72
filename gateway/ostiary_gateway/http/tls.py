"""The serving certificate, which can be swapped while connections come in."""

import ssl
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from msgspec import Struct

from ostiary.model.errors import InputError


class Credentials(Struct, frozen=True):
    """PEM texts. With `client_ca`, a client must present a certificate that it signed."""

    chain: bytes
    key: bytes
    client_ca: bytes | None = None


class ServingContext(ssl.SSLContext):
    """Gives each connection the context of the latest credentials.

    OpenSSL cannot take a CA out of a context, and a context resumes the sessions that it made.
    """

    latest: ssl.SSLContext
    client_ca: str  # PEM, without its white space

    def wrap_bio(self, *arguments: Any, **named: Any) -> ssl.SSLObject:
        connection = self.latest.wrap_bio(*arguments, **named)
        if isinstance(connection, _ClientConnection):
            connection.serving, connection.checked = self, self.client_ca
        return connection


class _ClientConnection(ssl.SSLObject):
    """Reads nothing more from a client whose CA has been removed. Other clients are not disturbed."""

    serving: ServingContext
    checked: str  # the client CA as it was when this client was last found in it

    def read(self, *arguments: Any, **named: Any) -> bytes:
        if self.checked != self.serving.client_ca:
            # Public only from Python 3.13. A resumed session has no chain, so its client must connect anew.
            chain = self._sslobj.get_verified_chain()  # type: ignore[attr-defined]
            if not chain or "".join(chain[-1].public_bytes().split()) not in self.serving.client_ca:
                raise ssl.SSLError("the client's CA is no longer trusted")
            self.checked = self.serving.client_ca
        return super().read(*arguments, **named)


def make_context(credentials: Credentials, folder: Path) -> ServingContext:
    """Raises InputError when the texts cannot be used."""
    serving = ServingContext(ssl.PROTOCOL_TLS_SERVER)
    install(serving, credentials, folder)
    return serving


def install(serving: ssl.SSLContext, credentials: Credentials, folder: Path) -> None:
    """Use these from now on, or raise InputError and keep the last."""
    assert isinstance(serving, ServingContext)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.num_tickets = 0  # The API server resumes no sessions.
    context.set_alpn_protocols(["http/1.1"])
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
    client_ca = (credentials.client_ca or b"").decode("ascii", "ignore")
    if credentials.client_ca is not None:
        try:
            context.load_verify_locations(cadata=client_ca)
        except (ssl.SSLError, ValueError):
            raise InputError("the client CA holds no certificate; give a PEM file") from None
        context.verify_mode = ssl.CERT_REQUIRED
        context.sslobject_class = _ClientConnection
    serving.latest, serving.client_ca = context, "".join(client_ca.split())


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
    command = [sys.executable, "-P", "-m", "ostiary_gateway.http.self_signed", host]
    # In a session of its own, so that Ctrl-C reaches only the gateway.
    made = subprocess.run(command, check=True, stdout=subprocess.PIPE, start_new_session=True)
    chain, _, key = made.stdout.partition(b"\0")
    return chain, key
