"""The catalogue's classic policies convert, keep their effect, and fit Kyverno's own CRDs."""

import pytest

from ostiary.dialects.units import Unit
from ostiary.facts.files import FileFacts
from ostiary.model.files import read_documents
from ostiary.model.request import request_for
from ostiary.model.yaml_writer import dump_yaml
from ostiary.tools.linting.schemas import Schemas
from ostiary.tools.migrating.converter import convert
from ostiary.tools.migrating.verification import Comparison, describe
from tests.support.control_plane import ControlPlane
from tests.support.needs import shared
from tests.support.suites import loaded_suites

_USER = {"username": "someone", "groups": ["system:authenticated"]}


@pytest.fixture(scope="module")
def catalogue():
    """Each policy's folder, and its conversion."""
    files = sorted(
        file for file in shared("corpus/policies").rglob("*.yaml") if file.stem == file.parent.name
    )
    schemas = Schemas()
    return [
        (file.parent, convert([Unit(document)], schemas)[0])
        for file in files
        for document in read_documents([file])
        if document.group == "kyverno.io"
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
        file = folder / ".kyverno-test" / "kyverno-test.yaml"
        for suite in loaded_suites(file) if file.exists() and not conversion.refusals else ():
            comparison, world = Comparison(conversion), suite.world
            sources = [each for listed in world.clone_sources.values() for each in listed]
            facts = FileFacts([*world.namespaces, *world.supplied, *sources, *world.resources], complete=True)
            for subject in suite.subjects:
                for operation in ("CREATE", "UPDATE", "DELETE"):
                    request = request_for(subject.body, operation, user=suite.user.info or _USER)
                    tried += 1
                    found = comparison.differences(request, facts)
                    differing += [f"{folder.name}: {describe(request)}: {each.what}" for each in found]
    assert differing == []
    assert tried > 3000


@pytest.mark.cluster
def test_the_api_server_accepts_each_under_kyvernos_crds(catalogue):
    documents = [document for _, each in catalogue for document in each.documents]
    for document in documents:
        if "namespace" in document["metadata"]:
            document["metadata"]["namespace"] = "default"
    with ControlPlane(controllers=False) as plane:
        plane.kubectl(
            "apply", "--server-side", "-f", shared("corpus/kyverno/config/crds/policies.kyverno.io")
        )
        plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
        stream = "---\n".join(map(dump_yaml, documents))
        plane.kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", stdin=stream)
