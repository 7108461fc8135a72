"""Compiles one assertion tree to a function that lists where a value departs from it, in kyverno-json's words."""

import re
from collections.abc import Callable
from typing import Final, TypeAlias

from msgspec import Struct

from ostiary.ir.assertions import AssertionTree, Branch, Branches, InOrder, TreeExpression
from ostiary.ir.expressions import Constant, JmesPath
from ostiary.lang.jmespath.compiler import compile_search
from ostiary.lang.jmespath.values import NUMBERS, brief
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.places import FieldPath, Place
from ostiary.model.secret_fields import may_be_a_secret, may_hold_a_secret
from ostiary.model.values import Json, describe_type

_MAX_SHOWN = 200
_NOTHING: Final = object()
_NOT_FOUND = "Required value: field not found in the input object"


class Departure(Struct):
    """It is made where a value does not fit, and each key above adds itself on the way out."""

    fault: str
    seen: Json = _NOTHING
    expected: Json = _NOTHING
    steps: list[str] = []  # as written, innermost first
    is_computed: bool = False  # the expected value is an expression's, and so may come from the request
    place: Place = Place(None)

    def path(self, label: str = "") -> str:
        return (label + "".join(reversed(self.steps))).removeprefix(".")

    @property
    def problem(self) -> str:
        if self.seen is _NOTHING:
            return self.fault
        words = tuple(re.findall(r"\w+", self.path()))
        fault = self.fault or f"Expected value: {_shown(self.expected, words if self.is_computed else ())}"
        return f"Invalid value: {_shown(self.seen, words)}: {fault}"


class _Misfit(EvalError):
    """A value is of a type that the tree cannot judge, or an expression gave an error."""


Judge: TypeAlias = Callable[[Scope, Json], list[Departure]]
_Read: TypeAlias = Callable[[Scope, Json], Json]


def compile_tree(tree: AssertionTree) -> Judge:
    judge = _compile(tree)

    def judge_or_raise(scope: Scope, value: Json) -> list[Departure]:
        try:
            return judge(scope, value)
        except _Misfit as error:
            raise EvalError(f"failed to apply assertion: {str(error).removeprefix('.')}") from None

    return judge_or_raise


def _compile(tree: AssertionTree) -> Judge:
    match tree:
        case Branches(()):
            return lambda _, value: (
                [Departure("invalid value, must not be null", None)] if value is None else []
            )
        case Branches(branches):
            judges = list(map(_compile_branch, branches))
            return lambda scope, value: [found for judge in judges for found in judge(scope, value)]
        case InOrder(items):
            return _compile_list(list(map(_compile, items)))
        case Constant(expected):
            return lambda _, value: _compare(expected, value)
        case _:
            expect = _compile_expression(tree)
            return lambda scope, value: _compare(expect(scope, value), value, scope)


def _compile_expression(expression: TreeExpression) -> _Read:
    read: _Read
    if isinstance(expression, JmesPath):
        read = compile_search(expression.tree)
    else:
        from ostiary.backends.python.expressions.cel import cel_program
        from ostiary.lang.cel.values import to_json

        run = cel_program(expression).run
        read = lambda scope, value: to_json(run(scope.child({"object": value})))  # noqa: E731

    def read_or_misfit(scope: Scope, value: Json) -> Json:
        try:
            return read(scope, value)
        except EvalError as error:
            raise _Misfit(f": {error}") from None

    return read_or_misfit


def _compile_branch(branch: Branch) -> Judge:
    step, written, value_name = branch.step, f".{branch.written}", branch.value_name
    field = step if isinstance(step, str) else None
    read = _field_reader(step) if isinstance(step, str) else _compile_expression(step)
    inner = _compile(branch.expects)
    if branch.for_each:
        inner = _for_each(inner, branch.index_name)

    def judge(scope: Scope, value: Json) -> list[Departure]:
        try:
            if (found := read(scope, value)) is _NOTHING:
                departures = [Departure(_NOT_FOUND)]
            else:
                departures = inner(scope.child({value_name: found}) if value_name else scope, found)
        except _Misfit as error:
            raise _Misfit(f"{written}{error}") from None
        for departure in departures:
            _pass_through(departure, written, value, field)
        return departures

    return judge


