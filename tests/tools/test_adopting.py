"""The parts of `ostiary adopt` that need no cluster. tests/e2e/adopting has the whole switch."""

import json
import shlex

import pytest

from ostiary.facts.files import FileFacts
from ostiary.model.errors import OstiaryError
from ostiary.tools.adopting import patches
from ostiary.tools.adopting.concerns import Concern, Gravity, note, unaccepted
from ostiary.tools.adopting.deployments import ContainerFlags
from ostiary.tools.adopting.looking.policies import (
    called_services,
    policy_concerns,
)
from ostiary.tools.adopting.looking.values import draft_values
from ostiary.tools.adopting.old_engine import GATEKEEPER, KYVERNO, OldEngine, choose_engine
from ostiary.tools.doctor.switch import removal_advice
from tests.support.old_engines import EmptyCluster, inventory, kyverno
from tests.support.samples import MAKES_QUOTA, NEEDS_TEAM, classic, rule, validating


def test_flags_are_read_in_each_of_gos_forms():
    flags = ContainerFlags(kyverno("-a=1", "--b", "2", "--c", "--d=False", "--a=3").judge)
    assert (flags.every("a"), flags.last("b"), flags.is_on("c"), flags.is_on("d", True)) == (
        ["1", "3"],
        "2",
        True,
        False,
    )


@pytest.mark.parametrize(
    ("tag", "flags", "namespaces"),
    [
        pytest.param("v1.17.1", [], None, id="off by default"),
        pytest.param("v1.17.1", ["--enablePolicyException"], None, id="on, but nowhere"),
        pytest.param(
            "v1.17.1", ["--enablePolicyException", "--exceptionNamespace=*"], ["*"], id="everywhere"
        ),
        pytest.param(
            "v1.17.1", ["--enablePolicyException=false", "--exceptionNamespace=a"], None, id="turned off"
        ),
        pytest.param("v1.12.6@sha256:1.2", [], ["*"], id="everywhere by default before 1.13"),
        pytest.param("latest", ["--enablePolicyException"], None, id="an unknown version widens nothing"),
    ],
)
async def test_exceptions_count_where_they_did(tag, flags, namespaces):
    draft = await draft_values(EmptyCluster(), kyverno(*flags, tag=tag), None, [])
    assert draft.values.get("exceptionNamespaces") == namespaces


async def test_what_kyverno_leaves_unset_does_not_get_the_charts_default_and_what_is_lost_is_named():
    engine = kyverno("--forceFailurePolicyIgnore=true", data={"updateRequestThreshold": "5", "novel": "x"})
    draft = await draft_values(EmptyCluster(), engine, engine, [])
    assert (draft.values["config"]["resourceFilters"], draft.values["config"]["excludeGroups"]) == ("", "")
    assert draft.values["gatekeeper"] == {"enabled": False}
    lost = {"flag:forceFailurePolicyIgnore", "setting:novel", "setting:kube-system"}
    assert {each.id for each in draft.concerns} - {""} == lost


@pytest.mark.parametrize(
    ("written", "tag", "form"),
    [
        pytest.param('{ "objectSelector": {"matchLabels": {"a": "b"}} }', "v1.17.1", dict, id="an object"),
        pytest.param('[{"namespaceSelector": {}}]', "v1.12.0", list, id="a list"),
        pytest.param(None, "v1.12.0", list, id="unset before 1.13"),
        pytest.param(None, "v1.13.0", dict, id="unset"),
    ],
)
def test_muting_keeps_the_settings_form_and_is_taken_back_to_the_letter(written, tag, form):
    engine = kyverno(tag=tag, data={"webhooks": written} if written else {})
    (patch,) = patches.muting(engine)
    assert isinstance(json.loads(patch["data"]["webhooks"]), form)
    muted = OldEngine(KYVERNO, engine.deployments, engine.judge, [], patch)
    assert patches.muting(muted) == [patch]
    assert patches.unmuting(muted)[0]["data"] == {"webhooks": written}


