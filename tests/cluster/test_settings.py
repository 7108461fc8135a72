import pickle

import pytest

from ostiary.cluster.exclusions import exclusions_of
from ostiary.cluster.settings import SettingsWatch, read_settings
from ostiary.model.errors import InputError
from ostiary.model.request import Route

POD = Route("", "v1", "pods", "", "Pod", "CREATE", True)
BINDING = Route("", "v1", "pods", "binding", "Binding", "CREATE", True)
NAMESPACE = Route("", "v1", "namespaces", "", "Namespace", "CREATE", False)


def settings(**data):
    return read_settings({"kind": "ConfigMap", "metadata": {"name": "ostiary"}, "data": data})


@pytest.mark.parametrize(
    ("entry", "route", "skipped"),
    [
        ("[Pod,shop,web]", POD, True),
        ("[ Pod , sh* , * ]", POD, True),
        ("[Pod,other,*]", POD, False),
        ("[Pod,*,*]", BINDING, False),
        ("[Pod/binding,*,*]", BINDING, True),
        ("[Pod/?*,*,*]", POD, False),
        ("[*/*,shop,*]", POD, True),
        ("[*/*,shop,*]", BINDING, True),
        ("[v1/Pod,*,*]", POD, True),
        ("[apps/v1/Pod,*,*]", POD, False),
        ("[*,web,*]", NAMESPACE, True),
    ],
)
def test_a_resource_filter_skips_what_it_names(entry, route, skipped):
    filters = pickle.loads(pickle.dumps(settings(resourceFilters=entry).filters))
    assert filters.skips(route, "shop" if route.namespaced else "", "web") is skipped


def test_a_negated_user_is_not_excluded_with_their_group():
    found = settings(excludeGroups="system:*", excludeUsernames="!scheduler", excludeRoles="shop:dev")
    binding = {
        "metadata": {"namespace": "shop"},
        "roleRef": {"kind": "Role", "name": "dev"},
        "subjects": [{"kind": "ServiceAccount", "name": "ci"}],
    }
    exclusions = exclusions_of(found, [binding])
    users = [
        ("kubelet", ["system:nodes"]),
        ("scheduler", ["system:nodes"]),
        ("system:serviceaccount:shop:ci", []),
        ("a", []),
    ]
    assert [exclusions.skips(POD, "shop", "web", *user) for user in users] == [True, False, True, False]


@pytest.mark.parametrize("form", ["{}", "[{}]"])
def test_webhook_selectors_come_in_either_of_kyvernos_forms(form):
    text = form.replace("{}", '{"objectSelector": {"matchLabels": {"a": "b"}}}')
    assert settings(webhooks=text).object_selector == {"matchLabels": {"a": "b"}}


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ({"resourceFilters": "[Pod,*,*] Secret,*,*]"}, "data.resourceFilters:\n.*outside any entry"),
        ({"resourceFilters": "[Pod,a,b,c]"}, r"is not \[kind,namespace,name\]"),
        ({"webhooks": "{"}, "data.webhooks:\n.*is not JSON"),
        ({"webhooks": '{"namespaceselector": {}}'}, 'did you mean "namespaceSelector"'),
        ({"matchConditions": '[{"name": "a"}]'}, r"matchConditions\[0\].expression"),
    ],
)
def test_a_faulty_setting_is_named(data, complaint):
    with pytest.raises(InputError, match=complaint):
        settings(**data)


def test_a_key_that_does_nothing_is_reported():
    assert settings(defaultRegistry="docker.io").warnings == ()
    assert settings(defaultRegistry="quay.io").default_registry == "quay.io"
    assert "data.defaultRegistry: has no effect" in settings(defaultRegistry="https://quay.io").warnings[0]


@pytest.mark.parametrize(
    ("text", "hides", "warnings"), [("true", False, 0), ("false", True, 0), ("no", False, 1)]
)
def test_the_default_registry_can_be_hidden(text, hides, warnings):
    found = settings(enableDefaultRegistryMutation=text)
    assert (found.hides_default_registry, len(found.warnings)) == (hides, warnings)


def test_a_json_list_reads_as_its_entries_do():
    listed = settings(excludeGroups='["ops", "!a"]', excludeRoles="[]", resourceFilters='["[Pod,shop,*]"]')
    plain = settings(excludeGroups="ops, !a", resourceFilters="[Pod,shop,*]")
    assert (listed.excluded, listed.included, listed.filters) == (
        plain.excluded,
        plain.included,
        plain.filters,
    )
    assert listed.excluded.groups == ("ops",)


def test_the_controller_spares_everything_until_filters_are_read_and_keeps_them_when_they_go():
    watch = SettingsWatch(None, "ostiary", "ostiary")

    def spared_after(filters):
        watch._changed(None, filters and {"kind": "ConfigMap", "data": {"resourceFilters": filters}})
        return [watch.spared.skips(POD, namespace, "web") for namespace in ("lab", "shop")]

    assert spared_after("[Pod,lab,*") == [True, True]
    assert spared_after("[Pod,lab,*]") == [True, False]
    assert spared_after("[Pod,shop,*") == [True, False]
    assert spared_after(None) == [True, False]


def test_a_policy_left_to_another_engine_is_named_with_its_kind():
    found = settings(excludePolicies="ClusterPolicy/signed Policy/shop/*,")
    assert (found.excluded_policies, found.warnings) == (("ClusterPolicy/signed", "Policy/shop/*"), ())
    with pytest.raises(InputError, match='"signed" is not Kind/name'):
        settings(excludePolicies="signed")
