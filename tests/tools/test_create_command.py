import shlex
import subprocess

import pytest
import yaml

from tests.support.command import ostiary, write
from tests.support.needs import program
from tests.support.samples import NEEDS_TEAM, classic, pod, rule

TOO_MANY = {"key": "{{ count }}", "operator": "GreaterThan", "value": "{{ most }}"}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create(line):
    return ostiary("create", *shlex.split(line))


def test_both_programs_run_a_created_suite_with_its_values(tmp_path):
    counts = rule("count", validate={"deny": {"conditions": {"all": [TOO_MANY]}}})
    write(tmp_path / "policy.yaml", classic("limit", counts, background=False))
    write(tmp_path / "pods.yaml", pod("few", "shop"), pod("many"))
    create(
        "values --rule limit,count,most=9 --resource limit,few,count=2 --resource limit,many,count=10 -o v.yaml"
    )
    rows = "--pass limit,count,few,shop,Pod --fail limit,count,many,,Pod"
    create(f"test -p policy.yaml -r pods.yaml -f v.yaml {rows} -o kyverno-test.yaml")
    theirs = subprocess.run([program("kyverno"), "test", "."], capture_output=True, text=True)
    for printed in (ostiary("test", ".", "--strict").out, theirs.stdout):
        assert "2 tests passed and 0 tests failed" in printed


def test_a_created_exception_and_user_take_effect(tmp_path):
    by_role = NEEDS_TEAM["spec"]["rules"][0] | {"exclude": {"any": [{"clusterRoles": ["admin"]}]}}
    write(tmp_path / "policy.yaml", classic("needs-team", by_role))
    write(tmp_path / "pods.yaml", pod("old-a"), pod("new"))
    create("exception old --namespace a --policy-rules needs-team,team --any kind=Pod,name=old-* -o e.yaml")
    create("user-info -u me -g a,b -c admin -o user.yaml")
    apply = ("apply", "policy.yaml", "-r", "pods.yaml")
    assert "fail: 1, warn: 0, error: 0, skip: 1" in ostiary(*apply, "-e", "e.yaml").out
    assert "fail: 0" in ostiary(*apply, "-u", "user.yaml").out


@pytest.mark.parametrize(
    "line",
    [
        "cluster-role x -g apps --verbs all --resources deployments --controllers admission-controller",
        "cluster-role x -g apps --verbs get --resources a",
        "user-info -u me@example.com -g a -c admin -r shop:editor",
        "values -g request.mode=dev -n prod,env=prod --rule policy,rule,count=1",
    ],
)
def test_the_document_has_all_that_kyvernos_has(line):
    theirs = subprocess.run(
        [program("kyverno"), "create", *line.split()], capture_output=True, check=True
    ).stdout
    ours = yaml.safe_load(create(line).out)
    assert ours == {key: ours[key] for key in ("apiVersion", "kind")} | yaml.safe_load(theirs)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("test --pass a,b", "is not POLICY,RULE,RESOURCE,NAMESPACE,KIND"),
        ("values --rule policy,a=b", "is not POLICY,RULE,KEY=VALUE"),
        ("values -g a", '"a" is not KEY=VALUE'),
        ("exception a --policy-rules p,r", "either --any or --all"),
        ("exception a --policy-rules p,r --any label=x", "gives no kind"),
        ("exception a --policy-rules p,r --any operation=PATCH", "is not one of CREATE"),
        ("cluster-role a -g apps --verbs get --resources a --controllers clenup", 'did you mean "cleanup"'),
        ("metrics-config -i shop", "reads no metrics ConfigMap"),
        ("user-info -o .", "exists already"),
    ],
)
def test_what_would_be_dropped_is_refused(line, cause):
    done = create(line)
    assert (bool(done.code), done.out) == (True, "")
    assert cause in done.err
