import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ostiary.documents.fields import Field
from ostiary.documents.files import find_files, read_documents
from ostiary.documents.yaml_reader import parse_documents, parse_value
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.model.errors import InputError
from ostiary.model.values import equal

POD = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: café\nspec:\n  containers:\n  - name: a\n    imagee: b\n"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2024-01-01", "2024-01-01"),
        ("1:30", "1:30"),
        ("1e3", 1000),
        ("1.0", 1),
        ("1.10", 1.1),
        ("0644", 420),
        ("0o644", 420),
        ("0x1F", 31),
        ("09", 9),
        ("1_000", 1000),
        ("yes", True),
        ("n", False),
        ("'yes'", "yes"),
        ("!!str 5", "5"),
        ("~", None),
        ("1.2.3", "1.2.3"),
        ("=", "="),
        ("99999999999999999999", 1e20),
    ],
)
def test_scalars_read_as_kubectl_reads_them(text, value):
    found = parse_value(f"a: {text}")["a"]
    assert (found, type(found)) == (value, type(value))


def test_keys_become_strings():
    assert parse_value("{80: a, true: b}") == {"80": "a", "true": "b"}


def test_merged_anchors_give_way_to_later_keys_and_share_nothing():
    body = parse_value("base: &b {x: [1], z: 1}\nother: {<<: *b, z: 2}")
    assert body["other"] == {"x": [1], "z": 2}
    assert body["other"]["x"] is not body["base"]["x"]


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(codecs.BOM_UTF8 + POD.encode(), id="byte-order mark"),
        pytest.param(POD.replace("\n", "\r\n").encode(), id="CRLF"),
        pytest.param(POD.encode("utf-16"), id="UTF-16"),
        pytest.param(POD.encode("utf-16-be"), id="UTF-16 with no mark"),
        pytest.param(
            f"---\n# Source: chart/templates/a.yaml\n---\n{POD}...\n---\n".encode(), id="Helm output"
        ),
        pytest.param(dump_yaml({"kind": "List", "items": [parse_value(POD)]}).encode(), id="List"),
    ],
)
def test_files_as_people_save_them_give_the_clean_result(tmp_path, data):
    (tmp_path / "POD.YAML").write_bytes(data)
    assert [document.body for document in read_documents([tmp_path])] == [parse_value(POD)]


def test_json_that_is_not_yaml_is_read():
    assert [each.body for each in parse_documents('{"a": "\\ud83d\\ude00"}\n{"b": 1}')] == [
        {"a": "😀"},
        {"b": 1},
    ]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("a:\n\tb: 1\n", "f.yaml:2: this line is indented with a tab", id="tab"),
        pytest.param("a:\xa01\nb: 2\n", "f.yaml:2: .* has a no-break space", id="no-break space"),
        pytest.param("```yaml\na: 1\n```\n", "f.yaml:1: this line is a Markdown fence", id="fence"),
        pytest.param("a: 1\nb: 2\na: 3\n", 'f.yaml:3: the key "a" appears twice', id="duplicate"),
        pytest.param(
            "a: {{ request.name }}\n", "f.yaml:1: a key is an object; put a value that", id="variable"
        ),
        pytest.param("a: *latest\n", "f.yaml:1: this alias has no anchor", id="wildcard"),
        pytest.param("a: !latest\n", "f.yaml:1: YAML reads what follows ! as a tag", id="negation"),
        pytest.param("a: !x.y == z\n", "f.yaml:1: YAML reads what follows ! as a tag", id="CEL negation"),
        pytest.param("a: !has(x) || y\n", "f.yaml:1: .* starts with ! in quotes", id="CEL disjunction"),
        pytest.param("a: .inf\n", "f.yaml:1: .inf has no JSON form", id="infinity"),
        pytest.param("[" * 100_000, "nested over 100 deep|nesting depth", id="nesting"),
        pytest.param(
            '{"a": "\\ud83d\\ude00", "b": ' + "[" * 300 + "]" * 300 + "}", "nested over", id="JSON nesting"
        ),
        pytest.param('{"a": "\\ud800"}', "half of a surrogate pair", id="lone surrogate"),
        pytest.param(BOMB, "aliases expand to over 100,000 values", id="alias bomb"),
        pytest.param(f"a: &a {'x' * 9000}\nb: [{'*a,' * 2000}]", "16,000,000 characters", id="aliased text"),
        pytest.param(
            f"a: &a {{{'x' * 900}: 1}}\nb: [{'*a,' * 20_000}]", "16,000,000 char", id="aliased keys"
        ),
        pytest.param("a: \x00", "f.yaml: not YAML or JSON", id="binary"),
    ],
)
def test_bad_text_is_refused_with_its_place_and_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_documents(text, "f.yaml")


def test_a_misspelt_field_gets_its_line_and_a_suggestion():
    (container,) = Field.root(parse_documents("# first\n" + POD, "f.yaml")[0])["spec"]["containers"]
    with pytest.raises(InputError) as raised:
        container.only("name", "image")
    assert str(raised.value) == (
        'f.yaml:9: Pod café: spec.containers[0].imagee:\n  unknown field "imagee"; did you mean "image"?'
    )


def test_long_keys_are_not_kept_again_for_each_value_under_them():
    key = "k" * 600
    (document,) = parse_documents(f"{key}:\n  {key}:\n" + "  - a: 1\n" * 1000)
    assert (len(document.lines), document.origin(f"{key}.{key}[7].a").line) == (2, 2)


def test_a_mounted_config_map_is_read_once(tmp_path):
    (tmp_path / "..data").mkdir()
    (tmp_path / "..data/a.yaml").write_text(POD)
    (tmp_path / "a.yaml").symlink_to("..data/a.yaml")
    (tmp_path / "loop").symlink_to(".")
    assert find_files([tmp_path, tmp_path / "a.yaml"]) == [tmp_path / "a.yaml"]


TEXT = st.text(max_size=8) | st.sampled_from(
    ["y", "1e3", "0o7", "null", "<<", "1:30", ".inf", "a: b", "a\nb "]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
def test_what_we_write_reads_back_the_same(value):
    assert equal(parse_value(dump_yaml({"a": value})), {"a": value})
