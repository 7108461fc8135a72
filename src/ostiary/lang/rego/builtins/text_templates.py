"""`strings.render_template`: runs one of Go's text templates."""

import operator
from collections import ChainMap
from collections.abc import Callable, Hashable
from itertools import pairwise
from typing import Final, TypeAlias
from urllib.parse import quote_plus

from ostiary.lang.rego.builtins.formatting import sprintf
from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.rego.builtins.template_parser import (
    TemplateAction,
    TemplateBody,
    TemplateOperand,
    TemplatePipeline,
    parse_template,
)
from ostiary.lang.rego.runtime import charge_for_text
from ostiary.lang.rego.values import show, to_json
from ostiary.lang.scope import Context
from ostiary.model.errors import BudgetExceeded
from ostiary.model.values import Json

_Variables: TypeAlias = ChainMap[str, Json]

_MISSING: Final[Json] = object()
_STEP_COST = 5
_SHALLOW_FUNCTIONS = ("index", "len", "not")
_HTML = {0: "\ufffd", 34: "&#34;", 39: "&#39;", 38: "&amp;", 60: "&lt;", 62: "&gt;"}
_JS = {code: f"\\u{code:04X}" for code in (*range(32), *b"<>&=")} | {code: f"\\{code:c}" for code in b"\\'\""}


class _JsonNumber(str):
    """OPA hands a template its numbers as Go's json.Number, which compares and tests as text."""


def _from_rego(value: Json) -> Json:
    if isinstance(value, list):
        return list(map(_from_rego, value))
    if isinstance(value, dict):
        return {key: _from_rego(item) for key, item in value.items()}
    return _JsonNumber(show(value)) if type(value) in (int, float) else value


def _shown(value: Json) -> str:
    if isinstance(value, list):
        return f"[{' '.join(map(_shown, value))}]"
    if isinstance(value, dict):
        return f"map[{' '.join(f'{key}:{_shown(item)}' for key, item in value.items())}]"
    return "<nil>" if value is None else str(value) if isinstance(value, str) else sprintf("%v", [value])


def _print(*values: Json) -> str:
    """A space stands between two values where neither is text."""
    gaps = ["", *("" if isinstance(a, str) or isinstance(b, str) else " " for a, b in pairwise(values))]
    return "".join(gap + _shown(value) for gap, value in zip(gaps, values, strict=False))


def _printf(template: str, *values: Json) -> str:
    if not isinstance(template, str):
        raise ValueError
    return sprintf(template, [each if type(each) in (int, float) else _shown(each) for each in values])


def _escaper(escape: Callable[[str], str]) -> Callable[..., str]:
    return lambda *values: escape(_print(*("<no value>" if each is None else each for each in values)))


def _kind(value: Json) -> type:
    return str if isinstance(value, str) else type(value)


def _equal(first: Json, second: Json, *more: Json) -> bool:
    for other in (second, *more):
        if None not in (first, other) and (
            _kind(first) is not _kind(other) or isinstance(first, list | dict)
        ):
            raise ValueError
        if first == other:
            return True
    return False


def _ordering(compare: Callable[[Json, Json], bool]) -> Callable[[Json, Json], bool]:
    def ordered(one: Json, other: Json) -> bool:
        if _kind(one) is not _kind(other) or _kind(one) not in (str, int, float):
            raise ValueError
        return compare(one, other)

    return ordered


def _index(value: Json, *keys: Json) -> Json:
    for key in keys:
        if isinstance(value, dict) and isinstance(key, str):
            value = value.get(key)
        elif type(key) is int and 0 <= key < len(_sequence(value)):
            value = _sequence(value)[key]
        else:
            raise ValueError
    return value


def _slice(value: Json, start: int = 0, end: int | None = None) -> Json:
    items = _sequence(value)
    if not 0 <= start <= (len(items) if end is None else end) <= len(items):
        raise ValueError
    return items[start:end] if isinstance(items, list) else items[start:end].decode(errors="replace")


def _sequence(value: Json) -> list[Json] | bytes:
    if not isinstance(value, list | str):
        raise ValueError
    return value.encode() if isinstance(value, str) else value


_FUNCTIONS: dict[str, Callable[..., Json]] = {
    "not": operator.not_,
    "len": lambda value: len(value if isinstance(value, dict) else _sequence(value)),
    "index": _index,
    "slice": _slice,
    "print": _print,
    "println": lambda *values: " ".join(map(_shown, values)) + "\n",
    "printf": _printf,
    "html": _escaper(lambda text: text.translate(_HTML)),
    "js": _escaper(lambda text: text.translate(_JS)),
    "urlquery": _escaper(quote_plus),
    "eq": _equal,
    "ne": lambda one, other: not _equal(one, other),
    **{name: _ordering(getattr(operator, name)) for name in ("lt", "le", "gt", "ge")},
}


