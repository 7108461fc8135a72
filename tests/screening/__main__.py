"""Tries every case, and prints the faults, the counts and the share of the catalogue that is screened."""

import argparse
import random
import sys
from collections import Counter

import pytest

from tests.screening import cases
from tests.screening.cluster import screening_cluster
from tests.screening.coverage import coverage_of
from tests.screening.generated import generated_cases
from tests.screening.trial import run_trials

LEAST_WRITES, LEAST_COMPLIANT, LEAST_SCREENED = 20_000, 1 / 3, 0.8


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.screening", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the cases with this in their name")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--writes", type=int, default=48, help="perturbed writes for each case")
    parser.add_argument("--rounds", type=int, default=2, help="of generated rules, 100 in each")
    parser.add_argument("--show", type=int, default=2, help="faults to print for each case")
    return parser.parse_args()


def main():
    arguments = parse_arguments()

    def wanted(name):
        return not arguments.names or any(each in name for each in arguments.names)

    singles = cases.catalogue_cases(wanted)
    chosen = generated_cases(random.Random(arguments.seed), arguments.rounds) if wanted("generated/") else []
    chosen += cases.pss_cases() if wanted("sets/pss") else []
    chosen += cases.standard_cases() if wanted("sets/standard") else []
    chosen += cases.gatekeeper_cases() if wanted("gatekeeper/") else []
    chosen += [cases.crowd_case(random.Random(arguments.seed), singles)] if wanted("sets/crowd") else []
    chosen += [*singles, *cases.group_cases(random.Random(arguments.seed), singles, len(singles) // 10)]

    def progress(trial):
        print(f"{trial.case.name}: {trial.problem or _summary(trial.counts)}", file=sys.stderr, flush=True)
        for fault in trial.faults[:1]:
            print(fault, file=sys.stderr, flush=True)

    with screening_cluster() as cluster:
        trials = run_trials(cluster, chosen, arguments.seed, arguments.writes, progress=progress)
    for trial in trials:
        for fault in trial.faults[: arguments.show]:
            print(fault)
    counts = sum((trial.counts for trial in trials), Counter())
    faults = Counter(fault.problem for trial in trials for fault in trial.faults)
    print(f"\n{len(trials)} cases; the perturbed writes that reached admission:")
    for name, count in [*counts.most_common(), *faults.items(), ("faults", faults.total())]:
        print(f"{count:>8,} {name}")
    catalogue = {case.name for case in singles}
    share = _print_coverage([trial for trial in trials if trial.case.name in catalogue])
    enough = counts["writes"] >= LEAST_WRITES and share >= LEAST_SCREENED
    enough &= counts["compliant and matched"] >= counts["writes"] * LEAST_COMPLIANT
    if not (enough or arguments.names):
        print(f"Wanted: {LEAST_WRITES:,} writes, a third compliant, and {LEAST_SCREENED:.0%} screened.")
    return int(bool(faults) or not (enough or arguments.names))


def _summary(counts):
    parts = (f"{counts[name]} {name}" for name in ("writes", "compliant and matched", "passed by the screen"))
    return ", ".join(parts)


def _print_coverage(trials):
    coverage = coverage_of(trials)
    share = len(coverage.screened) / max(coverage.total, 1)
    print(
        f"\nOf {len(trials)} validating policies in the catalogue, {coverage.total} need no lookup, "
        f"and {len(coverage.screened)} of those ({share:.1%}) are screened. The rest:"
    )
    for reason, names in coverage.unscreened.items():
        print(f"{len(names):>8} {reason}\n{'':9}{' '.join(names)}")
    return share


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (pytest.skip.Exception, pytest.fail.Exception) as lacking:
        sys.exit(str(lacking))
