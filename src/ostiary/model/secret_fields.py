"""Knows the fields and the texts that tend to hold a secret outside a Secret."""

import re

from ostiary.model.places import FieldPath

SECRET_WORD = "token|passw(?:or)?d|secret|(?:api|access|private|secret)[-_]?key"
COMMANDS = ("command", "args")
# Custom resources have many names for an environment.
holds_named_values = re.compile(
    r"(?i)(?:extra|additional)?_?env(?:s|ironment)?(?:_?var(?:iable)?s)?|httpHeaders"
).fullmatch
CREDENTIAL = re.compile(
    r"(?<![\w-])eyJ[\w-]++\.[\w-]++\.[\w-]*+"  # a JSON Web Token
    r"|-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?:[^-]++|-(?!----))*+"
    r"|(?<=://)[^/\s:@]*+:[^/\s@]++(?=@)"
)

_FREE_FORM = frozenset((*COMMANDS, "data", "stringData", "binaryData", "value", "values"))
_names_a_secret = re.compile(rf"(?i){SECRET_WORD}|authorization|credential|bearer").search
_is_one_word = re.compile(r"[\w.:/@+*%-]*").fullmatch


def may_be_secret(path: FieldPath, value: str | float) -> bool:
    """For a value that nobody asked to see. A sentence, a URL or a document could hold anything."""
    names_an_item = path[-1] == "name" and isinstance(path[-2], int) if len(path) > 1 else False
    for key in path:
        if type(key) is str and (
            key in _FREE_FORM or _names_a_secret(key) or (not names_an_item and holds_named_values(key))
        ):
            return True
    return isinstance(value, str) and (
        not _is_one_word(value) or "://" in value or bool(CREDENTIAL.search(value))
    )
