"""File mode never serves less than its user meant it to."""

import json

import pytest
import yaml

from ostiary_gateway.files.partial import looks_cut
from tests.support.gateway import serving, wait_for
from tests.support.gateway_cases import forbid, pod, write

NOT_RELOADED = "policies not reloaded; the last good set keeps serving"
BAD, WORSE, UGLY = (f"---\n{json.dumps(forbid(label))}\n" for label in ("bad", "worse", "ugly"))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policies")
    (folder / "all.yaml").write_text(UGLY)
    with serving(folder, "--workers=1") as gateway:
        yield gateway, folder


class Scene:
    """A gateway that serves `all.yaml`, which forbids the labels `bad` and `worse`."""

    def __init__(self, gateway, folder):
        self.gateway, self.folder, self.file = gateway, folder, folder / "all.yaml"
        loads = len(gateway.events("policies loaded"))
        self.rename(BAD + WORSE)
        gateway.wait_for_event("policies loaded", loads + 1)
        self._seen = len(self._outcomes())

    def rename(self, text):
        (self.folder / ".new").write_text(text)
        (self.folder / ".new").replace(self.file)

    def denied(self):
        labels = ("bad", "worse", "ugly")
        return [label for label in labels if not self.gateway.validate(pod(label))["allowed"]]

    def fault(self):
        """Wait for the next load, and give its fault, if it has one."""
        outcome = wait_for(lambda: self._outcomes()[self._seen :], "a load")[0]
        self._seen += 1
        return json.loads(outcome).get("error", "")

    def _outcomes(self):
        return [line for line in list(self.gateway.log) if NOT_RELOADED in line or "policies loaded" in line]


@pytest.fixture
def scene(served):
    return Scene(*served)


def test_with_every_file_deleted_the_last_set_keeps_serving(scene):
    scene.file.unlink()
    assert "no policy is left" in scene.fault()
    assert scene.denied() == ["bad", "worse"]
    assert scene.gateway.metric("ostiary_policy_load_failing") == 1


def test_a_file_is_not_served_until_its_writer_closes_it(scene):
    with scene.file.open("w") as writer:
        writer.write(UGLY)
        writer.flush()
        assert "is still open for writing" in scene.fault()
        assert scene.denied() == ["bad", "worse"]
    assert (scene.fault(), scene.denied()) == ("", ["ugly"])


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(BAD, id="between documents"),
        pytest.param(f"{UGLY}---\nkind: Config", id="new text, in the middle of a line"),
    ],
)
def test_a_file_that_was_cut_where_it_still_parses_is_not_served(scene, text):
    scene.file.write_text(text)
    assert "looks cut short" in scene.fault()
    assert scene.denied() == ["bad", "worse"]


def test_an_edited_file_that_was_cut_at_the_end_of_a_line_is_not_served(scene):
    bad, worse, ugly = (f"---\n{yaml.safe_dump(forbid(label))}" for label in ("bad", "worse", "ugly"))
    scene.rename(bad + worse + ugly)
    assert scene.fault() == ""
    edited = bad.replace("refused", "not here")
    scene.file.write_text(edited + worse)
    assert "looks cut short" in scene.fault()
    assert scene.denied() == ["bad", "worse", "ugly"]
    scene.file.write_text(f"{edited}{worse}# whole\n")
    assert (scene.fault(), scene.denied()) == ("", ["bad", "worse"])


@pytest.mark.parametrize(
    ("after", "cut"),
    [
        pytest.param("A b c d", True, id="edited, and stops early"),
        pytest.param("x y c", False, id="another text with one line in common"),
        pytest.param("a c d e f", False, id="a line less in the middle"),
        pytest.param("a b c d e F", False, id="the last line edited"),
        pytest.param("a b c d e f a b", False, id="old lines added at the end"),
    ],
)
def test_which_overwrites_look_cut(after, cut):
    before, after = (
        "".join(f"{line}\n" for line in text.split()).encode() for text in ("a b c d e f", after)
    )
    assert looks_cut(before, after) is cut


def test_a_shorter_file_is_served_when_it_is_plainly_meant(scene):
    scene.rename(BAD)
    assert (scene.fault(), scene.denied()) == ("", ["bad"])
    scene.file.write_text(WORSE)
    assert (scene.fault(), scene.denied()) == ("", ["worse"])


def exception(namespace):
    spec = {"policyRefs": [{"name": "no-bad", "kind": "ValidatingPolicy"}]}
    metadata = {"name": "spare", "namespace": namespace}
    return {
        "apiVersion": "policies.kyverno.io/v1",
        "kind": "PolicyException",
        "metadata": metadata,
        "spec": spec,
    }


def test_exceptions_count_only_from_the_configured_namespaces(scene):
    scene.rename(f"{BAD}---\n{json.dumps(exception('shop'))}\n")
    assert (scene.fault(), scene.denied()) == ("", ["bad"])
    assert "--exception-namespace" in scene.gateway.wait_for_event("policy warning")["warning"]
    scene.rename(f"{BAD}---\n{json.dumps(exception('ostiary'))}\n")
    assert (scene.fault(), scene.denied()) == ("", [])
    scene.file.write_text(BAD)  # Cutting off only an exception is safe.
    assert (scene.fault(), scene.denied()) == ("", ["bad"])


def test_the_flag_says_where_exceptions_count(tmp_path):
    file = write(tmp_path / "all.json", forbid("bad"), exception("shop"))
    with serving(file, "--workers=1", "--exception-namespace=sh*") as gateway:
        assert gateway.validate(pod("bad"))["allowed"]
