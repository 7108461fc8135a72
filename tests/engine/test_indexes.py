"""A snapshot that is indexed, and built from earlier ones, answers as trying everything would."""

import random
from itertools import product

import pytest
from msgspec.structs import replace

from ostiary.dialects.compiler import compile_unit
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.engine.active_rule import ActiveRule, RoutedRule
from ostiary.engine.admission import Admission
from ostiary.engine.exception_index import RuleExceptions
from ostiary.engine.fused_groups import fuse_group, plan_groups
from ostiary.engine.results import is_notable
from ostiary.engine.route_rules import RouteRules
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.ir.policy import Policy
from ostiary.ir.routing import confined, narrow
from ostiary.ir.summary import Phase, phases_of
from ostiary.lang.scope import Context
from ostiary.model import wildcard
from ostiary.model.request import request_for
from tests.support import many_policies as many

NAMESPACES, NAMES = ["shop", "shop-2", "bank"], ["web", "web-1", "db"]
# Each names its requests, in a way that the index knows. The texts are a namespace and a name.
KEYED_CONDITIONS = [
    "object.metadata.namespace == '{0}'",
    "'{0}' == request.namespace",
    "request.namespace in ['{0}', 'other']",
    "namespaceObject.metadata.name == '{0}'",
    "object.metadata.?namespace.orValue('') == '{0}'",
    "object.metadata.namespace.startsWith('{0}')",
    "object.metadata.name == '{1}'",
    "oldObject.metadata.name == '{1}'",
    "has(object.metadata.labels) && object.metadata.labels['app'] == '{1}'",
    "request.namespace == '{0}' && object.metadata.name.startsWith('{1}')",
    "request.namespace == '{0}' || request.name == '{1}'",
]
OTHER_CONDITIONS = [
    "request.namespace != '{0}'",
    "!(request.namespace == '{0}')",
    "request.namespace == '{0}' || has(object.metadata.labels.bad)",
    "request.namespace in ['{0}', object.metadata.namespace]",
    "object.metadata.labels.?app.orValue('{1}') == '{1}'",
    "object.metadata.labels.?app.orValue('web-1').startsWith('{1}')",
    "[dyn({{'namespace': '{0}'}})].exists(request, request.namespace == '{0}')",
]


def keyed_filters(namespace, name):
    by_name = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    return [
        {"namespaces": [namespace]},
        {"namespaces": [namespace, "other"]},
        {"namespaces": [f"{namespace}*"]},
        {"names": [name]},
        {"names": [f"{name[:-1]}?"]},
        {"namespaces": [namespace], "names": [f"{name}*"]},
        {"selector": {"matchLabels": {"app": name}}},
        {"namespaceSelector": by_name},
    ]


