"""`apply` holds one object at a time, and still sees what comes later in its input."""

import json
import tracemalloc
from contextlib import redirect_stderr, redirect_stdout

import pytest
import yaml

from ostiary.cli.main import main
from ostiary.documents import spool
from tests.support.cel_policies import checks, pod, policy
from tests.support.command import ostiary
from tests.support.samples import classic, rule, thing

NO_HOST_PID = policy(
    "ValidatingPolicy", validationActions=["Deny"], validations=checks("!has(object.spec.hostPID)")
)


@pytest.fixture(autouse=True)
def small_spool(monkeypatch):
    monkeypatch.setattr(spool, "_HELD_BYTES", 2000)


def write(folder, policies, text):
    (folder / "policies.json").write_text(json.dumps(policies))
    (folder / "objects.yaml").write_text(text)
    return "apply", str(folder / "policies.json"), "-r", str(folder / "objects.yaml")


def test_a_namespace_and_a_config_map_count_for_the_objects_before_them(tmp_path):
    selected = {
        "any": [{"resources": {"kinds": ["Pod"], "namespaceSelector": {"matchLabels": {"env": "prod"}}}}]
    }
    context = [{"name": "limits", "configMap": {"name": "limits", "namespace": "shop"}}]
    validate = {"message": "{{ limits.data.why }}", "deny": {}}
    later = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"env": "prod"}}},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "limits"}, "data": {"why": "frozen"}},
    ]
    policies = [classic("p", rule("r", context=context, validate=validate) | {"match": selected})]
    done = ostiary(*write(tmp_path, policies, yaml.safe_dump_all([*[pod()] * 30, *later])), "-n", "shop")
    assert done.out.count("1 - r frozen") == 30


def test_a_crd_gives_its_scope_to_the_objects_before_it(tmp_path):
    spec = {"group": "a.test", "scope": "Cluster", "names": {"kind": "Zone", "plural": "zones"}}
    zone = {"apiVersion": "a.test/v1", "kind": "Zone", "metadata": {"name": "z"}}
    objects = [zone, thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", "zones", spec=spec)]
    done = ostiary(*write(tmp_path, [NO_HOST_PID], yaml.safe_dump_all(objects)), "--stdin")
    assert next(yaml.safe_load_all(done.out)) == zone


@pytest.mark.parametrize("flag", ["--stdin", "--no-continue-on-error"])
def test_a_bad_document_at_the_end_keeps_every_object_from_being_printed(tmp_path, flag):
    text = yaml.safe_dump_all([pod()] * 30)
    done = ostiary(*write(tmp_path, [NO_HOST_PID], f"{text}---\napiVersion: v1\nkind: Pods\n"), flag)
    assert (done.code, done.out) == (1, "")
    assert f"objects.yaml:{len(text.splitlines()) + 3}: Pods: kind" in done.err


def test_the_two_formats_of_a_report_hold_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1)
    words = write(tmp_path, [NO_HOST_PID], yaml.safe_dump_all([pod("a\n\n"), pod("yes", hostPID=True)] * 9))
    report = yaml.safe_load(ostiary(*words, "-p").out)
    assert report == json.loads(ostiary(*words, "--output-format=json").out)
    assert [each["resources"][0]["name"] for each in report["results"]] == ["a\n\n", "yes"] * 9


@pytest.mark.parametrize(
    "flag",
    ["--audit-warn", "--policy-report", "--table", "--stdin"]
    + [f"--output-format={name}" for name in ("sarif", "junit", "github")],
)
def test_the_objects_are_not_all_kept(tmp_path, flag):
    """Each has 30 kB, in its name too."""

    def peak_bytes(count):
        items = [pod(f"{number}{'a' * 30_000}", hostPID=True) for number in range(count)]
        words = write(tmp_path, [NO_HOST_PID], json.dumps({"kind": "List", "items": items}))
        with open(tmp_path / "out", "w") as out, redirect_stdout(out), redirect_stderr(out):
            tracemalloc.start()
            try:
                main([*words, flag])
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    peak_bytes(1)  # which imports what is needed
    few = peak_bytes(30)
    assert peak_bytes(150) < few + 1_000_000
    assert (tmp_path / "out").stat().st_size > 150 * 30_000
