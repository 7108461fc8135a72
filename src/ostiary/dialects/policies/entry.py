"""Hands each kind of Kyverno CEL policy to its compiler."""

from importlib import import_module

from ostiary.dialects.admission.matching import read_match_constraints
from ostiary.dialects.admission.validations import fails_closed, read_actions
from ostiary.dialects.compiler import Outline
from ostiary.dialects.policies.settings import enabled
from ostiary.dialects.units import Unit
from ostiary.ir.match import NOTHING
from ostiary.ir.policy import Policy, PolicyException
from ostiary.model.fields import Field
from ostiary.model.result import Action, Wording

# By kind, without its `Namespaced`: the module that has `compile_<module>(unit)`, imported when first needed.
_MODULES = {
    "ValidatingPolicy": "validating",
    "ImageValidatingPolicy": "image_validating",
    "MutatingPolicy": "mutating",
    "GeneratingPolicy": "generating",
    "DeletingPolicy": "deleting",
    "PolicyException": "exception",
}


def compile_unit(unit: Unit) -> Policy | PolicyException:
    module = _MODULES.get(_base_kind(unit))
    if module is None:
        problem = f"{unit.document.kind} is not supported; leave this policy out"
        raise Field.root(unit.document)["kind"].error(problem)
    compiler = getattr(import_module(f"{__package__}.{module}"), f"compile_{module}")
    compiled: Policy | PolicyException = compiler(unit)
    return compiled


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
