"""Finds the policy and the object that a command line names."""

from collections.abc import Sequence

from ostiary.cluster.break_glass.lifts import policy_name
from ostiary.documents.fields import suggest
from ostiary.ir.policy import Policy
from ostiary.kube.discovery import Served
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import ApiResource


def policy_named(name: str, policies: Sequence[Policy]) -> Policy:
    """It is `NAME`, `KIND/NAME` or `KIND/NAMESPACE/NAME`, in any case."""
    found = [
        each
        for each in policies
        if name.lower() in (each.ref.name, each.ref.key, policy_name(each.ref).lower())
    ]
    if not found:
        hint = suggest(name.rpartition("/")[2], (each.ref.name for each in policies))
        raise OstiaryError(f'"{name}" is neither a file nor a policy that Ostiary runs in the cluster{hint}')
    if len(found) > 1:
        choices = " or ".join(policy_name(each.ref) for each in found)
        raise OstiaryError(f'several policies are named "{name}"; write {choices}')
    return found[0]


def kind_named(name: str, served: Sequence[Served]) -> ApiResource:
    """It is a kind or a plural, in any case, with or without `.GROUP`. As for kubectl, the first counts."""
    word, dot, group = name.lower().partition(".")
    for kind in (each.resource for each in served if each.preferred):
        if word in (kind.kind.lower(), kind.plural) and (kind.group == group or not dot):
            return kind
    hint = suggest(name, (each.resource.kind for each in served))
    raise OstiaryError(f'the cluster has no kind "{name}"{hint}')
