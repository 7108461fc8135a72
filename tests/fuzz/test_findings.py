"""Inputs on which the fuzzer found a fault; and that no target hides one."""

import orjson
import pytest

from ostiary.documents.yaml_reader import parse_documents
from ostiary.lang.cel.parser import parse
from ostiary.model.errors import SourceError
from ostiary.model.request import request_for
from tests.fuzz import targets


def review_of(subject, **changes):
    request = request_for(targets.sample_pod()).raw | {"object": subject} | changes
    return orjson.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})


def without(key):
    return {name: value for name, value in targets.sample_pod().items() if name != key}


FINDINGS = {
    "an object with no apiVersion, under an apply configuration": (
        "review",
        lambda: review_of(without("apiVersion")),
    ),
    "an object that is not an object": ("review", lambda: review_of([1])),
}


@pytest.mark.parametrize(("target", "data"), FINDINGS.values(), ids=FINDINGS)
def test_what_the_fuzzer_found_stays_mended(target, data):
    assert targets.TARGETS[target](data()) is None


@pytest.mark.parametrize(
    ("target", "reaches", "data"),
    [
        ("yaml", "unwrap_list", b"a: 1"),
        ("cel", "root_scope", b"object.kind"),
        ("jmespath", "root_scope", b"request.kind"),
        ("rego", "root_scope", b"package p\nviolation[1] { input.review }"),
        ("policy", "Snapshot", b"[]\0"),
    ],
)
def test_a_target_lets_a_fault_through(monkeypatch, target, reaches, data):
    monkeypatch.setattr(targets, reaches, None)
    with pytest.raises(TypeError):
        targets.TARGETS[target](data)


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'''", "`"])
@pytest.mark.parametrize("target", ["cel", "jmespath", "rego"])
def test_an_unclosed_string_of_backslashes_does_not_hang_a_scanner(target, quote):
    assert targets.TARGETS[target]((quote + "\\" * 400).encode()) is None


def test_an_escaped_quote_does_not_close_a_cel_string():
    with pytest.raises(SourceError, match="not closed"):
        parse(r'"a\"')


def test_an_integer_past_64_bits_is_a_double_in_json_as_in_yaml():
    as_json = parse_documents(f'{{"n": [{2**63 - 1}, {10**30}, -0]}}', "a.json")
    as_yaml = parse_documents(f"'n': [{2**63 - 1}, {10**30}, -0]", "a.yaml")
    assert [repr(each.body) for each in (*as_json, *as_yaml)] == [repr({"n": [2**63 - 1, 1e30, 0]})] * 2
