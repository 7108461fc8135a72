"""`$retainKeys`, `$setElementOrder` and `$deleteFromPrimitiveList`, beside `kubectl patch`. Kyverno has none."""

import json

from ostiary.lang.pattern.merge import merge, parse_patch
from tests.differential.classic_cases import random_pod, several
from tests.differential.comparison import Comparison
from tests.differential.programs import offline

NAMES = ["a", "b", "c", "d", "e"]


def compare(rng, long):
    for _ in range(40 if long else 3):
        patch, pods = random_patch(rng), [pod_with_lists(rng, f"pod-{at}") for at in range(10)]
        words = ("patch", "--local", "-f", "-", "-o", "json", "-p", json.dumps(patch))
        done = offline("kubectl", *words, stdin="\n".join(map(json.dumps, pods)))
        assert not done.stderr, done.stderr
        patched = json.loads("[" + done.stdout.replace("}\n{", "},{") + "]")
        for pod, theirs in zip(pods, patched, strict=True):
            yield Comparison((patch, pod), theirs, merge(parse_patch(patch), pod))


def pod_with_lists(rng, name):
    pod = random_pod(rng, name)
    pod["metadata"]["finalizers"] = rng.sample(NAMES, 4)
    pod["spec"]["securityContext"] = {"runAsUser": 1, "fsGroup": 2, "runAsGroup": 3}
    pod["spec"]["initContainers"] = [{"name": each, "image": "init"} for each in several(rng, NAMES, 5)]
    return pod


def random_patch(rng):
    order = several(rng, NAMES, 4)
    spec = {
        "securityContext": {
            "$retainKeys": ["fsGroup", *several(rng, ["runAsUser", "runAsGroup"])],
            "fsGroup": 9,
        },
        "$setElementOrder/initContainers": [{"name": each} for each in order],
    }
    if rng.random() < 0.5:
        spec["initContainers"] = [{"name": rng.choice(order), "image": "new"}]
    directive = rng.choice(["$deleteFromPrimitiveList", "$setElementOrder"])
    return {"metadata": {f"{directive}/finalizers": several(rng, NAMES, 3)}, "spec": spec}
