import json
import re
from collections import defaultdict
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from ostiary.cluster.status.entries import ENTRY_KIND, entry_problems
from ostiary.dialects.compiler import compile_documents
from ostiary.dialects.units import BINDINGS, DIALECTS
from ostiary.documents.fields import Field
from ostiary.documents.files import read_documents
from ostiary.tools.schemas.descriptions import Descriptions
from tests.support.command import ostiary
from tests.support.needs import shared
from tests.support.samples import NEEDS_TEAM, pod, validating

DESCRIBED = Descriptions()
# Types that exist only to be merged into others, and the one that no dialect reads strictly.
NEVER_READ = {
    *("Metadata", "Call", "Judgement", "Loop", "Edit", "Generated", "Logged", "CelPolicy", "Judging"),
    *("NativePolicy", "Located", "Mutator", "Tested", "InLanguage"),
}


def validator(*kinds):
    schema = json.loads(ostiary("schema", *kinds).out)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def type_at(document, path):
    (kind,) = (
        each
        for each in DESCRIBED.kinds
        if each.group == document.group and (document.kind in each.names or not each.names)
    )
    name = kind.spec
    for step in re.findall(r"\[|[^.\[\]]+(?![\d]*\])", path)[1:]:
        if step == "[":
            name = name.rpartition(" or ")[2].removeprefix("[]")
        elif name.startswith("{}"):
            name = name[2:]
        else:
            name = DESCRIBED.objects[name.partition(" or ")[0]][step].type
    return name.partition(" or ")[0]


@pytest.fixture(scope="module")
def catalogue():
    """The documents that load, and by described type the fields that the dialects allowed while they did."""
    files = [file for file in shared("corpus/policies").rglob("*.yaml") if file.stem == file.parent.name]
    library = shared("corpus/gatekeeper-library")
    loading, allowed, only = [], defaultdict(set), Field.only

    def watched(field, *known):
        if field.path.startswith("spec"):
            # Shared readers also look for blocks that some kinds do not have.
            with nullcontext() if field else suppress(KeyError):
                allowed[type_at(field.document, field.path)].update(known)
        return only(field, *known)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Field, "only", watched)
        rare = read_documents([Path(__file__).with_name("rare_fields.yaml")])
        compile_documents(rare)
        assert [entry_problems(each) for each in rare if each.kind == ENTRY_KIND] == [[]]
        for file in sorted(files):
            loaded = compile_documents(read_documents([file], locate=False), lambda unit, error: None)
            loading += (unit.document for unit in loaded.units.values())
    gatekeepers = [*library.rglob("template.yaml"), *library.rglob("constraint.yaml")]
    return [*rare, *loading, *read_documents(gatekeepers, locate=False)], allowed


def test_the_schemas_have_exactly_the_fields_that_the_dialects_read(catalogue):
    described = {name: set(fields) for name, fields in DESCRIBED.objects.items() if name not in NEVER_READ}
    assert dict(catalogue[1]) == described


def test_every_catalogue_policy_that_loads_validates(catalogue):
    check = validator()
    faults = [
        f"{document.file}: {error.json_path}: {error.message[:200]}"
        for document in catalogue[0]
        for error in check.iter_errors(document.body)
    ]
    assert len(catalogue[0]) > 550
    assert faults == []


def test_every_kind_that_runs_is_described():
    running = {(group, kind) for group, (_, kinds) in DIALECTS.items() for kind in kinds}
    described = {(kind.group, name) for kind in DESCRIBED.kinds for name in kind.names}
    assert running <= described
    assert {name for _, name in described - running} == {
        *BINDINGS,
        ENTRY_KIND,
        "Config",
        "SyncSet",
        "Provider",
    }


@pytest.mark.parametrize(
    ("document", "path"),
    [
        pytest.param(validating("a", "true", validationAction=["Deny"]), "$.spec", id="misspelt field"),
        pytest.param(
            validating("a", "true", validationActions=["Enforce"]), "$.spec.validationActions[0]", id="choice"
        ),
        pytest.param(validating("a", True), "$.spec.validations[0].expression", id="type"),
        pytest.param(
            NEEDS_TEAM | {"spec": {"rules": [{"name": "a"}]}}, "$.spec.rules[0]", id="missing field"
        ),
        pytest.param(NEEDS_TEAM | {"apiVersion": "kyverno.io/v3"}, "$.apiVersion", id="version"),
    ],
)
def test_a_mistake_is_found_at_its_field(document, path):
    assert [error.json_path for error in validator().iter_errors(document)] == [path]


def test_other_objects_pass_unless_kinds_are_named():
    assert validator().is_valid(pod("a"))
    only_classic = validator("clusterpolicy")
    assert only_classic.is_valid(NEEDS_TEAM)
    assert not only_classic.is_valid(pod("a"))
    assert not only_classic.is_valid(validating("a", "true"))


def test_a_misspelt_kind_gets_a_suggestion():
    done = ostiary("schema", "ValidatingPolcy")
    assert done.code == 2
    assert 'did you mean "ValidatingPolicy"' in done.err
