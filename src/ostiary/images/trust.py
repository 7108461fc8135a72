"""Whom a signer's proofs are checked against: a Sigstore trust root, with a policy's own keys put in."""

from datetime import datetime
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes
from msgspec import Struct

from ostiary.images.keys import certificates_in, key_in, read_certificates, read_keys
from ostiary.model.image_demand import Proofs
from ostiary.model.lookups import LookupFailed

_PUBLIC_LOG = "https://rekor.sigstore.dev"
_SHIPPED = "_store/https%3A%2F%2Ftuf-repo-cdn.sigstore.dev"


class Period(Struct, frozen=True):
    start: datetime | None = None
    end: datetime | None = None

    def covers(self, moment: datetime) -> bool:
        return (self.start is None or self.start <= moment) and (self.end is None or moment <= self.end)


class Log(Struct, frozen=True):
    key: PublicKeyTypes
    period: Period = Period()
    url: str = ""


class Authority(Struct, frozen=True):
    chain: list[x509.Certificate]
    period: Period = Period()


class TrustRoot(Struct, frozen=True):
    authorities: list[Authority]
    logs: list[Log]
    certificate_logs: list[Log]
    timestampers: list[Authority]


class _TrustedBytes(Struct, rename="camel"):
    raw_bytes: bytes
    valid_for: Period = Period()


class _Log(Struct, rename="camel"):
    public_key: _TrustedBytes
    base_url: str = ""


class _TrustedChain(Struct):
    certificates: list[_TrustedBytes]


class _Authority(Struct, rename="camel"):
    cert_chain: _TrustedChain
    valid_for: Period = Period()


class _Root(Struct, rename="camel"):
    media_type: str
    tlogs: list[_Log] = []
    ctlogs: list[_Log] = []
    certificate_authorities: list[_Authority] = []
    timestamp_authorities: list[_Authority] = []


@lru_cache(maxsize=16)
def read_trust_root(text: str) -> TrustRoot:
    """Read a trusted_root.json. No text means Sigstore's public one, as the sigstore package ships it."""

    def logs(listed: list[_Log]) -> list[Log]:
        return [
            Log(key_in(each.public_key.raw_bytes), each.public_key.valid_for, each.base_url.rstrip("/"))
            for each in listed
        ]

    def authorities(listed: list[_Authority]) -> list[Authority]:
        return [
            Authority(
                [certificates_in(raw.raw_bytes)[0] for raw in each.cert_chain.certificates], each.valid_for
            )
            for each in listed
        ]

    try:
        root = msgspec.json.decode(text or shipped_file("trusted_root.json").read_text(), type=_Root)
        if not root.media_type.startswith("application/vnd.dev.sigstore.trustedroot"):
            raise ValueError(f"its mediaType is {root.media_type}")
        return TrustRoot(
            authorities(root.certificate_authorities),
            logs(root.tlogs),
            logs(root.ctlogs),
            authorities(root.timestamp_authorities),
        )
    except ValueError as error:
        raise LookupFailed(f"the trust root is not a Sigstore trusted_root.json: {error}") from None


class Trust:
    """Each part is read when first needed, so that a plain key never needs a trust root."""

    def __init__(self, proofs: Proofs, installed: str) -> None:
        self._proofs = proofs
        self._root = proofs.trust_root or installed

    def authorities(self) -> list[Authority]:
        return read_trust_root(self._root).authorities

    def logs(self) -> list[Log]:
        if self._proofs.log_keys:
            return [Log(key) for key in read_keys(self._proofs.log_keys, "the transparency log's key")]
        logs, url = read_trust_root(self._root).logs, self._proofs.log_url.rstrip("/")
        if url in ("", _PUBLIC_LOG):  # The API's default, which also covers the log's later shards.
            return logs
        if named := [log for log in logs if log.url == url]:
            return named
        raise LookupFailed(f"the trust root has no key for the log {url}; give its key in the policy")

    def certificate_logs(self) -> list[Log]:
        if self._proofs.sct_keys:
            return [Log(key) for key in read_keys(self._proofs.sct_keys, "the certificate log's key")]
        return read_trust_root(self._root).certificate_logs

    def timestampers(self) -> list[Authority]:
        if self._proofs.timestamp_chain:
            return [Authority(read_certificates(self._proofs.timestamp_chain, "tsaCertChain"))]
        return read_trust_root(self._root).timestampers


def shipped_file(name: str) -> Path:
    """The public instance's, found without importing the sigstore package, which is slow."""
    package = find_spec("sigstore")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("sigstore")
    return Path(package.origin).parent / _SHIPPED / name