def _field_reader(name: str) -> _Read:
    def read(_: Scope, value: Json) -> Json:
        if value is None or isinstance(value, dict):
            return value.get(name, _NOTHING) if value else _NOTHING
        raise _Misfit(f": {describe_type(value)} has no fields")

    return read


def _for_each(judge: Judge, index_name: str) -> Judge:
    def judge_each(scope: Scope, value: Json) -> list[Departure]:
        if not isinstance(value, list | dict):
            raise _Misfit(f": expected a list or an object, not {describe_type(value)}")
        scope.context.charge(len(value))
        return [
            departure
            for at in (value if isinstance(value, dict) else range(len(value)))
            for departure in _judge_item(
                judge, scope.child({index_name: at}) if index_name else scope, value, at
            )
        ]

    return judge_each


def _compile_list(judges: list[Judge]) -> Judge:
    def judge_list(scope: Scope, value: Json) -> list[Departure]:
        if value is None:
            return [Departure("value is null", None)]
        if not isinstance(value, list):
            raise _Misfit(f": expected a list, not {describe_type(value)}")
        if len(value) != len(judges):
            return [Departure("lengths of slices don't match", value)]
        return [found for at, judge in enumerate(judges) for found in _judge_item(judge, scope, value, at)]

    return judge_list


def _judge_item(judge: Judge, scope: Scope, holder: Json, at: int | str) -> list[Departure]:
    try:
        departures = judge(scope, holder[at])
    except _Misfit as error:
        raise _Misfit(f"[{at}]{error}") from None
    for departure in departures:
        _pass_through(departure, f"[{at}]", holder, at)
    return departures


def _pass_through(departure: Departure, step: str, holder: Json, key: int | str | None) -> None:
    """The place is the nearest field above. Where an expression stands between, it is what that expression read."""
    departure.steps.append(step)
    if departure.place.start is None and isinstance(holder, dict | list):
        departure.place = Place(holder, () if key is None else (key,))


def _compare(expected: Json, value: Json, scope: Scope | None = None) -> list[Departure]:
    """An object may have more keys than are expected. Values of unlike types are an error, unless one is null.

    There is a scope if an expression gave what is expected.
    """
    pending = [(expected, value)]
    while pending:
        wanted, found = pending.pop()
        if isinstance(wanted, list | dict) and type(found) is type(wanted):
            if scope is not None:
                scope.context.charge(len(wanted))
            if isinstance(wanted, list) and len(wanted) == len(found):
                pending += zip(reversed(wanted), reversed(found), strict=True)
            elif isinstance(wanted, dict) and all(key in found for key in wanted):
                pending += ((item, found[key]) for key, item in wanted.items())
            else:
                return [Departure("", value, expected, is_computed=scope is not None)]
        elif not _are_comparable(wanted, found):
            raise _Misfit(f": {describe_type(found)} cannot be compared with {describe_type(wanted)}")
        elif wanted != found:
            return [Departure("", value, expected, is_computed=scope is not None)]
    return []


def _are_comparable(wanted: Json, found: Json) -> bool:
    if isinstance(wanted, list | dict):
        return False
    return (
        wanted is None
        or found is None
        or type(wanted) is type(found)
        or {type(wanted), type(found)} <= NUMBERS
    )


def _shown(value: Json, path: FieldPath) -> str:
    """Nobody asked to see a value, so only a short and harmless one is quoted."""
    for each in value if isinstance(value, list) else (value,):
        is_secret = (
            isinstance(each, str) and bool(path) and (may_hold_a_secret(path) or may_be_a_secret(each))
        )
        if is_secret or isinstance(each, list | dict):
            return describe_type(value)
    text = brief(value, _MAX_SHOWN)
    return text if len(text) <= _MAX_SHOWN else describe_type(value)
