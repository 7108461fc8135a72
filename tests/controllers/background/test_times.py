import pytest

from ostiary.controllers.triggers.progress import Checkpoint
from ostiary.controllers.watching.own_writes import OwnWrites
from ostiary.model.expiry import TTL_LABEL, expiry_of

DAY = 86400


def at(second):
    return f"1970-01-01T00:00:{second:02}Z"


@pytest.mark.parametrize(
    ("label", "expiry"),
    [
        ("10s", 15),
        ("1d12h", 5 + 1.5 * DAY),
        ("2w", 5 + 14 * DAY),
        ("1970-01-03", 2 * DAY),
        ("1970-01-02T000100Z", DAY + 60),
        ("1970-1-3", None),
        ("10ay", None),
        ("10", None),
        ("", None),
        ("999999999w", None),
    ],
)
def test_ttl_labels(label, expiry):
    assert expiry_of({"metadata": {"creationTimestamp": at(5), "labels": {TTL_LABEL: label}}}) == expiry


@pytest.mark.parametrize(
    ("created", "write", "version", "missed"),
    [
        pytest.param(5, {}, 50, (), id="before"),
        pytest.param(10, {}, 99, (), id="in the same second, before"),
        pytest.param(10, {}, 101, ("CREATE",), id="in the same second, after"),
        pytest.param(5, {"time": at(20)}, 101, ("UPDATE",), id="updated after"),
        pytest.param(15, {"time": at(20)}, 101, ("CREATE", "UPDATE"), id="both after"),
        pytest.param(5, {"time": at(20), "subresource": "status"}, 101, (), id="only its status"),
        pytest.param(5, {"time": at(20), "manager": "ostiary"}, 101, (), id="only by the controller"),
    ],
)
def test_what_happened_to_an_object_after_a_mark(created, write, version, missed):
    metadata = {"creationTimestamp": at(created), "resourceVersion": str(version), "managedFields": [write]}
    assert Checkpoint(10, 100).missed({"metadata": metadata}, OwnWrites().may_include) == missed


async def test_our_field_managers_name_counts_only_while_some_leader_was_writing():
    async def stored_at(second):
        entry = {"manager": "ostiary", "time": f"1970-01-01T00:00:{second:02}Z"}
        return {"metadata": {"managedFields": [entry]}}

    writes = OwnWrites(clock=lambda: 30)
    writes.idle_since(10)
    for second in (5, 20, 30):  # A write that changes nothing keeps its old time.
        await writes.make(None, lambda second=second: stored_at(second))
    assert [at for at in (10, 11, 19, 20, 40) if writes.may_include("ostiary", at)] == [10, 20, 40]
    assert writes.last_at == 30


@pytest.mark.parametrize("forged", ["1970-01-01T00:00:20Z", "2099-01-01T00:00:00Z"], ids=["past", "future"])
async def test_a_forged_time_on_an_object_that_we_write_does_not_make_our_name_count(forged):
    async def stored():
        return {"metadata": {"managedFields": [{"manager": "ostiary", "time": forged}]}}

    writes = OwnWrites(clock=lambda: 1000)
    writes.idle_since(10)
    await writes.make(None, stored)
    assert not writes.may_include("ostiary", 500)
    assert writes.last_at <= 1000
