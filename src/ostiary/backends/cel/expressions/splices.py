"""Gives a fixed form to an expression whose text holds variables, where each is a whole literal or one key."""

import re

from ostiary.backends.cel.text.code import Unprintable
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.parser import parse, rooted
from ostiary.lang.jmespath.tree import Node
from ostiary.model.errors import SourceError

# Each variable is written as a word that stands out. In a string or a key, it can then be found again.
_WORD = re.compile(r"(SPLICED_[0-9]+_)")


def parse_spliced(node: tree.Evaluate) -> Node:
    parts = node.text.parts if isinstance(node.text, tree.Text) else (node.text,)
    variables = {
        f"SPLICED_{at}_": part for at, part in enumerate(parts) if not isinstance(part, tree.Literal)
    }
    source = "".join(
        part.value if isinstance(part, tree.Literal) else f"SPLICED_{at}_" for at, part in enumerate(parts)
    )
    source = re.sub(f"`{_WORD.pattern}`", r"'=\1'", source)

    def read_text(text: str) -> Node:
        if text.startswith("=") and text[1:] in variables:
            return variables[text[1:]]
        pieces = tuple(variables.get(piece) or tree.Literal(piece) for piece in _WORD.split(text) if piece)
        return tree.Text(pieces) if _WORD.search(text) else tree.Literal(text)

    unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "", source)
    try:
        if re.search(rf"(?<!\.){_WORD.pattern}", unquoted):
            raise SourceError("")
        parsed = parse(source, read_text)
    except SourceError:
        raise Unprintable("a variable supplies part of an expression's syntax") from None
    return rooted(parsed, node.or_old) if node.rooted else parsed
