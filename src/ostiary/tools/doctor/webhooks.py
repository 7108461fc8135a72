"""Are the webhooks registered and reachable?"""

from collections.abc import AsyncIterator

from ostiary.cluster.webhooks.proof_paths import hiding_proofs, proof_of
from ostiary.dialects.validity import PROBE_GROUP, PROBE_KIND, PROBE_SPEC
from ostiary.kube.resources import SERVICES
from ostiary.kube.transport import ApiError
from ostiary.model.values import dig
from ostiary.tools.doctor.finding import DoctorFinding, Level, Patient


async def registration(patient: Patient) -> AsyncIterator[DoctorFinding]:
    for name, configuration in (await patient.configurations()).items():
        if configuration is None:
            yield DoctorFinding(
                Level.FAIL, f"{name} does not exist", f"the leader makes it; see `{patient.see_logs}`"
            )
        elif not dig(configuration, "metadata", "ownerReferences"):
            text = f"{name} has no owner, so it would outlive an uninstall"
            yield DoctorFinding(Level.WARN, text, "run `serve` with --owner, as the chart does")
        else:
            yield DoctorFinding(Level.OK, f"{name} has {len(configuration.get('webhooks') or ())} webhooks")
    if not all(map(proof_of, await patient.webhooks())):
        text = "the webhooks' paths hold no proof, so whoever reaches the gateway's port passes for the API server"
        yield DoctorFinding(
            Level.WARN, text, "finish the upgrade: a replica of the first release knows no proofs"
        )


async def reachability(patient: Patient) -> AsyncIterator[DoctorFinding]:
    """Have the API server call the gateway, by a dry run of a policy that only the gateway would refuse."""
    webhooks = await patient.webhooks()
    services = {
        (service["namespace"], service["name"])
        for webhook in webhooks
        if (service := dig(webhook, "clientConfig", "service"))
    }
    for namespace, name in sorted(services):
        if await patient.client.get(SERVICES, name, namespace) is None:
            yield DoctorFinding(
                Level.FAIL, f"the Service {namespace}/{name} does not exist", "restore it with `helm upgrade`"
            )
    kind = await patient.client.discovery.find(f"{PROBE_GROUP}/*", PROBE_KIND)
    if kind is None or not any(each["name"].startswith("validate-policy.") for each in webhooks):
        yield DoctorFinding(
            Level.WARN, "not checked: no webhook checks ValidatingPolicies, as in shadow mode"
        )
        return
    identity = {
        "apiVersion": kind.api_version,
        "kind": kind.kind,
        "metadata": {"generateName": "ostiary-doctor-"},
    }
    try:
        await patient.client.create(kind, identity | {"spec": PROBE_SPEC}, dry_run=True)
    except ApiError as error:
        if '"validate-policy.ostiary.svc" denied' in str(error):
            yield DoctorFinding(Level.OK, "the API server reaches the gateway, and trusts its certificate")
        elif "failed calling webhook" in str(error):
            yield DoctorFinding(Level.FAIL, hiding_proofs(str(error)), _remedy(str(error), patient))
        else:
            yield DoctorFinding(Level.WARN, f"not checked: {error}")
    else:
        yield DoctorFinding(Level.FAIL, "an invalid policy was not refused", f"see `{patient.see_logs}`")


def _remedy(message: str, patient: Patient) -> str:
    if "x509" in message:
        return "the certificate must name the Service or --webhook-url, and its CA be in ca.crt"
    if "certificate required" in message or "unknown certificate authority" in message:
        return "give the API server a client certificate that --client-ca signed (--admission-control-config-file)"
    return (
        f"check `kubectl -n {patient.installation.namespace} get pods,endpointslices`, and that firewalls and "
        "NetworkPolicies let the control plane reach the gateway's port"
    )
