"""Kyverno's catalogue, on its own test objects after small changes, and on Pods made into controllers."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

from ostiary.documents.files import read_documents
from ostiary.model.pod_controllers import POD_CONTROLLERS
from ostiary.model.values import dig
from tests.differential.comparison import Comparison
from tests.differential.perturbing import as_controller, perturbed
from tests.differential.programs import kyverno_apply, ostiary_apply
from tests.support.needs import shared

KINDS = ("ClusterPolicy", "ValidatingPolicy", "MutatingPolicy")
CONTROLLER_KINDS = {each.kind for each in POD_CONTROLLERS}
# What needs a cluster, a registry, a user, the clock or chance has no one answer offline.
NEEDS_MORE = re.compile(
    r'"(apiCall|configMap|imageRegistry|globalReference)": \{"(urlPath|service|name|reference|method)'
    r'|"(verifyImages|manifests|generate|targets|targetMatchConstraints|paramRef)":'
    r"|resource\.(Get|List|Post)|http\.|image\.GetMetadata|globalContext|namespaceObject"
    r"|random\(|time_now|time\.now|\{\{ ?serviceAccountName|serviceAccountName \}\}"
)


def compare(rng, long):
    tests = sorted(shared("corpus/policies").rglob(".kyverno-test/kyverno-test.yaml"))
    cases = [
        (policy, _objects(rng, seeds, 40 if long else 12))
        for test in (tests if long else rng.sample(tests, 8))
        for policy, seeds in _policies(test)
    ]
    with ThreadPoolExecutor(2) as pool:
        answers = pool.map(lambda case: kyverno_apply([case[0]], case[1], objects=_mutates(case[0])), cases)
        for (policy, objects), theirs in zip(cases, answers, strict=True):
            yield from _comparisons(policy, objects, theirs)


def _policies(file):
    test = read_documents([file])[0].body
    policies, seeds = (
        [each.body for each in read_documents([file.parent / name for name in test.get(key, ())])]
        for key in ("policies", "resources")
    )
    for policy in policies:
        if seeds and policy["kind"] in KINDS and not NEEDS_MORE.search(json.dumps(policy["spec"])):
            policy["metadata"].pop("namespace", None)  # as the API server does for these kinds
            yield policy, seeds


def _objects(rng, seeds, count):
    made = []
    for number in range(count):
        body = perturbed(rng, rng.choice(seeds), seeds)
        body["metadata"]["name"] = f"{body['metadata'].get('name', '')}-{number}"
        wrapped = body["kind"] == "Pod" and rng.random() < 0.3
        made.append(as_controller(body, rng.choice(POD_CONTROLLERS)) if wrapped else body)
    return made


def _mutates(policy):
    rules = policy["spec"].get("rules", ())
    return policy["kind"] == "MutatingPolicy" or any("mutate" in rule for rule in rules)


def _comparisons(policy, objects, theirs):
    ours = ostiary_apply([policy], objects, objects=_mutates(policy))
    by_name = {each["metadata"]["name"]: each for each in objects}
    rows = {}
    for key in sorted(theirs.statuses.keys() | ours.statuses.keys()):
        body, said = by_name[key[2]], (theirs.messages.get(key, ""), ours.messages.get(key, ""))
        statuses = theirs.statuses.get(key), ours.statuses.get(key)
        row = (
            _autogen_row(policy, body, *statuses)
            or _metadata_row(body, statuses[0], said[0])
            or _foreach_row(*statuses, *said)
            or _order_row(body, theirs.objects.get(key[2]), *statuses)
        )
        rows[key[2]] = rows.get(key[2]) or row
        yield Comparison({"result": key, "object": body, "said": said}, *statuses, row)
    for name in sorted(theirs.objects.keys() & by_name.keys()):
        case = {"result": (policy["metadata"]["name"], "object", name), "object": by_name[name]}
        after = _as_stored(theirs.objects[name]), _as_stored(ours.objects[name])
        reordered = "merge-keeps-order" if _unordered(after[0]) == _unordered(after[1]) else ""
        yield Comparison(case, *after, rows.get(name) or reordered)


def _autogen_row(policy, body, theirs, ours):
    """What Kyverno's autogen does not rewrite in a MutatingPolicy."""
    spec = policy["spec"]
    if policy["kind"] != "MutatingPolicy" or body["kind"] not in CONTROLLER_KINDS or None in (theirs, ours):
        return ""
    if [rule["resources"] for rule in spec["matchConstraints"]["resourceRules"]] != [["pods"]]:
        return ""
    if any("jsonPatch" in each for each in spec["mutations"]):
        return "autogen-json-patch"
    if any("object." in each["expression"] for each in spec.get("variables", ())):
        return "autogen-variables"
    writes_metadata = any("Object.metadata" in json.dumps(each) for each in spec["mutations"])
    return "autogen-metadata" if writes_metadata and theirs == "error" else ""


def _metadata_row(body, theirs, they_said):
    templates = (dig(body, *each.template) for each in POD_CONTROLLERS if each.kind == body["kind"])
    is_bare = any(isinstance(each, dict) and "metadata" not in each for each in templates)
    return "autogen-no-metadata" if is_bare and theirs == "error" and "key: metadata" in they_said else ""


def _order_row(body, after, theirs, ours):
    """Moving an item is all that Kyverno did."""
    if (theirs, ours) != ("pass", "skip") or after is None:
        return ""
    before, after = _as_stored(body), _as_stored(after)
    return "merge-keeps-order" if before != after and _unordered(before) == _unordered(after) else ""


def _foreach_row(theirs, ours, they_said, we_said):
    is_of_element = "failed to evaluate preconditions" in they_said and "element." in they_said
    if theirs == "error" and "Unknown key" in they_said and ours != "error" and is_of_element:
        return "foreach-precondition-missing-key"
    erring_element = theirs in ("pass", "skip") and ours == "error" and "resolve element" in we_said
    return "foreach-element-error" if erring_element else ""


def _as_stored(body):
    """The API server keeps no empty list, and no namespace on a Namespace; `kyverno apply` adds both."""

    def pruned(value):
        if isinstance(value, dict):
            return {key: pruned(item) for key, item in value.items() if item != []}
        return [pruned(item) for item in value] if isinstance(value, list) else value

    stored = pruned(body)
    if stored["metadata"].get("namespace") == "default":
        del stored["metadata"]["namespace"]
    return stored


def _unordered(value):
    if isinstance(value, dict):
        return {key: _unordered(item) for key, item in value.items()}
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return sorted(map(_unordered, value), key=lambda item: json.dumps(item, sort_keys=True))
    return value
