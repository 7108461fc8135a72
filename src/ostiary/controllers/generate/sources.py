"""Which objects each rule and trigger read to make its plans, so that a change to one runs it again."""

from msgspec import Struct

from ostiary.controllers.rules.keys import Owner
from ostiary.kube.stored import Address
from ostiary.model.kinds import ApiResource
from ostiary.model.selectors import Selector
from ostiary.model.values import JsonObject


class SourceRef(Struct, frozen=True):
    """One object, or with no name those that a list selected. No namespace means all of them."""

    resource: ApiResource
    namespace: str
    name: str = ""
    selector: Selector = Selector()

    @property
    def address(self) -> Address:
        return Address(self.resource.group, self.resource.kind, self.namespace, self.name)


class Sources:
    def __init__(self) -> None:
        self._read: dict[Owner, set[SourceRef]] = {}
        self._readers: dict[Address, set[tuple[Owner, Selector]]] = {}

    def __contains__(self, owner: Owner) -> bool:
        return owner in self._read

    def owners(self) -> list[Owner]:
        return list(self._read)

    def resources(self) -> set[ApiResource]:
        return {source.resource for sources in self._read.values() for source in sources}

    def add(self, owner: Owner, source: SourceRef) -> None:
        self._read.setdefault(owner, set()).add(source)
        self._readers.setdefault(source.address, set()).add((owner, source.selector))

    def replace(self, owner: Owner, sources: set[SourceRef]) -> None:
        for source in self._read.pop(owner, ()):
            readers = self._readers.get(source.address, set())
            readers.discard((owner, source.selector))
            if not readers:
                self._readers.pop(source.address, None)
        for source in sources:
            self.add(owner, source)

    def readers_of(self, address: Address, body: JsonObject) -> set[Owner]:
        """Who read this object. Each cloned object is also a source by name, in case it leaves its list."""
        places = {(address.namespace, address.name), (address.namespace, ""), ("", "")}
        return {
            owner
            for namespace, name in places
            for owner, selector in self._readers.get(
                Address(address.group, address.kind, namespace, name), ()
            )
            if selector.selects(body)
        }
