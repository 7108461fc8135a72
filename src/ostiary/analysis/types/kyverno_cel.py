"""Finds CEL that runs here, but that the type check of Kyverno 1.17 refuses."""

from collections import ChainMap
from collections.abc import Iterator, Sequence

from ostiary.analysis.types.cel_results import ORDERINGS
from ostiary.analysis.types.findings import KYVERNO_REFUSES, TypeFinding
from ostiary.analysis.types.kyverno_signatures import (
    BOOL,
    CLASSES,
    DYN,
    FIELDS,
    FREE,
    LOOSE,
    NAMES,
    NULL,
    TEXT,
    UNSURE,
    Static,
    are_alike,
    joined,
    nested,
    of_result,
    optional,
    without_objects,
)
from ostiary.analysis.types.survey import Steps
from ostiary.analysis.walk import find
from ostiary.ir.edits.patches import ComputedPatch
from ostiary.ir.expressions import Cel
from ostiary.ir.inputs import AnnotationText
from ostiary.ir.policy import Rule
from ostiary.ir.validations import Holds
from ostiary.lang.cel import tree
from ostiary.lang.cel.access import unescape
from ostiary.lang.cel.declarations import Overload, combined
from ostiary.lang.cel.environment import KYVERNO, LANGUAGE, OPERATORS, PATCHES
from ostiary.lang.cel.macros import MACROS
from ostiary.lang.cel.values import NUMBERS

_OPTIONAL = optional(DYN).name
_QUANTIFIERS = ("all", "exists", "exists_one", "existsOne")

_REMEDIES = {BOOL: "compare it with == true", TEXT: "wrap it in string()"}


class _Refusal(Exception):
    def __init__(self, problem: str, remedy: str = "wrap one of them in dyn()") -> None:
        self.problem, self.remedy = problem, remedy


