"""Learns a custom kind's plural from the policies, where no CRD gives it."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ostiary.facts.catalog import built_in_kinds
from ostiary.ir.match import Match, Resources, leaves
from ostiary.ir.policy import Policy
from ostiary.model.kinds import ApiResource, guess_plural


class NamedPlurals:
    """A wrong guess (`redises` for `redis`) would match no policy, and so seem to pass them all."""

    def __init__(self, policies: Iterable[Policy]) -> None:
        self._named = {pair for policy in policies for rule in policy.rules for pair in _named(rule.match)}

    def corrected(self, resource: ApiResource) -> ApiResource:
        kind = resource.kind.lower()
        if resource.plural != guess_plural(kind) or resource.kind in built_in_kinds(resource.group):
            return resource
        spellings = (
            resource.plural,
            kind + "s",
            kind + "es",
            kind[:-1] + "ies",
            *[kind] * kind.endswith("s"),
        )
        named = (each for each in spellings if {(resource.group, each), ("*", each)} & self._named)
        return replace(resource, plural=next(named, resource.plural))


def _named(match: Match) -> Iterator[tuple[str, str]]:
    for leaf in leaves(match, excluded=True):
        if isinstance(leaf, Resources):
            yield from ((group, each.partition("/")[0]) for group in leaf.groups for each in leaf.resources)
