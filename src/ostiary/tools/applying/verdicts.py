"""Results as `apply` counts them, and as text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from ostiary.dialects.command_line import conventions_of
from ostiary.ir.summary import Phase
from ostiary.model.result import Action, Result, Status
from ostiary.tools.offline.answers import PolicyAnswer
from ostiary.tools.offline.loading import Inputs

_COUNTED = (Status.PASS, Status.FAIL, Status.WARN, Status.ERROR, Status.SKIP)
_PASS = Status.PASS  # Reading a member from its enum takes as long as a call.


class CountedVerdict(Struct, frozen=True):
    answer: PolicyAnswer
    result: Result
    status: Status


def verdicts_of(answers: Sequence[PolicyAnswer], audit_warn: bool) -> list[CountedVerdict]:
    """With `audit_warn`, a failure that would not be denied is a warning."""
    verdicts = []
    for answer in answers:
        for result in answer.results:
            status = answer.status_of(result)
            if audit_warn and status is Status.FAIL and _is_only_audited(answer, result):
                status = Status.WARN
            verdicts.append(CountedVerdict(answer, result, status))
    return verdicts


def by_status(statuses: Counter[Status]) -> dict[str, int]:
    return {str(status): statuses[status] for status in _COUNTED}


def banner(inputs: Inputs) -> str:
    loaded = inputs.loaded
    rules = sum(
        len(policy.rules) if conventions_of(policy.ref).names_rules else bool(policy.rules)
        for policy in loaded.policies
    )
    exceptions = f" with {len(loaded.exceptions)} exception(s)" if loaded.exceptions else ""
    return f"\nApplying {rules} policy rule(s) to {len(inputs.subjects)} resource(s){exceptions}..."


def summary(statuses: Counter[Status], unusable_inputs: int) -> str:
    counts = by_status(statuses)
    counts[Status.ERROR] += unusable_inputs
    return "\n" + ", ".join(f"{status}: {number}" for status, number in counts.items()) + " "


def as_text(verdicts: Sequence[CountedVerdict]) -> Iterator[str]:
    """Name each failure and each error, and each mutation that was skipped."""
    notable = [verdict for verdict in verdicts if verdict.status is not _PASS]
    for answer, group in groupby(notable, key=lambda verdict: verdict.answer):
        where = f"policy {answer.policy.ref.name} -> resource {answer.subject.path}"
        mutates = answer.phase is Phase.MUTATE
        sections: dict[str, list[Result]] = {}
        for verdict in group:
            if verdict.status is Status.SKIP and mutates:
                yield f"\nskipped mutate {where}"
            elif verdict.status is Status.ERROR and mutates:
                yield f"\nerror while applying mutate {where} \nerror:  {verdict.result.message}"
            elif verdict.status is Status.ERROR:
                sections.setdefault("gave an error", []).append(verdict.result)
            elif verdict.status is Status.WARN and answer.policy.scored:
                sections.setdefault("failed as audit warning", []).append(verdict.result)
            elif verdict.status in (Status.FAIL, Status.WARN):
                sections.setdefault("failed", []).append(verdict.result)
        for heading, results in sections.items():
            yield f"{where} {heading}:"
            for number, result in enumerate(results, 1):
                yield f"{number} - {result.rule} {result.message or 'validation failed'}"
                if result.fields:
                    yield f"    {result.fields_text()}"


def _is_only_audited(answer: PolicyAnswer, result: Result) -> bool:
    return answer.phase is Phase.VALIDATE and Action.DENY not in result.actions
