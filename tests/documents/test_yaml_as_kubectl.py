"""Where kubectl's reading of a file is not what the YAML specification or PyYAML gives."""

import pytest

from ostiary.documents.files import read_documents
from ostiary.model.errors import InputError

BOM = "\ufeff"
POD = "apiVersion: v1\nkind: Pod\n"


@pytest.fixture
def read(tmp_path):
    def bodies(text):
        (tmp_path / "f.yaml").write_bytes(text.encode())
        return [document.body for document in read_documents([tmp_path / "f.yaml"])]

    return bodies


@pytest.mark.parametrize(
    ("text", "value"),
    [
        pytest.param("{a: 1, <<: {a: 2}}", {"a": 2}, id="merge after a key"),
        pytest.param("{<<: {a: 1}, <<: {a: 2}}", {"a": 2}, id="second merge"),
        pytest.param("{a: 0, <<: [{a: 1}, {a: 2}]}", {"a": 1}, id="first of a merged list"),
        pytest.param("{a: 1, <<: {a: 2}, a: 3}", {"a": 3}, id="key after a merge"),
        pytest.param('{!!merge "<<": {a: 2}}', {"a": 2}, id="tagged merge"),
        pytest.param("{!!str <<: {a: 2}}", {"<<": {"a": 2}}, id="tagged as text"),
        pytest.param("!!binary aG9zdA==", "host", id="binary"),
        pytest.param("|\n  a", "a\n", id="no line break at the end of the file"),
        pytest.param(
            r"""["it\'s", 'a\', b\'c, "\\'"]""", ["it's", "a\\", "b\\'c", "\\'"], id="escaped quote"
        ),
        pytest.param("[._5, .5_5]", ["._5", 0.55], id="underscore after a point"),
        pytest.param("0xFFFFFFFFFFFFFFFF", 2.0**64, id="unsigned"),
        pytest.param("1234567890123456789.0", 1234567890123456800, id="fewest digits"),
        pytest.param(
            "{3.14159265358979: a, 1e6: b, 1.50: c, 0x10: d, 1e39: e}",
            {"3.1415927": "a", "1e+06": "b", "1.5": "c", "16": "d", ".inf": "e"},
            id="numbers as keys",
        ),
    ],
)
def test_a_value_is_the_one_that_kubectl_sends(read, text, value):
    assert repr(read(f"v: {text}")) == repr([{"v": value}])


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(f"{BOM}a: 1\n---\n{BOM}b: 2\n", id="mark after the separator"),
        pytest.param(f"{BOM}---\na: 1\n{BOM}---\nb: 2\n", id="mark before the separator"),
        pytest.param(f"a: 1\r\n{BOM}# b\r\n---\r\nb: 2\r\n", id="mark before a comment"),
        pytest.param(f'{BOM}{{"a": 1.0}}{BOM}{{"b": 2}}', id="JSON files"),
        pytest.param("a: 1\n---# b\nb: 2\n", id="comment against the separator"),
    ],
)
def test_files_that_were_joined_give_each_document(read, text):
    assert repr(read(text)) == repr([{"a": 1}, {"b": 2}])


def test_json_keeps_the_characters_that_yaml_takes_for_line_breaks(read):
    assert read('{"a": "x\x85y\u2028 z"}') == [{"a": "x\x85y\u2028 z"}]


def test_the_items_of_any_kind_stand_in_its_place(read):
    hidden = "apiVersion: v1\nkind: ConfigMap\nitems:\n- {apiVersion: v1, kind: Pod}\n"
    assert read(hidden) == read(POD)


@pytest.mark.parametrize(
    "text", [f"{POD}{BOM}{POD}", "{<<: {a: 1}, a: 2, a: 3}", '{"a": "\\ud83d\\ude00", "a": 1}']
)
def test_a_key_that_is_written_twice_is_still_named(read, text):
    with pytest.raises(InputError, match="appears twice"):
        read(text)
