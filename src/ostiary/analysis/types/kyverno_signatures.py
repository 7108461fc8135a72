"""The static types of Kyverno's CEL, in which an object is `dyn` and only the request and the Namespace have fields."""

from typing import NamedTuple

from ostiary.lang.cel.values import BUILT_IN_TYPES, Optional, kind_name


class Static(NamedTuple):
    name: str
    parameters: "tuple[Static, ...]" = ()

    def __str__(self) -> str:
        name = "dyn" if self in (FREE, UNSURE) else self.name
        return f"{name}({', '.join(map(str, self.parameters))})" if self.parameters else name


DYN = Static("dyn")
FREE = Static("free")  # the items of an empty list, which take the type of whatever they meet
UNSURE = Static("unsure")  # not worked out here, and so never at fault
BOOL, INT, TEXT, NULL = map(Static, ("bool", "int", "string", "null_type"))
LOOSE = (DYN, FREE, UNSURE)
CLASSES = {name: kind for kind, name in BUILT_IN_TYPES.items()} | {Optional.cel_name: Optional}

_MAX_NESTING = 8


def nested(name: str, *parameters: Static) -> Static:
    return Static(name, tuple(each if _depth(each) < _MAX_NESTING else UNSURE for each in parameters))


def _depth(static: Static) -> int:
    return 1 + max(map(_depth, static.parameters), default=0)


def optional(value: Static) -> Static:
    return nested(Optional.cel_name, value)


def of_result(kind: type | None) -> Static:
    """The type of what a function is declared to give. Those of libraries go by other names in Kyverno."""
    if kind is None or (kind not in BUILT_IN_TYPES and kind is not Optional):
        return UNSURE
    return Static(kind_name(kind), (UNSURE,) * {list: 1, dict: 2, Optional: 1}.get(kind, 0))


def _fields(static: Static, names: str) -> dict[str, Static]:
    return dict.fromkeys(names.split(), static)


_TEXTS, _TEXT_MAP = nested("list", TEXT), nested("map", TEXT, TEXT)
NAMES = {
    "object": DYN,
    "oldObject": DYN,
    "params": DYN,
    "request": Static("AdmissionRequest"),
    "namespaceObject": Static("Namespace"),
}
FIELDS = {
    "AdmissionRequest": _fields(TEXT, "name namespace operation subResource requestSubResource")
    | _fields(Static("GroupVersionKind"), "kind requestKind")
    | _fields(Static("GroupVersionResource"), "resource requestResource")
    | {"userInfo": Static("UserInfo"), "dryRun": BOOL, "options": DYN},
    "GroupVersionKind": _fields(TEXT, "group version kind"),
    "GroupVersionResource": _fields(TEXT, "group version resource"),
    "UserInfo": _fields(TEXT, "username uid") | {"groups": _TEXTS, "extra": nested("map", TEXT, _TEXTS)},
    "Namespace": {"metadata": Static("NamespaceMetadata"), "spec": UNSURE, "status": UNSURE},
    "NamespaceMetadata": _fields(TEXT, "name generateName namespace UID resourceVersion")
    | _fields(_TEXT_MAP, "labels annotations")
    | _fields(Static("timestamp"), "creationTimestamp deletionTimestamp")
    | _fields(INT, "generation deletionGracePeriodSeconds")
    | {"finalizers": _TEXTS},
}


def joined(left: Static, right: Static) -> Static | None:
    """The one type that both can have, or None."""
    for winner in (UNSURE, DYN):
        if winner in (left, right):
            return winner
    if FREE in (left, right):
        return right if left == FREE else left
    if NULL in (left, right) and left != right:
        other = right if left == NULL else left
        return None if CLASSES.get(other.name) in BUILT_IN_TYPES else UNSURE
    parameters = [joined(*pair) for pair in zip(left.parameters, right.parameters, strict=False)]
    if left.name != right.name or None in parameters:
        return None
    return Static(left.name, tuple(each for each in parameters if each))


def are_alike(left: Static, right: Static) -> bool:
    """The items of a literal must have the very same type: `dyn` is not `string`."""
    if {left, right} & {FREE, UNSURE}:
        return True
    return left.name == right.name and all(map(are_alike, left.parameters, right.parameters))


def without_objects(static: Static) -> Static:
    """Kubernetes' compiler forgets the type of an object that a variable holds."""
    if static.name == "JSONPatch" or static.name in FIELDS:
        return DYN
    return Static(static.name, tuple(map(without_objects, static.parameters)))
