"""Files as kubectl reads them: scalars, merge keys, anchors, lists, and the seams between documents."""

import json
import tempfile
from pathlib import Path

from ostiary.documents.files import read_documents
from ostiary.model.errors import InputError
from tests.differential.comparison import Comparison
from tests.differential.programs import offline

WORDS = (
    *(
        "yes",
        "No",
        "ON",
        "oFF",
        "y",
        "N",
        "~",
        "null",
        "nULL",
        "=",
        "<<",
        "2024-01-01",
        "2001-12-14t21:59:43Z",
    ),
    *("1:30", "1.2.3", "500m", "1e3", "1Gi", "'yes'", '"1"', "!!str 5", "! 12", "!!float 1", '!!int "12"'),
    *("!!binary aG9zdA==", "!local 12", r'"it\'s"', r"'a\'", r'"\x41\u00e9\N"', "''", "'a''b'", "café"),
    *("9223372036854775808", "-9223372036854775809", "0xFFFFFFFFFFFFFFFF", "1234567890123456789.0", "1e400"),
)
KEYS = ("a", "b", "c", "d")
ODD_KEYS = ("80", "0x10", "010", "1.10", "3.14159265358979", "1e6", "1e-7", "on", "2024-01-01", '"<<"')
BLOCKS = ("|\n  a\n  b", "|-\n  a", "|+\n  a\n", ">\n  a\n  b\n\n  c", "|\n  # a\n  ---", "a\n  b")
SEAMS = ("\n---\n", "\n--- # a\n", "\n---# a\n", "\n---\n\ufeff", "\n---\n# empty\n---\n", "\n...\n---\n")
DOCUMENTS_PER_FILE = 10


def compare(rng, long):
    with tempfile.TemporaryDirectory() as name:
        files = {Path(name, f"{number}.yaml"): _file(rng, number) for number in range(300 if long else 20)}
        for path, (text, _) in files.items():
            path.write_bytes(text.encode())
        sent = _as_kubectl_sends(name)
        for path, (_, sources) in files.items():
            read = _as_read(path)
            for key, source in sources.items():
                yield Comparison(source, sent.get(key), read.get(key, "missing"))


def _file(rng, number):
    """A file's text, and the text of each object in it by name."""
    names = [f"o{number}-{index}" for index in range(DOCUMENTS_PER_FILE)]
    sources = {name: _document(rng, name) for name in names}
    first, *others = sources.values()
    text = rng.choice(("", "\ufeff", "---\n")) + first + "".join(rng.choice(SEAMS) + each for each in others)
    return (text + rng.choice(("", "\n"))).replace("\n", rng.choice(("\n", "\r\n"))), sources


def _document(rng, name):
    head = f"apiVersion: a.test/v1\nkind: Thing\nmetadata: {{name: {name}}}\n"
    if rng.random() < 0.1:
        item = f"{{apiVersion: a.test/v1, kind: Thing, metadata: {{name: {name}}}, v: {_scalar(rng)}}}"
        return f"apiVersion: v1\nkind: {rng.choice(('List', 'ThingList', 'ConfigMap'))}\nitems: [{item}]"
    anchors = f"one: &one {_mapping(rng, 1, ())}\ntwo: &two {_mapping(rng, 1, ('*one',))}\n"
    return f"{head}{anchors}v: {_mapping(rng, 2, ('*one', '*two'))}\nlast: {rng.choice(BLOCKS)}"


def _mapping(rng, depth, aliases):
    keys = rng.sample(KEYS, rng.randint(1, 3)) + rng.sample(ODD_KEYS, rng.randint(0, 1))
    entries = [f"{key}: {_value(rng, depth, aliases)}" for key in keys]
    for _ in range(rng.choice((0, 1, 1, 2)) if depth else 0):
        sources = rng.sample([*aliases, _mapping(rng, 0, ()), _mapping(rng, 0, ())], 2)
        entries.append(f"<<: {rng.choice((sources[0], '[' + ', '.join(sources) + ']'))}")
    rng.shuffle(entries)
    return "{" + ", ".join(entries) + "}"


def _value(rng, depth, aliases):
    if depth and rng.random() < 0.25:
        return rng.choice((*aliases, _mapping(rng, depth - 1, aliases)))
    return _scalar(rng)


def _scalar(rng):
    if rng.random() < 0.4:
        return rng.choice(WORDS)
    start = rng.choice(("", "", "-", "+")) + rng.choice(("0", "1", "9", ".", "0x", "0o", "0b"))
    return start + "".join(rng.choices("0011789._eEf", k=rng.randint(1, 5)))


def _as_kubectl_sends(folder):
    done = offline("kubectl", "patch", "--local", "-f", folder, "--type=json", "-p", "[]", "-o", "json")
    assert not done.returncode, done.stderr[:1000]
    decoder, sent = json.JSONDecoder(parse_int=_as_the_server_reads), {}
    for text in done.stdout.replace("\n}\n", "\n}\0").split("\0")[:-1]:
        body = decoder.decode(text)
        sent[body["metadata"]["name"]] = body
    return sent


def _as_the_server_reads(digits):
    return int(digits) if -(2**63) <= int(digits) < 2**63 else float(digits)


def _as_read(path):
    try:
        return {document.name: document.body for document in read_documents([path])}
    except InputError:
        return {}
