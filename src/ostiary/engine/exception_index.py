"""Finds the few exceptions that may cover a request, however many there are."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from ostiary.analysis.exception_keys import Clause, Place, RequestKey, values_at
from ostiary.backends.python.cache import code_of
from ostiary.ir.policy import PolicyException
from ostiary.ir.routing import may_match
from ostiary.model.request import Request, Route


class RuleExceptions(tuple[PolicyException, ...]):
    """The exceptions to a rule, highest priority first. Rules that have the same ones share this."""

    def near(self, request: Request) -> list[PolicyException]:
        """In order, all but those that are plainly for other namespaces, names or labels."""
        index = self._index
        found = index.keyed_for(request)
        return [self[at] for at in (sorted({*found, *index.unkeyed}) if found else index.unkeyed)]

    def has_key_for(self, request: Request) -> bool:
        """Tell whether one that names its requests may cover this one."""
        found = self._index.keyed_for(request)
        return bool(found) and any(may_match(self[at].match, request.route) for at in found)

    def may_cover_any(self, route: Route) -> bool:
        """Tell whether one that names no requests may cover those on a route."""
        return any(may_match(self[at].match, route) for at in self._index.unkeyed)

    @cached_property
    def in_background(self) -> "RuleExceptions":
        return RuleExceptions(each for each in self if each.background)

    @cached_property
    def _index(self) -> "_KeyIndex":
        return _KeyIndex([code_of(each).keys for each in self])


class _KeyIndex:
    """The positions of exceptions. Each is filed under the one of its clauses that the fewest others share."""

    def __init__(self, clauses: Sequence[Sequence[Clause]]) -> None:
        self.unkeyed = [at for at, each in enumerate(clauses) if not each]
        self._clauses = clauses
        filed: dict[RequestKey, list[int]] = {}
        for at, each in enumerate(clauses):
            if len(each) > 1:
                each = [min(each, key=lambda clause: sum(len(filed.get(key, ())) for key in clause))]
            for key in each[0] if each else ():
                filed.setdefault(key, []).append(at)
        # By the place, and by how much of its text counts.
        tables: defaultdict[Place, dict[int | None, dict[str, list[int]]]] = defaultdict(dict)
        for (place, text, is_prefix), positions in filed.items():
            tables[place].setdefault(len(text) if is_prefix else None, {})[text] = positions
        self._tables = [(place, list(by_length.items())) for place, by_length in tables.items()]

    def keyed_for(self, request: Request) -> list[int]:
        found: list[int] = []
        for place, tables in self._tables:
            for value in values_at(place, request):
                if isinstance(value, str):
                    for length, table in tables:
                        if positions := table.get(value[:length]):
                            found += positions
        return found and [at for at in found if self._has_all_keys(request, at)]

    def _has_all_keys(self, request: Request, at: int) -> bool:
        clauses = self._clauses[at]
        return len(clauses) == 1 or all(_has_key(request, clause) for clause in clauses)


def _has_key(request: Request, clause: Clause) -> bool:
    return any(
        value == text or (is_prefix and isinstance(value, str) and value.startswith(text))
        for place, text, is_prefix in clause
        for value in values_at(place, request)
    )
