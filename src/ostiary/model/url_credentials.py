"""Takes the user, the password and the query out of URLs that are shown to someone."""

import re
from functools import partial

MARK = "[redacted]"

names_a_credential = re.compile(r"(?i)token|pass|pwd|secret|key|sig|auth|cred|code|session|cookie").search
_URL_AFTER_SCHEME = re.compile(r"""(?<=\w://)[^\s"<>]+(?<![.,:;)'\\])""")
_HOST_AND_PORT = re.compile(r"(?:\[[^\]]*\]|[^:]*)(?::[0-9]*)?").fullmatch
_PARAMETER_NAMES = re.compile(r"(?:^|[&#])([^&#=]*)=").findall


def shown_url(url: str) -> str:
    """One URL, which may be malformed."""
    scheme = re.match(r"\w[\w+.-]*://|", url)
    start = scheme.end() if scheme else 0
    return url[:start] + _cleaned(url[start:], any_query=True)


def without_url_credentials(text: str, *, any_query: bool = True) -> str:
    """Without `any_query`, a link keeps its query unless a parameter is named like a credential."""
    if "://" not in text:
        return text
    clean = partial(_cleaned, any_query=any_query)
    return _URL_AFTER_SCHEME.sub(lambda found: clean(found[0]), text)


def _cleaned(rest: str, *, any_query: bool) -> str:
    address, mark, query = rest.partition("?")
    authority, slash, path = address.partition("/")
    user, _, host = authority.rpartition("@")
    if "@" in path + query and not _HOST_AND_PORT(host):
        return MARK  # The password holds a "/" or a "?", so nothing tells where it ends.
    if query and (any_query or any(map(names_a_credential, _PARAMETER_NAMES(query)))):
        query = MARK
    return f"{MARK + '@' if user else ''}{host}{slash}{path}{mark}{query}"
