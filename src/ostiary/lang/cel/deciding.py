"""Walks down to the terms that decided an expression's value. Explanations and denials both start here."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TypeAlias

from ostiary.lang.cel import terms
from ostiary.lang.cel.emitter import can_generate, generate
from ostiary.lang.cel.terms import Frame, KnownValue, Term
from ostiary.lang.cel.values import map_keys
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

_MAX_ITEMS = 5  # of a loop, that each decide it
_RANGES = (list, dict)


# A term that logic does not take apart, its value or its error, and None. Or else a loop, what it runs over,
# and the key or index of the turn in which the next steps are decided.
Step: TypeAlias = tuple[Term, Json, Json]


def outcome_of(term: Term, frame: Frame) -> Json:
    try:
        return term.evaluate(frame)
    except EvalError as error:
        return error.detached()


def deciding_steps(term: Term, outcome: Json, frame: Frame) -> Iterator[Step]:
    """The frame has a step's loop variables for as long as that step is the latest."""
    for part, value in _implied(term, outcome) if type(outcome) is bool else ((term, outcome),):
        if type(part) is terms.Logic:  # The first part that cuts the rest short, or fails, decides.
            for each in part.parts:
                if _same(found := outcome_of(each, frame), value):
                    yield from deciding_steps(each, found, frame)
                    break
        elif type(part) is terms.Apply and part.name == "!":
            yield from deciding_steps(part.parts[0], outcome_of(part.parts[0], frame), frame)
        elif type(part) is terms.Bind and frame.source.startswith("cel", part.node.start):
            frame.slots[part.slot] = part.parts[0]
            yield from deciding_steps(part.parts[1], value, frame)
        elif type(part) is terms.Conditional:
            taken = outcome_of(part.parts[0], frame)
            yield from deciding_steps(part.parts[0], taken, frame)
            if type(taken) is bool:
                yield from deciding_steps(part.parts[1 if taken else 2], value, frame)
        elif type(part) is terms.Quantifier and type(over := outcome_of(part.parts[0], frame)) in _RANGES:
            yield from deciding_turns(part, over, value, frame)
        else:
            yield part, value, None


def deciding_turns(loop: terms.LoopTerm, container: Json, outcome: Json, frame: Frame) -> Iterator[Step]:
    """The first few turns in which the loop's test has this outcome."""
    if not container:
        yield loop.parts[0], container, None
    keys = range(len(container)) if type(container) is list else map_keys(container)
    known = None if frame.slots else _every_outcome(loop)(frame.scope)
    outer = dict(frame.slots)
    test, shown = loop.parts[1], 0
    for at, _ in enumerate(loop.turns_over(container, frame)):
        if _same(found := known[at] if known else outcome_of(test, frame), outcome):
            yield loop, container, keys[at]
            yield from deciding_steps(test, found, frame)
            if (shown := shown + 1) == _MAX_ITEMS:
                break
    frame.slots = outer


@lru_cache(maxsize=1024)
def _implied(term: Term, outcome: bool) -> tuple[tuple[Term, bool], ...]:
    """The parts whose values follow from the whole's, as each part of a false `||` is false."""
    if type(term) is terms.Logic and outcome is not term.decisive:
        return tuple(each for part in term.parts for each in _implied(part, outcome))
    if type(term) is terms.Apply and term.name == "!":
        return _implied(term.parts[0], not outcome)
    return ((term, outcome),)


@lru_cache(maxsize=256)
def _every_outcome(loop: terms.LoopTerm) -> Callable[[Scope], list[Json] | None]:
    """Tests each item of an outermost loop by generated code, which gives None if any is an error."""
    parts = loop.parts[0], KnownValue(loop.node, bool, (), True), loop.parts[1]
    listing = terms.Collect(loop.node, list, parts, loop.slots, loop.cost, loop.free)
    if not (can_generate(listing) and terms.is_pure(listing)):
        return lambda _: None
    return generate(listing, lambda _: None)


def _same(part: Json, whole: Json) -> bool:
    """Whether a part has the whole's outcome. Anything but a bool makes the whole an error."""
    return part is whole if type(whole) is bool else type(part) is not bool
