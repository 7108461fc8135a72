"""What every loop over a list has, whether it judges, edits or generates."""

from msgspec import Struct

from ostiary.ir.bindings import Binding
from ostiary.ir.comparisons import Comparisons
from ostiary.ir.context import ContextEntry
from ostiary.ir.expressions import JmesPath
from ostiary.model.errors import Origin


class Iteration(Struct, frozen=True):
    """Visits each element that is not null and meets the preconditions. What is no list is one element."""

    items: JmesPath
    depth: int = 0  # how many loops enclose it
    bindings: tuple[Binding, ...] = ()
    preconditions: Comparisons = Comparisons()
    origin: Origin = Origin()

    @property
    def element_names(self) -> tuple[str, str]:
        """An inner loop hides the first name, and not the second."""
        return "element", f"element{self.depth}"

    @property
    def index_names(self) -> tuple[str, str]:
        return "elementIndex", f"elementIndex{self.depth}"

    @property
    def per_element_names(self) -> frozenset[str]:
        """The names of its context entries, and of the elements of this loop and those around it."""
        entries = (each.value.name for each in self.bindings if isinstance(each.value, ContextEntry))
        return frozenset(("element", *(f"element{level}" for level in range(self.depth + 1)), *entries))
