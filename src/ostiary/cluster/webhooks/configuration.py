"""The webhooks that a set of policies needs, as the API server's objects list them."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import orjson
from msgspec import Struct

from ostiary.cluster.break_glass.namespaces import outside_spared
from ostiary.cluster.installation import CHECK_PATH, Installation
from ostiary.cluster.settings import Settings
from ostiary.cluster.webhooks.coverage import ResourceOperation, webhook_rules
from ostiary.cluster.webhooks.label_sets import expressions
from ostiary.cluster.webhooks.layout import Hook, Layout, lay_out
from ostiary.cluster.webhooks.needs import Needs
from ostiary.cluster.webhooks.proof_paths import with_proof
from ostiary.dialects.traits import checked_resources
from ostiary.ir.selection import Stage, own_selection
from ostiary.ir.summary import PolicySummary
from ostiary.model.kinds import ApiResource
from ostiary.model.result import PolicyRef
from ostiary.model.values import JsonObject

_DEFAULT_TIMEOUT = 10
_OBSERVING_TIMEOUT = 2
_MANAGED_FIELDS_BYTES = 600  # that the API server stores for each webhook


class WebhookPlan(Struct, frozen=True):
    """All that webhooks are made from, but for the policies."""

    installation: Installation
    settings: Settings
    needs: Needs
    proof: str  # empty while a replica of the first release serves, which knows only the basic paths
    bundle_bytes: int = 0  # of the CAs that each webhook will hold


class ResourceWebhooks(NamedTuple):
    entries: list[JsonObject]
    own: list[PolicySummary]  # the policies whose match conditions are in them
    left_out: list[PolicySummary]


def resource_webhooks(
    plan: WebhookPlan,
    webhook: str,
    policies: Iterable[PolicySummary],
    unconditional: frozenset[PolicyRef] = frozenset(),
) -> ResourceWebhooks:
    """The policies in `unconditional` are sent their requests whatever their conditions."""
    return written(plan, webhook, layout_of(plan, webhook, policies), unconditional)


def layout_of(
    plan: WebhookPlan,
    webhook: str,
    policies: Iterable[PolicySummary],
    reserved: int = 0,
    *,
    screened: bool = False,
) -> Layout:
    needs, size = plan.needs.of(webhook, policies), partial(size_of, plan, webhook)
    return lay_out(
        plan.needs.coverage, webhook, needs, size, basic=not plan.proof, reserved=reserved, screened=screened
    )


def size_of(plan: WebhookPlan, webhook: str, hook: Hook) -> int:
    entry = _entry(plan, webhook, hook, frozenset())
    return len(orjson.dumps(entry)) + plan.bundle_bytes + _MANAGED_FIELDS_BYTES


def written(
    plan: WebhookPlan, webhook: str, layout: Layout, unconditional: frozenset[PolicyRef]
) -> ResourceWebhooks:
    entries = [_entry(plan, webhook, hook, unconditional) for hook in layout.hooks]
    seen: Counter[str] = Counter()
    for entry in entries:
        seen[name := entry["name"]] += 1
        entry["name"] += f"-{seen[name]}" if seen[name] > 1 else ""
    return ResourceWebhooks(
        entries, [hook.policies[0] for hook in layout.hooks if not hook.shared], layout.left_out
    )


def policy_webhook(installation: Installation, kinds: Iterable[ApiResource], proof: str = "") -> JsonObject:
    """The webhook that refuses invalid policies. No cluster needs one written to start."""
    cells = [
        ResourceOperation(group, "*", plural, operation, frozenset((True, False)))
        for group, plural in checked_resources(kinds)
        for operation in ("CREATE", "UPDATE")
    ]
    return {
        "name": "validate-policy.ostiary.svc",
        "clientConfig": installation.address(with_proof(proof, CHECK_PATH)),
        "rules": webhook_rules(cells),
        "failurePolicy": "Fail",
        "sideEffects": "NoneOnDryRun",
        "admissionReviewVersions": ["v1"],
        "timeoutSeconds": 20,
    }


def is_observing(webhook: JsonObject) -> bool:
    """Whether a registered webhook is one of those for the writes that the screen passes."""
    return bool(webhook["name"].startswith("validate.ostiary.svc-observe"))


def conditions_of(policy: PolicySummary) -> list[JsonObject]:
    return [{"name": name, "expression": source} for name, source in policy.webhook.match_conditions]


def _entry(plan: WebhookPlan, webhook: str, hook: Hook, unconditional: frozenset[PolicyRef]) -> JsonObject:
    installation, settings, first = plan.installation, plan.settings, hook.policies[0]
    timeout = max(policy.webhook.timeout_seconds or _DEFAULT_TIMEOUT for policy in hook.policies)
    requirements = [
        outside_spared(installation),
        *(settings.namespace_selector.get("matchExpressions") or ()),
        # These keep a tenant's conditions, whose errors would deny requests, to its own namespace too.
        *expressions(hook.filter.namespaces),
    ]
    # Not both: the old object may satisfy the settings' selector, and the new one a policy's.
    objects = {"matchExpressions": expressions(hook.filter.objects)} if hook.filter.objects else {}
    observes = hook.role.observes
    name = f"{webhook}.ostiary.svc-{'observe' if observes else 'fail' if first.fail_closed else 'ignore'}"
    own_conditions = [] if hook.shared or first.ref in unconditional else conditions_of(first)
    path = f"{hook.role}/{webhook}{hook.shared or own_selection(first.ref)}"
    entry = {
        "name": name if hook.shared else f"{name}-finegrained-{_label(first.ref)}",
        "clientConfig": installation.address(with_proof(plan.proof, path)),
        "rules": webhook_rules(hook.cells),
        "failurePolicy": "Fail" if first.fail_closed and not (installation.shadow or observes) else "Ignore",
        "matchPolicy": "Equivalent" if hook.converts else "Exact",
        "namespaceSelector": settings.namespace_selector | {"matchExpressions": requirements},
        "objectSelector": settings.object_selector or objects,
        "matchConditions": [*settings.match_conditions, *_generated_conditions(hook), *own_conditions],
        "sideEffects": "NoneOnDryRun",
        "admissionReviewVersions": ["v1"],
        "timeoutSeconds": min(max(timeout, 1), _OBSERVING_TIMEOUT if observes else 30),
    }
    if webhook == "mutate":
        entry["reinvocationPolicy"] = (
            "Never" if hook.shared and hook.shared.stage is Stage.ONCE else "IfNeeded"
        )
    return entry


def _generated_conditions(hook: Hook) -> list[JsonObject]:
    found = {}
    if hook.destination:
        found["converted"] = hook.destination.condition()
    if hook.filter.patterns:
        names = "|".join(hook.filter.patterns).replace("*", ".*").replace("?", ".")
        found["namespaces"] = f"request.namespace.matches({json.dumps(f'^({names})$')})"
    found |= {f"screen-{place}": source for place, source in enumerate(hook.screen, 1)}
    return [{"name": f"ostiary.io/{name}", "expression": source} for name, source in found.items()]


def _label(policy: PolicyRef) -> str:
    """The policy's name as far as it fits in a DNS label, and a hash that keeps it apart from all others."""
    readable = re.sub("[^a-z0-9]+", "-", policy.name.lower())[:28].strip("-")
    return f"{readable}-{hashlib.sha256(str(policy).encode()).hexdigest()[:8]}"
