"""An expression with its names resolved and its macros expanded.

`evaluate` is the definition of what each term means. Generated code covers the usual cases, and leaves
errors and odd types to it.
"""

from collections.abc import Hashable, Iterator
from typing import Literal

from msgspec import Struct

from ostiary.lang.cel import access
from ostiary.lang.cel.declarations import Overload, dispatch
from ostiary.lang.cel.error_sites import CallSite, KeySite, TestSite
from ostiary.lang.cel.tree import Node
from ostiary.lang.cel.values import ABSENT, Optional
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.values import Json


class Frame(Struct):
    """One run. `slots` holds the values of loop variables and bound names."""

    scope: Scope
    source: str = ""
    slots: dict[int, Json] = {}


class _Measured(Struct, kw_only=True, eq=False):
    size: int = 1  # in terms
    blocks: int = 0  # how deeply loops and bindings nest in it
    path: Hashable = None  # for a name and the fields read from it; equal paths have equal values


class Term(_Measured):
    node: Node
    kind: type | None  # the class of its value, where that is evident
    parts: tuple["Term", ...]

    def __post_init__(self) -> None:
        for part in self.parts:
            self.size += part.size
            if part.blocks > self.blocks:
                self.blocks = part.blocks
        if isinstance(self, LoopTerm | Bind):
            self.blocks += 1

    def evaluate(self, frame: Frame) -> Json:
        raise NotImplementedError

    def holds(self, frame: Frame) -> bool:
        value = self.evaluate(frame)
        if type(value) is not bool:
            raise EvalError("no such overload", TestSite(frame.source, self.node, value))
        return value


class KnownValue(Term):
    value: Json

    def evaluate(self, frame: Frame) -> Json:
        return self.value


class Variable(Term):
    name: str

    def evaluate(self, frame: Frame) -> Json:
        return frame.scope[self.name]


class Local(Term):
    slot: int

    def evaluate(self, frame: Frame) -> Json:
        value = frame.slots[self.slot]
        if isinstance(value, Term):
            try:
                value = value.evaluate(frame)
            except EvalError as error:
                value = error.detached()
            frame.slots[self.slot] = value
        if isinstance(value, EvalError):
            raise value.detached()
        return value


class Bind(Term):
    """Parts: a value, computed when first read, and the expression that may read it."""

    slot: int

    def evaluate(self, frame: Frame) -> Json:
        frame.slots[self.slot] = self.parts[0]
        return self.parts[1].evaluate(frame)


class MemberAccess(Term):
    """Parts: a container and a key."""

    mode: Literal["get", "optional", "has"]
    strict: bool

    def evaluate(self, frame: Frame) -> Json:
        container, key = self.parts[0].evaluate(frame), self.parts[1].evaluate(frame)
        try:
            if self.mode == "get":
                return access.select(container, key, self.strict)
            found = access.find(container, key, self.strict)
        except EvalError as error:
            written = key if type(self.parts[1]) is KnownValue else None
            error.args += (
                KeySite(frame.source, self.node, container, written, frame.scope.context.request.raw),
            )
            raise
        return found is not ABSENT if self.mode == "has" else access.optional(found)


class Apply(Term):
    """A function or an operator, with those of its overloads that might fit the parts."""

    name: str
    overloads: tuple[Overload, ...]

    def evaluate(self, frame: Frame) -> Json:
        arguments = [part.evaluate(frame) for part in self.parts]
        try:
            return dispatch(self.name, self.overloads, frame.scope.context, *arguments)
        except EvalError as error:
            if str(error).startswith("no such overload"):
                error.args += (CallSite(frame.source, self.node, arguments),)
            raise


class Logic(Term):
    """`||` when `decisive` is true, `&&` when false. One decisive part outweighs the others' errors."""

    decisive: bool

    def evaluate(self, frame: Frame) -> Json:
        return _decide(self.decisive, iter(self.parts), frame)


class Conditional(Term):
    def evaluate(self, frame: Frame) -> Json:
        return self.parts[1 if self.parts[0].holds(frame) else 2].evaluate(frame)


class OrElse(Term):
    """`or`, or with `unwraps` `orValue`. The second part runs only when the first has no value."""

    unwraps: bool

    def evaluate(self, frame: Frame) -> Json:
        first = self.parts[0].evaluate(frame)
        if type(first) is Optional and first.value is ABSENT:
            return self.parts[1].evaluate(frame)
        return access.unwrap(first, None) if self.unwraps else first


class LoopTerm(Term):
    """Its first part is a list or a map. With two slots, it binds each index or key and its value."""

    slots: tuple[int, ...]
    cost: int  # of one turn
    free: int  # this many turns, or fewer, cost nothing

    def turns(self, frame: Frame) -> Iterator[Term]:
        return self.turns_over(self.parts[0].evaluate(frame), frame)

    def turns_over(self, container: Json, frame: Frame) -> Iterator[Term]:
        """Bind each item in turn, and yield the last part."""
        context = frame.scope.context
        if len(self.slots) == 1:
            for item in access.loop_items(context, container, self.cost, self.free):
                frame.slots[self.slots[0]] = item
                yield self.parts[-1]
        else:
            for pair in access.loop_pairs(context, container, self.cost, self.free):
                frame.slots.update(zip(self.slots, pair, strict=True))
                yield self.parts[-1]


class Quantifier(LoopTerm):
    """`exists` when `decisive` is true, `all` when false."""

    decisive: bool

    def evaluate(self, frame: Frame) -> Json:
        return _decide(self.decisive, self.turns(frame), frame)


class Collect(LoopTerm):
    """Parts: the range, a test, and the value to list for each item that passes it."""

    def evaluate(self, frame: Frame) -> Json:
        return [body.evaluate(frame) for body in self.turns(frame) if self.parts[1].holds(frame)]


def _decide(decisive: bool, tests: Iterator[Term], frame: Frame) -> bool:
    failure = None
    for test in tests:
        try:
            if test.holds(frame) is decisive:
                return decisive
        except EvalError as error:
            failure = failure or error.detached()
    if failure is not None:
        raise failure.detached()
    return not decisive


def walk(term: Term) -> Iterator[Term]:
    pending = [term]
    while pending:
        term = pending.pop()
        yield term
        pending += term.parts


def is_pure(root: Term) -> bool:
    """Whether it calls nothing that uses the request, the clock or a lookup."""
    return all(each.pure for term in walk(root) if isinstance(term, Apply) for each in term.overloads)
