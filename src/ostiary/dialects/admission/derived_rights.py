"""The rights that a rule needs when it is derived from one about Pods."""

from collections.abc import Iterable, Iterator

from ostiary.ir.rights import Right
from ostiary.model.pod_controllers import POD_CONTROLLERS

_BUILT_IN = {(each.group, name) for each in POD_CONTROLLERS for name in (each.kind, each.resource)}


def beyond_pod_controllers(rights: Iterable[Right]) -> Iterator[Right]:
    """A right to Pods covers their templates. But a policy can call any kind a controller, even Secret."""
    return (each for each in rights if (each.group, each.resource) not in _BUILT_IN)
