import json

from ostiary.model.kinds import ApiResource
from tests.support.command import ostiary, write
from tests.support.gateway import review_of, serving, wait_for
from tests.support.gateway_cases import message, policy
from tests.tools.recording.test_replay import count


def widget_review(version, name="w"):
    widget = {
        "apiVersion": f"a.io/{version}",
        "kind": "Widget",
        "metadata": {"name": name, "namespace": "shop"},
    }
    review = review_of(widget, resource=ApiResource("a.io", version, "Widget", "widgets", True))
    review["request"]["requestResource"] = {"group": "a.io", "version": "v2", "resource": "widgets"}
    return review


def on_version(name, version, forbidden):
    made = policy(name, f"object.metadata.name != '{forbidden}'", resources=["widgets"], group="a.io")
    made["spec"]["matchConstraints"]["resourceRules"][0]["apiVersions"] = [version]
    return made


def test_a_converted_copy_is_judged_and_replayed_only_by_the_policies_that_need_it(tmp_path):
    policies = write(tmp_path / "policies.yaml", on_version("old", "v1", "w"), on_version("any", "*", "x"))
    recording = tmp_path / "recording"
    with serving(policies, "--workers=1", "--record", recording) as gateway:
        as_sent = gateway.admit("/validate/fail", widget_review("v2", "x"))
        converted = gateway.admit("/validate/fail/all/converted", widget_review("v1"))
        assert gateway.admit("/validate/fail/all/converted", widget_review("v1", "x"))["allowed"]
        wait_for(lambda: count(recording) == 3, "the recording")
    assert [message(as_sent), message(converted)] == [
        "Policy any failed: refused",
        "Policy old failed: refused",
    ]
    summary = json.loads(ostiary("replay", recording, "-p", policies, "-o", "json").out)
    assert not any(change["reviews"] for change in summary["changes"].values())
