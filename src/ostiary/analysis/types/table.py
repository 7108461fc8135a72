"""Finds the types of the kinds that a policy names, and the fields of a type."""

from functools import cached_property

from ostiary.analysis.schemas import ANY, KnownKind, Schemas
from ostiary.analysis.types import given
from ostiary.analysis.types.variants import HOLE, UNKNOWN, BuiltMap, Types, list_of
from ostiary.ir.match import AllOf, AnyOf, Kind, Match, NewOrOld, Resources
from ostiary.model import wildcard

OTHER: Types = (given.OTHER_KIND,)


_COMMON_KEYS = frozenset(("kubernetes", "cpu", "memory", "ephemeral", "hugepages"))  # in labels and resources


class TypeTable:
    def __init__(self, schemas: Schemas) -> None:
        self.schemas = schemas

    def fields(self, type_name: str) -> dict[str, str] | None:
        return self.schemas.types.get(type_name) or given.TYPES.get(type_name)

    def field_type(self, type_name: str, field: str) -> str | None:
        mixed = self.schemas.mixed.get(type_name)
        return (mixed and mixed.get(field)) or (self.fields(type_name) or {}).get(field)

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """The name of every field of Kubernetes' own kinds."""
        built_in = (fields for name, fields in self.schemas.types.items() if name.count(".") == 2)
        return _COMMON_KEYS.union(*built_in, *given.TYPES.values())

    @cached_property
    def kind_names(self) -> dict[str, str]:
        return {kind.type_name: kind.resource.kind for kind in self.schemas.kinds}

    def matched(self, match: Match) -> Types:
        """The types of the objects that a Match may hold for. There may be too many, never too few."""
        return tuple(sorted(self._matched(match))) or OTHER

    def _matched(self, match: Match) -> set[str]:
        match match:
            case AnyOf(parts):
                return set().union(*map(self._matched, parts))
            case AllOf(parts):
                closed = [found for found in map(self._matched, parts) if found != {given.OTHER_KIND}]
                known = [found for found in closed if given.OTHER_KIND not in found]
                return set.intersection(*known) if known else {given.OTHER_KIND}.union(*closed)
            case NewOrOld(part):
                return self._matched(part)
            case Kind(group, version, kind, subresource):
                return self._named((group,), (version,), kind, subresource)
            case Resources(groups, versions, resources):
                named = (resource.partition("/")[::2] for resource in resources)
                return set().union(*(self._named(groups, versions, *each) for each in named))
        return {given.OTHER_KIND}

    def named(self, api_version: str, name: str) -> Types:
        """The type of a kind or a plural, which may have a subresource. An empty `api_version` is any."""
        if HOLE in api_version + name:
            return OTHER
        group, _, version = api_version.rpartition("/") if api_version else ("*", "", "*")
        return tuple(sorted(self._named((group,), (version,), *name.partition("/")[::2])))

    def _named(
        self, groups: tuple[str, ...], versions: tuple[str, ...], name: str, subresource: str
    ) -> set[str]:
        if subresource not in given.WHOLE:
            return {given.SUBRESOURCES.get(subresource, given.OTHER_KIND)}
        found = [
            kind
            for kind in self._by_name.get(name, ())
            if any(wildcard.matches(group, kind.resource.group) for group in groups)
            and any(wildcard.matches(version, kind.resource.version) for version in versions)
        ]
        names = {given.OTHER_KIND if kind.type_name == ANY else kind.type_name for kind in found}
        # A group or a version that has no schema here may yet be served, with fields of its own.
        unserved = {group for group in groups if not wildcard.has_wildcard(group)} - self._groups
        unserved |= {each for each in versions if not wildcard.has_wildcard(each)} - self._versions(found)
        return names | {given.OTHER_KIND} if unserved or not found else names

    @cached_property
    def _groups(self) -> set[str]:
        return self.schemas.groups

    @staticmethod
    def _versions(kinds: list[KnownKind]) -> set[str]:
        return {kind.resource.version for kind in kinds}

    @cached_property
    def _by_name(self) -> dict[str, list[KnownKind]]:
        found: dict[str, list[KnownKind]] = {}
        for kind in self.schemas.kinds:
            for name in (kind.resource.kind, kind.resource.plural):
                found.setdefault(name, []).append(kind)
        return found

    def at_path(self, url_path: str) -> Types:
        """What the API server answers to a GET."""
        match url_path.partition("?")[0].strip("/").split("/"):
            case ["api", version, *rest]:
                api_version = version
            case ["apis", group, version, *rest]:
                api_version = f"{group}/{version}"
            case _:
                return UNKNOWN
        match rest[2:] if len(rest) > 2 and rest[0] == "namespaces" else rest:
            case [plural] if HOLE not in plural:
                return listing(self.named(api_version, plural))
            case [plural, _]:
                return self.named(api_version, plural)
        return UNKNOWN


def listing(item: Types) -> Types:
    return (BuiltMap({"items": list_of(item)}, open=True),)
