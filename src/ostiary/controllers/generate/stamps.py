"""The annotation by which the controller knows what it generated, and the key that signs it."""

import hmac
import logging
import secrets
from base64 import b64decode, b64encode

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ostiary.controllers.generate.labels import labelled_rule
from ostiary.controllers.handover.rendezvous import add_to_secret, secret_name
from ostiary.controllers.rules.keys import Owner, RuleKey
from ostiary.kube.client import Client
from ostiary.kube.resources import SECRETS
from ostiary.kube.stored import Address, address_of, uid_of
from ostiary.kube.transport import ApiError
from ostiary.model.values import JsonObject, dig

log = logging.getLogger(__name__)

STAMP = "ostiary.io/generated"
# The first release reads only format 1, and passes over fields that it does not know. Rolled back to,
# it would take an object with any other format for someone else's, and never delete it.
FORMAT = 1
_READABLE_FORMATS = (1, 2)  # which have the same fields
KEY_ENTRY = "stamp.key"
_KEY_BYTES = 32


class Stamp(Struct, frozen=True, omit_defaults=True):
    """Whoever can edit an object can write one, so it is only a claim until `StampSigner` confirms it.

    The first release wrote no `rule`, `uid` or `signature`.
    """

    format: int
    object: Address
    trigger: Address
    source: Address | None = None
    found: bool = False  # the object was there before the rule wrote to it, so it is never deleted
    rule: RuleKey | None = None
    uid: str = ""  # empty when the object was stamped before it existed
    signature: str = ""

    @property
    def owner(self) -> Owner:
        assert self.rule is not None
        return Owner(self.rule, self.trigger)


class StampSigner:
    def __init__(self, key: bytes) -> None:
        self._key = key

    def stamped(self, body: JsonObject, stamp: Stamp) -> JsonObject:
        text = msgspec.json.encode(replace(stamp, signature=self._signature(stamp))).decode()
        annotations = (body["metadata"].get("annotations") or {}) | {STAMP: text}
        return body | {"metadata": body["metadata"] | {"annotations": annotations}}

    def signed(self, body: JsonObject) -> Stamp | None:
        """The object's stamp, if we signed it. With no `uid`, it may be copied from an earlier object."""
        stamp = claim_of(body)
        if stamp is None or stamp.uid not in ("", uid_of(body)):
            return None
        is_ours = hmac.compare_digest(stamp.signature.encode(), self._signature(stamp).encode())
        return stamp if is_ours else None

    def _signature(self, stamp: Stamp) -> str:
        parts = (stamp.format, stamp.object, stamp.uid, stamp.rule, stamp.trigger, stamp.source, stamp.found)
        return hmac.digest(self._key, msgspec.json.encode(parts), "sha256").hex()


def is_stamped(body: JsonObject) -> bool:
    return dig(body, "metadata", "annotations", STAMP) is not None


def claim_of(body: JsonObject) -> Stamp | None:
    """The object's stamp, unverified. None if it is damaged, of a later format, or for another object."""
    try:
        stamp = msgspec.json.decode(dig(body, "metadata", "annotations", STAMP) or "", type=Stamp)
    except (msgspec.DecodeError, RecursionError):
        return None
    rule = stamp.rule or labelled_rule(body)
    if rule is None or stamp.format not in _READABLE_FORMATS or stamp.object != address_of(body):
        return None
    return replace(stamp, rule=rule)


async def read_signer(client: Client, namespace: str, installation: str) -> StampSigner:
    """Read the key, or make it. Stamps signed with a lost key get nothing deleted."""
    name, key = secret_name(installation), secrets.token_bytes(_KEY_BYTES)
    try:
        secret = await client.get(SECRETS, name, namespace)
        if len(stored := b64decode(dig(secret, "data", KEY_ENTRY) or "")) >= _KEY_BYTES:
            return StampSigner(stored)
        await add_to_secret(client, namespace, installation, secret, {KEY_ENTRY: b64encode(key).decode()})
        log.info("made a key for the stamps of generated objects, in the Secret %s", name)
    except ApiError as error:
        if error.status != 403:
            raise
        log.warning("the next leader will delete only generated objects that it has planned too: %s", error)
    return StampSigner(key)
