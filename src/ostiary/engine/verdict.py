"""Merges rules' results into one answer, in the words that each policy family's users expect."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import orjson
from msgspec import Struct

from ostiary.model.result import Action, Result, Status, Wording

_CODES = {"Unauthorized": 401, "Forbidden": 403, "RequestEntityTooLarge": 413, "Invalid": 422}
_MAX_AUDIT_KEY_LENGTH = 63


class Subject(Struct, frozen=True):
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


def decide(results: Sequence[Result], subject: Subject) -> Verdict:
    """Deny if any result does, naming the causes of every family."""
    warnings = tuple(dict.fromkeys(_warning(result) for result in results if Action.WARN in result.actions))
    annotations = _audit_annotations(results)
    denials: dict[Wording, list[Result]] = {}
    for result in results:
        if Action.DENY in result.actions:
            denials.setdefault(result.wording, []).append(result)
    if not denials:
        return Verdict(True, warnings=warnings, audit_annotations=annotations)
    texts = [word(denials[wording], subject) for wording, word in _DENIALS.items() if wording in denials]
    reason = next((result.reason for group in denials.values() for result in group if result.reason), "")
    if not reason and len(denials) == 1:
        reason = {Wording.BINDING: "Invalid", Wording.CONSTRAINT: "Forbidden"}.get(next(iter(denials)), "")
    return Verdict(False, "\n".join(texts), _CODES.get(reason, 0), reason, warnings, annotations)


def _by_policy(results: Sequence[Result], _: Subject) -> str:
    return "; ".join(map(_policy_text, results))


def _policy_text(result: Result) -> str:
    return f"Policy {result.policy.name} {'error' if result.status is Status.ERROR else 'failed'}: {result.message}"


def _by_mutation(results: Sequence[Result], subject: Subject) -> str:
    errors = " ".join(f"Policy {result.policy.name}: {result.message}" for result in results)
    return f"Resource: {subject.namespace}/{subject.name}, Kind: {subject.kind}, Errors: [{errors}]"


def _by_binding(results: Sequence[Result], _: Subject) -> str:
    return f"{_with_binding(results[0])} denied request: {results[0].message}"


def _with_binding(result: Result) -> str:
    binding = f" with binding '{result.rule}'" if result.rule else ""
    return f"{result.policy.kind} '{result.policy.name}'{binding}"


def _by_constraint(results: Sequence[Result], _: Subject) -> str:
    return "\n".join(f"[{result.policy.name}] {result.message}" for result in results)


def _by_rule(results: Sequence[Result], subject: Subject) -> str:
    policies: dict[str, dict[str, str]] = {}
    for result in results:
        policies.setdefault(result.policy.name, {}).setdefault(result.rule, result.message)
    listing = "".join(_yaml_entry(name, tuple(rules.items())) for name, rules in sorted(policies.items()))
    name = f"{subject.kind}/{subject.namespace}/{subject.name}"
    return f"\n\nresource {name} was blocked due to the following policies \n\n{listing}"


@lru_cache(maxsize=256)
def _yaml_entry(policy: str, rules: tuple[tuple[str, str], ...]) -> str:
    from ostiary.documents.yaml_writer import dump_yaml

    return dump_yaml({policy: dict(sorted(rules))})


_DENIALS: dict[Wording, Callable[[Sequence[Result], Subject], str]] = {
    Wording.BINDING: _by_binding,
    Wording.POLICY: _by_policy,
    Wording.MUTATION: _by_mutation,
    Wording.CONSTRAINT: _by_constraint,
    Wording.RULES: _by_rule,
}


def _warning(result: Result) -> str:
    match result.wording:
        case Wording.RULES:
            text = f"policy {result.policy.name}.{result.rule}: {result.message}"
        case Wording.BINDING:
            text = f"Validation failed for {_with_binding(result)}: {result.message}"
        case Wording.CONSTRAINT:
            text = f"[{result.policy.name}] {result.message}"
        case _:
            text = _policy_text(result)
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
        if result.wording is Wording.BINDING and Action.AUDIT in result.actions
    ]
    if failures:
        annotations["validation_failure"] = orjson.dumps(failures).decode()
    return annotations
