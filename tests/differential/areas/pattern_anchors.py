"""Validating patterns with anchors of every kind, at every depth, against varied Pods."""

import json

from tests.differential.classic_cases import random_pod, rule, several, statuses
from tests.differential.comparison import Comparison

# A tuple holds the leaves to choose from.
CONTAINER = {
    "name": ("app", "*", "!db"),
    "image": ("*:latest", "!*:latest", "corp.io/*"),
    "imagePullPolicy": ("Always", "?*"),
    "securityContext": {"privileged": (False, "false"), "runAsUser": (">0", 0)},
    "ports": [{"containerPort": ("<1024", 80), "name": ("p*",)}],
    "args": ("-*", ["!run"]),
}
POD = {
    "metadata": {"labels": {"app": ("web", "?*"), "t*": ("back", "*")}},
    "spec": {
        "containers": [CONTAINER],
        "initContainers": [CONTAINER],
        "hostNetwork": (False, True),
        "securityContext": {"runAsNonRoot": (True,), "fsGroup": (">0",)},
        "volumes": [{"name": ("cache",), "hostPath": {"path": ("/var", "!/var")}}],
    },
}


def compare(rng, long):
    rules = [
        rule(
            f"r{at}",
            validate={"pattern": random_pattern(rng, POD)}
            if at % 5
            else {"anyPattern": [random_pattern(rng, POD) for _ in range(2)]},
        )
        for at in range(250 if long else 30)
    ]
    pods = [random_pod(rng, f"o{at}") for at in range(24 if long else 10)]
    for each, pod, theirs, ours in statuses(rules, pods):
        known = "" if theirs == ours else row_of(each["validate"], pod, theirs, ours)
        yield Comparison((each["validate"], pod), theirs, ours, known)


def random_pattern(rng, shape):
    if isinstance(shape, tuple):
        return rng.choice(shape)
    if isinstance(shape, list):
        return [random_pattern(rng, shape[0])]
    pattern = {}
    for key in several(rng, list(shape), 3):
        anchors = ["{}"] * (16 if shape is POD else 4) + ["=({})"] * 3 + ["({})", "<({})", "X({})"]
        anchor = rng.choice(anchors + ["^({})"] * 2 * isinstance(shape[key], list))
        negates = anchor[0] == "X" and key not in (
            "metadata",
            "labels",
        )  # There a string crashes the program.
        pattern[anchor.format(key)] = "null" if negates else random_pattern(rng, shape[key])
    return pattern


def row_of(validate, pod, theirs, ours):
    tracked = any(sign in json.dumps(validate) for sign in ('"(', '"^(', '"X('))
    return "failure-called-error" if (theirs, ours) == ("error", "fail") and tracked else ""
