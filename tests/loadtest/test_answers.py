import base64
import json

import pytest

from ostiary.documents.document import Document
from ostiary.model.request import request_for
from ostiary_loadtest.answers import Judge, case_of, digest_of
from ostiary_loadtest.job import RequestOutcome
from ostiary_loadtest.oracle import Oracle
from tests.support.cel_policies import checks, json_patch, pod, policy
from tests.support.scripted_webhook import answer

REQUEST = request_for(pod()).raw
BOTH = {"mutate": "/mutate", "validate": "/validate"}


def patched(*operations, patch_type="JSONPatch"):
    return answer("u", patchType=patch_type, patch=base64.b64encode(json.dumps(operations).encode()).decode())


@pytest.mark.parametrize(
    ("allowed", "body", "unevaluated", "outcome"),
    [
        pytest.param(True, answer("u"), "", RequestOutcome.OK, id="allowed"),
        pytest.param(False, answer("u", False), "", RequestOutcome.OK, id="denied"),
        pytest.param(None, answer("u", False), "", RequestOutcome.OK, id="any verdict"),
        pytest.param(False, answer("u"), "", RequestOutcome.WRONG, id="wrongly allowed"),
        pytest.param(True, answer("u", False), "", RequestOutcome.WRONG, id="wrongly denied"),
        pytest.param(None, answer("other"), "", RequestOutcome.INVALID, id="another uid"),
        pytest.param(None, answer("u", "yes"), "", RequestOutcome.INVALID, id="allowed is a string"),
        pytest.param(None, b"<html>", "", RequestOutcome.INVALID, id="not JSON"),
        pytest.param(
            None, answer("u").replace(b"/v1", b"/v1beta1"), "", RequestOutcome.INVALID, id="another version"
        ),
        pytest.param(
            False, answer("u", False), "shed", RequestOutcome.UNEVALUATED, id="shed, and right by chance"
        ),
        pytest.param(False, answer("u"), "timeout", RequestOutcome.FAILED_OPEN, id="failed open"),
    ],
)
def test_an_answer_is_held_against_the_verdict(allowed, body, unevaluated, outcome):
    assert Judge().judge(case_of(REQUEST, "/", allowed), "u", body, unevaluated)[0] is outcome


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        pytest.param(
            patched({"op": "add", "path": "/a", "value": 1}), RequestOutcome.OK, id="the same patch"
        ),
        pytest.param(
            patched({"op": "add", "path": "/a", "value": 0}, {"op": "replace", "path": "/a", "value": 1}),
            RequestOutcome.OK,
            id="another way to the same object",
        ),
        pytest.param(
            patched({"op": "add", "path": "/a", "value": True}), RequestOutcome.WRONG, id="another value"
        ),
        pytest.param(answer("u"), RequestOutcome.WRONG, id="no patch"),
        pytest.param(patched({"op": "remove", "path": "/b"}), RequestOutcome.INVALID, id="does not apply"),
        pytest.param(patched({"op": 1}, "x"), RequestOutcome.INVALID, id="not operations"),
        pytest.param(
            patched({"op": "add", "path": "/a", "value": 1}, patch_type=None),
            RequestOutcome.INVALID,
            id="no type",
        ),
    ],
)
def test_a_patch_is_judged_by_the_object_that_it_gives(body, outcome):
    judge, case = Judge(), case_of(REQUEST, "/", True, digest_of(pod() | {"a": 1}))
    assert [judge.judge(case, "u", body)[0] for _ in range(2)] == [outcome, outcome]


def test_what_was_mutated_is_then_validated():
    adds = policy(
        "MutatingPolicy", mutations=[json_patch('[JSONPatch{op: "add", path: "/spec/priority", value: 1}]')]
    )
    needs = policy(
        "ValidatingPolicy", validationActions=["Deny"], validations=checks("has(object.spec.priority)")
    )
    oracle = Oracle([Document(adds), Document(needs)])
    mutating, validating = oracle.cases([REQUEST], BOTH)
    assert (mutating.digest, validating.allowed) == (digest_of(pod(priority=1)), True)
    assert oracle.cases([REQUEST], {"validate": "/"})[0].allowed is False


def test_a_verdict_that_needs_the_outside_is_not_expected():
    asks = policy(
        "ValidatingPolicy",
        validationActions=["Deny"],
        validations=checks("http.Get('https://127.0.0.1/').ok"),
    )
    assert Oracle([Document(asks)]).cases([REQUEST], {"validate": "/"})[0].allowed is None


def test_a_mutation_that_reads_the_clock_need_only_apply():
    stamp = '[JSONPatch{op: "add", path: "/spec/hostname", value: string(time.now())}]'
    oracle = Oracle([Document(policy("MutatingPolicy", mutations=[json_patch(stamp)]))])
    case = oracle.cases([REQUEST], BOTH)[0]
    assert (case.allowed, case.digest) == (True, b"")
