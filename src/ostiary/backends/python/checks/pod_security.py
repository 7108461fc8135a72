"""Judges a Pod by a level of the Pod Security Standards, less exclusions and exceptions."""

import re
from collections.abc import Iterable, Sequence

import msgspec

from ostiary.backends.python.compiled import CompiledCheck
from ostiary.ir.judgements import ExcludedControl, PodSecurity
from ostiary.lang.jmespath.names import read_name
from ostiary.lang.jmespath.values import brief
from ostiary.lang.podsecurity import wording
from ostiary.lang.podsecurity.control import ControlViolation
from ostiary.lang.podsecurity.pod import Pod
from ostiary.lang.podsecurity.standard import Standard
from ostiary.lang.program import Clue, Program
from ostiary.lang.scope import Scope
from ostiary.model import wildcard
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json, dig

_INDEX = re.compile(r"\[[0-9]+\]")


def compile_pod_security(check: PodSecurity) -> CompiledCheck:
    level, version, exclusions = check.level, check.version, check.excluded
    source, standard = f"podSecurity {level}:{version}", Standard(level, version)

    def violations(scope: Scope) -> list[ControlViolation]:
        memo = scope.context.memo  # Rules that differ only in their level or exclusions share the work.
        if scope["object"] is None:
            return []
        if (found := memo.get(source)) is None:
            pod = memo[Pod] = memo.get(Pod) or Pod(scope["object"])
            found = memo[source] = standard.violations(pod)
        return found and without_excluded(found, exclusions)

    def report(scope: Scope, found: Json) -> Sequence[Finding]:
        if not found:
            return ()
        left = without_granted(found, scope)
        if not left:
            return (Finding(Status.SKIP, "rule is skipped due to policy exception"),)
        properties = {
            "standard": level,
            "version": version,
            "controls": ",".join(wording.control_ids(left)),
            "controlsJSON": wording.controls_json(left),
        }
        return (Finding(Status.FAIL, check.preamble + wording.describe(left), properties=properties),)

    def trace(scope: Scope) -> Sequence[Clue]:
        clues = [
            Clue(f"{each.control.name} at {each.prefix}{each.field}", brief(each.value))
            for each in violations(scope)
        ]
        return clues or [Clue(f"{level}:{version}", "no control is violated")]

    test = Program(
        lambda scope: violations(scope) or scope["object"] is not None, source, frozenset({"object"}), trace
    )
    return CompiledCheck(test, report, check.origin)


def without_granted(violations: Iterable[ControlViolation], scope: Scope) -> list[ControlViolation]:
    granted = dig(read_name(scope, "exceptions"), "podSecurity") or ()
    return without_excluded(violations, msgspec.convert(granted, list[ExcludedControl]))


def without_excluded(
    violations: Iterable[ControlViolation], exclusions: Sequence[ExcludedControl]
) -> list[ControlViolation]:
    return [each for each in violations if not any(_covers(exclusion, each) for exclusion in exclusions)]


def _covers(exclusion: ExcludedControl, violation: ControlViolation) -> bool:
    if violation.control.name != exclusion.control:
        return False
    if exclusion.images if violation.image is None else not _listed(exclusion.images, violation.image):
        return False
    if exclusion.field and exclusion.field not in (violation.field, _INDEX.sub("[*]", violation.field)):
        return False
    value = violation.value
    if not exclusion.values or value is None:
        return True
    if isinstance(value, dict):  # A volume source goes by any of its keys.
        return any(_listed(exclusion.values, key) for key in value)
    return all(
        _listed(exclusion.values, wording.plain_text(each))
        for each in (value if isinstance(value, list) else [value])
    )


def _listed(patterns: tuple[str, ...], text: str) -> bool:
    return any(wildcard.matches(pattern, text) for pattern in patterns)
