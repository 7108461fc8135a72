"""Reads the live objects that are to be explained, with the cluster's exceptions and lookups."""

from collections.abc import Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from ostiary.kube.client import PAGE_SIZE
from ostiary.model.errors import InputError
from ostiary.model.kinds import ApiResource
from ostiary.tools.applying.cluster import ClusterListing, load_from_cluster
from ostiary.tools.inputs.resources import OfflineSubject
from ostiary.tools.offline.loading import InputPaths, Inputs


def load_live(paths: InputPaths, kubeconfig: str | None, context: str | None, cleanup: ExitStack) -> Inputs:
    """The paths' resources are names, each alone or after a kind or its plural, as in `deployment/web`."""
    listing = ClusterListing(
        kubeconfig=kubeconfig,
        context=context,
        cluster_wide_resources=True,
        concurrent=4,
        batch_size=PAGE_SIZE,
        show_performance=False,
    )
    names = [each.rpartition("/")[2] for each in paths.resources]
    inputs = load_from_cluster(replace(paths, resources=names), listing, cleanup)
    subjects = []
    for wanted in paths.resources:
        found = [each for each in inputs.subjects if wanted.lower() in _spellings(each, inputs.world.served)]
        if not found:
            raise InputError(
                f'no policy is about an object "{wanted}"; check -n, and write the kind in full, as in deployment/web'
            )
        subjects += found
    return replace(inputs, subjects=subjects)


def _spellings(subject: OfflineSubject, served: Sequence[ApiResource]) -> list[str]:
    own = subject.identity
    group = own.api_version.rpartition("/")[0]
    kinds = [own.kind, *(each.plural for each in served if (each.group, each.kind) == (group, own.kind))]
    qualified = [f"{kind}{suffix}/{own.name}" for kind in kinds for suffix in ("", f".{group}")]
    return [each.lower() for each in (own.name, *qualified)]
