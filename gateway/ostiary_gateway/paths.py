"""The webhook paths, and which policies each one runs."""

from urllib.parse import quote

from ostiary.ir.summary import PolicySummary
from ostiary.model.result import PolicyRef

WEBHOOKS = ("validate", "mutate")


def shared_path(webhook: str, fail_closed: bool) -> str:
    """The path for the policies of one failurePolicy that have no webhook match conditions."""
    return f"/{webhook}/{'fail' if fail_closed else 'ignore'}"


def own_path(webhook: str, policy: PolicyRef) -> str:
    """The path that runs one policy. The API server takes only lower-case DNS names as segments."""
    parts = (policy.kind.lower(), policy.namespace, policy.name)
    return f"/{webhook}/policy/" + "/".join(quote(part, safe="") for part in parts if part)


def selections(policy: PolicySummary) -> tuple[str, ...]:
    """What follows /validate or /mutate in each path that runs this policy."""
    own = ("", own_path("", policy.ref)[1:])
    return own if policy.webhook.match_conditions else (*own, shared_path("", policy.fail_closed)[1:])


def split_path(path: str) -> tuple[str, str] | None:
    """Return a webhook path's webhook and selection, or None for any other path."""
    webhook, slash, rest = path[1:].partition("/")
    known = rest in ("", "fail", "ignore") or rest.startswith("policy/")
    return (webhook, slash + rest if rest else "") if webhook in WEBHOOKS and known else None
