"""The webhook paths, and which policies each one runs."""

from urllib.parse import quote

from ostiary.model.result import PolicyRef

WEBHOOKS = ("validate", "mutate")


def shared_path(webhook: str, fail_closed: bool) -> str:
    """The path for the policies of one failurePolicy that have no webhook match conditions."""
    return f"/{webhook}/{'fail' if fail_closed else 'ignore'}"


def own_path(webhook: str, policy: PolicyRef) -> str:
    """The path that runs one policy. The API server takes only lower-case DNS names as segments."""
    parts = (policy.kind.lower(), policy.namespace, policy.name)
    return f"/{webhook}/policy/" + "/".join(quote(part, safe="") for part in parts if part)
