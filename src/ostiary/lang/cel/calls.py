"""Generates the code for one call or operator, in line where Python's own operator means the same."""

import ast
from collections.abc import Callable, Sequence
from functools import partial

from ostiary.codegen import nodes
from ostiary.codegen.module import Module
from ostiary.lang.cel import access, aggregates
from ostiary.lang.cel.comparison import equal
from ostiary.lang.cel.declarations import Kinds, Overload, dispatch
from ostiary.lang.cel.terms import Apply, KnownValue, LoopTerm, MemberAccess, Term
from ostiary.lang.cel.values import ABSENT
from ostiary.model.values import Json

_ORDERINGS: dict[str, type[ast.cmpop]] = {"<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE}
_AFFIXES = {"startsWith": "startswith", "endsWith": "endswith"}
_INLINE_OVERLOADS = 3
_EXACT_IN_A_DOUBLE = 2**53
_INT, _STR, _LIST = frozenset((int,)), frozenset((str,)), frozenset((list,))

_Option = tuple[Sequence[Kinds], Callable[..., ast.expr]]


def _give_up() -> Json:
    raise TypeError


class Calls:
    """Operands arrive as code, each to be run once, and from left to right."""

    def __init__(self, module: Module, scope: str) -> None:
        self._module = module
        self._scope = scope

    def apply(self, term: Apply, operands: list[ast.expr]) -> ast.expr:
        name, function = term.name, term.overloads[0].function
        if name in ("==", "!="):
            code = self._equal(term.parts, operands)
            return code if name == "==" else nodes.negate(code)
        if name == "in" and (membership := self._membership(term.parts, operands)) is not None:
            return membership
        if name == "dyn":
            return operands[0]
        if name == "size":
            return self._module.call(len, *operands)
        if name in _AFFIXES and term.parts[1].kind is str:
            return nodes.method(operands[0], _AFFIXES[name], operands[1])
        if function is aggregates.list_of:
            return ast.List(operands, ast.Load())
        if function is aggregates.record_of:
            return ast.Dict(list(operands[::2]), operands[1::2])
        options: list[_Option] = [
            (each.parameters, partial(self._direct, each)) for each in term.overloads[:_INLINE_OVERLOADS]
        ]
        if name in _ORDERINGS:
            options = [((_INT, _INT), lambda left, right: nodes.compare(left, _ORDERINGS[name], right))]
        general = partial(self._module.call, partial(dispatch, name, term.overloads), self._context())
        return self._by_type(term.parts, operands, options, general)

    def index(self, term: MemberAccess, operands: list[ast.expr]) -> ast.expr:
        key = term.parts[1]
        options: list[_Option] = [((None, _STR), nodes.subscript)]
        if isinstance(key, KnownValue) and type(key.value) is int and key.value >= 0:
            options = [((_LIST, None), nodes.subscript)]
        strict = ast.Constant(term.strict)
        return self._by_type(
            term.parts, operands, options, lambda *codes: self._module.call(access.select, *codes, strict)
        )

    def turns(self, term: LoopTerm, container: str) -> ast.expr:
        """Give what a loop runs over. A short list needs neither converting nor paying for."""
        items, free = nodes.load(container), ast.Constant(term.free)
        prepare = access.loop_items if len(term.slots) == 1 else access.loop_pairs
        prepared = self._module.call(prepare, self._context(), items, ast.Constant(term.cost), free)
        if len(term.slots) > 1 or not term.free:
            return prepared
        short = nodes.compare(self._module.call(len, items), ast.LtE, free)
        return ast.IfExp(nodes.all_of(self._has_type(items, _LIST), short), items, prepared)

    def as_bool(self, code: ast.expr) -> ast.expr:
        first, again = self.reusable(code)
        other = nodes.all_of(
            nodes.compare(again, ast.IsNot, ast.Constant(False)), self._module.call(_give_up)
        )
        return nodes.any_of(nodes.compare(first, ast.Is, ast.Constant(True)), other)

    def reusable(self, code: ast.expr) -> tuple[ast.expr, ast.expr]:
        """Give code that computes a value, and code that reads it afterwards."""
        if isinstance(code, ast.Name | ast.Constant):
            return code, code
        if isinstance(code, ast.NamedExpr):
            return code, nodes.load(code.target.id)
        name = self._module.fresh()
        return nodes.walrus(name, code), nodes.load(name)

    def _equal(self, parts: Sequence[Term], operands: list[ast.expr]) -> ast.expr:
        left, right = operands
        if parts[0].kind is str or parts[1].kind is str or parts[0].kind is parts[1].kind is int:
            return nodes.compare(left, ast.Eq, right)
        if any(part.kind in (bool, type(None)) for part in parts) and not any(
            isinstance(part, KnownValue) and type(part.value) not in (bool, type(None)) for part in parts
        ):
            return nodes.compare(left, ast.Is, right)
        number = parts[1].value if isinstance(parts[1], KnownValue) else None
        if type(number) is int and abs(number) < _EXACT_IN_A_DOUBLE:
            if number not in (0, 1):
                return nodes.compare(left, ast.Eq, right)
            first, again = self.reusable(left)
            is_no_bool = nodes.compare(
                nodes.attribute(again, "__class__"), ast.IsNot, self._module.value(bool)
            )
            return nodes.all_of(nodes.compare(first, ast.Eq, right), is_no_bool)
        same_text: _Option = ((_STR, None), lambda one, other: nodes.compare(one, ast.Eq, other))
        return self._by_type(parts, operands, [same_text], partial(self._module.call, equal, self._context()))

    def _membership(self, parts: Sequence[Term], operands: list[ast.expr]) -> ast.expr | None:
        item, container = parts
        if isinstance(container, KnownValue) and type(container.value) in (list, dict):
            if all(type(each) is str for each in container.value):
                return nodes.compare(operands[0], ast.In, self._module.value(frozenset(container.value)))
        elif isinstance(item, KnownValue) and type(item.value) is str:
            first, again = self.reusable(operands[1])
            checked = ast.IfExp(self._has_type(first, _STR), self._module.call(_give_up), again)
            return nodes.compare(operands[0], ast.In, checked)
        return None

    def _by_type(
        self,
        parts: Sequence[Term],
        operands: Sequence[ast.expr],
        options: Sequence[_Option],
        otherwise: Callable[..., ast.expr],
    ) -> ast.expr:
        """Use the first option whose types the operands have, testing only those that are not evident."""
        kinds = [type(part.value) if isinstance(part, KnownValue) else part.kind for part in parts]
        live = []
        for allowed, build in options:
            limits = [(place, each) for place, each in enumerate(allowed[: len(parts)]) if each is not None]
            if all(kinds[place] is None or kinds[place] in each for place, each in limits):
                tests = {place: each for place, each in limits if kinds[place] is None}
                if not tests:
                    otherwise = build
                    break
                live.append((tests, build))
        if not live:
            return otherwise(*operands)
        firsts, agains = zip(*map(self.reusable, operands), strict=True)
        code = otherwise(*agains)
        for tests, build in reversed(live[1:]):
            fits = nodes.all_of(*(self._has_type(agains[place], each) for place, each in tests.items()))
            code = ast.IfExp(fits, build(*agains), code)
        return ast.IfExp(self._compute_and_test(firsts, agains, live[0][0]), live[0][1](*agains), code)

    def _compute_and_test(
        self, firsts: Sequence[ast.expr], agains: Sequence[ast.expr], tests: dict[int, frozenset[type]]
    ) -> ast.expr:
        """Compute every operand before a test can cut the condition short."""
        computed = [place for place, first in enumerate(firsts) if first is not agains[place]]
        merged = computed.pop() if computed and computed[-1] in tests else None
        steps = [nodes.compare(firsts[place], ast.IsNot, self._module.value(ABSENT)) for place in computed]
        if merged is not None:
            steps.append(self._has_type(firsts[merged], tests[merged]))
        steps += [self._has_type(agains[place], each) for place, each in tests.items() if place != merged]
        return nodes.all_of(*steps)

    def _has_type(self, code: ast.expr, kinds: frozenset[type]) -> ast.expr:
        found = nodes.attribute(code, "__class__")
        if len(kinds) == 1:
            return nodes.compare(found, ast.Is, self._module.value(*kinds))
        return nodes.compare(found, ast.In, self._module.value(kinds))

    def _direct(self, overload: Overload, *operands: ast.expr) -> ast.expr:
        return self._module.call(
            overload.function, *([self._context()] if overload.contextual else []), *operands
        )

    def _context(self) -> ast.expr:
        return nodes.attribute(nodes.load(self._scope), "context")
