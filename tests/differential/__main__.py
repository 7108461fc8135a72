"""Runs areas, prints the differences that no row explains, and counts the rest."""

import argparse
import sys
import time
from collections import Counter

import pytest

from tests.differential.comparison import AREAS, documented_rows, run_area


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"of {', '.join(AREAS)}; default: all")
    parser.add_argument("--long", action="store_true", help="many more cases than CI runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", type=int, default=10, help="differences to print for each area")
    arguments = parser.parse_args()
    if unknown := set(arguments.areas) - set(AREAS):
        parser.error(f"there is no area {', '.join(sorted(unknown))}")
    return arguments


def main():
    arguments = parse_arguments()
    compared, known = 0, Counter()
    for area in arguments.areas or AREAS:
        start = time.monotonic()
        comparisons = run_area(area, arguments.seed, arguments.long)
        differences = [each for each in comparisons if each.differs]
        unexplained = [each for each in differences if not each.known]
        for each in unexplained[: arguments.show]:
            print(each)
        counts = (
            f"{len(comparisons):,} compared, {len(differences):,} differ, {len(unexplained):,} unexplained"
        )
        print(f"{area}: {counts}, in {time.monotonic() - start:.0f} s", flush=True)
        compared += len(comparisons)
        known.update(each.known for each in differences)
    unexplained, rows = known.pop("", 0), documented_rows()
    for row, count in sorted(known.items()):
        print(f"  {row}: {count:,}{'' if row in rows else ', and docs/differences.md has no such row'}")
    print(f"{compared:,} compared, {known.total():,} known differences, {unexplained:,} unexplained")
    return int(bool(unexplained or known.keys() - rows))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (pytest.skip.Exception, pytest.fail.Exception) as lacking:
        sys.exit(str(lacking))
