import copy

import jsonpatch
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ostiary.model.patch import MissingPath, PatchError, apply_patch, diff
from ostiary.model.values import equal

KEYS = st.sampled_from(["name", "a", "b/c", "~0", "", "0"])
VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, "x", "y"]),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)


@settings(max_examples=300)
@given(VALUES, VALUES)
def test_a_diff_applied_by_another_library_gives_the_new_document(old, new):
    before, after = {"v": old}, {"v": new}
    untouched = copy.deepcopy(before)
    operations = diff(before, after)
    assert equal(jsonpatch.apply_patch(before, copy.deepcopy(operations)), after)
    assert equal(apply_patch(before, operations), after)
    assert equal(before, untouched)
    assert (operations == []) == equal(old, new)


def test_an_inserted_container_does_not_rewrite_its_neighbours():
    before = [{"name": "a", "image": "1"}, {"name": "b"}, {"name": "c"}]
    after = [{"name": "new"}, {"name": "a", "image": "2"}, {"name": "c"}, {"name": "last"}]
    assert diff(before, after) == [
        {"op": "add", "path": "/0", "value": {"name": "new"}},
        {"op": "replace", "path": "/1/image", "value": "2"},
        {"op": "remove", "path": "/2"},
        {"op": "add", "path": "/3", "value": {"name": "last"}},
    ]


@pytest.mark.parametrize(
    ("operation", "lenient_result"),
    [
        pytest.param(
            {"op": "add", "path": "/x/y/-", "value": 1}, {"l": [1, 2], "x": {"y": [1]}}, id="no parents"
        ),
        pytest.param({"op": "remove", "path": "/x/y"}, {"l": [1, 2]}, id="nothing to remove"),
        pytest.param({"op": "add", "path": "/l/-1", "value": 3}, {"l": [1, 2, 3]}, id="negative index"),
    ],
)
def test_only_the_lenient_form_allows(operation, lenient_result):
    assert apply_patch({"l": [1, 2]}, [operation], lenient=True) == lenient_result
    with pytest.raises(PatchError):
        apply_patch({"l": [1, 2]}, [operation])


@pytest.mark.parametrize(
    "operation",
    [
        {"op": "replace", "path": "/x", "value": 1},
        {"op": "add", "path": "/l/5", "value": 1},
        {"op": "add", "path": "/l/0/x", "value": 1},
        {"op": "test", "path": "/l/0", "value": True},
        {"op": "move", "from": "/l", "path": "/l/0"},
        {"op": "add", "path": "l", "value": 1},
        {"op": "append", "path": "/l"},
    ],
)
def test_an_operation_that_does_not_fit_is_an_error(operation):
    with pytest.raises(PatchError):
        apply_patch({"l": [1, 2]}, [operation], lenient=True)


@pytest.mark.parametrize("path", ["/x/y", "/l/2"])
def test_a_test_reads_an_absent_field_as_null_but_needs_its_parent_or_item(path):
    assert apply_patch({"l": [1, 2]}, [{"op": "test", "path": "/x", "value": None}]) == {"l": [1, 2]}
    with pytest.raises(MissingPath):
        apply_patch({"l": [1, 2]}, [{"op": "test", "path": path, "value": None}])


def test_counting_from_the_end_makes_no_parents():
    assert apply_patch({"l": [1, 2]}, [{"op": "remove", "path": "/l/-1"}], from_end=True) == {"l": [1]}
    with pytest.raises(MissingPath):
        apply_patch({}, [{"op": "add", "path": "/l/-1", "value": 1}], from_end=True)
