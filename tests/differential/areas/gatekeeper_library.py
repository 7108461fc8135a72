"""The Rego of Gatekeeper's library, on its own samples with parts dropped or changed, against `opa`."""

import json

from ostiary.documents.files import read_documents
from ostiary.model.request import request_for
from tests.differential.comparison import Comparison
from tests.differential.rego_values import opa_values, our_value
from tests.support.needs import shared

ODD = [
    None,
    True,
    False,
    0,
    -1,
    1.5,
    65536,
    "",
    "*",
    "a",
    "1Gi",
    "500m",
    "/",
    "a:latest",
    [],
    {},
    ["a"],
    [{}],
]


def perturbed(rng, value):
    """Drop, repeat or replace one part, more often a deep one."""
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.04:
        return rng.choice([not value] * 9 + ODD if isinstance(value, bool) else ODD)
    copied = value.copy()
    key = rng.choice(list(value)) if isinstance(value, dict) else rng.randrange(len(value))
    key = "spec" if "spec" in value and isinstance(value, dict) and rng.random() < 0.7 else key
    if rng.random() < 0.15:
        del copied[key]
    elif isinstance(value, list) and rng.random() < 0.3:
        copied.append(perturbed(rng, value[key]))
    else:
        copied[key] = perturbed(rng, value[key])
    return copied


def modules_of(template):
    (target,) = template["spec"]["targets"]
    sources = [each["source"] for each in target.get("code", []) if each["engine"] == "Rego"] or [target]
    return [sources[0]["rego"], *sources[0].get("libs", [])]


def inventory_of(objects):
    inventory = {"cluster": {}, "namespace": {}}
    for each in objects:
        namespace = each["metadata"].get("namespace")
        place = inventory["namespace"].setdefault(namespace, {}) if namespace else inventory["cluster"]
        place.setdefault(each["apiVersion"], {}).setdefault(each["kind"], {})[each["metadata"]["name"]] = each
    return inventory


def some_input(rng, constraints, objects):
    subject, parameters = rng.choice(objects), rng.choice(constraints).get("spec", {}).get("parameters", {})
    review = request_for(subject).raw
    for _ in range(rng.randrange(4)):
        subject = perturbed(rng, subject)
    if rng.random() < 0.15:
        review = review | {"operation": "UPDATE", "oldObject": rng.choice(objects)}
    if rng.random() < 0.15:
        parameters = perturbed(rng, parameters)
    return {"review": review | {"object": subject}, "parameters": parameters}


def compare(rng, long):
    paths = sorted(shared("corpus/gatekeeper-library/library").rglob("template.yaml"))
    for path in paths if long else rng.sample(paths, 6):
        modules = modules_of(read_documents([path])[0].body)
        samples = [each.body for each in read_documents(sorted(path.parent.glob("samples/*/*.yaml")))]
        samples = [each["request"].get("object") if "request" in each else each for each in samples]
        constraints = [each for each in samples if each and each["apiVersion"].startswith("constraints.")]
        objects = [
            each for each in samples if each and each not in constraints and "name" in each["metadata"]
        ]
        data = {"inventory": inventory_of(objects)}
        inputs = [some_input(rng, constraints, objects) for _ in range(60 if long else 15)]
        package = next(line.split()[1] for line in modules[0].splitlines() if line.startswith("package "))
        answers = opa_values(modules, [(f"data.{package}.violation", given) for given in inputs], data)
        for given, theirs in zip(inputs, answers, strict=True):
            ours = our_value(modules, "violation", given, data)
            yield Comparison(f"{path.parent.name} on {json.dumps(given)}", theirs, ours)
