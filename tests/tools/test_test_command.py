import json
from xml.etree import ElementTree

import pytest
import yaml

from tests.support.command import ostiary, write
from tests.support.samples import (
    ADDS_TEAM,
    MAKES_QUOTA,
    NEEDS_TEAM,
    classic,
    classic_exception,
    pod,
    rule,
    side_file,
    thing,
    validating,
)

RESOURCES = [
    pod("good", team="a"),
    pod("bad"),
    thing("v1", "Service", "svc"),
    thing("v1", "Namespace", "shop"),
]
QUOTA = thing("v1", "ResourceQuota", "quota", "shop", spec={"hard": {"pods": "5"}})
BROKEN = classic(
    "broken",
    rule("r", validate={"deny": {"conditions": [{"key": "{{ a[ }}", "operator": "Equals", "value": 1}]}}),
)


def row(resource, result, policy="needs-team", rule="team", **rest):
    return {"policy": policy, "rule": rule, "kind": "Pod", "resources": [resource], "result": result, **rest}


def suite(folder, *rows, policies=(), resources=RESOURCES, **fields):
    write(folder / "policy.yaml", *(policies or [NEEDS_TEAM]))
    write(folder / "resources.yaml", *resources)
    test = side_file(
        "Test", metadata={"name": "sample"}, policies=["policy.yaml"], resources=["resources.yaml"]
    )
    write(folder / "kyverno-test.yaml", test | {"results": list(rows)} | fields)
    return folder


def test_rows_that_hold_give_kyvernos_summary(tmp_path):
    done = ostiary(
        "test",
        suite(tmp_path / ".kyverno-test", row("good", "pass"), row("default/bad", "fail")).parent,
        "--strict",
    )
    assert (done.code, done.err) == (0, "")
    assert "\nTest Summary: 2 tests passed and 0 tests failed\n" in done.out


def test_a_failed_row_shows_expected_against_actual(tmp_path):
    done = ostiary("test", suite(tmp_path, row("good", "fail"), row("bad", "fail")), "--fail-only")
    assert done.code == 1
    assert "needs-team/team on v1/Pod/default/good: Want fail, got pass" in done.out
    assert "Test Summary: 1 out of 2 tests failed" in done.out
    assert "default/bad" not in done.out


@pytest.mark.parametrize(
    ("lenient", "policy", "cause"),
    [
        pytest.param(
            row("good", "pass") | {"resources": ["good", "bda"]},
            NEEDS_TEAM,
            'no resource is named "bda"',
            id="unknown name",
        ),
        pytest.param(row("good", "fail", rule="taem"), NEEDS_TEAM, 'did you mean "team"', id="misspelt rule"),
        pytest.param(
            row("good", "skip", rule="taem"), NEEDS_TEAM, 'no rule "taem"', id="misspelt rule skipped"
        ),
        pytest.param(row("svc", "pass"), NEEDS_TEAM, "satisfies only skip", id="unmatched"),
        pytest.param(row("good", "fail", "broken", "r"), BROKEN, "does not compile", id="invalid policy"),
        pytest.param(
            row("bad", "fail", "adds-team", "add", patchedResources="quota.yaml"),
            ADDS_TEAM,
            "is not in",
            id="object not in the patched file",
        ),
        pytest.param(
            row("shop", "pass", "makes-quota", "quota", generatedResource="two.yaml"),
            MAKES_QUOTA,
            "was not generated",
            id="expected object not generated",
        ),
    ],
)
def test_a_row_that_checks_nothing_warns_and_fails_under_strict(tmp_path, lenient, policy, cause):
    write(tmp_path / "quota.yaml", QUOTA)
    write(tmp_path / "two.yaml", QUOTA, thing("v1", "LimitRange", "limits", "shop"))
    suite(tmp_path, lenient, policies=[policy])
    done, strict = ostiary("test", tmp_path), ostiary("test", tmp_path, "--strict")
    assert (done.code, strict.code) == (0, 1)
    assert "Warning" in done.out
    assert cause in done.out
    assert cause in strict.out


