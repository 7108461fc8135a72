import base64
import json

import msgspec
import pytest

from ostiary.model.lookups import ApiCall, GetObject, HttpCall, ImageCheck, ImageData, LookupFailed, Question
from ostiary.model.request import request_for
from ostiary.model.result import PolicyRef, Result, Status
from ostiary.tools.recording.entries import make_entry
from tests.support.samples import thing
from tests.support.signed_manifests import signed_as

PLANTED = "planted-value"
ENCODED = base64.b64encode(PLANTED.encode()).decode()
SECRET = thing("v1", "Secret", "s", data={"key": ENCODED})
PLAIN = thing("v1", "ConfigMap", "c", data={"colour": "blue"})


def pod(**container):
    return thing("v1", "Pod", "p", spec={"containers": [{"name": "c", **container}]})


def annotated(subject, **annotations):
    return subject | {"metadata": subject["metadata"] | {"annotations": annotations}}


def recorded(subject=PLAIN, message="", mutated=None, lookups=None):
    results = [Result(PolicyRef("ValidatingPolicy", "p"), "", Status.FAIL, message)]
    entry = make_entry(
        0, "/mutate", request_for(subject, "UPDATE").raw, True, results, mutated or subject, lookups or {}
    )
    return msgspec.json.encode(entry).decode()


WITH_ENV = pod(env=[{"name": "A", "value": PLANTED}])
CASES = {
    "a Secret": {"subject": SECRET},
    "stringData": {"subject": thing("v1", "Secret", "s", stringData={"key": PLANTED})},
    "an environment value": {"subject": WITH_ENV},
    "a probe's header": {
        "subject": pod(livenessProbe={"httpGet": {"httpHeaders": [{"name": "A", "value": PLANTED}]}})
    },
    "a flag": {"subject": pod(args=[f"--api-token={PLANTED}"])},
    "a URL's password": {"subject": pod(args=[f"postgres://app:{PLANTED}@db.example/app"])},
    "a flag's next word": {"subject": pod(args=["--password", PLANTED])},
    "a flag in a script": {"subject": pod(command=["sh", "-c", f"login --api-key '{PLANTED}'"])},
    "a quoted setting": {"subject": annotated(PLAIN, note=f'api_key="{PLANTED}"')},
    "a header in a script": {"subject": pod(args=[f"curl -H 'Authorization: Basic {ENCODED}'"])},
    "a URL with no user": {"subject": pod(args=[f"redis://:{PLANTED}@cache.example"])},
    "a variable in an exec": {
        "subject": thing("v1", "PodExecOptions", "", command=["env", f"DB={PLANTED}", "sh"])
    },
    "a custom resource's variables": {
        "subject": thing("a.example/v1", "App", "a", spec={"extraEnvVars": [{"name": "A", "value": PLANTED}]})
    },
    "its environment as a map": {
        "subject": thing("a.example/v1", "App", "a", spec={"environment": {"A": {"value": PLANTED}}})
    },
    "a list of tokens": {
        "subject": thing("a.example/v1", "App", "a", spec={"extra": {"id-token": [PLANTED]}})
    },
    "an encrypted key": {
        "subject": annotated(PLAIN, key=f"-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4\n{ENCODED}\n-----END")
    },
    "a message that escapes it": {
        "subject": pod(env=[{"name": "A", "value": f'"{PLANTED}"'}]),
        "message": json.dumps(f'"{PLANTED}"'),
    },
    "a message that cuts it short": {
        "subject": pod(env=[{"name": "A", "value": PLANTED * 30}]),
        "message": f"not a number: {PLANTED * 2}...",
    },
    "a bare token that the next call sends": {
        "lookups": {
            Question(HttpCall("https://a.example/login")): {"body": PLANTED},
            Question(HttpCall("https://a.example", headers=(("Authorization", f"Bearer {PLANTED}"),))): {},
        }
    },
    "a token in an API path": {"lookups": {Question(ApiCall(f"/apis/a.example?token={PLANTED}")): {}}},
    "a TokenReview": {
        "subject": thing("authentication.k8s.io/v1", "TokenReview", "t", spec={"token": PLANTED})
    },
    "a web token": {"subject": annotated(PLAIN, note=f"use eyJhbGc.{PLANTED}.sig")},
    "kubectl's copy of a Secret": {"subject": annotated(SECRET, applied=json.dumps(SECRET))},
    "kubectl's copy of a Pod": {"subject": annotated(PLAIN, applied=json.dumps(WITH_ENV))},
    "a message that quotes it decoded": {"subject": SECRET, "message": f"found {PLANTED} there"},
    "a patch that moves it": {"subject": WITH_ENV, "mutated": annotated(WITH_ENV, copy=PLANTED)},
    "a patch that adds it": {"subject": pod(), "mutated": WITH_ENV},
    "a Secret that was looked up": {
        "lookups": {Question(GetObject("v1", "secrets", "a", "s")): SECRET},
        "message": ENCODED,
    },
    "listed Secrets, which have no kind": {
        "lookups": {Question(ApiCall("/api/v1/secrets")): {"items": [{"data": {"k": ENCODED}}]}}
    },
    "a call's header": {
        "lookups": {Question(HttpCall("https://a.example", headers=(("X-Key", PLANTED),))): {}}
    },
    "a service's token": {
        "lookups": {Question(HttpCall("https://a.example")): {"body": {"access_token": PLANTED}}}
    },
    "a call that holds it": {
        "subject": WITH_ENV,
        "lookups": {
            Question(HttpCall(f"https://a.example/{PLANTED}")): LookupFailed(f"GET /{PLANTED} failed")
        },
    },
    "an image's environment": {
        "lookups": {Question(ImageData("a")): {"configData": {"config": {"Env": [f"A={PLANTED}"]}}}}
    },
}


@pytest.mark.parametrize("parts", CASES.values(), ids=CASES)
def test_a_planted_secret_is_not_recorded(parts):
    text = recorded(**parts)
    assert "[redacted]" in text
    assert PLANTED not in text
    assert ENCODED not in text


def test_names_and_ordinary_values_stay():
    subject = pod(
        env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}], args=["-v"]
    )
    assert json.loads(recorded(subject))["request"]["object"] == subject


def test_a_config_map_with_secret_in_its_name_stays():
    assert "redacted" not in recorded(lookups={Question(ApiCall("/api/v1/configmaps/secret-rules")): PLAIN})


def test_the_compressed_copy_in_a_signed_manifest_is_not_recorded():
    subject = signed_as(SECRET)
    message = subject["metadata"]["annotations"]["cosign.sigstore.dev/message"]
    bundle = {Question(ImageCheck("bundle", "{}")): {"statements": [{"signedLayer": message[1:]}]}}
    assert message[1:] not in str(recorded(subject, lookups=bundle))
