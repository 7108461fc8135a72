"""A seeded sample of each area agrees with the real program, but for the documented differences."""

import pytest

from tests.differential.comparison import AREAS, documented_rows, run_area, same


@pytest.mark.parametrize("area", AREAS)
def test_every_difference_is_in_the_table(area):
    comparisons = run_area(area, seed=0, long=False)
    assert len({str(each.theirs) for each in comparisons}) > 1, "the program gave one answer to everything"
    rows = documented_rows()
    unexplained = [
        f"[{each.known}] {each}" for each in comparisons if each.differs and each.known not in rows
    ]
    assert not unexplained, f"{len(unexplained)} differences, among them:\n" + "\n".join(unexplained[:10])


def test_a_bool_is_not_a_number():
    assert same({"a": [1.0]}, {"a": [1]})
    assert not same({"a": [True]}, {"a": [1]})
