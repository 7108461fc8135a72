"""A cleanup policy as a DeletingPolicy."""

from collections.abc import Iterator

from ostiary.backends.cel.checks.conditions import print_conditions
from ostiary.ir.effects import Delete
from ostiary.tools.migrating.writing.documents import PolicyDraft
from ostiary.tools.migrating.writing.rules import RuleSource
from ostiary.tools.migrating.writing.specs import filled, named_conditions, variables_of

_AS_IF = ["CREATE"]  # A stored object is read as one that is being created.


def write_deleting(source: RuleSource, delete: Delete) -> Iterator[PolicyDraft]:
    printer = source.printer(_AS_IF)
    tests = source.matched.conditions(printer, _AS_IF)
    tests |= {
        f"condition-{at}": test for at, test in enumerate(print_conditions(printer, source.preconditions), 1)
    }
    spec = {
        "schedule": source.policy.triggers.schedule,
        "deletionPropagationPolicy": delete.propagation,
        "matchConstraints": source.matched.constraints(()),
        "variables": variables_of(printer),
        "conditions": named_conditions(tests),
    }
    yield PolicyDraft("DeletingPolicy", filled(spec))
