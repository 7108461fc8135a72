"""Finds rules whose cost grows quickly with the object or with the cluster."""

from collections.abc import Iterator

from ostiary.analysis.cost import cluster_wide_lists, loop_depths, requests_per_item
from ostiary.ir.policy import Policy
from ostiary.tools.linting.problems import Problem
from ostiary.tools.linting.written import written_rules

_IN_A_LOOP = "makes a lookup for each item of a list, one after another; fetch one list before the loop"
_WHOLE_CLUSTER = (
    "lists a kind across the whole cluster on every review; name a namespace or a label selector, "
    "or keep the list in a GlobalContextEntry"
)


def check_costs(policy: Policy) -> Iterator[Problem]:
    for rule in written_rules(policy):
        for origin in requests_per_item(rule):
            yield Problem("unbounded-cost", "warning", _IN_A_LOOP, origin)
        for origin in cluster_wide_lists(rule):
            yield Problem("unbounded-cost", "warning", _WHOLE_CLUSTER, origin)
        for depth, origin in loop_depths(rule):
            if depth > 1:
                yield Problem("unbounded-cost", "note" if depth == 2 else "warning", _nested(depth), origin)


def _nested(depth: int) -> str:
    growth = "square" if depth == 2 else f"power {depth}"
    return (
        f"nests {depth} loops over lists that the request sizes, so its cost grows with the {growth} of "
        "their length, and a large object exceeds the budget; test the sizes first, or look items up in a map"
    )
