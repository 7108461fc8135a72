"""Runs CEL expressions in tests, on the generated path and the exact one, and checks that they agree."""

import math

from ostiary.lang.cel.compiler import Exact, compile_cel
from ostiary.lang.cel.environment import KUBERNETES, Environment
from ostiary.lang.cel.values import Optional
from ostiary.lang.scope import Context, root_scope
from ostiary.model.errors import EvalError
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for

POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "shop"}}


def scope_of(values, facts=None, request=None, **context):
    facts = FactTable() if facts is None else facts
    return root_scope(Context(request or request_for(POD), facts, **context)).child(values)


def evaluate(source, values=None, libraries=KUBERNETES, facts=None, **options):
    values = values or {}
    environment = Environment(frozenset(values), libraries, **options)
    fast = outcome(compile_cel(source, environment).run, scope_of(values, facts))
    exact = outcome(Exact(source, environment).run, scope_of(values, facts))
    assert typed(fast) == typed(exact), source
    if isinstance(fast, EvalError):
        raise fast
    return fast


def outcome(run, scope):
    try:
        return run(scope)
    except EvalError as error:
        return error


def typed(value):
    """A form in which `==` tells 1, 1.0, 1u and true apart, and NaN equals itself."""
    if isinstance(value, list):
        return [typed(item) for item in value]
    if isinstance(value, dict):
        return {typed(key): typed(item) for key, item in value.items()}
    if isinstance(value, Optional):
        return Optional, typed(value.value)
    if isinstance(value, EvalError) or (isinstance(value, float) and math.isnan(value)):
        return type(value), str(value)
    return type(value), value
