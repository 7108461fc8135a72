"""Gathers what is found in one rule, and settles how sure each finding is once the whole rule has been seen."""

from collections.abc import Hashable, Iterator
from types import NoneType
from typing import NamedTuple

from msgspec.structs import replace

from ostiary.analysis.schemas import ANY
from ostiary.analysis.types import given
from ostiary.analysis.types.findings import TYPE_MISMATCH, UNGUARDED_FIELD, UNKNOWN_FIELD, TypeFinding
from ostiary.analysis.types.presence import is_optional
from ostiary.analysis.types.spelling import Spelling, slip_of
from ostiary.analysis.types.table import TypeTable
from ostiary.analysis.types.variants import UNKNOWN, BuiltMap, Types, classes_of, describe, union
from ostiary.documents.fields import suggest
from ostiary.model.errors import Origin

KINDS_TOLD_APART = ("kinds told apart",)  # an excuse

_KIND_FIELDS = ("kind", "apiVersion", "resource", "requestKind", "requestResource", "subResource")
_SPELLING_STEPS = 200
_MAX_UNKNOWN = 100
_MAX_NAME = 100


class OutOfSteps(Exception):
    """The policy is too large to check in full."""


class Steps:
    def __init__(self, count: int) -> None:
        self._left = count

    def take(self, count: int = 1) -> None:
        self._left -= count
        if self._left < 0:
            raise OutOfSteps


class Site(NamedTuple):
    """Where a value is used."""

    origin: Origin
    errs: bool = True  # a missing field or a wrong type is an error here, or can never match
    conditional: bool = False  # it may be reached only for other kinds, or other versions of Kubernetes
    probes: bool = False  # it asks whether the field is there
    anchored: bool = False  # without the field, a part of a pattern checks nothing

    @property
    def lenient(self) -> "Site":
        return self._replace(errs=False)

    @property
    def probing(self) -> "Site":
        return self._replace(errs=False, probes=True)

    def within(self, step: str | int) -> "Site":
        """The place of a key or an item of the YAML at this one."""
        path = self.origin.path + (f"[{step}]" if isinstance(step, int) else f".{step}")
        return self._replace(origin=replace(self.origin, path=path))


class FieldRead(NamedTuple):
    types: Types
    optional: bool = False  # some objects lack it
    partial: bool = False  # some of the matched kinds lack it


class _Unknown(NamedTuple):
    name: str
    holders: tuple[str, ...]
    site: Site


