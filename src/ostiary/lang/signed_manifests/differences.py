"""The fields in which an object differs from a signed manifest."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest

from ostiary.lang.regex import searcher
from ostiary.lang.signed_manifests.defaults import ASSIGNED, as_admitted, defaults_for, kind_of
from ostiary.model.places import FieldPath
from ostiary.model.pod_controllers import POD_SPECS
from ostiary.model.quantity import parse_quantity
from ostiary.model.values import Json, JsonObject, dig, equal

_BOOKKEEPING = {
    ("status",),
    *(("metadata", name) for name in ("uid", "resourceVersion", "generation", "selfLink", "managedFields")),
    *(
        ("metadata", name)
        for name in ("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds")
    ),
    ("metadata", "finalizers"),
    ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"),
    ("metadata", "annotations", "deployment.kubernetes.io/revision"),
    ("metadata", "annotations", "deprecated.daemonset.template.generation"),
    ("metadata", "annotations", "control-plane.alpha.kubernetes.io/leader"),
}
# Elsewhere an empty object can mean something: `namespaceSelector: {}` is every namespace.
_SAME_WHEN_EMPTY = {
    *("metadata", "labels", "matchLabels", "annotations", "spec", "data", "nodeSelector"),
    *("resources", "limits", "requests", "securityContext", "strategy", "updateStrategy"),
}
# The API server drops these when they are false, 0 or empty. Others, such as `runAsUser: 0`, it keeps.
_DROPPED_WHEN_ZERO = {
    *("readOnly", "hostNetwork", "hostPID", "hostIPC", "stdin", "tty", "paused", "publishNotReadyAddresses"),
    *("value", "subPath", "apiGroup", "initialDelaySeconds", "minReadySeconds"),
}
_HOLD_QUANTITIES = {"limits", "requests", "hard", "overhead", "capacity", "emptyDir"}
_FREE_FORM = {"labels", "annotations", "matchLabels", "selector", "nodeSelector", "data", "binaryData"}


def differences(
    subject: JsonObject,
    manifests: Sequence[JsonObject],
    ignored: Sequence[str],
    is_signature: Callable[[str], object],
) -> list[str] | None:
    """The paths that differ from the closest manifest, or None if none is of the object's kind."""
    kind, name = kind_of(subject), dig(subject, "metadata", "name")
    of_kind = [each for each in manifests if kind_of(each) == kind]
    named = [each for each in of_kind if dig(each, "metadata", "name") == name]
    comparison = _ManifestComparison(kind, ignored, is_signature)
    found = (list(comparison.of(as_admitted(each, subject), subject, (), {})) for each in named or of_kind)
    return min(found, key=len, default=None)


class _ManifestComparison:
    def __init__(
        self, kind: tuple[str, str], ignored: Sequence[str], is_signature: Callable[[str], object]
    ) -> None:
        self._defaults, self._is_signature = defaults_for(kind), is_signature
        self._is_built_in = "." not in kind[0] or kind[0].endswith(".k8s.io")
        self._ignored = _ignoring(ignored, kind[1])

    def of(self, signed: Json, actual: Json, path: FieldPath, holder: JsonObject) -> Iterator[str]:
        if equal(signed, actual) or self._is_exempt(signed, actual, path, holder):
            return
        present = actual if signed is None else signed
        shapes = {type(each) for each in (signed, actual) if each is not None}
        if None in (signed, actual) and _is_hollow(present):
            yield _dotted(path)
        elif shapes == {dict}:
            signed, actual = signed or {}, actual or {}
            for key in signed | actual:
                yield from self.of(signed.get(key), actual.get(key), (*path, key), actual)
        elif shapes == {list}:
            for at, (before, after) in enumerate(zip_longest(signed or (), actual or ())):
                if None not in (before, after):
                    yield from self.of(before, after, (*path, at), {})
                elif not all(map(self._ignored, _leaves(after if before is None else before, (*path, at)))):
                    yield _dotted((*path, at))
        else:
            yield _dotted(path)

    def _is_exempt(self, signed: Json, actual: Json, path: FieldPath, holder: JsonObject) -> bool:
        if not path:
            return False
        key, parent = path[-1], path[-2] if len(path) > 1 else ""
        if path in _BOOKKEEPING or self._ignored(_dotted(path)):
            return True
        if path[:-1] == ("metadata", "annotations") and self._is_signature(str(key)):
            return True
        if signed is None and self._is_default(actual, path, holder):
            return True
        if signed is None or actual is None:
            present = actual if signed is None else signed
            if _is_hollow(present):
                is_typed = self._is_built_in or path[0] == "metadata"
                return is_typed and (present == [] or key in _SAME_WHEN_EMPTY)
            droppable = self._is_built_in and key in _DROPPED_WHEN_ZERO and parent not in _FREE_FORM
            return droppable and actual is None and not signed
        if self._is_built_in and parent in _HOLD_QUANTITIES:
            before, after = parse_quantity(str(signed)), parse_quantity(str(actual))
            return before is not None and after is not None and before.amount == after.amount
        return False

    def _is_default(self, actual: Json, path: FieldPath, holder: JsonObject) -> bool:
        default = self._defaults.get(".".join("*" if isinstance(each, int) else each for each in path))
        return default is ASSIGNED or equal(default(holder) if callable(default) else default, actual)


def _is_hollow(value: Json) -> bool:
    return all(map(_is_hollow, value.values())) if isinstance(value, dict) else value is None or value == []


def _leaves(value: Json, path: FieldPath) -> Iterator[str]:
    if value and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, key))
    else:
        yield _dotted(path)


def _dotted(path: FieldPath) -> str:
    return ".".join(map(str, path))


def _ignoring(fields: Sequence[str], kind: str) -> Callable[[str], object]:
    """A field starts at the object or at its Pod template, and covers what is below it. `*` is any text."""
    if not fields:
        return lambda _: False
    template = "".join(f"{each}[.]" for each in POD_SPECS.get(kind, ())[:-1])
    patterns = (".*".join(map(re.escape, each.split("*"))) for each in fields)
    return searcher(f"(?s)^(?:{template})?(?:{'|'.join(patterns)})(?:$|[./])")
