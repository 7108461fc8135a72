"""A rule's preconditions as the operations that a policy lists, and as its matchConditions."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ostiary.analysis.reads import may_read
from ostiary.backends.cel.checks.conditions import print_conditions
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.scope import Findings
from ostiary.backends.cel.text.code import FALSE, TRUE, Code, all_of
from ostiary.backends.cel.text.syntax import looks_up
from ostiary.ir.comparisons import Comparisons
from ostiary.model.values import JsonObject
from ostiary.tools.migrating.writing.copied_cel import copied_conditions
from ostiary.tools.migrating.writing.rules import RuleSource
from ostiary.tools.migrating.writing.specs import named_conditions


def operations_of(source: RuleSource, candidates: Iterable[str]) -> list[str]:
    """Those that the rule matches, and for which its preconditions can hold or be an error."""
    return [each for each in candidates if source.matched.admits(each) and not _rules_out(source, each)]


def gates_of(
    source: RuleSource, printer: Printer, operations: Sequence[str]
) -> tuple[list[JsonObject], Code]:
    """The matchConditions, and a guard for the effect: preconditions that need a lookup."""
    inline, conditions = replace(printer, variables=None), _unsettled(source, operations)
    matched = source.matched.conditions(inline, operations)
    tests, guard = print_conditions(inline, conditions), TRUE
    if any(map(looks_up, tests)):
        tests, guard = [], all_of(*print_conditions(printer, conditions))
    numbered = {f"precondition{f'-{at}' * (len(tests) > 1)}": test for at, test in enumerate(tests, 1)}
    return named_conditions(matched | numbered) + copied_conditions(source.policy, source.rule), guard


def _unsettled(source: RuleSource, operations: Sequence[str]) -> Comparisons:
    """The preconditions, without those that each of these operations meets."""

    def always_holds(part: Comparisons) -> bool:
        return all(_settled(source, part, each) is TRUE for each in operations)

    conditions = source.preconditions
    left = tuple(each for each in conditions.all if not always_holds(Comparisons(all=(each,))))
    return Comparisons(() if always_holds(Comparisons(conditions.any)) else conditions.any, left)


def _rules_out(source: RuleSource, operation: str) -> bool:
    conditions = source.preconditions
    parts = [Comparisons(conditions.any), *(Comparisons(all=(each,)) for each in conditions.all)]
    false = [at for at, part in enumerate(parts) if _settled(source, part, operation) is FALSE]
    # What follows a false condition of `all` is not evaluated.
    reached = Comparisons(conditions.any, conditions.all[: next(filter(None, false), None)])
    return bool(false) and _on_trial(source, reached, operation) is FALSE


def _settled(source: RuleSource, conditions: Comparisons, operation: str) -> Code | None:
    """None unless each of the conditions is about the operation."""
    is_about = all(
        may_read((each.key, each.value), "request", "operation") for each in conditions.any + conditions.all
    )
    return _on_trial(source, conditions, operation) if is_about else None


def _on_trial(source: RuleSource, conditions: Comparisons, operation: str) -> Code:
    """Print for one operation, and keep no note of it."""
    scratch = replace(source, found=Findings(source.found.schemas))
    return all_of(*print_conditions(scratch.printer([operation]), conditions))
