"""Assertion trees: in kyverno-json's policies, in `validate.assert`, and in a test's `checks`."""

import json
import re
import tempfile
from pathlib import Path

from tests.differential.classic_cases import ask_both, cluster_policy, random_pod, rule, several
from tests.differential.comparison import Comparison
from tests.differential.programs import offline
from tests.support.cel_policies import controller_of, resource
from tests.support.command import ostiary
from tests.support.needs import program

PAYLOAD = {
    **{"n": 1, "f": 1.5, "s": "text", "t": True, "z": None, "e": {}},
    **{"l": [1, 2], "m": {"a": "x", "b": "y"}, "o": [{"k": "a", "v": 1}, {"k": "b"}]},
}
LEAVES = [1, 2, 1.5, "text", "x", "1", "", True, False, None, [], [1, 2], [1, 3], {}, {"a": "x"}, {"k": "a"}]
LEAVES += ["(@)", "($c)", "($payload.l)", '(`{"a": "x"}`)', "(`[1]`)"]
FIELDS = [*PAYLOAD, "missing", "\\n\\", "(missing)", "(o[0])", "(o[].v)"]
# Each with the value that it should give.
EXPRESSIONS = {
    "n + f * `2`": 4,
    "(n + `6`) // `2` - -n": 4,
    "`-7` % `2`": -1,
    "f / `3` \u00d7 `2`": 1,
    "l[-1] * l[0]": 2,
    "s + n": None,
    "let $a = n, $b = l[1] in $a + $b": 3,
    "let $n = n in o[?v == $n].k": ["a"],
    "let $all = m in map(&$all.a, l)": ["x", "x"],
    "sort(m.*)": ["x", "y"],
    "o[*].k": ["a", "b"],
    "'$a + b = c'": "$a + b = c",
    "s[1:3]": "ex",
    "l[::-1]": [2, 1],
    "missing.[a]": None,
    "missing | [a]": [None],
    "z | {a: $c}": {"a": 1},
    "$": None,
    "$rule.identifier": "s",
    "[find_first(s, 't'), find_last(s, 't'), find_first(s, 't', `1`), find_first(s, 'q')]": [0, 3, 3, None],
    "[pad_left(s, `6`), pad_right(s, `5`, '-')]": ["  text", "text-"],
    "[trim_left(' a '), trim_right(s, 't'), upper(s), lower('A')]": ["a ", "tex", "TEXT", "a"],
    "from_items(zip(['a', 'b'], l))": {"a": 1, "b": 2},
    "group_by(o, &k).b": [{"k": "b"}],
    "[concat(s, s), json_parse('[1]'), wildcard('t*t', s)]": ["texttext", [1], True],
    "length(missing)": 0,
}
POD_TREES = [
    {"spec": {"~.containers": {"(ends_with(image, ':latest'))": False}}},
    {"spec": {"hostNetwork": False}},
    {"spec": {"(hostNetwork || `false`)": False}},
    {"spec": {"~.(volumes || `[]`)": {"(hostPath)": None}}},
    {"spec": {"(length(containers) <= $most)": True}},
    {"spec": {"containers->all": {"~i.(@)": {"(at($all, $i).name == name)": True}}}},
    {"spec": {"containers": [{"name": "app"}]}},
    {"spec": {"securityContext": {"fsGroup": "2000"}}},
    {"metadata": {"labels": {"app": "web"}}},
]
CHECKS = [
    {"status": "pass"},
    {"status": "fail"},
    {"name": "r"},
    {"(contains(message, 'passed'))": True},
]


def compare(rng, long):
    with tempfile.TemporaryDirectory() as folder:
        yield from compare_payload_policies(rng, Path(folder), 1500 if long else 200)
        yield from compare_checks(rng, Path(folder))
    yield from compare_rules(rng, 30 if long else 4)


def random_tree(rng):
    field = rng.choice(FIELDS)
    key = rng.choice([field, field, f"~.{field}", f"{field}->x"])
    return {key: rng.choice([*LEAVES, *([{"($x)": rng.choice(LEAVES)}] if key.endswith("x") else [])])}


