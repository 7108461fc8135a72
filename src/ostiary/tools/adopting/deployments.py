"""Reads what a Deployment runs, and how far it has got."""

from ostiary.model.values import JsonObject, dig, objects_in

_TRUE = ("1", "t", "true")


def name_of(body: JsonObject) -> str:
    return str(body["metadata"]["name"])


def annotations_of(body: JsonObject) -> dict[str, str]:
    return dig(body, "metadata", "annotations") or {}


def pod_spec(deployment: JsonObject) -> JsonObject:
    return dig(deployment, "spec", "template", "spec") or {}


def account_of(deployment: JsonObject) -> str:
    """The user name of its Pods."""
    name = pod_spec(deployment).get("serviceAccountName") or "default"
    return f"system:serviceaccount:{deployment['metadata']['namespace']}:{name}"


def environment_of(container: JsonObject) -> dict[str, str]:
    """A value that the kubelet works out is empty."""
    return {each["name"]: each.get("value", "") for each in objects_in(container.get("env"))}


def main_container(deployment: JsonObject) -> JsonObject:
    """Kyverno's chart puts sidecars first."""
    containers = objects_in(pod_spec(deployment).get("containers"))
    named = (each for each in containers if each["name"] in ("kyverno", "controller", "manager", "front"))
    return next(named, containers[0])


class ContainerFlags:
    """A program's flags, in Go's forms: one dash or two, with `=` or a space, or bare for true."""

    def __init__(self, deployment: JsonObject | None) -> None:
        self._values: dict[str, list[str]] = {}
        self.read: set[str] = set()
        container = main_container(deployment) if deployment else {}
        words = [*container.get("command", ()), *container.get("args", ())]
        for word, following in zip(words, [*words[1:], "-"], strict=False):
            if word.startswith("-"):
                name, equals, value = word.lstrip("-").partition("=")
                bare = "true" if following.startswith("-") else following
                self._values.setdefault(name, []).append(value if equals else bare)

    def every(self, name: str) -> list[str]:
        self.read.add(name)
        return self._values.get(name, [])

    def last(self, name: str, default: str = "") -> str:
        return [default, *self.every(name)][-1]

    def is_on(self, name: str, default: bool = False) -> bool:
        return self.last(name, str(default)).lower() in _TRUE

    def listed(self, name: str) -> list[str]:
        """The words between its commas."""
        return [word.strip() for word in self.last(name).split(",") if word.strip()]

    def names(self) -> set[str]:
        return set(self._values)


def replicas_of(deployment: JsonObject) -> int:
    return int(deployment["spec"].get("replicas", 1))


def rollout_problem(deployment: JsonObject) -> str:
    """Why not all of its Pods are the latest and available, or nothing."""
    status, wanted = deployment.get("status") or {}, replicas_of(deployment)
    counts = (status.get(key, 0) for key in ("replicas", "updatedReplicas", "availableReplicas"))
    if status.get("observedGeneration") == deployment["metadata"]["generation"] and set(counts) == {wanted}:
        return ""
    failures = (each for each in objects_in(status.get("conditions")) if each["type"] == "ReplicaFailure")
    cause = "".join(f": {each.get('message')}" for each in failures)
    where = f"{deployment['metadata']['namespace']}/{name_of(deployment)}"
    return f"the Deployment {where} has not rolled out its {wanted} Pods{cause}"
