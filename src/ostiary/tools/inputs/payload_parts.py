"""Picks the payloads to judge out of larger ones, such as the resources of a Terraform plan."""

from collections.abc import Sequence

from ostiary.lang.jmespath.community import parse_community
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.scope import Context, root_scope
from ostiary.model.errors import BudgetExceeded, EvalError, InputError, Origin, SourceError, UsageError
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from ostiary.tools.inputs.resources import ObjectIdentity, OfflineSubject


def picked_payloads(payloads: Sequence[OfflineSubject], queries: Sequence[str]) -> list[OfflineSubject]:
    """Apply the queries in turn to each payload. A list that results gives a payload for each item."""
    if not payloads:
        raise UsageError("--pre-process has nothing to work on; add --json")
    try:
        trees = [parse_community(query, {}) for query in queries]
    except SourceError as error:
        raise UsageError(f"--pre-process: {error}") from None
    picked: list[OfflineSubject] = []
    for payload in payloads:
        body, file = payload.body, payload.identity.name
        try:
            for tree in trees:
                body = interpret(tree, root_scope(Context(request_for({}), FactTable())), body)
        except (EvalError, BudgetExceeded) as error:
            raise InputError(f"--pre-process: {error}", Origin(file)) from None
        if body is None:
            raise InputError("--pre-process finds nothing in it; check the expression", Origin(file))
        parts = (
            {f"{file}[{at}]": each for at, each in enumerate(body)}
            if isinstance(body, list)
            else {file: body}
        )
        picked += (OfflineSubject(part, ObjectIdentity("", "", "", name)) for name, part in parts.items())
    return picked
