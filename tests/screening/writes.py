"""Makes the writes of a case: its objects after changes that aim at what its policies read."""

import copy
import json
import re
from typing import NamedTuple
from urllib.parse import urlencode

from ostiary.model.pod_controllers import POD_CONTROLLERS
from ostiary.model.values import dig
from tests.differential.perturbing import as_controller, perturbed, places
from tests.screening.cases import OPEN_GROUP, OPEN_KINDS

ODD_VALUES = (
    *(None, None, None, True, False, 0, 1, -1, 0.0, 1.0, 0.5, 1e300, 2**53 + 1, 2**63 - 1),
    *("", "true", "false", "null", "0", "1", "1.0", "-1", "1e3", "1Gi", "1h", "*", "{{ a }}", "é", "a\n"),
    *([], [None], [[]], [{}], [""], [0], {}, {"": None}, {"a": {}}),
)
_IDENTITY = ("apiVersion", "kind", "metadata")
_USERS = ("system:serviceaccount:shop:builder", "developer@example.com")
_SIZES = (8, 16, 17, 32, 33, 64, 65, 128, 129, 300)
_LENGTHS = (60, 250, 500, 2000, 16_000, 100_000)
_MOST_BYTES = 150_000


class Write(NamedTuple):
    operation: str
    body: dict  # for a DELETE, the stored object
    user: str = ""
    subresource: str = ""  # with the query, for a CONNECT

    def __str__(self):
        text = json.dumps(self.body)
        shown = text if len(text) < 3000 else f"{text[:3000]}... ({len(text):,} characters)"
        return f"{self.operation} {self.subresource} {shown}" + (f" as {self.user}" if self.user else "")


