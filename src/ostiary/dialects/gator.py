"""Compiles a template and a constraint as `gator verify` runs them."""

from msgspec import Struct
from msgspec.structs import replace

from ostiary.dialects.compiler import compile_documents
from ostiary.dialects.units import CONSTRAINTS_GROUP, EXPANSION_GROUP, MUTATIONS_GROUP
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.policy import Policy
from ostiary.model.errors import InputError
from ostiary.model.values import JsonObject, dig

_CONSTRAINT_FIELDS = (
    "spec.parameters",
    "spec.match",
    "spec.enforcementAction",
    "spec.scopedEnforcementActions",
)


class TestedConstraint(Struct, frozen=True):
    policy: Policy
    is_enforced: bool  # at gator's enforcement point
    selects_namespaces: bool


def compile_for_gator(
    test: Field, template: Document, constraint: Document, expansion: list[Document]
) -> TestedConstraint:
    """`test` is the entry of a suite that names these documents."""
    from ostiary.dialects.gatekeeper.constraints import GATOR, actions_at

    if template.kind != "ConstraintTemplate":
        raise test["template"].error(f"holds a {template.kind}, not a ConstraintTemplate")
    if constraint.group != CONSTRAINTS_GROUP:
        raise test["constraint"].error(f"holds a {constraint.kind}, not a constraint")
    for each in expansion:
        if each.group not in (EXPANSION_GROUP, MUTATIONS_GROUP):
            raise test["expansion"].error(f"holds a {each.kind}, not an ExpansionTemplate or a mutator")
    # gator reviews whatever it is given; only a webhook is limited to some operations.
    spec = Field.root(template)["spec"]
    targets = [{"operations": ["*"]} | target.mapping() for target in spec["targets"]]
    unlimited = replace(template, body=template.body | {"spec": spec.mapping() | {"targets": targets}})
    return TestedConstraint(
        compile_documents([unlimited, constraint, *expansion]).policies[1],
        bool(actions_at(constraint, GATOR)),
        dig(constraint.body, "spec", "match", "namespaceSelector") is not None,
    )


def is_fault_of_constraint(error: InputError) -> bool:
    """Only a fault in its own fields makes a constraint invalid."""
    return error.origin.path.startswith(_CONSTRAINT_FIELDS)


def sync_set_for(documents: list[Document]) -> JsonObject:
    """The setting that puts these objects in `data.inventory`."""
    kinds = [
        {"group": each.group, "version": each.api_version.rpartition("/")[2], "kind": each.kind}
        for each in documents
    ]
    return {
        "apiVersion": "syncset.gatekeeper.sh/v1alpha1",
        "kind": "SyncSet",
        "metadata": {"name": "inventory"},
        "spec": {"gvks": kinds},
    }
