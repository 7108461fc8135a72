"""Lets the engine test a classic policy's webhook match conditions, when no webhook has room for them."""

from msgspec.structs import replace

from ostiary.ir.effects import Condition, Validate
from ostiary.ir.policy import Policy
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope, root_scope
from ostiary.model.errors import EvalError, SourceError
from ostiary.model.result import Wording
from ostiary.model.values import Json, dig

_NAMES = frozenset({"object", "oldObject", "request"})


def guarded(policy: Policy) -> Policy:
    """The policy with its conditions in each rule, or unchanged where that would not mean the same.

    A mutation would change what a later rule's conditions see, and the controller does not test them.
    """
    conditions = policy.webhook.match_conditions
    if policy.wording is not Wording.RULES or not conditions or policy.load_error:
        return policy
    if not all(isinstance(rule.effect, Validate) and not rule.for_each for rule in policy.rules):
        return policy
    try:
        guards = tuple(_guard(name, source, policy) for name, source in conditions)
    except SourceError:  # The API server may yet take it.
        return policy
    rules = tuple(replace(rule, conditions=guards + rule.conditions) for rule in policy.rules)
    return replace(policy, rules=rules, webhook=replace(policy.webhook, guarded=True))


def _guard(name: str, source: str, policy: Policy) -> Condition:
    from ostiary.lang.cel.compiler import compile_cel
    from ostiary.lang.cel.environment import KUBERNETES, Environment

    run = compile_cel(source, Environment(_NAMES, KUBERNETES), gives=("bool",)).run
    fail_closed = policy.fail_closed

    def test(scope: Scope) -> Json:
        request = scope.context.request
        # An update's old object, replayed to find existing violations, is no request to a webhook.
        if request.route.operation == "CREATE" and dig(request.raw, "options", "kind") == "UpdateOptions":
            return True
        try:
            return run(root_scope(scope.context))  # where no context entry hides a name
        except EvalError:
            if fail_closed:
                raise
            return False

    return Condition(name, Program(test, source, frozenset()), policy.origin)