class Perturber:
    def __init__(self, rng, case):
        self._rng, self._seeds = rng, case.seeds
        specs = [policy["spec"] for policy in case.policies]
        texts = [each for path, value in places(specs) if "message" not in path for each in (path[-1], value)]
        texts = [each for each in texts if isinstance(each, str)]
        self._words = {word for text in texts for word in re.findall(r"\w+", text)}
        self._fields = sorted(self._words)
        pieces = (piece for text in texts for piece in (text, *re.split(r"""['"`|&()]""", text)))
        self._literals = sorted({piece.strip(" !<>=") for piece in pieces if len(piece) < 80})
        self._numbers = sorted({int(each) for each in re.findall(r"\b\d{1,9}\b", json.dumps(specs))} | {0})
        self.names_subresources = any(re.search(r"/(\*|exec|status|scale|ephemeral)", each) for each in texts)
        self._namespaces = [each["metadata"]["name"] for each in namespaces_for(case)]

    def creation(self, seed):
        rng, body = self._rng, self.changed(self.disguised(seed))
        if self._namespaces and rng.random() < 0.4:
            body["metadata"]["namespace"] = rng.choice(self._namespaces)
        if rng.random() < 0.03:
            body["metadata"]["generateName"] = body["metadata"].pop("name", "unnamed")
        return Write("CREATE", body, self._user())

    def change_of(self, stored):
        if self._rng.random() < 0.2:
            return Write("DELETE", stored, self._user())
        body = self.changed(stored)
        kept = {key: stored["metadata"].get(key) for key in ("name", "namespace", "resourceVersion")}
        write = Write("UPDATE", body | {"metadata": body["metadata"] | kept}, self._user())
        is_for_part = self._rng.random() < (0.7 if self.names_subresources else 0.1)
        return self._of_subresource(write) if is_for_part else write

    def _of_subresource(self, write):
        rng, body = self._rng, write.body
        parts = {"Pod": ("exec", "exec", "ephemeralcontainers"), "Deployment": ("scale",)}
        part = rng.choice(("status", *parts.get(body["kind"], ())))
        if part == "exec":  # The Pod is on no node, so this ends right after admission.
            query = urlencode({"command": [self._literal(), "-c"], "stdout": "true"}, doseq=True)
            return Write("CONNECT", body, write.user, f"exec?{query}")
        if part == "ephemeralcontainers" and isinstance(body.get("spec"), dict):
            context = {"privileged": rng.random() < 0.5}
            debugger = {"name": "debug", "image": self._literal(), "securityContext": context}
            body["spec"]["ephemeralContainers"] = [debugger]
        return write._replace(subresource=part)

    def disguised(self, seed):
        """The object itself, a controller of it, or its twin with an open schema."""
        rng, body = self._rng, copy.deepcopy(seed)
        if body["kind"] == "Pod" and rng.random() < 0.25:
            body = _controlled(body, rng.choice(POD_CONTROLLERS))
        if body["kind"] in OPEN_KINDS and rng.random() < 0.4:
            body |= {"apiVersion": f"{OPEN_GROUP}/v1", "kind": OPEN_KINDS[body["kind"]]}
        return body

    def changed(self, body):
        rng, is_open = self._rng, _has_open_schema(body)
        steps = [self._set_literal, self._add_mark, self._drop]
        steps += [self._set_odd, self._set_odd, self._set_odd, self._add_field] if is_open else []
        is_lent = rng.random() < 0.45
        lenders = [body, *rng.choices(self._seeds or [body], k=3)]
        body = perturbed(rng, body, lenders) if is_lent else copy.deepcopy(body)
        for step in rng.choices(steps, k=rng.choice((0, 0, 1) if is_lent else (1, 1, 2))):
            step(body)
        if rng.random() < 0.012:
            self._inflate(body)
        return body

    def _user(self):
        return self._rng.choice(_USERS) if self._rng.random() < 0.1 else ""

    def _place(self, body, wanted=lambda value: True):
        """A path, most often to a field that a policy names. Metadata has a schema in every kind."""
        found = [
            path
            for path, value in places(body)
            if wanted(value) and (path[0] not in _IDENTITY or path[1:2] in (("labels",), ("annotations",)))
        ]
        named = [path for path in found if all(key in self._words for key in path[-2:] if type(key) is str)]
        return self._rng.choice(named if named and self._rng.random() < 0.8 else found or [()])

    def _literal(self):
        rng = self._rng
        text = rng.choice(self._literals)
        filled = text.replace("?", "x").replace("*", rng.choice(("", "a", "a/b")))
        return rng.choice((text, filled, filled, filled, filled.upper(), f"{filled}\n", f"x{filled}", ""))

    def _set_literal(self, body):
        if path := self._place(body, lambda value: isinstance(value, str | int)):
            holder, rng = _holder(body, path), self._rng
            old, number = holder[path[-1]], rng.choice(self._numbers) + rng.choice((-1, 0, 0, 1))
            holder[path[-1]] = {bool: not old, int: number}.get(type(old), self._literal())

    def _set_odd(self, body):
        path = self._place(body)
        if path and path[0] != "metadata":
            holder = _holder(body, path)
            old = holder[path[-1]]
            lookalikes = ([old], json.dumps(old), {"0": old}, *([old + 0.5] if type(old) is int else []))
            holder[path[-1]] = copy.deepcopy(self._rng.choice((*ODD_VALUES, *lookalikes)))

    def _add_field(self, body):
        path = self._place(body, lambda value: isinstance(value, dict))
        if path and path[0] != "metadata":
            value = self._rng.choice((*ODD_VALUES, self._literal()))
            _holder(body, path)[path[-1]][self._rng.choice(self._fields)] = copy.deepcopy(value)

    def _add_mark(self, body):
        rng = self._rng
        keys = [key for key in self._literals if re.fullmatch(r"([a-z.-]+/)?[\w.*-]+", key)]
        holders = [
            value for path, value in places(body) if path[-1] == "metadata" and isinstance(value, dict)
        ]
        metadata, field = rng.choice(holders), rng.choice(("labels", "annotations"))
        if isinstance(marks := metadata.get(field) or {}, dict):
            value = self._literal() if field == "annotations" else rng.choice(keys).rpartition("/")[2]
            metadata[field] = marks | {rng.choice(keys).replace("*", "a"): value}

    def _drop(self, body):
        if path := self._place(body):
            del _holder(body, path)[path[-1]]

    def _inflate(self, body):
        """Grow one string, and every list and map of labels around it, as nested loops would feel it."""
        path = self._place(body, lambda value: isinstance(value, str))
        for depth in range(len(path), 0, -1):
            holder, key = _holder(body, path[:depth]), path[depth - 1]
            value = holder[key]
            size = min(self._rng.choice(_SIZES), _MOST_BYTES // len(json.dumps(value)))
            if isinstance(value, str) and self._rng.random() < 0.5:
                holder[key] = "a" * self._rng.choice(_LENGTHS) + value
            elif isinstance(value, list):
                holder[key] = _repeated(value, size)
            elif key in ("labels", "annotations") and isinstance(value, dict):
                value.update({f"filler-{number}": "a" for number in range(size)})


def with_containers(pod, count):
    """The last is the Pod's own first, so that a fault in it comes late."""
    first = pod["spec"]["containers"][0]
    small = {key: first[key] for key in ("name", "image", "securityContext", "resources") if key in first}
    containers = [*_repeated([small], count)[1:], first]
    return Write("CREATE", pod | {"spec": pod["spec"] | {"containers": containers}})


def namespaces_for(case):
    """Namespaces that a case's selectors and lists of names pick out."""
    found = {}
    for path, value in places([policy["spec"] for policy in case.policies]):
        if path[-1] == "namespaces" and isinstance(value, list):
            found |= {re.sub(r"[*?]", "x", name): {} for name in value}
        elif path[-1] == "namespaceSelector" and isinstance(value, dict):
            asked = {each["key"]: each.get("values") or ["yes"] for each in value.get("matchExpressions", ())}
            labels = {key: values[0] for key, values in asked.items()} | value.get("matchLabels", {})
            labels = json.loads(re.sub(r"[*?]", "x", json.dumps(labels)))
            name = "-".join(re.findall("[a-z0-9]+", json.dumps(labels).lower()))[-60:].strip("-")
            found[labels.get("kubernetes.io/metadata.name", name)] = labels
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
        for name, labels in found.items()
        if name and name != "kube-system"
    ]


def _has_open_schema(body):
    group = body["apiVersion"].rpartition("/")[0]
    return "." in group and not group.endswith(".k8s.io")


def _holder(body, path):
    for key in path[:-1]:
        body = body[key]
    return body


def _repeated(items, size):
    def numbered(item, number):
        is_named = isinstance(dig(item, "name"), str)
        return item | {"name": f"{item['name'][:8].rstrip('-')}-x{number}"} if is_named else item

    return [*items, *(numbered(items[0], number) for number in range(len(items), size))]


def _controlled(pod, controller):
    """With what the API server demands of such a controller."""
    labels = pod["metadata"]["labels"] = pod["metadata"].get("labels") or {"app": "web"}
    is_job = controller.group == "batch"
    pod["spec"] = (pod.get("spec") or {}) | {"restartPolicy": "Never" if is_job else "Always"}
    body = as_controller(pod, controller)
    if controller.kind == "CronJob":
        body["spec"]["schedule"] = "0 * * * *"
    elif controller.group == "apps":
        body["spec"]["selector"] = {"matchLabels": dict([next(iter(labels.items()))])}
    return body