class _Rendering:
    """The dot is kept among the variables."""

    def __init__(self, context: Context, templates: dict[str, TemplateBody]) -> None:
        self.output: list[str] = []
        self._context, self._templates = context, templates

    def template(self, name: str, dot: Json) -> None:
        if name not in self._templates:
            raise ValueError
        self._run(self._templates[name], ChainMap({".": dot, "$": dot}))

    def _run(self, body: TemplateBody, variables: _Variables) -> str:
        """Returns `break` or `continue` if one ended it."""
        for part in body:
            self._context.charge(_STEP_COST)
            if isinstance(part, str):
                self._write(part)
            elif jump := self._act(part, variables):
                return jump
        return ""

    def _write(self, text: str) -> None:
        charge_for_text(self._context, 4 * len(text))
        self.output.append(text)

    def _act(self, action: TemplateAction, variables: _Variables) -> str:
        keyword, pipeline = action.keyword, action.pipeline
        inner = variables.new_child() if keyword in ("if", "with", "range") else variables
        value = self._pipeline(pipeline, inner) if pipeline else _MISSING
        if keyword == "template":
            self.template(action.name, value)
        elif pipeline is None:
            return keyword
        elif keyword == "range":
            return self._range(action, pipeline, _present(value), inner)
        elif keyword and not _present(value):
            return self._run(action.otherwise, inner)
        elif keyword:
            return self._run(action.body, inner.new_child({".": value}) if keyword == "with" else inner)
        elif not pipeline.names:
            self._pay_for(value)
            self._write("<no value>" if _present(value) is None else _shown(value))
        return ""

    def _range(
        self, action: TemplateAction, pipeline: TemplatePipeline, value: Json, variables: _Variables
    ) -> str:
        if not (value is None or type(value) in (int, list, dict)):
            raise ValueError
        if not value:
            return self._run(action.otherwise, variables)
        items = (
            value.items()
            if isinstance(value, dict)
            else enumerate(range(value) if type(value) is int else value)
        )
        for key, item in items:
            self._context.charge(_STEP_COST)
            for name, each in zip(pipeline.names[::-1], (item, key), strict=False):
                _assign(variables, name, each)
            if self._run(action.body, variables.new_child({".": item})) == "break":
                break
        return ""

    def _pipeline(self, pipeline: TemplatePipeline, variables: _Variables) -> Json:
        piped: list[Json] = []
        for command in pipeline.commands:
            piped = [self._command(command, piped, variables)]
        value = _MISSING if piped[0] is None else piped[0]
        for name in pipeline.names:
            if pipeline.declares:
                variables[name] = value
            else:
                _assign(variables, name, value)
        return value

    def _command(self, command: list[TemplateOperand], piped: list[Json], variables: _Variables) -> Json:
        head, *operands = command
        self._context.charge(_STEP_COST * len(command))
        if head.kind != "function":
            if operands or piped or head == ("constant", None, ()):
                raise ValueError
            return self._operand(head, variables)
        if head.value in ("and", "or"):
            return self._first_deciding(head.value == "or", operands, piped, variables)
        values = list(map(_present, (*(self._operand(each, variables) for each in operands), *piped)))
        # The work is paid for first: one long value may be named many times.
        for value in values:
            self._pay_for(value, whole=head.value not in _SHALLOW_FUNCTIONS)
        if head.value == "printf" and values and isinstance(values[0], str):
            # Each verb may ask for a width of 9,999, or repeat the longest value.
            longest = max(map(len, map(_shown, values[1:])), default=0)
            charge_for_text(self._context, values[0].count("%") * (12_800 + 4 * longest))
        return _FUNCTIONS[head.value](*values)

    def _pay_for(self, value: Json, *, whole: bool = True) -> None:
        if isinstance(value, str):
            charge_for_text(self._context, 8 * len(value))
        elif whole and isinstance(value, list | dict):
            self._context.charge(len(value))
            for part in (*value, *value.values()) if isinstance(value, dict) else value:
                self._pay_for(part)

    def _first_deciding(
        self, wanted: bool, operands: list[TemplateOperand], piped: list[Json], variables: _Variables
    ) -> Json:
        if not (operands or piped):
            raise ValueError
        for operand in operands:
            if bool(_present(value := self._operand(operand, variables))) is wanted:
                return value
        return piped[0] if piped else value

    def _operand(self, operand: TemplateOperand, variables: _Variables) -> Json:
        if operand.kind == "function":
            return self._command([operand], [], variables)
        if operand.kind == "constant":
            return operand.value
        if operand.kind == "pipeline":
            value = self._pipeline(operand.value, variables)
        else:
            value = variables.get(operand.value, _MISSING)
        for name in operand.fields:
            if value is not _MISSING and not isinstance(value, dict):
                raise ValueError
            value = value if value is _MISSING else value.get(name, _MISSING)
        return value


def _present(value: Json) -> Json:
    return None if value is _MISSING else value


def _assign(variables: _Variables, name: str, value: Json) -> None:
    holder = next((each for each in variables.maps if name in each), None)
    if holder is None:
        raise ValueError
    holder[name] = value


def _render(context: Context, text: str, variables: dict[Hashable, Json]) -> str:
    # The parser searches and copies its list of variables at each use and each branch.
    context.charge(len(text) + text.count(":=") * len(text) // 1024)
    try:
        rendering = _Rendering(context, parse_template(text, {"and", "or", *_FUNCTIONS}))
        rendering.template("template", _from_rego(to_json(variables)))
    except RecursionError:
        raise BudgetExceeded from None
    return "".join(rendering.output).replace("<no value>", "<undefined>")


FUNCTIONS: Table = {"strings.render_template": _render}
