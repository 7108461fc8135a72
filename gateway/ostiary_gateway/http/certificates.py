"""Makes and reads certificates without importing `cryptography`, which would add 9 MiB to the front."""

import base64
import re
import subprocess
import sys
from datetime import datetime

from pyasn1.codec.ber.decoder import decode
from pyasn1.type.univ import Any, SequenceOf

_CERTIFICATE = re.compile(
    rb"^(?:\xef\xbb\xbf)?-----BEGIN (?:X509 |TRUSTED )?CERTIFICATE-----([^-]+)", re.MULTILINE
)
_VERSION_TAG = b"\xa0"  # of the first field, which a version 1 certificate leaves out


def self_signed(host: str) -> tuple[bytes, bytes]:
    """Make a certificate and its key, in a child process."""
    command = [sys.executable, "-P", "-m", "ostiary_gateway.http.self_signed", host]
    # In a session of its own, so that Ctrl-C reaches only the gateway.
    made = subprocess.run(command, check=True, stdout=subprocess.PIPE, start_new_session=True)
    chain, _, key = made.stdout.partition(b"\0")
    return chain, key


def expiry(chain: bytes) -> float:
    """When the first certificate of a chain that OpenSSL has accepted ends, in seconds since the epoch."""
    to_be_signed = _fields(base64.b64decode(_CERTIFICATE.findall(chain)[0]))[0]
    _serial, _algorithm, _issuer, validity, *_ = (
        field for field in _fields(to_be_signed) if not field.startswith(_VERSION_TAG)
    )
    _not_before, not_after = _fields(validity)
    ends: datetime = decode(not_after)[0].asDateTime
    return ends.timestamp()


def _fields(sequence: bytes) -> list[bytes]:
    """The fields of an ASN.1 sequence, still encoded."""
    return [bytes(field) for field in decode(sequence, asn1Spec=SequenceOf(componentType=Any()))[0]]
