"""A trace names the sub-expressions that decided a value."""

import pytest

from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.cel.environment import Environment
from tests.support.cel import scope_of

SPEC = {
    "replicas": 1,
    "containers": [{"name": "app", "image": "app:1"}, {"name": "proxy", "image": "proxy:latest"}],
    "labels": {"team": "a"},
}


@pytest.mark.parametrize(
    ("source", "clues"),
    [
        pytest.param(
            "has(o.replicas) && o.replicas >= 3 && o.missing",
            [("o.replicas >= 3", "false"), ("o.replicas", "1")],
            id="the first false part of a conjunction",
        ),
        pytest.param(
            "has(o.paused) || !has(o.labels)",
            [("has(o.paused)", "false"), ("has(o.labels)", "true")],
            id="every part of a false disjunction",
        ),
        pytest.param(
            "o.containers.all(c, !c.image.endsWith(':latest'))",
            [
                ("o.containers[1]", 'named "proxy"'),
                ("c.image.endsWith(':latest')", "true"),
                ("c.image", '"proxy:latest"'),
            ],
            id="the offending item",
        ),
        pytest.param(
            "o.labels.exists(k, k == 'owner')",
            [("a key of o.labels", '"team"'), ("k == 'owner'", "false"), ("k", '"team"')],
            id="each key that was tried",
        ),
        pytest.param(
            "has(o.paused) ? true : cel.bind(n, o.replicas, n > 1)",
            [("has(o.paused)", "false"), ("n > 1", "false"), ("n", "1")],
            id="the branch taken",
        ),
        pytest.param(
            "true && o.missing", [("o.missing", "error: no such key: missing, in `o.missing`")], id="an error"
        ),
    ],
)
def test_clues(source, clues):
    program = compile_cel(source, Environment(frozenset({"o"})))
    assert [(clue.text, clue.seen) for clue in program.trace(scope_of({"o": SPEC}))] == clues