class Survey:
    """`subject` has the types of the kinds that the rule matches. A `generic` rule was written for others too."""

    def __init__(
        self, table: TypeTable, spelling: Spelling, steps: Steps, subject: Types, generic: bool
    ) -> None:
        self.table, self.steps, self.subject = table, steps, subject
        self._reads_kind = False
        self._probes_absent = False  # it asks for a field that some kinds, or this version, lack
        self.probed: set[str] = set()  # the names of the fields whose presence the rule asks about
        self.excused: set[Hashable] = set()  # the excuses that the rule turned out to have
        self._spelling, self._generic = spelling, generic
        self._found: list[tuple[TypeFinding, tuple[Hashable, ...]]] = []
        self._in_branches: set[TypeFinding] = set()  # these may be meant for a kind that is not matched
        self._unknown: dict[_Unknown, None] = {}
        self._spelled: set[str] = set()

    @property
    def tells_kinds_apart(self) -> bool:
        return self._reads_kind or self._probes_absent

    def note(self, finding: TypeFinding, *excuses: Hashable) -> None:
        """A finding is dropped if one of its excuses is in `excused` or `probed` by the end."""
        self._found.append((finding, excuses))

    def mismatch(self, site: Site, problem: str, suggestion: str = "", *excuses: Hashable) -> None:
        finding = TypeFinding(TYPE_MISMATCH, site.errs, problem, suggestion, site.origin)
        if site.conditional:
            self._in_branches.add(finding)
        self.note(finding, *excuses)

    def unguarded(self, origin: Origin, problem: str, suggestion: str, *excuses: Hashable) -> None:
        self.note(TypeFinding(UNGUARDED_FIELD, False, problem, suggestion, origin), *excuses)

    def field(self, types: Types, name: str, site: Site) -> FieldRead:
        """Read a field, and report it if no variant can have it."""
        self.steps.take(1 + len(types))
        found: list[FieldRead] = []
        lacking: list[str] = []
        for variant in types or UNKNOWN:
            if read := self._read(variant, name):
                found.append(read)
            elif isinstance(variant, str) and self.table.fields(variant):
                lacking.append(variant)
        is_kind_test = name in _KIND_FIELDS and any(
            each in self.subject or each == given.REQUEST for each in types
        )
        self._reads_kind |= is_kind_test and (site.errs or site.probes)
        self._probes_absent |= site.probes and bool(lacking)
        if site.probes:
            self.probed.add(name)
        if not any(isinstance(each, str) and self.table.field_type(each, name) for each in types):
            self._check_absent(types, name, site, bool(found), tuple(lacking))
        if not found:
            return FieldRead(UNKNOWN)
        return FieldRead(
            union(each.types for each in found), all(each.optional for each in found), bool(lacking)
        )

    def types_under(self, types: Types, name: str) -> Types:
        """Read a field, and report nothing."""
        return union(read.types for variant in types if (read := self._read(variant, name))) or UNKNOWN

    def _read(self, variant: object, name: str) -> FieldRead | None:
        if isinstance(variant, BuiltMap):
            own = variant.fields.get(name, UNKNOWN if variant.open else None)
            return None if own is None else FieldRead(own)
        if not isinstance(variant, str):
            return None
        if variant.startswith("{}"):
            return FieldRead((variant[2:],), optional=variant != "{}any")
        if own_type := self.table.field_type(variant, name):
            types = self.subject if own_type == given.SUBJECT else (own_type,)
            return FieldRead(types, is_optional(self.table.schemas, variant, name))
        return FieldRead(UNKNOWN) if variant in (ANY, given.OTHER_KIND) else None

    def _check_absent(
        self, types: Types, name: str, site: Site, may_be_there: bool, lacking: tuple[str, ...]
    ) -> None:
        classes = classes_of(types) - {NoneType}
        if lacking and not may_be_there:
            self._unknown[_Unknown(name[:_MAX_NAME], lacking, site)] = None
        elif classes and dict not in classes:
            hint = "go through its items" if list in classes else ""
            self.mismatch(site, f'{describe(types)} has no field "{name[:_MAX_NAME]}"', hint)
        elif not any(isinstance(each, BuiltMap) and name in each.fields for each in types):
            self.check_spelling(name, site)

    def check_spelling(self, key: str, site: Site) -> None:
        if key in self._spelled or key in self.table.vocabulary:
            return
        self._spelled.add(key)
        self.steps.take(_SPELLING_STEPS + self._spelling.size)
        if meant := self._spelling.meant(key, self.table.vocabulary):
            problem = f'no schema tells of "{key[:_MAX_NAME]}", and it looks misspelt'
            self.note(TypeFinding(UNKNOWN_FIELD, False, problem, f'did you mean "{meant}"?', site.origin))

    def findings(self) -> Iterator[TypeFinding]:
        yield from filter(None, map(self._settle, list(self._unknown)[:_MAX_UNKNOWN]))
        excused = self.excused | self.probed | ({KINDS_TOLD_APART} if self.tells_kinds_apart else set())
        for finding, excuses in self._found:
            if excused.isdisjoint(excuses):
                in_doubt = self._reads_kind and finding in self._in_branches
                yield replace(finding, certain=False) if in_doubt else finding

    def _settle(self, unknown: _Unknown) -> TypeFinding | None:
        """A field of another kind or version, behind any guard, is no certain fault. A slip of a letter is."""
        self.steps.take(_SPELLING_STEPS)
        name, holders, site = unknown
        table = self.table
        known = list(dict.fromkeys(key for holder in holders for key in table.fields(holder) or ()))
        slip = slip_of(name, known)
        of_other_kinds = name in table.vocabulary and (self._generic or self._reads_kind)
        if (
            of_other_kinds
            and not slip
            and all(each in table.kind_names or each.endswith("Spec") for each in holders)
        ):
            return None
        is_kept = any(holder in table.schemas.kept or holder in given.TYPES for holder in holders)
        in_doubt = site.conditional or self.tells_kinds_apart or is_kept
        # New fields are often the plurals of old ones, as hostIPs is, and short names are close by chance.
        is_slip = bool(slip) and name != f"{slip}s"
        certain = site.errs and name not in self.probed and not of_other_kinds and (is_slip or not in_doubt)
        is_no_name = name not in table.vocabulary and len(name) > 4 and name.rstrip("s") != slip.rstrip("s")
        certain |= site.anchored and bool(slip) and is_no_name
        hint = f'did you mean "{slip}"?' if slip else self._nearby(name, holders) or suggest(name, known)[2:]
        if name in ("true", "false", "null"):
            hint = f"a constant is written `{name}`"
        problem = f'{self._describe(holders)} has no field "{name}"'
        return TypeFinding(UNKNOWN_FIELD, certain, problem, hint, site.origin)

    def _nearby(self, name: str, holders: tuple[str, ...]) -> str:
        """Say where the field is, if it is up to three steps further in."""
        level = dict.fromkeys(holders, "")
        for _ in range(3):
            level = {
                inner: f"{path}{key}."
                for holder, path in reversed(level.items())
                for key, inner in reversed((self.table.fields(holder) or {}).items())
                if key != "status" and self.table.fields(inner)
            }
            if paths := [path for holder, path in level.items() if self.table.field_type(holder, name)]:
                return f'did you mean "{min(paths, key=len)}{name}"?'
        return ""

    def _describe(self, holders: tuple[str, ...]) -> str:
        kinds = self.table.kind_names
        parents = _either({each.rpartition(".")[2] for each in holders})
        owners = _either({kinds[each] for each in self.subject if isinstance(each, str) and each in kinds})
        is_inner = not any(each in kinds or each in given.TYPES for each in holders)
        return f"{parents}, in {owners}," if owners and is_inner and self._is_of_subject(holders) else parents

    def _is_of_subject(self, holders: tuple[str, ...]) -> bool:
        seen: set[str] = set()
        pending = [each for each in self.subject if isinstance(each, str)]
        while pending and not seen.issuperset(holders):
            if (name := pending.pop()) not in seen:
                seen.add(name)
                pending += (each.lstrip("[]{}") for each in (self.table.fields(name) or {}).values())
        return not seen.isdisjoint(holders)


def _either(names: set[str], most: int = 4) -> str:
    return " or ".join(sorted(names)[:most]) + (" or the rest" if len(names) > most else "")
