"""Writes a formula as CEL, with a bound on what the API server charges for it.

The server charges one unit for a name, a field or a call, and more only for what goes through a string or a
list. Every such place follows a test of the size, so the bound holds for any object.
"""

import re
from typing import NamedTuple

from ostiary.backends.cel.screen.formulas import Conjunction, Formula, LoopRange, Quantified, Test
from ostiary.backends.cel.screen.limits import TooLarge

_STEP = re.compile(r"'(?:[^'\\]|\\.)*'|\w+|[=!<>]=?|[-+*/%(\[]")
_CHARACTERS_PER_UNIT = 10
_TURN_COST = 6  # a macro's own condition and step
_MOST_DEPTH = 40  # The server's parser stops at 250 levels of its grammar.


class CostedText(NamedTuple):
    text: str
    cost: int


def write(formula: Formula) -> CostedText:
    """The text can stand wherever `a || b` can. Raises TooLarge for one that nests too deeply."""
    return _write(formula, frozenset(), 0)


def scan_cost(characters: int) -> int:
    return characters // _CHARACTERS_PER_UNIT + 1


def step_cost(text: str) -> int:
    """The most that text costs, but for its scans. A comparison with a literal goes through no more than that."""
    return len(_STEP.findall(text)) + scan_cost(len(text))


def compiling_cost(text: str) -> int:
    """About the microseconds that the API server takes to compile an expression, in which literals count little."""
    steps = len(_STEP.findall(text))
    return 1500 + 10 * steps + steps * steps // 250


def _write(formula: Formula, known: frozenset[str], depth: int) -> CostedText:
    """`known` has the tests that hold wherever this formula matters."""
    if depth > _MOST_DEPTH:
        raise TooLarge
    if isinstance(formula, Test):
        return CostedText(formula.text, step_cost(formula.text) + formula.scans)
    if isinstance(formula, Quantified):
        return _loop(formula, known, depth)
    both = isinstance(formula, Conjunction)
    if not formula.parts:
        return CostedText("true" if both else "false", 0)
    known |= {part.text if both else part.contrary for part in formula.parts if isinstance(part, Test)}
    texts, cost = [], 0
    for part in formula.parts:
        written = _write(part, known, depth + 1)
        texts.append(f"({written.text})" if both and not isinstance(part, Test) else written.text)
        cost += written.cost
    return CostedText((" && " if both else " || ").join(texts), cost)


def _loop(loop: Quantified, known: frozenset[str], depth: int) -> CostedText:
    first, body = loop.ranges[0], _write(loop.body, frozenset(), depth + 1)
    if len(loop.ranges) == 1:
        items, needs = first.text, [need for need in first.needs if need.text not in known]
    else:
        items, needs = "(" + " + ".join(_or_empty(each, known) for each in loop.ranges) + ")", []
    guard = "".join(f"{need.contrary} || " if loop.every else f"{need.text} && " for need in needs)
    guard += "".join(f"{limit} && " for limit in first.limits)
    if body.text == "true":
        text = f"{guard}size({items}) " + (f"<= {loop.most}" if loop.every else "> 0")
        # The server skips the turns, but the engine takes them, and its budget is no larger.
        return CostedText(text, step_cost(text) + first.scans + loop.most * _TURN_COST)
    if body.text == "false":
        text = f"{guard}size({items}) == 0" if loop.every else "false"
        return CostedText(text, step_cost(text) + first.scans)
    head = f"{guard}size({items}) <= {loop.most} && {items}.{'all' if loop.every else 'exists'}({loop.name}, "
    cost = step_cost(head) + 2 * first.scans + loop.most * (_TURN_COST + body.cost)
    return CostedText(f"{head}{body.text})", cost)


def _or_empty(items: LoopRange, known: frozenset[str]) -> str:
    needs = " && ".join(need.text for need in items.needs if need.text not in known)
    return f"({needs} ? {items.text} : [])" if needs else items.text
