"""Collects generated functions and links them. This is the only place that executes generated code.

Policy text can reach the code only as a constant or a bound object: names come from a counter, and
nodes and attributes from allow-lists.
"""

import ast
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

_NODES = frozenset(
    getattr(ast, name)
    for name in """
    FunctionDef Lambda arguments arg Return Assign AugAssign For While If Raise Try ExceptHandler Expr Pass
    Break Continue BoolOp NamedExpr BinOp UnaryOp IfExp Dict Set List Tuple ListComp SetComp DictComp
    GeneratorExp comprehension Yield YieldFrom Compare Call Constant Attribute Subscript Slice Starred Name
    Load Store And Or Add Sub Mult FloorDiv RShift BitOr Not USub Eq NotEq Lt LtE Gt GtE Is IsNot In NotIn
    """.split()  # noqa: SIM905
)
_ATTRIBUTES = frozenset(
    "__class__ add append budget context endswith extend get items keys startswith values".split()  # noqa: SIM905
)
_LITERALS = (str, bytes, int, float, bool, type(None), type(...))
_GENERATED_NAME = re.compile(r"_[a-z]*[0-9]+").fullmatch


class Module:
    """The functions of one program, and the Python objects that they refer to."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._count = 0
        self._functions: list[ast.stmt] = []
        self._bound: dict[str, Any] = {}
        self._name_by_id: dict[int, str] = {}

    def fresh(self, prefix: str = "t") -> str:
        """Return a name that nothing else uses."""
        self._count += 1
        return f"_{prefix}{self._count}"

    def value(self, value: object) -> ast.expr:
        """Refer to any Python object: a literal, a helper function, a type, a folded constant."""
        if isinstance(value, _LITERALS) and type(value) in _LITERALS:
            return ast.Constant(value)
        name = self._name_by_id.get(id(value))
        if name is None:
            name = self._name_by_id[id(value)] = self.fresh("k")
            self._bound[name] = value
        return ast.Name(name, ast.Load())

    def call(self, function: Callable[..., Any], *arguments: ast.expr) -> ast.expr:
        return ast.Call(self.value(function), list(arguments), [])

    def define(self, name: str, parameters: Sequence[str], body: Sequence[ast.stmt]) -> None:
        """Add a function, which the module's other functions may call by its name."""
        self._functions.append(_function(name, parameters, body))

    def link(self, entry: str) -> Callable[..., Any]:
        """Check and compile the functions, and return the one named."""
        # Nested in a factory, the functions stay out of their own globals: with no cycle, a replaced
        # program is freed even after `gc.freeze()`.
        factory = _function(
            self.fresh("link"), (), [*self._functions, ast.Return(ast.Name(entry, ast.Load()))]
        )
        _check_and_locate(factory)
        namespace: dict[str, Any] = {"__builtins__": {}, **self._bound}
        with warnings.catch_warnings():  # CPython remarks on code that is sure to fail, as a policy's may be
            warnings.simplefilter("ignore", SyntaxWarning)
            code = compile(ast.Module([factory], []), f"<{self._label}>", "exec")
        exec(code, namespace)  # noqa: S102
        linked: Callable[..., Any] = namespace.pop(factory.name)()
        return linked


def _function(name: str, parameters: Sequence[str], body: Sequence[ast.stmt]) -> ast.FunctionDef:
    arguments = ast.arguments([], [ast.arg(parameter) for parameter in parameters], None, [], [], None, [])
    return ast.FunctionDef(name=name, args=arguments, body=list(body) or [ast.Pass()], decorator_list=[])


def _check_and_locate(root: ast.AST) -> None:
    pending: list[Any] = [root]
    while pending:
        node = pending.pop()
        kind = type(node)
        if kind not in _NODES:
            raise ValueError(f"generated code may not hold {kind.__name__}")
        if kind._attributes:
            node.lineno, node.col_offset = 1, 0
        if kind is ast.Name:
            if not _GENERATED_NAME(node.id):
                raise ValueError(f"generated code may not name {node.id!r}")
        elif kind is not ast.Constant:
            if kind is ast.Attribute and node.attr not in _ATTRIBUTES:
                raise ValueError(f"generated code may not use the attribute {node.attr!r}")
            for field in kind._fields:
                child = getattr(node, field, None)
                if type(child) is list:
                    pending += [item for item in child if item is not None]
                elif isinstance(child, ast.AST):
                    pending.append(child)
