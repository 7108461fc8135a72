"""JSON Patch (RFC 6902): applying one without touching the input, and finding a small one."""

from collections.abc import Callable, Sequence

from ostiary.model.errors import EvalError
from ostiary.model.values import Json, JsonObject, describe_type, equal

_MAX_ALIGNED_PAIRS = 10_000


class PatchError(EvalError):
    """An operation does not fit the document."""


class MissingPath(PatchError):
    """A path leads to nothing."""


class FailedTest(PatchError):
    """A `test` operation did not hold."""


def escape_token(token: str) -> str:
    return token.replace("~", "~0").replace("/", "~1")


def split_pointer(pointer: Json) -> list[str]:
    if not isinstance(pointer, str) or pointer[:1] not in ("", "/"):
        raise PatchError(f'the path {pointer!r} must be a string that starts with "/"')
    return [token.replace("~1", "/").replace("~0", "~") for token in pointer.split("/")[1:]]


def apply_patch(
    document: Json, operations: Sequence[JsonObject], *, lenient: bool = False, from_end: bool = False
) -> Json:
    """Return the patched document, which shares all that did not change.

    With `from_end`, a negative index counts from the end, as in the API server. `lenient` is Kyverno's classic
    behaviour: that, and `add` creates missing parents, and removing what is not there is fine.
    """
    for operation in operations:
        if not isinstance(operation, dict):
            raise PatchError(f"a patch operation is {describe_type(operation)}, not an object")
        try:
            document = _apply(document, operation, lenient, lenient or from_end)
        except PatchError as error:
            raise type(error)(f"{operation.get('op')} {operation.get('path')}: {error}") from None
    return document


def _apply(document: Json, operation: JsonObject, lenient: bool, from_end: bool) -> Json:
    path, value = split_pointer(operation.get("path")), operation.get("value")
    match operation.get("op"):
        case "add":
            return _add(document, path, value, lenient, from_end)
        case "remove":
            try:
                return _remove(document, path, from_end)
            except MissingPath:
                if lenient:
                    return document
                raise
        case "replace":
            return _rebuild(document, path, lambda _: value, from_end)
        case "copy":
            copied = _get(document, split_pointer(operation.get("from")), from_end)
            return _add(document, path, copied, lenient, from_end)
        case "move":
            source = split_pointer(operation.get("from"))
            if path[: len(source)] == source and path != source:
                raise PatchError("a value cannot move into itself")
            moved = _get(document, source, from_end)
            return _add(_remove(document, source, from_end), path, moved, lenient, from_end)
        case "test":
            # The API server's library reads an absent field as null, but not an absent parent or item.
            parent = _get(document, path[:-1], from_end)
            found = (
                parent.get(path[-1])
                if path and isinstance(parent, dict)
                else _get(parent, path[-1:], from_end)
            )
            if not equal(found, value):
                raise FailedTest("test failed")
            return document
    raise PatchError("op must be add, remove, replace, copy, move or test")


def _key(container: Json, token: str, from_end: bool, *, inserting: bool = False) -> Json:
    if isinstance(container, dict) and (inserting or token in container):
        return token
    if isinstance(container, list):
        size = len(container) + inserting
        if token == "-" and inserting:
            return size - 1
        digits = token.removeprefix("-") if from_end else token
        if digits.isascii() and digits.isdigit() and len(digits) < 10 and -size <= int(token) < size:
            return int(token) % size
    raise MissingPath(f'there is no "{token}" in the object')


def _get(document: Json, path: Sequence[str], from_end: bool) -> Json:
    for token in path:
        document = document[_key(document, token, from_end)]
    return document


def _rebuild(document: Json, path: Sequence[str], change: Callable[[Json], Json], from_end: bool) -> Json:
    if not path:
        return change(document)
    key = _key(document, path[0], from_end)
    copied = document.copy()
    copied[key] = _rebuild(document[key], path[1:], change, from_end)
    return copied


