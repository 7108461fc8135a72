"""Counts the verdicts that were compared, and keeps a few examples of each difference."""

from collections import Counter
from collections.abc import Iterator

from ostiary.tools.adopting.concerns import Concern

_EXAMPLES = 3
_LONGEST_EXAMPLE = 400


class DifferenceTally:
    def __init__(self) -> None:
        self.reported = self.dry_runs = self.inconclusive = 0
        self.seen_to_object: set[str] = set()  # the policies that both engines found something against
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = {}

    def differ(self, concern: str, example: str) -> None:
        self._counts[concern] += 1
        if self._counts[concern] <= _EXAMPLES:
            self._examples.setdefault(concern, []).append(example[:_LONGEST_EXAMPLE])

    def summary(self) -> str:
        return (
            f"Compared {self.reported} reported results and {self.dry_runs} dry runs; "
            f"differences: {self._counts.total()}. Dry runs that ended for other reasons: {self.inconclusive}"
        )

    def concerns(self) -> Iterator[Concern]:
        for name, examples in sorted(self._examples.items()):
            yield from (Concern(name, each) for each in examples)
            if more := self._counts[name] - len(examples):
                yield Concern(name, f"and {more} more")
