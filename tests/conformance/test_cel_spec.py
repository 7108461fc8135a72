"""The conformance tests of google/cel-spec."""

import base64
import json
from collections import defaultdict

import pytest

from ostiary.lang.cel.access import build_map
from ostiary.lang.cel.values import Type, Uint
from ostiary.model.errors import EvalError, SourceError
from tests.support.cel import evaluate, typed
from tests.support.needs import shared

BY_FILE = defaultdict(list)
for each in json.loads(shared("corpus/cel-spec/tests.json").read_text(encoding="utf-8")):
    BY_FILE[each["file"]].append(each)

# Each expects a backslash before the `?`, though its literal has none. Google's C++ CEL gives what we give.
WRONG_EXPECTATIONS = {
    ("bytes_literals", "triple_single_quoted_unescaped_punctuation"),
    ("bytes_literals", "triple_double_quoted_unescaped_punctuation"),
}

DECODERS = {
    "null": lambda _: None,
    "bool": bool,
    "int": int,
    "uint": Uint,
    "double": float,
    "string": str,
    "bytes": base64.b64decode,
    "type": Type,
    "list": lambda items: [decode(item) for item in items],
    "map": lambda pairs: build_map(map(decode, pair) for pair in pairs),
}


def decode(tagged):
    ((tag, value),) = tagged.items()
    return DECODERS[tag](value)


def fault(case):
    values = {name: decode(value) for name, value in case["bindings"].items()}
    try:
        found = evaluate(case["expr"], values, checked=not case.get("disable_check"), strict_presence=True)
    except (EvalError, SourceError) as error:
        return None if case.get("error") else f"failed: {error}"
    return f"gave {found!r}" if case.get("error") or typed(found) != typed(decode(case["value"])) else None


@pytest.mark.parametrize("file", sorted(BY_FILE))
def test_every_case_holds_but_those_listed(file):
    surprises = [
        f"{case['name']}: {case['expr']} {found or 'is listed, but holds'}"
        for case in BY_FILE[file]
        if bool(found := fault(case)) != ((case["section"], case["name"]) in WRONG_EXPECTATIONS)
    ]
    assert not surprises, "\n".join(surprises)


def test_the_suite_is_whole():
    assert sum(map(len, BY_FILE.values())) == 1690