@pytest.mark.parametrize(
    "policy", [NEEDS_TEAM, MAKES_QUOTA, validating("v", "true")], ids=lambda each: each["metadata"]["name"]
)
def test_an_unmatched_resource_satisfies_skip_for_every_kind(tmp_path, policy):
    done = ostiary(
        "test",
        suite(tmp_path, row("svc", "skip", policy["metadata"]["name"], ""), policies=[policy]),
        "--strict",
    )
    assert done.code == 0
    assert "Warning" not in done.out


@pytest.mark.parametrize("name", ["makes-quota", "v", "no-such-policy"])
def test_a_policy_that_gives_no_answer_is_not_found(tmp_path, name):
    done = ostiary(
        "test", suite(tmp_path, row("svc", "pass", name, ""), policies=[MAKES_QUOTA, validating("v", "true")])
    )
    assert done.code == 1
    assert "Not found" in done.out


def test_namesakes_are_all_checked_but_need_not_all_match(tmp_path):
    namesakes = [pod("web", team="a"), thing("v1", "Service", "web")]
    assert ostiary("test", suite(tmp_path, row("web", "pass"), resources=namesakes), "--strict").code == 0
    assert (
        ostiary("test", suite(tmp_path, row("web", "pass"), resources=[*namesakes, pod("web", "other")])).code
        == 1
    )


def test_objects_are_compared_without_their_empty_parts_and_shown_as_a_diff(tmp_path):
    suite(
        tmp_path, row("bad", "pass", "adds-team", "add", patchedResources="want.yaml"), policies=[ADDS_TEAM]
    )
    write(tmp_path / "want.yaml", pod("bad", team="x") | {"status": {"conditions": [{}]}})
    assert ostiary("test", tmp_path, "--strict").code == 0
    write(tmp_path / "want.yaml", pod("bad", team="z"))
    done = ostiary("test", tmp_path)
    assert done.code == 1
    assert "  -    team: z\n  +    team: x\n" in done.out


def test_values_stand_in_for_lookups_and_the_narrowest_wins(tmp_path):
    entry = {"name": "cm", "configMap": {"name": "a", "namespace": "default"}}
    deny = {"conditions": [{"key": '{{ cm.data."a.b" }}', "operator": "Equals", "value": "deny"}]}
    policy = classic("p", rule("r", context=[entry], validate={"deny": deny}))
    values = {
        "globalValues": {'cm.data."a.b"': "allow"},
        "policies": [
            {"name": "p", "resources": [{"name": "bad", "values": {"cm": {"data": {"a.b": "deny"}}}}]}
        ],
    }
    suite(
        tmp_path,
        row("good", "pass", "p", "r"),
        row("bad", "fail", "p", "r"),
        policies=[policy],
        values=values,
    )
    assert ostiary("test", tmp_path, "--strict").code == 0


def test_exceptions_and_a_rows_operation_are_honoured(tmp_path):
    write(tmp_path / "e.yaml", classic_exception("e", "needs-team", ["team"], names=["bad"]))
    on_delete = classic(
        "d",
        rule(
            "r",
            validate={
                "deny": {
                    "conditions": [{"key": "{{request.operation}}", "operator": "Equals", "value": "DELETE"}]
                }
            },
        ),
    )
    rows = [
        row("bad", "skip"),
        row("bad", "pass", "d", "r"),
        row("bad", "fail", "d", "r", operation="DELETE"),
    ]
    suite(tmp_path, *rows, policies=[NEEDS_TEAM, on_delete], exceptions=["e.yaml"])
    assert ostiary("test", tmp_path, "--strict").code == 0


