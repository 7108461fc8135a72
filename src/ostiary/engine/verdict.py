"""Merges rules' results into one answer, in the words that each policy's users expect."""

from collections.abc import Sequence
from functools import lru_cache

import orjson
from msgspec import Struct

from ostiary.model.phrases import PHRASES, Phrases
from ostiary.model.result import Action, Result, Status, Wording

_CODES = {"Unauthorized": 401, "Forbidden": 403, "RequestEntityTooLarge": 413, "Invalid": 422}
_MAX_AUDIT_KEY_LENGTH = 63
_FIELDS = "{name}: {fields}"
# The combinations that include each action: `in` on a Flag takes ten times as long as on a set.
DENYING, _WARNING, _AUDITING = (
    frozenset(each for each in map(Action, range(1 << len(Action))) if action in each)
    for action in (Action.DENY, Action.WARN, Action.AUDIT)
)


class ReviewedObject(Struct, frozen=True):
    """Names the object under review."""

    kind: str
    namespace: str
    name: str


class Verdict(Struct, frozen=True):
    """With no code, the API server answers 400."""

    allowed: bool = True
    message: str = ""
    code: int = 0
    reason: str = ""
    warnings: tuple[str, ...] = ()
    audit_annotations: dict[str, str] = {}


def decide(results: Sequence[Result], subject: ReviewedObject) -> Verdict:
    """Deny if any result does, naming the causes of every wording."""
    denials: dict[Wording, list[Result]] = {}
    warned: dict[str, None] = {}
    logged = []
    for result in results:
        if result.actions in DENYING:
            denials.setdefault(result.wording, []).append(result)
            if result.fields and not _is_about_an_item(result):
                warned[_fields(_FIELDS, result)] = None
        if result.actions in _WARNING:
            warned[_warning(result)] = None
        if result.audit_annotations or PHRASES[result.wording].logs_audits:
            logged.append(result)
    warnings, annotations = tuple(warned), _audit_annotations(logged) if logged else {}
    if not denials:
        return Verdict(True, warnings=warnings, audit_annotations=annotations)
    texts = [
        _denial(phrases, denials[wording], subject)
        for wording, phrases in PHRASES.items()
        if wording in denials
    ]
    reason = next((result.reason for group in denials.values() for result in group if result.reason), "")
    if not reason and len(denials) == 1:
        reason = PHRASES[next(iter(denials))].reason
    return Verdict(False, "\n".join(texts), _CODES.get(reason, 0), reason, warnings, annotations)


def denies(results: Sequence[Result]) -> bool:
    return any(result.actions in DENYING for result in results)


def _denial(phrases: Phrases, results: Sequence[Result], subject: ReviewedObject) -> str:
    if phrases.cause is None:
        causes = _listing(results)
    elif phrases.separator is None:
        causes = _worded(phrases.cause, results[0])
    else:
        causes = phrases.separator.join(_worded(phrases.cause, result) for result in results)
    text = phrases.denial.format(
        causes=causes, kind=subject.kind, namespace=subject.namespace, name=subject.name
    )
    for result in results if phrases.separator else results[:1]:
        if _is_about_an_item(result):
            text += _fields(phrases.fields, result)
    return text


def _is_about_an_item(result: Result) -> bool:
    """A message seldom tells which item of a list failed, so the denial goes on to say it.

    Any other denial keeps its exact text, which users' tests compare, and its fields come as a warning.
    """
    return any(field.in_list for field in result.fields)


def _fields(phrase: str, result: Result) -> str:
    name = f"{result.policy.name}.{result.rule}" if result.rule else result.policy.name
    return phrase.format(name=name, fields=result.fields_text())


def _worded(phrase: str, result: Result) -> str:
    return phrase.format(
        kind=result.policy.kind,
        policy=result.policy.name,
        rule=result.rule,
        binding=result.rule and f" with binding '{result.rule}'",
        outcome="error" if result.status is Status.ERROR else "failed",
        message=result.message,
    )


def _listing(results: Sequence[Result]) -> str:
    policies: dict[str, dict[str, str]] = {}
    for result in results:
        policies.setdefault(result.policy.name, {}).setdefault(result.rule, result.message)
    return "".join(_yaml_entry(name, tuple(rules.items())) for name, rules in sorted(policies.items()))


@lru_cache(maxsize=256)
def _yaml_entry(policy: str, rules: tuple[tuple[str, str], ...]) -> str:
    from ostiary.documents.yaml_writer import dump_yaml

    return dump_yaml({policy: dict(sorted(rules))})


def _warning(result: Result) -> str:
    text = _worded(PHRASES[result.wording].warning, result)
    # A warning travels in a header, and the API server drops one that holds a control character.
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text).strip()


def _audit_annotations(results: Sequence[Result]) -> dict[str, str]:
    """The API server puts the webhook's name and a slash before each key, so ours can hold none."""
    annotations = {
        f"{result.policy.name}.{key}"[-_MAX_AUDIT_KEY_LENGTH:].lstrip("-._"): value
        for result in results
        for key, value in result.audit_annotations.items()
    }
    failures = [
        {"message": result.message, "policy": result.policy.name, "binding": result.rule}
        for result in results
        if PHRASES[result.wording].logs_audits and result.actions in _AUDITING
    ]
    if failures:
        annotations["validation_failure"] = orjson.dumps(failures).decode()
    return annotations
