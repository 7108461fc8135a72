"""A rule as a snapshot holds it: with its policy, its exceptions and its running totals."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ostiary.backends.python.compiled import CompiledException, CompiledRule
from ostiary.backends.python.rules import compile_rule
from ostiary.ir.effects import VerifyImages
from ostiary.ir.match import Match
from ostiary.ir.policy import Policy, PolicyException, Rule
from ostiary.ir.routing import confined
from ostiary.model import wildcard
from ostiary.model.result import Status


class Tally(Struct, gc=False):
    """A rule's results so far, and the time that its `timed` evaluations took."""

    passed: int = 0
    failed: int = 0
    warned: int = 0
    skipped: int = 0
    errors: int = 0
    timed: int = 0
    seconds: float = 0.0

    def count(self, status: Status) -> None:
        field = _FIELDS[status]
        setattr(self, field, getattr(self, field) + 1)

    def drain(self) -> "Tally":
        """Return a copy, and start again."""
        drained = replace(self)
        self.passed = self.failed = self.warned = self.skipped = self.errors = self.timed = self.seconds = 0
        return drained


_FIELDS = {
    Status.PASS: "passed",
    Status.FAIL: "failed",
    Status.WARN: "warned",
    Status.SKIP: "skipped",
    Status.ERROR: "errors",
}


class ActiveException(Struct, frozen=True):
    exception: PolicyException
    code: CompiledException


class ActiveRule(Struct, frozen=True, eq=False):
    policy: Policy
    rule: Rule
    match: Match
    code: CompiledRule
    exceptions: tuple[ActiveException, ...]  # highest priority first
    tally: Tally

    @property
    def relies_on_others(self) -> bool:
        return isinstance(self.rule.effect, VerifyImages) and self.rule.effect.relies_on_others


def activate(policy: Policy, exceptions: Sequence[ActiveException]) -> list[ActiveRule]:
    """Prepare a policy's rules, each with the exceptions that name it."""
    ref = policy.ref
    naming = [
        (active, exempted.rules)
        for active in exceptions
        for exempted in active.exception.exempted
        if ref.kind in exempted.kinds and wildcard.matches(exempted.policy, ref.key)
    ]

    def exceptions_of(rule: Rule) -> tuple[ActiveException, ...]:
        found = {
            active.exception.ref: active
            for active, patterns in naming
            if any(wildcard.matches(pattern, rule.name) for pattern in patterns)
        }
        return tuple(found.values())

    return [
        ActiveRule(policy, rule, confined(ref, rule.match), compile_rule(rule), exceptions_of(rule), Tally())
        for rule in policy.rules
    ]
