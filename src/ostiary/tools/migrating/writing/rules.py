"""What the policies for all kinds of rule share: their selection, conditions, variables and names."""

import hashlib
import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ostiary.backends.cel.checks.conditions import print_conditions
from ostiary.backends.cel.expressions.context import request_printer, text_code, with_context
from ostiary.backends.cel.expressions.printer import Findings, Printer
from ostiary.backends.cel.text.code import FALSE, TRUE, Code, all_of
from ostiary.backends.cel.text.layout import lay_out
from ostiary.backends.cel.text.syntax import looks_up, typed_as_bool, typed_as_string
from ostiary.dialects.classic.conditions import read_conditions
from ostiary.dialects.classic.tenancy import tenant_of
from ostiary.documents.fields import Field
from ostiary.ir.comparisons import Comparisons as Conditions
from ostiary.model.values import Json, JsonObject
from ostiary.tools.migrating.writing.copied_cel import carried_over
from ostiary.tools.migrating.writing.rule_syntax import reads_operation
from ostiary.tools.migrating.writing.selection import Coverage

API_VERSION = "policies.kyverno.io/v1"
WRITES = ("CREATE", "UPDATE")

_MAX_NAME_LENGTH = 63


class PolicyDraft(Struct, frozen=True):
    """A policy that has no name yet. `suffix` tells it from the others of its rule."""

    kind: str
    spec: JsonObject
    suffix: str = ""


class RuleSource(Struct, frozen=True):
    """A classic rule, and how to convert it."""

    spec: Field
    rule: Field
    found: Findings
    keep_existing_violations: bool = True

    @property
    def selection(self) -> Coverage:
        return Coverage(self.rule, self.found)

    def printer(self, operations: Sequence[str], *, of_old: bool = False) -> Printer:
        bare = request_printer(self.found, self.selection.type_name, operations, of_old=of_old)
        return with_context(bare, self.rule["context"])

    def preconditions(self, operations: Sequence[str]) -> Conditions:
        """Without those that each of these operations meets."""
        conditions = read_conditions(self.rule["preconditions"])
        left = [
            each
            for each in conditions.all
            if not all(self._settles(Conditions((), (each,)), op) is TRUE for op in operations)
        ]
        either = Conditions(conditions.any)
        return Conditions(
            () if all(self._settles(either, op) is TRUE for op in operations) else conditions.any, tuple(left)
        )

    def operations(self, allowed: Sequence[str], usual: Sequence[str]) -> list[str]:
        """Those for which the preconditions can hold, or be an error."""
        conditions = read_conditions(self.rule["preconditions"])
        return [op for op in self.selection.operations(allowed, usual) if not self._rules_out(conditions, op)]

    def _rules_out(self, conditions: Conditions, operation: str) -> bool:
        parts = [Conditions(conditions.any), *(Conditions((), (each,)) for each in conditions.all)]
        if not any(self._settles(part, operation) is FALSE for part in parts):
            return False
        # What follows a false condition of `all` is not evaluated.
        last = next(
            (at for at, part in enumerate(parts) if at and self._settles(part, operation) is FALSE), None
        )
        scratch = replace(self, found=Findings(self.found.schemas))
        reached = Conditions(conditions.any, conditions.all[:last])
        return FALSE in print_conditions(scratch.printer([operation]), reached)

    def _settles(self, conditions: Conditions, operation: str) -> Code | None:
        if not all(
            reads_operation(each.key) or reads_operation(each.value)
            for each in conditions.any + conditions.all
        ):
            return None
        scratch = replace(self, found=Findings(self.found.schemas))
        return all_of(*print_conditions(scratch.printer([operation]), conditions))

    def gates(
        self, printer: Printer, operations: Sequence[str], usual: Sequence[str]
    ) -> tuple[list[Json], Code]:
        """The matchConditions, and a guard for the effect: preconditions that need a lookup."""
        inline, conditions = replace(printer, variables=None), self.preconditions(operations)
        matched, unexcluded = self.selection.conditions(inline, operations, usual)
        tests, guard = print_conditions(inline, conditions), TRUE
        if any(map(looks_up, tests)):
            tests, guard = [], all_of(*print_conditions(printer, conditions))
        numbered = {f"precondition{f'-{at}' * (len(tests) > 1)}": test for at, test in enumerate(tests, 1)}
        return [
            *named_conditions({"match": matched, "exclude": unexcluded} | numbered),
            *carried_over(self.rule["celPreconditions"].value),
            *carried_over(self.spec["webhookConfiguration"]["matchConditions"].value),
        ], guard

    def kind(self, kind: str) -> str:
        return "Namespaced" * bool(tenant_of(self.rule)) + kind

    def settings(self, *, failure_policy: bool = True) -> JsonObject:
        hook = self.spec["webhookConfiguration"]
        failure, timeout = (
            hook["failurePolicy"] or self.spec["failurePolicy"],
            hook["timeoutSeconds"] or self.spec["webhookTimeoutSeconds"],
        )
        return {
            "failurePolicy": failure.value if failure_policy else None,
            "webhookConfiguration": timeout.value and {"timeoutSeconds": timeout.value},
        }

    def annotations(self, printer: Printer) -> list[Json]:
        properties = self.rule["reportProperties"].text_map()
        return [
            {"key": key, "valueExpression": typed_as_string(text_code(printer, text)).text}
            for key, text in properties.items()
        ]


def without_autogen(constraints: JsonObject) -> JsonObject:
    """Left to itself, a CEL policy about Pods covers their controllers, which have policies of their own."""
    only_pods = [rule["resources"] for rule in constraints["resourceRules"]] == [["pods"]]
    return {"autogen": {"podControllers": {"controllers": []}}} if only_pods else {}


def named_conditions(tests: dict[str, Code]) -> list[JsonObject]:
    return [
        {"name": name, "expression": lay_out(typed_as_bool(test).text)}
        for name, test in tests.items()
        if test is not TRUE
    ]


def variables_of(printer: Printer) -> list[Json]:
    return [
        {"name": name, "expression": lay_out(code.text)} for name, code in (printer.variables or {}).items()
    ]


def switches(**enabled: bool | None) -> JsonObject:
    return {name: {"enabled": value} for name, value in enabled.items() if value is not None}


def filled(spec: JsonObject) -> JsonObject:
    return {key: value for key, value in spec.items() if value}


def object_name(*parts: str) -> str:
    """A valid name that is short enough for a label's value, where reports put it."""
    name = re.sub(r"[^a-z0-9.]+", "-", "-".join(filter(None, parts)).lower()).strip("-.")
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    return f"{name[: _MAX_NAME_LENGTH - 7].rstrip('-.')}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
