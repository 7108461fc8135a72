"""Finds the rules whose checks can share one generated function with other rules' checks."""

from typing import TYPE_CHECKING

from ostiary.ir.effects import Validate
from ostiary.ir.expressions import Cel
from ostiary.ir.policy import Rule
from ostiary.ir.validations import Holds

if TYPE_CHECKING:
    from ostiary.lang.cel.fusion import Claim

_MAX_CHARACTERS = 6000  # in one claim; a larger one has little to gain, and takes long to compile


def claim_of(rule: Rule) -> "Claim | None":
    """None unless the checks, and the bindings that they read, are all brief CEL about the request alone."""
    checks = rule.effect.checks if isinstance(rule.effect, Validate) else ()
    tests = [check.test for check in checks if isinstance(check, Holds)]
    if not tests or len(tests) < len(checks):
        return None
    from ostiary.lang.cel.fusion import SHARED_NAMES, Claim  # Only CEL's users import it.

    wanted = {name for test in tests for name in test.reads}
    variables: dict[str, Cel] = {}
    for binding in reversed(rule.bindings):
        name, value = binding.name, binding.value
        if name in wanted:
            if name in SHARED_NAMES or name in variables or not isinstance(value, Cel):
                return None
            wanted = wanted - {name} | value.reads
            variables[name] = value
    size = sum(len(each.source) for each in (*tests, *variables.values()))
    if not wanted <= SHARED_NAMES or size > _MAX_CHARACTERS:
        return None
    return Claim(list(reversed(variables.items())), tests)
