"""Follows values through a CEL expression."""

from collections import ChainMap
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ostiary.analysis.types.cel_results import check_default, result_of
from ostiary.analysis.types.comparisons import Side, check_equality
from ostiary.analysis.types.guards import (
    ITEM,
    Evaluated,
    FieldPath,
    NeededField,
    all_true,
    derived,
    needs_of,
    negated,
    with_parents,
)
from ostiary.analysis.types.survey import Site, Survey
from ostiary.analysis.types.variants import (
    BOOLEAN,
    HOLE,
    INTEGER,
    STRING,
    UNKNOWN,
    BuiltList,
    BuiltMap,
    Maybe,
    Stated,
    Types,
    classes_of,
    describe,
    items_of,
    list_of,
    text_of,
    union,
    unwrapped,
    values_of,
    written,
)
from ostiary.analysis.types.writes import check_operation, check_written
from ostiary.ir.expressions import Cel
from ostiary.lang.cel import tree
from ostiary.lang.cel.access import unescape
from ostiary.lang.cel.declarations import combined
from ostiary.lang.cel.environment import LANGUAGE, OPERATORS
from ostiary.lang.cel.macros import MACROS

_QUANTIFIERS = ("all", "exists", "exists_one", "existsOne")
_SHOWN = 100


class CelTyper:
    """`names` has what the scope holds, such as `object` and `variables.x`. Patches are for `object`."""

    def __init__(self, survey: Survey, expression: Cel, names: Mapping[str, Evaluated]) -> None:
        self._survey, self._expression, self._scope = survey, expression, names
        self._locals: ChainMap[str, Evaluated] = ChainMap()
        self._library = combined(LANGUAGE + expression.environment.libraries)

    def value(self, node: tree.Node, site: Site) -> Evaluated:
        found = self._value(node, site)
        self._survey.steps.take(1 + (len(found.needs) + len(found.if_true) + len(found.if_false)) // 8)
        return found

    def test(self, node: tree.Node, site: Site) -> Evaluated:
        found = self.value(node, site)
        if (classes := classes_of(found.types)) and bool not in classes:
            self._survey.mismatch(
                site, f"`{self._text(node)}` must be true or false, but is {describe(found.types)}"
            )
        return found

    def _value(self, node: tree.Node, site: Site) -> Evaluated:
        match node:
            case tree.Literal():
                return Evaluated(written(node.value))
            case tree.Name():
                local = None if node.rooted else self._locals.get(node.name)
                return local or self._scope.get(node.name) or Evaluated(UNKNOWN, (node.name,))
            case tree.Select():
                return self._select(node, node.operand, unescape(node.field), site, node.optional)
            case tree.Index(key=tree.Literal(value=str(key))):
                return self._select(node, node.operand, key, site, node.optional)
            case tree.Index():
                holder, index = self.value(node.operand, site), self.value(node.key, site)
                self._check_key(node.key, index.types, unwrapped(holder.types), site.lenient)
                types = (
                    union((items_of(unwrapped(holder.types)), values_of(unwrapped(holder.types)))) or UNKNOWN
                )
                is_maybe = node.optional or any(isinstance(each, Maybe) for each in holder.types)
                return derived((Maybe(types),) if is_maybe else types, (holder, index), ITEM)
            case tree.Operation():
                return self._operation(node, site)
            case tree.Call():
                return self._call(node, site)
        return self._aggregate(node, site)

    def _text(self, node: tree.Node) -> str:
        text = " ".join(self._expression.source[node.start : min(node.end, node.start + 4 * _SHOWN)].split())
        return text if len(text) <= _SHOWN else text[:_SHOWN] + "..."

    def _select(self, node: tree.Node, operand: tree.Node, key: str, site: Site, optional: bool) -> Evaluated:
        is_group = isinstance(operand, tree.Name) and operand.name not in self._locals
        if is_group and (variable := self._scope.get(f"{tree.dotted_name(operand)}.{key}")):
            return replace(variable, types=(Maybe(variable.types),)) if optional else variable
        holder = self.value(operand, site)
        optional = optional or any(isinstance(each, Maybe) for each in holder.types)
        read = self._survey.field(unwrapped(holder.types), key, site.probing if optional else site)
        path = _below(holder.path, key)
        if optional:
            tested = holder.tested | with_parents(path)
            return Evaluated((Maybe(read.types),), path, holder.needs, tested, tested)
        needs = holder.needs
        if path and (read.optional or read.partial):
            where = "where it is not set" if read.optional else "for those of the matched kinds that lack it"
            test = (
                f"has({self._text(node)})"
                if isinstance(node, tree.Select)
                else f"'{key[:_SHOWN]}' in {self._text(operand)}"
            )
            need = NeededField(
                f"`{self._text(node)}` is an error {where}",
                f"test {test} first, or read it with ? and orValue()",
                site.origin,
                not read.optional,
            )
            needs = {path: need} | needs
        return Evaluated(read.types, path, needs, holder.tested, holder.tested)

    def _check_key(self, node: tree.Node, key: Types, holder: Types, site: Site) -> None:
        """The keys of whatever was read from JSON are strings."""
        classes = classes_of(key)
        is_json = all(
            isinstance(each, str) or (isinstance(each, BuiltMap) and not each.open) for each in holder
        )
        if is_json and classes_of(holder) == {dict} and classes and str not in classes:
            self._survey.mismatch(
                site,
                f"the key `{self._text(node)}` is {describe(key)}, and keys are strings",
                "put it in quotes",
            )

    def _presence(self, holder: Evaluated, key: str, site: Site) -> Evaluated:
        self._survey.field(unwrapped(holder.types), key, site.probing)
        return Evaluated(BOOLEAN, (), holder.needs, with_parents(_below(holder.path, key)) | holder.tested)

    def _operation(self, node: tree.Operation, site: Site) -> Evaluated:
        sign, branch = node.operator, site._replace(conditional=True)
        if sign == "&&":
            return all_true([self.test(each, branch) for each in node.operands])
        if sign == "||":
            return negated(all_true([negated(self.test(each, branch)) for each in node.operands]))
        if sign == "!":
            return negated(self.test(node.operands[0], site))
        if sign == "?:":
            test = self.test(node.operands[0], site)
            then, otherwise = (self.value(each, branch) for each in node.operands[1:])
            parts = (test, then.given(test.if_true), otherwise.given(test.if_false))
            return derived(
                union((then.types, otherwise.types)),
                parts,
                then.path or otherwise.path or self._own_path(node),
            )
        values = [self.value(each, site) for each in node.operands]
        sides = [self._side(*each) for each in zip(node.operands, values, strict=True)]
        if sign in ("==", "!="):
            check_equality(self._survey, sides[0], sides[1], site)
            return derived(BOOLEAN, values)
        if sign == "in" and classes_of(values[1].types) == {list}:
            check_equality(self._survey, sides[0], Side(items_of(values[1].types)), site.lenient)
        elif (
            sign == "in"
            and dict in classes_of(values[1].types)
            and HOLE not in (key := text_of(values[0].types))
        ):
            return self._presence(values[1], key, site)
        elif sign == "in":
            self._check_key(node.operands[0], values[0].types, values[1].types, site.lenient)
        overloads = combined(OPERATORS).functions[sign]
        return derived(
            result_of(self._survey, sign, overloads, [each.types for each in values], self._text(node), site),
            values,
        )

    def _own_path(self, node: tree.Node) -> FieldPath:
        return (f"{self._expression.origin.path}:{node.start}",)

    def _side(self, node: tree.Node, value: Evaluated) -> Side:
        return Side(value.types, "" if isinstance(node, tree.Literal) else self._text(node))

    def _call(self, node: tree.Call, site: Site) -> Evaluated:
        target, name, arguments = node.target, node.name, node.arguments
        if target is None and name == "has" and isinstance(field := arguments[0], tree.Select):
            return self._presence(self.value(field.operand, site), unescape(field.field), site)
        prefix = "" if target is None else tree.dotted_name(target)
        if prefix == "cel" and name == "bind":
            return self._within(arguments[:1], [self.value(arguments[1], site)], arguments[2:], site)[0]
        if target is not None and len(arguments) in MACROS.get(name, ()):
            return self._macro(node, self.value(target, site), site)
        qualified = f"{prefix}.{name}" if prefix else name
        is_variable = prefix in self._locals and name in self._library.methods
        overloads = None if prefix is None or is_variable else self._library.functions.get(qualified)
        operands = arguments if overloads or target is None else (target, *arguments)
        values = [self.value(each, site) for each in operands]
        if target is not None and name in ("or", "orValue"):
            own, default = unwrapped(values[0].types), values[1].types
            if name == "orValue":
                check_default(self._survey, own, default, self._text(node), site)
            types = union((own, default)) if name == "orValue" else (Maybe(union((own, unwrapped(default)))),)
            return derived(types, values, values[0].path)
        name, overloads = (qualified, overloads) if overloads else (name, self._library.methods.get(name))
        if not overloads:
            return derived(UNKNOWN, values)
        types = result_of(
            self._survey, name, overloads, [each.types for each in values], self._text(node), site
        )
        return derived(types, values, values[0].path if name in ("dyn", "value") else ())

    def _within(
        self,
        names: Sequence[tree.Node],
        values: Sequence[Evaluated],
        parts: Sequence[tree.Node],
        site: Site,
        tests: int = 0,
    ) -> list[Evaluated]:
        """Evaluate with these names bound. The first `tests` of the parts must give true or false."""
        bound = {
            each.name: value for each, value in zip(names, values, strict=True) if isinstance(each, tree.Name)
        }
        self._locals = self._locals.new_child(bound)
        found = [
            self.test(part, site) if at < tests else self.value(part, site) for at, part in enumerate(parts)
        ]
        self._locals = self._locals.parents
        return found

    def _macro(self, node: tree.Call, source: Evaluated, site: Site) -> Evaluated:
        name, count = node.name, MACROS[node.name][len(node.arguments)]
        names, parts = node.arguments[:count], node.arguments[count:]
        if name in ("optMap", "optFlatMap"):
            (body,) = self._within(names, [Evaluated(unwrapped(source.types), source.path)], parts, site)
            return derived((Maybe(unwrapped(body.types)),), (source, body))
        classes = classes_of(source.types)
        if classes and not classes & {list, dict}:
            problem = f"`{self._text(node.target or node)}` is {describe(source.types)}, so {name} cannot go through it"
            self._survey.mismatch(site, problem)
        keys = (
            STRING
            if any(isinstance(each, str) and classes_of((each,)) == {dict} for each in source.types)
            else ()
        )
        if any(isinstance(each, BuiltMap) and (each.fields or each.open) for each in source.types):
            keys = UNKNOWN
        items = items_of(source.types)
        variables = [union((items, keys))]
        if count == 2:
            variables = [
                union((INTEGER if list in classes else (), keys)),
                union((items, values_of(source.types))),
            ]
        tests = len(parts) if name in (*_QUANTIFIERS, "filter") else len(parts) - 1
        *filters, body = self._within(
            names, [Evaluated(each or UNKNOWN, ITEM) for each in variables], parts, site, tests
        )
        # What a filter, or the list's own making, has tested for is there in each item.
        body = body.given(source.tested.union(*(each.if_true for each in filters)))
        if name in _QUANTIFIERS:
            tested = source.tested
            return Evaluated(
                BOOLEAN, (), needs_of((source, body)), body.if_true | tested, body.if_false | tested
            )
        types = list_of(variables[0] if name in ("filter", "sortBy") else body.types)
        return derived(("{}any",) if name.startswith("transformMap") else types, (source, *filters, body))

    def _aggregate(self, node: tree.Node, site: Site) -> Evaluated:
        assert isinstance(node, tree.ListLiteral | tree.MapLiteral | tree.ObjectLiteral)
        values = [self.value(entry.value, site) for entry in node.entries]
        types = [
            unwrapped(value.types) if entry.optional else value.types
            for entry, value in zip(node.entries, values, strict=True)
        ]
        if isinstance(node, tree.ListLiteral):
            return derived((BuiltList(tuple(types)),), values)
        keys = [self.value(entry.key, site) for entry in node.entries if entry.key is not None]
        names = [text_of(key.types) for key in keys]
        odd = next(
            (key.types for key in keys if classes_of(key.types) and str not in classes_of(key.types)), ()
        )
        if isinstance(node, tree.ObjectLiteral):
            names = list(map(unescape, names))
        fields = {name: each for name, each in zip(names, types, strict=True) if HOLE not in name}
        built = BuiltMap(fields, open=len(fields) < len(names), odd_key=odd)
        found = derived((built,), (*keys, *values))
        if isinstance(node, tree.ObjectLiteral) and node.type_name == "Object":
            check_written(self._survey, found.types, self._patched, "Object", site)
        elif isinstance(node, tree.ObjectLiteral) and node.type_name == "JSONPatch":
            return replace(found, needs=self._patch_needs(built, site) | found.needs)
        return found

    @property
    def _patched(self) -> Types:
        return self._scope["object"].types

    def _patch_needs(self, operation: BuiltMap, site: Site) -> dict[FieldPath, NeededField]:
        pointer = text_of(operation.fields.get("path", UNKNOWN))
        needs: dict[FieldPath, NeededField] = {}
        path: FieldPath = ("object",)
        for key, optional in check_operation(
            self._survey, operation, self._patched, site, makes_parents=False
        ):
            path = ITEM if key is None else (*path, key)
            if optional:
                problem = (
                    f'the patch at {pointer.replace(HOLE, "*")[:_SHOWN]} is an error where "{key}" is not set'
                )
                needs[path] = NeededField(
                    problem, "test for it with has(), and add it where it is missing", site.origin
                )
        if operation.fields.get("op") != (Stated("remove", str),):
            self._survey.excused.add(("written", pointer.rpartition("/")[2]))
        return needs


def _below(path: FieldPath, key: str) -> FieldPath:
    if path == ("request",) and key in ("object", "oldObject"):
        return (key,)
    return (*path, key) if path else ()
