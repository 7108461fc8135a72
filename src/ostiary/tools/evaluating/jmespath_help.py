"""Shows a JMESPath query's syntax tree, and describes the functions."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.resources import files

from msgspec.structs import asdict

from ostiary.documents.fields import suggest
from ostiary.documents.yaml_reader import parse_documents
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.functions.catalog import FUNCTIONS
from ostiary.lang.jmespath.functions.signature import ANY, Function
from ostiary.model.errors import InputError

_TYPE_NAMES = {
    str: "string",
    int: "number",
    list: "array",
    dict: "object",
    bool: "boolean",
    partial: "&expression",
}


def outline(node: tree.Node, role: str = "", depth: int = 0) -> Iterator[str]:
    """A line for each node, indented under its parent, with the part that it plays there."""
    start = "  " * depth + (f"{role}: " if role else "")
    if isinstance(node, tree.Field) and isinstance(node.key, tree.Literal):
        yield f"{start}Field {json.dumps(node.key.value, ensure_ascii=False)}"
        return
    if isinstance(node, tree.Literal):
        yield f"{start}Literal {json.dumps(node.value, ensure_ascii=False)}"
        return
    parts = asdict(node)
    name = "Pipe" if parts.get("piped") else type(node).__name__
    details = (f"{key}={value}" for key, value in parts.items() if type(value) in (str, int))
    yield " ".join((start + name, *details))
    for key, value in parts.items():
        if isinstance(value, tuple):
            for index, item in enumerate(value):
                yield from outline(item, f"{key}[{index}]", depth + 1)
        elif isinstance(value, tree.Node):
            yield from outline(value, key, depth + 1)


def describe_functions(names: Sequence[str]) -> Iterator[str]:
    """With no names, all of them."""
    notes = parse_documents((files(__package__) / "jmespath_functions.yaml").read_text())[0].body
    for name in names or sorted(FUNCTIONS):
        if name not in FUNCTIONS:
            hint = suggest(name, FUNCTIONS) or "; `ostiary jp function` lists them"
            raise InputError(f'there is no function "{name}"{hint}')
        gives, _, note = notes[name].partition(". ")
        yield f"Name: {name}\n  Signature: {name}({_parameters(FUNCTIONS[name])}) {gives}\n  Note:      {note}\n"


def _parameters(function: Function) -> str:
    listed = [
        "any" if kinds >= ANY else "|".join(name for kind, name in _TYPE_NAMES.items() if kind in kinds)
        for kinds in function.parameters
    ]
    return ", ".join([*listed, "..."] if function.variadic else listed)
