"""JMESPath and templates in CEL."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from ostiary.backends.cel.expressions.functions import apply_function, as_text
from ostiary.backends.cel.expressions.scope import PrintScope
from ostiary.backends.cel.expressions.splices import parse_spliced
from ostiary.backends.cel.expressions.values import (
    ANY,
    ITEM,
    NUMERIC,
    VARIES,
    Value,
    condition,
    constant,
    either,
    is_true,
    over,
    settled,
)
from ostiary.backends.cel.text import code
from ostiary.backends.cel.text.code import TRUE, Code, all_of, any_of, literal, negate, relate
from ostiary.backends.cel.unprintable import Unprintable, printing
from ostiary.ir.expressions import JmesPath
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.tree import Node

_SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}


class Printer(PrintScope, frozen=True):
    def read(self, written: JmesPath, current: Value | None = None) -> Value:
        with printing(written.origin):
            return self.value(written.tree, current)

    def plain(self, node: Node) -> Value:
        """A value to write somewhere, with null where it is not present."""
        value = settled(self.value(node))
        return value.or_else(None) if not value.is_constant else value

    def value(self, node: Node, current: Value | None = None) -> Value:
        here = current or constant(None)
        match node:
            case tree.Literal(written):
                return constant(written)
            case tree.Current():
                return here
            case tree.Name(name, or_old):
                return self.name(name + "?" * or_old)
            case tree.Field(key):
                return self.field(here, self.value(key))
            case tree.Chain(left, right, piped=True):
                return self.value(right, self.value(left, current).lenient()).lenient()
            case tree.Chain(left, right):
                return self._chain(self.value(left, current), right)
            case tree.Variable(expression):
                return self._variable(expression)
            case tree.Expand(inner):
                return self.value(inner)
            case tree.Text(parts):
                return self._text([as_text(self, self.value(part)) for part in parts])
            case tree.Forgiving(source):
                return replace(self, forgiving=True).value(source, current).lenient()
            case tree.Or(left, right):
                return _or(self.value(left, current).lenient(), self.value(right, current).lenient())
            case tree.And(left, right):
                return _and(settled(self.value(left, current).lenient()), settled(self.value(right, current)))
            case tree.Not(operand):
                return condition(negate(self.test(operand, current)))
            case tree.Compare(sign, left, right):
                sides = (self.value(side, current).lenient() for side in (left, right))
                return self._compare(_SIGNS[sign], *sides)
            case tree.Call(name, arguments):
                return self._call(name, [self.value(argument, current).lenient() for argument in arguments])
            case tree.Evaluate():
                return self._spliced(parse_spliced(node), current)
        return self._collection(node, current)

    def _spliced(self, node: Node, current: Value | None) -> Value:
        """Variables are filled in before a query runs, so a missing one is an error even with no item to test."""
        required: dict[str, Code] = {}
        value = replace(self, required=required).value(node, current)
        if not required:
            return value
        value = settled(value)

        def after_reading(body: Code) -> Code:
            for name, source in reversed(required.items()):
                body = code.list_of([source]).call("map", name, body).then("[0]")
            return body

        defined, nonnull = (
            TRUE if test is TRUE else after_reading(test) for test in (value.defined, value.nonnull)
        )
        return replace(
            value.sure(),
            code=after_reading(value.code),
            defined=defined,
            nonnull=nonnull,
            total=value.total and after_reading(value.total),
            constant=VARIES,
            keys_of=None,
        )

    def _variable(self, expression: Node) -> Value:
        value = replace(self, forgiving=False, filtering=False, required=None).value(expression)
        strict = self.strict(value, expression)
        if not self.filtering or self.required is None or strict is value:
            return strict
        source = strict.or_else(None).code
        word = re.sub(r"[^A-Za-z]", "", value.label)
        name = "given" + word[:1].upper() + word[1:]
        while self.required.setdefault(name, source).text != source.text:
            name += "2"
        return replace(strict, code=Code(name), keys_of=None)

    def test(self, node: Node, current: Value | None) -> Code:
        if isinstance(node, tree.And | tree.Or):
            join = all_of if isinstance(node, tree.And) else any_of
            return join(self.test(node.left, current), self.test(node.right, current))
        return is_true(self.value(node, current).lenient())

    def _chain(self, left: Value, right: Node) -> Value:
        if isinstance(right, tree.Field) or left.defined is TRUE:
            return self.value(right, left)
        inner = self.value(right, replace(left, defined=TRUE, optional=None, total=None))
        if inner.fallback or inner.is_constant:
            inner = replace(settled(inner), constant=VARIES)
        return replace(inner, defined=all_of(left.defined, inner.defined), optional=None, total=None)

    def _text(self, parts: list[Value]) -> Value:
        if all(part.is_constant for part in parts):
            return constant("".join(part.constant for part in parts))
        wild = any(
            part.patterned or (part.is_constant and re.search("[*?]", part.constant)) for part in parts
        )
        if len(parts) == 1:
            return parts[0]
        return Value(
            code.add(*(part.code for part in parts)),
            "string",
            patterned=wild,
            wildcard_free=all(part.wildcard_free for part in parts),
        )

    def _call(self, name: str, arguments: list[Value]) -> Value:
        present = all_of(*(argument.present for argument in arguments if not argument.fallback))
        self.found.risks += present is not TRUE and not self.forgiving
        result = apply_function(self, name, arguments)
        return replace(result, nonnull=all_of(present, result.nonnull)) if self.forgiving else result

    def _compare(self, sign: str, left: Value, right: Value) -> Value:
        def compare(first: Value, second: Value) -> Value:
            if second.is_constant:
                self.compared(first, second.constant)
            if sign not in ("==", "!="):
                numbers = all(side.kind in (ANY, *NUMERIC) for side in (first, second))
                return condition(relate(first.code, sign, second.code) if numbers else code.FALSE)
            if first.is_constant and second.is_constant:
                return condition(code.truth((first.code.text == second.code.text) == (sign == "==")))
            if "null" in (first.kind, second.kind):
                return condition(code.truth(sign == "!="))
            other = (
                second.code
                if ANY in (first.kind, second.kind) or first.kind == second.kind
                else code.call("dyn", second.code)
            )
            return condition(relate(first.code, sign, other))

        return over(
            left,
            lambda first: over(right, lambda second: compare(first, second), with_null=True),
            with_null=True,
        )

    def _collection(self, node: Node, current: Value | None) -> Value:
        match node:
            case tree.Index(position) if current:
                return self._index(settled(current), position)
            case tree.Values(source):
                return self._values(source, current)
            case tree.Flatten(source):
                return self._flatten(source, current)
            case tree.Project(source, each, test):
                return self._project(settled(self.value(source, current).lenient()), each, test)
            case tree.ListOf(items):
                values = [self._member(item, current) for item in items]
                if all(value.is_constant for value in values):
                    return constant([value.constant for value in values])
                types = {value.type for value in values}
                listed = code.list_of([value.code for value in values], False)
                nullable = any(self._given(item, current).present is not TRUE for item in items)
                listed = code.call("dyn", listed) if nullable else listed
                return Value(listed, "[]" + (types.pop() if len(types) == 1 else ANY), holds_null=nullable)
            case tree.MapOf(keys, items):
                names, values = (
                    [self.value(key).code for key in keys],
                    [self._member(item, current) for item in items],
                )
                made = code.map_of(names, [value.code for value in values], False)
                return Value(made, "{}any", members=self._members(keys, items, current))
        raise Unprintable("slices and &expressions are not converted")

    def _members(
        self, keys: Sequence[Node], items: Sequence[Node], current: Value | None
    ) -> dict[str, Value] | None:
        names = [key.value for key in keys if isinstance(key, tree.Literal)]
        values = (self._given(item, current) for item in items)
        return dict(zip(names, values, strict=True)) if len(names) == len(keys) else None

    def _given(self, node: Node, current: Value | None) -> Value:
        return settled(self.value(node, current).lenient())

    def _member(self, node: Node, current: Value | None) -> Value:
        value = self._given(node, current)
        return value if value.is_constant else value.or_else(None)

    def _values(self, source: Node, current: Value | None) -> Value:
        found = settled(self.value(source, current))
        return replace(apply_function(self, "values", [found.sure()]), nonnull=found.present)

    def _index(self, items: Value, position: int) -> Value:
        size = code.call("size", items.or_else([]).code if items.defined is TRUE else items.code)
        at = literal(position) if position >= 0 else Code(f"{size} - {-position}")
        base = items.or_else([]).code
        return self._noted(
            replace(
                items.item(""),
                code=items.code.then(f"[{at}]"),
                nonnull=relate(size, ">", literal(max(position, ~position))),
                optional=base.then(f"[?{at}]") if position >= 0 else None,
            )
        )

    def _flatten(self, source: Node, current: Value | None) -> Value:
        inner = source.source if isinstance(source, tree.Forgiving) else source
        holder, selection = (
            (inner.left, inner.right) if isinstance(inner, tree.Chain) else (tree.Current(), inner)
        )
        if isinstance(selection, tree.ListOf) and all(
            isinstance(item, tree.Field) for item in selection.items
        ):
            parent = settled(self.value(holder, current)).lenient()
            lists = [self.value(item, parent).lenient() for item in selection.items]
            total = code.add(*(each.or_else([]).code for each in lists))
            last = replace(lists[-1], type=lists[-1].type if lists[-1].kind == "list" else "[]any")
            return replace(
                last,
                code=total,
                nonnull=parent.present,
                optional=None,
                total=total,
                wildcard_free=all(each.wildcard_free for each in lists),
            )
        items = settled(self.value(source, current))
        projected = isinstance(inner, tree.Project | tree.ListOf)
        if items.kind not in ("list", ANY):
            return constant(None)
        if not (items.type.startswith("[][]") or (projected and items.type == "[]any")):
            return items
        return replace(
            items,
            code=items.code.call("flatten"),
            type=items.type[2:] if items.type.startswith("[][]") else items.type,
            optional=None,
            total=items.or_else([]).code.call("flatten"),
            item_path=items.item_path and (*items.item_path, ITEM),
        )

    def _project(self, items: Value, each: Node, test: Node | None) -> Value:
        if items.kind not in ("list", ANY):
            return constant(None)
        items = items if items.kind == "list" else replace(items, type="[]any")
        inner, name, item = replace(self, forgiving=False, filtering=True).each_of(items)
        result = settled(inner.value(each, item).lenient())
        kept = all_of(inner.test(test, item) if test else TRUE, result.present)

        def mapped(source: Code) -> Code:
            if result.code is item.code:
                return source if kept is TRUE else source.call("filter", name, kept)
            return source.call("map", name, *([] if kept is TRUE else [kept]), result.code)

        return Value(
            mapped(items.code),
            "[]" + result.type,
            items.defined,
            items.nonnull,
            total=mapped(items.or_else([]).code),
            item_path=result.path,
            label=items.label
            if result.code is item.code
            else result.label + "s" * (not result.label.endswith("s")),
            patterned=result.patterned,
            wildcard_free=result.wildcard_free,
        )


def _and(left: Value, right: Value) -> Value:
    """A key that is missing on the right counts as missing, if the left is true."""
    holds = is_true(left)
    both = either(holds, replace(right, defined=TRUE, optional=None, total=None), left)
    return replace(both, defined=any_of(negate(holds), right.defined))


def _or(left: Value, right: Value) -> Value:
    if left.fallback:
        return replace(left, fallback=_or(left.fallback, right))
    if left.is_constant or left.present is code.FALSE:
        return left if is_true(left) is TRUE else right
    return left if left.label == "operation" and left.present is TRUE else replace(left, fallback=right)
