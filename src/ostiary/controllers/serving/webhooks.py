"""The webhooks that a set of policies needs, as the API server's objects list them."""

import hashlib
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import Struct

from ostiary.controllers.serving.coverage import Cell, Coverage, webhook_rules
from ostiary.controllers.serving.installation import CHECK_PATH, Installation
from ostiary.controllers.settings import Settings
from ostiary.dialects.gatekeeper_settings import CONFIG_GROUP, SYNC_SET_GROUP
from ostiary.dialects.units import CONSTRAINTS_GROUP
from ostiary.ir.summary import Phase, PolicySummary, RuleSummary
from ostiary.model.kinds import ApiResource
from ostiary.model.result import PolicyRef
from ostiary.model.values import JsonObject

_NAME_LABEL = "kubernetes.io/metadata.name"
_DEFAULT_TIMEOUT = 10
_PHASES = {"validate": (Phase.VALIDATE, Phase.PLAN), "mutate": (Phase.MUTATE,)}


class Paths(Struct, frozen=True):
    """The gateway's paths for a webhook, "validate" or "mutate"."""

    shared: Callable[[str, bool, bool], str]  # by failurePolicy, and whether others are folded into it
    own: Callable[[str, PolicyRef], str]


class _Need(NamedTuple):
    policy: PolicySummary
    cells: set[Cell]

    @property
    def is_retested(self) -> bool:
        return self.policy.ref.group == "policies.kyverno.io"


class Plan(Struct, frozen=True):
    """All that webhooks are made from, but for the policies and the CA."""

    installation: Installation
    settings: Settings
    coverage: Coverage
    paths: Paths


def resource_webhooks(
    plan: Plan,
    webhook: str,
    policies: Iterable[PolicySummary],
    unconditional: frozenset[PolicyRef] = frozenset(),
) -> list[JsonObject]:
    """One webhook per failurePolicy, and one per policy with match conditions for the API server.

    The policies in `unconditional` are sent their requests whatever their conditions.
    """
    needs = [
        _Need(policy, cells)
        for policy in sorted(policies, key=lambda each: each.ref)
        if policy.triggers.admission and not policy.triggers.payload
        if (cells := {cell for rule in policy.rules for cell in _cells(plan.coverage, webhook, rule)})
    ]
    entries = []
    for fail_closed in (True, False):
        alike = [need for need in needs if need.policy.fail_closed == fail_closed]
        shared = [need for need in alike if not need.policy.webhook.match_conditions]
        cells = {cell for need in shared for cell in need.cells}
        own = [need for need in alike if need.policy.webhook.match_conditions]
        rest = _fold(plan.coverage, own, cells)
        if shared:
            folded = [need for need in own if need not in rest]
            path = plan.paths.shared(webhook, fail_closed, bool(folded))
            entries.append(_entry(plan, webhook, path, cells, [need.policy for need in shared + folded]))
        for policy, left in rest:
            entry = _entry(plan, webhook, plan.paths.own(webhook, policy.ref), left, [policy], own=policy.ref)
            if policy.ref not in unconditional:
                entry["matchConditions"] = [*entry["matchConditions"], *conditions_of(policy)]
            entries.append(entry)
    return entries


def _fold(coverage: Coverage, own: list[_Need], shared: set[Cell]) -> list[_Need]:
    """What is left for policies' own webhooks if the shared one judges, in one call, what it is sent anyway.

    That works for the policies whose conditions the engine tests too, and only for all of them at once.
    """
    covered = coverage.covered({cell for need in own if need.is_retested for cell in need.cells}, shared)
    if covered is None:
        return own
    rest = [_Need(need.policy, need.cells - covered) if need.is_retested else need for need in own]
    return [need for need in rest if need.cells]


def policy_webhook(installation: Installation, kinds: Iterable[ApiResource]) -> JsonObject:
    """The webhook that refuses invalid policies. No cluster needs one written to start."""
    # A constraint can follow its CRD sooner than we could register that.
    resources = {(kind.group, kind.plural) for kind in kinds if kind.group != CONSTRAINTS_GROUP}
    if any(group == "templates.gatekeeper.sh" for group, _ in resources):
        resources |= {(group, "*") for group in (CONSTRAINTS_GROUP, CONFIG_GROUP, SYNC_SET_GROUP)}
    cells = [
        Cell(group, "*", plural, operation, frozenset((True, False)))
        for group, plural in resources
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


def _cells(coverage: Coverage, webhook: str, rule: RuleSummary) -> Iterable[Cell]:
    if not any(phase in rule.phases for phase in _PHASES[webhook]):
        return ()
    cells = coverage.cells(rule.match)
    # A deletion has no object to change.
    return {cell for cell in cells if cell.operation != "DELETE"} if webhook == "mutate" else cells


def _entry(
    plan: Plan,
    webhook: str,
    path: str,
    cells: set[Cell],
    policies: list[PolicySummary],
    own: PolicyRef | None = None,
) -> JsonObject:
    installation, settings, fail_closed = plan.installation, plan.settings, policies[0].fail_closed
    timeout = max(policy.webhook.timeout_seconds or _DEFAULT_TIMEOUT for policy in policies)
    spared = sorted({installation.namespace, "kube-system"})
    requirements = [
        {"key": _NAME_LABEL, "operator": "NotIn", "values": spared},
        *(settings.namespace_selector.get("matchExpressions") or ()),
    ]
    if own and own.namespace:
        # The API server runs a tenant's conditions, whose errors must not deny anyone else's requests.
        requirements.append({"key": _NAME_LABEL, "operator": "In", "values": [own.namespace]})
    name = f"{webhook}.ostiary.svc-{'fail' if fail_closed else 'ignore'}"
    entry = {
        "name": f"{name}-finegrained-{_label(own)}" if own else name,
        "clientConfig": installation.address(path),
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
