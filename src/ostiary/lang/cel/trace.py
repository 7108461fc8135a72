"""Says which sub-expressions decided an expression's value, and what they were."""

from collections.abc import Iterator
from itertools import islice

from ostiary.lang.cel import terms
from ostiary.lang.cel.terms import KnownValue, Term
from ostiary.lang.cel.values import ABSENT, Optional, map_keys, to_json, type_name
from ostiary.lang.program import Clue
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.values import Json, dig

_MAX_CLUES = 40
_MAX_ITEMS = 5  # of a loop, that each decide it
_MAX_SHOWN = 200  # characters of a value


def deciding_clues(term: Term, source: str, scope: Scope) -> list[Clue]:
    return list(islice(_Tracer(source, terms.Frame(scope)).clues(term), _MAX_CLUES))


class _Tracer:
    def __init__(self, source: str, frame: terms.Frame) -> None:
        self._source = source
        self._frame = frame

    def clues(self, term: Term) -> Iterator[Clue]:
        outcome = self._outcome(term)
        if isinstance(term, terms.Logic):
            yield from self._logic(term, outcome)
        elif isinstance(term, terms.Apply) and term.name == "!":
            yield from self.clues(term.parts[0])
        elif isinstance(term, terms.Bind) and self._text(term).startswith("cel"):
            yield from self.clues(term.parts[1])  # working out the outcome has bound the name
        elif isinstance(term, terms.Conditional):
            yield from self.clues(term.parts[0])
            if type(taken := self._outcome(term.parts[0])) is bool:
                yield from self.clues(term.parts[1 if taken else 2])
        elif isinstance(term, terms.Quantifier) and type(self._outcome(term.parts[0])) in (list, dict):
            yield from self._quantifier(term, outcome)
        else:
            yield Clue(self._text(term), _show(outcome))
            yield from self._inputs(term)

    def _logic(self, term: terms.Logic, outcome: Json) -> Iterator[Clue]:
        """One part decides when it cuts the rest short or fails; otherwise all of them do."""
        for part in term.parts:
            if outcome is (not term.decisive):
                yield from self.clues(part)
            elif _same(self._outcome(part), outcome):
                yield from self.clues(part)
                return

    def _quantifier(self, term: terms.Quantifier, outcome: Json) -> Iterator[Clue]:
        source = self._text(term.parts[0])
        container = self._outcome(term.parts[0])
        if not container:
            yield Clue(source, _show(container))
        keys = range(len(container)) if type(container) is list else map_keys(container)
        shown = 0
        for key, body in zip(keys, term.turns(self._frame), strict=True):
            if shown < _MAX_ITEMS and _same(self._outcome(body), outcome):
                shown += 1
                item = self._frame.slots[term.slots[-1]]
                if type(container) is dict and len(term.slots) == 1:
                    yield Clue(f"a key of {source}", _show(item))
                else:
                    name = dig(item, "name")
                    yield Clue(f"{source}[{_show(key)}]", f"named {_show(name)}" if name else _show(item))
                yield from self.clues(body)

    def _inputs(self, term: Term) -> Iterator[Clue]:
        """What a comparison or a call was given."""
        if isinstance(term, terms.Apply):
            for part in term.parts:
                if not isinstance(part, KnownValue) and part.node is not term.node:
                    yield Clue(self._text(part), _show(self._outcome(part)))

    def _outcome(self, term: Term) -> Json:
        try:
            return term.evaluate(self._frame)
        except EvalError as error:
            return error

    def _text(self, term: Term) -> str:
        return " ".join(self._source[term.node.start : term.node.end].split())


def _same(part: Json, whole: Json) -> bool:
    """Whether a part has the whole's outcome. Anything but a bool makes the whole an error."""
    return part is whole if type(whole) is bool else type(part) is not bool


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