def test_field_names_ignore_case_but_not_spelling(tmp_path):
    assert ostiary("test", suite(tmp_path, row("good", "pass", ISvalidatingPolicy=False))).code == 0
    done = ostiary("test", suite(tmp_path, row("good", "pass", patchedResource="a.yaml")))
    assert done.code == 1
    assert "kyverno-test.yaml:16: Test sample: results[0].patchedResource:" in done.out
    assert 'did you mean "patchedResources"?' in done.out


def test_a_suite_that_cannot_load_fails_and_hides_no_other(tmp_path):
    (suite(tmp_path / "a", row("good", "pass")) / "policy.yaml").unlink()
    suite(tmp_path / "b", row("good", "pass"))
    done = ostiary("test", tmp_path)
    assert done.code == 1
    assert "policy.yaml: cannot be read" in done.out
    assert "Test Summary: 1 tests passed and 1 tests failed" in done.out


def test_finding_no_suite_is_an_error_only_when_required(tmp_path):
    assert [ostiary("test", tmp_path, *flags).code for flags in ([], ["--require-tests"])] == [0, 1]


def test_a_selector_picks_rows(tmp_path):
    done = ostiary(
        "test", suite(tmp_path, row("good", "pass"), row("bad", "pass")), "-t", "policy=needs-*, resource=g*"
    )
    assert "1 tests passed and 0 tests failed" in done.out
    assert ostiary("test", tmp_path, "-t", "polcy=a").code == 2


def test_each_format_is_one_document_whatever_the_names_hold(tmp_path):
    odd = 'a<b>|"&]]>\x07'
    for name in "ab":
        suite(
            tmp_path / name,
            row("good", "pass"),
            row(odd, "pass"),
            resources=[pod("good", team="a"), pod(odd)],
        )
    out = {form: ostiary("test", tmp_path, "-o", form).out for form in ("json", "yaml", "junit", "markdown")}
    assert [record["RESULT"] for record in json.loads(out["json"])] == ["Pass", "Fail"] * 2
    assert yaml.safe_load(out["yaml"]) == json.loads(out["json"])
    junit = ElementTree.fromstring(out["junit"])
    assert junit.attrib == {"tests": "4", "failures": "2"}
    assert len({(each.get("classname"), each.get("name")) for each in junit.iter("testcase")}) == 4
    assert [each.get("message") for each in junit.iter("failure")] == ["Want pass, got fail"] * 2
    assert {line.replace("\\|", "").count("|") for line in out["markdown"].splitlines()} == {7}


def test_coverage_joins_suites_and_lists_rules_tested_one_way(tmp_path):
    suite(tmp_path, row("good", "pass"), policies=[NEEDS_TEAM, validating("v", "true")])
    assert "needs-team/team: no test makes it fail" in ostiary("test", tmp_path, "--coverage").out
    second = side_file(
        "Test", policies=["../policy.yaml"], resources=["../resources.yaml"], results=[row("bad", "fail")]
    )
    write(tmp_path / "more/kyverno-test.yaml", second)
    out = ostiary("test", tmp_path, "--coverage").out
    assert "Coverage: 1 of 2 rules" in out
    assert ": v: no test makes it pass or fail" in out


def test_a_selector_that_picks_no_row_warns_and_fails_when_tests_are_required(tmp_path):
    words = ("test", suite(tmp_path, row("good", "pass")), "-t", "policy=other")
    assert ostiary(*words)[::2] == (0, "Warning: no row matches --test-case-selector\n")
    assert ostiary(*words, "--require-tests").code == 1


def test_with_no_suite_the_document_is_still_well_formed(tmp_path):
    assert ElementTree.fromstring(ostiary("test", tmp_path, "-o", "junit").out).get("tests") == "0"


def test_a_policy_given_for_a_suite_is_named_as_one(tmp_path):
    done = ostiary("test", write(tmp_path / "policy.yaml", NEEDS_TEAM))
    assert (done.code, "is a policy, not a suite" in done.out) == (1, True)
