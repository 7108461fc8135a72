"""Where a rule surely neither fails nor errs, for one shape of request."""

from functools import partial
from types import NoneType

from ostiary.backends.cel.screen.bindings import read_expression, root_names, with_bindings
from ostiary.backends.cel.screen.cel_expressions import is_affordable, read_cel
from ostiary.backends.cel.screen.comparisons import read_comparisons
from ostiary.backends.cel.screen.engine_budget import Operand, first_deciding
from ostiary.backends.cel.screen.formulas import ALWAYS, NEVER, Formula, conjoin, disjoin
from ostiary.backends.cel.screen.lists import Listed, items_of
from ostiary.backends.cel.screen.patterns import PatternReader
from ostiary.backends.cel.screen.pod_security import pod_security_passes
from ostiary.backends.cel.screen.printing import Names, RulePrinting, refusing
from ostiary.backends.cel.screen.queries import read_query
from ostiary.backends.cel.screen.values import (
    Cases,
    Item,
    Sides,
    fixed,
    is_known,
    set_apart,
    sides,
    surely,
    then,
    where,
)
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.assertions import Asserts
from ostiary.ir.bindings import Binding, Condition
from ostiary.ir.checks import Check
from ostiary.ir.effects import Validate
from ostiary.ir.expressions import Cel, Constant
from ostiary.ir.judgements import CheckLoop, Deny, ForEach, Judgement, Matches, PodSecurity
from ostiary.ir.policy import Rule
from ostiary.ir.replication import NotExcluded
from ostiary.ir.signed_manifests import MatchesSigned
from ostiary.ir.validations import Holds, Violations


def rule_passes(printing: RulePrinting, rule: Rule) -> Formula:
    """Of a request that the rule matches. Exceptions and existing violations only let more by, and are left out."""
    names = root_names(printing)
    if rule.broken:
        return is_known(printing.give_up("the rule does not compile", "", rule.origin))
    if rule.over:
        return is_known(
            printing.give_up("only the gateway can find a custom controller's templates", "", rule.origin)
        )
    if rule.expansion:
        return is_known(printing.give_up("only the gateway expands workloads", "", rule.origin))
    if rule.for_each is None:
        return _once(printing, rule, names)
    name, items = rule.for_each.name, rule.for_each.value
    if not isinstance(items, Constant):
        return is_known(printing.give_up("its parameters need a lookup", "", rule.for_each.origin))
    return conjoin(*(_once(printing, rule, {**names, name: partial(fixed, item)}) for item in items.value))


def _once(printing: RulePrinting, rule: Rule, names: Names) -> Formula:
    names = with_bindings(printing, rule.bindings, names)
    # A false condition outweighs an error in another. NotExcluded only ever spares a namespace.
    conditions = [each for each in rule.conditions if not isinstance(each.test, NotExcluded)]
    met, operands = [], []
    for condition in conditions:
        yes, no = _condition(printing, condition, names)
        met.append(yes)
        operands.append(Operand(no, partial(_affordable, printing, condition, names, yes)))
    unmet = first_deciding(operands)
    return unmet if unmet == ALWAYS else disjoin(unmet, conjoin(*met, _effect(printing, rule, names)))


def _condition(printing: RulePrinting, condition: Condition, names: Names) -> Sides:
    try:
        return sides(read_expression(printing, condition.test, names))
    except Unprintable as error:
        return sides(printing.give_up(error.problem, condition.name, condition.origin))


def _affordable(printing: RulePrinting, condition: Condition, names: Names, met: Formula) -> Formula:
    return is_affordable(printing, condition.test, names) if isinstance(condition.test, Cel) else met


def _effect(printing: RulePrinting, rule: Rule, names: Names) -> Formula:
    if not isinstance(rule.effect, Validate):
        return is_known(printing.give_up("verifying images needs the registry", "", rule.origin))
    if rule.audit_annotations:
        origin = rule.audit_annotations[0].origin
        return is_known(printing.give_up("only the gateway can give audit annotations", "", origin))
    checks = (_check(printing, check, names, rule) for check in rule.effect.checks)
    return conjoin(*checks, *(_is_text(printing, each, names) for each in rule.properties))


def _is_text(printing: RulePrinting, binding: Binding, names: Names) -> Formula:
    """An error in a report's property is logged with the result, so it is kept in sight."""
    found = read_expression(printing, binding.value, names)
    return where(found, lambda item: ALWAYS if item.kind in (str, NoneType) else NEVER)


def _check(printing: RulePrinting, check: Check, names: Names, rule: Rule) -> Formula:
    try:
        match check:
            case Holds(test):
                return sides(read_cel(printing, test, names)).yes
            case Matches():
                subject = names["object"]()
                return where(
                    subject,
                    lambda item: ALWAYS if item.is_null else _judge(printing, check, names, surely(item)),
                )
            case Deny() | ForEach():
                return _judge(printing, check, names, names["object"]())
            case Asserts():
                raise Unprintable("an assertion tree runs only in the gateway")
            case PodSecurity():
                return pod_security_passes(printing, check)
            case MatchesSigned():
                raise Unprintable("signatures are verified only in the gateway")
        raise Unprintable(
            "Rego runs only in the gateway" if isinstance(check, Violations) else "it does not compile"
        )
    except Unprintable as error:
        return is_known(printing.give_up(error.problem, "", getattr(check, "origin", rule.origin)))


def _judge(printing: RulePrinting, check: Judgement, names: Names, subject: Cases) -> Formula:
    if isinstance(check, Deny):
        return sides(read_comparisons(printing, check.conditions, names)).no
    if isinstance(check, ForEach):
        return conjoin(*(_loop(printing, each, names, subject) for each in check.loops))
    slots = [read_query(printing, slot, names) for slot in check.slots]
    allowed = where(subject, partial(PatternReader(printing.loops, slots).allowing, check.alternatives))
    return conjoin(*map(is_known, slots), allowed)


def _loop(printing: RulePrinting, loop: CheckLoop, names: Names, outer: Cases) -> Formula:
    def passes(element: Item) -> Formula:
        found = set_apart(NoneType, element)
        return where(
            found, lambda item: ALWAYS if item.is_null else _element(printing, loop, names, outer, item)
        )

    listed = then(read_query(printing, loop.over.items, names), partial(set_apart, list))
    return where(
        listed,
        lambda item: printing.loops.every(items_of(item) if item.kind is list else Listed((item,)), passes),
    )


def _element(printing: RulePrinting, loop: CheckLoop, names: Names, outer: Cases, element: Item) -> Formula:
    over = loop.over
    own = dict.fromkeys(over.element_names, partial(surely, element))
    indexes = dict.fromkeys(over.index_names, refusing("an element's index is not screened"))
    names = with_bindings(printing, over.bindings, {**names, **own, **indexes})
    otherwise = () if loop.element_scope else outer
    subject = then(set_apart(dict, element), lambda item: surely(item) if item.kind is dict else otherwise)
    subject = outer if loop.element_scope is False else subject

    def judged(admitted: Item) -> Formula:
        if not admitted.is_true:
            return ALWAYS
        return conjoin(
            is_known(subject) if loop.element_scope else ALWAYS, _judge(printing, loop.body, names, subject)
        )

    return where(read_comparisons(printing, over.preconditions, names, over.per_element_names), judged)
