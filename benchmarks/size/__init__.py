"""Reviews and changes among 3,000 policies and 5,000 exceptions.

`python -m benchmarks.size POLICIES [PART...]` runs some of `reviews`, `files` and `cluster` at another size.
"""

from collections.abc import Collection
from importlib import import_module

from benchmarks.harness import Report

POLICIES = 3000
PARTS = ("reviews", "files", "cluster")


def run(report: Report, policies: int = POLICIES, parts: Collection[str] = PARTS) -> None:
    for part in parts:
        import_module(f"benchmarks.size.{part}").run(report, policies, policies * 5 // 3)
