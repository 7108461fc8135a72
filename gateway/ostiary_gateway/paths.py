"""The webhook paths. `ostiary.ir.selection` says which policies each one runs."""

from ostiary.ir.selection import PHASES, read_shared

WEBHOOKS = tuple(PHASES)


def split_path(path: str) -> tuple[str, str] | None:
    """Return a webhook path's webhook and selection, or None for any other path."""
    webhook, slash, rest = path[1:].partition("/")
    known = not rest or rest.startswith("policy/") or read_shared(slash + rest) is not None
    return (webhook, slash + rest if rest else "") if webhook in WEBHOOKS and known else None
