import socket

import pytest

from ostiary.documents.yaml_writer import dump_yaml
from ostiary.tools.playground.examples import starting_points
from ostiary.tools.playground.judging import observe
from ostiary.tools.playground.messages import Experiment
from tests.support.command import write
from tests.support.samples import NEEDS_TEAM, classic, pod, rule, validating

POD = dump_yaml(pod("web"))


def observed(policy, subject=POD):
    return observe(Experiment(policy if isinstance(policy, str) else dump_yaml(policy), subject))


def test_each_example_is_clean_and_shows_something():
    seen = [observed(each.policy, each.object) for each in starting_points()]
    assert [remark for each in seen for remark in each.remarks if remark.level != "note"] == []
    verdicts = [ruling.verdict for each in seen for ruling in each.rulings]
    assert verdicts == ["denied", "changed", "denied", "changed", "allowed", "denied", "denied"]


def test_the_users_files_come_first(tmp_path):
    own, *_ = starting_points(
        [write(tmp_path / "p.yaml", NEEDS_TEAM)], [write(tmp_path / "o.yaml", pod("a"))]
    )
    assert [(each.subject, each.verdict) for each in observed(own.policy, own.object).rulings] == [
        ("Pod a", "failed")
    ]


@pytest.mark.parametrize(
    ("policy", "subject", "place"),
    [
        pytest.param("a: 1\nb: [\n", POD, "policy", id="no YAML"),
        pytest.param(NEEDS_TEAM, "- 1", "object", id="no object"),
        pytest.param(NEEDS_TEAM, "apiVersion: v1\nkind: Pod\nmetadata: 3", "object", id="odd metadata"),
        pytest.param(NEEDS_TEAM | {"kind": "ClusterPolcy"}, POD, "policy", id="misspelt kind"),
        pytest.param(validating("a", "1 +"), POD, "policy", id="no CEL"),
    ],
)
def test_a_fault_is_told_once_at_its_line_and_nothing_is_judged(policy, subject, place):
    observation = observed(policy, subject)
    errors = [each for each in observation.remarks if each.level == "error"]
    assert [(each.pane, each.line > 0) for each in errors] == [(place, True)]
    assert observation.obstacle
    assert not observation.rulings


def test_a_lint_finding_stands_beside_the_verdict():
    text = dump_yaml(validating("a", "object.spec.contianers.size() > 0"))
    observation = observed(text)
    (remark,) = (each for each in observation.remarks if each.check == "unknown-field")
    assert "contianers" in text.splitlines()[remark.line - 1]
    assert observation.rulings[0].verdict == "denied"


def test_the_playground_makes_no_lookup():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        asks = rule(
            "a",
            context=[{"name": "reply", "apiCall": {"service": {"url": url}}}],
            validate={"deny": {"conditions": [{"key": "{{ reply }}", "operator": "Equals", "value": 1}]}},
        )
        for policy in (validating("a", f"http.Get('{url}') == {{}}"), classic("a", asks)):
            (story,) = observed(policy).rulings[0].stories
            assert story.rules[0].verdict == "error"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
