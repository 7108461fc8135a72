"""Builds rules straight in the IR, for tests of the engine that should depend on no dialect."""

from ostiary.dialects.admission.expressions import checked
from ostiary.ir.edits.patches import ComputedPatch
from ostiary.ir.effects import Mutate, Validate
from ostiary.ir.match import EVERYTHING
from ostiary.ir.policy import Exempted, Policy, PolicyException, Rule
from ostiary.ir.validations import Holds
from ostiary.lang.cel.environment import KYVERNO, PATCHES, Environment
from ostiary.lang.scope import Context
from ostiary.model.errors import Origin
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from ostiary.model.result import PolicyRef, Wording

_ENVIRONMENT = Environment(frozenset({"object", "exceptions", "a", "b"}), KYVERNO + PATCHES)


def cel(source):
    return checked(source, _ENVIRONMENT, Origin())


YES, NO, BROKEN = cel("true"), cel("false"), cel("object.absent")
COSTLY = cel("size(lists.range(size(object.kind) * 400000)) > 0")


def asking(name):
    """Holds if the ConfigMap of that name has no data."""
    return cel(f"!has(resource.Get('v1', 'configmaps', 'shop', '{name}').data)")


def pod(**labels):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web", "namespace": "shop", "labels": labels},
    }


def validating(*tests, name="r", effect=None, match=EVERYTHING, **fields):
    return Rule(name, match, Validate(tuple(Holds(test, "no") for test in tests), **(effect or {})), **fields)


def labelled(key, value):
    """`value` is CEL."""
    return ComputedPatch(cel(f"[JSONPatch{{op: 'add', path: '/metadata/labels/{key}', value: {value}}}]"))


def labelling(key, value="'1'", match=EVERYTHING, then=(), **fields):
    return Rule(key, match, Mutate((labelled(key, value), *then), **fields))


def policy(*rules, name="p", namespace="", **fields):
    return Policy(PolicyRef("ClusterPolicy", name, namespace), rules, Wording.RULES, **fields)


def exception(**fields):
    return PolicyException(
        PolicyRef("PolicyException", "e", "shop"), (Exempted(("ClusterPolicy",), "p"),), **fields
    )


def context(subject=None, *arguments, **keywords):
    return Context(request_for(subject or pod(), *arguments, **keywords), FactTable(), now=1000)
