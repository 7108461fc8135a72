"""Walks down to the terms that decided an expression's value. Explanations and denials both start here."""

from collections.abc import Iterator
from typing import TypeAlias

from ostiary.lang.cel import terms
from ostiary.lang.cel.terms import Frame, Term
from ostiary.lang.cel.values import map_keys
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

_MAX_ITEMS = 5  # of a loop, that each decide it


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
    if type(term) is terms.Logic:
        # One part decides when it cuts the rest short or fails; otherwise all of them do.
        for part in term.parts:
            if outcome is (not term.decisive):
                yield from deciding_steps(part, outcome, frame)
            elif _same(found := outcome_of(part, frame), outcome):
                yield from deciding_steps(part, found, frame)
                return
    elif type(term) is terms.Apply and term.name == "!":
        inner = not outcome if type(outcome) is bool else outcome_of(term.parts[0], frame)
        yield from deciding_steps(term.parts[0], inner, frame)
    elif type(term) is terms.Bind and frame.source.startswith("cel", term.node.start):
        frame.slots[term.slot] = term.parts[0]
        yield from deciding_steps(term.parts[1], outcome, frame)
    elif type(term) is terms.Conditional:
        taken = outcome_of(term.parts[0], frame)
        yield from deciding_steps(term.parts[0], taken, frame)
        if type(taken) is bool:
            yield from deciding_steps(term.parts[1 if taken else 2], outcome, frame)
    elif type(term) is terms.Quantifier and type(over := outcome_of(term.parts[0], frame)) in (
        list,
        dict,
    ):
        yield from deciding_turns(term, over, outcome, frame)
    else:
        yield term, outcome, None


def deciding_turns(loop: terms.LoopTerm, container: Json, outcome: Json, frame: Frame) -> Iterator[Step]:
    """The first few turns in which the loop's test has this outcome."""
    if not container:
        yield loop.parts[0], container, None
    keys = range(len(container)) if type(container) is list else map_keys(container)
    test, shown = loop.parts[1], 0
    for key, _ in zip(keys, loop.turns_over(container, frame), strict=True):
        if _same(found := outcome_of(test, frame), outcome):
            yield loop, container, key
            yield from deciding_steps(test, found, frame)
            if (shown := shown + 1) == _MAX_ITEMS:
                return


def _same(part: Json, whole: Json) -> bool:
    """Whether a part has the whole's outcome. Anything but a bool makes the whole an error."""
    return part is whole if type(whole) is bool else type(part) is not bool
