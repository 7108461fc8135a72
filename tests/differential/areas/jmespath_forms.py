"""Every form of JMESPath, nested at random, on values with keys that are missing, null or of another type."""

import json

from tests.differential.comparison import Comparison
from tests.differential.jmespath_values import holder, values_of

# The program panics if `contains` compares two lists, and `sort_by` would reorder the request but for `[:]`.
# fmt: off
SHAPES = [
    "X.a", "X.b", "X.a.b", "X[0]", "X[-1]", "X[0].a", "X[1:]", "X[::-1]", "X[:1].a", "X[]", "X[].a", "X[][]",
    "X[*]", "X[*].a", "X[*].a[0]", "X[*][0]", "X[*].a[]", "X[*].[a, b]", "X[?Y]", "X[?Y].a", "X[?a][?b]",
    "X.[a, b]", "X.[a][0]", "X.type(@)", "X[*].type(a)", "X | Y", "X | [0]", "X | type(@)", "(X)", "(X).a",
    "X || X", "X && X", "!X", "!(X)", "X == X", "X != X", "X < X", "X >= `1`", "X == `null`", "[X, X]",
    "length(X)", "not_null(X, X)", "to_array(X)", "to_string(X)", "contains(X, 'a')", "map(&Y, X)",
    "length(X.* || `[]`)", "length(X.*.a || '')", "sort_by((X)[:], &Y)", "max_by(X, &Y)",
]
# fmt: on
# Braces cannot nest inside a variable, so these stand outermost.
OUTERMOST = ["X"] * 12 + ["X.{k: a}", "{k: X}.k", "X[*].{k: a, l: b}"]
OF_THE_REQUEST = ["request.object.a", "request.object.a", "request.object.b", "request.object.none"]
OF_AN_ITEM = ["a", "b", "none", "@"]


def some_expression(rng, depth, starts, shapes=SHAPES):
    if depth == 0:
        return rng.choice(starts)
    return "".join(
        some_expression(rng, rng.randrange(depth), OF_AN_ITEM if piece == "Y" else starts)
        if piece in "XY"
        else piece
        for piece in rng.choice(shapes)
    )


def some_value(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([None, True, False, 0, 1, 1.5, "", "a"])
    if rng.random() < 0.5:
        return [some_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return {key: some_value(rng, depth - 1) for key in "ab" if rng.random() < 0.7}


def compare(rng, long):
    plain = [shape.replace("X", "request.object.a").replace("Y", "a") for shape in SHAPES]
    nested = [
        rng.choice(OUTERMOST).replace("X", some_expression(rng, 3, OF_THE_REQUEST))
        for _ in range(800 if long else 60)
    ]
    fixed = [{}, {"a": [{"a": 1}, {"b": [2]}], "b": {"a": {}}}]
    random = [{key: some_value(rng, 3) for key in "ab"} for _ in range(4 if long else 1)]
    resources = [holder(f"v{at}", **fields) for at, fields in enumerate(fixed + random)]
    for expression, resource, theirs, ours in values_of(plain + nested, resources):
        given = json.dumps({key: resource[key] for key in "ab" if key in resource})
        yield Comparison(f"{expression} on {given}", theirs, ours)
