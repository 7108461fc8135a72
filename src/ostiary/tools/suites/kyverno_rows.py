"""Decides whether each row of a Kyverno test holds, and notes where it holds without proving anything."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from ostiary.dialects.command_line import answers_unmatched, conventions_of
from ostiary.dialects.validity import refusal_of
from ostiary.documents.fields import suggest
from ostiary.ir.effects import Delete, Generate, MutateExisting
from ostiary.ir.policy import Policy, Rule
from ostiary.model.errors import InputError
from ostiary.model.result import Result, Status
from ostiary.model.values import Json
from ostiary.tools.inputs.resources import ObjectIdentity, OfflineSubject, identify
from ostiary.tools.offline.answers import changes_of, generated_by
from ostiary.tools.suites.comparison import difference
from ostiary.tools.suites.coverage import rule_key
from ostiary.tools.suites.kyverno_format import ResultEntry
from ostiary.tools.suites.kyverno_order import TurnAnswer
from ostiary.tools.suites.kyverno_suite import Suite
from ostiary.tools.suites.outcome import Exercised, Row, RowCheck

_EXCLUDED = "Excluded"


class EntryJudge:
    """Judges the rows of one result entry."""

    def __init__(
        self, suite: Suite, entry: ResultEntry, rules: dict[tuple[str, str, str], Exercised]
    ) -> None:
        self._suite = suite
        self._entry = entry
        self._rules = rules
        self._policies = [policy for policy in suite.loaded.policies if policy.ref.name == entry.policy_name]
        self._row = self._row_for("*")

    def checks(self) -> list[RowCheck]:
        entry, suite = self._entry, self._suite
        everything = [*suite.targets, *suite.subjects]
        picked = {name: [each for each in everything if _is_named(each, name)] for name in entry.names}
        for spec in entry.specs:
            picked[f"{spec.namespace}/{spec.name}".lstrip("/")] = [
                each for each in everything if _is_specified(each, spec)
            ]
        checks = [check for name, found in picked.items() for check in self._check_row(name, found)]
        if not any(picked.values()):
            patched = [target for target in suite.targets if self._patches_of(target)]
            checks += self._check_row(next(iter(picked), "*"), [*patched, *suite.subjects])
        return checks if all(check.holds for check in checks) else self._excused_if_invalid(checks)

    def _excused_if_invalid(self, checks: list[RowCheck]) -> list[RowCheck]:
        """Kyverno does not run a policy that a cluster would refuse, and lets all of its rows hold."""
        refusals = (refusal_of(self._suite.loaded.units[policy.origin]) for policy in self._policies)
        refusal = next(filter(None, refusals), None)
        if refusal is None:
            return checks
        return [
            check
            if check.holds
            else replace(
                check,
                holds=True,
                reason="Invalid Policy",
                leniency=f"{check.reason}, but a cluster would refuse the policy: {refusal}",
            )
            for check in checks
        ]

    def _row_for(self, name: str) -> Row:
        return Row(self._entry.policy, self._entry.rule, name, self._entry.expected)

    def _check_row(self, name: str, subjects: Sequence[OfflineSubject]) -> list[RowCheck]:
        self._row = self._row_for(name)
        if not subjects:
            hint = suggest(name, (subject.identity.name for subject in self._suite.subjects))
            return [self._vacuous(name, "Not found", f'no resource is named "{name}"{hint}', counted=False)]
        checks: list[RowCheck] = []
        triggers = [subject for subject in subjects if subject in self._suite.subjects]
        for subject in subjects:
            if subject in triggers:
                checks += self._check_trigger(subject)
            elif patches := self._patches_of(subject):
                checks += (
                    self._compare(answer, result, after, str(subject.identity), required=True)
                    for answer, result, after in patches
                )
        if not checks:  # Only targets that nothing patched: their triggers' results say why.
            checks = [
                check
                for subject in self._suite.subjects
                for check in self._check_trigger(subject, compare=False)
            ]
        if any(check.reason != _EXCLUDED and not check.leniency for check in checks):
            # The row proved something of one resource; its namesakes need not match too.
            checks = [replace(check, leniency="") if check.reason == _EXCLUDED else check for check in checks]
        return checks

    def _patches_of(self, target: OfflineSubject) -> list[tuple[TurnAnswer, Result, Json]]:
        """Every patch of a target, whichever policy made it."""
        return [
            (answer, result, change.after)
            for subject in self._suite.subjects
            for answer in self._suite.answers(subject, self._entry.operation)
            if MutateExisting in answer.turn.effects
            for result in answer.results
            for change in changes_of([result])
            if identify(change.before) == target.identity
        ]

    def _check_trigger(self, subject: OfflineSubject, compare: bool = True) -> list[RowCheck]:
        entry, shown = self._entry, str(subject.identity)
        if not self._policies:
            if problem := self._suite.invalid.get(entry.policy_name):
                return [self._vacuous(shown, "Invalid Policy", f"the policy does not compile: {problem}")]
            hint = suggest(entry.policy_name, (policy.ref.name for policy in self._suite.loaded.policies))
            return [
                RowCheck(
                    self._row, shown, False, "Not found", f'there is no policy "{entry.policy_name}"{hint}'
                )
            ]
        answers = self._suite.answers(subject, entry.operation)
        checks = [
            check
            for answer in answers
            if answer.policy.ref.name == entry.policy_name
            for result in answer.results
            if self._picks(answer.policy, result.rule)
            for check in self._check_result(answer, result, answers, compare)
        ]
        return checks or [self._unanswered(subject)]

    def _picks(self, policy: Policy, name: str) -> bool:
        rule = self._entry.rule
        if not rule or not conventions_of(policy.ref).names_rules:
            return True
        return name == rule or any(each.name == name and each.generated_from == rule for each in policy.rules)

    def _check_result(
        self, answer: TurnAnswer, result: Result, answers: list[TurnAnswer], compare: bool
    ) -> Iterator[RowCheck]:
        shown = str(answer.subject.identity)
        if Generate in answer.turn.effects:
            yield from self._check_generated(answer, result, shown)
        elif (
            MutateExisting in answer.turn.effects
            and (changes := changes_of([result]))
            and not self._expects(answer.after)
        ):
            yield from (self._compare(answer, result, change.after, shown) for change in changes)
        elif not compare:
            yield self._compare_status(answer, result, shown)
        else:
            after = (
                [each for each in answers if each.turn is answer.turn][-1].after
                if answer.turn.compared_as_one
                else answer.after
            )
            yield self._compare(answer, result, after, shown)

    def _check_generated(self, answer: TurnAnswer, result: Result, shown: str) -> Iterator[RowCheck]:
        files = self._entry.generated
        produced = generated_by([result])
        if not produced:
            check = self._compare_status(answer, result, shown)
            idle = files and check.holds and result.status is Status.PASS
            yield (
                replace(check, leniency="nothing was generated, so no object was compared") if idle else check
            )
        for body in produced:
            check = self._compare(answer, result, body, shown, files=files, required=True)
            missing = self._never_generated() if check.holds and body is produced[-1] else ""
            yield (
                replace(check, leniency=f"{missing} is expected, and was not generated") if missing else check
            )

    def _never_generated(self) -> str:
        """Name an expected object that nothing in the suite generates; rows may share a file."""
        suite = self._suite
        answers = (
            each for subject in suite.subjects for each in suite.answers(subject, self._entry.operation)
        )
        generated = {identify(body) for answer in answers for body in generated_by(answer.results)}
        expected = (each.identity for file in self._entry.generated for each in suite.objects_in(file))
        return next((str(identity) for identity in expected if identity not in generated), "")

    def _expects(self, body: Json) -> bool:
        """Tell whether the file of patched resources speaks of this object."""
        try:
            return (
                self._entry.patched is not None and self._expected((self._entry.patched,), body) is not None
            )
        except InputError:
            return False

    def _expected(self, files: Sequence[Path], actual: Json) -> OfflineSubject | None:
        wanted = identify(actual)
        return next(
            (each for file in files for each in self._suite.objects_in(file) if each.identity == wanted), None
        )

    def _compare(
        self,
        answer: TurnAnswer,
        result: Result,
        actual: Json,
        shown: str,
        *,
        files: Sequence[Path] | None = None,
        required: bool = False,
    ) -> RowCheck:
        """Check the object against the expected file, if there is one, and then the status."""
        entry = self._entry
        if files is None:
            files = (entry.patched,) if entry.patched else ()
        if not files:
            return self._compare_status(answer, result, shown)
        try:
            expected = self._expected(files, actual)
        except InputError as error:
            return RowCheck(self._row, shown, False, "Resource error", str(error))
        if expected is None:
            problem = f"{identify(actual)} is not in {', '.join(map(str, files))}"
            if required or entry.fail_on_missing:
                return RowCheck(self._row, shown, False, "Resource error", problem)
            return self._vacuous(
                shown, "Resource error", f"{problem}, so neither it nor its status was checked", counted=False
            )
        if diff := difference(expected.body, actual):
            message = f"the rule gave {answer.status_of(result)}: {result.message}".removesuffix(": ")
            return RowCheck(self._row, shown, False, "Resource diff", message, diff)
        return self._compare_status(answer, result, shown)

    def _compare_status(self, answer: TurnAnswer, result: Result, shown: str) -> RowCheck:
        expected, actual = self._entry.expected, answer.status_of(result)
        if actual is not expected:
            return RowCheck(self._row, shown, False, f"Want {expected}, got {actual}", result.message)
        for rule in answer.policy.rules:
            if rule.name == result.rule:
                self._note(answer.policy, rule, result.status)
        return RowCheck(self._row, shown, True, "Ok", result.message)

    def _unanswered(self, subject: OfflineSubject) -> RowCheck:
        """No rule that the row names gave a result."""
        entry, shown = self._entry, str(subject.identity)
        named = [
            (policy, rule)
            for policy in self._policies
            for rule in policy.rules
            if self._picks(policy, rule.name)
        ]
        if entry.rule and not named:
            hint = suggest(entry.rule, (rule.name for policy in self._policies for rule in policy.rules))
            problem = f'the policy has no rule "{entry.rule}"{hint}'
        elif entry.expected is Status.SKIP:
            for policy, rule in named:
                self._note(policy, rule, Status.SKIP)
            return RowCheck(self._row, shown, True, _EXCLUDED, "the rule does not apply to this resource")
        else:
            problem = f"want {entry.expected}, but the rule does not apply to this resource, which satisfies only skip"
        answered = any(
            answer.results
            for answer in self._suite.answers(subject, entry.operation)
            if answer.policy.ref.name == entry.policy_name
        )
        if answered or any(map(self._always_answers, self._policies)):
            return self._vacuous(shown, _EXCLUDED, problem)
        return RowCheck(self._row, shown, False, "Not found", problem)

    def _always_answers(self, policy: Policy) -> bool:
        """Tell whether Kyverno lets any row hold for a resource that this policy does not match."""
        if all(isinstance(rule.effect, Generate | Delete) for rule in policy.rules):
            return False
        return answers_unmatched(self._suite.loaded.units[policy.origin])

    def _vacuous(self, shown: str, reason: str, leniency: str, counted: bool = True) -> RowCheck:
        return RowCheck(self._row, shown, True, reason, leniency=leniency, counted=counted)

    def _note(self, policy: Policy, rule: Rule, status: Status) -> None:
        self._rules[rule_key(policy, rule)].outcomes.add(status)


def _is_named(subject: OfflineSubject, name: str) -> bool:
    identity = subject.identity
    if subject.is_payload:
        return Path(name) in (Path(identity.name), Path(Path(identity.name).name))
    return name in (identity.name, f"{identity.namespace}/{identity.name}")


def _is_specified(subject: OfflineSubject, spec: ObjectIdentity) -> bool:
    return subject.identity == replace(spec, kind=spec.kind or subject.identity.kind)
