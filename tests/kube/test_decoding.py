import orjson
import pytest

from ostiary.kube.decoding import decode, encode
from ostiary.kube.mirror import Mirror
from ostiary.model.errors import OstiaryError
from ostiary.model.nesting import allow_deep_objects


def test_an_object_that_was_cut_keeps_its_neighbours_and_cannot_be_written_back():
    text = rb'"[{\"]}\\"'
    deep = b"[" * 5000 + text + b"]" * 5000
    items = decode(b'[{"a":%b,"deep":%b,"b":%b},%b,1]' % (text, deep, text, deep))
    assert (items[0]["a"], items[0]["b"], items[2]) == ('[{"]}\\', '[{"]}\\', 1)
    with pytest.raises(TypeError, match="Recursion"):
        orjson.dumps(items[0])


@pytest.mark.parametrize("content", [b"<html>", b'{"a":"', b"[" * 5000], ids=len)
def test_what_is_not_json_is_still_refused(content):
    with pytest.raises(orjson.JSONDecodeError):
        decode(content)


def test_a_deep_object_is_read_and_written_whole_beside_one_that_is_cut():
    whole, too_deep = (b'{"a":' * depth + b"1" + b"}" * depth for depth in (900, 5000))
    items = decode(b'{"items":[%b,%b]}' % (whole, too_deep))["items"]
    allow_deep_objects()
    assert encode(items[0]) == whole
    with pytest.raises(OstiaryError, match="cannot be written"):
        encode(items[1])


def test_a_mirror_keeps_a_deep_object():
    text = b'{"metadata":{},"a":' * 300 + b"1" + b"}" * 300
    assert Mirror(None, None)._encode(decode(text)) == text
