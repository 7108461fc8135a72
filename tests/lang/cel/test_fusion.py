"""A fused function vouches only for rules that hold, and the engine's results do not change with it."""

import re
from random import Random

from ostiary.engine.evaluation import Options, validate
from ostiary.engine.sieve import REVIEWS_BEFORE_FUSING
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.summary import Phase
from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.cel.environment import Environment
from ostiary.lang.cel.fusion import UNKNOWN, Claim, fuse
from ostiary.lang.program import Binding
from ostiary.lang.scope import Context, layer
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from tests.support.cel import outcome, scope_of
from tests.support.cel_generator import DOCUMENT, expression
from tests.support.cel_policies import checks, compiled, matching, named, pod, policy

ENVIRONMENT = Environment(frozenset({"object", "variables.v"}), checked=False)


def about_object(source):
    return re.sub(r"\bo\b", "object", source)


def random_claim(random):
    if random.random() < 0.5:
        loop = f"o.{random.choice(['maps', 'ints'])}.all(x, {expression(random, 'bool', 1, ('x',))})"
        return Claim((), [compile_cel(about_object(loop), ENVIRONMENT)])
    value, *tests = [expression(random, "any", 1)] + [
        expression(random, "bool", 2, ("variables.v",)) for _ in range(2)
    ]
    bindings = [Binding("variables.v", compile_cel(about_object(value), ENVIRONMENT))]
    return Claim(bindings, [compile_cel(about_object(test), ENVIRONMENT) for test in tests])


def outcomes(claim):
    scope = scope_of({"object": DOCUMENT}).bind(layer(claim.bindings))
    return [outcome(test.run, scope) for test in claim.tests]


def test_only_claims_that_hold_are_proved():
    random, proved = Random(0), 0
    claims = [random_claim(random) for _ in range(500)]
    # A claim that fails to evaluate spoils its whole group, so most groups are made without one.
    sound = [claim for claim in claims if all(type(each) is bool for each in outcomes(claim))]
    for pool in (sound, claims[:100]):
        for start in range(0, len(pool), 4):
            group = pool[start : start + 4]
            covered, failing = fuse(group)
            failed = failing(scope_of({"object": DOCUMENT}))
            for bit, claim in enumerate(group):
                if failed != UNKNOWN and covered >> bit & 1:
                    holds = all(each is True for each in outcomes(claim))
                    assert holds != bool(failed >> bit & 1), [test.source for test in claim.tests]
                    proved += holds
    assert proved > 20


def vpol(name, *expressions, **spec):
    return policy("ValidatingPolicy", name, validations=checks(*expressions), **spec)


POLICIES = [
    vpol("a-tags", "object.spec.containers.all(c, !c.image.endsWith(':latest'))"),
    vpol(
        "b-conditional",
        "has(object.spec.hostPID)",
        matchConditions=named(old="object.metadata.name == 'old'"),
    ),
    vpol(
        "c-names",
        "object.spec.containers.all(c, c.name in variables.names)",
        variables=named(names="['app']"),
    ),
    vpol("d-same-name", "variables.names > 0", variables=named(names="size(object.spec.containers)")),
    vpol("e-clock", "time.now() > timestamp(0)"),
    vpol("f-strict", "object.spec.priority < 5"),
    *(
        vpol(
            name,
            "has(object.spec.hostPID)",
            matchConstraints=matching() | {"objectSelector": {"matchLabels": {"a": "b"}}},
        )
        for name in ("g-selected", "h-selected")
    ),
]
SUBJECTS = [
    pod(priority=1),
    pod("old", priority=9),
    pod(),
    pod(priority=1, containers=[]),
    pod(priority=1, containers=[{"name": "x", "image": "x:latest"}]),
    pod(priority=1, labels={"a": "b"}),
    pod(priority=1, labels={"a": "b"}, hostPID=True),
]


def test_a_busy_route_gives_the_same_results_and_counts():
    snapshot = Snapshot(compiled(*POLICIES).policies)

    def one_round():
        contexts = [Context(request_for(subject), FactTable()) for subject in SUBJECTS]
        results = [validate(snapshot, context, Options(keep_passes=False)).finish() for context in contexts]
        return results, snapshot.drain_tallies()

    plain = one_round()
    assert {str(result.status) for results in plain[0] for result in results} == {"fail", "error"}
    for _ in range(3 * REVIEWS_BEFORE_FUSING // len(SUBJECTS)):
        assert one_round() == plain
    request = request_for(SUBJECTS[0])
    left = snapshot.routed(Phase.VALIDATE, request.route).sift(scope_of({}, request=request))
    assert [routed.policy.name for routed in left] == ["b-conditional", "e-clock", "g-selected", "h-selected"]
