"""Compiles assertion trees, as a check and as a condition."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from ostiary.backends.python.assertions.trees import Departure, compile_tree
from ostiary.backends.python.compiled import CompiledCheck, Failed
from ostiary.backends.python.expressions.templates import message_text
from ostiary.ir.assertions import Assertion, Asserts
from ostiary.lang.jmespath.compiler import compile_node
from ostiary.lang.program import Clue, Program
from ostiary.lang.scope import Scope
from ostiary.model.places import Place
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json

_MAX_TOLD = 10  # departures from one tree


class _UnmetAssertion(Struct, frozen=True):
    assertion: Assertion
    departures: list[Departure]


class UnmetAssertions(Failed, frozen=True):
    unmet: list[_UnmetAssertion]

    def places(self) -> Iterator[Place]:
        return (departure.place for each in self.unmet for departure in each.departures)


class _CompiledAsserts:
    def __init__(self, node: Asserts) -> None:
        self._node = node
        self._subject = compile_node(node.subject.tree)
        self._any = [(each, compile_tree(each.tree)) for each in node.any]
        self._all = [(each, compile_tree(each.tree)) for each in node.all]

    def test(self, scope: Scope) -> Json:
        subject, unmet = self._subject(scope), []
        for assertion, departures_from in self._any:
            if not (departures := departures_from(scope, subject)):
                break
            unmet.append(_UnmetAssertion(assertion, departures))
        else:
            if unmet:
                return UnmetAssertions(unmet)
        unmet = [_UnmetAssertion(each, found) for each, run in self._all if (found := run(scope, subject))]
        return UnmetAssertions(unmet) if unmet else True

    def report(self, scope: Scope, failed: UnmetAssertions) -> Sequence[Finding]:
        causes = "; ".join(_worded(each, scope) for each in failed.unmet)
        return (Finding(Status.FAIL, _after(message_text(self._node.message, scope), causes)),)

    def trace(self, scope: Scope) -> Sequence[Clue]:
        failed = self.test(scope)
        if failed is True:
            return [Clue("the assertions", "hold")]
        return [
            Clue(departure.path(each.assertion.label), departure.problem)
            for each in failed.unmet
            for departure in each.departures[:_MAX_TOLD]
        ]


def compile_asserts(node: Asserts) -> CompiledCheck:
    compiled = _CompiledAsserts(node)
    return CompiledCheck(Program(compiled.test, "assert", trace=compiled.trace), compiled.report, node.origin)


def compile_asserts_condition(node: Asserts) -> Program:
    compiled = _CompiledAsserts(node)
    return Program(lambda scope: (compiled.test(scope) is True) != node.negated, trace=compiled.trace)


def _worded(unmet: _UnmetAssertion, scope: Scope) -> str:
    told = [f"{each.path(unmet.assertion.label)}: {each.problem}" for each in unmet.departures[:_MAX_TOLD]]
    if rest := len(unmet.departures) - len(told):
        told.append(f"and {rest:,} more")
    return _after(message_text(unmet.assertion.message, scope), "; ".join(told))


def _after(message: str, causes: str) -> str:
    return f"{message.removesuffix('.')}: {causes}" if message else causes
