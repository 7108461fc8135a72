"""In a MutatingPolicy a variable keeps its first value, while `object` follows each mutation.

Policies rely on it: one mutation removes the volumes that a variable names, and the next their mounts.
"""

from ostiary.backends.python.compiled import CompiledEdit as Step
from ostiary.lang.program import CompiledBinding as Binding
from ostiary.lang.scope import Scope, layer
from ostiary.model.values import Json, JsonObject


def keeping_variables(steps: tuple[Step, ...], bindings: tuple[Binding, ...]) -> tuple[Step, ...]:
    """Join the steps into one, since between steps the engine computes every binding anew."""
    variables = [binding for binding in bindings if binding.name.startswith("variables.")]
    if len(steps) < 2 or not variables:
        return steps

    def apply(scope: Scope, subject: Json) -> Json:
        current = scope
        known: JsonObject = {}
        for step in steps:
            subject = step.apply(current, subject)
            known = _computed(current) | known
            unread = layer(binding for binding in variables if binding.name not in known)
            current = scope.child(known | {"object": subject}).bind(unread)
        return subject

    return (Step(apply, "\n".join(step.source for step in steps), steps[0].origin),)


def _computed(scope: Scope | None) -> JsonObject:
    """The variables that have been read, up to the scope that gave `object` its value."""
    found: JsonObject = {}
    while scope is not None and scope.pending:
        found = {name: value for name, value in scope.items() if name.startswith("variables.")} | found
        scope = scope.parent
    return found
