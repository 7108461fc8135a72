"""The screen passes nothing on which the engine would use up its budget, which is a denial."""

import pytest

from ostiary.engine.snapshot import Snapshot
from tests.support.cel_policies import compiled, exception, named
from tests.support.classic_policies import classic, condition
from tests.support.random_rules import SAMPLES, about_samples, sample
from tests.support.screens import Screened, as_sent

PASSED, DENIED = (True, True), (False, False)
NAMED = "object.metadata.name == 'it'"
SCAN = "object.spec.long.exists(a, a == 1)"
SMALL = {"long": [0], "short": [0], "text": "a", "rows": [{"cells": [0]}, {"cells": [1]}]}


@pytest.fixture(scope="module")
def large():
    """Each field, taken alone, fits in a request."""
    long = [0] * 1_100_000
    rows = [{"cells": long}, {"cells": [1]}]
    return {"long": long, "short": [0] * 100, "text": "a" * 2_000_000, "rows": rows}


def verdicts(body, *specs):
    found = Screened(compiled(body).policies)
    return [found.judge(as_sent(sample(spec=each))) for each in specs]


@pytest.mark.parametrize(
    "expression",
    [
        pytest.param(f"{SCAN} || {NAMED}", id="a loop before the operand that decides"),
        pytest.param(f"!({SCAN} && !({NAMED}))", id="the same with &&"),
        pytest.param(f"(has(object.spec.long) ? {SCAN} : false) || {NAMED}", id="in a branch"),
        pytest.param(f"object.spec.long.all(a, a in object.spec.long) || {NAMED}", id="a search in a loop"),
        pytest.param(f"1 in object.spec.long || {NAMED}", id="a search"),
        pytest.param(f"sets.intersects(object.spec.long, [1]) || {NAMED}", id="sets"),
        pytest.param(f"cel.bind(found, {SCAN}, found) || {NAMED}", id="a bound value"),
        pytest.param(f"variables.found || {NAMED}", id="a variable"),
        pytest.param(f"variables['found'] || {NAMED}", id="a variable by its key"),
        pytest.param(f"variables.again || {NAMED}", id="a variable in a variable"),
        pytest.param(
            f"object.spec.short.all(a, object.spec.text.contains('b') || {NAMED})", id="a long string"
        ),
        pytest.param(
            "object.spec.rows.exists(row, 1 in row.cells)", id="an item before the one that decides"
        ),
        pytest.param("object.spec.long.exists(a, true)", id="a body that always holds"),
        pytest.param(
            "(object.spec.short + object.spec.long).exists(a, a == 0)", id="the rest of a joined list"
        ),
        pytest.param("0 in object.spec.short + object.spec.long", id="a search of a joined list"),
        pytest.param("sets.contains(object.spec.long, [])", id="an empty set"),
    ],
)
def test_a_scan_that_does_not_decide_still_counts(expression, large):
    body = about_samples(expression, variables=named(found=SCAN, again="variables.found"))
    assert verdicts(body, SMALL, large) == [PASSED, DENIED]


def test_a_scan_in_an_earlier_condition_counts(large):
    body = about_samples("false", matchConditions=named(first=SCAN, second=f"!({NAMED})"))
    assert verdicts(body, SMALL, large) == [PASSED, DENIED]


def test_a_long_string_that_a_classic_loop_copies_counts(large):
    test = condition("{{ to_string(request.object.spec.text) }}", "Equals", True)
    loop = {"list": "request.object.spec.short", "deny": {"conditions": [test]}}
    assert verdicts(classic(SAMPLES | {"validate": {"foreach": [loop]}}), SMALL, large) == [PASSED, DENIED]


@pytest.mark.parametrize(
    "erring",
    [
        "object.spec.absent.exists(a, a == 1)",
        "'a' in object.spec.absent.deeper",
        "object.spec.absent.lowerAscii().contains('a')",
        "object.spec == oldObject.spec",
        "object.spec.rows.all(row, row.absent.matches('a'))",
    ],
)
def test_an_operand_that_lacks_a_key_is_still_outweighed(erring):
    assert verdicts(about_samples(f"{erring} || {NAMED}"), SMALL) == [PASSED]


@pytest.mark.parametrize(("name", "verdict"), [("it", PASSED), ("other", DENIED)])
def test_an_exception_that_is_too_costly_changes_no_verdict(name, verdict, large):
    bundle = compiled(about_samples(NAMED), exception(matchConditions=named(costly=f"!{SCAN}")))
    found = Screened(bundle.policies)
    found.snapshot = Snapshot(bundle.policies, bundle.exceptions)
    assert found.judge(as_sent(sample(name=name, spec=large))) == verdict
