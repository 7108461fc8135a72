"""Compiles the check that an object is a signed manifest."""

from collections.abc import Sequence

from msgspec.structs import astuple, replace

from ostiary.backends.python.compiled import CompiledCheck
from ostiary.backends.python.expressions.templates import message_text
from ostiary.backends.python.images.attestors import CompiledAttestorSet
from ostiary.ir.signed_manifests import IgnoredFields, MatchesSigned
from ostiary.lang.image_checks import Unverified
from ostiary.lang.program import Clue, Program
from ostiary.lang.scope import Scope
from ostiary.lang.signed_manifests.contents import signature_annotations, signed_by
from ostiary.lang.signed_manifests.differences import differences
from ostiary.model.image_demand import Signer
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json, JsonObject, dig
from ostiary.model.wildcard import matches

_MAX_SHOWN = 10


def compile_matches_signed(check: MatchesSigned) -> CompiledCheck:
    sets = list(map(CompiledAttestorSet, check.sets))
    is_signature = signature_annotations(check.domain)

    def verify(scope: Scope, subject: JsonObject, signer: Signer) -> None:
        found = dig(subject, "metadata", "annotations")
        annotations = found if isinstance(found, dict) else {}
        for name, wanted in signer.annotations:
            if annotations.get(name) != wanted:
                raise Unverified(f"annotations mismatch: {name} is not {wanted!r}")
        manifests = signed_by(scope.context, annotations, check.domain, replace(signer, annotations=()))
        try:
            paths = differences(subject, manifests, _ignored_in(subject, check.ignored), is_signature)
        except RecursionError:
            raise Unverified("the object is nested too deeply to compare") from None
        if paths is None:
            raise Unverified(f"the signed manifests hold no {subject.get('kind')}")
        if paths:  # Only the paths are shown, since a value may be a secret.
            more = f" and {len(paths) - _MAX_SHOWN} more" if len(paths) > _MAX_SHOWN else ""
            raise Unverified(f"failed to verify signature. diff found; {', '.join(paths[:_MAX_SHOWN])}{more}")

    def judge(scope: Scope) -> Json:
        """Give True, what is wrong, or None when there is no object."""
        if (subject := scope["object"]) is None:
            return None
        try:
            for attestors in sets:
                attestors.check(scope, lambda signer: verify(scope, subject, signer))
        except Unverified as failure:
            return f"manifest verification failed; {failure}"
        return True

    def report(scope: Scope, problem: Json) -> Sequence[Finding]:
        if problem is None:
            return ()
        own = message_text(check.message, scope)
        return (Finding(Status.FAIL, f"{own}: {problem}" if own else problem),)

    def trace(scope: Scope) -> Sequence[Clue]:
        return [Clue("manifests", found)] if isinstance(found := judge(scope), str) else []

    return CompiledCheck(Program(judge, "manifests", None, trace), report, check.origin)


def _ignored_in(subject: JsonObject, ignored: Sequence[IgnoredFields]) -> list[str]:
    group, _, version = str(subject.get("apiVersion")).rpartition("/")
    names = (str(dig(subject, "metadata", key) or "") for key in ("namespace", "name"))
    parts = (group, version, str(subject.get("kind")), *names)
    return [
        field
        for each in ignored
        if not each.objects or any(all(map(_fits, astuple(pattern), parts)) for pattern in each.objects)
        for field in each.fields
    ]


def _fits(pattern: str, text: str) -> bool:
    return not pattern or matches(pattern, text)
