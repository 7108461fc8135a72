"""The webhooks that a set of policies needs, as the API server's objects list them."""

import hashlib
import re
from collections.abc import Callable, Iterable
from typing import TypeAlias

from msgspec import Struct

from ostiary.controllers.serving.coverage import Cell, Coverage, webhook_rules
from ostiary.controllers.serving.installation import CHECK_PATH, Installation
from ostiary.controllers.settings import Settings
from ostiary.ir.summary import Phase, PolicySummary, RuleSummary
from ostiary.model.kinds import ApiResource
from ostiary.model.result import PolicyRef
from ostiary.model.values import JsonObject

_NAME_LABEL = "kubernetes.io/metadata.name"
_DEFAULT_TIMEOUT = 10
_PHASES = {"validate": (Phase.VALIDATE, Phase.PLAN), "mutate": (Phase.MUTATE,)}

# From a webhook ("validate" or "mutate"), a failurePolicy and the policy that has it to itself, if any.
PathOf: TypeAlias = Callable[[str, bool, PolicyRef | None], str]


class Plan(Struct, frozen=True):
    """All that webhooks are made from, but for the policies and the CA."""

    installation: Installation
    settings: Settings
    coverage: Coverage
    path_of: PathOf


def resource_webhooks(
    plan: Plan,
    webhook: str,
    policies: Iterable[PolicySummary],
    unconditional: frozenset[PolicyRef] = frozenset(),
) -> list[JsonObject]:
    """One webhook per failurePolicy, and one per policy with match conditions for the API server.

    The policies in `unconditional` are sent their requests whatever their conditions.
    """
    shared: dict[bool, tuple[set[Cell], list[int]]] = {True: (set(), []), False: (set(), [])}
    own = []
    for policy in sorted(policies, key=lambda each: each.ref):
        if not policy.triggers.admission or policy.triggers.payload:
            continue
        cells = {cell for rule in policy.rules for cell in _cells(plan.coverage, webhook, rule)}
        timeout = policy.webhook.timeout_seconds or _DEFAULT_TIMEOUT
        if cells and policy.webhook.match_conditions:
            entry = _entry(plan, webhook, policy.fail_closed, policy.ref, cells, timeout)
            if policy.ref not in unconditional:
                entry["matchConditions"] = [*entry["matchConditions"], *conditions_of(policy)]
            own.append(entry)
        elif cells:
            shared[policy.fail_closed][0].update(cells)
            shared[policy.fail_closed][1].append(timeout)
    return [
        _entry(plan, webhook, fail_closed, None, cells, max(timeouts))
        for fail_closed, (cells, timeouts) in shared.items()
        if cells
    ] + own


def policy_webhook(installation: Installation, kinds: Iterable[ApiResource]) -> JsonObject:
    """The webhook that refuses invalid policies. No cluster needs one written to start."""
    cells = [
        Cell(kind.group, "*", kind.plural, operation, frozenset((True, False)))
        for kind in kinds
        for operation in ("CREATE", "UPDATE")
    ]
    return {
        "name": "validate-policy.ostiary.svc",
        "clientConfig": installation.address(CHECK_PATH),
        "rules": webhook_rules(cells),
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "timeoutSeconds": 20,
    }


def conditions_of(policy: PolicySummary) -> list[JsonObject]:
    return [{"name": name, "expression": source} for name, source in policy.webhook.match_conditions]


def _cells(coverage: Coverage, webhook: str, rule: RuleSummary) -> set[Cell]:
    if not any(phase in rule.phases for phase in _PHASES[webhook]):
        return set()
    cells = coverage.cells(rule.match)
    # A deletion has no object to change.
    return {cell for cell in cells if cell.operation != "DELETE"} if webhook == "mutate" else cells


def _entry(
    plan: Plan, webhook: str, fail_closed: bool, policy: PolicyRef | None, cells: set[Cell], timeout: int
) -> JsonObject:
    installation, settings = plan.installation, plan.settings
    spared = sorted({installation.namespace, "kube-system"})
    requirements = [
        {"key": _NAME_LABEL, "operator": "NotIn", "values": spared},
        *(settings.namespace_selector.get("matchExpressions") or ()),
    ]
    if policy and policy.namespace:
        # The API server runs a tenant's conditions, whose errors must not deny anyone else's requests.
        requirements.append({"key": _NAME_LABEL, "operator": "In", "values": [policy.namespace]})
    name = f"{webhook}.ostiary.svc-{'fail' if fail_closed else 'ignore'}"
    entry = {
        "name": f"{name}-finegrained-{_label(policy)}" if policy else name,
        "clientConfig": installation.address(plan.path_of(webhook, fail_closed, policy)),
        "rules": webhook_rules(cells),
        "failurePolicy": "Fail" if fail_closed and not installation.shadow else "Ignore",
        "matchPolicy": "Equivalent",
        "namespaceSelector": settings.namespace_selector | {"matchExpressions": requirements},
        "objectSelector": settings.object_selector,
        "matchConditions": settings.match_conditions,
        "sideEffects": "NoneOnDryRun",
        "admissionReviewVersions": ["v1"],
        "timeoutSeconds": min(max(timeout, 1), 30),
    }
    return entry | {"reinvocationPolicy": "IfNeeded"} if webhook == "mutate" else entry


def _label(policy: PolicyRef) -> str:
    """The policy's name as far as it fits in a DNS label, and a hash that keeps it apart from all others."""
    readable = re.sub("[^a-z0-9]+", "-", policy.name.lower())[:28].strip("-")
    return f"{readable}-{hashlib.sha256(str(policy).encode()).hexdigest()[:8]}"