def random_rule(rng):
    if rng.random() < 0.7:
        return {"assert": {"all": [{"check": random_tree(rng)}]}}
    simple = [{"n": 1}, {"n": 2}, {"s": "text"}, {"missing": 1}]

    def block(wrap):
        return {key: [wrap(each) for each in several(rng, simple)] for key in several(rng, ["any", "all"])}

    filters = {key: block(dict) for key in ("match", "exclude") if rng.random() < 0.5}
    return filters | {"assert": block(lambda tree: {"check": tree})}


def compare_payload_policies(rng, folder, count):
    bodies = [{"assert": {"all": [{"check": {f"({text})": value}}]}} for text, value in EXPRESSIONS.items()]
    bodies += [random_rule(rng) for _ in range(count)]
    shared = {"identifier": "s", "context": [{"name": "c", "variable": "(n)"}]}
    (folder / "payload.json").write_text(json.dumps(PAYLOAD))
    for start in range(0, len(bodies), 500):
        rules = [{"name": f"r{at}"} | shared | body for at, body in enumerate(bodies[start : start + 500])]
        written = resource("ValidatingPolicy", "p", "", "json.kyverno.io/v1alpha1", spec={"rules": rules})
        (folder / "policy.yaml").write_text(json.dumps(written))
        flags = ("--policy", folder / "policy.yaml", "--payload", folder / "payload.json")
        scanned = offline(
            "env", "KYVERNO_EXPERIMENTAL=true", program("kyverno"), "json", "scan", *flags
        ).stdout
        words = {"PASSED": "pass", "FAILED": "fail", "ERROR": "error"}
        theirs = {
            name: words[word] for name, word in re.findall(r"^- p / (r\d+) / text ([A-Z]+)", scanned, re.M)
        }
        out = ostiary("apply", flags[1], "--json", flags[3], "-p", "--output-format", "json")[1]
        ours = {each["rule"]: each["result"] for each in json.loads(out[out.index('{"') :])["results"]}
        for each in rules:
            yield Comparison(each, theirs.get(each["name"], "skip"), ours[each["name"]])


def compare_rules(rng, count):
    context = [{"name": "most", "variable": {"value": 2}}]
    policies = [
        cluster_policy(
            f"p{at}", [rule("r", context=context, validate={"assert": {"object": tree}})], autogen=""
        )
        for at, tree in enumerate(POD_TREES)
    ]
    subjects = [random_pod(rng, f"pod-{at}") for at in range(count)]
    subjects += [controller_of(kind, random_pod(rng, kind.lower())) for kind in ("Deployment", "CronJob")]
    theirs, ours = ask_both(policies, subjects)
    for key in sorted({*theirs.statuses, *ours.statuses}):
        yield Comparison((POD_TREES[int(key[0][1:])], key), theirs.statuses.get(key), ours.statuses.get(key))


def compare_checks(rng, folder):
    """Kyverno runs no checks in a test that has no results."""
    pods = [random_pod(rng, name) for name in ("good", "bad")]
    written = cluster_policy("p", [rule("r", validate={"pattern": {"metadata": {"name": "good"}}})])
    picks = [
        {},
        {"resource": {"metadata": {"name": "bad"}}},
        {"policy": {"kind": "Policy"}},
        {"rule": {"name": "r"}},
    ]
    checks = [{"match": pick, rng.choice(["assert", "error"]): tree} for pick in picks for tree in CHECKS]
    row = {"policy": "p", "rule": "r", "kind": "Pod", "resources": ["good"], "result": "pass"}
    test = resource("Test", "t", "", "cli.kyverno.io/v1alpha1", policies=["p.yaml"], resources=["pods.yaml"])
    files = {
        "p.yaml": [written],
        "pods.yaml": pods,
        "kyverno-test.yaml": [test | {"results": [row], "checks": checks}],
    }
    for name, documents in files.items():
        (folder / name).write_text("\n---\n".join(map(json.dumps, documents)))
    outputs = offline("kyverno", "test", folder).stdout, ostiary("test", folder)[1]
    yield Comparison(
        checks, *(re.search(r"\d+ tests passed and \d+ tests failed", each)[0] for each in outputs)
    )
