"""The streaming reader gives what the plain one gives: the same values, lines and faults."""

import io
import json
import re
import sys
from pathlib import Path
from random import Random

import pytest
import yaml

from ostiary.documents import list_items, spool, streaming, text_blocks
from ostiary.documents.files import find_files, read_documents
from ostiary.documents.streaming import UnlocatedDocument, stream_documents
from ostiary_loadtest.traffic.mix import pod_samples
from tests.support.needs import shared

SCALARS = r"""
a;yes;No;on;y;~;null;0644;0o17;0x1F;1_000;1e3;1.0;-1;.5;.inf;1e999;2024-01-01;1:30;99999999999999999999;=;<<
a b;a #b;a#b;a: b;a:b;a:;-a;-;- a;--b=c;?;? a;:a;@a;%a;`a;a, b;a]; ;#c;é;😀;---;...;it's;it\'s
"a";"a" #b;"a"#b;"a" b;"a: b";"a\n";"a\'";"a;"";'a';'it''s';'a;'yes';'a\';"\ud83d\ude00"
{};[];{} #c;{ };[a, b];{a: 1};{a: 1, a: 2};[a,;{{ a }};&x a;&x;*x;&x [*x];!a;!!str 1;!!binary aG9zdA==;! a
|;|-;|+;>;>-;|2;| #c
""".strip().replace("\n", ";").split(";")  # fmt: skip
KEYS = [
    *"abcdefg",
    "items",
    "kind",
    "a.b/c",
    "a:b",
    "a b",
    "y",
    "80",
    "1.5",
    "~",
    "<<",
    '"a"',
    "'y'",
    '""',
    "-a",
]
NOISE = [
    *" \t\n\r:-#'\"{}[],&*|%\x85\xa0\u2028\ufeff\x00",
    "\n\n",
    "\n#c\n",
    "\n  #c\n",
    "\n...\n",
]
SEAMS = [
    "---\n",
    "--- # a\n",
    "---#a\n",
    "---\n\ufeff",
    "...\n---\n",
    "--- ",
    "---\n# a\n",
]
JSON_VALUES = ["1", "1.0", "-0", "1e3", "1e999", "NaN", "null", '"a"', '"é"', r'"\ud83d\ude00"', r'"\ud800"']
JSON_VALUES += ["[]", "99999999999999999999", '{"a": 1, "a": 2}', "[" * 97 + "]" * 97, "[" * 98 + "]" * 98]
ODD_LINE_BREAK = re.compile("[\x85\u2028]|\r(?!\n)")  # libyaml counts these, and editors do not
ROUNDS = 700
PODS = [sample.manifest for sample in pod_samples(12)]


@pytest.fixture(params=[False, True], ids=["in memory", "in small blocks"])
def blocks(request, monkeypatch):
    if request.param:
        for module in (text_blocks, streaming, list_items):
            monkeypatch.setattr(module, "BLOCK_SIZE", 61)
        monkeypatch.setattr(spool, "_HELD_BYTES", 500)


def streamed(path):
    duplicates, faults = [], []
    return list(stream_documents([path], duplicates.append, faults.append)), duplicates, faults


def assert_reads_as_the_plain_reader(path):
    """Return the number of documents that a quick reader gave."""
    duplicates, faults = [], []
    plain = read_documents([path], on_duplicate=duplicates.append, on_fault=faults.append)
    found, found_duplicates, found_faults = streamed(path)
    text = path.read_bytes()
    assert repr([each.body for each in found]) == repr([each.body for each in plain]), text
    assert bool(found_faults) == bool(faults), text
    if not faults:
        assert {each.problem for each in found_duplicates} == {each.problem for each in duplicates}, text
    if not ODD_LINE_BREAK.search(text.decode()):
        assert list(map(str, found_faults)) == list(map(str, faults)), text
        for mine, theirs in zip(found, plain, strict=True):
            if theirs.line:  # The plain reader has none for JSON that is not YAML.
                assert (mine.line, mine.origin("kind")) == (theirs.line, theirs.origin("kind")), text
    return sum(isinstance(each, UnlocatedDocument) for each in found)


