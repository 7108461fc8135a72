import json

import pytest

from ostiary.engine.matching import matches
from ostiary.engine.reasons import deciding_reasons
from ostiary.ir import match as m
from ostiary.lang.scope import Context
from ostiary.model.lookups import FactTable, GetObject, Question, UserRoles
from ostiary.model.request import Request, request_for
from ostiary.model.selectors import Requirement, Selector
from tests.support.needs import shared

PROD = Selector((Requirement("env", "In", ("prod",)),))
NOT_PROD = Selector((Requirement("env", "NotIn", ("prod",)),))


def captured(name):
    return Context(Request(json.loads(shared(f"reviews/{name}.json").read_text())["request"]), FactTable())


def thing(kind="Pod", **metadata):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "web", "namespace": "shop", **metadata}}


@pytest.mark.parametrize(
    ("match", "review", "expected"),
    [
        (m.Kind("*", "*", "Pod"), "pods-create-admin", True),
        (m.Kind("*", "*", "Pod"), "pods-exec-connect-admin", False),
        (m.Kind("*", "*", "Pod", "exec"), "pods-exec-connect-admin", True),
        (m.Kind("apps", "v1", "Deployment", "scale"), "deployments-scale-update-admin", True),
        (m.Kind("*", "*", "StatefulSet", "scale"), "deployments-scale-update-admin", False),
        (m.Kind("*", "*", "*"), "deployments-scale-update-admin", False),
        (m.Resources(("",), ("v1",), ("pods",)), "pods-eviction-create-admin", False),
        (m.Resources(("",), ("v1",), ("pods/*",)), "pods-eviction-create-admin", True),
        (m.Resources(("*",), ("*",), ("*",)), "widgets-create-admin", True),
        (m.Resources(("*",), ("*",), ("*",)), "pods-exec-connect-admin", False),
        (m.Scoped(False), "namespaces-create-admin", True),
        (m.Labels(NOT_PROD, or_old=True), "pods-exec-connect-admin", False),
        (m.Subjects(groups=("system:serviceaccounts:*",)), "pods-create-replicaset-controller", True),
        (m.Subjects(usernames=("admin",)), "pods-create-replicaset-controller", False),
        (m.Not(m.Operations(("DELETE",))), "pods-delete-admin", False),
    ],
    ids=str,
)
def test_matching_the_api_servers_own_reviews(match, review, expected):
    assert matches(match, captured(review)) is expected
    assert expected or deciding_reasons(match, captured(review))


def test_taking_a_label_off_does_not_escape_a_selector():
    update = Context(request_for(thing(), "UPDATE", old_object=thing(labels={"env": "prod"})), FactTable())
    assert not matches(m.Labels(PROD), update)
    assert matches(m.Labels(PROD, or_old=True), update)
    assert matches(m.NewOrOld(m.Labels(PROD)), update)


def test_a_namespace_selector_reads_the_namespace_or_a_namespaces_own_labels():
    facts = FactTable(
        {Question(GetObject("v1", "namespaces", "", "shop", True)): thing(labels={"env": "prod"})}
    )
    assert matches(m.NamespaceLabels(PROD), Context(request_for(thing()), facts))
    assert not matches(m.NamespaceLabels(PROD), Context(request_for(thing("Namespace", name="shop")), facts))
    assert matches(m.NamespaceLabels(PROD), Context(request_for(thing("Node")), facts))


def test_roles_are_looked_up_for_the_user():
    facts = FactTable({Question(UserRoles("ops")): {"roles": ["shop:edit"], "clusterRoles": []}})
    context = Context(request_for(thing(), user={"username": "ops"}), facts)
    assert matches(m.Roles(roles=("shop:edit",)), context)
    assert not matches(m.Roles(cluster_roles=("edit",)), context)


def test_reasons_name_the_first_part_that_decided():
    match = m.AllOf((m.Kind("*", "*", "Pod"), m.Not(m.Namespaces(("sh*",))), m.Labels(PROD)))
    assert deciding_reasons(match, Context(request_for(thing()), FactTable())) == [
        'excluded: namespace "shop" is in [sh*]',
    ]
