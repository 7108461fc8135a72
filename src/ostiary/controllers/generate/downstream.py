"""Creates one generated object, or updates it to what its rule plans."""

from functools import partial

import orjson
from msgspec import Struct
from msgspec.structs import replace

from ostiary.controllers.generate import labels
from ostiary.controllers.generate.inventory import Inventory
from ostiary.controllers.generate.labels import labelled_rule
from ostiary.controllers.generate.origins import Origins
from ostiary.controllers.generate.stamps import FORMAT, Stamp, StampSigner, claim_of, is_stamped
from ostiary.controllers.manager.work_queue import Retry
from ostiary.controllers.rules.keys import Owner
from ostiary.controllers.watching.own_writes import OwnWrites
from ostiary.facts.tenancy import check_target
from ostiary.kube.client import Client
from ostiary.kube.stored import Address, address_of, content_of, is_leaving, uid_of
from ostiary.kube.transport import ApiError, tolerating
from ostiary.model.errors import EvalError
from ostiary.model.kinds import ApiResource
from ostiary.model.result import Creation
from ostiary.model.values import Json, JsonObject, describe_type, dig, equal

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_CONFLICTS = 5


class DesiredObject(Struct, frozen=True):
    resource: ApiResource
    body: JsonObject
    stamp: Stamp

    @property
    def owner(self) -> Owner:
        return self.stamp.owner

    @property
    def address(self) -> Address:
        return self.stamp.object


class WriteOptions(Struct, frozen=True):
    overwrite: bool
    server_side: bool
    yields: bool  # leave the object alone if another rule or trigger owns it
    synchronizes: bool  # so the object may have to be deleted one day


async def desired_object(client: Client, plan: Creation, owner: Owner, trigger: JsonObject) -> DesiredObject:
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
    return DesiredObject(
        resource, body, Stamp(FORMAT, address_of(body), owner.trigger, source, rule=owner.rule)
    )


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


