"""`validate.podSecurity`: a level of the Pod Security Standards, less exclusions and exceptions."""

from collections.abc import Sequence

from ostiary.backends.python.compiled import CompiledCheck as Check
from ostiary.documents.fields import Field
from ostiary.lang.jmespath.names import read_name
from ostiary.lang.jmespath.values import brief
from ostiary.lang.podsecurity import wording
from ostiary.lang.podsecurity.control import Violation
from ostiary.lang.podsecurity.exclusions import read_exclusions, without_excluded
from ostiary.lang.podsecurity.pod import Pod
from ostiary.lang.podsecurity.standard import Standard
from ostiary.lang.program import Clue, Program
from ostiary.lang.scope import Scope
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json, dig


def read_pod_security(rule: str, field: Field) -> Check:
    field.only("level", "version", "exclude")
    level, version = field["level"].required().text(), field["version"].text() or "latest"
    source = f"podSecurity {level}:{version}"
    exclusions = read_exclusions(field["exclude"])
    try:
        standard = Standard(level, version)
    except ValueError as error:
        raise field.error(str(error)) from None

    def violations(scope: Scope) -> list[Violation]:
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
        left = without_excluded(found, dig(read_name(scope, "exceptions"), "podSecurity") or ())
        if not left:
            return (Finding(Status.SKIP, "rule is skipped due to policy exception"),)
        properties = {
            "standard": level,
            "version": version,
            "controls": ",".join(wording.control_ids(left)),
            "controlsJSON": wording.controls_json(left),
        }
        text = f"Validation rule '{rule}' failed. It violates PodSecurity \"{level}:{version}\": "
        return (Finding(Status.FAIL, text + wording.describe(left), properties=properties),)

    def trace(scope: Scope) -> Sequence[Clue]:
        clues = [
            Clue(f"{each.control.name} at {each.prefix}{each.field}", brief(each.value))
            for each in violations(scope)
        ]
        return clues or [Clue(f"{level}:{version}", "no control is violated")]

    test = Program(
        lambda scope: violations(scope) or scope["object"] is not None, source, frozenset({"object"}), trace
    )
    return Check(test, report, field.origin)
