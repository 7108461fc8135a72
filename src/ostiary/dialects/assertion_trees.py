"""Reads assertion trees, which `validate.assert`, kyverno-json's policies and a test's `checks` share."""

import re
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from ostiary.documents.fields import Field
from ostiary.ir.assertions import AssertionTree, Branch, Branches, InOrder, TreeExpression
from ostiary.ir.expressions import Cel, Constant, JmesPath
from ostiary.lang.jmespath.community import parse_community, scope_name

LANGUAGES = ("jp", "cel")

_KEY = re.compile(r"(?P<each>~(?P<index>\w*)\.)?(?P<step>.*?)(?:\s*->\s*(?P<name>\w+))?", re.DOTALL)
_EXPRESSION = re.compile(r"\((?:(?P<language>jp|cel)[;:])?(?P<source>.+)\)", re.DOTALL)
_ESCAPED = re.compile(r"\\(.+)\\")
_RESOLVE = re.compile(r"""\bbindings\s*\.\s*resolve\(\s*(['"])(\w+)\1\s*\)""")


class TreeReader(Struct, frozen=True):
    """`bound` has the scope's name for each `$name`. `language` is that of an expression which names none."""

    bound: Mapping[str, str] = {}
    language: str = "jp"

    def binding(self, *names: str | None) -> "TreeReader":
        return replace(self, bound={**self.bound, **{name: scope_name(name) for name in names if name}})

    def tree(self, field: Field) -> AssertionTree:
        if isinstance(field.value, dict):
            return Branches(tuple(self._branch(key, field[key]) for key in field.value))
        if isinstance(field.value, list):
            return InOrder(tuple(map(self.tree, field)))
        return self.value(field)

    def value(self, field: Field) -> Constant | TreeExpression:
        """Text in parentheses is an expression, and anything else stands for itself."""
        if not isinstance(field.value, str):
            return Constant(field.value)
        parts = _KEY.fullmatch(field.value.strip())
        assert parts
        if (parts["each"] or parts["name"]) and _EXPRESSION.fullmatch(parts["step"]):
            raise field.error("`~` and `->` belong in a key, not in a value; move them there")
        return self._expression(field.value.strip(), field) or Constant(_unescaped(field.value))

    def query(self, source: str, field: Field) -> JmesPath:
        with field.compiling():
            return JmesPath(parse_community(source, self.bound), field.origin)

    def _branch(self, key: str, field: Field) -> Branch:
        parts = _KEY.fullmatch(key)
        assert parts
        index, name = parts["index"], parts["name"]
        return Branch(
            key,
            self._expression(parts["step"].strip(), field) or _unescaped(parts["step"]),
            self.binding(index, name).tree(field),
            for_each=bool(parts["each"]),
            index_name=scope_name(index) if index else "",
            value_name=scope_name(name) if name else "",
        )

    def _expression(self, text: str, field: Field) -> TreeExpression | None:
        found = _EXPRESSION.fullmatch(text)
        if found is None:
            return None
        in_cel = (found["language"] or self.language) == "cel"
        return (self._cel if in_cel else self.query)(found["source"].strip(), field)

    def _cel(self, source: str, field: Field) -> Cel:
        """`bindings.resolve('name')` becomes a name, so that a binding is computed only when it is read."""
        from ostiary.dialects.admission.expressions import read_expression
        from ostiary.lang.cel.environment import Environment

        named = _RESOLVE.sub(lambda found: self.bound.get(found[2], scope_name(found[2])), source)
        return read_expression(field.holding(named), Environment(frozenset({"object", *self.bound.values()})))


def _unescaped(text: str) -> str:
    found = _ESCAPED.fullmatch(text)
    return found[1] if found else text
