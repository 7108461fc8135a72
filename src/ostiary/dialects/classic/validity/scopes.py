"""Tells whether a kind is namespaced, from the cluster if there is one."""

from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

from ostiary.model.kinds import ApiResource, resource_of
from ostiary.model.merge_keys import shape_of

Describe: TypeAlias = Callable[[str, str], ApiResource | None]  # by apiVersion and kind

# A kind that is named with no group is taken to be in one of these, if it is there.
_USUAL_GROUPS = (
    "",
    "rbac.authorization.k8s.io",
    "storage.k8s.io",
    "apiextensions.k8s.io",
    "scheduling.k8s.io",
)


class Scopes(Struct, frozen=True):
    describe: Describe | None

    def is_namespaced(self, api_version: str, kind: str) -> bool | None:
        """None when it is not known."""
        if self.describe and "*" not in api_version and (described := self.describe(api_version, kind)):
            return described.namespaced
        group = api_version.rpartition("/")[0]
        if any(
            not resource_of(f"{each}/v1", kind).namespaced
            for each in (_USUAL_GROUPS if group == "*" else [group])
        ):
            return False
        return shape_of(api_version, kind).known or None
