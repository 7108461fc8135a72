"""Picks the objects for dry runs, and spoils copies of them, since most stored objects comply."""

import heapq
from collections.abc import Iterator
from copy import deepcopy

from ostiary.kube.stored import uid_of
from ostiary.model.pod_controllers import pod_spec_of
from ostiary.model.values import JsonObject, objects_in

_PREFIX_LENGTH = 40  # A CronJob's name may have 52 characters.


class ObjectSample:
    """The objects with the highest UIDs, which are random, and the same in the next run."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._heap: list[tuple[str, int, JsonObject]] = []

    def offer(self, body: JsonObject) -> None:
        push = heapq.heappush if len(self._heap) < self._size else heapq.heappushpop
        push(self._heap, (uid_of(body), id(body), body))

    def __iter__(self) -> Iterator[JsonObject]:
        return (body for _, _, body in sorted(self._heap))


def variants(created: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    """Words for each, and the object to create. A copy has a name of its own, so the API server returns it."""
    stored = deepcopy(created)
    for field in ("uid", "managedFields", "creationTimestamp", "generation"):
        stored["metadata"].pop(field, None)
    if stored["kind"] == "Service" and stored["spec"].get("clusterIP") != "None":
        for holder in (stored["spec"], *objects_in(stored["spec"].get("ports"))):
            for allocated in ("clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"):
                holder.pop(allocated, None)
    yield "", stored
    name = stored["metadata"]["name"][:_PREFIX_LENGTH].rstrip(".-") + "-adopt"
    namespace = {key: value for key, value in stored["metadata"].items() if key == "namespace"}
    yield "a copy without labels or annotations of ", stored | {"metadata": {"name": name, **namespace}}
    if pod_spec_of(stored):
        privileged = deepcopy(stored)
        privileged["metadata"]["name"] = name
        spec = pod_spec_of(privileged)
        spec.update(hostPID=True, securityContext={})
        for container in objects_in(spec.get("containers")):
            container.update(image="registry.invalid/adopt:latest", securityContext={"privileged": True})
        yield "a privileged copy of ", privileged
