"""Makes one planned object exist, and brings it back in step."""

from functools import partial

import orjson
from msgspec import Struct
from msgspec.structs import replace

from ostiary.controllers.feeds import OwnWrites
from ostiary.controllers.generate import labels
from ostiary.controllers.generate.labels import Owner, Stamp, labelled_rule, stamp_of, with_stamp
from ostiary.controllers.stored import Address, address_of, content_of, is_leaving
from ostiary.controllers.work_queue import Retry
from ostiary.facts.tenancy import check_target
from ostiary.kube.client import Client
from ostiary.kube.transport import ApiError
from ostiary.model.errors import EvalError
from ostiary.model.kinds import ApiResource
from ostiary.model.result import Creation
from ostiary.model.values import Json, JsonObject, describe_type, dig, equal

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Wanted(Struct, frozen=True):
    resource: ApiResource
    body: JsonObject
    stamp: Stamp
    owner: Owner

    @property
    def address(self) -> Address:
        return self.stamp.object


class Manner(Struct, frozen=True):
    overwrite: bool
    server_side: bool
    yields: bool  # to another rule or trigger that has the object now


async def wanted_for(client: Client, plan: Creation, owner: Owner, trigger: JsonObject) -> Wanted:
    """Label a plan's object, and check that the policy may write it."""
    body, given = plan.object, plan.object.get("metadata") or {}
    resource = await client.discovery.require(body["apiVersion"], body["kind"])
    namespace = (given.get("namespace") or "") if resource.namespaced else ""
    check_target(owner.rule.namespace, resource.kind, namespace, namespaced=resource.namespaced)
    if not given.get("name") or (resource.namespaced and not namespace):
        raise EvalError(
            f"the generated {resource.kind} has no {'namespace' if given.get('name') else 'name'}"
        )
    metadata = {"name": given["name"]} | ({"namespace": namespace} if namespace else {})
    own = {key: text for key, text in _texts(given, "labels").items() if not key.startswith(labels.PREFIX)}
    metadata["labels"] = own | labels.origin_labels(owner.rule, trigger, plan.source)
    metadata["annotations"] = {
        key: text for key, text in _texts(given, "annotations").items() if key != _LAST_APPLIED
    }
    source = address_of(plan.source) if plan.source else None
    # An owner in another namespace counts as deleted, and the garbage collector would take the clone.
    inherited = ("finalizers", "ownerReferences") if source is None or source.namespace == namespace else ()
    metadata |= {key: given[key] for key in inherited if given.get(key)}
    body = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata} | content_of(
        body
    )
    return Wanted(resource, body, Stamp(labels.FORMAT, address_of(body), owner.trigger, source), owner)


def _texts(metadata: JsonObject, section: str) -> dict[str, str]:
    """A variable such as `elementIndex` gives a number, and the API server takes only strings here."""
    given = metadata.get(section) or {}
    if not isinstance(given, dict):
        raise EvalError(f"the generated object's {section} are {describe_type(given)}, not an object")
    return {
        key: value if isinstance(value, str) else orjson.dumps(value).decode()
        for key, value in given.items()
        if value is not None
    }


class Writer:
    def __init__(self, client: Client, writes: OwnWrites) -> None:
        self._client, self._writes = client, writes

    async def ensure(self, wanted: Wanted, manner: Manner) -> tuple[JsonObject | None, bool]:
        """Return the object as stored, and whether it changed. A namespace that is going gets none."""
        address = wanted.address
        stored = await self._client.get(wanted.resource, address.name, address.namespace)
        if stored is None:
            return await self._create(wanted, manner)
        if is_leaving(stored):
            raise Retry(f"{address} is being deleted")
        body = _revised(wanted, stored, manner)
        if body is None:
            return stored, False
        send = self._client.apply if manner.server_side and manner.overwrite else self._client.replace
        try:
            after = await self._writes.make(address, partial(send, wanted.resource, body))
        except ApiError as error:
            # The server has filled in a field that cannot be cleared, such as a claim's volume.
            if error.status != 422 or not _holds_all(stored, content_of(wanted.body)):
                raise
            body = stored | {"metadata": _revised_metadata(wanted, stored)}
            after = await self._writes.make(address, partial(self._client.replace, wanted.resource, body))
        return after, after["metadata"]["resourceVersion"] != stored["metadata"]["resourceVersion"]

    async def _create(self, wanted: Wanted, manner: Manner) -> tuple[JsonObject | None, bool]:
        send = self._client.apply if manner.server_side else self._client.create
        body = with_stamp(wanted.body, wanted.stamp)
        try:
            return await self._writes.make(wanted.address, partial(send, wanted.resource, body)), True
        except ApiError as error:
            if error.status == 403 and "because it is being terminated" in str(error):
                return None, False
            raise


def _revised(wanted: Wanted, stored: JsonObject, manner: Manner) -> JsonObject | None:
    """What to write over an object that exists, if anything."""
    rule, stamp = labelled_rule(stored), stamp_of(stored)
    if rule and not rule.namespace and wanted.owner.rule.namespace and manner.overwrite:
        raise EvalError(f'{wanted.address} belongs to the cluster-wide policy "{rule.policy}"')
    if manner.yields and rule and stamp and Owner(rule, stamp.trigger) != wanted.owner:
        return None
    if not manner.overwrite:
        adoptable = rule == wanted.owner.rule and not labels.is_stamped(stored)
        return with_stamp(stored, wanted.stamp) if adoptable else None
    metadata = _revised_metadata(wanted, stored)
    if manner.server_side:
        return with_stamp(wanted.body, _stamp_for(wanted, stored))
    if equal(content_of(stored), content_of(wanted.body)) and equal(metadata, stored["metadata"]):
        return None
    return wanted.body | {"metadata": metadata}


def _revised_metadata(wanted: Wanted, stored: JsonObject) -> JsonObject:
    """Kubernetes' own controllers would put their labels and annotations back, without end."""
    metadata = dict(with_stamp(wanted.body, _stamp_for(wanted, stored))["metadata"])
    for section in ("labels", "annotations"):
        kept = {
            key: text
            for key, text in (dig(stored, "metadata", section) or {}).items()
            if key.partition("/")[0].endswith("kubernetes.io") and not key.startswith("app.")
        }
        metadata[section] = kept | metadata[section]
    revised: JsonObject = stored["metadata"] | metadata
    return revised


def _stamp_for(wanted: Wanted, stored: JsonObject) -> Stamp:
    if stamp := stamp_of(stored):
        return replace(wanted.stamp, found=stamp.found)
    by_kyverno = labelled_rule(stored) == wanted.owner.rule and not labels.is_stamped(stored)
    return replace(wanted.stamp, found=not by_kyverno)


def _holds_all(stored: Json, wanted: Json) -> bool:
    if isinstance(wanted, dict):
        return isinstance(stored, dict) and all(_holds_all(stored.get(key), wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return (
            isinstance(stored, list) and len(stored) == len(wanted) and all(map(_holds_all, stored, wanted))
        )
    return equal(stored, wanted)