def test_stopping_twice_keeps_the_replicas_and_a_later_format_is_refused():
    annotations = patches.stopping(kyverno())[0]["metadata"]["annotations"]
    stopped = kyverno(replicas=0, annotations=annotations)
    assert annotations == {"ostiary.io/before-adoption": '{"format":1,"replicas":3}'}
    assert patches.stopping(stopped)[0]["metadata"]["annotations"] == annotations
    assert patches.starting(stopped)[0]["spec"] == {"replicas": 3}
    assert patches.starting(kyverno(replicas=0))[0]["spec"] == {"replicas": 1}
    with pytest.raises(OstiaryError, match="cannot be read"):
        patches.starting(kyverno(replicas=0, annotations=dict.fromkeys(annotations, '{"format":2}')))


def test_only_addresses_that_a_cluster_wide_policy_spells_out_are_allowed():
    def calling(name, url):
        context = [{"name": "a", "apiCall": {"service": {"url": url}}}]
        return classic(
            name, rule("r", context=context, validate={"message": "see https://wiki.example/", "deny": {}})
        )

    tenants = calling("t", "https://tenant.example/") | {
        "kind": "Policy",
        "metadata": {"name": "t", "namespace": "a"},
    }
    found = inventory(
        calling("plain", "http://a.tools.svc:8080/x/{{request.name}}"),
        calling("computed", "https://b.{{request.namespace}}/x"),
        validating("cel", "http.Get('https://c.example/v1').ok"),
        tenants,
        NEEDS_TEAM,
    )
    assert called_services(found) == {
        "ClusterPolicy/plain": ["http://a.tools.svc:8080"],
        "ClusterPolicy/computed": [],
        "ValidatingPolicy/cel": ["https://c.example"],
    }


def test_policies_that_would_act_otherwise_are_named():
    append = '[{"op": "add", "path": "/spec/tolerations/-", "value": {"key": "{{ a.data.key }}"}}]'
    context = [{"name": "a", "configMap": {"name": "a", "namespace": "a"}}]
    spared = {
        "any": [
            {
                "subjects": [
                    {"kind": "User", "name": "system:serviceaccount:policy:kyverno-admission-controller"}
                ]
            }
        ]
    }
    found = inventory(
        classic("looked-up", rule("r", context=context, mutate={"patchesJson6902": append})),
        classic("own", rule("r", exclude=spared, validate={"deny": {}}), background=False),
        MAKES_QUOTA,
        NEEDS_TEAM,
    )
    named = {each.id for each in policy_concerns(found, kyverno(), FileFacts([]))} - {""}
    assert named == {
        "twice:ClusterPolicy/looked-up",
        "differs:ClusterPolicy/looked-up",  # by the row quoted-value-is-text
        "differs:ClusterPolicy/own",
        "differs:ClusterPolicy/makes-quota",
    }


def test_what_blocks_the_way_back_cannot_be_accepted():
    blocking, other = Concern("setting:a", "", Gravity.BLOCKS), Concern("twice:b", "")
    assert unaccepted([blocking, Concern("setting:b", ""), other, note("c")], ["setting:*"]) == [
        blocking,
        other,
    ]


def test_a_cluster_with_both_engines_or_neither_is_explained():
    first = kyverno()
    both = [first, OldEngine(GATEKEEPER, first.deployments, first.judge, [])]
    assert choose_engine(both, "gatekeeper") is both[1]
    for engines, words in ((both, "give --from"), ([], "no Deployment of Kyverno")):
        with pytest.raises(OstiaryError, match=words):
            choose_engine(engines, None)


@pytest.mark.parametrize(
    ("judge", "started"),
    [
        pytest.param(kyverno(), [], id="never stopped"),
        pytest.param(kyverno(replicas=0), [1, 1], id="stopped by hand"),
    ],
)
def test_an_undo_does_not_start_a_part_that_was_off_by_itself(judge, started):
    engine = OldEngine(KYVERNO, [judge.judge, kyverno(replicas=0).judge], judge.judge, [])
    assert [each["spec"]["replicas"] for each in patches.starting(engine)] == started


def test_the_commands_that_remove_the_old_engine_name_the_context_and_keep_text_as_text():
    engine = kyverno(annotations={"meta.helm.sh/release-name": "a;\nrm $(b)"})
    commands = [shlex.split(line) for line in removal_advice(engine, "my prod")[2:]]
    assert [words[-1] for words in commands] == ["--context=my prod"] * 3
    assert commands[-1][-2] == "owner=helm,name=a; rm $(b)"
