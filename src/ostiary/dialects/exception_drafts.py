"""Writes a PolicyException that lifts a policy from one workload and what it creates, and from nothing else.

Anyone can write an owner reference, so a child counts only while its controller writes it, while no one does
(as in a scan), or in an update that leaves alone all that the policy could judge.
"""

import hashlib
import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from ostiary.dialects.units import EXCEPTION_KIND, dialect_of
from ostiary.ir.policy import Policy
from ostiary.ir.routing import may_match
from ostiary.model.errors import OstiaryError
from ostiary.model.expiry import TTL_LABEL, TTL_TIME
from ostiary.model.kinds import guess_plural
from ostiary.model.request import Route
from ostiary.model.values import JsonObject
from ostiary.model.workloads import CONTROLLER_MANAGER, HASH_LABEL, JOB_SUFFIX, Workload, controller_user

# It needs no quoting in CEL or JMESPath, and is neither a wildcard nor a variable.
_PLAIN = re.compile(r"[A-Za-z0-9._:@-]*")
_OTHER_WAYS = {
    "payloads": "leave payloads out with a rule's `exclude`",
    "native": "Kubernetes' own policies have no exceptions; narrow the binding's matchResources",
    "gatekeeper": "Gatekeeper's policies have no exceptions; narrow spec.match, as with excludedNamespaces",
}


class NoException(OstiaryError):
    """No exception can do what was asked."""


class _Spelling(NamedTuple):
    """The tests that an exception is made of, in one language."""

    kind: str
    name: str
    owned: str  # by an owner of a kind, with this name
    owned_with_hash: str  # with this name and the object's own template hash
    owned_by_pattern: str
    writer: str
    unchanged: str


_CEL_OWNER = "object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == '{}' && owner.name"
_CEL = _Spelling(
    "object.kind == '{}'",
    "object.metadata.name == '{}'",
    _CEL_OWNER + " == '{}')",
    _CEL_OWNER + f" == '{{}}-' + object.metadata.?labels[?'{HASH_LABEL}'].orValue(''))",
    _CEL_OWNER + ".matches('{}'))",
    "request.?userInfo.?username.orValue('') in {}",
    "object.{0}?{1} == oldObject.{0}?{1}",
)
_JMESPATH_OWNER = "(request.object.metadata.ownerReferences[?kind == '{0}'].name | [0])"
_JMESPATH = _Spelling(
    "request.object.kind == '{}'",
    "request.object.metadata.name == '{}'",
    _JMESPATH_OWNER + " == '{1}'",
    _JMESPATH_OWNER + f" == join('-', ['{{1}}', request.object.metadata.labels.\"{HASH_LABEL}\" || ''])",
    f"regex_match('{{1}}', {_JMESPATH_OWNER} || '')",
    "contains({}, request.userInfo.username || '')",
    "(request.object.{0}{1} || '') == (request.oldObject.{0}{1} || '')",
)


def draft_exception(
    policy: Policy, rules: Collection[str], workload: Workload, home: str, expires: float | None
) -> JsonObject:
    """`rules` come with those derived from them, or they from. `home` is the exception's namespace."""
    dialect = dialect_of(policy.ref)
    if dialect in _OTHER_WAYS:
        raise NoException(f"{policy.ref} cannot be lifted from {workload}: {_OTHER_WAYS[dialect]}")
    if not _PLAIN.fullmatch(workload.namespace + workload.kind + workload.name + workload.group):
        raise NoException(f"no exception can single out {workload}: it needs a fixed name, with no wildcard")
    metadata: JsonObject = {"name": _name(policy, workload), "namespace": home}
    if expires is not None:  # Not `expiresAt`, which Kyverno 1.17's CRDs refuse.
        metadata["labels"] = {TTL_LABEL: datetime.fromtimestamp(expires, UTC).strftime(TTL_TIME)}
    if dialect == "classic":
        api_version, spec = "kyverno.io/v2", _classic_spec(policy, rules, workload)
    else:
        api_version, spec = "policies.kyverno.io/v1", _cel_spec(policy, workload)
    return {"apiVersion": api_version, "kind": EXCEPTION_KIND, "metadata": metadata, "spec": spec}


