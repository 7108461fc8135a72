"""Kyverno's functions on text."""

import ipaddress
import posixpath
import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar
from urllib.parse import urlsplit

from ostiary.lang.go_text import equal_fold, to_lower, to_upper
from ostiary.lang.jmespath.functions.signature import NUMBER, STRING, Function, misuse
from ostiary.lang.jmespath.values import CHARACTERS_PER_UNIT, scalar_text
from ostiary.lang.regex import compile_regex, expand, find_all, searcher
from ostiary.lang.scope import Context
from ostiary.lang.semver import in_range
from ostiary.model import wildcard
from ostiary.model.errors import EvalError
from ostiary.model.image_reference import ImageReference, normalize_image
from ostiary.model.values import Json

_T = TypeVar("_T")
_TEXT = STRING | NUMBER
_PRIVATE_NETWORKS = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
_INTERNAL_DOMAINS = (".localhost", ".local", ".internal", ".svc")


def _replace(context: Context, text: str, old: str, new: str, count: float = -1) -> str:
    context.charge((len(text) + text.count(old) * len(new)) // CHARACTERS_PER_UNIT)
    return text.replace(old, new, int(max(-1, min(count, len(text) + 1))))


def _split(context: Context, text: str, separator: str) -> list[str]:
    context.charge(text.count(separator))
    return text.split(separator) if separator else list(text)


def _compiled(name: str, build: Callable[[str], _T], pattern: str) -> _T:
    try:
        return build(pattern)
    except EvalError as error:
        raise misuse(name, error) from None


def _regex_match(pattern: str, text: Json) -> bool:
    return _compiled("regex_match", searcher, pattern)(text if text.__class__ is str else scalar_text(text))


def _regex_replace(name: str, context: Context, pattern: str, source: Json, replacement: Json) -> str:
    _compiled(name, compile_regex, pattern)
    text, template = scalar_text(source), scalar_text(replacement)
    groups = template.count("$") if name == "regex_replace_all" else 0
    pieces, done = [], 0
    for found in find_all(pattern, text):
        context.charge(8 + (len(template) + groups * (found.end() - found.start())) // CHARACTERS_PER_UNIT)
        pieces += [text[done : found.start()], expand(template, found) if groups else template]
        done = found.end()
    return "".join(pieces) + text[done:]


def _to_boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise misuse("to_boolean", f"lowercase argument must be 'true' or 'false' (provided: '{text}')")
    return text.lower() == "true"


def _canonical_path(path: str) -> str:
    return posixpath.normpath(re.sub("^/+", "/", path)) if path else ""


def _semver_compare(version: str, versions: str) -> bool:
    try:
        return in_range(version, versions)
    except ValueError as error:
        raise misuse("semver_compare", error) from None


def _random(context: Context, pattern: str) -> str:
    from ostiary.lang.random_text import text_matching

    if not pattern:
        raise misuse("random", "no pattern provided")
    return _compiled("random", partial(text_matching, context=context), pattern)


def pinned_or_tagged(image: ImageReference) -> str:
    return str(
        ImageReference(image.registry, image.repository, "" if image.digest else image.tag, image.digest)
    )


def _image_normalize(text: str) -> str:
    image = normalize_image(text)
    if image is None:
        raise misuse("image_normalize", f"bad image: {text}")
    return pinned_or_tagged(image)


def _is_external_url(url: str) -> bool:
    """Judge by the host as written, since evaluation resolves no names."""
    try:
        parts = urlsplit(url)
        host, _ = (parts.hostname or "").rstrip("."), parts.port  # Reading the port checks it.
    except ValueError as error:
        raise misuse("is_external_url", error) from None
    if not host:
        raise misuse("is_external_url", f"there is no host in {url!r}")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        if host.rpartition(".")[2][:1].isdigit():  # Some clients read 0x7f.1 as 127.0.0.1.
            raise misuse("is_external_url", f"{host!r} is neither an address nor a name") from None
        return "." in host and not host.endswith(_INTERNAL_DOMAINS)
    address = getattr(address, "ipv4_mapped", None) or address
    return not (address.is_loopback or any(address in ipaddress.ip_network(net) for net in _PRIVATE_NETWORKS))


FUNCTIONS = (
    Function("compare", lambda left, right: (left > right) - (left < right), (STRING, STRING)),
    Function("equal_fold", equal_fold, (STRING, STRING)),
    Function("replace", _replace, (STRING, STRING, STRING, NUMBER), contextual=True),
    Function("replace_all", _replace, (STRING, STRING, STRING), contextual=True),
    Function("to_upper", to_upper, (STRING,)),
    Function("to_lower", to_lower, (STRING,)),
    Function("trim", str.strip, (STRING, STRING)),
    Function("trim_prefix", str.removeprefix, (STRING, STRING)),
    Function("truncate", lambda text, length: text[: max(int(length), 0)], (STRING, NUMBER)),
    Function("split", _split, (STRING, STRING), contextual=True),
    Function("regex_match", _regex_match, (STRING, _TEXT)),
    *(
        Function(name, partial(_regex_replace, name), (STRING, _TEXT, _TEXT), contextual=True)
        for name in ("regex_replace_all", "regex_replace_all_literal")
    ),
    Function(
        "pattern_match", lambda pattern, text: wildcard.matches(pattern, scalar_text(text)), (STRING, _TEXT)
    ),
    Function("to_boolean", _to_boolean, (STRING,)),
    Function("path_canonicalize", _canonical_path, (STRING,)),
    Function("semver_compare", _semver_compare, (STRING, STRING)),
    Function("random", _random, (STRING,), contextual=True),
    Function("image_normalize", _image_normalize, (STRING,)),
    Function("is_external_url", _is_external_url, (STRING,)),
)
