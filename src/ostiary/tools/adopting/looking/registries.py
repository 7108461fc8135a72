"""Gives Ostiary Kyverno's ways into registries, and its trust in signatures."""

from ostiary.kube.client import Client
from ostiary.kube.resources import SERVICE_ACCOUNTS
from ostiary.model.image_demand import PROVIDERS, is_mirror_url
from ostiary.tools.adopting.concerns import note
from ostiary.tools.adopting.deployments import ContainerFlags, annotations_of, pod_spec
from ostiary.tools.adopting.looking.draft import ValuesDraft
from ostiary.tools.adopting.old_engine import OldEngine

_CLOUD_IDENTITIES = (
    "eks.amazonaws.com/role-arn",
    "iam.gke.io/gcp-service-account",
    "azure.workload.identity/client-id",
)


async def carry_registries(
    client: Client, engine: OldEngine, flags: ContainerFlags, draft: ValuesDraft
) -> None:
    _carry_pull_secrets(flags, draft)
    _carry_tuf(flags, draft)
    # `default` is Docker's config.json, which always counts.
    helpers = flags.listed("registryCredentialHelpers")
    draft.extend("registryProviders", [name for name in helpers if name in PROVIDERS and name != "default"])
    name = pod_spec(engine.judge).get("serviceAccountName") or "default"
    account = await client.get(SERVICE_ACCOUNTS, name, engine.namespace) or {}
    for key in annotations_of(account).keys() & _CLOUD_IDENTITIES:
        draft.raise_concern(
            "rights:cloud",
            f"Kyverno's account has a cloud identity ({key}). Let Ostiary's accounts assume it, "
            "and set their serviceAccount.annotations",
        )


def _carry_pull_secrets(flags: ContainerFlags, draft: ValuesDraft) -> None:
    for name in flags.listed("imagePullSecrets"):
        _add_flag(draft, f"--image-pull-secret={name}")
        if "/" in name:
            draft.raise_concern(
                f"rights:{name}",
                "Kyverno logs in to registries with this Secret; let Ostiary's accounts get it",
            )
        else:
            draft.extend("imageSecrets", [name])


def _carry_tuf(flags: ContainerFlags, draft: ValuesDraft) -> None:
    mirror, root, inline_root = map(flags.last, ("tufMirror", "tufRoot", "tufRootRaw"))
    if not flags.is_on("enableTuf"):
        return
    if is_mirror_url(mirror):
        _add_flag(draft, f"--tuf-mirror={mirror}")
        draft.concerns.append(note(f"The TUF mirror {mirror} must have the target trusted_root.json"))
    elif mirror:
        draft.raise_concern(
            "flag:tufMirror",
            "Kyverno's TUF mirror is not a plain http(s) URL; give Ostiary --tuf-mirror or --trust-root",
        )
    if root.startswith("https://"):
        _add_flag(draft, f"--tuf-root={root}")
    elif root or inline_root:
        draft.raise_concern(
            "flag:tufRoot",
            "Kyverno's first TUF root is not at an https URL; mount it in Ostiary's Pods, and name it with --tuf-root",
        )


def _add_flag(draft: ValuesDraft, flag: str) -> None:
    for component in ("gateway", "controller"):
        draft.extend(f"{component}.extraArgs", [flag])
