"""Random expressions give what Google's C++ CEL gives, on the generated path and on the exact one."""

from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_math, ext_optional, ext_strings

from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.cel.declarations import combined, dispatch
from ostiary.lang.cel.environment import KYVERNO, LANGUAGE, OPERATORS, PATCHES, Environment
from ostiary.lang.cel.values import BoolKey, Duration, Timestamp, Uint
from ostiary.model.errors import BudgetExceeded, EvalError, SourceError
from tests.support.cel import evaluate, scope_of, typed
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


@pytest.mark.parametrize("seed", range(3))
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


TEXTS = [
    "",
    "a",
    "1",
    "-",
    "é\x00",
    "%",
    "(",
    "1e999",
    "/",
    "[::1",
    "0/0",
    "\\",
    "a:b@c",
    "9" * 5000,
    "%.9f%s",
    "a: &a [*a]",
]
NUMBERS = [0, -1, 2**63 - 1, -(2**63), Uint(2**64 - 1), 0.5, -1e308, float("nan"), float("inf")]
SAMPLES = [
    *TEXTS,
    *NUMBERS,
    True,
    None,
    b"",
    b"\xff",
    [],
    TEXTS,
    NUMBERS,
    [[], {}],
    {},
    {1: None},
    {"a": "b"},
]
MADE = """timestamp(253402300799) timestamp(-62135596800) duration('-2562047h') optional.none() quantity('9e999')
    url('a://[::1]:/%ff?%') ip('::') cidr('0.0.0.0/0') semver('1.0.0-a') format.date() format.qualifiedName()"""


def test_every_function_gives_a_value_of_its_declared_type_or_an_evaluation_error():
    random = Random(0)
    samples = SAMPLES + [evaluate(source) for source in MADE.split()]
    library = combined(OPERATORS + LANGUAGE + KYVERNO + PATCHES)
    for name, overloads in (*library.functions.items(), *library.methods.items()):
        for each in overloads:
            pools = [[s for s in samples if kinds is None or type(s) in kinds] for kinds in each.parameters]
            for _ in range(60 if each.pure and all(pools) else 0):
                arguments = [random.choice(pool) for pool in pools]
                with suppress(EvalError, BudgetExceeded):
                    value = dispatch(name, [each], scope_of({}).context, *arguments)
                    assert each.result in (None, type(value)), (name, arguments)


def test_mangled_text_is_refused_or_runs_and_traces():
    random, ran = Random(0), 0
    for _ in range(1500):
        source = expression(random, depth=2)
        place = random.randrange(len(source))
        source = (
            source[:place]
            + random.choice(["", *".?,:(){}[]'`-\\x0 "])
            + source[place + random.randrange(3) :]
        )
        with suppress(SourceError):
            program = compile_cel(source, Environment(frozenset("o")))
            program.trace(scope_of({"o": DOCUMENT}))
            ran += 1
            with suppress(EvalError):
                evaluate(source, {"o": DOCUMENT})
    assert ran > 100
