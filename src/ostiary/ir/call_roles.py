"""What a call is for, where the screen gives one path several webhooks. It stands before /validate in a path.

/observe | /share-FROM-TO
"""

import hashlib
import re
from functools import lru_cache
from typing import NamedTuple

from ostiary.model.result import PolicyRef

_KEY_BYTES = 6
ALL_KEYS = range(1 << 8 * _KEY_BYTES)
NO_KEYS = range(0)

_ROLE = re.compile(r"/(?:observe|share-([0-9a-f]{1,13})-([0-9a-f]{1,13}))(?=/validate)")


class CallRole(NamedTuple):
    """Every call is judged by all the path's policies, whatever its role.

    One that `observes` is for a write that the screen has passed, so the lack of a verdict does not deny it.
    A split screen may call several times for one write. Each of those calls has a `share` of the rules' keys,
    and counts and reports only their results.
    """

    observes: bool = False
    share: range | None = None

    def __str__(self) -> str:
        if self.share is not None:
            return f"/share-{self.share.start:x}-{self.share.stop:x}"
        return "/observe" if self.observes else ""

    def reports(self, policy: PolicyRef, rule: str) -> bool:
        return self.share is None or rule_key(policy, rule) in self.share


def split_role(path: str) -> tuple[CallRole, str]:
    """A path's role, and the path without it."""
    found = _ROLE.match(path)
    if found is None:
        return CallRole(), path
    share = range(int(found[1], 16), int(found[2], 16)) if found[1] else None
    return CallRole(share is None, share), path[found.end() :]


@lru_cache(maxsize=16384)
def rule_key(policy: PolicyRef, rule: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{policy} {rule}".encode()).digest()[:_KEY_BYTES])
