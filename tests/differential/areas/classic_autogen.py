"""Classic rules about Pods, as they are derived for each kind of controller."""

import json

from tests.differential.areas import foreach, pattern_anchors, strategic_merge
from tests.differential.classic_cases import (
    AUTOGEN,
    ask_both,
    cluster_policy,
    condition,
    dropped,
    mutations,
    random_pod,
    several,
    some,
)
from tests.differential.comparison import Comparison

CONTROLLERS = {
    "DaemonSet": "apps/v1",
    "Deployment": "apps/v1",
    "ReplicaSet": "apps/v1",
    "StatefulSet": "apps/v1",
    "Job": "batch/v1",
    "CronJob": "batch/v1",
    "ReplicationController": "v1",
}
ANNOTATIONS = ["", "", "", "", "", "", "all", "none", "Deployment", "CronJob", "Job,CronJob,StatefulSet"]
TESTS = [
    condition("{{ request.object.spec.hostNetwork || `false` }}", "Equals", True),
    condition("{{ request.object.metadata.labels.app || '' }}", "Equals", "web"),
    condition("{{ request.object.spec.containers[].image }}", "AnyIn", ["*:latest"]),
    condition("{{ length(request.object.spec.containers) }}", "GreaterThan", 1),
    condition("{{ images.containers.*.registry }}", "AllIn", ["corp.io"]),
    condition("{{ request.object.kind }}", "NotEquals", "Job"),
    condition("{{ request.\"object\".metadata.labels.app || '' }}", "Equals", "outer"),
    condition("{{ request.object.metadata.name || '' }}", "Equals", "o*"),
    condition("{{ request.namespace }}", "Equals", "shop"),
    condition("{{ count }}", "Equals", 1),
]
NAMESPACE_TEST = condition("{{ request.object.metadata.namespace || '' }}", "Equals", "shop")
CONTEXT = [{"name": "count", "variable": {"jmesPath": "length(request.object.spec.containers)"}}]
FILTERS = [{"kinds": ["Pod"]}] * 8 + [
    {"kinds": ["Pod"], "namespaces": ["shop"]},
    {"kinds": ["Pod"], "operations": ["CREATE"]},
    {"kinds": ["Pod"], "names": ["o*"]},
    {"kinds": ["Pod"], "selector": {"matchLabels": {"app": "*"}}},
    {"kinds": ["Pod", "Deployment"]},
    {"kinds": ["v1/Pod"]},
]
EXCLUDED = [{"namespaces": ["lab"]}, {"kinds": ["Pod"], "namespaces": ["lab"]}, {"kinds": ["Job"]}]
RULE_NAMES = ("r", "autogen-r", "autogen-cronjob-r")


def compare(rng, long):
    policies = [
        cluster_policy(f"p{at}", [random_rule(rng)], autogen=rng.choice(ANNOTATIONS))
        for at in range(80 if long else 15)
    ]
    resources = [
        controller(kind, random_pod(rng, f"o-{kind.lower()}-{namespace}", namespace))
        for kind in CONTROLLERS
        for namespace in (("shop", "lab") if long else ("shop",))
    ]
    sides = ask_both(policies, resources)
    for policy in policies:
        if policy["metadata"]["name"] in dropped(sides[0]):
            continue
        for resource in resources:
            keys = [(policy["metadata"]["name"], rule, resource["metadata"]["name"]) for rule in RULE_NAMES]
            theirs, ours = (
                " ".join(f"{side.statuses[key]} {key[1]}" for key in keys if key in side.statuses)
                for side in sides
            )
            case = policy["spec"]["rules"][0] | policy["metadata"]["annotations"]
            known = "" if theirs == ours else row_of(case, resource, theirs, ours)
            yield Comparison((case, resource), theirs, ours, known)

    def make_controllers(namespace):
        kinds = ["CronJob", *rng.sample(list(CONTROLLERS), 2)]
        return [
            controller(kind, random_pod(rng, f"{namespace}-{at}", namespace)) for at, kind in enumerate(kinds)
        ]

    rules = [{"mutate": random_mutation(rng)} for _ in range(30 if long else 6)]
    for rule, resource, theirs, ours in mutations(rules, make_controllers, autogen=""):
        known = "" if theirs == ours else mutation_row(rule["mutate"], resource, theirs, ours)
        yield Comparison((rule, resource), theirs, ours, known)


def controller(kind, pod):
    labels = {key: value for key, value in pod["metadata"].items() if key == "labels"}
    spec = {"template": {"metadata": labels, "spec": pod["spec"]}}
    return {
        "apiVersion": CONTROLLERS[kind],
        "kind": kind,
        "metadata": pod["metadata"] | {"labels": {"app": "outer"}},
        "spec": {"jobTemplate": {"spec": spec}} if kind == "CronJob" else spec,
    }


def random_block(rng, resources):
    return rng.choice(
        [{"resources": resources}, *({key: [{"resources": resources}]} for key in ("any", "all"))]
    )


def random_rule(rng):
    def conditions():
        return {rng.choice(["any", "all"]): several(rng, [*TESTS, NAMESPACE_TEST])}

    forms = [
        {"pattern": pattern_anchors.random_pattern(rng, pattern_anchors.POD)},
        {"anyPattern": [{"spec": {"containers": [each]}} for each in rng.sample(foreach.PATTERNS[:3], 2)]},
        {"deny": {"conditions": conditions()}},
        {"foreach": [foreach.random_check(rng)]},
        {"podSecurity": {"level": "baseline", "version": "latest"}},
    ]
    rule = {"name": "r", "match": random_block(rng, rng.choice(FILTERS)), "context": CONTEXT}
    rule |= some(rng, 0.25, preconditions=conditions(), exclude=random_block(rng, rng.choice(EXCLUDED)))
    return rule | {"validate": rng.choice(forms)}


def random_mutation(rng):
    if rng.random() < 0.6:
        return {"patchStrategicMerge": strategic_merge.random_patch(rng)}
    loop = {"list": foreach.CONTAINERS, "patchStrategicMerge": rng.choice(foreach.MERGES[:5])}
    return {"foreach": [loop | some(rng, 0.3, order=rng.choice(["Ascending", "Descending"]))]}


def mutation_row(mutate, resource, theirs, ours):
    if any("order" in loop for loop in mutate.get("foreach", ())) and ours != "error":
        return "autogen-drops-foreach-fields"
    return strategic_merge.row_of(mutate, resource, theirs, ours)


def row_of(case, resource, theirs, ours):
    if not theirs and (case.get(AUTOGEN) == "all" or "v1/Pod" in str(case["match"])):
        return "autogen-more-policies"
    if json.dumps(NAMESPACE_TEST) in json.dumps(case):
        return "autogen-namespace"
    theirs, ours = (each.partition(" ")[0] or None for each in (theirs, ours))
    loops = case["validate"].get("foreach")
    if not loops:
        return pattern_anchors.row_of(case["validate"], resource, theirs, ours)
    if loops[0].get("elementScope") is False:
        return "autogen-element-scope"
    # The derived rule is copied through JSON, which leaves out an empty `any`.
    return (
        "autogen-empty-any" if "'any': []" in str(loops) else foreach.check_row(loops, resource, theirs, ours)
    )
