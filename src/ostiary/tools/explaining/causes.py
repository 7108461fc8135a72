"""Finds what decided each rule. The verdicts are the engine's own; the causes come from running it again."""

from collections.abc import Iterator, Mapping, Sequence

from ostiary.backends.python.cache import code_of
from ostiary.backends.python.compiled import CompiledCheck, CompiledCondition
from ostiary.engine.active_rule import ActiveRule
from ostiary.engine.expansion import expanded
from ostiary.engine.gates import failed_control, joined_grants, matching_exceptions
from ostiary.engine.matching import matches
from ostiary.engine.reasons import deciding_reasons
from ostiary.engine.rule_run import RuleRun
from ostiary.engine.template_pods import pod_contexts
from ostiary.ir.effects import Delete, Generate, Validate, VerifyImages
from ostiary.ir.routing import may_match
from ostiary.ir.summary import Phase, validation_of
from ostiary.lang.program import Program
from ostiary.lang.scope import BUDGET, Context, Scope, root_scope
from ostiary.model.errors import BudgetExceeded, EvalError, Origin
from ostiary.model.places import path_text
from ostiary.model.result import Result, Status
from ostiary.model.values import Json
from ostiary.tools.explaining.redaction import redacted
from ostiary.tools.explaining.stories import NO_RESULT, UNMATCHED, Cause, PolicyStory, RuleStory
from ostiary.tools.inputs.resources import identify
from ostiary.tools.offline.admitter import RepeatableAnswer
from ostiary.tools.offline.answers import changes_of, generated_by
from ostiary.tools.terminal import object_diff


def explain(answer: RepeatableAnswer) -> PolicyStory:
    context, stories = answer.context, []
    for active in answer.rules:
        results = [result for result in answer.results if result.rule == active.rule.name]
        given = answer.supplies.for_rule(active.policy, active.rule, context.request)
        if answer.was_reached or not _matches(active, context):
            causes = list(_causes(active, answer.phase, context, given, results))
        else:
            causes = [Cause("effect", "the request is denied, so this rule does not get its turn")]
        stories += [
            RuleStory(active.rule.name, str(answer.status_of(each)), causes, each.message) for each in results
        ]
        if not results:
            verdict = NO_RESULT if _matches(active, context) else UNMATCHED
            aside = active.rule.generated_from is not None and not may_match(
                active.match, context.request.route
            )
            stories.append(RuleStory(active.rule.name, verdict, causes, aside=aside))
        if answer.phase is Phase.MUTATE and (changes := changes_of(results)):
            context = context.about(context.request.with_object(changes[-1].after))
    story = PolicyStory(
        answer.subject.path, str(answer.policy.ref), str(answer.phase), stories, _diffs(answer)
    )
    return redacted(story, answer)


def _diffs(answer: RepeatableAnswer) -> list[str]:
    changes = changes_of(answer.results)
    if answer.phase is Phase.MUTATE and changes:
        return [object_diff(changes[0].before, changes[-1].after, "before", "after")]
    diffs = [object_diff(each.before, each.after, str(identify(each.before)), "after") for each in changes]
    return diffs + [
        object_diff({}, body, "nothing", str(identify(body))) for body in generated_by(answer.results)
    ]


def _matches(active: ActiveRule, context: Context) -> bool:
    try:
        return matches(active.match, context)
    except EvalError:
        return False


def _causes(
    active: ActiveRule, phase: Phase, context: Context, given: Mapping[str, Json], results: Sequence[Result]
) -> Iterator[Cause]:
    rule = active.rule
    context.budget, context.policy = BUDGET, active.policy.ref
    try:
        reasons = deciding_reasons(active.match, context)
        yield Cause("match", "; ".join(reasons) or "it matches everything", _place(rule.origin))
        if not matches(active.match, context):
            return
        if rule.expansion:
            context, given = expanded(rule.expansion, context), {}
            reasons = [
                f"it expands to {identify(context.request.object)}",
                *deciding_reasons(rule.expansion.match, context),
            ]
            yield Cause("match", "; ".join(reasons), _place(rule.origin))
            if not matches(rule.expansion.match, context):
                return
        pods = pod_contexts(context) if rule.over else {(): context}
        each = active.code.for_each
        items = (
            [{each.name: item} for item in each.program.run(root_scope(context).child(given))]
            if each
            else [{}]
        )
    except (EvalError, BudgetExceeded) as error:
        yield Cause("match", f"could not be decided: {error}", _place(rule.origin))
        return
    if each and not items:
        yield Cause("effect", f"no {each.name} were found")
    if not results and active.policy.first_rule_only:
        yield Cause("effect", "the policy stops at its first rule that passes or fails")
    for item in items:
        for name, value in item.items():
            if value is not None:
                yield Cause("match", f"with {name} {identify(value)}")
        for path, seen in pods.items():
            if path:
                yield Cause("match", f"for the Pod template at {path_text(path)}")
            yield from _past_the_match(active, phase, context, seen, {**given, **item}, results)


