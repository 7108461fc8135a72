import asyncio
import os
import shutil
import threading
from contextlib import aclosing

import pytest

from ostiary.documents.yaml_writer import dump_yaml
from ostiary_gateway.files.changes import changes, rewritten, stamp
from tests.support.gateway import PATIENCE, Command, serving, wait_for
from tests.support.gateway_cases import Load, forbid, message, pod, policy, write

NOT_RELOADED = "policies not reloaded; the last good set keeps serving"


def test_edits_take_effect_and_a_broken_one_leaves_the_last_good_set(tmp_path):
    file = write(tmp_path / "policy.json", forbid("bad"))
    with serving(tmp_path) as gateway:
        write(file, policy("no-bad", "objet.metadata.name != ''"))
        failure = gateway.wait_for_event(NOT_RELOADED)
        assert all(
            part in failure["error"] for part in ("policy.json:1", "validations[0].expression", "objet")
        )
        half_a_character = file.read_text().replace("refused", "\\ud800")
        for faults, text in enumerate(("kind: [", half_a_character, ""), 2):
            (tmp_path / ".new").write_text(text)
            (tmp_path / ".new").replace(file)
            failure = gateway.wait_for_event(NOT_RELOADED, faults)
            assert message(gateway.validate(pod("bad"))) == "Policy no-bad failed: refused"
        assert "policy.json: has become empty" in failure["error"]
        assert (gateway.metric("ostiary_policy_load_failing"), gateway.get("/readyz")[0]) == (1, 200)

        write(file, forbid("worse"))
        write(tmp_path / "more.yaml", forbid("ugly"))
        wait_for(lambda: not gateway.validate(pod("ugly"))["allowed"])
        assert [gateway.validate(pod(label))["allowed"] for label in ("bad", "worse")] == [True, False]
        wait_for(lambda: gateway.metric("ostiary_policy_load_failing") == 0)

        file.unlink()
        wait_for(lambda: gateway.validate(pod("worse"))["allowed"])


def test_in_a_large_file_edits_take_effect_and_an_error_names_its_present_line(tmp_path):
    def save(*documents):
        text = "".join(f"---\n{dump_yaml(each)}" for each in documents) + f"# {'x' * 200_000}\n"
        (tmp_path / ".new").write_text(text)
        (tmp_path / ".new").replace(tmp_path / "all.yaml")
        return text

    def verdicts():
        return [gateway.validate(pod(label))["allowed"] for label in "abc"]

    broken = policy("broken", "objet.metadata.name != ''")
    save(forbid("a"), forbid("b"))
    with serving(tmp_path, "--workers=1") as gateway:
        for count, documents in enumerate(([forbid("a"), broken], [forbid("a"), forbid("b"), broken]), 1):
            line = save(*documents).partition("objet")[0].count("\n") + 1
            assert f"all.yaml:{line}: " in gateway.wait_for_event(NOT_RELOADED, count)["error"]
        assert verdicts() == [False, False, True]
        save(forbid("c"), forbid("b"))
        wait_for(lambda: verdicts() == [True, False, False])


def test_a_mounted_config_map_is_followed_and_a_pipe_is_read_once(tmp_path):
    mount, pipe = tmp_path / "mount", tmp_path / "pipe"

    def project(label):
        """As the kubelet does: a new folder, and then one rename of the link to it."""
        (mount / f"..{label}").mkdir(parents=True)
        write(mount / f"..{label}" / "policy.json", forbid(label))
        (mount / "..data_tmp").symlink_to(f"..{label}")
        (mount / "..data_tmp").replace(mount / "..data")

    project("bad")
    (mount / "policy.json").symlink_to("..data/policy.json")
    os.mkfifo(pipe)
    piped = write(tmp_path / "piped.json", forbid("piped")).read_text()
    threading.Thread(target=pipe.write_text, args=(piped,), daemon=True).start()
    with serving(mount, pipe, "--workers=1") as gateway:
        project("worse")
        wait_for(lambda: not gateway.validate(pod("worse"))["allowed"])
        assert [gateway.validate(pod(label))["allowed"] for label in ("bad", "piped")] == [True, False]


