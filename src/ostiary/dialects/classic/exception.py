"""Reads a PolicyException of the kyverno.io group."""

import msgspec

from ostiary.dialects.classic.builtins import built_ins_read_by
from ostiary.dialects.classic.conditions import as_gate, read_v2_conditions
from ostiary.dialects.classic.expressions import refuse_broken_variables
from ostiary.dialects.classic.matching import read_exception_block
from ostiary.dialects.classic.references import note_other_references
from ostiary.documents.fields import Field
from ostiary.ir.policy import Exempted, PolicyException
from ostiary.model.result import PolicyRef
from ostiary.model.values import Json
from ostiary.model.wildcard import has_wildcard


def read_exception(ref: PolicyRef, root: Field) -> PolicyException:
    spec = root["spec"].required().only("exceptions", "match", "conditions", "podSecurity", "background")
    grants: dict[str, list[Json]] = {}
    if spec["podSecurity"].value:
        from ostiary.dialects.classic.pod_security import read_exclusions

        grants["podSecurity"] = msgspec.json.decode(msgspec.json.encode(read_exclusions(spec["podSecurity"])))
    exempted = list(map(_read_exempted, spec["exceptions"].required()))
    match = read_exception_block(spec["match"].required())
    refuse_broken_variables(spec)
    conditions = read_v2_conditions(spec["conditions"])
    return PolicyException(
        ref,
        # A policy is named exactly, so a name with a wildcard is no policy's.
        tuple(each for each in exempted if not has_wildcard(each.policy)),
        match,
        built_ins_read_by(conditions),
        as_gate(conditions, "conditions"),
        grants,
        background=spec["background"].flag(True),
        origin=root.origin,
        error_voids_all=True,
        warnings=tuple(wildcard_warnings(spec)),
        notes=tuple(note_other_references(spec["conditions"])),
    )


def wildcard_warnings(spec: Field) -> list[str]:
    names = (item["policyName"] for item in spec["exceptions"])
    return [
        f'{name.path}: "{name.value}" lifts no policy, since wildcards do not count here; list each by its name'
        for name in names
        if has_wildcard(name.text())
    ]


def _read_exempted(field: Field) -> Exempted:
    policy = field.only("policyName", "ruleNames")["policyName"].required().text()
    return Exempted(
        ("Policy" if "/" in policy else "ClusterPolicy",), policy, field["ruleNames"].required().texts()
    )
