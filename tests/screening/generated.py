"""Random rules, for the corners of each language that the catalogue does not visit.

A case holds many rules. Each matches only the objects that are named for it, so none hides another's fault.
"""

import re

from ostiary.model.errors import InputError
from tests.differential import classic_filters
from tests.differential.areas import foreach, operators, pattern_anchors, pattern_scalars
from tests.differential.classic_cases import cluster_policy, condition, random_pod, some
from tests.screening.cases import OPEN_GROUP, case_of, compiled
from tests.screening.cluster import WRITERS
from tests.support import cel_generator


def generated_cases(rng, rounds, rules=20):
    makers = {"scalars": _scalar, "operators": _operator, "anchors": _anchors, "loops": _loop, "cel": _cel}
    cases = []
    for number in range(rounds):
        cases += [_keyed(rng, f"generated/{name}-{number}", make, rules) for name, make in makers.items()]
        cases += [_selecting(rng, f"generated/match-{number}-{each}") for each in range(3)]
    return cases


def _keyed(rng, name, make, count):
    rules, seeds = [], []
    while len(rules) < count:
        key = f"r{len(rules)}"
        validate, bodies = make(rng)
        resources = {"kinds": sorted({each["kind"] for each in bodies}), "names": [f"{key}-*"]}
        rule = {"name": key, "match": {"any": [{"resources": resources}]}, "validate": validate}
        if _compiles(rule):
            rules.append(rule)
            for number, body in enumerate(bodies):
                seeds.append(body | {"metadata": body["metadata"] | {"name": f"{key}-{number}"}})
    return case_of(name, [cluster_policy("keyed", rules)], seeds)


def _compiles(rule):
    try:
        compiled([cluster_policy("trial", [rule])])
    except InputError:
        return False
    return True


def _holding(spec):
    return {"apiVersion": f"{OPEN_GROUP}/v1", "kind": "OpenService", "metadata": {}, "spec": spec}


def _scalar(rng):
    plain = rng.choice([*pattern_scalars.TYPED, *pattern_scalars.WORDS])
    pattern = plain if rng.random() < 0.3 else pattern_scalars.random_pattern(rng)
    key = rng.choice(["x", "x", "=(x)", "(x)"])
    values = [_holding({"x": value}) for value in rng.sample(pattern_scalars.VALUES, 12)]
    fields = {key: pattern} | ({"y": "?*"} if key == "(x)" else {})
    return {"pattern": {"spec": fields}}, [_holding({}), *values]


def _operator(rng):
    family = rng.choice(operators.FAMILIES)
    written = rng.choice([each for each in family if each is not None])
    side = rng.choice(["key", "key", "value"])
    test = condition(written, rng.choice(list(operators.OPPOSITE)), written) | {side: operators.REQUESTED}
    values = [written, *rng.sample(family, 5), *rng.sample(operators.VALUES, 6)]
    return {"deny": {"conditions": {"all": [test]}}}, [_holding({"x": value}) for value in values]


def _anchors(rng):
    patterns = [pattern_anchors.random_pattern(rng, pattern_anchors.POD) for _ in range(2)]
    return {"pattern": patterns[0]} if rng.random() < 0.8 else {"anyPattern": patterns}, _pods(rng)


def _loop(rng):
    return {"foreach": [foreach.random_check(rng) for _ in range(rng.choice([1, 1, 2]))]}, _pods(rng)


def _pods(rng):
    identities = [{}, {"apiVersion": f"{OPEN_GROUP}/v1", "kind": "OpenPod"}] * 4
    return [random_pod(rng, "pod") | identity for identity in identities]


def _cel(rng):
    expression = rng.choice(["{}", "!({})"]).format(cel_generator.expression(rng, "bool", rng.randint(1, 3)))
    cel = {
        "variables": [{"name": "o", "expression": "object.spec"}],
        "expressions": [{"expression": re.sub(r"\bo\b", "variables.o", expression)}],
    }
    document = cel_generator.DOCUMENT
    shuffled = dict(zip(document, rng.sample(list(document.values()), len(document)), strict=True))
    return {"cel": cel}, [_holding(each) for each in (document, shuffled, {})]


def _selecting(rng, name):
    """A rule that denies whatever it matches, if it comes from the test. Some only audit in places."""
    ours = condition(WRITERS, "AnyIn", "{{ request.userInfo.groups }}")
    rule = {
        "name": "deny",
        "match": classic_filters.random_block(rng),
        "preconditions": {"all": [ours]},
        "validate": {"deny": {}, "allowExistingViolations": False},
    } | some(rng, exclude=classic_filters.random_block(rng, with_kinds=False))
    bodies = [classic_filters.random_object(rng, number) for number in range(20)]
    spec = {"containers": [{"name": "web", "image": "web"}]}
    seeds = [
        each | {"spec": spec} if each["kind"] == "Pod" else each
        for each in bodies
        if each["kind"] != "Deployment"
    ]
    overrides = [
        {"action": "Enforce", "namespaces": ["shop-*"]},
        {"action": "Audit", "namespaceSelector": rng.choice(classic_filters.SELECTORS[4:])},
    ]
    spec = some(rng, validationFailureActionOverrides=overrides)
    return case_of(name, [cluster_policy("selecting", [rule], **spec)], seeds)
