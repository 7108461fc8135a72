"""Takes apart text that holds variables: an expression, a path or a key."""

import re
from collections.abc import Sequence

from ostiary.backends.cel.unprintable import Unprintable
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.parser import parse, rooted
from ostiary.lang.jmespath.templates import FIRST_MARK, MARK
from ostiary.lang.jmespath.tree import Node
from ostiary.model.errors import SourceError

# Each variable is written as a word that stands out. In a string or a key, it can then be found again.
_WORD = re.compile(r"(SPLICED_[0-9]+_)")


def with_marks(template: Node, variables: list[Node]) -> str:
    """The template's text, with one character for each variable. Those are added to `variables`."""
    text = ""
    for part in template.parts if isinstance(template, tree.Text) else (template,):
        if isinstance(part, tree.Literal):
            text += part.value
        else:
            text += chr(FIRST_MARK + len(variables))
            variables.append(part)
    return text


def from_marks(text: str, variables: Sequence[Node]) -> Node:
    """The template for any piece of a text with marks."""
    if not MARK.search(text):
        return tree.Literal(text)
    pieces = filter(None, MARK.split(text))
    return tree.Text(
        tuple(
            variables[ord(each) - FIRST_MARK] if MARK.match(each) else tree.Literal(each) for each in pieces
        )
    )


def parse_spliced(node: tree.Evaluate) -> Node:
    """Give an expression a fixed form, where each of its variables is a whole literal or one key."""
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
