"""Finds the fields that made an expression false, also through its variables and filters.

Every denial runs this, so terms are told apart by `type(...) is`, which is several times faster than `isinstance`.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import islice
from typing import TypeAlias

from ostiary.lang.cel import terms
from ostiary.lang.cel.access import EscapedField, unwrap
from ostiary.lang.cel.deciding import Step, deciding_steps, deciding_turns, outcome_of
from ostiary.lang.cel.terms import Apply, Frame, KnownValue, MemberAccess, Term
from ostiary.model.places import MAX_PLACES, FieldPath, Place, step
from ostiary.model.values import Json

# Gives the term of a variable that is written in CEL, with a new frame for it.
Definitions: TypeAlias = Callable[[str], tuple[Term, Frame] | None]

_BRANCHING = (terms.Logic, terms.Conditional, terms.Quantifier)
_READING = (MemberAccess, terms.OrElse, terms.Local)


def places_behind_failure(term: Term, frame: Frame, definitions: Definitions) -> list[Place]:
    finder = _CulpritFinder(definitions)
    finder.follow(deciding_steps(term, False, frame), frame)
    return finder.places


class _CulpritFinder:
    def __init__(self, definitions: Definitions) -> None:
        self.places: list[Place] = []
        self._definitions = definitions
        self._followed: set[str] = set()
        self._items: dict[int, Place] = {}  # of loops, by identity, which spares a search for them

    def follow(self, steps: Iterable[Step], frame: Frame) -> None:
        for term, value, key in islice(steps, max(MAX_PLACES - len(self.places), 0)):
            if key is None:
                self._add_read_by(term, frame)
                continue
            over = term.parts[0]
            place = self._place(over, frame, (key,)) if type(over) is MemberAccess else Place(value, (key,))
            if type(item := step(value, key)) is dict:
                self._items[id(item)] = place
            self.places.append(place)

    def _add_read_by(self, term: Term, frame: Frame) -> None:
        if type(term) in _READING:
            self.places.append(self._place(term, frame, ()))
        elif type(term) is Apply:
            if term.name == "in" and (key := _key_in_map(term, frame)) is not None:
                self.places.append(self._place(term.parts[1], frame, (key,)))
            for part in term.parts:
                if type(part) is not KnownValue:
                    self._add_behind(part, frame)
        elif type(term) is terms.Variable:
            if term.name not in self._followed and (defined := self._definitions(term.name)):
                self._followed.add(term.name)
                self._add_behind(*defined)
        elif type(term) is terms.Bind or (type(term) is terms.Collect and type(term.parts[1]) is KnownValue):
            self._add_behind(term.parts[0], frame)  # what is mapped
        elif type(term) is terms.Collect and type(over := outcome_of(term.parts[0], frame)) in (list, dict):
            self.follow(deciding_turns(term, over, True, frame), frame)  # the items that a filter keeps

    def _add_behind(self, term: Term, frame: Frame) -> None:
        if type(term) in _BRANCHING:
            self.follow(deciding_steps(term, outcome_of(term, frame), frame), frame)
        else:
            self._add_read_by(term, frame)

    def _place(self, term: Term, frame: Frame, keys: FieldPath) -> Place:
        """Go back along a chain of fields to the value that it starts from."""
        followed: tuple[str, ...] = ()
        while True:
            term, written = _written_chain(term)
            keys = written + keys
            if type(term) is MemberAccess:
                term, key = term.parts[0], outcome_of(term.parts[1], frame)
                keys = (key, *keys) if type(key) is str or type(key) is int else ()
            elif (
                type(term) is terms.Variable
                and term.name not in followed
                and (defined := self._definitions(term.name))
            ):
                followed += (term.name,)
                term, frame = defined
            else:
                start = outcome_of(term, frame)
                item = self._items.get(id(start))
                return Place(item.start, item.keys + keys) if item else Place(unwrap(start, None), keys)


@lru_cache(maxsize=1024)
def _written_chain(term: Term) -> tuple[Term, FieldPath]:
    """The keys that are written out at the end of a chain, and the term before them."""
    if type(term) is terms.OrElse or (type(term) is Apply and term.name == "dyn"):
        return _written_chain(term.parts[0])
    if type(term) is MemberAccess and isinstance(part := term.parts[1], KnownValue):
        key = part.value.meant if type(part.value) is EscapedField else part.value
        if type(key) in (str, int):
            start, keys = _written_chain(term.parts[0])
            return start, (*keys, key)
    return term, ()


def _key_in_map(term: Apply, frame: Frame) -> Json:
    if type(term.parts[1]) is KnownValue or type(outcome_of(term.parts[1], frame)) is not dict:
        return None
    key = outcome_of(term.parts[0], frame)
    return key if type(key) is str else None
