"""Asks the API server, by a dry run, whether it would take some webhooks."""

from ostiary.cluster.installation import Installation
from ostiary.cluster.webhooks.configuration import policy_webhook
from ostiary.kube.client import Client
from ostiary.kube.resources import VALIDATING_WEBHOOKS
from ostiary.kube.transport import ApiError
from ostiary.model.values import JsonObject


async def refusal_of(client: Client, installation: Installation, webhooks: list[JsonObject]) -> str:
    """Why it would not; or nothing."""
    identity = {"apiVersion": VALIDATING_WEBHOOKS.api_version, "kind": VALIDATING_WEBHOOKS.kind}
    body = identity | {"metadata": {"name": installation.policy_webhooks}, "webhooks": webhooks}
    try:
        await client.apply(VALIDATING_WEBHOOKS, body, manager="ostiary-trial", dry_run=True)
    except ApiError as error:
        if error.status != 422 and "duplicate entries" not in str(error):
            raise
        return str(error).split(" is invalid: ", 1)[-1]
    return ""


async def refused_conditions(client: Client, installation: Installation, conditions: list[JsonObject]) -> str:
    """Why it would not take these match conditions; or nothing."""
    webhook = policy_webhook(installation, ()) | {"name": "trial.ostiary.svc", "matchConditions": conditions}
    cause = await refusal_of(client, installation, [webhook])
    return cause and f"the API server refuses its match conditions: {cause}"