class DownstreamWriter:
    def __init__(
        self, client: Client, writes: OwnWrites, signer: StampSigner, inventory: Inventory, origins: Origins
    ) -> None:
        self._client, self._writes = client, writes
        self._signer, self._inventory, self._origins = signer, inventory, origins

    async def ensure(self, desired: DesiredObject, options: WriteOptions) -> tuple[JsonObject | None, bool]:
        """Return the object as stored, and whether it changed. None in a terminating namespace."""
        address = desired.address
        stored = await self._client.get(desired.resource, address.name, address.namespace)
        if stored is None:
            return await self._create(desired, options)
        if is_leaving(stored):
            raise Retry(f"{address} is being deleted")
        if options.overwrite:
            after = await self._overwrite(desired, stored, options)
        else:
            after = await self._adopt(desired, stored, options)
        return after, after["metadata"]["resourceVersion"] != stored["metadata"]["resourceVersion"]

    async def adopt(self, desired: DesiredObject, options: WriteOptions) -> JsonObject | None:
        """Renew the stamp of an object whose content cannot be worked out again. Create nothing."""
        stored = await self._client.get(desired.resource, desired.address.name, desired.address.namespace)
        return stored and await self._adopt(desired, stored, options)

    async def _create(self, desired: DesiredObject, options: WriteOptions) -> tuple[JsonObject | None, bool]:
        send = self._client.apply if options.server_side else self._client.create
        body = self._signer.stamped(desired.body, desired.stamp)
        try:
            created = await self._writes.make(desired.address, partial(send, desired.resource, body))
        except ApiError as error:
            if error.status == 403 and "because it is being terminated" in str(error):
                return None, False
            raise
        return (await self._sign_for_uid(desired, created) if options.synchronizes else created), True

    async def _sign_for_uid(self, desired: DesiredObject, created: JsonObject) -> JsonObject:
        """The server picks the UID, so this takes a second write. Other controllers may get in between."""
        address, stamp = desired.address, replace(desired.stamp, uid=uid_of(created))
        stored: JsonObject | None = created
        for _ in range(_CONFLICTS):
            if stored is None or uid_of(stored) != stamp.uid:
                return created
            with tolerating(404, 409):
                return await self._replace(desired, self._signer.stamped(stored, stamp))
            stored = await self._client.get(desired.resource, address.name, address.namespace)
        raise Retry(f"{address} keeps changing")

    async def _adopt(self, desired: DesiredObject, stored: JsonObject, options: WriteOptions) -> JsonObject:
        """Stamp an object that this rule generated under Kyverno or an earlier key. Change nothing else."""
        signed = self._signer.signed(stored)
        if signed and (signed.uid or not options.synchronizes):
            return stored
        if labelled_rule(stored) != desired.owner.rule or (is_stamped(stored) and not claim_of(stored)):
            return stored
        if await self._origins.owner_of(stored) not in (None, desired.owner):
            return stored
        try:
            return await self._replace(
                desired, self._signer.stamped(stored, self._stamp_for(desired, stored))
            )
        except ApiError as error:
            # A rule that does not synchronize needs no right to update, and has no use for a stamp.
            if options.synchronizes or error.status not in (400, 403):
                raise
            return stored

    async def _overwrite(
        self, desired: DesiredObject, stored: JsonObject, options: WriteOptions
    ) -> JsonObject:
        if options.yields or desired.owner.rule.namespace:
            holder = await self._other_holder(desired, stored)
            if holder and not holder.rule.namespace and desired.owner.rule.namespace:
                raise EvalError(
                    f'{desired.address} belongs to the cluster-wide policy "{holder.rule.policy}"'
                )
            if holder and options.yields:
                return stored
        stamped = self._signer.stamped(desired.body, self._stamp_for(desired, stored))
        metadata = _revised_metadata(stamped, stored)
        try:
            if options.server_side:
                send = partial(self._client.apply, desired.resource, stamped)
                return await self._writes.make(desired.address, send)
            if equal(content_of(stored), content_of(stamped)) and equal(metadata, stored["metadata"]):
                return stored
            return await self._replace(desired, stamped | {"metadata": metadata})
        except ApiError as error:
            # The server has filled in a field that cannot be cleared, such as a claim's volume.
            if error.status != 422 or not _holds_all(stored, content_of(desired.body)):
                raise
            return await self._replace(desired, stored | {"metadata": metadata})

    async def _other_holder(self, desired: DesiredObject, stored: JsonObject) -> Owner | None:
        claim = claim_of(stored)
        return await self._origins.owner_of(stored) if claim and claim.owner != desired.owner else None

    async def _replace(self, desired: DesiredObject, body: JsonObject) -> JsonObject:
        return await self._writes.make(desired.address, partial(self._client.replace, desired.resource, body))

    def _stamp_for(self, desired: DesiredObject, stored: JsonObject) -> Stamp:
        """Decide whether the rule created an object that it plans. With no signed stamp, its labels decide."""
        signed = self._signer.signed(stored)
        if known := (signed if signed and signed.uid else self._inventory.last_proven(stored) or signed):
            found = known.found
        elif claim := claim_of(stored):
            found = claim.found or claim.rule != desired.owner.rule
        else:
            found = is_stamped(stored) or labelled_rule(stored) != desired.owner.rule
        return replace(desired.stamp, found=found, uid=uid_of(stored))


def _revised_metadata(desired: JsonObject, stored: JsonObject) -> JsonObject:
    """Keep Kubernetes' own labels and annotations, since its controllers would only put them back."""
    metadata = dict(desired["metadata"])
    for section in ("labels", "annotations"):
        kept = {
            key: text
            for key, text in (dig(stored, "metadata", section) or {}).items()
            if key.partition("/")[0].endswith("kubernetes.io") and not key.startswith("app.")
        }
        metadata[section] = kept | metadata[section]
    revised: JsonObject = stored["metadata"] | metadata
    return revised


def _holds_all(stored: Json, desired: Json) -> bool:
    if isinstance(desired, dict):
        return isinstance(stored, dict) and all(_holds_all(stored.get(key), desired[key]) for key in desired)
    if isinstance(desired, list):
        return (
            isinstance(stored, list) and len(stored) == len(desired) and all(map(_holds_all, stored, desired))
        )
    return equal(stored, desired)
