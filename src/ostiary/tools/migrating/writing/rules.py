"""A rule on its way to becoming policies, and what those have whatever its effect."""

from collections.abc import Sequence

from msgspec import Struct

from ostiary.backends.cel.destination import Destination
from ostiary.backends.cel.expressions.context import with_bindings
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.request import request_printer
from ostiary.backends.cel.expressions.scope import Findings
from ostiary.backends.cel.text.syntax import typed_as_string
from ostiary.ir.bindings import Condition
from ostiary.ir.comparisons import Comparisons
from ostiary.ir.expressions import JmesPath
from ostiary.ir.policy import Policy, Rule
from ostiary.lang.cel.environment import KYVERNO, PATCHES
from ostiary.model.values import JsonObject
from ostiary.tools.migrating.writing.selection import MatchedResources

WRITES = ("CREATE", "UPDATE")


class RuleSource(Struct, frozen=True):
    policy: Policy
    rule: Rule
    found: Findings
    matched: MatchedResources
    keep_existing_violations: bool = True

    @property
    def preconditions(self) -> Comparisons:
        return comparisons_among(self.rule.conditions)

    def printer(self, operations: Sequence[str], *, of_old: bool = False) -> Printer:
        destination = Destination(KYVERNO + PATCHES, confined=bool(self.policy.ref.namespace))
        bare = request_printer(self.found, destination, self.matched.type_name, operations, of_old=of_old)
        return with_bindings(bare, self.rule.bindings)

    def settings(self, *, failure_policy: bool = True) -> JsonObject:
        timeout = self.policy.webhook.timeout_seconds
        return {
            "failurePolicy": "Ignore" if failure_policy and not self.policy.fail_closed else None,
            "webhookConfiguration": timeout and {"timeoutSeconds": timeout},
        }

    def annotations(self, printer: Printer) -> list[JsonObject]:
        return [
            {"key": each.name, "valueExpression": typed_as_string(printer.read(each.value).code).text}
            for each in self.rule.properties
            if isinstance(each.value, JmesPath)
        ]


def comparisons_among(conditions: Sequence[Condition]) -> Comparisons:
    """A classic rule or exception has at most one set of them; its other conditions are in CEL."""
    return next((each.test for each in conditions if isinstance(each.test, Comparisons)), Comparisons())
