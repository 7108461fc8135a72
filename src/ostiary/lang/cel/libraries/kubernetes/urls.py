"""URLs, read as Go's `net/url` reads them: absolute, or an absolute path."""

import re
from urllib.parse import quote, unquote_plus, unquote_to_bytes

from ostiary.lang.cel.declarations import Budget, Library
from ostiary.lang.cel.libraries.strings import pay_for
from ostiary.lang.cel.values import Opaque
from ostiary.model.errors import EvalError

LIBRARY = Library()

_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]*):")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_BAD_ESCAPE = re.compile(r"%(?![0-9a-fA-F]{2}).{0,2}")
_BAD_IN_HOST = re.compile(r"[ #/?@\\^`{|}]|%(?!25)[0-7].")
_USER = re.compile(r"[a-zA-Z0-9._:~!$&'()*+,;=%@-]*")
_ESCAPED_PATH = re.compile(r"[a-zA-Z0-9._~!$&'()*+,/:;=@\[\]%-]*")
_HOST_AND_PORT = re.compile(r"(\[.*\]|(?!\[).*(?=:)|(?!\[)[^:]*)(?::([0-9]*))?")


class Url(Opaque, frozen=True):
    cel_name = "kubernetes.URL"
    scheme: str
    user: str
    host: str
    path: str  # still escaped
    query: str
    fragment: str


def request_uri_problem(text: str) -> str:
    """Say why Go's ParseRequestURI would refuse the text, or give nothing."""
    try:
        _split(text, "")
    except ValueError as error:
        return f'parse "{text}": {error}'
    return ""


def _split(text: str, fragment: str) -> Url:
    if not text:
        raise ValueError("empty url")
    if _CONTROL.search(text):
        raise ValueError("net/url: invalid control character in URL")
    if text.startswith(":"):
        raise ValueError("missing protocol scheme")
    found = _SCHEME.match(text)
    scheme = found[1].lower() if found else ""
    path, _, query = text[found.end() if found else 0 :].partition("?")
    user = host = ""
    if not path.startswith("/") and text != "*":
        if not scheme:
            raise ValueError("invalid URI for request")
        path = ""  # opaque, as in mailto:a@b
    if scheme and path.startswith("//"):
        authority, slash, rest = path[2:].partition("/")
        (user, _, host), path = authority.rpartition("@"), slash + rest
        _check_authority(user, host)
    for part in (host, user, path, fragment):
        if bad := _BAD_ESCAPE.search(part):
            raise ValueError(f'invalid URL escape "{bad[0]}"')
    return Url(scheme, user, unquote_to_bytes(host).decode(errors="replace"), path, query, fragment)


def _check_authority(user: str, host: str) -> None:
    if host.startswith("[") and "]" not in host:
        raise ValueError("missing ']' in host")
    if not _HOST_AND_PORT.fullmatch(host):
        raise ValueError(f'invalid port "{host[host.rfind(":") :]}" after host')
    if bad := _BAD_IN_HOST.search(host):
        raise ValueError(f'invalid character "{bad[0]}" in host name')
    if not _USER.fullmatch(user):
        raise ValueError("net/url: invalid userinfo")


@LIBRARY.function("url")
def to_url(budget: Budget, text: str) -> Url:
    problem = request_uri_problem(pay_for(budget, text))
    if not problem:
        address, _, fragment = text.partition("#")
        try:
            if address.startswith("//") and not address.startswith("///"):
                url = _split(f"any:{address}", fragment)
                return Url("", url.user, url.host, url.path, url.query, fragment)
            return _split(address, fragment)
        except ValueError as error:
            problem = f'parse "{text}": {error}'
    raise EvalError(f"URL parse error during conversion from string: {problem}")


@LIBRARY.function("isURL")
def is_url(budget: Budget, text: str) -> bool:
    return not request_uri_problem(pay_for(budget, text))


@LIBRARY.method("getScheme")
def scheme_of(url: Url) -> str:
    return url.scheme


@LIBRARY.method("getHost")
def host_of(url: Url) -> str:
    return url.host


@LIBRARY.method("getHostname")
def hostname_of(url: Url) -> str:
    found = _HOST_AND_PORT.fullmatch(url.host)
    name = found[1] if found else url.host
    return name[1:-1] if name.startswith("[") else name


@LIBRARY.method("getPort")
def port_of(url: Url) -> str:
    found = _HOST_AND_PORT.fullmatch(url.host)
    return found[2] or "" if found else ""


@LIBRARY.method("getEscapedPath")
def escaped_path_of(budget: Budget, url: Url) -> str:
    if _ESCAPED_PATH.fullmatch(pay_for(budget, url.path)):
        return url.path
    return quote(unquote_to_bytes(url.path), safe="$&+,/:;=@")


@LIBRARY.method("getQuery")
def query_of(budget: Budget, url: Url) -> dict[str, list[str]]:
    budget.charge(url.query.count("&"))
    query: dict[str, list[str]] = {}
    for pair in pay_for(budget, url.query).split("&"):
        if pair and ";" not in pair and not _BAD_ESCAPE.search(pair):
            key, _, value = pair.partition("=")
            query.setdefault(unquote_plus(key), []).append(unquote_plus(value))
    return query
