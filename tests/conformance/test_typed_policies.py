"""The type checker over the public policies: it refuses no right one, and finds the slips that matter."""

from contextlib import suppress

from ostiary.analysis.schemas import Schemas
from ostiary.analysis.types.checker import check_types
from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.documents.files import read_documents
from ostiary.engine.evaluation import validate
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.lang.scope import Context
from ostiary.model.errors import InputError
from ostiary.model.request import request_for
from tests.chainsaw.suite import all_scenarios
from tests.support.migrated_catalogue import catalogue_files
from tests.support.needs import shared
from tests.support.samples import thing
from tests.support.slips import trials

# The test below proves this one wrong.
REAL_BUG = "other-vpol/check-nvidia-gpu/check-nvidia-gpu.yaml"


def as_in_a_cluster(documents=()):
    """A cluster's own schemas leave less doubt, and so refuse more."""
    schemas = Schemas(each.body for each in documents)
    schemas.kept.clear()
    return schemas


def checked(documents, schemas):
    """The findings of each policy that loads."""
    return [check_types(policy, schemas) for policy in compile_documents(documents, lambda *_: None).policies]


def refusals(results):
    return [finding for findings in results for finding in findings if finding.certain]


def test_the_catalogue_is_accepted_with_few_warnings():
    schemas = as_in_a_cluster()
    results = [each for file in catalogue_files() for each in checked(read_documents([file]), schemas)]
    assert len(results) > 500
    assert [each.origin.file for each in refusals(results)] == [str(shared("corpus/policies") / REAL_BUG)]
    assert sum(map(bool, results)) < len(results) / 8


def test_the_refused_policy_errs_for_every_pod_that_it_is_about():
    """It orders a quantity, which the API server sends as a string, with the number 0."""
    policies = compile_documents(read_documents([shared("corpus/policies") / REAL_BUG])).policies
    container = {"name": "a", "image": "a", "resources": {"limits": {"nvidia.com/gpu": "1"}}}
    request = request_for(thing("v1", "Pod", "p", "a", spec={"containers": [container]}))
    (result,) = validate(Snapshot(policies), Context(request, FileFacts())).finish()
    assert result.status == "error"
    assert "no such overload" in result.message


def test_gatekeepers_library_is_accepted():
    library, schemas = shared("corpus/gatekeeper-library"), as_in_a_cluster()
    results = checked(read_documents([library / "mutation"]), schemas)
    for template in library.rglob("template.yaml"):
        results += checked(
            read_documents([template, *template.parent.glob("samples/*/constraint*.yaml")]), schemas
        )
    assert len(results) > 80
    assert refusals(results) == []


def inline_objects(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if key == "resource" and isinstance(inner, dict):
            yield Document(inner)
        elif isinstance(inner, dict | list):
            yield from inline_objects(inner)


def test_no_policy_of_a_scenario_is_refused():
    """This takes in those that a scenario expects to be refused for another reason, too."""
    results, built_in = [], as_in_a_cluster()
    for scenario in all_scenarios():
        documents = []
        for file in scenario.folder.rglob("*.y*ml"):
            with suppress(InputError):
                for document in read_documents([file], locate=False):
                    documents += inline_objects(document.body) if document.kind == "Test" else [document]
        has_crds = any(each.kind == "CustomResourceDefinition" for each in documents)
        with suppress(InputError):
            results += checked(documents, as_in_a_cluster(documents) if has_crds else built_in)
    assert len(results) > 500
    assert refusals(results) == []


def test_nine_in_ten_slips_that_alter_a_verdict_are_found():
    tried = list(trials(["2026"]))
    assert len(tried) > 250
    assert sum(each.found for each in tried) >= 0.9 * len(tried)
