"""What the compiler asks of this dialect."""

from ostiary.dialects.classic.blanks import root_without_blanks
from ostiary.dialects.classic.cleanup import read_cleanup_policy
from ostiary.dialects.classic.exception import read_exception
from ostiary.dialects.classic.policy import read_policy
from ostiary.dialects.classic.webhook_conditions import guarded
from ostiary.dialects.units import Unit
from ostiary.ir.policy import Policy, PolicyException
from ostiary.model.errors import InputError


def compile_unit(unit: Unit) -> Policy | PolicyException:
    root = root_without_blanks(unit.document).only("apiVersion", "kind", "metadata", "spec", "status")
    root["metadata"]["name"].required()
    is_policy = unit.document.kind in ("ClusterPolicy", "Policy")
    versions = ("v1", "v2beta1") if is_policy else ("v2", "v2beta1", "v2alpha1")
    root["apiVersion"].choice([f"kyverno.io/{version}" for version in versions])
    if is_policy:
        return guarded(read_policy(unit.ref, root))
    return (read_exception if unit.is_exception else read_cleanup_policy)(unit.ref, root)


def salvage(unit: Unit, error: InputError, compiles: bool) -> Policy | None:
    """A broken cleanup policy deletes nothing."""
    from ostiary.dialects.classic.salvage import salvage_policy

    if unit.document.kind not in ("ClusterPolicy", "Policy"):
        return None
    return salvage_policy(unit.ref, root_without_blanks(unit.document), error, compiles=compiles)