async def test_quick_edits_and_a_folder_that_is_removed_and_put_back_are_all_seen(tmp_path):
    folder = tmp_path / "policies"
    file = folder / "policy.json"

    def create():
        folder.mkdir()
        file.write_text("1")

    create()
    async with aclosing(changes([str(folder)], stamp([str(folder)]))) as seen, asyncio.timeout(PATIENCE):
        for change in (*[lambda: file.write_text("2")] * 3, lambda: shutil.rmtree(folder), create):
            change()
            assert await anext(seen) == stamp([str(folder)])


def test_only_a_change_to_a_file_that_was_read_puts_a_load_off(tmp_path):
    """A file that comes and goes between two polls is never seen, so nothing would take the load up again."""
    file = write(tmp_path / "policy.json", forbid("bad"))
    stamps = stamp([str(tmp_path)])
    write(tmp_path / "passing.json")
    assert not rewritten(stamps)
    write(file, forbid("worse"))
    assert rewritten(stamps)


def test_objects_among_the_files_stand_in_for_a_clusters_and_reload(tmp_path):
    def namespace(tier):
        return {
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": "shop", "labels": {"tier": tier}},
        }

    write(tmp_path / "policy.json", policy("gold-only", "namespaceObject.metadata.labels.tier == 'gold'"))
    file = write(tmp_path / "namespace.json", namespace("gold"))
    with serving(tmp_path, "--workers=1") as gateway:
        assert all(gateway.validate(pod())["allowed"] for _ in range(5))
        assert gateway.metric("ostiary_lookups_total") == 1
        write(file, namespace("tin"))
        wait_for(lambda: message(gateway.validate(pod())) == "Policy gold-only failed: refused")


def test_a_hundred_reloads_under_load_lose_nothing(tmp_path):
    file = write(tmp_path / "policy.json", forbid("bad"))
    with serving(file, "--workers=3") as gateway, Load(gateway, clients=3) as load:
        for number in range(100):
            write(file, forbid("bad"), forbid(f"label-{number}"))
            gateway.wait_for_event("policies loaded", number + 2)
            assert gateway.validate(pod(f"label-{number}"))["allowed"] is False
        assert {each.labels["policy"] for each in gateway.samples() if "policy" in each.labels} <= {
            "no-bad",
            "no-label-99",
        }
    assert load.faults == []


def test_a_native_policy_with_no_binding_is_not_enforced_and_is_warned_of(tmp_path):
    native = forbid("bad") | {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicy",
    }
    del native["spec"]["autogen"], native["spec"]["validationActions"]
    with serving(write(tmp_path / "policy.json", native), "--workers=1") as gateway:
        assert gateway.validate(pod("bad"))["allowed"] is True
        assert "binding" in gateway.wait_for_event("policy warning")["warning"]


@pytest.mark.parametrize(
    ("documents", "reason"),
    [
        pytest.param(None, "cannot be read", id="no such file"),
        pytest.param([], "holds no policy", id="no policy"),
        pytest.param([policy("broken", "1 +")], "spec.validations[0].expression", id="does not compile"),
        pytest.param([forbid("bad"), forbid("bad")], "is also defined at", id="one name twice"),
    ],
)
def test_unusable_policies_end_the_start_with_a_clear_error(tmp_path, documents, reason):
    file = tmp_path / "policy.json"
    if documents is not None:
        write(file, *documents)
    command = Command("serve", file, "--port=0", "--metrics-port=0", "--workers=1")
    wait_for(lambda: command.process.poll() is not None)
    assert command.stop() == 1
    assert reason in "".join(command.log)
    assert "Traceback" not in "".join(command.log)
