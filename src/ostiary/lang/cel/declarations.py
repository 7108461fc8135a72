"""How a library declares its functions. Their Python annotations are their CEL signatures.

    LIBRARY = Library()

    @LIBRARY.method("repeat")
    def repeat(budget: Budget, text: str, times: int = 2) -> str: ...

Each overload is a function of its own. `Json` accepts any value, a union any of its members, and a default
makes an argument optional. Only outer types are checked: a function looks at a list's items itself.
A first parameter annotated `Budget` lets it pay for its work. One annotated `Context` also gives it the
request, the clock and lookups, and keeps it from being run at load.
"""

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from inspect import CO_VARARGS
from types import UnionType
from typing import Protocol, TypeAlias, TypeVar

from msgspec import Struct

from ostiary.lang.cel.values import Opaque, Type, type_name
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

Kinds: TypeAlias = frozenset[type] | None  # None admits any
_Function = TypeVar("_Function", bound=Callable[..., Json])
_Class = TypeVar("_Class", bound=type[Opaque])

CHARACTERS_PER_UNIT = 100  # of text that is scanned or copied, for one unit of the budget


class Budget(Protocol):
    def charge(self, cost: int) -> None: ...


class Overload(Struct, frozen=True):
    """One implementation of a function. A method's receiver is its first parameter."""

    function: Callable[..., Json]
    parameters: tuple[Kinds, ...]
    required: int
    variadic: bool  # takes any number of further arguments, of any type
    result: type | None
    contextual: bool  # its first Python argument is the context
    pure: bool
    repeatable: bool  # the fast path may call it, give up, and leave the exact path to call it again
    # Run at load on the literal argument at this place, to refuse a bad one by raising EvalError.
    literal: tuple[int, Callable[[str], object]] | None = None
    foldable: bool = True  # a call with constants may be replaced by its value

    def takes(self, count: int) -> bool:
        return self.required <= count and (self.variadic or count <= len(self.parameters))

    def admits(self, kinds: Sequence[type | None]) -> bool:
        for kind, allowed in zip(kinds, self.parameters, strict=False):
            if kind is not None and allowed is not None and kind not in allowed:
                return False
        return True


def overload(
    function: Callable[..., Json], literal: tuple[int, Callable[[str], object]] | None = None
) -> Overload:
    code, hints = function.__code__, function.__annotations__
    written = [hints[name] for name in code.co_varnames[: code.co_argcount]]
    first = written[0] if written else None
    contextual = first is Budget or first is Context
    parameters = tuple(_kinds(hint) for hint in written[contextual:])
    results = _kinds(hints["return"]) or frozenset()
    return Overload(
        function,
        parameters,
        required=len(parameters) - len(function.__defaults__ or ()),
        variadic=bool(code.co_flags & CO_VARARGS),
        result=next(iter(results)) if len(results) == 1 else None,
        contextual=contextual,
        pure=first is not Context,
        repeatable=not hasattr(function, "once_only"),
        literal=literal,
        foldable=not hasattr(function, "never_folded"),
    )


def once_only(function: _Function) -> _Function:
    """Mark a function that does something else when called again. Put this below its declaration."""
    vars(function)["once_only"] = True
    return function


def never_folded(function: _Function) -> _Function:
    """Mark a function that reads a setting, which may change after compiling. Put this below its declaration."""
    vars(function)["never_folded"] = True
    return function


def _kinds(hint: Json) -> Kinds:
    if hint is Json:
        return None
    members = hint.__args__ if isinstance(hint, UnionType) else (hint,)
    return frozenset(getattr(each, "__origin__", each) for each in members)


class Library:
    """Functions, methods, named constants, and the object types that may be written as `Name{...}`."""

    def __init__(self) -> None:
        self.functions: dict[str, list[Overload]] = {}
        self.methods: dict[str, list[Overload]] = {}
        self.constants: dict[str, Json] = {}
        self.objects: dict[str, tuple[str, ...] | None] = {}  # to its fields; None allows any, at any depth

    def function(
        self, *names: str, literal: tuple[int, Callable[[str], object]] | None = None
    ) -> Callable[[_Function], _Function]:
        """Declare `name(arguments)`; a name may be dotted."""
        return _declarer(self.functions, names, literal)

    def method(
        self, *names: str, literal: tuple[int, Callable[[str], object]] | None = None
    ) -> Callable[[_Function], _Function]:
        """Declare `receiver.name(arguments)`."""
        return _declarer(self.methods, names, literal)

    def named_type(self, kind: _Class) -> _Class:
        """Let expressions name a class of values, as in `type(x) == net.IP`."""
        self.constants[kind.cel_name] = Type(kind.cel_name)
        return kind


def _declarer(
    table: dict[str, list[Overload]],
    names: Sequence[str],
    literal: tuple[int, Callable[[str], object]] | None,
) -> Callable[[_Function], _Function]:
    def declare(function: _Function) -> _Function:
        declared = overload(function, literal)
        for name in names:
            table.setdefault(name, []).append(declared)
        return function

    return declare


@cache
def combined(names: tuple[str, ...]) -> Library:
    """Import the libraries of these names, and join them."""
    whole = Library()
    for library in dict.fromkeys(names):
        part: Library = import_module(f"ostiary.lang.cel.libraries.{library}").LIBRARY
        for table, more in ((whole.functions, part.functions), (whole.methods, part.methods)):
            for name, overloads in more.items():
                table.setdefault(name, []).extend(overloads)
        whole.constants |= part.constants
        whole.objects |= part.objects
    return whole


def dispatch(name: str, overloads: Sequence[Overload], context: Budget, *arguments: Json) -> Json:
    """Call the first overload that fits the arguments."""
    kinds = [type(argument) for argument in arguments]
    for each in overloads:
        if each.admits(kinds):
            return each.function(context, *arguments) if each.contextual else each.function(*arguments)
    raise EvalError("no such overload" + _detail(name, arguments))


def _detail(name: str, arguments: Sequence[Json]) -> str:
    """As much as cel-go says."""
    if name in ("in", "contains", "startsWith", "endsWith", "matches"):
        return ""
    if name[0].isalpha():
        return f": {name}" if name == "size" else f": {name}({', '.join(map(type_name, arguments))})"
    has_no_operators = arguments[0] is None or type(arguments[0]) is dict
    return f": _{name}_" if has_no_operators and len(arguments) == 2 else ""


def strings(items: Sequence[Json]) -> Sequence[str]:
    """Check that the items of an argument are all strings."""
    for item in items:
        if type(item) is not str:
            raise EvalError(f"no such overload: expected a string, got {type_name(item)}")
    return items
