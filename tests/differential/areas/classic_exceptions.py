"""PolicyExceptions of the kyverno.io group: the rules that they name, `match`, `conditions` and `podSecurity`."""

from tests.differential.classic_cases import (
    ask_both,
    cluster_policy,
    condition,
    random_pod,
    rule,
    several,
    some,
)
from tests.differential.classic_filters import USER, random_block, random_object, values_for
from tests.differential.comparison import Comparison

TESTS = [
    condition("{{ request.object.metadata.labels.env || '' }}", "Equals", "prod"),
    condition("{{ request.object.metadata.name }}", "AnyIn", ["web-*", "db-*"]),
    condition("{{ request.object.kind }}", "NotEquals", "Pod"),
    condition("{{ request.object.metadata.labels.team }}", "Equals", "a"),
]
EXCLUSIONS = [
    {"controlName": "Host Namespaces"},
    {"controlName": "HostPath Volumes"},
    {"controlName": "Privileged Containers", "images": ["*"]},
    {"controlName": "Privileged Containers", "images": ["nginx*"]},
    {"controlName": "Host Namespaces", "restrictedField": "spec.hostNetwork", "values": ["true"]},
    {"controlName": "Host Namespaces", "restrictedField": "spec.hostPID", "values": ["true"]},
    {"controlName": "HostPath Volumes", "restrictedField": "spec.volumes[*].hostPath", "values": ["path"]},
    {
        "controlName": "Privileged Containers",
        "images": ["corp.io/*"],
        "restrictedField": "spec.containers[*].securityContext.privileged",
        "values": ["true"],
    },
]
EVERY_POD = {"any": [{"resources": {"kinds": ["Pod"]}}]}


def compare(rng, long):
    rules = [rule(name, "*", validate={"deny": {}}) for name in ("check", "other")]
    resources = [random_object(rng, at) for at in range(15 if long else 10)]
    yield from ask(
        [(rules, [random_spec(rng) for _ in range(1 + at % 2)]) for at in range(70 if long else 16)],
        resources,
    )

    def pod_security():
        own = some(rng, 0.3, exclude=several(rng, EXCLUSIONS))
        specs = [
            {"match": EVERY_POD, "podSecurity": several(rng, EXCLUSIONS, 3), "names": ("{}", ["check"])}
            for _ in range(rng.choice([1, 1, 2]))
        ]
        return [
            rule("check", validate={"podSecurity": {"level": "baseline", "version": "latest"} | own})
        ], specs

    if long:
        yield from ask([pod_security() for _ in range(30)], [random_pod(rng, f"o{at}") for at in range(16)])


def random_spec(rng):
    policy = rng.choice(["{}"] * 8 + ["*", "{}*", "p*", "shop/{}"])
    names = several(rng, ["check", "*", "ch*", "?ther", "autogen-check", "Check"])
    conditions = some(
        rng, 0.7, any=several(rng, TESTS) if rng.random() < 0.8 else [], all=several(rng, TESTS)
    )
    match = (
        random_block(rng, bare=False) if rng.random() < 0.7 else {"any": [{"resources": {"kinds": ["*"]}}]}
    )
    return {"names": (policy, names), "match": match} | some(rng, 0.4, conditions=conditions)


def exception(name, policy, spec):
    template, rules = spec["names"]
    named = {"exceptions": [{"policyName": template.format(policy), "ruleNames": rules}], "background": False}
    return {
        "apiVersion": "kyverno.io/v2",
        "kind": "PolicyException",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": named | {key: value for key, value in spec.items() if key != "names"},
    }


def ask(cases, resources):
    policies = [cluster_policy(f"p{at}", rules) for at, (rules, _) in enumerate(cases)]
    exceptions = [
        exception(f"e{at}-{other}", f"p{at}", spec)
        for at, (_, specs) in enumerate(cases)
        for other, spec in enumerate(specs)
    ]
    sides = ask_both(policies, resources, exceptions=exceptions, values=values_for("CREATE"), user=USER)
    for at, (rules, specs) in enumerate(cases):
        for each in rules:
            for resource in resources:
                key = (f"p{at}", each["name"], resource["metadata"]["name"])
                theirs, ours = (side.statuses.get(key) for side in sides)
                known = "" if theirs == ours else row_of(specs, resource, theirs, ours)
                yield Comparison((specs, each["name"], each["validate"], resource), theirs, ours, known)


def row_of(specs, resource, theirs, ours):
    filters = [each["resources"] for spec in specs for listed in spec["match"].values() for each in listed]
    # A filter that only Kyverno takes to match also lets its exception's error void the others.
    if any("CREATE" not in each.get("operations", ["CREATE"]) for each in filters):
        return "exception-operations"
    if resource["kind"] == "Namespace" and any("namespaceSelector" in each for each in filters):
        return "exception-namespace-selector"
    return ""
