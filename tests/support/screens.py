"""Evaluates a screen with our own CEL engine, beside the verdict that it stands in for."""

from functools import cache

from msgspec.structs import replace

from ostiary.backends.cel.screen.joining import ScreenedRule, join_screen
from ostiary.backends.cel.screen.rules import INTERNAL_ERROR, screen_policy
from ostiary.backends.cel.screen.shapes import built_in_schemas
from ostiary.engine.admission import VALIDATING, Admission
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.ir.effects import Validate
from ostiary.ir.routing import confined
from ostiary.lang.cel.compiler import Exact
from ostiary.lang.cel.environment import Environment
from ostiary.lang.scope import Context, root_scope
from ostiary.model.request import Request, request_for
from ostiary.model.result import Action

USER = {"username": "system:serviceaccount:shop:builder", "groups": ["developers", "system:authenticated"]}
_NAMES = Environment(frozenset({"object", "oldObject", "request"}))
_SCALARS = {"string": str, "integer": int, "boolean": bool, "number": int | float, "any": object}


class Screened:
    """Some policies, with their screen."""

    def __init__(self, policies, cluster=()):
        self.snapshot, self.facts = Snapshot(policies), FileFacts(list(cluster), complete=True)
        self.rules = [
            ScreenedRule(confined(policy.ref, rule.match), screen, policy.ref.namespace)
            for policy in policies
            for rule, screen in zip(policy.rules, screen_policy(policy), strict=True)
            if screen
        ]
        self.obstacles = [rule.screen.obstacle for rule in self.rules if rule.screen.obstacle]
        assert not any(INTERNAL_ERROR in each.reason for each in self.obstacles), self.obstacles
        self._parts = cache(lambda route: list(_parts(self.rules, route)))

    def conditions(self, route):
        return join_screen(self.rules, [route])

    def passes(self, request):
        """An error in the screen is raised."""
        scope = root_scope(Context(request, self.facts))
        found = [[program.run(scope) for program in part] for part in self._parts(request.route)]
        assert all(type(each) is bool for part in found for each in part)
        return not any(map(all, found))

    def allows(self, request):
        decision = Admission(self.snapshot, Context(request, self.facts), VALIDATING).finish()
        return decision.allowed and not decision.warnings

    def judge(self, request):
        """Whether the screen passes it, and whether the engine allows it. The first must imply the second."""
        passes, allows = self.passes(request), self.allows(request)
        assert allows or not passes, (
            self.snapshot.policies[0].ref,
            self.conditions(request.route),
            request.raw,
        )
        return passes, allows


def _parts(rules, route):
    """The conditions of one webhook, or of one for each rule if they do not fit."""
    whole = join_screen(rules, [route])
    for conditions in [whole] if whole is not None else [join_screen([each], [route]) for each in rules]:
        yield [Exact(each, _NAMES) for each in conditions]


def enforcing(policy):
    rules = [rule for rule in policy.rules if isinstance(rule.effect, Validate)]
    denying = (
        replace(rule, effect=replace(rule.effect, actions=Action.DENY, overrides=())) for rule in rules
    )
    return replace(policy, rules=tuple(denying))


def as_sent(body, operation="CREATE", old=None, **more):
    """The request as the API server makes it, or None if it could not decode the object."""
    try:
        body, old = _decoded(body), old and _decoded(old)
    except (TypeError, KeyError):
        return None
    raw = request_for(body, operation, old_object=old, user=more.pop("user", USER), **more).raw
    return Request({key: value for key, value in raw.items() if value != ""} | {"uid": "1"})


def _decoded(body):
    schemas, identity = built_in_schemas(), (body["apiVersion"], body["kind"])
    known = [each for each in schemas.kinds if (each.resource.api_version, each.resource.kind) == identity]
    if not known:
        return body
    place = {"namespace": "default"} if known[0].resource.namespaced else {}
    return _typed(body | {"metadata": place | body["metadata"]}, known[0].type_name, schemas.types)


def _typed(value, name, types):
    if value is None and name == "string":  # as in a Secret's data
        return None
    if name in _SCALARS:
        if not isinstance(value, _SCALARS[name]) or (name == "integer" and isinstance(value, bool)):
            raise TypeError(name)
        return value
    if not isinstance(value, list if name.startswith("[]") else dict):
        raise TypeError(name)
    if name.startswith("[]"):
        return [_typed(each, name[2:], types) for each in value]
    if name.startswith("{}"):
        return {
            key: str(each) if name == "{}any" else _typed(each, name[2:], types)
            for key, each in value.items()
        }
    fields = types[name]
    if name.endswith("PodTemplateSpec"):
        value = value | {"metadata": value.get("metadata") or {}}
    found = {
        key: _typed(each, fields[key], types)
        for key, each in value.items()
        if key in fields and each is not None
    }
    is_workload = "template" in fields or "jobTemplate" in fields or name.endswith("PodSpec")
    needed = {"template", "jobTemplate", "containers"} if is_workload else set()
    if name.endswith(("Container", ".Volume")):
        needed = {"name"}
    elif "spec" in fields and name.endswith(
        ("Pod", "Set", "Deployment", "Job", "Controller", "TemplateSpec")
    ):
        needed = {"spec"}
    if any(key in fields and key not in found for key in needed):
        raise KeyError(name)
    return found
