import subprocess
from pathlib import Path

import msgspec
import pytest
import yaml

from ostiary.model.lookups import GetObject, Question
from ostiary.model.request import request_for
from ostiary.tools.recording.format import HEADER, Lookup, RecordingEntry
from tests.support.command import ostiary, write
from tests.support.needs import program
from tests.support.samples import ADDS_TEAM, MAKES_QUOTA, NEEDS_TEAM, pod, thing, validating

DIALECTS = ("cel", "classic", "native", "gatekeeper")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def holds_both_ways(folder):
    done = ostiary("test", folder, "--strict", "--coverage", "--require-tests")
    assert (done.code, done.err) == (0, ""), done.out
    return "1 of 1 rules were tested both ways" in done.out


def rows(folder="tests"):
    results = yaml.safe_load(Path(folder, "kyverno-test.yaml").read_text())["results"]
    return {row["resources"][0]: row["result"] for row in results}


def record(*requests, lookups=()):
    entries = (RecordingEntry(0, "/validate", each.raw, True, lookups=lookups) for each in requests)
    Path("traffic").mkdir()
    Path("traffic/reviews-1.jsonl").write_bytes(
        HEADER + b"".join(msgspec.json.encode(each) + b"\n" for each in entries)
    )


@pytest.mark.parametrize("name", ["require-team", "no"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_new_policy_lints_clean_and_its_test_passes_and_fails_it(dialect, name):
    assert ostiary("new", name, "--dialect", dialect).code == 0
    assert ostiary("lint", name).code == 0
    assert holds_both_ways(name)


def test_kyverno_runs_what_is_written():
    for dialect in DIALECTS[:3]:
        ostiary("new", dialect, "--dialect", dialect)
        ostiary("new", "--tests-for", dialect, "-o", f"{dialect}/made")
    done = subprocess.run([program("kyverno"), "test", "."], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("│ Ok ") == ostiary("test", ".").out.count("│ Ok ") > 20


@pytest.mark.parametrize("words", [("mine",), ("--tests-for", "policy.yaml", "-o", "mine/tests")])
@pytest.mark.parametrize("is_link", [False, True], ids=["a file", "a dangling link"])
def test_nothing_is_written_if_one_file_exists(words, is_link, tmp_path):
    write(tmp_path / "policy.yaml", NEEDS_TEAM)
    own = tmp_path / "mine/tests" / ("resources.yaml" if words[1:] else "good.yaml")
    own.parent.mkdir(parents=True)
    own.symlink_to("elsewhere") if is_link else own.write_text("mine")
    done = ostiary("new", *words)
    assert done.code == 1
    assert f"{own.name}: exists already" in done.err
    assert list((tmp_path / "mine").rglob("*.*")) == [own]
    assert is_link or own.read_text() == "mine"


@pytest.mark.parametrize("name", ["Upper", "../up", "a: b", "1st", "a" * 60])
def test_a_name_that_a_cluster_would_refuse_is_refused(name):
    assert "cannot name a policy" in ostiary("new", name).err


@pytest.mark.parametrize("dialect", DIALECTS)
def test_made_up_tests_hold_and_notice_a_change(dialect, tmp_path):
    ostiary("new", "team", "-d", dialect)
    assert ostiary("new", "--tests-for", *sorted(Path("team").glob("*.yaml")), "-o", "made").code == 0
    assert holds_both_ways("made")
    for file in Path("team").glob("*.yaml"):
        text = file.read_text().replace("labels.team", "labels.tier").replace("label: team", "label: tier")
        file.write_text(text.replace('team: "?*"', 'tier: "?*"'))
    assert ostiary("test", "made").code == 1


@pytest.mark.parametrize(
    "expression",
    [
        "object.spec.containers.all(c, c.image.startsWith('registry.example/'))",
        "object.spec.?terminationGracePeriodSeconds.orValue(0) <= 45",
        "!object.spec.?hostNetwork.orValue(false)",
    ],
)
def test_objects_are_made_from_the_values_in_an_expression(expression, tmp_path):
    ostiary("new", "--tests-for", write(tmp_path / "policy.yaml", validating("a", expression)))
    assert holds_both_ways("tests")


@pytest.mark.parametrize(("policy", "old", "new"), [(ADDS_TEAM, ": x", ": z"), (MAKES_QUOTA, '"5"', '"6"')])
def test_mutated_and_generated_objects_are_pinned(policy, old, new, tmp_path):
    file = write(tmp_path / "policy.yaml", policy)
    ostiary("new", "--tests-for", file)
    assert ostiary("test", "tests", "--strict").code == 0
    file.write_text(file.read_text().replace(old, new))
    assert "Resource diff" in ostiary("test", "tests").out


def test_a_recording_gives_a_few_real_objects_for_each_outcome(tmp_path):
    pods = [pod("web", "a"), pod("web", "b", team="b"), *(pod(f"many-{n}", "a") for n in range(50))]
    record(*map(request_for, pods), request_for(thing("v1", "ConfigMap", "other", "a")))
    ostiary("new", "--tests-for", write(tmp_path / "policy.yaml", NEEDS_TEAM), "--recording", "traffic")
    assert rows() == {"web": "fail", "many-0": "fail", "web-1": "pass"}
    assert holds_both_ways("tests")


def test_a_recorded_user_old_object_and_lookup_are_kept(tmp_path):
    expression = (
        "request.userInfo.username == resource.Get('v1', 'configmaps', 'a', 'owners').data.who"
        " || object.metadata.labels == oldObject.metadata.labels"
    )
    owners = thing("v1", "ConfigMap", "owners", "a", data={"who": "boss"})
    record(
        *(
            request_for(
                pod(user, "a", team="new"),
                "UPDATE",
                old_object=pod(user, "a", team="old"),
                user={"username": user},
            )
            for user in ("boss", "guest")
        ),
        lookups=(Lookup(Question(GetObject("v1", "configmaps", "a", "owners")), owners),),
    )
    ostiary(
        "new",
        "--tests-for",
        write(tmp_path / "p.yaml", validating("a", expression)),
        "--recording",
        "traffic",
    )
    assert rows() == {"boss": "pass", "guest": "fail"}
    assert holds_both_ways("tests")


def test_an_error_is_never_written_down_as_expected(tmp_path):
    done = ostiary(
        "new", "--tests-for", write(tmp_path / "p.yaml", validating("a", "object.spec.absent == 1"))
    )
    assert done.code == 1
    assert "gives an error for some objects" in done.err
    assert not Path("tests").exists()
