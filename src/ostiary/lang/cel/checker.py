"""Turns a syntax tree into terms, resolving each name and function."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from ostiary.documents.fields import suggest
from ostiary.lang.cel import terms, tree
from ostiary.lang.cel.access import unescape
from ostiary.lang.cel.aggregates import list_term, map_term
from ostiary.lang.cel.builder import Builder, constant
from ostiary.lang.cel.declarations import Overload
from ostiary.lang.cel.environment import Environment
from ostiary.lang.cel.macros import MACROS, Macros
from ostiary.lang.cel.reductions import OBJECT_FORM, Misplaced
from ostiary.lang.cel.terms import Term
from ostiary.lang.cel.tree import Node
from ostiary.lang.cel.values import Optional
from ostiary.model.values import Json

MAX_DEPTH = 150


class Checker:
    """Checks one expression. Problems are raised as Misplaced. `constants` has the values of some names."""

    def __init__(self, environment: Environment, constants: Mapping[str, Json]) -> None:
        self._constants = constants
        self._names = environment.names
        self._build = Builder(environment)
        self._macros = Macros(self._build, self.term)
        self._depth = 0

    def term(self, node: Node) -> Term:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Misplaced(
                f"the expression nests more than {MAX_DEPTH} deep; split it into variables", node.start
            )
        term: Term
        match node:
            case tree.Select():
                term = self._select(node, "optional" if node.optional else "get")
            case tree.Name():
                term = self._named(node) or self._undeclared(node, node.name)
            case tree.Literal():
                term = constant(node, node.value)
            case tree.Operation():
                term = self._operation(node)
            case tree.Call():
                term = self._call(node)
            case tree.Index():
                term = self._index(node)
            case tree.ListLiteral():
                term = list_term(self._build, node, [self.term(entry.value) for entry in node.entries])
            case tree.MapLiteral():
                term = map_term(self._build, node, [self.term(part) for part in tree.children(node)])
            case _:
                assert isinstance(node, tree.ObjectLiteral)
                term = self._object(node)
        self._depth -= 1
        return term

    def _named(self, node: Node) -> Term | None:
        """Resolve a name, dotted or not, if it is declared as a whole."""
        root = node
        for _ in range(MAX_DEPTH):
            if not isinstance(root, tree.Select):
                break
            root = root.operand
        if not isinstance(root, tree.Name):
            return None
        if not root.rooted and (local := self._macros.local(root)) is not None:
            return local if root is node else None
        name = tree.dotted_name(node)
        if name is not None and name in self._names:
            return self._variable(node, name)
        if root.name in self._names or root.name == "variables" or name not in self._build.library.constants:
            return None
        return constant(node, self._build.library.constants[name])

    def _variable(self, node: Node, name: str) -> Term:
        if name in self._constants:
            return terms.KnownValue(node, None, (), self._constants[name])
        return terms.Variable(node, None, (), name, path=name)

    def _member(self, node: Node, operand: Node, field: str, mode: str) -> Term | None:
        """Resolve `variables.?x`, `variables['x']` and `has(variables.x)`, whose operand is no value."""
        if not isinstance(operand, tree.Name) or operand.name in self._names or self._macros.local(operand):
            return None
        name = f"{operand.name}.{field}"
        if name not in self._names:
            is_group = operand.name == "variables" or any(
                n.startswith(f"{operand.name}.") for n in self._names
            )
            return self._undeclared(node, name) if is_group else None
        if mode == "has":
            return constant(node, True)
        variable = self._variable(node, name)
        return variable if mode == "get" else self._macros.present(node, variable)

    def _select(self, node: tree.Select, mode: Literal["get", "optional", "has"]) -> Term:
        return (
            (self._named(node) if mode == "get" else None)
            or self._member(node, node.operand, node.field, mode)
            or self._build.field(node, self.term(node.operand), node.field, mode)
        )

    def _index(self, node: tree.Index) -> Term:
        mode: Literal["optional", "get"] = "optional" if node.optional else "get"
        if isinstance(node.key, tree.Literal) and (
            member := self._member(node, node.operand, node.key.value, mode)
        ):
            return member
        return self._build.access(node, self.term(node.operand), self.term(node.key), mode)

    def _operation(self, node: tree.Operation) -> Term:
        build = self._build
        parts = list(map(self.term, node.operands))
        if node.operator in ("&&", "||"):
            tests = tuple(build.expect(part, bool) for part in parts)
            return build.fold(terms.Logic(node, bool, tests, node.operator == "||"))
        if node.operator == "?:":
            kind = parts[1].kind if parts[1].kind is parts[2].kind else None
            return build.fold(
                terms.Conditional(node, kind, (build.expect(parts[0], bool), parts[1], parts[2]))
            )
        return build.operator(node, node.operator, parts)

    def _call(self, node: tree.Call) -> Term:
        build, target, name = self._build, node.target, node.name
        if target is None and name == "has":
            return self._has(node)
        if target is not None and (expanded := self._macros.expand(node, target)) is not None:
            return expanded
        if target is not None and name in ("or", "orValue") and len(node.arguments) == 1:
            parts = (build.expect(self.term(target), Optional), self.term(node.arguments[0]))
            kind = Optional if name == "or" and parts[0].kind is parts[1].kind is Optional else None
            return build.fold(terms.OrElse(node, kind, parts, name == "orValue"))
        library = build.library
        prefix = "" if target is None else tree.dotted_name(target)
        qualified = f"{prefix}.{name}" if prefix else name
        overloads = None if prefix is None else library.functions.get(qualified)
        if overloads is not None and target is not None and name in library.methods and self._named(target):
            overloads = None  # a variable that is called like a library, as in `ip.isCanonical()`
        if overloads is not None:
            return self._apply(node, qualified, overloads, node.arguments)
        if target is not None and name in library.methods and not self._is_library(target, prefix):
            return self._apply(node, name, library.methods[name], (target, *node.arguments))
        return self._unknown_function(node, qualified if self._is_library(target, prefix) else name)

    def _is_library(self, target: Node | None, prefix: str | None) -> bool:
        if not isinstance(target, tree.Name) or self._named(target):
            return False
        return any(name.startswith(f"{prefix}.") for name in self._build.library.functions)

    def _apply(self, node: tree.Call, name: str, overloads: list[Overload], operands: Sequence[Node]) -> Term:
        if not any(each.takes(len(operands)) for each in overloads):
            receiver = len(operands) - len(node.arguments)
            counts = [n - receiver for n in range(receiver, 10) if any(each.takes(n) for each in overloads)]
            wanted = f"at least {counts[0]}" if overloads[0].variadic else " or ".join(map(str, counts))
            plural = "" if wanted in ("1", "at least 1") else "s"
            return self._build.refuse(
                node, f"{name} takes {wanted} argument{plural}, not {len(node.arguments)}"
            )
        return self._build.call(node, name, overloads, list(map(self.term, operands)))

    def _has(self, node: tree.Call) -> Term:
        if (
            len(node.arguments) != 1
            or not isinstance(field := node.arguments[0], tree.Select)
            or field.optional
        ):
            raise Misplaced("has takes one field, as in has(a.b); test a key with 'key' in a", node.mark)
        term = self._select(field, "has")
        term.node = node
        return term

    def _object(self, node: tree.ObjectLiteral) -> Term:
        objects = self._build.library.objects
        root, _, nested = node.type_name.partition(".")
        fields = objects.get(root)
        if root not in objects or (nested and fields is not None):
            hint = f"; {OBJECT_FORM}" if objects else "; only a mutation can build objects, so use a map here"
            return self._build.refuse(node, f"undeclared reference to type '{node.type_name}'{hint}")
        parts: list[Term] = []
        for entry in node.entries:
            assert isinstance(entry.key, tree.Literal)
            name = unescape(entry.key.value)
            if fields is not None and name not in fields:
                return self._build.refuse(
                    entry.key, f"{root} has no field '{name}'{_suggestion(name, fields)}"
                )
            parts += constant(entry.key, name), self.term(entry.value)
        return map_term(self._build, node, parts)

    def _undeclared(self, node: Node, name: str) -> Term:
        known = [*self._macros.visible, *self._names, *self._build.library.constants]
        hint = (
            f'; did you mean "variables.{name}"?'
            if f"variables.{name}" in known
            else _suggestion(name, known)
        )
        if not hint and name.startswith("variables."):
            hint = "; a variable can use only those defined before it"
        return self._build.refuse(node, f"undeclared reference to '{name}'{hint}", node.start)

    def _unknown_function(self, node: tree.Call, name: str) -> Term:
        library = self._build.library
        methods = [*library.methods, *MACROS, "or", "orValue"]
        if node.target is None and name in methods:
            hint = f"; it is a method: write x.{name}(...)"
        elif name in library.functions or name == "has":
            hint = f"; it is not a method: write {name}(x)"
        elif name == "length":
            hint = '; did you mean "size"?'
        else:
            is_method = node.target is not None and "." not in name
            if is_method and node.target is not None:
                self.term(node.target)  # a misspelt library is the likelier fault
            hint = _suggestion(name, methods if is_method else [*library.functions, "has"])
        return self._build.refuse(node, f"undeclared reference to function '{name}'{hint}")


def _suggestion(name: str, known: Iterable[str]) -> str:
    """Compare last parts only, or every variable would be close to every other."""
    group = name[: name.rfind(".") + 1]
    last_parts = sorted(each.removeprefix(group) for each in known if each.startswith(group))
    return suggest(name.removeprefix(group), last_parts).replace(' "', f' "{group}')
