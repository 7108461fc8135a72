"""Knows the fields and the texts that tend to hold a secret outside a Secret."""

import re

from ostiary.model.places import FieldPath, names_an_item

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
_names_a_secret = re.compile(
    rf"(?i){SECRET_WORD}|authorization|credential|bearer|passphrase|(?:^|[-_./])(?:pass|pwd|dsn)$|[-_]key$"
).search
_has_a_login = re.compile(
    r"[^:]*+:[^@]*+@(?!sha\d+:)"
).match  # as in user:password@host, and not an image's digest
_is_one_word = re.compile(r"[\w.:/@+*%-]*").fullmatch


def may_hold_a_secret(path: FieldPath) -> bool:
    keys = [key for key in path if isinstance(key, str)]
    if any(key in _FREE_FORM or _names_a_secret(key) for key in keys):
        return True
    return any(map(holds_named_values, keys)) and not names_an_item(path)


def may_be_a_secret(text: str) -> bool:
    """For a text that nobody asked to see. A sentence, a URL or a document could hold anything."""
    return not _is_one_word(text) or "://" in text or bool(CREDENTIAL.search(text) or _has_a_login(text))