def mapping_lines(rng, depth):
    lines = []
    for key in rng.sample(KEYS if rng.random() < 0.15 else KEYS[:7], rng.randint(1, 3)):
        pad = " " * rng.choice((1, 2, 2, 4))
        form = rng.random()
        if depth and form < 0.2:
            lines += [f"{key}:", *(pad + line for line in mapping_lines(rng, depth - 1))]
        elif depth and form < 0.4:
            pad = rng.choice(("", pad))
            lines += [f"{key}:", *(pad + line for line in sequence_lines(rng, depth - 1))]
        else:
            lines += scalar_lines(rng, f"{key}: ")
    return lines


def sequence_lines(rng, depth, mappings=0.5):
    lines = []
    for _ in range(rng.randint(1, 3)):
        if rng.random() < mappings:
            first, *others = mapping_lines(rng, depth)
            lines += [f"- {first}", *(f"  {line}" for line in others)]
        else:
            lines += scalar_lines(rng, "- ")
    return lines


def scalar_lines(rng, start):
    value = rng.choice(SCALARS if rng.random() < 0.4 else SCALARS[:12])
    goes_on = value[:1] in ("|", ">") or rng.random() < 0.04
    more = rng.choices(["", "  b", "   c", "  # d", "# e", "  - f", "  g: h", "  "], k=3 * goes_on)
    return [start + value, *more]


def yaml_document(rng):
    if rng.random() < 0.6:
        return "\n".join(mapping_lines(rng, 3)) + "\n"
    pad = rng.choice(("", "", "  "))
    items = "".join(f"{pad}{line}\n" for line in sequence_lines(rng, 1, mappings=0.95))
    kind = rng.choice(("kind: List\n", "kind: PodList\n", "kind: Pod\n", ""))
    return rng.choice((f"apiVersion: v1\nitems:\n{items}{kind}", f"{kind}items:\n# c\n{items}"))


def json_document(rng):
    def item():
        value = rng.choice(JSON_VALUES if rng.random() < 0.4 else JSON_VALUES[:4])
        return f'{{"v": {value},\n "{rng.choice(("kind", "kind", "kind", "items"))}": "Pod"}}'

    items = [item() for _ in range(rng.randint(0, 4))]
    array = "[" + ",\n".join(items) + "]"
    kind = rng.choice(("List", "PodList", "Pod", ""))
    return rng.choice((array, "\n".join(items), f'{{"n": 123, "items": {array},\n"kind": "{kind}"}}')) + "\n"


def yaml_file(rng):
    later = rng.choices((yaml_document, yaml_document, json_document), k=rng.choice((0, 0, 2)))
    return yaml_document(rng) + "".join(rng.choice(SEAMS) + document(rng) for document in later)


def damaged(rng, text):
    if rng.random() < 0.4:
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(("", *NOISE)) + text[at + rng.randint(0, 1) :]
    return text.replace("\n", rng.choice(("\n", "\n", "\r\n")))


@pytest.mark.parametrize("text_of", [yaml_file, json_document])
def test_random_files_read_as_the_plain_reader_reads_them(tmp_path, blocks, text_of):
    rng, quick = Random(18), 0
    for _ in range(ROUNDS):
        (tmp_path / "f.yaml").write_bytes(damaged(rng, text_of(rng)).encode())
        quick += assert_reads_as_the_plain_reader(tmp_path / "f.yaml")
    assert quick > ROUNDS / 5


def test_the_catalogue_reads_as_the_plain_reader_reads_it():
    files = find_files([shared("corpus/policies")])[::12]
    assert sum(map(assert_reads_as_the_plain_reader, files)) > len(files) / 2


