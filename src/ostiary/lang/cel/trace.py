"""Says which sub-expressions decided an expression's value, and what they were."""

from collections.abc import Iterator
from itertools import islice

from ostiary.lang.cel import terms
from ostiary.lang.cel.deciding import deciding_steps, outcome_of
from ostiary.lang.cel.terms import KnownValue, Term
from ostiary.lang.cel.values import ABSENT, Optional, to_json, type_name
from ostiary.lang.program import Clue
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.values import Json, dig

_MAX_CLUES = 40
_MAX_SHOWN = 200  # characters of a value


def deciding_clues(term: Term, source: str, scope: Scope) -> list[Clue]:
    return list(islice(_clues(term, terms.Frame(scope, source)), _MAX_CLUES))


def _clues(whole: Term, frame: terms.Frame) -> Iterator[Clue]:
    for term, value, key in deciding_steps(whole, outcome_of(whole, frame), frame):
        if key is not None and isinstance(term, terms.LoopTerm):
            yield _item_clue(term, value, key, frame)
            continue
        yield Clue(_text(term, frame), _show(value))
        if isinstance(term, terms.Apply):  # what a comparison or a call was given
            for part in term.parts:
                if not isinstance(part, KnownValue) and part.node is not term.node:
                    yield Clue(_text(part, frame), _show(outcome_of(part, frame)))


def _item_clue(loop: terms.LoopTerm, container: Json, key: Json, frame: terms.Frame) -> Clue:
    source, item = _text(loop.parts[0], frame), frame.slots[loop.slots[-1]]
    if type(container) is dict and len(loop.slots) == 1:
        return Clue(f"a key of {source}", _show(item))
    name = dig(item, "name")
    return Clue(f"{source}[{_show(key)}]", f"named {_show(name)}" if name else _show(item))


def _text(term: Term, frame: terms.Frame) -> str:
    return " ".join(frame.source[term.node.start : term.node.end].split())


def _show(value: Json) -> str:
    from json import dumps

    if isinstance(value, EvalError):
        return f"error: {value}"
    if type(value) is Optional:
        return "optional.none()" if value.value is ABSENT else f"optional.of({_show(value.value)})"
    try:
        text = dumps(value if type(value) is float else to_json(value), ensure_ascii=False)
    except EvalError:
        text = f"a value of type {type_name(value)}"
    return text if len(text) <= _MAX_SHOWN else text[:_MAX_SHOWN] + "..."
