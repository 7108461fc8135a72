"""`validate.manifests`: signed objects, with a field changed or with other signatures."""

import copy

from tests.differential.comparison import Comparison
from tests.differential.programs import kyverno_apply, ostiary_apply
from tests.support.cel_policies import controller_of, pod, resource
from tests.support.private_sigstore import new_key
from tests.support.signed_manifests import KEY, keyed, manifests_policy, signed_as, tarball, text_of

SECOND = new_key()
MANIFESTS = {
    "ConfigMap": resource("ConfigMap", data={"mode": "safe"}),
    "Service": resource("Service", spec={"ports": [{"port": 80}]}),
    "Deployment": controller_of("Deployment", pod(containers=[{"name": "app", "image": "app:1"}])),
}
# The kind, the path, its new value, and the row of the table if the two may differ.
CHANGES = [
    *((kind, "metadata uid", "1", "") for kind in MANIFESTS),
    *((kind, "metadata labels team", "a", "") for kind in MANIFESTS),
    ("ConfigMap", "data mode", "unsafe", ""),
    ("ConfigMap", "data more", "a", ""),
    ("ConfigMap", "data status", "a", "manifest-defaults"),
    ("ConfigMap", "metadata namespace", "bank", "manifest-defaults"),
    ("Service", "spec clusterIP", "10.0.0.1", ""),
    ("Service", "spec type", "ClusterIP", ""),
    ("Service", "spec type", "LoadBalancer", "manifest-defaults"),
    ("Service", "spec externalName", "example.com", ""),
    ("Deployment", "spec replicas", 5, ""),
    ("Deployment", "spec revisionHistoryLimit", 10, ""),
    ("Deployment", "spec template spec hostPID", True, ""),
    ("Deployment", "spec template spec dnsPolicy", "ClusterFirst", ""),
    ("Deployment", "spec template spec securityContext runAsUser", 0, "manifest-defaults"),
]


def compare(rng, long):
    ignored = [{"fields": ["spec.replicas"], "objects": [{"kind": "Deployment"}]}]
    policies = [
        manifests_policy(keyed(), keyed(SECOND), count=count, kinds=MANIFESTS, ignoreFields=ignored)
        | {"metadata": {"name": f"count-{count}"}}
        for count in (1, 2)
    ]
    signers = [(), (KEY,), (SECOND, KEY), (new_key(),)]
    cases = [(each, (KEY, SECOND)) for each in CHANGES]
    cases += [(rng.choice(CHANGES), keys) for keys in signers * (20 if long else 2)]
    subjects, rows = [], {}
    for at, ((kind, path, value, row), keys) in enumerate(cases):
        manifest = copy.deepcopy(MANIFESTS[kind])
        manifest["metadata"]["name"] = name = f"case-{at}"
        holder = subject = copy.deepcopy(manifest)
        *parents, last = path.split()
        for key in parents:
            holder = holder.setdefault(key, {})
        holder[last] = value
        message = rng.choice([text_of(manifest), tarball(it=text_of(manifest))])
        subjects.append(signed_as(manifest, subject, keys, message))
        rows[name] = row, (kind, path, value, len(keys))
    theirs, ours = (apply(policies, subjects).statuses for apply in (kyverno_apply, ostiary_apply))
    for key in sorted(theirs | ours):
        row, case = rows[key[2]]
        verdicts = theirs.get(key), ours.get(key)
        known = {("error", "fail"): "manifest-error", ("pass", "fail"): row}.get(verdicts, "")
        yield Comparison((key, case), *verdicts, known)