def _add(document: Json, path: Sequence[str], value: Json, lenient: bool, from_end: bool) -> Json:
    if not path:
        return value
    token, rest = path[0], path[1:]
    if lenient and document is None:
        document = [] if token in ("-", "-1") or token.isdigit() else {}
    if rest:
        try:
            key = _key(document, token, from_end)
        except MissingPath:
            if not lenient:
                raise
            value = _add(None, rest, value, lenient, from_end)
        else:
            copied = document.copy()
            copied[key] = _add(document[key], rest, value, lenient, from_end)
            return copied
    key = _key(document, token, from_end, inserting=True)
    return (
        [*document[:key], value, *document[key:]] if isinstance(document, list) else document | {key: value}
    )


def _remove(document: Json, path: Sequence[str], from_end: bool) -> Json:
    if not path:
        raise PatchError("the whole object cannot be removed")

    def without(container: Json) -> Json:
        key = _key(container, path[-1], from_end)
        copied = container.copy()
        del copied[key]
        return copied

    return _rebuild(document, path[:-1], without, from_end)


def diff(before: Json, after: Json) -> list[JsonObject]:
    """Return operations that turn one document into the other, and touch only what differs."""
    operations: list[JsonObject] = []
    _diff(before, after, "", operations)
    return operations


def _diff(before: Json, after: Json, path: str, operations: list[JsonObject]) -> None:
    if before is after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        operations += [
            {"op": "remove", "path": f"{path}/{escape_token(key)}"} for key in before if key not in after
        ]
        for key, value in after.items():
            if key not in before:
                operations.append({"op": "add", "path": f"{path}/{escape_token(key)}", "value": value})
            elif before[key] is not value:
                _diff(before[key], value, f"{path}/{escape_token(key)}", operations)
    elif isinstance(before, list) and isinstance(after, list):
        _diff_lists(before, after, path, operations)
    elif not equal(before, after):
        operations.append({"op": "replace", "path": path, "value": after})


def _diff_lists(before: list[Json], after: list[Json], path: str, operations: list[JsonObject]) -> None:
    """Between the items that stay, edit in place, then add or remove the rest."""
    old = new = 0
    for kept_old, kept_new in [*_kept_pairs(before, after), (len(before), len(after))]:
        while old < kept_old and new < kept_new:
            _diff(before[old], after[new], f"{path}/{new}", operations)
            old, new = old + 1, new + 1
        operations += [{"op": "remove", "path": f"{path}/{new}"} for _ in range(old, kept_old)]
        operations += [
            {"op": "add", "path": f"{path}/{at}", "value": after[at]} for at in range(new, kept_new)
        ]
        if kept_old < len(before):
            _diff(before[kept_old], after[kept_new], f"{path}/{kept_new}", operations)
        old, new = kept_old + 1, kept_new + 1


def _kept_pairs(before: list[Json], after: list[Json]) -> list[tuple[int, int]]:
    """Pair the items that are the same, in order: by a common start and end, then by the longest run."""
    shorter = min(len(before), len(after))
    head = next((at for at in range(shorter) if not _same_item(before[at], after[at])), shorter)
    tail = next((n for n in range(shorter - head) if not _same_item(before[~n], after[~n])), shorter - head)
    olds, news = range(head, len(before) - tail), range(head, len(after) - tail)
    middle: list[tuple[int, int]] = []
    if len(olds) * len(news) <= _MAX_ALIGNED_PAIRS:
        best: list[list[tuple[int, int]]] = [[] for _ in range(len(news) + 1)]
        for old in olds:
            previous, best = best, [[]]
            for column, new in enumerate(news):
                same = _same_item(before[old], after[new])
                best.append(
                    [*previous[column], (old, new)] if same else max(previous[column + 1], best[-1], key=len)
                )
        middle = best[-1]
    ends = [(len(before) - n, len(after) - n) for n in range(tail, 0, -1)]
    return [(at, at) for at in range(head)] + middle + ends


def _same_item(left: Json, right: Json) -> bool:
    if isinstance(left, dict) and isinstance(right, dict) and "name" in left and "name" in right:
        return equal(left["name"], right["name"])
    return equal(left, right)
