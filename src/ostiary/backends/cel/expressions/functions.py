"""JMESPath's functions in CEL. An argument that is not present makes an error in both."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from ostiary.backends.cel.expressions.json_text import json_text
from ostiary.backends.cel.expressions.regex_replacements import replace_matches
from ostiary.backends.cel.expressions.scope import PrintScope
from ostiary.backends.cel.expressions.values import (
    ANY,
    NUMERIC,
    Value,
    as_list,
    condition,
    constant,
    either,
    over,
    settled,
)
from ostiary.backends.cel.text.code import Code, Precedence, add, all_of, branch, call, every, literal, relate
from ostiary.backends.cel.text.syntax import is_text, nodes_of
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.lang.jmespath import values as jmespath
from ostiary.lang.jmespath.functions.catalog import FUNCTIONS
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for

NUMERAL = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$"

# By name: the type of the result, and the CEL for the arguments, where the first is {0}.
_DIRECT = {
    "length": ("integer", "size({0})"),
    "starts_with": ("boolean", "{0}.startsWith({1})"),
    "ends_with": ("boolean", "{0}.endsWith({1})"),
    "to_upper": ("string", "{0}.upperAscii()"),
    "to_lower": ("string", "{0}.lowerAscii()"),
    "split": ("[]string", "{0}.split({1})"),
    "replace": ("string", "{0}.replace({1}, {2}, {3})"),
    "replace_all": ("string", "{0}.replace({1}, {2})"),
    "join": ("string", "{1}.join({0})"),
    "base64_encode": ("string", "base64.encode(bytes({0}))"),
    "base64_decode": ("string", "string(base64.decode({0}))"),
    "parse_json": (ANY, "dyn(json.unmarshal({0}))"),
    "parse_yaml": (ANY, "dyn(yaml.parse({0}))"),
    "md5": ("string", "md5({0})"),
    "sha1": ("string", "sha1({0})"),
    "sha256": ("string", "sha256({0})"),
    "random": ("string", "random({0})"),
    "x509_decode": (ANY, "dyn(x509.decode({0}))"),
    "time_now": ("string", "string(timestamp(int(time.now())))"),
    "time_now_utc": ("string", "string(timestamp(int(time.now())))"),
    "time_to_cron": ("string", "time.toCron(timestamp({0}))"),
    "time_diff": ("duration", "(timestamp({1}) - timestamp({0}))"),
    "time_before": ("boolean", "(timestamp({0}) < timestamp({1}))"),
    "time_after": ("boolean", "(timestamp({0}) > timestamp({1}))"),
}
_KEEP_CHARACTERS = ("to_upper", "to_lower", "split", "replace", "replace_all", "join")
_NOT_CONSTANT = ("random", "time_now", "time_now_utc", "time_since")


def apply_function(scope: PrintScope, name: str, arguments: list[Value]) -> Value:
    for at, argument in enumerate(arguments):
        if argument.fallback:
            return _over_argument(scope, name, arguments, at)
    if name not in _NOT_CONSTANT and all(argument.is_constant for argument in arguments):
        try:
            return constant(
                FUNCTIONS[name].call(_no_request(), [argument.constant for argument in arguments])
            )
        except EvalError as error:
            raise Unprintable(f"with a default value, this is an error: {error}") from None
    if name == "replace_all" and arguments[0].wildcard_free and arguments[1].constant in ("*", "?"):
        return arguments[0].sure()
    if name in _DIRECT:
        kind, form = _DIRECT[name]
        text = form.format(*(argument.code.at(Precedence.ATOM) for argument in arguments))
        return Value(
            Code(text),
            kind,
            patterned=any(map(_is_patterned, arguments)),
            wildcard_free=name in _KEEP_CHARACTERS and all(each.wildcard_free for each in arguments),
        )
    if name not in _WORKED_OUT:
        raise Unprintable(f"the function {name}() is not converted")
    return _WORKED_OUT[name](scope, *arguments)


def _over_argument(scope: PrintScope, name: str, arguments: list[Value], at: int) -> Value:
    return over(
        arguments[at],
        lambda side: apply_function(scope, name, [*arguments[:at], side, *arguments[at + 1 :]]),
    )


def _is_patterned(value: Value) -> bool:
    return (
        value.patterned
        or (isinstance(value.constant, str) and "*" in value.constant)
        or any(is_text(node, "*") for node in nodes_of(value.code))
    )


def _no_request() -> Context:
    return Context(request_for({}), FactTable())


def as_text(scope: PrintScope, value: Value) -> Value:
    """As a variable is written into a longer string."""

    def text_of(side: Value) -> Value:
        if side.is_constant:
            return constant(jmespath.as_text(_no_request(), side.constant))
        if side.kind == "string":
            return side
        written = (
            call("string", side.code)
            if side.kind in (ANY, "duration")
            else json_text(side, scope.found.schemas.types)
        )
        return Value(written, "string", patterned=side.patterned)

    return over(value, text_of, with_null=True)


def _keys(_: PrintScope, subject: Value) -> Value:
    is_struct = subject.kind == "map" and not subject.type.startswith("{}")
    has_fixed_keys = is_struct or (subject.kind == "map" and subject.label in ("labels", "annotations"))
    return Value(
        subject.code.call("map", "key", "key"),
        "[]string",
        label="keys",
        keys_of=subject.sure(),
        wildcard_free=has_fixed_keys,
    )


def _values(scope: PrintScope, subject: Value) -> Value:
    _, name = scope.fresh("key")
    inner = subject.item(name)
    listed = subject.code.call("map", name, subject.code.then(f"[{name}]"))
    return Value(
        listed,
        "[]" + inner.type,
        label="values",
        wildcard_free=inner.wildcard_free,
        item_path=subject.path and (*subject.path, "key"),
    )


def _contains(scope: PrintScope, subject: Value, wanted: Value) -> Value:
    if subject.keys_of:
        return condition(has_key(scope, subject.keys_of, wanted))
    if wanted.is_constant:
        scope.compared(subject.item("") if subject.kind == "list" else subject, wanted.constant)
    in_list, in_text = relate(wanted.code, "in", subject.code), subject.code.call("contains", wanted.code)
    if subject.kind == ANY:
        return condition(branch(relate(call("type", subject.code), "==", Code("list")), in_list, in_text))
    return condition(in_list if subject.kind == "list" else in_text)


def has_key(scope: PrintScope, subject: Value, key: Value) -> Code:
    return scope.field(subject, key).present


def _to_number(scope: PrintScope, value: Value) -> Value:
    if value.kind in NUMERIC:
        return value
    numeric = all_of(value.present, as_text(scope, value.sure()).code.call("matches", literal(NUMERAL)))
    return Value(call("double", value.code), "number", nonnull=numeric)


def _regex_match(scope: PrintScope, pattern: Value, text: Value) -> Value:
    if pattern.is_constant:
        scope.compared(text, re.sub(r"\\.|[^\w/-]", "", pattern.constant))
    return condition(as_text(scope, text.sure()).code.call("matches", pattern.code))


def _regex_replace(scope: PrintScope, pattern: Value, text: Value, replacement: Value) -> Value:
    return Value(replace_matches(pattern, as_text(scope, text.sure()).code, replacement), "string")


def _sort(_: PrintScope, items: Value) -> Value:
    """Kyverno's type check takes a sorted list of `dyn` for a list of integers."""
    return replace(items.sure(), code=call("dyn", items.code.call("sort")))


