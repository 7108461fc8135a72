"""Tells which revisions every API server has had time to hear of."""

from collections.abc import Iterable


class Settling:
    """A revision settles when the first configuration that holds it does."""

    def __init__(self) -> None:
        self.digest: str | None = None  # of the configuration that is known to be in force
        self._configuration_due = 0.0
        self._due: dict[str, float] = {}

    def will_write(self, digest: str, revisions: Iterable[str]) -> None:
        """A revision that is replaced, and later comes back, starts anew."""
        self._due = {each: self._due[each] for each in revisions if each in self._due}
        if digest != self.digest:
            self.digest = None

    def in_force(self, digest: str, revisions: Iterable[str], due: float) -> None:
        """`due` is when this configuration settles, if it is new."""
        if digest != self.digest:
            self.digest, self._configuration_due = digest, due
        self._due = {each: self._due.get(each, self._configuration_due) for each in revisions}

    def settled(self, now: float) -> frozenset[str]:
        return frozenset(each for each, due in self._due.items() if due <= now)

    def next_due(self, now: float) -> float:
        return min((due for due in self._due.values() if due > now), default=float("inf"))
