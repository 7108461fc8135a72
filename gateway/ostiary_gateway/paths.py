"""The webhook paths. `ostiary.ir.selection` says which policies each one runs."""

from msgspec import Struct

from ostiary.ir.call_roles import CallRole
from ostiary.ir.selection import PHASES, read_shared

WEBHOOKS = tuple(PHASES)


class WebhookTarget(Struct, frozen=True):
    """What a request's URL says. The proof and the role are no part of `path`, which logs and recordings show."""

    path: str
    webhook: str  # empty for a route that is not answered by policies
    selection: str
    timeout: float
    proven: bool = True  # to come from the API server; observers hear of no other review
    converted: bool = False  # its selection depends on the version that the client asked in
    role: CallRole = CallRole()


def split_path(path: str) -> tuple[str, str] | None:
    """Return a webhook path's webhook and selection, or None for any other path."""
    webhook, slash, rest = path[1:].partition("/")
    known = not rest or rest.startswith("policy/") or read_shared(slash + rest) is not None
    return (webhook, slash + rest if rest else "") if webhook in WEBHOOKS and known else None