def _past_the_match(
    active: ActiveRule,
    phase: Phase,
    context: Context,
    seen: Context,
    given: Mapping[str, Json],
    results: Sequence[Result],
) -> Iterator[Cause]:
    """Exceptions see `context`, and the rule sees `seen`."""

    def scope_with(values: Mapping[str, Json]) -> Scope:
        return RuleRun(active, phase, root_scope(seen), values).scope(seen)

    scope = scope_with(given)
    unmet = list(_unmet(active.code.conditions, scope))
    yield from unmet
    sent = scope if seen is context else root_scope(context)
    in_force = matching_exceptions(active.exceptions, sent)
    for exception in active.exceptions:
        code = code_of(exception)
        if exception in in_force:
            text = f"{'lifts a part of' if exception.grants else 'lifts'} the rule"
            reasons = deciding_reasons(exception.match, context)
            reasons += [f"{_named(condition)} is true" for condition in code.conditions]
        elif exception.expires is not None and exception.expires <= context.now:
            text, reasons = "does not apply", ["it has expired"]
        elif not matches(exception.match, context):
            text, reasons = "does not apply", deciding_reasons(exception.match, context)
        else:
            text = "does not apply"
            reasons = [each.text for each in _unmet(code.conditions, sent.bind(code.layers))]
            if not reasons and (refusal := failed_control(exception, sent)):
                reasons = [refusal.message]
        yield Cause(
            "exception",
            f"{exception.ref.key} {text}: {'; '.join(reasons)}".removesuffix(": "),
            _place(exception.origin),
        )
    if unmet or any(not exception.grants for exception in in_force):
        return
    validation = validation_of(active.rule.effect)
    if validation and phase is Phase.VALIDATE:
        yield from _checks(
            validation,
            active.code.checks,
            scope_with({**given, "exceptions": joined_grants(in_force)}) if in_force else scope,
        )
    else:
        yield from (Cause("effect", text) for text in _effects(active, results))


def _unmet(conditions: Sequence[CompiledCondition], scope: Scope) -> Iterator[Cause]:
    for condition in conditions:
        value = _run(condition.test, scope)
        if value is not True:
            outcome = f"gave an error: {value}" if isinstance(value, BaseException) else "is not true"
            yield _traced(
                "condition", f"{_named(condition)} {outcome}", condition.origin, condition.test, scope
            )


def _checks(validation: Validate, checks: Sequence[CompiledCheck], scope: Scope) -> Iterator[Cause]:
    for check in checks:
        value = _run(check.test, scope)
        if value is True:
            yield Cause("check", "holds", _place(check.origin), check.test.source)
            continue
        try:
            findings = () if isinstance(value, BaseException) else check.report(scope, value)
        except (EvalError, BudgetExceeded) as error:
            value, findings = error, ()
        faulty = isinstance(value, BaseException) or any(
            each.status not in (Status.PASS, Status.SKIP) for each in findings
        )
        if isinstance(value, BaseException):
            text = f"gave an error: {value}"
        elif faulty:
            paths = ", ".join(dict.fromkeys(each.path for each in findings if each.path))
            text = f"does not hold at {paths}" if paths else "does not hold"
        else:
            text = findings[0].message if findings else "found nothing to check"
        yield _traced("check", text, check.origin, check.test, scope)
        if faulty and validation.stop_at_first_failure:
            return


def _effects(active: ActiveRule, results: Sequence[Result]) -> Iterator[str]:
    effect = active.rule.effect
    if not results:
        pins = isinstance(effect, VerifyImages)
        yield (
            "only pins digests; its verdict comes when it validates"
            if pins
            else "there was no object to change"
        )
    for result in results:
        if result.status is Status.ERROR:
            yield f"gave an error: {result.message}"
        elif isinstance(effect, Delete):
            yield "every condition holds, so the object is deleted"
        elif isinstance(effect, Generate):
            yield f"generates {', '.join(str(identify(body)) for body in generated_by([result])) or 'nothing'}"
        elif changes := changes_of([result]):
            yield f"changes {identify(changes[0].before)}"
        else:
            yield f"changes nothing: {result.message}"


def _named(condition: CompiledCondition) -> str:
    return (
        "a precondition" if condition.name in ("", "preconditions") else f'the condition "{condition.name}"'
    )


def _run(program: Program, scope: Scope) -> Json:
    """The program's value, or the error that it raised."""
    scope.context.budget = BUDGET
    try:
        return program.run(scope)
    except (EvalError, BudgetExceeded) as error:
        return error


def _traced(step: str, text: str, origin: Origin, program: Program, scope: Scope) -> Cause:
    scope.context.budget = BUDGET
    try:
        clues = tuple(program.trace(scope)) if program.trace else ()
    except (EvalError, BudgetExceeded):
        clues = ()
    return Cause(step, text, _place(origin), program.source, clues)


def _place(origin: Origin) -> str:
    return str(Origin(origin.file, origin.line, path=origin.path))
