"""Random expressions give what Google's C++ CEL gives, on the generated path and on the exact one."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_math, ext_optional, ext_strings

from ostiary.lang.cel.values import BoolKey, Duration, Timestamp, Uint
from ostiary.model.errors import EvalError, SourceError
from tests.support.cel import evaluate, typed
from tests.support.cel_generator import DOCUMENT, expression

ERROR = "an error"
ORACLE = cel.NewEnv(
    variables={"o": cel.Type.DYN},
    extensions=[
        ext_bindings.ExtBindings(),
        ext_lists.ExtLists(),
        ext_math.ExtMath(),
        ext_optional.ExtOptional(),
        ext_strings.ExtStrings(),
    ],
)


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, BoolKey):
        return value.value
    if isinstance(value, Duration | Timestamp):
        span = timedelta(microseconds=value.nanos // 1000)
        return span if isinstance(value, Duration) else datetime.fromtimestamp(0, UTC) + span
    return int(value) if isinstance(value, Uint) else value


def ours(source):
    try:
        return typed(plain(evaluate(source, {"o": DOCUMENT}, checked=False, strict_presence=True)))
    except EvalError:
        return ERROR


def theirs(source):
    program = ORACLE.compile(source, disable_check=True)
    try:
        value = program.eval(data={"o": DOCUMENT})
    except RuntimeError:  # it abandons the whole expression on a repeated key, which CEL lets `||` absorb
        return None
    return ERROR if value.type() == cel.Type.ERROR else typed(value.plain_value())


def comparable(random):
    return expression(random, random.choice(["bool", "bool", "bool", "int", "uint", "double", "string"]))


@pytest.mark.parametrize("seed", range(4))
def test_values_and_errors_agree_with_the_cpp_implementation(seed):
    random, errors = Random(seed), Counter()
    for _ in range(500):
        source = comparable(random)
        expected = theirs(source)
        assert ours(source) == expected or expected is None, source
        errors[expected is ERROR] += 1
    assert min(errors[True], errors[False]) > 100


@pytest.mark.parametrize("seed", range(2))
def test_checking_refuses_or_changes_nothing(seed):
    """`evaluate` itself holds the generated code to the exact evaluator, with the API server's `has`."""
    random, accepted = Random(seed), 0
    for _ in range(400):
        source = expression(random, depth=4)
        try:
            checked = typed(evaluate(source, {"o": DOCUMENT}))
        except (SourceError, EvalError):
            continue
        accepted += 1
        assert checked == typed(evaluate(source, {"o": DOCUMENT}, checked=False)), source
    assert accepted > 100
