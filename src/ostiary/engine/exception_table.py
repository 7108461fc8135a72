"""Pairs exceptions with the rules that they name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from ostiary.engine.exception_index import RuleExceptions
from ostiary.ir.policy import PolicyException
from ostiary.model import wildcard
from ostiary.model.result import PolicyRef

_NO_EXCEPTIONS = RuleExceptions()

# The exceptions that name a policy, by their patterns for its rules' names.
Naming: TypeAlias = list[tuple[tuple[str, ...], RuleExceptions]]


class ExceptionTable:
    """Exceptions by the policies that they name. What has not changed is taken from an `earlier` table."""

    def __init__(
        self, exceptions: Iterable[PolicyException], earlier: "ExceptionTable | None" = None
    ) -> None:
        self.exceptions = tuple(exceptions)
        self._shared: dict[tuple[int, ...], RuleExceptions] = {}  # by the identities of their members
        self._joined: dict[tuple[int, ...], RuleExceptions] = {}  # by the identities of their parts
        listed: defaultdict[tuple[str, str, tuple[str, ...]], list[PolicyException]] = defaultdict(list)
        for exception in self.exceptions:
            for exempted in exception.exempted:
                for kind in exempted.kinds:
                    listed[kind, exempted.policy, exempted.rules].append(exception)
        self._named: dict[tuple[str, str], Naming] = {}
        for (kind, policy, rules), members in listed.items():
            key = tuple(map(id, members))
            shared = self._shared.get(key) or (earlier and earlier._shared.get(key)) or _in_order(members)
            self._shared[key] = shared
            self._named.setdefault((kind, policy), []).append((rules, shared))
        if earlier:
            kept = set(map(id, self._shared.values()))
            self._joined = {key: each for key, each in earlier._joined.items() if kept.issuperset(key)}
        self._patterns = [key for key in self._named if wildcard.has_wildcard(key[1].removeprefix("*/"))]

    def holds_just(self, exceptions: Sequence[PolicyException]) -> bool:
        return exceptions is self.exceptions or list(map(id, exceptions)) == list(map(id, self.exceptions))

    def naming(self, policy: PolicyRef) -> Naming:
        keys = [(policy.kind, policy.key)]
        if policy.namespace:  # A namespaced policy of this name, in whichever namespace.
            keys.append((policy.kind, f"*/{policy.name}"))
        if self._patterns:
            keys += [
                key
                for key in self._patterns
                if key[0] == policy.kind and wildcard.matches(key[1], policy.key)
            ]
        return [each for key in keys for each in self._named.get(key, ())]

    def of_rule(self, naming: Naming, rule: str) -> RuleExceptions:
        parts = [each for patterns, each in naming if any(wildcard.matches(name, rule) for name in patterns)]
        if len(parts) < 2:
            return parts[0] if parts else _NO_EXCEPTIONS
        key = tuple(map(id, parts))
        if key not in self._joined:
            self._joined[key] = _in_order(exception for part in parts for exception in part)
        return self._joined[key]


def _in_order(exceptions: Iterable[PolicyException]) -> RuleExceptions:
    by_ref = {each.ref: each for each in exceptions}
    return RuleExceptions(sorted(by_ref.values(), key=lambda each: (-each.priority, each.ref)))
