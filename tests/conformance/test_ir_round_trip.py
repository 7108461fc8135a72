"""The IR of every public policy and exception is plain data: encoded and decoded, it is equal and judges alike."""

from collections import Counter

import msgspec
import pytest
from msgspec.structs import replace

from ostiary.backends.python.cache import precompile
from ostiary.dialects.compiler import broken_policy, compile_unit
from ostiary.dialects.units import sort_documents
from ostiary.documents.files import read_documents
from ostiary.model.errors import InputError
from ostiary.tools.offline.loading import Inputs
from tests.support.needs import shared
from tests.support.suites import corpus_suites, loaded_suites

GROUPS = (b"kyverno.io/v", b"admissionregistration.k8s.io/v", b"gatekeeper.sh/v")
SUITES = corpus_suites()


def decoded(compiled):
    return msgspec.json.decode(msgspec.json.encode(compiled), type=type(compiled))


def documents_in(file):
    text = file.read_bytes() if file.is_file() else b""
    try:
        return read_documents([file]) if b"spec:" in text and any(each in text for each in GROUPS) else []
    except InputError:
        return []


def units_under(root):
    """Each document comes with the bindings of its folder, and the template of a folder above."""
    for folder in sorted({file.parent for file in root.rglob("*.yaml")}):
        documents = [each for file in sorted(folder.glob("*.yaml")) for each in documents_in(file)]
        templates = documents_in(folder.parent.parent / "template.yaml")
        bindings = [each for each in documents if each.kind.endswith("Binding")]
        for document in (each for each in documents if each not in bindings):
            companions = bindings if document.kind.endswith("AdmissionPolicy") else templates
            try:
                yield from sort_documents([document, *companions]).units
            except InputError:
                continue


@pytest.mark.parametrize(
    ("root", "least"),
    [
        pytest.param("corpus/policies", {"kyverno.io": 300, "policies.kyverno.io": 100}, id="catalogue"),
        pytest.param(
            "corpus/kyverno",
            {"kyverno.io": 500, "policies.kyverno.io": 200, "admissionregistration.k8s.io": 15},
            id="Kyverno's suites",
        ),
        pytest.param("corpus/gatekeeper-library", {"constraints.gatekeeper.sh": 40}, id="Gatekeeper"),
        pytest.param("cases", {"kyverno.io": 10}, id="cases"),
    ],
)
def test_a_policy_is_equal_to_its_decoded_copy_and_the_backend_takes_it(root, least):
    seen = Counter()
    for unit in units_under(shared(root)):
        try:
            compiled = compile_unit(unit)
            seen[unit.document.group] += 1
        except InputError as error:
            if unit.is_exception:
                continue
            compiled = broken_policy(unit, error)
        copy = decoded(compiled)
        assert copy == compiled, unit.document.file
        assert precompile(copy) == "", unit.document.file
    assert Counter(least) <= seen


def results_of(suite, loaded):
    admitter = Inputs(loaded, [], suite.world, []).admitter()
    answers = (answer for subject in suite.subjects for answer in admitter.judge(subject).answers)
    return [result for answer in answers for result in answer.results]


@pytest.mark.parametrize("family", sorted({suite.family for suite in SUITES}))
def test_a_decoded_policy_gives_the_same_results(family):
    compared = 0
    for listed in [each for each in SUITES if each.family == family][::8]:
        for suite in loaded_suites(listed.file):
            loaded = suite.loaded
            copied = replace(
                loaded,
                policies=list(map(decoded, loaded.policies)),
                exceptions=list(map(decoded, loaded.exceptions)),
            )
            results = results_of(suite, loaded)
            assert results_of(suite, copied) == results, listed.name
            compared += len(results)
    assert compared
