"""Which generated objects each rule and trigger has, rebuilt from the objects' own labels and stamps."""

from collections import Counter

from msgspec import Struct

from ostiary.controllers.generate.labels import (
    TRIGGER_UID,
    Owner,
    RuleKey,
    is_stamped,
    labelled_rule,
    stamp_of,
)
from ostiary.controllers.stored import Address, address_of, labels_of, uid_of
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject


class Record(Struct, frozen=True, gc=False):
    address: Address
    resource: ApiResource
    uid: str
    owner: Owner
    source: Address | None
    found: bool


class Ledger:
    """What Kyverno generated has no stamp, and names its trigger only by UID, until it is adopted."""

    def __init__(self) -> None:
        self._records: dict[Address, Record] = {}
        self._by_owner: dict[Owner, set[Address]] = {}
        self._unadopted: dict[Address, tuple[RuleKey, str]] = {}
        self._unadopted_triggers: Counter[tuple[RuleKey, str]] = Counter()

    def note(self, resource: ApiResource, body: JsonObject) -> None:
        address, rule = address_of(body), labelled_rule(body)
        self.forget(address)
        # Anyone can write these labels, and a namespaced policy deletes nothing outside its namespace.
        if rule is None or rule.namespace not in ("", address.namespace):
            return
        if stamp := stamp_of(body):
            owner = Owner(rule, stamp.trigger)
            self.restore(Record(address, resource, uid_of(body), owner, stamp.source, stamp.found))
        elif not is_stamped(body):
            self._unadopted[address] = key = rule, labels_of(body).get(TRIGGER_UID, "")
            self._unadopted_triggers[key] += 1

    def restore(self, record: Record) -> None:
        self.forget(record.address)
        self._records[record.address] = record
        self._by_owner.setdefault(record.owner, set()).add(record.address)

    def forget(self, address: Address) -> None:
        if record := self._records.pop(address, None):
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

    def owner_of(self, address: Address) -> Owner | None:
        record = self._records.get(address)
        return record.owner if record else None

    def records(self, owner: Owner) -> list[Record]:
        return [self._records[address] for address in self._by_owner.get(owner, ())]

    def owners(self) -> list[Owner]:
        return list(self._by_owner)

    def has(self, owner: Owner, trigger_uid: str = "") -> bool:
        return owner in self._by_owner or (owner.rule, trigger_uid) in self._unadopted_triggers
