"""`apply --output-format sarif`, `junit` and `github`."""

import io
import json
import re
import subprocess
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import jsonschema
import pytest

from tests.support.command import ostiary, write
from tests.support.needs import program, tool_file
from tests.support.samples import NEEDS_TEAM, classic, pod, rule, thing, validating

APPLY = ("apply", "policies", "-r", "manifests")
NASTY = 'a]]><b & "c" 100%0A {0} [x](y)\r\n::error::forged \x1b[0m\x00 é'


def valid_sarif(text):
    schema = json.loads(tool_file("share/sarif-schema.json").read_text())
    log = json.loads(text)
    jsonschema.Draft4Validator(schema).validate(log)
    (run,) = log["runs"]
    assert {each["ruleId"] for each in run["results"]} <= {
        each["id"] for each in run["tool"]["driver"]["rules"]
    }
    return run


def sarif_problems(text):
    for result in valid_sarif(text)["results"]:
        place = result["locations"][0]["physicalLocation"]
        yield result["ruleId"], unquote(place["artifactLocation"]["uri"]), place["region"]["startLine"]


def junit_problems(text):
    for case in ElementTree.fromstring(text).iter("testcase"):
        if {each.tag for each in case} & {"failure", "error"}:
            yield case.get("classname"), case.get("file"), int(case.get("line", 1))


def github_problems(text):
    for line in text.splitlines():
        written = re.fullmatch("::(?:error|warning) (.*?)::.*", line)[1]
        properties = {
            key: unquote(value) for key, value in (each.split("=", 1) for each in written.split(","))
        }
        yield properties["title"], properties["file"], int(properties.get("line", 1))


@pytest.fixture(params=["sarif", "junit", "github"])
def problems(request, project):
    """Gives the check, the file and the line of each problem."""
    read = {"sarif": sarif_problems, "junit": junit_problems, "github": github_problems}[request.param]
    return lambda *words: list(read(ostiary(*words, "--output-format", request.param).out))


def pipe(monkeypatch, text):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))


def test_a_violation_is_at_its_objects_first_line(problems):
    assert problems(*APPLY) == [("needs-team/team", "manifests/pods.yaml", 12)]


def test_a_clean_run_has_no_problem(problems):
    assert problems("apply", "policies", "-r", write(Path("good.yaml"), pod("good", team="shop"))) == []


@pytest.mark.parametrize(
    ("text", "line"),
    [
        pytest.param("# a comment\n\n---\n# another\napiVersion: v1\nkind: Pod\n", 5, id="after comments"),
        pytest.param("\ufeff---\r\napiVersion: v1\r\nkind: Pod\r\n", 2, id="from Windows"),
        pytest.param(
            "apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: Pod\n", 4, id="in a list"
        ),
        pytest.param('{"kind": "List", "items": [\n\n{"apiVersion": "v1", "kind": "Pod"}]}', 3, id="in JSON"),
        pytest.param(
            "---\n# Source: theirs/templates/a.yaml\napiVersion: v1\nkind: Pod\n", 3, id="a copy of a chart's"
        ),
    ],
)
def test_the_line_is_found_however_the_file_is_written(problems, text, line):
    Path("a b,c:%41é.yaml").write_bytes(text.encode())
    assert problems("apply", "policies", "-r", "a b,c:%41é.yaml") == [
        ("needs-team/team", "a b,c:%41é.yaml", line)
    ]


def test_helms_output_leads_to_the_template(problems, monkeypatch):
    write(Path("deploy/Chart.yaml"), {"apiVersion": "v2", "name": "shop", "version": "1.0.0"})
    write(Path("deploy/templates/pods.yaml"), pod("good", team="shop"), pod("bad"))
    write(Path("deploy/templates/list.yaml"), {"apiVersion": "v1", "kind": "List", "items": [pod("listed")]})
    rendered = subprocess.check_output([program("helm"), "template", "deploy"], text=True)

    def files(*words):
        pipe(monkeypatch, rendered)
        return sorted(file for _, file, _ in problems("apply", "policies", *words))

    Path("rendered.yaml").write_text(rendered)
    assert files("-r", "-") == ["shop/templates/list.yaml", "shop/templates/pods.yaml"]
    for source in ("-", "rendered.yaml"):
        assert files("-r", source, "--helm-chart=deploy") == [
            "deploy/templates/list.yaml",
            "deploy/templates/pods.yaml",
        ]


def test_standard_input_has_lines_too(problems, monkeypatch):
    pipe(monkeypatch, Path("manifests/pods.yaml").read_text())
    assert problems("apply", "policies", "-r", "-") == [("needs-team/team", "stdin", 12)]


