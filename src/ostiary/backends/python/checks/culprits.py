"""Finds the places that made a check fail. Each language is imported when it is first met."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from ostiary.ir.assertions import Asserts
from ostiary.ir.bindings import Binding
from ostiary.ir.checks import Check
from ostiary.ir.expressions import Cel
from ostiary.ir.judgements import Deny, ForEach, Matches, PodSecurity
from ostiary.ir.validations import Holds
from ostiary.lang.scope import Scope
from ostiary.model.places import Place
from ostiary.model.values import Json

if TYPE_CHECKING:
    from ostiary.lang.cel.terms import Term

_KEY = re.compile(r"\[(\d+)\]|\[([^\]]*)\]|([^.\[]+)")


def culprits_of(check: Check, bindings: Sequence[Binding], scope: Scope, value: Json) -> Iterable[Place]:
    """`value` is what the check's test gave. Rego and image checks tell only what their messages say."""
    if isinstance(check, Holds):
        search = _search_in(check.test)
        return search(bindings, scope) if search and value is False else ()
    if isinstance(check, PodSecurity):
        return _of_violations(scope, value)
    if isinstance(check, Asserts):
        return list(value.places())
    if not isinstance(check, Matches | Deny | ForEach):
        return ()
    from ostiary.backends.python.checks.failures import places_of

    if isinstance(check, ForEach):
        return (Place(value.scope["element"]), *places_of(value.check, value.scope, value.subject))
    return places_of(check, scope, scope["object"])


@lru_cache(maxsize=256)
def _search_in(test: Cel) -> Callable[[Sequence[Binding], Scope], list[Place]] | None:
    from ostiary.lang.cel.culprits import places_behind_failure
    from ostiary.lang.cel.terms import Frame

    def search(whole: "Term", bindings: Sequence[Binding], scope: Scope) -> list[Place]:
        def definition(name: str) -> "tuple[Term, Frame] | None":
            for each in bindings if name.startswith("variables.") else ():
                if (
                    each.name == name
                    and isinstance(each.value, Cel)
                    and (term := _repeatable_term(each.value))
                ):
                    return term, Frame(scope, each.value.source)
            return None

        return places_behind_failure(whole, Frame(scope, test.source), definition)

    whole = _repeatable_term(test)
    return None if whole is None else partial(search, whole)


@lru_cache(maxsize=256)
def _repeatable_term(expression: Cel) -> "Term | None":
    """None for an expression that may look something up, which a denial's wording must not do again."""
    from ostiary.lang.cel.compiler import check
    from ostiary.lang.cel.terms import is_pure

    term = check(expression.source, expression.environment)
    return term if is_pure(term) else None


def _of_violations(scope: Scope, found: Json) -> Iterator[Place]:
    from ostiary.backends.python.checks.pod_security import without_granted

    for each in without_granted(found, scope):
        parts = _KEY.findall(each.prefix + each.field)
        yield Place(
            scope["object"], tuple(int(index) if index else key or name for index, key, name in parts)
        )
