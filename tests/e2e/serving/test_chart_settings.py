"""What the chart's values and roles come to in a cluster."""

import pytest
import yaml

from ostiary.cluster.settings import read_settings
from tests.support.api_client import wait_for
from tests.support.chart import CHART

pytestmark = pytest.mark.cluster

OLDER_LABELS = {
    "app.kubernetes.io/component": "admission-controller",
    "app.kubernetes.io/instance": "kyverno",
    "app.kubernetes.io/part-of": "kyverno",
}


def cluster_role(name, labels, group, resource, verb):
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": name, "labels": labels},
        "rules": [{"apiGroups": [group], "resources": [resource], "verbs": [verb]}],
    }


def test_roles_that_users_gave_kyverno_are_inherited_and_kyvernos_own_are_not(ostiary, plane, api):
    def may(*words):
        asked = plane.kubectl(
            "auth", "can-i", *words, "--as=system:serviceaccount:ostiary:ostiary", check=False
        )
        return asked.stdout.strip() == "yes"

    own_labels = OLDER_LABELS | {"app.kubernetes.io/version": "v1.17.1"}
    webhooks = ("admissionregistration.k8s.io", "validatingwebhookconfigurations", "delete")
    api.create(cluster_role("kyverno:admission-controller:core", own_labels, *webhooks))
    api.create(cluster_role("read-classes", OLDER_LABELS, "scheduling.k8s.io", "priorityclasses", "list"))
    wait_for(lambda: may("list", "priorityclasses"), "the user's role to be aggregated")
    assert not may("delete", "validatingwebhookconfigurations")


def test_settings_given_as_lists_reach_the_cluster_as_kyvernos_chart_writes_them(ostiary, plane, tmp_path):
    values = tmp_path / "values.yaml"
    values.write_text(
        "config:\n"
        "  excludeGroups: [system:nodes, ops]\n"
        "  excludeUsernames: []\n"
        "  resourceFilters: ['[Event,*,*]', '[*/*,lab,*]']\n"
        "gateway: {hostNetwork: true}\n"
    )
    rendered = ostiary.helm("template", "other", CHART, f"--values={values}", "--set=crds.install=false")
    accepted = plane.kubectl("create", "--dry-run=server", "--filename=-", "-o=yaml", stdin=rendered).stdout
    (config_map,) = [each for each in yaml.safe_load_all(accepted) if each["kind"] == "ConfigMap"]
    settings = read_settings(config_map)
    assert (settings.excluded.groups, settings.excluded.usernames) == (("system:nodes", "ops"), ())
    assert [(kind.kind, namespace) for kind, namespace, _ in settings.filters.entries] == [
        ("Event", "*"),
        ("*", "lab"),
    ]
