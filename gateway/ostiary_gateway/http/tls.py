"""The serving certificate and the client CA, which can be swapped while connections come in."""

import ssl
import tempfile
from pathlib import Path
from typing import Any, Self

from msgspec import Struct

from ostiary.model.errors import InputError


class TlsCredentials(Struct, frozen=True):
    """PEM texts. With `client_ca`, a client must present a certificate that it signed."""

    chain: bytes
    key: bytes
    client_ca: bytes | None = None


class ServingContext(ssl.SSLContext):
    """Gives each connection a context made from the latest credentials.

    One context would not do: OpenSSL cannot take a CA out of it, and it resumes the sessions that it made.
    """

    credentials: TlsCredentials
    latest: ssl.SSLContext

    def __new__(cls) -> Self:
        return super().__new__(cls, ssl.PROTOCOL_TLS_SERVER)

    def use(self, credentials: TlsCredentials, folder: Path) -> None:
        """Use these from now on, or raise InputError and keep the last. `folder` must be private."""
        self.latest = _make_context(credentials, folder)
        self.credentials = credentials

    def wrap_bio(self, *arguments: Any, **named: Any) -> ssl.SSLObject:
        connection = self.latest.wrap_bio(*arguments, **named)
        if isinstance(connection, _ClientConnection):
            connection.serving, connection.client_ca = self, self.credentials.client_ca
        return connection


class _ClientConnection(ssl.SSLObject):
    """Reads nothing more from a client whose CA has been removed. Other clients are not disturbed."""

    serving: ServingContext
    client_ca: bytes | None  # as it was when this client was last verified

    def read(self, *arguments: Any, **named: Any) -> bytes:
        if self.client_ca != self.serving.credentials.client_ca:
            # Public only from Python 3.13. A resumed session has no chain, so its client must connect anew.
            chain = self._sslobj.get_verified_chain()  # type: ignore[attr-defined]
            trusted = self.serving.latest.get_ca_certs(binary_form=True)
            if not chain or ssl.PEM_cert_to_DER_cert(chain[-1].public_bytes()) not in trusted:
                raise ssl.SSLError("the client's CA is no longer trusted")
            self.client_ca = self.serving.credentials.client_ca
        return super().read(*arguments, **named)


def _make_context(credentials: TlsCredentials, folder: Path) -> ssl.SSLContext:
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
    if credentials.client_ca is not None:
        try:
            context.load_verify_locations(cadata=credentials.client_ca.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise InputError("the client CA holds no certificate; give a PEM file") from None
        context.verify_mode = ssl.CERT_REQUIRED
        context.sslobject_class = _ClientConnection
    return context
