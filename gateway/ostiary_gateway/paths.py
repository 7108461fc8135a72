"""The webhook paths, and which policies each one runs."""

from urllib.parse import quote

from ostiary.ir.selection import read_shared
from ostiary.ir.summary import PolicySummary
from ostiary.model.result import PolicyRef

WEBHOOKS = ("validate", "mutate")
_RECHECKING_GROUP = "policies.kyverno.io"  # whose webhook match conditions the engine evaluates too


def shared_path(webhook: str, fail_closed: bool, folded: bool = False) -> str:
    """The path for the policies of one failurePolicy that have no webhook match conditions.

    When `folded`, it also runs those whose conditions the engine evaluates itself.
    """
    return f"/{webhook}/{'fail' if fail_closed else 'ignore'}{'/all' if folded else ''}"


def own_path(webhook: str, policy: PolicyRef) -> str:
    """The path that runs one policy. The API server takes only lower-case DNS names as segments."""
    parts = (policy.kind.lower(), policy.namespace, policy.name)
    return f"/{webhook}/policy/" + "/".join(quote(part, safe="") for part in parts if part)


def selections(policy: PolicySummary) -> list[str]:
    """What follows /validate or /mutate in each path that runs this policy."""
    paths = ["/", own_path("", policy.ref)]
    if not policy.webhook.match_conditions:
        paths.append(shared_path("", policy.fail_closed))
    if not policy.webhook.match_conditions or policy.ref.group == _RECHECKING_GROUP:
        paths.append(shared_path("", policy.fail_closed, folded=True))
    return [path[1:] for path in paths]


def split_path(path: str) -> tuple[str, str] | None:
    """Return a webhook path's webhook and selection, or None for any other path."""
    webhook, slash, rest = path[1:].partition("/")
    known = not rest or rest.startswith("policy/") or read_shared(slash + rest) is not None
    return (webhook, slash + rest if rest else "") if webhook in WEBHOOKS and known else None
