"""Remembers the requests that crashed workers, so that a client's retries crash no more of them."""

from collections.abc import Hashable
from time import monotonic

from ostiary_gateway.dispatch.review import PendingReview

_SECONDS = 60.0


class Quarantine:
    def __init__(self) -> None:
        self._until: dict[Hashable, float] = {}

    def add(self, review: PendingReview) -> None:
        now = monotonic()
        self._until = {request: until for request, until in self._until.items() if until > now}
        self._until[_identity(review)] = now + _SECONDS

    def holds(self, review: PendingReview) -> bool:
        return self._until.get(_identity(review), 0.0) > review.arrived if self._until else False


def _identity(review: PendingReview) -> Hashable:
    """What stays the same when a client sends a request again."""
    header = review.envelope.request
    user = header.user_info.username if header.user_info else ""
    # A stranger's reviews must not get the API server's refused.
    caller = review.target.path, review.target.proven
    return (caller, header.resource, header.operation, header.namespace, header.name, user)