def _name(policy: Policy, workload: Workload) -> str:
    """The same each time, so that a new draft replaces the last."""
    words = re.sub(r"[^a-z0-9]+", "-", f"{policy.ref.name}-{workload.name}".lower())[:54].strip("-")
    digest = hashlib.sha256(f"{policy.ref} {workload} {workload.group}".encode()).hexdigest()
    return f"{words}-{digest[:8]}"


def _cel_spec(policy: Policy, workload: Workload) -> JsonObject:
    place = f"object.metadata.namespace == '{workload.namespace}'"
    groups = sorted({group for group, _ in _kinds(workload)})
    tests = {
        "namespace": place if workload.namespace else "",
        "api-group": f"object.apiVersion.split('/')[0] in {[group or 'v1' for group in groups]}",
        "workload": " ||\n".join(f"({each})" for each in _identities(_CEL, workload)),
        "writer": " ||\n".join(_writers(_CEL, policy, workload)),
    }
    return {
        "policyRefs": [{"kind": policy.ref.kind, "name": policy.ref.name}],
        "matchConditions": [{"name": name, "expression": test} for name, test in tests.items() if test],
    }


def _classic_spec(policy: Policy, rules: Collection[str], workload: Workload) -> JsonObject:
    kinds = _kinds(workload)
    resources = {"kinds": [f"{group}/*/{kind}" if group else f"v1/{kind}" for group, kind in kinds]}
    if workload.namespace:
        resources["namespaces"] = [workload.namespace]
    spec: JsonObject = {
        "exceptions": [{"policyName": policy.ref.key, "ruleNames": _with_relatives(policy, rules, workload)}],
        "match": {"any": [{"resources": resources}]},
    }
    if not workload.descendants:
        resources["names"] = [workload.name]
        return spec
    identities = list(map(_holds, _identities(_JMESPATH, workload)))
    writer = _holds(" || ".join(_writers(_JMESPATH, policy, workload)))
    return spec | {"conditions": {"any": identities, "all": [writer]}}


def _holds(test: str) -> JsonObject:
    """A missing key must give false: an error would void every exception to the rule."""
    return {"key": f"{{{{ ({test}) || `false` }}}}", "operator": "Equals", "value": True}


def _kinds(workload: Workload) -> list[tuple[str, str]]:
    return [(workload.group, workload.kind), *workload.descendants]


def _with_relatives(policy: Policy, rules: Collection[str], workload: Workload) -> list[str]:
    sources = {rule.generated_from or rule.name for rule in policy.rules if rule.name in rules}
    routes = [
        Route(group, "v1", guess_plural(kind), "", kind, operation, True)
        for group, kind in _kinds(workload)
        for operation in ("CREATE", "UPDATE")
    ]
    return [
        rule.name
        for rule in policy.rules
        if rule.name in rules
        or ((rule.generated_from or rule.name) in sources and any(may_match(rule.match, r) for r in routes))
    ]


def _identities(spell: _Spelling, workload: Workload) -> Iterator[str]:
    """A test for the workload, and one for each generation of what it creates."""
    yield f"{spell.kind.format(workload.kind)} && {spell.name.format(workload.name)}"
    for (_, owner), (_, kind) in pairwise(_kinds(workload)):
        if owner == workload.kind:
            owned = spell.owned.format(owner, workload.name)
        elif owner == "ReplicaSet":
            owned = spell.owned_with_hash.format(owner, workload.name)
        else:
            owned = spell.owned_by_pattern.format(owner, f"^{workload.name.replace('.', '[.]')}{JOB_SUFFIX}$")
        yield f"{spell.kind.format(kind)} && {owned}"


def _writers(spell: _Spelling, policy: Policy, workload: Workload) -> list[str]:
    """One of these holds of a write that cannot pass another object off as a child."""
    if not workload.descendants:
        return []
    controllers = [controller_user(kind) for _, kind in _kinds(workload)[:-1]]
    judged = [key for key in ("labels", "annotations") if key in policy.text.lower()]
    fields = [("", "spec"), *(("metadata.", key) for key in ("ownerReferences", *judged))]
    update = ["request.operation == 'UPDATE'", *(spell.unchanged.format(*field) for field in fields)]
    return [
        spell.kind.format(workload.kind),
        spell.writer.format(["", CONTROLLER_MANAGER, *controllers]),
        f"({' && '.join(update)})",
    ]
