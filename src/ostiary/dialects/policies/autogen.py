"""Derives from a policy about Pods the same policy about their controllers' templates."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from ostiary.analysis.walk import find
from ostiary.dialects.admission.template_rewrite import needs_template_metadata, rewrite_expressions
from ostiary.dialects.policies.settings import enabled
from ostiary.documents.fields import Field, suggest
from ostiary.ir.bindings import Binding
from ostiary.ir.edits import Edit
from ostiary.ir.edits.patches import ApplyConfiguration, ComputedPatch, KeepingVariables, OnCompletedTemplate
from ostiary.ir.effects import Mutate
from ostiary.ir.expressions import Cel
from ostiary.ir.inputs import RequestPart, WithTemplateMetadata
from ostiary.ir.policy import Rule
from ostiary.model.pod_controllers import JOB_TEMPLATE, POD_CONTROLLERS, TEMPLATE, PodController
from ostiary.model.values import JsonObject

_CONTROLLERS = {each.resource: each for each in POD_CONTROLLERS if each.group}
# For each place of the template: its key in the status, and the name of its rule.
_NAMES = {TEMPLATE: ("defaults", "autogen"), JOB_TEMPLATE: ("cronjobs", "autogen-cronjob")}


class Derived(Struct, frozen=True):
    """A policy's spec, rewritten for the controllers that keep their template in one place."""

    template: tuple[str, ...]
    controllers: tuple[PodController, ...]
    spec: Field


class Autogen(Struct, frozen=True):
    derived: tuple[Derived, ...]
    warnings: tuple[str, ...]

    def rules(self, compile_rule: Callable[[Field], Rule]) -> tuple[Rule, ...]:
        return tuple(_controller_rule(compile_rule(each.spec), each) for each in self.derived)

    def status(self) -> JsonObject:
        """The policy's status, which shows the very specs that run."""
        configs = {
            _NAMES[each.template][0]: {
                "spec": each.spec.value,
                "targets": list(map(_target, each.controllers)),
            }
            for each in self.derived
        }
        return {"autogen": {"configs": configs} if configs else {}, "generated": False}


def read_autogen(spec: Field, native_switch: str = "", *, applies: bool = True) -> Autogen:
    """Read `spec.autogen` of a spec that compiles. `native_switch` is the field that asks for a native twin."""
    settings = spec["autogen"].only("podControllers", *filter(None, [native_switch]))
    listed = settings["podControllers"].only("controllers")["controllers"]
    warnings = [*_unknown_controllers(listed)]
    if native_switch and enabled(settings[native_switch], False):
        warnings.append(
            f"{settings[native_switch].path}: no native policy is generated; Ostiary enforces this one"
        )
    chosen = [each for name, each in _CONTROLLERS.items() if not listed or name in listed.texts()]
    if not (applies and _is_only_about_pods(spec["matchConstraints"])):
        if listed and chosen:
            warnings.append(
                f"{listed.path}: has no effect, because this is not a policy on all Pods and only Pods"
            )
        chosen = []
    by_template = {
        template: tuple(each for each in chosen if each.template == template) for template in _NAMES
    }
    derived = tuple(_derive(spec, template, group) for template, group in by_template.items() if group)
    return Autogen(derived, tuple(warnings))


def _unknown_controllers(listed: Field) -> Iterator[str]:
    """Kyverno accepts any name and ignores those that it does not know, so refusing would break policies."""
    for item in listed:
        name = item.text()
        if name.count(".") >= 2:
            raise item.error(
                f"custom controllers are not supported; the known ones are {', '.join(_CONTROLLERS)}"
            )
        if name not in _CONTROLLERS:
            yield f'{item.path}: "{name}" is no Pod controller, so it is not covered{suggest(name, _CONTROLLERS)}'


def _is_only_about_pods(constraints: Field) -> bool:
    rules = list(constraints["resourceRules"])
    if len(rules) != 1 or constraints["excludeResourceRules"].value or rules[0]["resourceNames"].value:
        return False
    named = [rules[0][key].value for key in ("apiGroups", "apiVersions", "resources")]
    return named == [[""], ["v1"], ["pods"]] and not any(constraints["objectSelector"].mapping().values())


def _derive(spec: Field, template: tuple[str, ...], controllers: tuple[PodController, ...]) -> Derived:
    constraints = spec["matchConstraints"].mapping()
    pod_rule = constraints["resourceRules"][0]
    rules = [
        pod_rule
        | {"apiGroups": [group], "apiVersions": [version], "resources": [each.resource for each in members]}
        for (group, version), members in groupby(controllers, lambda each: (each.group, each.version))
    ]
    rewritten = rewrite_expressions(spec.value, template) | {
        "matchConstraints": constraints | {"resourceRules": rules}
    }
    return Derived(template, controllers, spec.holding(rewritten))


def _target(controller: PodController) -> JsonObject:
    return {key: getattr(controller, key) for key in ("group", "version", "resource", "kind")}


def _controller_rule(rule: Rule, derived: Derived) -> Rule:
    """A manifest may leave out its template's metadata, which a Pod and a stored template always have."""
    template, bindings, effect = derived.template, rule.bindings, rule.effect
    if any(needs_template_metadata(each.source) for each in find(rule, Cel)):
        parts = get_args(RequestPart)
        bindings = (*(Binding(part, WithTemplateMetadata(part, template)) for part in parts), *bindings)
    if isinstance(effect, Mutate):
        effect = replace(effect, edits=tuple(_on_completed(edit, template) for edit in effect.edits))
    return replace(rule, name=_NAMES[template][1], generated_from="", bindings=bindings, effect=effect)


def _on_completed(edit: Edit, template: tuple[str, ...]) -> Edit:
    assert isinstance(edit, ComputedPatch | ApplyConfiguration | KeepingVariables)
    return OnCompletedTemplate(edit, template)