def other_filters(namespace, name):
    unlike = {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": [name]}]}
    return [{}, {"namespaces": [f"*{namespace[1:]}"]}, {"names": [name, "*-1"]}, {"selector": unlike}]


def compiled(body):
    return compile_unit(Unit(Document(body)))


def random_document(chance):
    name, home = f"p{chance.randrange(4)}", chance.choice(["", "", *NAMESPACES])
    texts, excuse = (chance.choice(NAMESPACES), chance.choice(NAMES)), f"e{chance.randrange(12)}"
    match chance.randrange(7):
        case 0 | 1:
            body = many.cel_policy(name, chance.choice(["bad", "app"]), home)
            body["spec"]["validationActions"] = [chance.choice(["Deny", "Audit"])]
        case 2:
            body = many.classic_policy(name, "bad", home)
            relabel = {"patchStrategicMerge": {"metadata": {"labels": {"app": texts[1]}}}}
            everything = {"any": [{"resources": {"kinds": ["Pod", "Namespace"]}}]}
            rule = body["spec"]["rules"][0] | {"match": everything}
            body["spec"]["rules"] = [rule, {"name": "relabel", "match": everything, "mutate": relabel}]
        case 3 | 4:
            condition = chance.choice(KEYED_CONDITIONS + OTHER_CONDITIONS).format(*texts)
            body = many.cel_exception(excuse, name, condition, "Namespaced" * bool(home) + "ValidatingPolicy")
            body["metadata"]["labels"] = {"polex.kyverno.io/priority": str(chance.randrange(2))}
        case _:
            filters = chance.sample(keyed_filters(*texts) + other_filters(*texts), chance.choice([1, 1, 2]))
            body = many.classic_exception(excuse, f"{home}/{name}".lstrip("/"))
            kinds = {"kinds": chance.choice([["Pod"], ["Pod", "Namespace"], ["Secret"]])}
            body["spec"]["match"] = {
                chance.choice(["any", "all"]): [{"resources": kinds | each} for each in filters]
            }
            body["spec"]["exceptions"][0]["ruleNames"] = chance.choice([["forbid"], ["re*"], ["*"]])
            body["spec"]["background"] = chance.random() < 0.7
    return body


def random_request(chance):
    def subject():
        labels = chance.choice([{}, {"bad": "1"}, {"bad": "1", "app": chance.choice(NAMES)}])
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata | {"labels": labels}}

    namespace, name = chance.choice(NAMESPACES), chance.choice(NAMES)
    kind, metadata = chance.choice(
        [
            *[("Pod", {"name": name, "namespace": namespace})] * 3,
            ("Pod", {"generateName": name, "namespace": namespace}),
            ("Namespace", {"name": namespace}),
        ]
    )
    operation = chance.choice(["CREATE", "CREATE", "UPDATE", "DELETE"])
    return request_for(subject(), operation, old_object=None if operation == "CREATE" else subject())


class EveryException(RuleExceptions):
    def near(self, request):
        return list(self)


class Unindexed:
    """Pairs every rule with every exception, and tries them all on every request."""

    def __init__(self, policies, exceptions):
        def of(policy, rule):
            return EveryException(
                each
                for each in sorted(exceptions, key=lambda each: (-each.priority, each.ref))
                if any(
                    policy.ref.kind in named.kinds
                    and wildcard.matches(named.policy, policy.ref.key)
                    and any(wildcard.matches(pattern, rule.name) for pattern in named.rules)
                    for named in each.exempted
                )
            )

        ordered = sorted(
            policies, key=lambda each: (each.rank, each.ref.namespace, each.ref.kind, each.ref.name)
        )
        self.rules = [
            ActiveRule(policy, rule, confined(policy.ref, rule.match), of(policy, rule))
            for policy in ordered
            for rule in policy.rules
        ]

    def on_route(self, phase, route, _):
        routed = [
            RoutedRule(each, each.policy.ref, narrow(each.match, route), place)
            for place, each in enumerate(self.rules)
            if phase in phases_of(each.rule.effect)
        ]
        return RouteRules(phase, routed)


FACTS = FileFacts(
    {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": name, "labels": {"kubernetes.io/metadata.name": name}},
    }
    for name in NAMESPACES
)


def answer(snapshot, request):
    admission = Admission(snapshot, Context(request, FACTS, now=0))
    decision = admission.finish()
    notable = list(filter(is_notable, decision.results))
    return decision.allowed, decision.message, decision.object, notable, sorted(admission.statuses())


