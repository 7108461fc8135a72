"""Hands each kind of Kyverno CEL policy to its compiler."""

from collections.abc import Callable

from ostiary.dialects.admission.matching import read_match_constraints
from ostiary.dialects.admission.validations import fails_closed, read_actions
from ostiary.dialects.compiler import Outline
from ostiary.dialects.policies.deleting import compile_deleting
from ostiary.dialects.policies.exception import compile_exception
from ostiary.dialects.policies.generating import compile_generating
from ostiary.dialects.policies.mutating import compile_mutating
from ostiary.dialects.policies.settings import enabled
from ostiary.dialects.policies.validating import compile_validating
from ostiary.dialects.units import Unit
from ostiary.ir.match import NOTHING
from ostiary.ir.policy import Policy, PolicyException
from ostiary.model.fields import Field
from ostiary.model.result import Action, Wording

# By kind, without its `Namespaced`.
_COMPILERS: dict[str, Callable[[Unit], Policy | PolicyException]] = {
    "ValidatingPolicy": compile_validating,
    "MutatingPolicy": compile_mutating,
    "GeneratingPolicy": compile_generating,
    "DeletingPolicy": compile_deleting,
    "PolicyException": compile_exception,
}


def compile_unit(unit: Unit) -> Policy | PolicyException:
    compiler = _COMPILERS.get(_base_kind(unit))
    if compiler is None:
        problem = f"{unit.document.kind} is not supported; leave this policy out"
        raise Field.root(unit.document)["kind"].error(problem)
    return compiler(unit)


def outline(unit: Unit) -> Outline:
    """Only a policy that could have refused a request stands in its way when broken."""
    kind, spec = _base_kind(unit), Field.root(unit.document)["spec"]
    wording = Wording.MUTATION if kind == "MutatingPolicy" else Wording.POLICY
    if (
        not kind.endswith(("ValidatingPolicy", "MutatingPolicy"))
        or not enabled(spec["evaluation"]["admission"], True)
        or spec["evaluation"]["mode"].value == "JSON"
        or spec["targetMatchConstraints"].value
    ):
        return Outline(NOTHING, Action.NONE, False, wording)
    match = read_match_constraints(spec["matchConstraints"])
    return Outline(match, read_actions(spec["validationActions"]), fails_closed(spec), wording)


def _base_kind(unit: Unit) -> str:
    return unit.document.kind.removeprefix("Namespaced")
