"""Each way to read a package under each way in which `with` can replace it or its parts, against `opa`."""

import itertools

from tests.differential.comparison import Comparison
from tests.differential.rego_values import REFUSED, opa_refusals, opa_values, our_value

# Each case has a name of its own for LIB.
LIBRARIES = [
    "package LIB.x\na := 1\nb := a + 1\ns[x] { x := a }\no[k] := a { k := `k` }\nf(x) := [x, a]\nr.t := a\n"
    "default d := 0",
    "package LIB.y\nc := data.LIB.x.a\nnever.e { false }\n"
    "inner := v { v := data.LIB.x with data.LIB.x.b as 6 }",
]
READS = [
    *(f"data.LIB.x{path}" for path in ("", ".a", ".b", ".d", ".s", ".o.k", ".z", ".f(0)", ".r.t", "[_]")),
    *(f"data.LIB{path}" for path in ("", ".y", ".y.c", ".y.inner")),
]
REPLACEMENTS = [
    'with data.LIB.x as {"a": 5, "z": 6}',
    "with data.LIB.x as 3",
    'with data.LIB.x as {"a"}',
    'with data.LIB as {"x": {"a": 7}}',
    'with data.LIB.x.a as 8 with data.LIB.x as {"a": 5, "b": 4}',
    'with data.LIB.x as {"a": 5, "b": 4} with data.LIB.x.a as 8 with data.LIB.x.z as 9',
    'with data.LIB.x as {"a": 5} with data.LIB.x.f as 2',
    "with data.LIB.x.z as 9",
    'with data.LIB.x.r as {"u": 1}',
    'with data.LIB.x.o as {"u": 1}',
    "with data.LIB.x.r.t as 4",
    "with data.LIB.x.a.b as 4",
    "with data as {}",
]


def compare(rng, long):
    lines = [f"{read} {replacement}" for read, replacement in itertools.product(READS, REPLACEMENTS)]
    cases = [
        [each.replace("LIB", f"lib{at}") for each in (f"package c{at}\np := [v | v := {line}]", *LIBRARIES)]
        for at, line in enumerate(lines)
    ]
    refused = {at // len(cases[0]) for at in opa_refusals(list(itertools.chain(*cases)))}
    accepted = [at for at in range(len(cases)) if at not in refused]
    modules = [module for at in accepted for module in cases[at]]
    answers = opa_values(modules, [(f"data.c{at}.p", None) for at in accepted])
    by_case = dict(zip(accepted, answers, strict=True))
    for at, line in enumerate(lines):
        theirs, ours = by_case.get(at, REFUSED), our_value(cases[at], "p", None)
        yield Comparison(line, theirs, ours, known(line, theirs, ours))


def known(line, theirs, ours):
    if line.startswith("data.LIB.x[_] ") and REFUSED not in (theirs, ours):
        return "rego-replaced-parts" if set(map(str, theirs[0])) == set(map(str, ours[0])) else ""
    return "rego-replaced-parts" if line.startswith("data.LIB ") and _without_r(theirs) == ours else ""


def _without_r(value):
    if isinstance(value, dict):
        return {key: _without_r(item) for key, item in value.items() if (key, item) != ("r", {})}
    return list(map(_without_r, value)) if isinstance(value, list) else value