def kyverno_refusals(rule: Rule, steps: Steps) -> Iterator[TypeFinding]:
    names = dict(NAMES)
    variables = {each.value.origin: each.name for each in rule.bindings if isinstance(each.value, Cel)}
    wanted = _wanted_types(rule)
    parts = (
        rule.bindings,
        [each for each in rule.conditions if not each.webhook_only],
        rule.effect,
        rule.audit_annotations,
    )
    for expression in dict.fromkeys(find(parts, Cel)):
        steps.take(len(expression.source) // 4)
        try:
            found = _StaticTyper(expression, names).type_of(expression.tree)
            allowed = wanted.get(expression, ())
            if allowed and not any(are_alike(found, each) for each in allowed):
                raise _Refusal(f"it must give {allowed[0]}, not {found}", _REMEDIES.get(allowed[0], ""))
        except _Refusal as refusal:
            found = UNSURE
            problem = f"this runs here, but the type check of Kyverno 1.17 refuses it: {refusal.problem}"
            yield TypeFinding(KYVERNO_REFUSES, False, problem, refusal.remedy, expression.origin)
        if expression.origin in variables:
            names[variables[expression.origin]] = (
                found if _is_kyvernos_own(expression) else without_objects(found)
            )


def _is_kyvernos_own(expression: Cel) -> bool:
    """Kyverno leaves mutations, and the CEL of classic rules, to Kubernetes' compiler."""
    libraries = expression.environment.libraries
    return KYVERNO[-1] in libraries and PATCHES[0] not in libraries


def _wanted_types(rule: Rule) -> dict[Cel, tuple[Static, ...]]:
    wanted: dict[Cel, tuple[Static, ...]] = {
        each.test: (BOOL,) for each in rule.conditions if isinstance(each.test, Cel)
    }
    for check in find(rule.effect, Holds):
        wanted[check.test] = (BOOL,)
        if check.computed_message:
            wanted[check.computed_message] = (TEXT,)
    wanted |= {each.value: (TEXT, NULL) for each in find(rule.audit_annotations, AnnotationText)}
    return wanted | {
        each.operations: (nested("list", Static("JSONPatch")),) for each in find(rule.effect, ComputedPatch)
    }


class _StaticTyper:
    def __init__(self, expression: Cel, names: dict[str, Static]) -> None:
        self._source, self._names = expression.source, ChainMap(names)
        self._library = combined(LANGUAGE + expression.environment.libraries)
        self._is_kyvernos_own = _is_kyvernos_own(expression)
        self._in_format = 0

    def type_of(self, node: tree.Node) -> Static:
        match node:
            case tree.Literal():
                return of_result(type(node.value))
            case tree.Name(name="authorizer") if self._is_kyvernos_own and "authorizer" not in self._names:
                raise _Refusal("it has no authorizer", "")
            case tree.Name():
                return self._names.get(node.name, UNSURE)
            case tree.Select():
                return self._names.get(tree.dotted_name(node) or "") or self._member(node)
            case tree.Index():
                return self._member(node)
            case tree.Operation():
                return self._operation(node, list(map(self.type_of, node.operands)))
            case tree.Call():
                return self._call(node)
        assert isinstance(node, tree.ListLiteral | tree.MapLiteral | tree.ObjectLiteral)
        values = [
            _unwrapped(self.type_of(each.value)) if each.optional else self.type_of(each.value)
            for each in node.entries
        ]
        if isinstance(node, tree.ObjectLiteral):
            return Static(node.type_name) if node.type_name == "JSONPatch" else UNSURE
        if isinstance(node, tree.ListLiteral):
            return nested("list", self._common(node, values))
        keys = [self.type_of(each.key) for each in node.entries if each.key]
        return nested("map", self._common(node, keys), self._common(node, values))

    def _text(self, node: tree.Node) -> str:
        text = " ".join(self._source[node.start : min(node.end, node.start + 400)].split())
        return f"`{text}`" if len(text) <= 80 else f"`{text[:80]}...`"

    def _common(self, node: tree.Node, members: Sequence[Static]) -> Static:
        common = FREE
        for member in members:
            if not (self._in_format or are_alike(common, member)):
                raise _Refusal(f"{self._text(node)} mixes {common} and {member}", "wrap each in dyn()")
            common = joined(common, member) or DYN
        return common

    def _join(self, node: tree.Node, left: Static, right: Static) -> Static:
        if (both := joined(left, right)) is None:
            raise _Refusal(f"{self._text(node)} sets {left} beside {right}")
        return both

    def _member(self, node: tree.Select | tree.Index) -> Static:
        whole = self.type_of(node.operand)
        holder, found = _unwrapped(whole), UNSURE
        key = TEXT if isinstance(node, tree.Select) else self.type_of(node.key)
        if holder.name in FIELDS:
            field = unescape(node.field) if isinstance(node, tree.Select) else ""
            if field not in FIELDS[holder.name]:
                problem = f'its {holder} has no field "{field}"' if field else f"its {holder} is no map"
                raise _Refusal(problem, f"write dyn({self._text(node.operand)[1:-1]})")
            found = FIELDS[holder.name][field]
        elif holder.name == "map":
            self._join(node, holder.parameters[0], key)
            found = holder.parameters[1]
        elif holder.name == "list" or holder == DYN:
            found = _item(holder)
        return optional(found) if node.optional or whole.name == _OPTIONAL else found

    def _operation(self, node: tree.Operation, operands: list[Static]) -> Static:
        sign, last = node.operator, operands[-1]
        if sign == "?:":
            return self._join(node, operands[1], last)
        if sign in ("==", "!=") or (
            sign in ORDERINGS and not all(CLASSES.get(each.name) in NUMBERS for each in operands)
        ):
            self._join(node, operands[0], last)
        elif sign == "in" and last.name in FIELDS:
            raise _Refusal(f"its {last} is no map", "use has()")
        elif sign == "in":
            self._join(node, operands[0], _item(last))
        elif sign == "+" and any(each.name == "list" for each in operands):
            lists = [each for each in operands if each.name == "list"]
            return UNSURE if UNSURE in operands else self._join(node, lists[0], lists[-1])
        elif sign not in ("&&", "||"):
            found = self._overloaded(node, combined(OPERATORS).functions[sign], operands)
            return DYN if found == UNSURE and set(operands) == {DYN} else found
        return BOOL

    def _overloaded(self, node: tree.Node, overloads: Sequence[Overload], arguments: list[Static]) -> Static:
        classes = [CLASSES.get(each.name) for each in arguments]
        results = {each.result for each in overloads if each.takes(len(classes)) and each.admits(classes)}
        if not results:
            raise _Refusal(f"{self._text(node)} cannot take {' and '.join(map(str, arguments))}")
        return of_result(results.pop()) if len(results) == 1 else UNSURE

    def _call(self, node: tree.Call) -> Static:
        target, name, parts = node.target, node.name, node.arguments
        prefix = "" if target is None else tree.dotted_name(target)
        if prefix == "cel" and name == "bind":
            return self._within(parts[:1], [self.type_of(parts[1])], parts[2:])
        if target is not None and len(parts) in MACROS.get(name, ()):
            return self._macro(node, self.type_of(target))
        overloads = (
            None
            if prefix is None or prefix in self._names
            else self._library.functions.get(f"{prefix}.{name}".lstrip("."))
        )
        operands = parts if overloads or target is None else (target, *parts)
        self._in_format += name == "format"  # Its list may be mixed.
        arguments = list(map(self.type_of, operands))
        self._in_format -= name == "format"
        is_method = target is not None and not overloads
        if (prefix == "regex" and overloads) or (
            is_method and (name == "sign" or (name, arguments) == ("reverse", [TEXT]))
        ):
            raise _Refusal(f"it has no function for {self._text(node)}", "")
        match name:
            case "has" | "dyn" if target is None:
                return BOOL if name == "has" else DYN
            case "of" | "ofNonZeroValue" if prefix == "optional":
                return optional(arguments[0])
            case "orValue" if arguments[0].name == _OPTIONAL:
                return self._join(node, _unwrapped(arguments[0]), arguments[1])
            case "value" if arguments[0].name == _OPTIONAL:
                return _unwrapped(arguments[0])
            case "join" if is_method:
                self._join(node, _item(arguments[0]), TEXT)
        overloads = overloads or self._library.methods.get(name)
        found = self._overloaded(node, overloads, arguments) if overloads else UNSURE
        return nested("list", TEXT) if name in ("split", "findAll") else found

    def _within(
        self, names: Sequence[tree.Node], types: Sequence[Static], parts: Sequence[tree.Node]
    ) -> Static:
        bound = {
            each.name: static
            for each, static in zip(names, types, strict=True)
            if isinstance(each, tree.Name)
        }
        self._names = self._names.new_child(bound)
        *_, last = map(self.type_of, parts)
        self._names = self._names.parents
        return last

    def _macro(self, node: tree.Call, source: Static) -> Static:
        name, count = node.name, MACROS[node.name][len(node.arguments)]
        if name == "existsOne" and count == 1:
            raise _Refusal("its existsOne takes two variables", "write exists_one")
        variables = [UNSURE] * count if count == 2 else [_item(source)]
        body = self._within(node.arguments[:count], variables, node.arguments[count:])
        if name in _QUANTIFIERS:
            return BOOL
        if name in ("map", "filter"):
            return nested("list", body if name == "map" else variables[0])
        return optional(body) if name == "optMap" else UNSURE


def _item(container: Static) -> Static:
    """What a loop goes through: a list's items, or a map's keys."""
    if container in LOOSE or not container.parameters:
        return DYN if container == DYN else UNSURE
    return UNSURE if container.parameters[0] == FREE else container.parameters[0]


def _unwrapped(static: Static) -> Static:
    return static.parameters[0] if static.name == _OPTIONAL else static
