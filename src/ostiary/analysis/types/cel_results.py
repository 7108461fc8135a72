"""The types that CEL's operators and functions take and give. Most of it is what the libraries declare."""

from collections.abc import Sequence
from types import NoneType

from ostiary.analysis.types.comparisons import orders_quantities, same_type
from ostiary.analysis.types.survey import Site, Survey
from ostiary.analysis.types.table import listing
from ostiary.analysis.types.variants import (
    UNKNOWN,
    Maybe,
    Types,
    classes_of,
    describe,
    flattened,
    items_of,
    joined,
    list_of,
    of_class,
    text_of,
    union,
    unwrapped,
)
from ostiary.analysis.types.writes import check_generated
from ostiary.lang.cel.declarations import Overload
from ostiary.lang.cel.values import Optional

ORDERINGS = ("<", "<=", ">", ">=")


def result_of(
    survey: Survey,
    name: str,
    overloads: Sequence[Overload],
    arguments: Sequence[Types],
    source: str,
    site: Site,
) -> Types:
    """A method's receiver is its first argument."""
    classes = [classes_of(each) for each in arguments]
    fitting = [each for each in overloads if each.takes(len(arguments)) and _admits(each, classes)]
    if not fitting or (name in ORDERINGS and not _can_meet(*arguments)):
        hint = "unwrap the optional with orValue()" if {Optional} in classes else ""
        if name in ORDERINGS and any("quantity" in each for each in arguments):
            hint = "compare with quantity(a).isLessThan(quantity(b))"
        problem = (
            f"`{source}` is always an error: {name} does not take {' and '.join(map(describe, arguments))}"
        )
        survey.mismatch(site, problem, hint)
        return UNKNOWN
    if name in ORDERINGS and orders_quantities(*arguments):
        problem = f'`{source}` orders quantities as text, in which "2Gi" is less than "512Mi"'
        survey.mismatch(site.lenient, problem, "compare with quantity(a).isLessThan(quantity(b))")
    declared = union((of_class(each.result),) for each in fitting)
    return _refined(survey, name, arguments, site) or (declared if len(declared) == 1 else UNKNOWN)


def _admits(overload: Overload, classes: Sequence[frozenset[type]]) -> bool:
    pairs = zip(classes, overload.parameters, strict=False)
    return all(not own or allowed is None or own & allowed for own, allowed in pairs)


def _can_meet(left: Types, right: Types) -> bool:
    is_known = classes_of(left) and classes_of(right)
    return not is_known or any(same_type(one, other) for one in left for other in right)


def _refined(survey: Survey, name: str, arguments: Sequence[Types], site: Site) -> Types:
    """What a declaration does not tell, such as the items of a list."""
    first = arguments[0] if arguments else UNKNOWN
    classes = [classes_of(each) for each in arguments]
    match name.lower():
        case "+" if {str} in classes:
            return joined(arguments)
        case "+" if any(list in each for each in classes):
            return list_of(union(map(items_of, arguments)))
        case "dyn":
            return first
        case "slice" | "distinct" | "sort" | "reverse" if classes[0] == {list}:
            return list_of(items_of(first))
        case "flatten" if len(arguments) == 1:
            return list_of(flattened(items_of(first)))
        case "split" | "findall":
            return ("[]string",)
        case "value":
            return unwrapped(first)
        case "first" | "last":
            return (Maybe(items_of(first)),)
        case "optional.of" | "optional.ofnonzerovalue":
            return (Maybe(first),)
        case "optional.none":
            return (Maybe(()),)
        case "resource.get" | "resource.list" if len(arguments) > 2 and classes[0] == {str}:
            kind = survey.table.named(text_of(first), text_of(arguments[1]))
            return kind if name.lower() == "resource.get" else listing(kind)
        case "generator.apply":
            check_generated(survey, items_of(arguments[-1]), site)
    return ()


def check_default(survey: Survey, value: Types, default: Types, source: str, site: Site) -> None:
    """An empty list for an empty map does no harm, and an empty string is a common way to say "none"."""
    own, other = classes_of(value), classes_of(default) - {NoneType}
    is_harmless = own | other <= {list, dict} or (text_of(default) == "" and bool not in own)
    if own and other and not is_harmless and not _can_meet(value, default):
        problem = f"`{source}` is {describe(value)} where the field is set, and else {describe(default)}"
        survey.mismatch(site.lenient, problem, "give a default of the field's type")
