"""`foreach` in validation and mutation: lists, nesting, preconditions, `elementScope` and `order`."""

import json

from tests.differential.areas import strategic_merge
from tests.differential.classic_cases import (
    condition,
    mutations,
    random_pod,
    rule,
    several,
    some,
    statuses,
)
from tests.differential.comparison import Comparison

CONTAINERS = "request.object.spec.containers"
LISTS = [
    CONTAINERS,
    f"{CONTAINERS}[]",
    f"{CONTAINERS}[0]",
    f"{CONTAINERS}[?name != 'db']",
    "request.object.spec.initContainers",
    "request.object.spec.initContainers || `[]`",
    "request.object.spec.[initContainers, containers][]",
]
TESTS = [
    condition("{{ element.image }}", "Equals", "*:latest"),
    condition("{{ element.name }}", "AnyNotIn", ["app", "init"]),
    condition("{{ elementIndex }}", "GreaterThan", 0),
    condition("{{ element.imagePullPolicy || '' }}", "Equals", "Always"),
    condition("{{ length(element.args || `[]`) }}", "Equals", 1),
]
# These read a key that some elements lack.
RISKY_TESTS = [
    condition("{{ element.imagePullPolicy }}", "Equals", "Never"),
    condition("{{ element.securityContext.runAsUser }}", "Equals", 0),
]
PATTERNS = [
    {"image": "corp.io/*"},
    {"(name)": "app", "imagePullPolicy": "Always"},
    {"=(securityContext)": {"=(privileged)": False}},
    {"name": "{{ element.name }}"},
]
INNER_LOOPS = [
    {"list": "element.ports", "pattern": {"containerPort": "<1024"}},
    {"list": "element.args || `[]`", "deny": {"conditions": [condition("{{ element }}", "Equals", "run")]}},
    {"list": "element.args", "pattern": {"image": "nginx*"}},
    {"list": "element.env[]", "elementScope": False, "pattern": {"image": "nginx*"}},
    {
        "list": "element.ports[]",
        "deny": {"conditions": {"all": [condition("{{ elementIndex0 }}", "Equals", "{{ elementIndex1 }}")]}},
    },
]
MERGES = [
    {"spec": {"containers": [{"name": "{{ element.name }}", "workingDir": "/{{ elementIndex }}"}]}},
    {"spec": {"containers": [{"(name)": "{{ element.name }}", "+(imagePullPolicy)": "Never"}]}},
    {"spec": {"volumes": [{"name": "for-{{ element.name }}", "emptyDir": {}}]}},
    {"metadata": {"annotations": {"last": "{{ element.name }}"}}},
    {"metadata": {"annotations": {"+(first)": "{{ element.name }}"}}},
    {"metadata": {"annotations": {"{{ element.name }}": "{{ element.imagePullPolicy }}"}}},
]
OPERATIONS = [
    {"op": "add", "path": "/spec/containers/{{elementIndex}}/workingDir", "value": "/{{ element.name }}"},
    {"op": "add", "path": "/spec/hostname", "value": "{{ element.name }}"},
    {"op": "add", "path": "/spec/imagePullSecrets/-", "value": {"name": "{{ element.name }}"}},
    {"op": "remove", "path": "/spec/containers/{{elementIndex}}/args"},
    {"op": "replace", "path": "/spec/containers/{{elementIndex}}/image", "value": "m/{{ element.image }}"},
]
INNER_OPERATION = {
    "op": "add",
    "path": "/spec/containers/{{elementIndex0}}/ports/{{elementIndex1}}/hostIP",
    "value": "{{ element0.name }}",
}


def compare(rng, long):
    rules = [
        rule(f"r{at}", validate={"foreach": [random_check(rng) for _ in range(rng.choice([1, 1, 2]))]})
        for at in range(150 if long else 20)
    ]
    pods = [random_pod(rng, f"o{at}") for at in range(16 if long else 8)]
    for each, pod, theirs, ours in statuses(rules, pods):
        loops = each["validate"]["foreach"]
        yield Comparison(
            (loops, pod), theirs, ours, "" if theirs == ours else check_row(loops, pod, theirs, ours)
        )

    def make_pods(namespace):
        return [random_pod(rng, f"{namespace}-{at}", namespace) for at in range(4)]

    edits = [random_edits(rng) for _ in range(100 if long else 10)]
    for each, pod, theirs, ours in mutations([{"mutate": {"foreach": each}} for each in edits], make_pods):
        loops = each["mutate"]["foreach"]
        yield Comparison(
            (loops, pod), theirs, ours, "" if theirs == ours else edit_row(loops, pod, theirs, ours)
        )


def random_conditions(rng):
    tests = TESTS + RISKY_TESTS * (rng.random() < 0.3)
    either = [] if rng.random() < 0.1 else several(rng, tests)
    return rng.choice(
        [{"any": either}, {"all": several(rng, tests)}, {"any": either, "all": [rng.choice(tests)]}]
    )


def random_loop(rng, lists):
    return {"list": rng.choice(lists)} | some(rng, 0.4, preconditions=random_conditions(rng))


def random_check(rng):
    bodies = [
        {"deny": {"conditions": random_conditions(rng)}},
        {"pattern": rng.choice(PATTERNS)} | some(rng, 0.2, elementScope=True),
        {"anyPattern": rng.sample(PATTERNS, 2)},
        {"elementScope": False, "pattern": {"metadata": {"labels": {"app": "{{ element.name }}"}}}},
        {"foreach": [rng.choice(INNER_LOOPS)]},
    ]
    return random_loop(rng, LISTS) | rng.choice(bodies)


def random_edits(rng):
    """No loop follows a merge, since it would go through the items in another order."""
    first = random_edit(rng)
    return [first] if "patchStrategicMerge" in first else [first, random_edit(rng)]


def random_edit(rng):
    order = some(rng, order=rng.choice(["Ascending", "Descending"]))
    inner = {"list": "element.ports || `[]`", "patchesJson6902": json.dumps([INNER_OPERATION])}
    if rng.random() < 0.5:
        return random_loop(rng, LISTS) | order | {"patchStrategicMerge": rng.choice(MERGES)}
    body = (
        {"foreach": [inner]}
        if rng.random() < 0.2
        else {"patchesJson6902": json.dumps(several(rng, OPERATIONS))}
    )
    return (
        random_loop(rng, LISTS[:2]) | order | body if "foreach" not in body else {"list": CONTAINERS} | body
    )


def is_risky(conditions):
    return any(json.dumps(each) in json.dumps(conditions) for each in RISKY_TESTS)


def check_row(loops, pod, theirs, ours):
    if theirs == "error" and any(is_risky(loop.get("preconditions")) for loop in loops):
        return "foreach-precondition-missing-key"
    if (ours == "error" or (theirs, ours) == ("error", "fail")) and any(
        is_risky(loop.get("deny")) for loop in loops
    ):
        return "foreach-element-error"
    return ""


def edit_row(loops, pod, theirs, ours):
    if "error" in (theirs, ours):
        return ""
    return strategic_merge.row_of([loop.get("patchStrategicMerge", {}) for loop in loops], pod, theirs, ours)
