"""These texts are in users' clusters, and every later version has to read them."""

import msgspec
import pytest

from ostiary.controllers.generate.stamps import STAMP, Stamp, StampSigner, claim_of
from ostiary.controllers.rules.keys import RuleKey, label_value
from ostiary.controllers.triggers.progress import Checkpoint, Progress
from ostiary.kube.stored import Address

STAMP_1 = (
    '{"format":1,"object":["","Secret","shop","pull"],"trigger":["","Namespace","","shop"],'
    '"source":["","Secret","default","pull"],"found":true}'
)
STAMP_2 = (
    '{"format":2,"object":["","Secret","shop","pull"],"trigger":["","Namespace","","shop"],'
    '"source":["","Secret","default","pull"],"found":true,"rule":["","pull","r"],"uid":"u1",'
    '"signature":"30169f9ad5880269f1b5270c08944ceb9f83ca41772fc54a319c762bd1d018eb"}'
)
SIGNER = StampSigner(b"k" * 32)
PROGRESS_1 = '{"format":1,"began":100,"resources":{"namespaces.":[200,7]},"rules":{"uid/quota":[150,5]}}'


def secret(stamp, name="pull", uid="u1"):
    labels = {"generate.kyverno.io/policy-name": "pull", "generate.kyverno.io/rule-name": "r"}
    metadata = {
        "name": name,
        "namespace": "shop",
        "uid": uid,
        "labels": labels,
        "annotations": {STAMP: stamp},
    }
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}


def test_a_stamp_of_the_first_release_is_read_and_proves_nothing():
    own, source = Address("", "Secret", "shop", "pull"), Address("", "Secret", "default", "pull")
    trigger = Address("", "Namespace", "", "shop")
    assert claim_of(secret(STAMP_1)) == Stamp(1, own, trigger, source, True, RuleKey("", "pull", "r"))
    assert SIGNER.signed(secret(STAMP_1)) is None


def test_a_stamp_of_format_2_is_read_and_written():
    body = secret(STAMP_2)
    assert SIGNER.stamped(secret(""), SIGNER.signed(body)) == body


def test_under_another_key_a_stamp_is_only_a_claim():
    assert StampSigner(b"x" * 32).signed(secret(STAMP_2)) is None
    assert claim_of(secret(STAMP_2)).found


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(secret(STAMP_2, uid="u2"), id="a later object of that name"),
        pytest.param(secret(STAMP_2.replace("u1", "u2"), uid="u2"), id="another UID"),
        pytest.param(secret(STAMP_2.replace('"u1"', '""')), id="no UID"),
        pytest.param(secret(STAMP_2.replace('"shop","pull"', '"shop","copy"'), "copy"), id="another object"),
        pytest.param(secret(STAMP_2.replace('"","shop"', '"","gone"')), id="another trigger"),
        pytest.param(secret(STAMP_2.replace('"r"', '"other"')), id="another rule"),
        pytest.param(secret(STAMP_2.replace("default", "empty")), id="another source"),
        pytest.param(secret(STAMP_2.replace("true", "false")), id="no longer found"),
        pytest.param(secret(STAMP_2.replace('"signature":"', '"signature":"é')), id="not ASCII"),
    ],
)
def test_an_altered_stamp_proves_nothing(body):
    assert claim_of(body)
    assert SIGNER.signed(body) is None


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(secret(STAMP_1, "copy"), id="copied to another object"),
        pytest.param(secret(STAMP_2.replace(":2,", ":3,")), id="a later format"),
        pytest.param(secret("{"), id="damaged"),
        pytest.param(secret('{"x":' + "[" * 100_000), id="deeply nested"),
    ],
)
def test_a_stamp_that_cannot_be_read_claims_nothing(body):
    assert claim_of(body) is None


def test_progress_of_format_1_is_read():
    expected = Progress(1, 100, {"namespaces.": Checkpoint(200, 7)}, {"uid/quota": Checkpoint(150, 5)})
    assert msgspec.json.decode(PROGRESS_1, type=Progress) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("plain-name", "plain-name"),
        ("", ""),
        ("two words", "two-words-a03f1d611645"),
        ("x" * 64, "x" * 50 + "-7ce100971f64"),
    ],
)
def test_a_name_that_no_label_can_hold_gets_a_fixed_stand_in(name, value):
    assert label_value(name) == value