def test_what_cannot_be_used_is_listed_beside_the_violations(problems):
    broken = write(Path("policies/broken.yaml"), validating("broken", "object."))
    line = next(at for at, text in enumerate(broken.read_text().splitlines(), 1) if "object." in text)
    Path("manifests/typo.yaml").write_text("apiVersion: v1\nkind: Pods\n")
    assert sorted(problems(*APPLY, "-r", "absent.yaml")) == [
        ("broken-policy", "policies/broken.yaml", line),
        ("invalid-input", "manifests/typo.yaml", 2),
        ("missing-input", "absent.yaml", 1),
        ("needs-team/team", "manifests/pods.yaml", 12),
    ]


def test_a_run_that_cannot_start_still_gives_a_document(problems):
    assert problems(*APPLY, "--values-file", "absent.yaml") == [("missing-input", "absent.yaml", 1)]


def test_an_objects_text_stays_text(problems):
    quoting = rule("r", validate={"message": "no {{ request.object.metadata.annotations.note }}", "deny": {}})
    write(Path("quoting.yaml"), classic("p", quoting))
    Path("pod.json").write_text(
        json.dumps(pod("x") | {"metadata": {"name": NASTY, "annotations": {"note": NASTY}}})
    )
    assert problems("apply", "quoting.yaml", "-r", "pod.json") == [("p/r", "pod.json", 1)]
    (result,) = valid_sarif(ostiary("apply", "quoting.yaml", "-r", "pod.json", "--output-format=sarif").out)[
        "results"
    ]
    assert "100%0A {{0}} [x] (y)\n::error" in result["message"]["text"]


def test_sarif_describes_the_rule_and_says_whether_all_was_judged(project):
    titled = NEEDS_TEAM["metadata"] | {"annotations": {"policies.kyverno.io/title": "Name a team"}}
    write(Path("policies/team.yaml"), NEEDS_TEAM | {"metadata": titled})
    done = ostiary(*APPLY, "--output-format=sarif", "--audit-warn")
    run = valid_sarif(done.out)
    assert (done.code, "pass: 1, fail: 0, warn: 1" in done.err) == (0, True)
    assert run["tool"]["driver"]["rules"][0]["shortDescription"] == {"text": "Name a team"}
    assert [each["level"] for each in run["results"]] == ["warning"]
    assert run["results"][0]["message"]["text"].startswith("Pod default/bad: validation error: needs a team")
    assert run["invocations"] == [{"executionSuccessful": True}]
    Path("empty").mkdir()
    run = valid_sarif(ostiary("apply", "empty", "-r", "manifests", "--output-format=sarif").out)
    assert (run["invocations"], run["results"][0]["ruleId"]) == (
        [{"executionSuccessful": False}],
        "missing-input",
    )


def test_lints_sarif_follows_the_schema(project):
    write(Path("policies/broken.yaml"), validating("broken", "object."))
    assert valid_sarif(ostiary("lint", "policies", "-o", "sarif").out)["results"]


def test_junit_counts_every_result_and_names_each_once(project):
    never = {"all": [{"key": 1, "operator": "Equals", "value": 2}]}
    write(
        Path("policies/skips.yaml"), classic("skips", rule("r", preconditions=never, validate={"deny": {}}))
    )
    write(Path("policies/errs.yaml"), validating("errs", "object.spec.hostPID"))
    write(Path("manifests/again.yaml"), pod("bad"), thing("v1", "Secret", "unjudged"))
    root = ElementTree.fromstring(ostiary(*APPLY, "--output-format=junit").out)
    totals = {
        each.get("name"): [int(each.get(key)) for key in ("tests", "failures", "errors", "skipped")]
        for each in (root, *root)
    }
    assert totals == {
        "ostiary apply": [9, 2, 3, 3],
        "ClusterPolicy needs-team": [3, 2, 0, 0],
        "ClusterPolicy skips": [3, 0, 0, 3],
        "ValidatingPolicy errs": [3, 0, 3, 0],
    }
    assert len({(case.get("classname"), case.get("name")) for case in root.iter("testcase")}) == 9


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--output-format=sarif", "-p"), "both print documents"),
        (("--output-format=junit", "--stdin"), "both print documents"),
        (("--helm-chart=manifests",), "--helm-chart has no effect without"),
        (("--output-format=github", "--helm-chart=absent"), "there is none at absent"),
    ],
)
def test_flags_that_do_not_fit_are_refused(project, flags, complaint):
    done = ostiary(*APPLY, *flags)
    assert (done.code, complaint in done.err) == (2, True), done.err
