"""The request in CEL: the names by which JMESPath reads it and its objects."""

from collections.abc import Sequence

from msgspec.structs import replace

from ostiary.backends.cel.destination import Destination
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.scope import Findings
from ostiary.backends.cel.expressions.values import Value, constant
from ostiary.backends.cel.text.code import Code, among, branch, negate

OPERATION = Code("request.operation")
# Not tests for null: where a request has no such object, Kyverno gives a CEL policy an empty one.
HAS_NO_OBJECT, HAS_NO_OLD_OBJECT = among(OPERATION, ["DELETE"]), among(OPERATION, ["CREATE", "CONNECT"])

_REVIEW_TYPES = {
    "Review": {
        **dict.fromkeys(("operation", "name", "namespace", "subResource"), "string"),
        "userInfo": "authentication.v1.UserInfo",
        "kind": "{}string",
        "dryRun": "boolean",
    },
    "authentication.v1.UserInfo": {
        "username": "string",
        "uid": "string",
        "groups": "[]string",
        "extra": "{}[]string",
    },
    "PodExecOptions": {"command": "[]string", "container": "string", "stdin": "boolean", "tty": "boolean"},
}


def request_printer(
    found: Findings,
    destination: Destination,
    type_name: str,
    operations: Sequence[str],
    *,
    of_old: bool = False,
) -> Printer:
    """Read a request with one of these operations. `of_old` reads an update's old object as if it were new.

    The name `request.object?` is the object, or on DELETE the old one.
    """
    found.schemas.types.update(_REVIEW_TYPES)
    new, old = (
        Value(Code(name), type_name, path=()) for name in (destination.object, destination.old_object)
    )
    names = {"request": Value(Code("request"), "Review"), "request.object": new, "request.object?": new}
    if of_old:
        names |= {"request.object": old, "request.object?": old, "request.oldObject": constant(None)}
        operations = ["CREATE"]
    elif set(operations) <= {"UPDATE", "DELETE"}:
        names["request.oldObject"] = old
    elif {"UPDATE", "DELETE"}.isdisjoint(operations):
        names["request.oldObject"] = constant(None)
    else:
        names["request.oldObject"] = replace(old, nonnull=negate(HAS_NO_OLD_OBJECT))
    if list(operations) == ["DELETE"]:
        names |= {"request.object": constant(None), "request.object?": old}
    elif "DELETE" in operations:
        exists = negate(HAS_NO_OBJECT)
        names["request.object"] = replace(new, nonnull=exists)
        names["request.object?"] = replace(new, code=branch(exists, new.code, old.code))
    if len(operations) == 1:
        names["request.operation"] = constant(operations[0])
    return Printer(found, destination, {}, {} if destination.has_variables else None).bind(**names)
