"""Builds the policies and objects of the classic areas, and asks both sides about them."""

import re

from tests.differential.programs import kyverno_apply, ostiary_apply

AUTOGEN = "pod-policies.kyverno.io/autogen-controllers"
IMAGES = ["nginx", "nginx:latest", "nginx:1.25", "corp.io/app:2", "corp.io/db:latest"]
_RULES_PER_CALL = 50  # Every rule is matched against every object.


def cluster_policy(name, rules, *, autogen="none", **spec):
    metadata = {"name": name, "annotations": {AUTOGEN: autogen} if autogen else {}}
    spec = {"background": False, "validationFailureAction": "Enforce", "rules": rules} | spec
    return {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": metadata, "spec": spec}


def rule(name, kind="Pod", resources=None, **body):
    return {"name": name, "match": {"any": [{"resources": {"kinds": [kind]} | (resources or {})}]}} | body


def condition(key, operator, value):
    return {"key": key, "operator": operator, "value": value}


def holder(name, **spec):
    """An object for any value: offline, neither side checks a schema."""
    metadata = {"name": name, "namespace": "shop"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "spec": spec}


def some(rng, chance=0.5, **fields):
    return {key: value for key, value in fields.items() if rng.random() < chance}


def several(rng, items, most=2):
    return rng.sample(items, rng.randint(1, min(most, len(items))))


def random_container(rng, name):
    ports = [{"containerPort": port} | some(rng, name=f"p{port}") for port in several(rng, [80, 443, 8080])]
    return {"name": name, "image": rng.choice(IMAGES)} | some(
        rng,
        imagePullPolicy=rng.choice(["Always", "Never"]),
        securityContext=some(rng, 0.7, privileged=rng.random() < 0.4, runAsUser=rng.choice([0, 1000])),
        ports=ports,
        env=[{"name": each, "value": rng.choice("12")} for each in several(rng, ["A", "B", "C"])],
        args=several(rng, ["-v", "-q", "run"]),
        resources={"limits": some(rng, 0.7, memory=rng.choice(["64Mi", "2Gi"]), cpu="500m")},
    )


def random_pod(rng, name, namespace="shop"):
    labels = some(rng, app=rng.choice(["web", "db"]), tier=rng.choice(["front", "back"]))
    metadata = {"name": name, "namespace": namespace} | some(rng, 0.8, labels=labels or {"app": "web"})
    sources = [{"emptyDir": {}}, {"emptyDir": {"medium": "Memory"}}, {"hostPath": {"path": "/var"}}]
    spec = {"containers": [random_container(rng, each) for each in several(rng, ["app", "db", "log"], 3)]}
    spec |= some(
        rng,
        0.4,
        initContainers=[random_container(rng, "init")],
        hostNetwork=rng.random() < 0.5,
        securityContext=some(rng, 0.7, runAsNonRoot=rng.random() < 0.5, fsGroup=2000),
        volumes=[{"name": each} | rng.choice(sources) for each in several(rng, ["cache", "data"])],
        tolerations=[{"key": each, "operator": "Exists"} for each in several(rng, ["gpu", "spot"])],
    )
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def ask_both(policies, resources, **given):
    theirs, ours = kyverno_apply(policies, resources, **given), ostiary_apply(policies, resources, **given)
    assert theirs.statuses, theirs.output[:3000]
    assert ours.statuses, ours.output[:3000]
    return theirs, ours


def dropped(applied):
    """The policies that the program lists as invalid, and does not run."""
    return set(re.findall(r"^[0-9]+\. (\S+)$", applied.output, re.MULTILINE))


def statuses(rules, resources, **given):
    """Yield each rule and resource, with Kyverno's status and Ostiary's; None where there is no result."""
    theirs, ours = ask_both([cluster_policy("p", rules)], resources, **given)
    for each in rules:
        for resource in resources:
            key = ("p", each["name"], resource["metadata"]["name"])
            yield each, resource, theirs.statuses.get(key), ours.statuses.get(key)


def mutations(rules, make_resources, *, autogen="none"):
    """Yield each rule with each of its own objects, and from both sides the object that results, or "error"."""
    for start in range(0, len(rules), _RULES_PER_CALL):
        batch = {f"n{at}": body for at, body in enumerate(rules[start : start + _RULES_PER_CALL])}
        written = [rule(name, resources={"namespaces": [name]}, **body) for name, body in batch.items()]
        resources = [each for name in batch for each in make_resources(name)]
        sides = ask_both([cluster_policy("p", written, autogen=autogen)], resources, objects=True)
        erred = [{key[2] for key, status in side.statuses.items() if status == "error"} for side in sides]
        for resource in resources:
            name = resource["metadata"]["name"]
            theirs, ours = (
                "error" if name in errors else side.objects.get(name, resource)
                for side, errors in zip(sides, erred, strict=True)
            )
            yield batch[resource["metadata"]["namespace"]], resource, theirs, ours


def in_order_of_names(value):
    """The same value, but for the order of items that have a name or a port."""
    if isinstance(value, dict):
        return {key: in_order_of_names(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    items = list(map(in_order_of_names, value))
    keyed = all(isinstance(item, dict) for item in items)
    return (
        sorted(items, key=lambda item: str(item.get("containerPort", item.get("name")))) if keyed else items
    )
