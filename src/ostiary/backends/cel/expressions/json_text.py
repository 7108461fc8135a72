"""A value as JSON text. Kyverno 1.17 has no `json.marshal`, so the CEL spells it out from the value's type."""

from msgspec.structs import replace

from ostiary.backends.cel.expressions.values import ANY, Types, Value, constant, field_of
from ostiary.backends.cel.text.code import Code, add, branch, call, list_of, literal

# The CEL grows with every field of every level, so it is written out only for small types.
_MAX_DEPTH, _MAX_FIELDS = 3, 6


class _Untyped(Exception):
    """The type is unknown, or too large to spell out."""


def json_text(value: Value, types: Types) -> Code:
    """For a value that is present."""
    try:
        return _written(value, types, 0)
    except _Untyped:
        return call("json.marshal", value.code)


def _written(value: Value, types: Types, depth: int) -> Code:
    if value.kind == ANY or depth > _MAX_DEPTH:
        raise _Untyped
    if value.kind == "string":
        return _quoted(value.code)
    if value.kind not in ("list", "map"):
        return call("string", call("int", value.code) if value.kind == "integer" else value.code)
    name = f"part{depth or ''}"
    if value.kind == "list":
        return _joined("[]", value.code.call("map", name, _written(value.item(name), types, depth + 1)))
    if value.members is not None:
        pairs = [_pair(literal(key), each, types, depth) for key, each in sorted(value.members.items())]
        return _joined("{}", list_of(pairs))
    if value.type.startswith("{}"):
        member = replace(value.item(name), code=value.code.then(f"[{name}]"))
        keys = value.code.call("map", name, call("string", Code(name))).call("sort")
        return _joined("{}", keys.call("map", name, _pair(Code(name), member, types, depth)))
    if not 0 < len(types.get(value.type, ())) <= _MAX_FIELDS:
        raise _Untyped
    fields = {key: field_of(value, constant(key), types) for key in sorted(types[value.type])}
    pairs = [
        branch(each.present, _pair(literal(key), each.sure(), types, depth), literal(""))
        for key, each in fields.items()
    ]
    return _joined("{}", list_of(pairs).call("filter", name, f"{name} != ''"))


def _pair(key: Code, value: Value, types: Types, depth: int) -> Code:
    text = literal("null") if value.kind == "null" else _written(value.sure(), types, depth + 1)
    return add(call("strings.quote", key), literal(":"), branch(value.present, text, literal("null")))


def _joined(brackets: str, parts: Code) -> Code:
    return add(literal(brackets[0]), parts.call("join", literal(",")), literal(brackets[1]))


def _quoted(text: Code) -> Code:
    """Go's JSON escapes the characters that mean something in HTML."""
    quoted = call("strings.quote", text)
    for character in "<>&":
        quoted = quoted.call("replace", literal(character), literal(f"\\u{ord(character):04x}"))
    return quoted
