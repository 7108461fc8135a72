"""What a policy says about a Secret, in every place that it reaches."""

import json
from base64 import b64encode

import pytest

from tests.support.api_client import ApiError, wait_for
from tests.support.cel_policies import checks, matching, policy, resource

pytestmark = pytest.mark.cluster

CONTROLLER = "system:serviceaccount:ostiary:ostiary-controller"
VALUE = "wombat Xk93hTr0ub4dor"
ERRS = "ip(string(base64.decode(object.data.key)).split(' ')[1]).family() == 4"


@pytest.fixture(autouse=True)
def _readable_secrets(api, shop):
    role = shop.grant("secrets", "get", "list", "watch")
    access = {"resourceAttributes": {"resource": "secrets", "verb": "watch"}, "user": CONTROLLER}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": access}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_for(lambda: api.request("POST", path, review)["status"]["allowed"], "the role to be aggregated")
    yield
    shop.remove_policies()
    api.delete(role["apiVersion"], "ClusterRole", shop.name)


def assert_clean(said):
    text = json.dumps(said)
    assert "[redacted]" in text
    assert not [each for each in (*VALUE.split(), b64encode(VALUE.encode()).decode()) if each in text]


def events_saying(api, words):
    def found():
        events = api.request("GET", "/api/v1/events")["items"]
        return [each["message"] for each in events if words in each["message"]]

    return wait_for(found, f"an Event that says {words}")


def test_an_error_about_a_secret_reaches_no_denial_event_report_sink_or_log(ostiary, api, shop, receiver):
    for action in ("deny", "audit"):
        selector = {"objectSelector": {"matchLabels": {shop.name: action}}}
        body = policy(
            "ValidatingPolicy",
            f"{shop.name}-{action}",
            matchConstraints=matching("secrets") | selector,
            validationActions=[action.title()],
            validations=checks(ERRS),
        )
        shop.apply(body)

    def create(action):
        labels = {shop.name: action}
        return api.create(resource("Secret", action, shop.name, labels=labels, stringData={"key": VALUE}))

    with pytest.raises(ApiError) as denial:
        create("deny")
    assert_clean(str(denial.value))
    uid = create("audit")["metadata"]["uid"]
    assert_clean(
        wait_for(lambda: api.get("wgpolicyk8s.io/v1alpha2", "PolicyReport", uid, shop.name), "a report")
    )
    assert_clean(wait_for(lambda: [each for each in receiver.accepted if uid in str(each)], "the sink"))
    assert_clean(events_saying(api, "IP Address"))
    assert not any("Xk93" in pod.log_file.read_text() for pod in ostiary.pods)


def test_the_api_servers_refusal_of_a_generated_object_quotes_no_secret(api, shop):
    labels = {"trigger": shop.name}
    body = shop.generating({"a": "b"})
    (rule,) = body["spec"]["rules"]
    rule["match"]["any"][0]["resources"]["kinds"] = ["Secret"]
    rule["generate"]["data"]["metadata"] = {"labels": {"a": "{{ base64_decode(request.object.data.key) }}"}}
    shop.apply(body)
    api.create(resource("Secret", "it", shop.name, labels=labels, stringData={"key": VALUE}))
    assert_clean(events_saying(api, "Invalid value"))
