"""What it takes to handle objects that are nested as deeply as a cluster allows."""

import sys

import msgspec
import orjson

from ostiary.model.values import Json

MAX_LEVELS = 1022  # orjson reads 1,024, and a review has two around its object.
# Comparing or merging takes several frames a level, and the front skips the API server's 10,000 levels.
_FRAMES = 12_000


def allow_deep_objects() -> None:
    """Each process calls this as it starts."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES))


def dump_json(value: Json, *, sort_keys: bool = False) -> bytes:
    """As `orjson.dumps`, which by itself stops at 255 levels."""
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS if sort_keys else None)
    except orjson.JSONEncodeError as error:
        if "Recursion limit" not in str(error):
            raise
    return msgspec.json.encode(value, order="sorted" if sort_keys else None)
