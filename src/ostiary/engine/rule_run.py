"""Runs one rule against one request in full: its match, bindings, conditions, exceptions and effect."""

import traceback
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ostiary.backends.python.compiled import CompiledCondition
from ostiary.engine import outcomes
from ostiary.engine.active_rule import ActiveRule
from ostiary.engine.expansion import expanded
from ostiary.engine.gates import first_refusal, joined_grants, matching_exceptions, unmet_condition
from ostiary.engine.matching import holds, matches
from ostiary.engine.outcomes import HARMLESS
from ostiary.engine.results import ResultMaker
from ostiary.engine.template_pods import of_workload, pod_contexts
from ostiary.engine.verdict import DENYING
from ostiary.ir.effects import Delete, Generate, Mutate, MutateExisting, Validate, VerifyImages
from ostiary.ir.expansion import Expansion
from ostiary.ir.match import EVERYTHING, Match
from ostiary.ir.policy import PolicyException
from ostiary.ir.replication import NotExcluded
from ostiary.ir.summary import Phase
from ostiary.lang.program import CompiledBinding
from ostiary.lang.scope import BUDGET, Context, Scope, root_scope
from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.request import Request
from ostiary.model.result import Finding, Result, Status
from ostiary.model.values import Json, describe_type

_MAX_ANNOTATION_LENGTH = 10 * 1024


class RuleRun:
    """One attempt at one rule. FactNeeded passes through, and the caller makes another attempt."""

    __slots__ = ("_active", "_code", "_maker", "_phase", "_root", "_values")

    def __init__(self, active: ActiveRule, phase: Phase, root: Scope, given: Mapping[str, Json]) -> None:
        self._active = active
        self._code = active.code
        self._phase = phase
        self._root = root
        self._values = given  # the names beneath the rule's own bindings
        self._maker = ResultMaker(active)

    def results(self, residual: Match) -> list[Result]:
        """Return nothing when the rule does not match. A fault of ours becomes an error result."""
        context = self._root.context
        context.budget, context.policy = BUDGET, self._active.policy.ref
        try:
            if residual != EVERYTHING and not holds(residual, context):
                return []
            self._maker.apply_overrides(context)
            rule = self._active.rule
            if rule.expansion:
                return self._for_generated(rule.expansion)
            return self._for_each_template() if rule.over else self._for_each_item()
        except (EvalError, BudgetExceeded) as error:
            return [self._error(str(error))]
        except Exception as error:
            # The exception's text could quote the object, which may be a Secret.
            return [self._error(f"internal error: {_whereabouts(error)}")]

    def scope(self, context: Context) -> Scope:
        """The scope that the rule's conditions and effect see."""
        scope = self._root if context is self._root.context else root_scope(context)
        return (scope.child(self._values) if self._values else scope).bind(self._code.layers)

    def _for_each_template(self) -> list[Result]:
        sent = self._root
        context, found = sent.context, []
        near = self._active.exceptions.near(context.request) if self._active.exceptions else ()
        if whole := [each for each in matching_exceptions(near, sent) if not each.grants]:
            return [self._excepted(whole)]
        for path, pod in pod_contexts(context).items():
            self._root, pod.budget = root_scope(pod), context.budget
            try:
                found += [(path, result) for result in self._once(sent)]
            except EvalError as error:
                found.append((path, self._error(str(error))))
            context.budget = pod.budget
        return of_workload(context.request.object, found)

    def _for_generated(self, expansion: Expansion) -> list[Result]:
        conditions = zip(self._active.rule.conditions, self._code.conditions, strict=False)
        # In an exempt namespace nothing is expanded, so no provider is asked, and nothing can go wrong.
        exempting = [compiled for written, compiled in conditions if isinstance(written.test, NotExcluded)]
        if unmet := unmet_condition(exempting, self._root):
            return [self._unmet(unmet)]
        try:
            generated = expanded(expansion, self._root.context)
            if not matches(expansion.match, generated):
                return []
            self._root, self._values = root_scope(generated), {}
            results = self._for_each_item()
        except EvalError as error:
            results = [self._error(str(error))]
        prefix = f"[Implied by {expansion.steps[-1].name}] "
        # The fields that failed are the generated object's, which nobody wrote.
        return [
            each if each.status in HARMLESS else replace(each, message=prefix + each.message, fields=())
            for each in results
        ]

    def _for_each_item(self) -> list[Result]:
        each = self._code.for_each
        if each is None:
            return self._once()
        given = self._values
        items = each.program.run(self._root.child(given))
        if not items:
            return [
                self._maker.result(Finding(Status.SKIP, f"no {each.name} were found"), self._root.context)
            ]
        results: list[Result] = []
        for item in items:
            self._values = {**given, each.name: item}
            self._root.context.budget = BUDGET
            try:
                results += self._once()
            except EvalError as error:
                results.append(self._error(str(error)))
        return _most_telling(results, self._phase)

    def _once(self, sent: Scope | None = None) -> list[Result]:
        """`sent` is what exceptions see, if that is not the rule's own scope."""
        code = self._code
        scope = self.scope(self._root.context)
        near = (
            self._active.exceptions.near((sent or scope).context.request) if self._active.exceptions else ()
        )
        exceptions = matching_exceptions(near, sent or scope) if near else []
        whole = exceptions and [exception for exception in exceptions if not exception.grants]
        if exceptions and not whole:
            self._values = {**self._values, "exceptions": joined_grants(exceptions)}
            scope = self.scope(self._root.context)
        try:
            # An exception is named only where it is the cause, so a false condition comes first.
            if code.conditions and (unmet := unmet_condition(code.conditions, scope)):
                return [self._unmet(unmet)]
        except EvalError:
            if not whole:
                raise
        if whole:
            return [self._excepted(whole)]
        found = self._take_effect(scope)
        if near:
            found = self._with_refusal(found, near, sent or scope)
        annotations = properties = None
        if code.audit_annotations or code.properties:
            annotations = _texts(code.audit_annotations, scope, found, "audit annotation")
            properties = _texts(code.properties, scope, [], "property")
        context = self._root.context
        return [self._maker.result(each, context, exceptions, annotations, properties) for each in found]

    def _with_refusal(
        self, found: list[Finding], near: Sequence[PolicyException], scope: Scope
    ) -> list[Finding]:
        """A failure says what an exception would have needed. It stays a failure if that is an error."""
        if not _fails(found):
            return found
        refusal = first_refusal(near, scope)
        if refusal is None:
            return found
        return [replace(found[0], message=refusal.message, properties=refusal.properties, fields=())]

    def _take_effect(self, scope: Scope) -> list[Finding]:
        match effect := self._active.rule.effect:
            case Validate():
                return self._validate(effect, scope)
            case VerifyImages(pin=pin) if pin and self._phase is Phase.MUTATE:
                return [outcomes.mutate_request(Mutate((pin,)), self._code, scope, self.scope)]
            case VerifyImages():
                return self._validate(effect.validate, scope)
            case Mutate():
                found = outcomes.mutate_request(effect, self._code, scope, self.scope)
                if found.plans and self._active.rule.for_each:  # The next item edits this one's output.
                    context = self._root.context
                    after = found.plans[0].after  # type: ignore[union-attr]
                    self._root = root_scope(context.about(context.request.with_object(after)))
                return [found]
            case MutateExisting():
                return list(outcomes.mutate_targets(effect, self._code, scope))
            case Generate():
                assert self._code.produce is not None
                return [Finding(Status.PASS, effect.pass_message, plans=tuple(self._code.produce(scope)))]
            case Delete():
                return [Finding(Status.PASS, "the object is to be deleted")]

    def _validate(self, effect: Validate, scope: Scope) -> list[Finding]:
        denies = self._maker.actions in DENYING
        denying = self._active if denies and not self._active.in_background else None
        findings = outcomes.judge(effect, self._code, scope, denying)
        if (
            effect.allow_existing_violations
            and self._root.context.request.route.operation == "UPDATE"
            and denies
            and _fails(findings)
            and self._old_object_fails(effect)
        ):
            return [Finding(Status.SKIP, "skipping modified resource as validation results have not changed")]
        return findings

    def _old_object_fails(self, effect: Validate) -> bool:
        context = self._root.context
        request = context.request
        if request.old_object is None:
            return False
        created = {"object": request.old_object, "oldObject": None, "operation": "CREATE"}
        earlier = context.about(Request(request.raw | created))
        scope = self.scope(earlier)
        try:
            return (
                matches(self._active.match, earlier)
                and not unmet_condition(self._code.conditions, scope)
                and _fails(outcomes.judge(effect, self._code, scope))
            )
        except EvalError:
            return False

    def _error(self, message: str) -> Result:
        return self._maker.result(Finding(Status.ERROR, message), self._root.context)

    def _unmet(self, condition: CompiledCondition) -> Result:
        status = Status.FAIL if self._phase is Phase.DELETE else Status.SKIP
        named = condition.name not in ("", "preconditions")
        message = f"condition {condition.name} not met" if named else "preconditions not met"
        return self._maker.result(Finding(status, message), self._root.context)

    def _excepted(self, exceptions: Sequence[PolicyException]) -> Result:
        names = ", ".join(exception.ref.key for exception in exceptions)
        status = exceptions[0].reported_as
        verb = "skipped" if status is Status.SKIP else "passed"
        properties = {key: text for each in reversed(exceptions) for key, text in each.properties.items()}
        found = Finding(status, f"rule is {verb} due to policy exception: {names}")
        return self._maker.result(found, self._root.context, exceptions, None, properties)


