"""Decodes a review's request, without its objects' `managedFields` where no rule can read them.

They are a third of a Pod's JSON. The API server's own spelling is cut out before orjson reads the rest;
any other text is decoded whole.
"""

import os

import msgspec
import orjson

from ostiary.model.nesting import MAX_LEVELS
from ostiary.model.values import JsonObject

_KEY = b'"managedFields":'
_OPENING = _KEY + b"["
# Stands where a list was cut, to show where that was. A requester cannot guess it.
_MARK = os.urandom(16).hex()
_MARK_JSON = orjson.dumps(_MARK)
_MAX_LEVELS_CUT = MAX_LEVELS - 8  # A body that is too deep must still be refused.
_LEVEL_BYTES = len(b'{"":}')
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


def decode_whole(body: bytes) -> JsonObject:
    request: JsonObject = orjson.loads(body)["request"]
    return request


def decode_without_managed_fields(body: bytes) -> JsonObject:
    """As `decode_whole`, but that the `managedFields` of the object and the old object may be empty."""
    try:
        kept = _around_lists(body)
        request = decode_whole(_MARK_JSON.join(kept))
        unplaced = len(kept) - 1
        for subject in (request["object"], request["oldObject"]) if unplaced else ():
            if subject and subject["metadata"].get("managedFields") == _MARK:
                subject["metadata"]["managedFields"] = []
                unplaced -= 1
    except (ValueError, KeyError, TypeError, AttributeError):
        return decode_whole(body)
    return decode_whole(body) if unplaced else request


def _around_lists(body: bytes) -> list[bytes]:
    """The text around the first two lists under that key. Raises ValueError if one is not as usual."""
    kept: list[bytes] = []
    end = 0
    while len(kept) < 2 and (found := body.find(_OPENING, end)) >= 0:
        start = found + len(_KEY)
        kept.append(body[end:start])
        end = body.index(b"]", start) + 1  # They hold no other list.
        cut = body[start:end]
        if len(cut) > _MAX_LEVELS_CUT * _LEVEL_BYTES and cut.count(b"{") > _MAX_LEVELS_CUT:
            raise ValueError("may be too deep")
        _check_json(cut.decode())
    kept.append(body[end:])
    return kept
