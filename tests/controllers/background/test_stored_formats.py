"""These texts are in users' clusters, and every later version has to read them."""

import msgspec
import pytest

from ostiary.controllers.generate.labels import STAMP, Stamp, label_value, stamp_of
from ostiary.controllers.stored import Address
from ostiary.controllers.triggers.progress import Mark, Progress

STAMP_1 = (
    '{"format":1,"object":["","Secret","shop","pull"],"trigger":["","Namespace","","shop"],'
    '"source":["","Secret","default","pull"],"found":true}'
)
PROGRESS_1 = '{"format":1,"began":100,"resources":{"namespaces.":[200,7]},"rules":{"uid/quota":[150,5]}}'


def secret(name, stamp):
    metadata = {"name": name, "namespace": "shop", "annotations": {STAMP: stamp}}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}


def test_a_stamp_of_format_1_is_read():
    own, source = Address("", "Secret", "shop", "pull"), Address("", "Secret", "default", "pull")
    assert stamp_of(secret("pull", STAMP_1)) == Stamp(
        1, own, Address("", "Namespace", "", "shop"), source, True
    )


@pytest.mark.parametrize(
    ("name", "stamp"),
    [
        pytest.param("copy", STAMP_1, id="copied to another object"),
        pytest.param("pull", STAMP_1.replace(":1,", ":2,"), id="a later format"),
        pytest.param("pull", "{", id="damaged"),
    ],
)
def test_a_stamp_that_cannot_be_trusted_counts_for_nothing(name, stamp):
    assert stamp_of(secret(name, stamp)) is None


def test_progress_of_format_1_is_read():
    expected = Progress(1, 100, {"namespaces.": Mark(200, 7)}, {"uid/quota": Mark(150, 5)})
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
