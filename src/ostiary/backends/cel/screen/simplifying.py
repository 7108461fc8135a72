"""Shares a formula's guards and loops.

Each step keeps the value wherever there was one, in CEL's logic of true, false and error. So it keeps a formula
total, though a part that it moves may be an error on its own.
"""

from collections.abc import Mapping
from typing import TypeAlias

from msgspec.structs import replace

from ostiary.backends.cel.screen.formulas import (
    ALWAYS,
    NEVER,
    Conjunction,
    Disjunction,
    Formula,
    LoopRange,
    Quantified,
    Test,
    junction,
)
from ostiary.backends.cel.screen.limits import TooLarge, fewer_items

_Kind: TypeAlias = type[Conjunction | Disjunction]
_Facts: TypeAlias = Mapping[str, bool]  # the value of each test that is settled, by its text


def simplify(formula: Formula, most_steps: int = 1_000_000) -> Formula:
    """Raises TooLarge past the steps, since parts that are shared can stand for a huge text."""
    return _Simplifier(most_steps).formula(formula, {})


def for_smaller_objects(formula: Formula) -> Formula:
    """With lower limits on its loops. That only makes it stricter, since it has no negation."""
    if isinstance(formula, Test):
        return formula
    if isinstance(formula, Quantified):
        return replace(formula, most=fewer_items(formula.most), body=for_smaller_objects(formula.body))
    return type(formula)(tuple(map(for_smaller_objects, formula.parts)))


class _Simplifier:
    def __init__(self, steps: int) -> None:
        self._steps = steps
        self._loops: dict[Quantified, Formula] = {}

    def formula(self, formula: Formula, facts: _Facts) -> Formula:
        self._steps -= 1
        if self._steps < 0:
            raise TooLarge
        if isinstance(formula, Test):
            known = facts.get(formula.text)
            return formula if known is None else ALWAYS if known else NEVER
        if isinstance(formula, Quantified):
            return self._loop(formula)
        return self._junction(type(formula), formula.parts, dict(facts))

    def _loop(self, loop: Quantified) -> Formula:
        """No fact enters a loop, since its variable may hide another of that name."""
        found = self._loops.get(loop)
        if found is None:
            body = self.formula(loop.body, {})
            found = NEVER if body == NEVER and not loop.every else replace(loop, body=body)
            self._loops[loop] = found
            if isinstance(found, Quantified):
                self._loops[found] = found
        return found

    def _junction(self, kind: _Kind, parts: tuple[Formula, ...], facts: dict[str, bool]) -> Formula:
        """Tests come first, and the other parts matter only where those do not decide."""
        neutral = kind is Conjunction
        tests: list[Formula] = []
        others: list[Formula] = []
        pending = list(parts)
        while pending:
            for part in pending:
                if not isinstance(part, Test):
                    others.append(part)
                elif (known := facts.get(part.text)) is None:
                    tests.append(part)
                    facts[part.text], facts[part.contrary] = neutral, not neutral
                elif known is not neutral:
                    return NEVER if neutral else ALWAYS
            rest = junction(kind, [self.formula(part, facts) for part in others])
            if rest == (NEVER if neutral else ALWAYS):
                return rest
            others = list(dict.fromkeys(rest.parts)) if isinstance(rest, kind) else [rest]
            if len(others) > 1:
                others = self._factored(kind, self._merged(neutral, others), facts)
            is_settled = not any(isinstance(part, Test | kind) for part in others)
            pending = [] if is_settled else [inner for part in others for inner in _parts(kind, part)]
            others = others if is_settled else []
        if not neutral and len(others) == 1 and _is_vacuous_where(tests, others[0]):
            return others[0]
        return junction(kind, tests + others)

    def _merged(self, every: bool, parts: list[Formula]) -> list[Formula]:
        """Loops over the same ranges become one, and so do loops with the same body."""
        if every:  # A loop tests its own size.
            sized = {
                (part.ranges, part.most)
                for part in parts
                if isinstance(part, Quantified) and _does_more(part)
            }
            parts = [
                part
                for part in parts
                if not (
                    isinstance(part, Quantified)
                    and part.every
                    and part.body == ALWAYS
                    and (part.ranges, part.most) in sized
                )
            ]
        loops = [part for part in parts if isinstance(part, Quantified) and part.every is every]
        if len(loops) < 2:
            return parts
        rest = [part for part in parts if not (isinstance(part, Quantified) and part.every is every)]
        while len(fewer := _by_body(self._by_range(loops))) < len(loops):
            loops = fewer
        return [*rest, *loops]

    def _by_range(self, loops: list[Quantified]) -> list[Quantified]:
        alike: dict[object, list[Quantified]] = {}
        for loop in loops:
            alike.setdefault((loop.ranges, loop.name, loop.most), []).append(loop)
        merged = []
        for first, *more in alike.values():
            if more:
                kind: _Kind = Conjunction if first.every else Disjunction
                body = self.formula(junction(kind, [each.body for each in (first, *more)]), {})
                first = replace(first, body=body)
            merged.append(first)
        return merged

    def _factored(self, kind: _Kind, parts: list[Formula], facts: _Facts) -> list[Formula]:
        """`(g || a) && (g || b)` becomes `g || (a && b)`, and likewise with the operators exchanged."""
        dual: _Kind = Disjunction if kind is Conjunction else Conjunction
        by_guard: dict[Formula, list[Formula]] = {}
        for part in parts:
            by_guard.setdefault(_parts(dual, part)[0], []).append(part)
        factored = []
        for guard, alike in by_guard.items():
            if len(alike) == 1:
                factored += alike
            else:
                rests = junction(kind, [junction(dual, _parts(dual, part)[1:]) for part in alike])
                factored.append(self.formula(junction(dual, (guard, rests)), facts))
        return factored


def _parts(kind: _Kind, formula: Formula) -> tuple[Formula, ...]:
    return formula.parts if isinstance(formula, kind) else (formula,)


def _does_more(loop: Quantified) -> bool:
    return loop.body not in (ALWAYS, NEVER)


def _by_body(loops: list[Quantified]) -> list[Quantified]:
    alike: dict[object, Quantified] = {}
    for loop in loops:
        key = (loop.body, loop.name, loop.most) if all(each.joinable for each in loop.ranges) else loop
        other = alike.get(key)
        alike[key] = replace(loop, ranges=_in_order({*other.ranges, *loop.ranges})) if other else loop
    return list(alike.values())


def _in_order(ranges: set[LoopRange]) -> tuple[LoopRange, ...]:
    return tuple(sorted(ranges, key=lambda each: (each.text, len(each.needs))))


def _is_vacuous_where(tests: list[Formula], loop: Formula) -> bool:
    """Tell whether each test only says that the loop's range is absent."""
    if not (isinstance(loop, Quantified) and loop.every and len(loop.ranges) == 1):
        return False
    return not loop.ranges[0].limits and set(tests) <= {need.negated for need in loop.ranges[0].needs}