@pytest.mark.parametrize("seed", range(8))
def test_a_snapshot_that_follows_changes_answers_as_one_with_no_index(seed):
    chance, held, snapshot, groups, outcomes = random.Random(seed), {}, None, [], set()
    for step in range(40):
        for _ in range(1 if step else 25):
            made = compiled(random_document(chance))
            held[made.ref] = made
        if chance.random() < 0.4:
            del held[chance.choice(list(held))]
        policies = [each for each in held.values() if isinstance(each, Policy)]
        exceptions = [each for each in held.values() if not isinstance(each, Policy)]
        snapshot, plain = Snapshot(policies, exceptions, snapshot), Unindexed(policies, exceptions)
        # As in a worker, the groups of the last set serve until the new ones are fused.
        views = [snapshot, snapshot.fast(groups)]
        kept, planned = plan_groups(snapshot.rules, groups)
        views.append(snapshot.fast(groups := kept + list(map(fuse_group, planned))))
        for request in (random_request(chance) for _ in range(6)):
            expected = answer(plain, request)
            assert [answer(view, request) for view in views] == [expected] * len(views)
            outcomes |= {"excepted" if each.exceptions else each.status for each in expected[3]}
    assert outcomes >= {"excepted", "fail"}


def test_every_way_to_name_requests_finds_what_trying_the_exception_finds():
    chance = random.Random(0)
    requests = [random_request(chance) for _ in range(60)]
    policies = [compiled(many.cel_policy("p", "bad")), compiled(many.classic_policy("p", "bad"))]
    bodies = [
        many.cel_exception("e", "p", each.format("shop", "web"))
        for each in KEYED_CONDITIONS + OTHER_CONDITIONS
    ]
    filters = keyed_filters("shop", "web") + other_filters("shop", "web")
    bodies += [many.classic_exception("e", "p", **each) for each in filters]
    for body in bodies:
        exceptions = [compiled(body)]
        plain, indexed = Unindexed(policies, exceptions), Snapshot(policies, exceptions).fast()
        expected = [answer(plain, each) for each in requests]
        assert [answer(indexed, each) for each in requests] == expected, body["spec"]
        assert any(result.exceptions for each in expected for result in each[3]), body["spec"]


def pod_in(namespace, name):
    return request_for(many.pod(namespace, name, app=name))


@pytest.mark.parametrize(
    "body",
    [many.cel_exception("e", "p", each.format("bank", "db")) for each in KEYED_CONDITIONS]
    + [many.classic_exception("e", "p", **each) for each in keyed_filters("bank", "db")],
)
def test_an_exception_for_other_requests_is_not_tried_and_leaves_its_rule_on_the_fast_path(body):
    policies = [compiled(many.cel_policy("p", "bad")), compiled(many.classic_policy("p", "bad"))]
    snapshot, request = Snapshot(policies, [compiled(body)]).fast(), pod_in("shop", "web")
    exceptions = next(each.exceptions for each in snapshot.rules if each.exceptions)
    assert exceptions.near(request) == []
    assert Admission(snapshot, Context(request, FACTS)).finish().results == []


def test_exceptions_that_share_a_namespace_or_a_name_are_told_apart_by_the_other():
    exceptions = RuleExceptions(
        compiled(many.classic_exception(f"{namespace}.{name}", "p", namespaces=[namespace], names=[name]))
        for namespace, name in product(NAMESPACES, NAMES)
    )
    assert [each.ref.name for each in exceptions.near(pod_in("bank", "web"))] == ["bank.web"]


def test_a_request_meets_no_rule_of_another_namespace():
    snapshot = Snapshot(compiled(many.classic_policy("p", "bad", each)) for each in ["", *NAMESPACES])
    route = pod_in("shop", "web").route

    def homes(namespace):
        return [each.policy.namespace for each in snapshot.on_route(Phase.VALIDATE, route, namespace).all]

    assert (homes("shop"), homes("other")) == (["", "shop"], [""])


def test_a_change_leaves_the_other_policies_their_indexes():
    policies = [compiled(many.classic_policy(name, "bad")) for name in "ab"]
    exceptions = [compiled(many.classic_exception(name, name, namespaces=["bank"])) for name in "ab"]
    before = Snapshot(policies, exceptions)
    after = Snapshot(policies, [exceptions[0], replace(exceptions[1], priority=1)], before)
    pairs = zip(after.rules, before.rules, strict=True)
    assert {new.policy.ref.name for new, old in pairs if new.exceptions is not old.exceptions} == {"b"}