def _fails(findings: Sequence[Finding]) -> bool:
    return bool(findings) and all(finding.status is Status.FAIL for finding in findings)


def _texts(
    bindings: Sequence[CompiledBinding], scope: Scope, errors: list[Finding], noun: str
) -> dict[str, str]:
    """Evaluate named strings. An error joins `errors`, where it replaces a pass but hides no failure."""
    texts = {}
    for binding in bindings:
        try:
            value = binding.program.run(scope)
            if not isinstance(value, str | None):
                raise EvalError(f"gave {describe_type(value)}, not a string or null")
        except EvalError as error:
            errors[:] = [each for each in errors if each.status is not Status.PASS]
            errors.append(Finding(Status.ERROR, f"{noun} {binding.name}: {error}"))
            continue
        if value:
            texts[binding.name] = value[:_MAX_ANNOTATION_LENGTH]
    return texts


def _most_telling(results: list[Result], phase: Phase) -> list[Result]:
    """Of one rule's results for several items, keep the faults; failing that the passes, then a skip."""
    faults = [result for result in results if result.status not in HARMLESS]
    passes = [result for result in results if result.status is Status.PASS]
    return faults or (passes[:1] if phase is Phase.VALIDATE else passes) or results[:1]


def _whereabouts(error: Exception) -> str:
    """Enough to find a fault of ours by."""
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    return f"{type(error).__name__} at {frame.f_globals.get('__name__', 'generated code')}:{line}"
