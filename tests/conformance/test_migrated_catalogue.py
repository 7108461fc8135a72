"""The catalogue's classic policies convert, keep their effect, and fit Kyverno's own CRDs."""

import pytest

from ostiary.analysis.schemas import Schemas
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.facts.files import FileFacts
from ostiary.model.request import request_for
from ostiary.tools.migrating.converter import convert
from ostiary.tools.migrating.verifying.comparison import SideBySide, describe
from ostiary.tools.migrating.verifying.samples import derived_requests
from tests.support.classic_policies import classic, of_kinds
from tests.support.command import ostiary, write
from tests.support.control_plane import ControlPlane
from tests.support.migrated_catalogue import catalogue_files, classic_units, cluster_of, suites_of
from tests.support.needs import shared

_USER = {"username": "someone", "groups": ["system:authenticated"]}


@pytest.fixture(scope="module")
def catalogue():
    """Each policy's folder, and its conversion."""
    schemas = Schemas()
    return [
        (file.parent, convert([unit], schemas)[0])
        for file in catalogue_files()
        for unit in classic_units(file)
    ]


def _effects(conversion):
    rules = conversion.unit.document.body["spec"].get("rules", ())
    return {key for rule in rules for key in rule} & {"validate", "mutate", "generate", "verifyImages"}


@pytest.mark.parametrize(("effects", "least"), [({"validate"}, 0.9), ({"mutate", "generate"}, 0.75)])
def test_most_policies_convert_exactly(catalogue, effects, least):
    done = [each.is_exact for _, each in catalogue if _effects(each) & effects]
    assert len(done) >= 70
    assert sum(done) >= least * len(done)


def test_each_has_the_originals_effect_on_its_suites_resources(catalogue):
    tried, differing = 0, []
    for folder, conversion in catalogue:
        for suite in () if conversion.refusals else suites_of(folder):
            comparison, facts = SideBySide(conversion), FileFacts(cluster_of(suite), complete=True)
            for subject in suite.subjects:
                for operation in ("CREATE", "UPDATE", "DELETE"):
                    request = request_for(subject.body, operation, user=suite.world.user or _USER)
                    tried += 1
                    found = comparison.differences(request, facts)
                    differing += [f"{folder.name}: {describe(request)}: {each.what}" for each in found]
    assert differing == []
    assert tried > 3000


def test_objects_can_be_made_for_each_rule_whatever_its_kind_and_its_fields(catalogue):
    rules = [rule for _, conversion in catalogue for rule in conversion.rules]
    names = [request.name for rule in rules for request in derived_requests(rule, 2, "", ["CREATE"])]
    assert len(names) == 2 * len(rules) > 600
    assert all(names)


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(controllers=False) as plane:
        plane.kubectl(
            "apply", "--server-side", "-f", shared("corpus/kyverno/config/crds/policies.kyverno.io")
        )
        plane.wait_for_crds()
        yield plane


@pytest.mark.cluster
def test_the_api_server_accepts_each_under_kyvernos_crds(catalogue, plane):
    documents = [document for _, each in catalogue for document in each.documents]
    for document in documents:
        if "namespace" in document["metadata"]:
            document["metadata"]["namespace"] = "default"
    stream = "---\n".join(map(dump_yaml, documents))
    plane.kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", stdin=stream)


@pytest.mark.cluster
@pytest.mark.parametrize("may_list_crds", [True, False])
def test_a_cluster_gives_the_plural_of_a_custom_kind(plane, tmp_path, may_list_crds):
    rule = {"match": of_kinds("DeletingPolicy"), "validate": {"pattern": {"spec": {"schedule": "0 *"}}}}
    policy, kubeconfig = write(tmp_path / "old.yaml", classic(rule)), plane.kubeconfig
    if not may_list_crds:
        plane.kubectl("create", "serviceaccount", "nobody")
        kubeconfig = plane.service_account_kubeconfig("default", "nobody")
    assert "Not exact" in ostiary("migrate", policy).err
    done = ostiary("migrate", policy, "--cluster", "--kubeconfig", kubeconfig)
    assert done.code == 0
    assert ("only their plurals" not in done.err) is may_list_crds