def _label_match(scope: PrintScope, wanted: Value, labels: Value) -> Value:
    _, name = scope.fresh("key")
    same = relate(labels.code.then(f"[?{name}]"), "==", call("optional.of", wanted.code.then(f"[{name}]")))
    return condition(every(wanted.code, name, same))


def _merge(scope: PrintScope, *objects: Value) -> Value:
    if len(objects) != 2:
        raise Unprintable("merge() is converted only for two objects")
    _, name = scope.fresh("key")
    first, second = (each.code for each in objects)
    keys = add(*(each.call("map", name, name) for each in (first, second))).call("distinct")
    value = branch(
        relate(Code(name), "in", second), call("dyn", second.then(f"[{name}]")), first.then(f"[{name}]")
    )
    return Value(keys.call("transformMapEntry", "_", name, f"{{{name}: {value}}}"), "{}any")


def _of_numbers(method: str) -> Callable[..., Value]:
    def total(_: PrintScope, items: Value) -> Value:
        if items.type[2:] not in NUMERIC:
            raise Unprintable(f"{method}() is converted only for a list that is known to hold numbers")
        result = Value(items.code.call(method), items.type[2:])
        return (
            result
            if method == "sum"
            else replace(result, nonnull=relate(call("size", items.code), ">", literal(0)))
        )

    return total


def _arithmetic(sign: str) -> Callable[..., Value]:
    def calculate(scope: PrintScope, left: Value, right: Value) -> Value:
        if not (left.kind in NUMERIC and right.kind in NUMERIC):
            raise Unprintable("arithmetic is converted only on what is known to be numbers")
        if sign == "/" and not (right.is_constant and right.constant):
            scope.note(f"dividing by {right.code} is no longer an error if that is zero")
        whole = sign != "/" and left.kind == right.kind == "integer"
        first, second = (
            side.code if whole and side.path is None else call("int" if whole else "double", side.code)
            for side in (left, right)
        )
        level = Precedence.SUM if sign in "+-" else Precedence.PRODUCT
        return Value(
            Code(f"{first.at(level)} {sign} {second.at(Precedence.NOT)}", level),
            "integer" if whole else "number",
        )

    return calculate


def _time_since(_: PrintScope, layout: Value, start: Value, end: Value) -> Value:
    if layout.constant != "":
        raise Unprintable("times in a layout other than RFC 3339 are not converted")
    until = Code("time.now()") if end.constant == "" else call("timestamp", end.code)
    return Value(Code(f"{until} - {call('timestamp', start.code)}", Precedence.SUM), "duration")


def _not_null(_: PrintScope, *values: Value) -> Value:
    first, *rest = map(settled, values)
    return either(first.present, first.sure(), _not_null(_, *rest)) if rest else first


def _to_array(_: PrintScope, value: Value) -> Value:
    return over(
        value, lambda side: constant([None]) if side.kind == "null" else as_list(side), with_null=True
    )


_WORKED_OUT: dict[str, Callable[..., Value]] = {
    "keys": _keys,
    "values": _values,
    "contains": _contains,
    "to_string": as_text,
    "to_number": _to_number,
    "to_array": _to_array,
    "not_null": _not_null,
    "sort": _sort,
    "regex_match": _regex_match,
    "regex_replace_all": _regex_replace,
    "label_match": _label_match,
    "merge": _merge,
    "time_since": _time_since,
    **{name: _of_numbers(name) for name in ("sum", "min", "max")},
    **{
        name: _arithmetic(sign)
        for name, sign in {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}.items()
    },
}