LISTING = {"apiVersion": "v1", "items": PODS, "kind": "List", "metadata": {"resourceVersion": ""}}
FORMS = {
    "YAML List": yaml.safe_dump(LISTING),
    "JSON List": json.dumps(LISTING, indent=4),
    "JSON List on one line": json.dumps(LISTING),
    "JSON array": json.dumps(PODS, indent=1),
    "JSON lines": "\n".join(map(json.dumps, PODS)),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_what_programs_write_never_needs_the_plain_reader(monkeypatch, blocks, text, encoding):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode(encoding))))
    monkeypatch.setattr("ostiary.documents.yaml_reader._Reader", None)
    assert [each.body for each in streamed(Path("-"))[0]] == PODS


def test_documents_in_block_style_never_need_the_plain_reader(tmp_path, monkeypatch):
    (tmp_path / "f.yaml").write_text(yaml.safe_dump_all(PODS))
    monkeypatch.setattr("ostiary.documents.yaml_reader._Reader", None)
    assert [each.body for each in streamed(tmp_path / "f.yaml")[0]] == PODS


@pytest.mark.parametrize(
    ("data", "line", "problem"),
    [
        pytest.param(b"a: 1\n---\n" * 40 + b"b: \xe9\n", 81, "is not UTF-8", id="a late byte"),
        pytest.param(b"kind: List\nitems:\n" + b"- a: 1\n" * 40 + b"- a: b: c\n", 43, "not valid", id="item"),
        pytest.param(b"".join(b" " * n + b"a:\n" for n in range(102)), 101, "nested over 100", id="nesting"),
    ],
)
def test_a_late_fault_spoils_what_it_is_part_of(tmp_path, blocks, data, line, problem):
    (tmp_path / "f.yaml").write_bytes(data)
    documents, _, (fault,) = streamed(tmp_path / "f.yaml")
    assert (documents, fault.origin.line, problem in fault.problem) == ([], line, True)


def test_a_directive_stays_with_the_document_after_it(tmp_path, blocks):
    (tmp_path / "f.yaml").write_text("%YAML 1.1\n---\na: 1\n...\n%YAML 1.1\n# b\n---\nb: 2\n---\nc: 3\n")
    assert assert_reads_as_the_plain_reader(tmp_path / "f.yaml") == 1


def test_a_separator_cannot_follow_json_objects_that_have_none_between_them(tmp_path):
    (tmp_path / "f.yaml").write_text('{"a": 1}\n{"b": 2}\n---\nc: 3\n')
    documents, _, (fault,) = streamed(tmp_path / "f.yaml")
    assert (len(documents), fault.origin.line) == (3, 3)


def test_aliases_are_counted_over_a_whole_document(tmp_path):
    value = "[&a [" + "x, " * 300 + "], " + "*a, " * 200 + "]"
    (tmp_path / "f.yaml").write_text(f"a: {value}\nb: {value}\n")
    assert "aliases expand to over 100,000" in streamed(tmp_path / "f.yaml")[2][0].problem


def test_only_a_list_may_be_larger_than_a_document_may_be(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "MAX_FILE_BYTES", 2000)
    bad_item = FORMS["YAML List"].replace("kind: Pod", "kind: a: b")
    (tmp_path / "f.yaml").write_text("---\n".join((FORMS["YAML List"], "[a]\n" * 999, bad_item)))
    documents, _, faults = streamed(tmp_path / "f.yaml")
    assert len(documents) == len(PODS)
    assert [fault.problem[:14] for fault in faults] == ["this document ", "not valid YAML"]


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "f.yaml", "wb") as file:
        file.truncate(streaming.MAX_STREAMED_BYTES + 1)
    assert streamed(tmp_path / "f.yaml")[2][0].problem == "is larger than 1,024 MiB; split it"


def test_a_spool_works_with_no_folder_to_write_in(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    records = spool.SpooledList()
    records.extend(["a" * 700_000, "b" * 700_000, "c"])
    assert [each[0] for each in records] == ["a", "b", "c"]
