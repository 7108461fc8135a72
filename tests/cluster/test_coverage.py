import pytest
from hypothesis import given
from hypothesis import strategies as st

from ostiary.cluster.webhooks.coverage import KindResolver, webhook_rules
from ostiary.ir.match import AllOf, AnyOf, Kind, Names, Not, Operations, Resources, Scoped
from ostiary.ir.routing import may_match
from ostiary.kube.discovery import Served
from ostiary.model.kinds import resource_of
from ostiary.model.request import OPERATIONS, Route

SERVED = [
    Served(resource_of(api_version, kind), frozenset(), subresources, True)
    for api_version, kind, subresources in (
        ("v1", "Pod", {"exec": "PodExecOptions", "status": "Pod"}),
        ("v1", "Namespace", {}),
        ("apps/v1", "Deployment", {"scale": "Scale"}),
        ("apps/v1", "DaemonSet", {}),
    )
]
ROUTES = [
    Route(each.group, each.version, each.plural, subresource, kind, operation, each.namespaced)
    for served in SERVED
    for each in (served.resource,)
    for subresource, kind in (("", each.kind), *served.subresources.items())
    for operation in (("CONNECT",) if subresource == "exec" else OPERATIONS[:3])
]
CREATE = Operations(("CREATE",))


def rules_for(match):
    return webhook_rules(KindResolver(SERVED).cells(match))


@pytest.mark.parametrize(
    ("match", "expected"),
    [
        pytest.param(Kind("*", "*", "Pod"), [("", ["pods"])], id="a kind"),
        pytest.param(
            Kind("*", "*", "D*"), [("apps", ["daemonsets", "deployments"])], id="a partial wildcard"
        ),
        pytest.param(Kind("*", "*", "Pod", "exec"), [("", ["pods/exec"])], id="a subresource"),
        pytest.param(
            Kind("*", "*", "Scale", "*"), [("apps", ["deployments/scale"])], id="a subresource's kind"
        ),
        pytest.param(Kind("*", "*", "*"), [("*", ["*"])], id="every kind"),
        pytest.param(Kind("a.io", "*", "Policy"), [("a.io", ["policies"])], id="no CRD yet"),
        pytest.param(
            AllOf((Kind("apps", "*", "D*"), Not(Kind("*", "*", "DaemonSet")))),
            [("apps", ["deployments"])],
            id="an exclusion",
        ),
        pytest.param(AllOf((Kind("*", "*", "Namespace"), Scoped(True))), [], id="the wrong scope"),
        pytest.param(Resources(("",), ("v1", ""), ("pods", "")), [("", ["pods"])], id="empty names"),
        pytest.param(Kind("apps", "", "Deployment"), [], id="a kind with an empty version"),
        pytest.param(
            Resources(("",), ("v1",), ("pods/*", "pods/exec")),
            [("", ["pods/*"]), ("", ["pods/exec"])],
            id="overlaps go in rules of their own",
        ),
    ],
)
def test_a_match_becomes_rules(match, expected):
    rules = rules_for(AllOf((match, CREATE)))
    assert [(*rule["apiGroups"], rule["resources"]) for rule in rules] == expected
    assert all(rule["operations"] == ["CREATE"] for rule in rules)


LEAVES = st.sampled_from(
    [
        *(
            Kind("*", "*", kind, sub)
            for kind in ("*", "Pod", "D*", "Scale")
            for sub in ("", "*", "?*", "exec")
        ),
        *(
            Resources((group,), ("*",), (name,))
            for group in ("*", "apps")
            for name in ("*", "*/*", "pods", "*/scale")
        ),
        *(Operations((operation,)) for operation in (*OPERATIONS, "*")),
        *(Scoped(True), Scoped(False), Names(("a",))),
    ]
)
MATCHES = st.recursive(
    LEAVES,
    lambda inner: (
        st.builds(Not, inner)
        | st.builds(
            lambda join, parts: join(tuple(parts)),
            st.sampled_from([AllOf, AnyOf]),
            st.lists(inner, max_size=3),
        )
    ),
    max_leaves=8,
)


@given(MATCHES)
def test_every_request_that_may_match_is_sent(match):
    sent = AnyOf(
        tuple(
            AllOf(
                (
                    Resources(*(tuple(rule[key]) for key in ("apiGroups", "apiVersions", "resources"))),
                    Operations(tuple(rule["operations"])),
                    *(() if rule["scope"] == "*" else (Scoped(rule["scope"] == "Namespaced"),)),
                )
            )
            for rule in rules_for(match)
        )
    )
    assert [route for route in ROUTES if may_match(match, route) and not may_match(sent, route)] == []
