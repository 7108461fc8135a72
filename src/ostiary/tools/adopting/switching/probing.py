"""Finds out whether the API server can call a webhook. One that fails open would never show that it cannot."""

import secrets

from ostiary.cluster.installation import PREFIX, Installation
from ostiary.cluster.screen.probe import probe_webhook, wait_until_in_force
from ostiary.cluster.webhooks.proof_paths import hiding_proofs
from ostiary.kube.client import Client
from ostiary.kube.resources import LEASES, VALIDATING_WEBHOOKS
from ostiary.kube.transport import ApiError
from ostiary.model.values import JsonObject

_NAME = "ostiary-adopt-probe"
_CALLED = "called.ostiary.svc"


async def call_failure(client: Client, namespace: str, webhook: JsonObject) -> str:
    """Why a call fails, or nothing. The API server has by then loaded the validating webhooks written before.

    For a moment a copy of the webhook is registered, which fails closed and matches only a dry run of ours.
    """
    where, mark = Installation(namespace, _NAME), secrets.token_hex(8)
    marker, labels = probe_webhook(where, "", mark), {f"{PREFIX}call": mark}
    copy = marker | {key: webhook[key] for key in ("clientConfig", "admissionReviewVersions")}
    copy |= {
        "name": _CALLED,
        "objectSelector": {"matchLabels": labels},
        "matchConditions": [],
        "timeoutSeconds": 10,
    }
    identity = {"apiVersion": VALIDATING_WEBHOOKS.api_version, "kind": VALIDATING_WEBHOOKS.kind}
    await client.apply(
        VALIDATING_WEBHOOKS, identity | {"metadata": {"name": _NAME}, "webhooks": [marker, copy]}
    )
    try:
        await wait_until_in_force(client, where, mark)
        await client.create(
            LEASES, {"metadata": {"name": _NAME, "namespace": namespace, "labels": labels}}, dry_run=True
        )
    except ApiError as error:
        if f'"{_CALLED}" denied' not in str(error):  # A denial is an answer.
            return hiding_proofs(str(error))
    finally:
        await client.delete(VALIDATING_WEBHOOKS, _NAME)
    return ""
