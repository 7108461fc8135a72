"""Does the API server trust the certificates that the replicas serve, and for how long?"""

import base64
from collections.abc import AsyncIterator
from datetime import UTC, datetime

from cryptography import x509

from ostiary.cluster.replicas import read_replica, replica_selection
from ostiary.kube.resources import LEASES
from ostiary.model.values import dig
from ostiary.tools.doctor.finding import DoctorFinding, Level, Patient


async def certificates(patient: Patient) -> AsyncIterator[DoctorFinding]:
    """It reads only public parts, and so needs no right to Secrets."""
    where = patient.installation
    bundles = {dig(webhook, "clientConfig", "caBundle") or "" for webhook in await patient.webhooks()}
    trusted = [_parse(base64.b64decode(bundle)) for bundle in bundles]
    leases = await patient.client.list(LEASES, where.namespace, labels=replica_selection(where).labels)
    served = {replica.name: _parse(replica.ca.encode()) for replica in map(read_replica, leases)}
    mend = f"the leader mends this by itself; if it does not, see `{patient.see_logs}`"
    for name, authorities in served.items():
        if not all(authorities and authorities <= bundle for bundle in trusted):
            yield DoctorFinding(Level.FAIL, f"a webhook's caBundle lacks the CA of {name}", mend)
    in_use = set().union(*(served.values() if served else trusted))
    if not in_use:
        yield DoctorFinding(Level.WARN, "there is no certificate to check")
    for authority in sorted(in_use, key=lambda each: each.not_valid_after_utc):
        starts, ends = authority.not_valid_before_utc, authority.not_valid_after_utc
        name, left = authority.subject.rfc4514_string(), ends - datetime.now(UTC)
        renew = f"renew the mounted certificate; for one in the Secret {where.secret}, {mend}"
        if left.total_seconds() <= 0:
            yield DoctorFinding(Level.FAIL, f"{name} expired on {ends:%Y-%m-%d %H:%M} UTC", renew)
        elif left < (ends - starts) / 4:
            yield DoctorFinding(
                Level.WARN, f"{name} expires on {ends:%Y-%m-%d %H:%M} UTC, and is not renewed", renew
            )
        else:
            yield DoctorFinding(Level.OK, f"{name} is valid until {ends:%Y-%m-%d}")


def _parse(pem: bytes) -> set[x509.Certificate]:
    try:
        return set(x509.load_pem_x509_certificates(pem))
    except ValueError:
        return set()
