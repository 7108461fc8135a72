"""Compiles a CleanupPolicy or a ClusterCleanupPolicy."""

from ostiary.dialects.classic.builtins import built_in_bindings
from ostiary.dialects.classic.conditions import read_gate
from ostiary.dialects.classic.context import read_context
from ostiary.dialects.classic.matching import USER_KEYS, filters_of, read_match
from ostiary.documents.fields import Field
from ostiary.ir.effects import Delete
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.lang.program import CompiledBinding as Binding
from ostiary.lang.program import Program
from ostiary.model.cron import schedule_problem
from ostiary.model.result import PolicyRef, Wording

_TARGET = Binding("target", Program(lambda scope: scope.context.request.subject, "target", frozenset()))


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
    rule = Rule(
        "",
        read_match(spec),
        Delete(spec["deletionPropagationPolicy"].choice(("Foreground", "Background", "Orphan"))),
        (_TARGET, *built_in_bindings(spec), *read_context(spec["context"])),
        read_gate(spec["conditions"], "conditions"),
        origin=spec.origin,
    )
    triggers = Triggers(admission=False, background=False, schedule=schedule)
    return Policy(ref, (rule,), Wording.RULES, triggers=triggers, origin=root.origin)
