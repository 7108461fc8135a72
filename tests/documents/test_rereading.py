import json

import pytest

from ostiary.documents.files import read_documents
from ostiary.documents.rereading import Rereader
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.model.errors import InputError
from tests.support.many_policies import cel_policy, classic_policy

FORMS = {
    "documents": lambda items: "".join(f"---\n{dump_yaml(each)}" for each in items),
    "a YAML List": lambda items: dump_yaml({"apiVersion": "v1", "kind": "List", "items": items}),
    "a JSON List": lambda items: json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=1),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_that_is_read_again_gives_what_the_plain_reader_does(tmp_path, form):
    def seen(documents):
        return [(each.body, each.line, each.origin("spec").line) for each in documents]

    file, reader = tmp_path / "all.yaml", Rereader()
    first, second, edited = cel_policy("a", "bad"), classic_policy("b", "bad"), classic_policy("b", "worse")
    for items in ([first, second], [first, edited], [edited, first], [first], [first, second]):
        file.write_text(FORMS[form](items))
        assert seen(reader.documents(file)) == seen(read_documents([file]))


def test_only_new_text_is_parsed(tmp_path):
    file, reader, specs = tmp_path / "all.yaml", Rereader(), []
    for label in ("bad", "worse"):
        file.write_text(FORMS["documents"]([cel_policy("edited", label), cel_policy("steady", "bad")]))
        specs.append([each.body["spec"] for each in reader.documents(file)])
    assert [before is after for before, after in zip(*specs, strict=True)] == [False, True]


@pytest.mark.parametrize("text", ["a: [", "a: 1\na: 2"], ids=["not YAML", "a key twice"])
def test_a_fault_in_one_document_refuses_the_file(tmp_path, text):
    (file := tmp_path / "all.yaml").write_text(f"kind: Good\n---\n{text}\n")
    with pytest.raises(InputError, match=r"all\.yaml:4"):
        Rereader().documents(file)
