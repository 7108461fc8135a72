"""What CEL must know of a kind: the plural that requests name it by, and the type of its objects."""

from collections.abc import Sequence

from ostiary.analysis.schemas import ANY, KnownKind, Schemas
from ostiary.backends.cel.checks.custom_kinds import published_plural
from ostiary.backends.cel.expressions.scope import Findings
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.match import Kind
from ostiary.model.kinds import guess_plural


def known_kind(schemas: Schemas, kind: Kind) -> KnownKind | None:
    return next(iter(_known_kinds(schemas, kind)), None)


def _known_kinds(schemas: Schemas, kind: Kind) -> list[KnownKind]:
    """Those of the version that is named go first."""
    fitting = (
        each
        for each in schemas.kinds
        if each.resource.kind == kind.kind and kind.group in ("*", each.resource.group)
    )
    return sorted(fitting, key=lambda each: each.resource.version != kind.version)


def plural_of(found: Findings, kind: Kind) -> str:
    known = known_kind(found.schemas, kind)
    plural = known.resource.plural if known else published_plural(kind)
    if plural is None:
        plural = guess_plural(kind.kind)
        note = f'the plural of {kind.kind} is taken to be "{plural}"; give its CRD, or --cluster, to be sure'
        found.notes[note] = True
    return plural


def resources_of(found: Findings, kind: Kind) -> list[str]:
    """As a webhook rule lists them. A kind that several groups have may have another plural in each."""
    if kind.kind in ("Scale", "Eviction", "Binding") or kind.kind.endswith("Options"):
        raise Unprintable(f"write the kind {kind.kind} as its parent and subresource, like Deployment/scale")
    known = [each.resource.plural for each in _known_kinds(found.schemas, kind)]
    plurals = ["*"] if kind.kind == "*" else dict.fromkeys(known or [plural_of(found, kind)])
    return [f"{plural}/{kind.subresource}" if kind.subresource else plural for plural in plurals]


def type_of_kinds(schemas: Schemas, kinds: Sequence[Kind]) -> str:
    """The schema of the object, where the kinds share one or keep their Pod template in one place."""
    if all((kind.kind, kind.subresource) == ("Pod", "exec") for kind in kinds):
        return "PodExecOptions"
    found = [known_kind(schemas, kind) if kind.subresource in ("", "status") else None for kind in kinds]
    return _common_type([each.type_name for each in found if each], schemas.types) if all(found) else ANY


def _common_type(names: list[str], types: dict[str, dict[str, str]]) -> str:
    """A type with the fields that any of these has, where those that have a field agree on it."""
    distinct = sorted(set(names))
    if len(distinct) == 1 or not all(name in types for name in distinct):
        return distinct[0] if len(distinct) == 1 else ANY
    joined = "|".join(distinct) + "|"
    if joined not in types:
        types[joined] = {}
        for key in {key for name in distinct for key in types[name]}:
            types[joined][key] = _common_type(
                [types[name][key] for name in distinct if key in types[name]], types
            )
    return joined
