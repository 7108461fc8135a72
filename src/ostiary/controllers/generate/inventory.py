"""Which generated objects each rule and trigger has, rebuilt from the objects' own labels and stamps."""

from collections import Counter

from msgspec import Struct

from ostiary.controllers.generate.labels import TRIGGER_UID, labelled_rule
from ostiary.controllers.generate.stamps import StampSigner, claim_of, is_stamped
from ostiary.controllers.manager.recent import Recent
from ostiary.controllers.rules.keys import Owner, RuleKey
from ostiary.kube.stored import Address, address_of, created_at, labels_of, uid_of
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject


class InventoryEntry(Struct, frozen=True, gc=False):
    address: Address
    resource: ApiResource
    uid: str
    owner: Owner
    source: Address | None
    found: bool
    proven: bool  # by a stamp that is signed for this UID; any other record only gets its rule run
    created: float

    @property
    def may_be_deleted(self) -> bool:
        return self.proven and not self.found


class Inventory:
    """Objects from Kyverno are kept apart until they are adopted: they name their trigger only by UID."""

    def __init__(self, signer: StampSigner) -> None:
        self._signer = signer
        self._once_proven: Recent[str, InventoryEntry] = Recent(10_000)  # by UID
        self._records: dict[Address, InventoryEntry] = {}
        self._by_owner: dict[Owner, set[Address]] = {}
        self._unadopted: dict[Address, tuple[RuleKey, str]] = {}
        self._unadopted_triggers: Counter[tuple[RuleKey, str]] = Counter()

    def note(self, resource: ApiResource, body: JsonObject) -> None:
        address, rule = address_of(body), labelled_rule(body)
        signed, known = self._signer.signed(body), self._records.get(address)
        if signed and not signed.uid and known and known.proven and known.uid == uid_of(body):
            return  # The event of its creation came after we had signed it.
        self.forget(address)
        stamp = signed or claim_of(body)
        # A namespaced policy deletes nothing outside its namespace.
        if rule is None or (stamp.owner.rule if stamp else rule).namespace not in ("", address.namespace):
            return
        if stamp:
            proven, uid, created = bool(signed and signed.uid), uid_of(body), created_at(body)
            self.restore(
                InventoryEntry(
                    address, resource, uid, stamp.owner, stamp.source, stamp.found, proven, created
                )
            )
        elif not is_stamped(body):
            self._unadopted[address] = key = rule, labels_of(body).get(TRIGGER_UID, "")
            self._unadopted_triggers[key] += 1

    def restore(self, record: InventoryEntry) -> None:
        self.forget(record.address)
        self._records[record.address] = record
        self._by_owner.setdefault(record.owner, set()).add(record.address)

    def forget(self, address: Address) -> None:
        if record := self._records.pop(address, None):
            if record.proven:
                self._once_proven[record.uid] = record
            self._by_owner[record.owner].remove(address)
            if not self._by_owner[record.owner]:
                del self._by_owner[record.owner]
        if key := self._unadopted.pop(address, None):
            self._unadopted_triggers[key] -= 1
            if not self._unadopted_triggers[key]:
                del self._unadopted_triggers[key]

    def forget_resource(self, resource: ApiResource) -> None:
        for address in [*self._records, *self._unadopted]:
            if (address.group, address.kind) == (resource.group, resource.kind):
                self.forget(address)

    def last_proven(self, body: JsonObject) -> InventoryEntry | None:
        """The last verified entry for an object, even if someone has changed its stamp since."""
        record = self._records.get(address_of(body))
        is_current = record and record.proven and record.uid == uid_of(body)
        return record if is_current else self._once_proven.get(uid_of(body))

    def owner_of(self, address: Address) -> Owner | None:
        record = self._records.get(address)
        return record.owner if record else None

    def records(self, owner: Owner) -> list[InventoryEntry]:
        return [self._records[address] for address in self._by_owner.get(owner, ())]

    def owners(self) -> list[Owner]:
        return list(self._by_owner)

    def has(self, owner: Owner, trigger_uid: str = "") -> bool:
        return owner in self._by_owner or (owner.rule, trigger_uid) in self._unadopted_triggers
