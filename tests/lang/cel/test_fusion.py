"""A fused function speaks only for rules that surely hold or fail."""

import re
from collections import Counter
from random import Random

from ostiary.backends.python.expressions.cel import cel_program
from ostiary.dialects.admission.expressions import checked
from ostiary.lang.cel.environment import Environment
from ostiary.lang.cel.fusion import Claim, fuse
from ostiary.lang.program import CompiledBinding, layer
from ostiary.model.errors import Origin
from tests.support.cel import outcome, scope_of
from tests.support.cel_generator import DOCUMENT, expression

ENVIRONMENT = Environment(frozenset({"object", "variables.v"}), checked=False)


def written(source):
    return checked(source, ENVIRONMENT, Origin())


def about_object(source):
    return re.sub(r"\bo\b", "object", source)


def random_claim(random):
    if random.random() < 0.5:
        loop = f"o.{random.choice(['maps', 'ints'])}.all(x, {expression(random, 'bool', 1, ('x',))})"
        return Claim((), [written(about_object(loop))])
    value, *tests = [expression(random, "any", 1)] + [
        expression(random, "bool", 2, ("variables.v",)) for _ in range(2)
    ]
    bindings = [("variables.v", written(about_object(value)))]
    return Claim(bindings, [written(about_object(test)) for test in tests])


def outcomes(claim):
    scope = scope_of({"object": DOCUMENT}).bind(
        layer(CompiledBinding(name, cel_program(each)) for name, each in claim.variables)
    )
    return [outcome(cel_program(test).run, scope) for test in claim.tests]


def test_a_claim_is_said_to_hold_or_fail_only_if_it_does():
    random, seen = Random(0), Counter()
    claims = [random_claim(random) for _ in range(500)]
    for start in range(0, len(claims), 5):
        group = claims[start : start + 5]
        bits, judge = fuse(group)
        found = judge(scope_of({"object": DOCUMENT}))
        for claim, own in zip(group, bits, strict=True):
            if own and not found & own[1]:
                results = outcomes(claim)
                assert all(type(each) is bool for each in results), [test.source for test in claim.tests]
                held = [not found & own[1] << place + 1 for place in range(len(results))]
                assert held == results, [test.source for test in claim.tests]
                assert all(results) != bool(found & own[0])
                seen[all(results)] += 1
    assert min(seen[True], seen[False]) > 20


def test_an_error_leaves_the_other_claims_and_an_unread_variable_standing():
    def claim(test, value="0"):
        return Claim(
            [("variables.v", written(value))],
            [written(test)],
        )

    bits, judge = fuse(
        [
            claim("object.text.size == 1"),
            claim("has(object.text.e)"),  # To Python, "e" is in "text".
            claim("!has(object.absent) || variables.v == 1", "object.absent"),
            claim("variables.v == 1", "object.absent"),
            claim("object.text == 'other'"),
        ]
    )
    found = judge(scope_of({"object": {"text": "text"}}))
    verdicts = ["unknown" if found & unknown else not found & failed for failed, unknown in bits]
    assert verdicts == ["unknown", "unknown", True, "unknown", False]


def test_the_deepest_loops_that_are_generated_can_be_fused():
    for depth in range(14, 19):
        source = "".join(f"object.ints.all(v{n}, " for n in range(depth)) + "false" + ")" * depth
        bits, judge = fuse([Claim((), [written(source)])])
        assert bits == [None] or judge(scope_of({"object": {"ints": [1]}})) == bits[0][0]
        assert bits != [None] or depth > 16
