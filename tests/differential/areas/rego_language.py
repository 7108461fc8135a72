"""Small Rego programs, made at random from the language's forms, against `opa`."""

import json
import re

from tests.differential.areas.jmespath_forms import some_value
from tests.differential.comparison import Comparison
from tests.differential.rego_values import ERROR, ILL_TYPED, REFUSED, opa_refusals, opa_values, our_value

# T is a term, L a line, and V a value of the input's or the variable x.
# fmt: off
TERMS = [
    "V", "V", "V", "V", "1", '"a"', "true", "false", "null", "[T, T]", "{T, T}", '{"k": T}', "(V + 1)", "(V - V)",
    "count(V)", "[z | z := V[_]]", "{z | V[z]}", "{k: z | z := V[k]}", "[1 | L]", "f(T)", "g(V)", "q", "s", "s[V]",
    'object.get(V, "a", T)', "V[0]", "V[V]", "(V == T)", "(V in V)", "({V} | {T})", "({V} & s)",
]
LINES = [
    "V", "not V", "T == T", "T != T", "V < T", "not V == T", "V[_]", "V[_] == T", "not f(V)", "f(V)", "g(V) == T",
    "T in V", "not T in V", "0, T in V", "every e in V { e != T }", "every k, e in V { V[k] == e }", "s[V]",
    "not s[V]", "not q", "[_, _] = V", "[V, 1] = [T, _]", '{"a": _} = V', "V = T", "is_string(V)",
    "q with input.a as T", "not q with input as T", "f(V) with f as 1", "count([1 | L]) > 0", "not count(V) > 1",
]
BINDINGS = [
    "x := input.a", "x := input.a[_]", "x := input[_][_]", "some x in input.a", "some x, _ in input.b", "input.a[x]",
    "some x; input[x]", "[x, _] := input.a", '{"a": x} := input.b', "x = input.b.a", "walk(input.a, [_, x])",
    "some [x] in input.a", "s[x]", "count(input.a, x)",
]
RULES = [
    "p[y] { B; L; y := T }", "p contains T if { B; L; L }", "p = T { B; L }", "p { B; L }\np { B; L }",
    "default p = 0\np = T { B; L }", "p = 1 { B; L } else = T { B; L } else = 3", "p[x] = T { B; L }",
    "p := [T | B; L]", "p.k[x] contains T if { B; L }", "p[x] { L; B }", "p = 1 { B; L }\np = 2 { B; L }",
]
HELPERS = [
    "f(x) { is_string(x) }\nf(x) { x == 1 }", "f(x) = x", "f([x, _]) = x\nf(1) = false",
    "default f(_) = false\nf(x) = x.a", "f(x) = 1 { x } else = 2", "f(x) = x[_]",
]
# fmt: on
COMMON = "g(x) = [x] { x != null }\nq = input.a { input.b }\ns[x] { x := input.b[_] }"
VALUES = ["x", "x", "x", "input.a", "input.b", "input.a.a", "input.b[0]", "input.none"]
LATE_BINDING = "p[x] { "  # starts the one form in which a line may read x before another binds it
FORMS = {"T": TERMS, "L": LINES, "B": BINDINGS, "V": VALUES}


def filled(rng, form, depth):
    def fill(found):
        return filled(rng, rng.choice(FORMS[found[0]] if depth > 0 else VALUES), depth - 1)

    return re.sub(r"\b[TLBV]\b", fill, form)


def compare(rng, long):
    programs = [
        f"{filled(rng, rng.choice(RULES), 3)}\n{rng.choice(HELPERS)}" for _ in range(700 if long else 60)
    ]
    modules = [f"package c{at}\nimport future.keywords\n{each}\n{COMMON}" for at, each in enumerate(programs)]
    refused = opa_refusals(modules)
    inputs = [{key: some_value(rng, 2) for key in "ab"} for _ in range(40)]
    cases = [
        (at, given) for at in range(len(modules)) if at not in refused for given in rng.sample(inputs, 4)
    ]
    accepted = [module for at, module in enumerate(modules) if at not in refused]
    answers = opa_values(accepted, [(f"data.c{at}.p", given) for at, given in cases])
    for (at, given), theirs in zip(cases, answers, strict=True):
        ours = our_value([modules[at]], "p", given)
        yield Comparison(
            f"{programs[at]}\non {json.dumps(given)}", theirs, ours, known(programs[at], theirs, ours)
        )
    for at, theirs in refused.items():
        ours = our_value([modules[at]], "p", {})
        if theirs == ILL_TYPED and ours != REFUSED:
            yield Comparison(programs[at], theirs, ours, "rego-types-not-checked")
        else:
            yield Comparison(
                programs[at],
                REFUSED,
                ours,
                "rego-line-order" if programs[at].startswith(LATE_BINDING) else "",
            )


def known(program, theirs, ours):
    """OPA evaluates a line's references first, so it may find the line undefined before it meets a conflict."""
    may_conflict = "f(x) = x[_]" in program and program.count("f(") > 1
    return "rego-conflict-unseen" if may_conflict and (theirs == ERROR) != (ours == ERROR) else ""
