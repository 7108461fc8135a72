"""URIs, as Go's `net/url` reads them, and UUIDs."""

import re
import uuid
from ipaddress import IPv6Address
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes

from ostiary.lang.rego.builtins.registry import Table
from ostiary.model.values import Json, JsonObject

_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]*):")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_BAD_ESCAPE = re.compile(r"%(?![0-9a-fA-F]{2})")
_BAD_IN_HOST = re.compile(r"[ \\^`{|}]|%(?!25)[0-7]")
_USER = re.compile(r"[a-zA-Z0-9._:~!$&'()*+,;=%@-]*")
_HOST_AND_PORT = re.compile(r"(?:\[([^\[]*)\]|([^\[]*(?=:)|[^\[:]*))(?::([0-9]*))?")
_ESCAPED_PATH = re.compile(r"[a-zA-Z0-9._~!$&'()*+,/:;=@\[\]%-]*")
_HEX = "[0-9a-f]"
_DASHED = f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"
_UUID = re.compile(
    rf"(?:urn:uuid:)?({_DASHED})|[ -~]({_DASHED})[ -~]|({_HEX}{{32}})", re.IGNORECASE | re.ASCII
)
_VARIANTS = {
    uuid.RESERVED_NCS: "Reserved",
    uuid.RFC_4122: "RFC4122",
    uuid.RESERVED_MICROSOFT: "Microsoft",
    uuid.RESERVED_FUTURE: "Future",
}
_TICKS_BEFORE_1970 = 122_192_928_000_000_000  # of 100 ns, since 1582


class UriParts(NamedTuple):
    """All but the host are as they were written."""

    scheme: str
    opaque: str
    user: str | None
    host: str
    path: str
    query: str
    fragment: str

    @property
    def escaped_path(self) -> str:
        return self.path if _ESCAPED_PATH.fullmatch(self.path) else self._usual_path

    @property
    def raw_path(self) -> str:
        """Empty where escaping the decoded path gives the written one."""
        return "" if self.path == self._usual_path else self.path

    @property
    def _usual_path(self) -> str:
        return quote(unquote_to_bytes(self.path), safe="$&+,/:;=@")


def split_uri(text: str) -> UriParts:
    """Raises ValueError."""
    address, _, fragment = text.partition("#")
    scheme = _SCHEME.match(address)
    path, _, query = address[scheme.end() if scheme else 0 :].partition("?")
    if _CONTROL.search(address) or (not scheme and ":" in path.partition("/")[0]):
        raise ValueError
    opaque, user, host = "", None, ""
    if scheme and not path.startswith("/"):
        opaque, path = path, ""
    elif path.startswith("//") and (scheme or not path.startswith("///")):
        authority, slash, rest = path[2:].partition("/")
        before, at, host = authority.rpartition("@")
        user, path = before if at else None, slash + rest
    _check_host(host)
    if not _USER.fullmatch(user or "") or any(map(_BAD_ESCAPE.search, (user or "", host, path, fragment))):
        raise ValueError
    return UriParts(scheme[1].lower() if scheme else "", opaque, user, unquote(host), path, query, fragment)


def _check_host(host: str) -> None:
    found = _HOST_AND_PORT.fullmatch(host)
    if not found or _BAD_IN_HOST.search(host):
        raise ValueError
    if found[1] is not None:
        IPv6Address(unquote(found[1]))


def _parse_uri(text: str) -> JsonObject:
    parts = split_uri(text)
    host = _HOST_AND_PORT.fullmatch(parts.host)
    fields = {
        "scheme": parts.scheme,
        "hostname": host and (host[1] or host[2]),
        "port": host and host[3],
        "path": unquote(parts.path),
        "raw_path": parts.raw_path or unquote(parts.path),
        "raw_query": parts.query,
        "fragment": unquote(parts.fragment),
    }
    return {key: value for key, value in fields.items() if value}


def _is_uri(text: Json) -> bool:
    try:
        return isinstance(text, str) and text != "" and bool(split_uri(text))
    except ValueError:
        return False


def _parse_uuid(text: str) -> JsonObject:
    found = _UUID.fullmatch(text)
    if found is None:
        raise ValueError
    parsed = uuid.UUID(found[found.lastindex or 0])
    version, node = parsed.bytes[6] >> 4, parsed.bytes[10:]
    fields: JsonObject = {"version": version, "variant": _VARIANTS[parsed.variant]}
    if version in (1, 2):
        nanoseconds = (parsed.time - _TICKS_BEFORE_1970) * 100
        fields |= {
            "time": (nanoseconds + 2**63) % 2**64 - 2**63,
            "nodeid": node.hex("-"),
            "macvariables": f"{'local' if node[0] & 2 else 'global'}:{'multicast' if node[0] & 1 else 'unicast'}",
            "clocksequence": parsed.clock_seq,
        }
    if version == 2:
        domain = parsed.bytes[9]
        fields["id"] = parsed.time_low
        fields["domain"] = ("Person", "Group", "Org")[domain] if domain < 3 else f"Domain{domain}"
    return fields


FUNCTIONS: Table = {"uri.parse": _parse_uri, "uri.is_valid": _is_uri, "uuid.parse": _parse_uuid}
