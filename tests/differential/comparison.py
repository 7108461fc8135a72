"""One compared result, the areas that yield them, and the table of differences that may stand."""

import pkgutil
import random
import re
from importlib import import_module
from typing import Any, NamedTuple

from tests.differential import areas
from tests.support.needs import ROOT

AREAS = [module.name for module in pkgutil.iter_modules(areas.__path__)]
TABLE = ROOT / "docs" / "differences.md"


class Comparison(NamedTuple):
    case: Any  # enough to reproduce it by hand
    theirs: Any
    ours: Any
    known: str = ""  # the row of the table that a difference here belongs to

    @property
    def differs(self):
        return not same(self.theirs, self.ours)

    def __str__(self):
        return f"{self.case}\n  theirs: {self.theirs}\n  ours:   {self.ours}"


def same(left, right):
    """Equality as JSON has it; to Python, True equals 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(map(same, left, right))
    return left == right and isinstance(left, bool) == isinstance(right, bool)


def run_area(name, seed, long):
    area = import_module(f"{areas.__name__}.{name}")
    return list(area.compare(random.Random(f"{name} {seed}"), long))


def documented_rows():
    return set(re.findall(r"^\| `([a-z0-9-]+)` \|", TABLE.read_text(), re.MULTILINE))
