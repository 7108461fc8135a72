"""A check by pattern or by comparison in CEL, and loops of them."""

from ostiary.backends.cel.checks.conditions import print_conditions
from ostiary.backends.cel.checks.loops import open_loop
from ostiary.backends.cel.checks.patterns import PatternPrinter
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.values import ANY, Value
from ostiary.backends.cel.text.code import FALSE, Code, all_of, any_of, guarded, negate
from ostiary.backends.cel.unprintable import Unprintable, printing
from ostiary.ir.assertions import Asserts
from ostiary.ir.checks import Check
from ostiary.ir.judgements import CheckLoop, Deny, ForEach, Judgement, Matches, PodSecurity


def print_check(printer: Printer, check: Check) -> Code:
    """True for a pass or a skip, false for a failure, and an error where the check is one."""
    if isinstance(check, PodSecurity):
        problem = "podSecurity has no counterpart; use Pod Security Admission, or one CEL policy per control"
        raise Unprintable(problem, check.origin)
    if isinstance(check, Asserts):
        raise Unprintable("an assertion tree is not converted; write it as CEL validations", check.origin)
    if not isinstance(check, Judgement):
        raise Unprintable(f"a check of the form {type(check).__name__} is not converted")
    return _judgement(printer, check, printer.name("request.object"))


def _judgement(printer: Printer, check: Judgement, subject: Value) -> Code:
    with printing(check.origin):
        match check:
            case Deny(conditions):
                passes = negate(all_of(*print_conditions(printer, conditions)))
            case Matches(alternatives, slots):
                passes = PatternPrinter(printer, [each.tree for each in slots]).allowing(
                    alternatives, subject
                )
            case ForEach(loops):
                passes = all_of(*(_loop(printer, each, subject) for each in loops))
        return printer.destination.checked(passes)


def _loop(printer: Printer, written: CheckLoop, outer: Value) -> Code:
    risks = printer.found.risks
    loop = open_loop(printer, written.over, passes_over=True)
    risky, of_objects = printer.found.risks > risks, loop.element.kind in ("map", ANY)
    if written.element_scope and not of_objects:
        raise Unprintable("elementScope is true, but the elements are not objects", written.over.origin)
    subject = loop.element if of_objects and written.element_scope is not False else outer
    check = _judgement(loop.printer, written.body, subject)
    if risky and check is not FALSE:
        return loop.every(guarded(loop.admitted, check))
    return loop.every(any_of(negate(loop.admitted), check))
