"""Checks a validating pattern, or the condition of a patch, against the type of what it is matched with."""

from ostiary.analysis.types.survey import Site, Survey
from ostiary.analysis.types.variants import STRING, Types, classes_of, describe, items_of, values_of, written
from ostiary.lang.pattern.tree import CONDITIONS, Anchor, Entry, Fields, Items, Late, Pattern, Scalar

_FITS_NUMBERS = frozenset("0123456789*?!")


def spelled(anchor: Anchor, key: str) -> str:
    return key if anchor is Anchor.NONE else f"{anchor}({key})"


def check_pattern(survey: Survey, pattern: Pattern, types: Types, name: str, site: Site) -> None:
    """`name` is the field that the pattern is for."""
    survey.steps.take()
    classes = classes_of(types)
    if isinstance(pattern, Fields):
        if classes and dict not in classes:
            hint = 'put "- " before its first key' if list in classes else ""
            _never(survey, "an object", types, name, site, hint)
            return
        for entry in pattern.first + pattern.anchored + pattern.plain:
            _check_entry(survey, entry, types, site.within(spelled(entry.anchor, entry.key)))
    elif isinstance(pattern, Items):
        if classes and list not in classes:
            _never(survey, "a list", types, name, site)
            return
        for at, item in enumerate(pattern.patterns):
            place = site.within(at)
            check_pattern(survey, item, items_of(types), name, place.lenient if at else place)
    elif isinstance(pattern, Scalar) and pattern.written is not None:
        each = classes_of(items_of(types)) if classes == {list} else classes
        if each and not any(_may_match(pattern, kind) for kind in each):
            hint = "put it in quotes" if str in each else ""
            # It still matches an empty list, and some match what is absent.
            is_sure = list not in classes and not pattern.test(None)
            _never(
                survey,
                describe(written(pattern.written)),
                types,
                name,
                site if is_sure else site.lenient,
                hint,
            )
        elif types in (STRING, ("[]string",)) and type(pattern.written) in (int, float):
            problem = f'"{name}" is a string, and the pattern has {describe(written(pattern.written))}'
            survey.mismatch(site.lenient, problem, "if that text is meant, put it in quotes")


def _check_entry(survey: Survey, entry: Entry, types: Types, site: Site) -> None:
    inner = entry.pattern
    if entry.wild:
        survey.check_spelling(entry.key, site)
        check_pattern(survey, inner, values_of(types), entry.key, site.lenient)
        return
    may_be_absent = isinstance(inner, Late) or (isinstance(inner, Scalar) and inner.test(None))
    reading = site.lenient if may_be_absent else site
    if entry.anchor is not Anchor.NONE:
        reading = site.probing._replace(anchored=site.errs or site.anchored)
    found = survey.field(types, entry.key, reading)
    if entry.anchor is not Anchor.NEGATION:
        # Under the other anchors, a pattern that nothing matches is a way to forbid the field.
        decides = entry.anchor is Anchor.NONE or entry.anchor in CONDITIONS
        check_pattern(
            survey, inner, found.types, entry.key, site if decides else reading._replace(probes=False)
        )


def _may_match(pattern: Scalar, kind: type) -> bool:
    value = pattern.written
    if kind is bool:
        return pattern.test(True) or pattern.test(False)
    if kind is dict or isinstance(value, bool):
        return False
    return kind not in (int, float) or not isinstance(value, str) or not _FITS_NUMBERS.isdisjoint(value)


def _never(survey: Survey, wanted: str, types: Types, name: str, site: Site, hint: str = "") -> None:
    survey.mismatch(
        site, f'the pattern has {wanted}, which never matches: "{name}" is {describe(types)}', hint
    )
