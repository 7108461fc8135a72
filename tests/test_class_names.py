"""A class's name means one thing in the whole source."""

import re
from collections import defaultdict

from tests.support.needs import ROOT

SOURCE_FOLDERS = ("src", "gateway", "workers", "proto", "loadtest")


def is_exempt(path):
    """Generated code, and the languages' syntax trees, whose nodes keep their grammar's names."""
    return "_pb2" in path.name or path.match("lang/*/tree.py")


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path in (path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*.py")):
        if not is_exempt(path):
            for name in re.findall(r"^class (\w+)", path.read_text(), re.MULTILINE):
                places[name].append(str(path.relative_to(ROOT)))
    assert "Request" in places
    assert {name: files for name, files in places.items() if len(files) > 1} == {}
