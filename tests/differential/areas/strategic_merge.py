"""Strategic merge patches, with and without anchors, compared by the objects that they leave."""

import json
from functools import partial

from tests.differential.classic_cases import in_order_of_names, mutations, random_pod, several
from tests.differential.comparison import Comparison

LABELS = [{"app": "new"}, {"+(app)": "new"}, {"+(team)": "a"}, {"team": "a"}]
CONTAINER_EDITS = [
    {"imagePullPolicy": "IfNotPresent"},
    {"+(imagePullPolicy)": "IfNotPresent"},
    {"imagePullPolicy": None},
    {"securityContext": {"runAsUser": 5}},
    {"securityContext": {"+(privileged)": False}},
    {"+(securityContext)": {"runAsUser": 5}},
    {"resources": {"limits": {"+(memory)": "1Gi"}}},
    {"env": [{"name": "A", "value": "9"}]},
    {"env": [{"name": "Z", "value": "9"}, {"name": "B", "$patch": "delete"}]},
    {"env": [{"(name)": "A", "value": "9"}]},
    {"ports": [{"containerPort": 80, "name": "http"}]},
    {"args": ["-x"]},
]
SELECTORS = [
    {"name": "app"},
    {"name": "new"},
    {"(name)": "*"},
    {"(name)": "app | db"},
    {"(image)": "*:latest"},
    {"(image)": "!corp.io/*", "(imagePullPolicy)": "Always"},
    {"(name)": "?*", "(securityContext)": {"privileged": True}},
    {"name": "app", "(image)": "nginx*"},
]
SPEC_EDITS = [
    {"hostNetwork": False},
    {"+(hostNetwork)": False},
    {"hostNetwork": None},
    {"securityContext": {"+(fsGroup)": 1, "runAsNonRoot": True}},
    {"securityContext": {"$patch": "replace", "fsGroup": 1}},
    {"securityContext": {"$patch": "delete"}},
    {"securityContext": {}},
    {"imagePullSecrets": [{"name": "pull"}]},
    {"tolerations": [{"key": "new", "operator": "Exists"}]},
    {"+(tolerations)": [{"key": "new", "operator": "Exists"}]},
    {"tolerations": [{"(key)": "gpu", "effect": "NoSchedule"}]},
    {"volumes": [{"name": "extra", "emptyDir": {}}]},
    {"volumes": [{"name": "cache", "$patch": "delete"}]},
    {"volumes": [{"(emptyDir)": {"+(sizeLimit)": "1Gi"}}]},
    {"volumes": [{"(hostPath)": {"path": "/v*"}, "$patch": "delete"}]},
    {"volumes": []},
]
GATES = [
    {"(hostNetwork)": True},
    {"<(hostNetwork)": False},
    {"(securityContext)": {"runAsNonRoot": True}},
    {"containers": [{"<(image)": "corp.io/*"}]},
    {"initContainers": [{"<(image)": "nginx*"}]},
    {"volumes": [{"<(emptyDir)": {}}]},
]


def compare(rng, long):
    def make_pods(namespace):
        return [random_pod(rng, f"{namespace}-{at}", namespace) for at in range(5 if long else 3)]

    rules = [{"mutate": {"patchStrategicMerge": random_patch(rng)}} for _ in range(150 if long else 20)]
    for rule, pod, theirs, ours in mutations(rules, make_pods):
        patch = rule["mutate"]["patchStrategicMerge"]
        yield Comparison(
            (patch, pod), theirs, ours, "" if theirs == ours else row_of(patch, pod, theirs, ours)
        )


def joined(parts):
    """Of two parts for one field, the later stands."""
    by_field = {key.strip("+<()"): (key, value) for part in parts for key, value in part.items()}
    return dict(by_field.values())


def random_patch(rng):
    parts = several(rng, SPEC_EDITS) if rng.random() < 0.5 else []
    if rng.random() < 0.6:
        # The program crashes on a list with two items that have anchors.
        items = [rng.choice(SELECTORS) | joined(several(rng, CONTAINER_EDITS))]
        items += [{"name": "proxy", "image": "proxy:1"}] * (rng.random() < 0.2)
        parts.append({rng.choice(["containers", "containers", "initContainers"]): items})
    labels = joined(several(rng, LABELS)) if not parts or rng.random() < 0.3 else {}
    if rng.random() < 0.3:
        parts.insert(0, rng.choice(GATES))
    if labels and rng.random() < 0.2:
        labels = joined([{rng.choice(["(app)", "<(app)"]): "web"}, labels])
    return ({"spec": joined(parts)} if parts else {}) | ({"metadata": {"labels": labels}} if labels else {})


def row_of(patch, pod, theirs, ours):
    """Set aside what each row explains, in turn, until the two objects are the same."""
    for row, set_aside in (
        ("merge-keeps-order", in_order_of_names),
        ("merge-empty-object", without_empty_objects),
        *((row, partial(without_field, key)) for key, row in anchored_lists(patch)),
    ):
        theirs, ours = set_aside(theirs), set_aside(ours)
        if theirs == ours:
            return row
    return ""


def anchored_lists(patch):
    """Yield the name of each list in a patch whose first item falls under a row, with that row."""
    for key, value in enumerate(patch) if isinstance(patch, list) else patch.items():
        if isinstance(key, str) and key != "foreach" and isinstance(value, list):
            text = json.dumps(value[:1])
            if '"(' not in text and '"+(' not in text:
                continue
            if "name" in value[0]:
                yield key, "merge-named-item"
            elif key == "tolerations":
                yield key, "merge-unnamed-items"
            elif '"+(' in text or '"(name)": "A"' in text:
                yield key, "merge-anchors-of-first-item"
            elif any(f"({field})" in value[0] for field in value[0]):
                yield key, "merge-condition-and-edit"
        elif isinstance(value, dict | list):
            yield from anchored_lists(value)


def without_empty_objects(value):
    if isinstance(value, list):
        return list(map(without_empty_objects, value))
    if not isinstance(value, dict):
        return value
    return {key: inner for key, item in value.items() if (inner := without_empty_objects(item)) != {}}


def without_field(name, value):
    if not isinstance(value, dict):
        return value
    return {key: without_field(name, item) for key, item in value.items() if key != name}
