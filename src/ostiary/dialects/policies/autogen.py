"""Derives from a policy about Pods the same policy about their controllers' templates."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import get_args

from msgspec import Struct
from msgspec.structs import astuple, replace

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
from ostiary.ir.policy import EachTemplate, Rule
from ostiary.model.pod_controllers import JOB_TEMPLATE, POD_CONTROLLERS, TEMPLATE, PodController
from ostiary.model.values import JsonObject

_CONTROLLERS = {each.resource: each for each in POD_CONTROLLERS if each.group}
# For each place of the template: its key in the status, and the name of its rule.
_NAMES: dict[tuple[str, ...], tuple[str, str]] = {
    TEMPLATE: ("defaults", "autogen"),
    JOB_TEMPLATE: ("cronjobs", "autogen-cronjob"),
    (): ("extract", "autogen-custom"),
}
_CUSTOM = re.compile(
    r"(?P<resource>[a-z][a-z0-9-]*)(?:\.(?P<version>v[0-9][a-z0-9]*|\*)\.(?P<group>[a-z0-9.-]+))?"
)


class Derived(Struct, frozen=True):
    """A policy's spec, rewritten for the controllers that keep their template in one place."""

    template: tuple[str, ...]  # empty for custom controllers, which are searched for their templates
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
    warnings = [*_doubtful_names(listed)]
    if native_switch:
        enabled(settings[native_switch], False)  # The screen serves its purpose, asked for or not.
    named = {_controller_named(name) for name in (listed.texts() if listed else _CONTROLLERS)}
    chosen = sorted(filter(None, named), key=astuple)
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


def _controller_named(name: str) -> PodController | None:
    """A custom one is `resource.version.group`, or a plural in any group. Its kind is a guess, for the status."""
    if name in _CONTROLLERS:
        return _CONTROLLERS[name]
    found = _CUSTOM.fullmatch(name)
    if found is None or name == "pods" or not (found["group"] or name.endswith("s")):
        return None
    resource, version, group = found["resource"], found["version"] or "*", found["group"] or "*"
    if (built_in := _CONTROLLERS.get(resource)) and built_in.group == group:
        return replace(built_in, version=version)
    return PodController(group, version, resource, resource.removesuffix("s").capitalize(), ())


def _doubtful_names(listed: Field) -> Iterator[str]:
    """Kyverno accepts any name and ignores those that it does not know, so refusing would break policies."""
    for item in listed:
        name, controller = item.text(), _controller_named(item.text())
        hint = suggest(name, _CONTROLLERS)
        if controller is None:
            yield f'{item.path}: "{name}" is no Pod controller, so it is not covered{hint}'
        elif controller.group == "*":
            remedy = hint or f"; write {name}.VERSION.GROUP to name one"
            yield f'{item.path}: "{name}" is taken for a custom controller in any API group{remedy}'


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
    rewritten = rewrite_expressions(spec.value, template) if template else spec.value
    aimed = rewritten | {"matchConstraints": constraints | {"resourceRules": rules}}
    return Derived(template, controllers, spec.holding(aimed))


def _target(controller: PodController) -> JsonObject:
    return {key: getattr(controller, key) for key in ("group", "version", "resource", "kind")}


def _controller_rule(rule: Rule, derived: Derived) -> Rule:
    """A manifest may leave out its template's metadata, which a Pod and a stored template always have."""
    template, bindings, effect = derived.template, rule.bindings, rule.effect
    rule = replace(rule, name=_NAMES[template][1], generated_from="")
    if not template:
        return replace(rule, over=EachTemplate())
    if any(needs_template_metadata(each.source) for each in find(rule, Cel)):
        parts = get_args(RequestPart)
        bindings = (*(Binding(part, WithTemplateMetadata(part, template)) for part in parts), *bindings)
    if isinstance(effect, Mutate):
        effect = replace(effect, edits=tuple(_on_completed(edit, template) for edit in effect.edits))
    return replace(rule, bindings=bindings, effect=effect)


def _on_completed(edit: Edit, template: tuple[str, ...]) -> Edit:
    assert isinstance(edit, ComputedPatch | ApplyConfiguration | KeepingVariables)
    return OnCompletedTemplate(edit, template)
