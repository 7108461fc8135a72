"""Finds out when the API server has loaded the screen, which it never says.

It hears of all validating configurations through one watch, in the order in which they were written. So after
the screen's, the leader writes one with a webhook for nothing but a Lease labelled with the screen's digest.
That webhook's match condition is an error, so a dry run of creating the Lease is refused, and nobody is called.
"""

import hashlib
import time

import orjson

from ostiary.cluster.installation import PREFIX, Installation
from ostiary.cluster.webhooks.proof_paths import with_proof
from ostiary.ir.routing import NAME_LABEL
from ostiary.kube.client import Client
from ostiary.kube.resources import LEASES
from ostiary.kube.transport import ApiError
from ostiary.kube.watch import Backoff
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject

PROBE_WEBHOOK = "probe.ostiary.svc"
_LABEL = f"{PREFIX}probe"
_PATIENCE_SECONDS = 5


def digest_of(webhooks: list[JsonObject]) -> str:
    return hashlib.sha256(orjson.dumps(webhooks)).hexdigest()[:16]


def probe_webhook(installation: Installation, proof: str, digest: str) -> JsonObject:
    leases = {"apiGroups": [LEASES.group], "apiVersions": [LEASES.version], "resources": [LEASES.plural]}
    return {
        "name": PROBE_WEBHOOK,
        "clientConfig": installation.address(with_proof(proof, "/probe")),
        "rules": [leases | {"operations": ["CREATE"], "scope": "Namespaced"}],
        "failurePolicy": "Fail",
        "matchPolicy": "Exact",
        "namespaceSelector": {"matchLabels": {NAME_LABEL: installation.namespace}},
        "objectSelector": {"matchLabels": {_LABEL: digest}},
        "matchConditions": [{"name": _LABEL, "expression": f"{{'': false}}['{digest}']"}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "timeoutSeconds": 1,
    }


async def wait_until_in_force(client: Client, installation: Installation, digest: str) -> None:
    name, namespace = f"{installation.name}-probe", installation.namespace
    lease = {"metadata": {"name": name, "namespace": namespace, "labels": {_LABEL: digest}}}
    backoff, deadline = Backoff(0.005, 0.2), time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            await client.create(LEASES, lease, dry_run=True)
        except ApiError as error:
            if f"no such key: {digest}" in str(error):
                return
            raise OstiaryError(f"the screen could not be probed: {error}") from None
        await backoff.pause()
    raise OstiaryError("a dry run shows that the API server has not loaded the screen")
