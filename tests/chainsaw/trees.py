"""Chainsaw's assertion trees and templates: JSON in which `(text)` is JMESPath, with `$name` bindings."""

import json
import re

import jmespath
from jmespath.functions import Functions, signature

_BINDING_OR_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`|\$(\w+)""")
_KEY = re.compile(r"(~(?:\.?(?P<index>\w+))?\.)?(?P<body>.*?)(?:\s*->\s*(?P<binding>\w+))?", re.DOTALL)
_TEXT = {"types": ["string"]}


class _Functions(Functions):
    def __init__(self, bindings):
        self._bindings = bindings

    @signature(_TEXT)
    def _func_binding(self, name):
        if name not in self._bindings:
            raise jmespath.exceptions.JMESPathError(f"variable not defined: ${name}")
        return self._bindings[name]

    @signature(_TEXT, _TEXT)
    def _func_concat(self, left, right):
        return left + right

    @signature(_TEXT, _TEXT)
    def _func_regex_match(self, pattern, text):
        return re.search(pattern, text) is not None

    @signature(_TEXT)
    def _func_parse_json(self, text):
        return json.loads(text)


def evaluate(text, subject, bindings):
    """The value of `(expression)`. Any other text stands for itself, and `\\text\\` for what it encloses."""
    if _is_expression(text):
        source = _BINDING_OR_QUOTED.sub(
            lambda found: f"binding('{found[1]}')" if found[1] else found[0], text
        )
        return jmespath.search(source, subject, jmespath.Options(custom_functions=_Functions(bindings)))
    if isinstance(text, str) and len(text) > 1 and text[0] == text[-1] == "\\":
        return text[1:-1]
    return text


def render(template, bindings):
    """Replace each expression in a tree with its value."""
    if isinstance(template, dict):
        return {key: render(value, bindings) for key, value in template.items()}
    if isinstance(template, list):
        return [render(item, bindings) for item in template]
    return evaluate(template, None, bindings)


def mismatches(expected, actual, bindings, path=""):
    """Say where `actual` departs from an assertion tree. Maps may hold more; lists may not."""
    if isinstance(expected, dict):
        if actual is None and not expected:
            yield f"{path}: is null"
        for key, inner in expected.items():
            yield from _key_mismatches(key, inner, actual, bindings, f"{path}.{key}")
    elif isinstance(expected, list):
        if not isinstance(actual, list) or len(actual) != len(expected):
            yield f"{path}: expected {len(expected)} items, found {json.dumps(actual)}"
        else:
            for index, (inner, item) in enumerate(zip(expected, actual, strict=True)):
                yield from mismatches(inner, item, bindings, f"{path}[{index}]")
    else:
        wanted = evaluate(expected, actual, bindings)
        if wanted != actual or isinstance(wanted, bool) != isinstance(actual, bool):
            yield f"{path}: expected {json.dumps(wanted)}, found {json.dumps(actual)}"


def _key_mismatches(key, expected, actual, bindings, path):
    parts = _KEY.fullmatch(key)
    if _is_expression(parts["body"]):
        value = evaluate(parts["body"], actual, bindings)
    else:
        name = evaluate(parts["body"], None, bindings)
        if not isinstance(actual, dict) or name not in actual:
            yield f"{path}: field not found"
            return
        value = actual[name]
    if parts["binding"]:
        bindings = {**bindings, parts["binding"]: value}
    if not parts[1]:
        yield from mismatches(expected, value, bindings, path)
    elif isinstance(value, dict | list):
        for index, item in value.items() if isinstance(value, dict) else enumerate(value):
            inner = {**bindings, parts["index"]: index} if parts["index"] else bindings
            yield from mismatches(expected, item, inner, f"{path}[{index}]")
    else:
        yield f"{path}: expected a list or a map, found {json.dumps(value)}"


def _is_expression(text):
    return isinstance(text, str) and text.startswith("(") and text.endswith(")")
