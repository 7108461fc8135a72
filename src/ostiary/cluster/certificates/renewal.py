"""Keeps a CA and a serving certificate in a Secret, and renews both without failing a request.

At half its life a certificate gets a successor with a CA of its own. That CA is registered beside the old
one; only after an overlap do replicas switch; and the old CA stays registered while any of them uses it.
"""

import asyncio
import base64
import logging
import sys
import time
from collections.abc import Callable

import msgspec
import orjson
from msgspec import Struct

from ostiary.cluster.installation import FORMAT, MANAGED, PREFIX, Installation
from ostiary.cluster.reconcile import reconcile
from ostiary.kube.client import Client
from ostiary.kube.mirror import Mirror, named
from ostiary.kube.resources import SECRETS
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject, dig

log = logging.getLogger(__name__)

_TERMS = f"{PREFIX}certificates"
_KEYS = (("ca.crt", "tls.crt", "tls.key"), ("next-ca.crt", "next-tls.crt", "next-tls.key"))
_LONGEST_OVERLAP_SECONDS = 60


class CertificateTerm(Struct, frozen=True):
    """What a certificate is good for, kept beside it so that nothing has to parse it."""

    hosts: tuple[str, ...]
    starts: float
    ends: float


class Issued(Struct, frozen=True):
    """PEM texts."""

    ca: str
    chain: str
    key: str
    term: CertificateTerm


def read_secret(secret: JsonObject | None) -> list[Issued]:
    """The serving certificate and then its successor, as far as they are whole."""
    if secret is None:
        return []
    annotations = dig(secret, "metadata", "annotations") or {}
    if annotations.get(FORMAT) != "1":
        name = "{namespace}/{name}".format_map(secret["metadata"])
        raise OstiaryError(
            f"the Secret {name} was not written by this version of Ostiary; to serve its certificate, "
            "mount it and pass --tls-cert and --tls-key; to have a new one made, delete it"
        )
    found = []
    try:
        for keys, term in zip(
            _KEYS, msgspec.json.decode(annotations[_TERMS], type=list[CertificateTerm]), strict=False
        ):
            ca, chain, key = (base64.b64decode(secret["data"][name]).decode() for name in keys)
            found.append(Issued(ca, chain, key, term))
    except (KeyError, ValueError):
        log.warning("a part of the Secret %s is damaged, and will be made again", secret["metadata"]["name"])
    return found


class Certificates:
    """Every replica runs `follow`; the leader also runs `renew`."""

    def __init__(
        self,
        client: Client,
        installation: Installation,
        lifetime: float,
        serve: Callable[[Issued], None],
        on_change: Callable[[], None],
    ) -> None:
        self.issued: list[Issued] = []  # the last that was read whole
        self._client, self._installation, self._lifetime = client, installation, lifetime
        self._serve, self._on_change = serve, on_change
        self._wanted = asyncio.Event()
        selection = named(SECRETS, installation.secret, installation.namespace)
        self._mirror = Mirror(client, selection, self._changed)

    async def ensure(self) -> None:
        """Get a certificate that can be served now, making the first one if need be."""
        secret = await self._read()
        issued = [each for each in read_secret(secret) if self._is_usable(each)]
        if not issued:
            issued = [await self._issue()]
            await self._write(secret, issued)
        self._adopt(issued)

    async def follow(self) -> None:
        await self._mirror.run()

    async def renew(self, registered_for: Callable[[str], float]) -> None:
        """`registered_for` tells for how many seconds the API server has been given a CA."""
        await reconcile("renewing the certificate", self._wanted, lambda: self._step(registered_for))

    async def _step(self, registered_for: Callable[[str], float]) -> float:
        secret = await self._read()
        stored = read_secret(secret)
        # A deleted Secret asks for a renewal now, with the same overlap as any other.
        issued = [each for each in stored or self.issued if self._is_usable(each)] or [await self._issue()]
        term, overlap = issued[0].term, min(max(self._lifetime / 200, 1), _LONGEST_OVERLAP_SECONDS)
        due_in = term.starts + min(term.ends - term.starts, self._lifetime) / 2 - time.time()
        if len(issued) == 1 and (due_in <= 0 or (not stored and issued[0] in self.issued)):
            issued.append(await self._issue())
        elif len(issued) == 2 and registered_for(issued[1].ca) >= overlap:
            del issued[0]
            log.info("switching to a renewed certificate")
        if issued != stored:
            await self._write(secret, issued)
        return overlap / 4 if len(issued) == 2 else min(max(due_in, 0.1), 3600)

    def _is_usable(self, issued: Issued) -> bool:
        return self._installation.host in issued.term.hosts and time.time() < issued.term.ends

    def _changed(self, _old: JsonObject | None, new: JsonObject | None) -> None:
        self._wanted.set()
        try:
            self._adopt([each for each in read_secret(new) if self._is_usable(each)])
        except OstiaryError as error:
            log.error("keeping the last certificate: %s", error)

    def _adopt(self, issued: list[Issued]) -> None:
        if issued and issued != self.issued:
            self._serve(issued[0])
            self.issued = issued
            self._on_change()

    async def _read(self) -> JsonObject | None:
        return await self._client.get(SECRETS, self._installation.secret, self._installation.namespace)

    async def _write(self, secret: JsonObject | None, issued: list[Issued]) -> None:
        """Of replicas that write at once, all but one get a conflict."""
        where = self._installation
        metadata: JsonObject = (
            secret["metadata"] if secret else {"name": where.secret, "namespace": where.namespace}
        )
        ours = {FORMAT: "1", _TERMS: msgspec.json.encode([each.term for each in issued]).decode()}
        metadata = metadata | {
            "labels": (metadata.get("labels") or {}) | MANAGED,
            "annotations": (metadata.get("annotations") or {}) | ours,
        }
        data = {
            name: base64.b64encode(text.encode()).decode()
            for keys, each in zip(_KEYS, issued, strict=False)
            for name, text in zip(keys, (each.ca, each.chain, each.key), strict=True)
        }
        body = {"metadata": metadata, "type": "kubernetes.io/tls", "data": data}
        await (self._client.replace if secret else self._client.create)(SECRETS, body)

    async def _issue(self) -> Issued:
        where, now = self._installation, time.time()
        hosts = tuple(dict.fromkeys((where.host, f"{where.name}.{where.namespace}.svc")))
        term = CertificateTerm(hosts, now, int(now + self._lifetime))
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "ostiary.cluster.certificates.issuing", str(term.ends), *hosts),
            stdout=asyncio.subprocess.PIPE,
        )
        output, _ = await process.communicate()
        if process.returncode:
            raise OstiaryError(f"could not make a certificate for {where.host}")
        ca, chain, key = orjson.loads(output)
        return Issued(ca, chain, key, term)
