"""Reads a CleanupPolicy or a ClusterCleanupPolicy."""

from ostiary.dialects.classic.builtins import built_ins_read_by
from ostiary.dialects.classic.conditions import as_gate, read_v2_conditions
from ostiary.dialects.classic.context import read_context
from ostiary.dialects.classic.expressions import refuse_broken_variables
from ostiary.dialects.classic.matching import USER_KEYS, filters_of, read_match
from ostiary.documents.fields import Field
from ostiary.ir.bindings import Binding
from ostiary.ir.effects import Delete
from ostiary.ir.inputs import RequestSubject
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.model.cron import schedule_problem
from ostiary.model.result import PolicyRef, Wording

_TARGET = Binding("target", RequestSubject())


def read_cleanup_policy(ref: PolicyRef, root: Field) -> Policy:
    spec = root["spec"].required()
    spec.only("match", "exclude", "context", "conditions", "schedule", "deletionPropagationPolicy")
    schedule = spec["schedule"].required().text()
    if problem := schedule_problem(schedule):
        raise spec["schedule"].error(f"is not in proper cron format: {problem}")
    for part in (*filters_of(spec["match"]), *filters_of(spec["exclude"])):
        for field in (*(part[key] for key in USER_KEYS), part["resources"]["operations"]):
            if field.value:
                raise field.error("is not allowed, since a cleanup has no request and no user; remove it")
    match = read_match(spec)
    effect = Delete(spec["deletionPropagationPolicy"].choice(("Foreground", "Background", "Orphan")))
    refuse_broken_variables(spec)
    context, conditions = read_context(spec["context"]), read_v2_conditions(spec["conditions"])
    bindings = (_TARGET, *built_ins_read_by((context, conditions)), *context)
    rule = Rule("", match, effect, bindings, as_gate(conditions, "conditions"), origin=spec.origin)
    triggers = Triggers(admission=False, background=False, schedule=schedule)
    return Policy(ref, (rule,), Wording.RULES, triggers=triggers, origin=root.origin)
