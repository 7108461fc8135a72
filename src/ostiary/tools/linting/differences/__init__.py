"""Names the policies with which Ostiary may allow what Kyverno denies, by their rows in docs/differences.md."""

from collections.abc import Iterator
from typing import TypeAlias

from ostiary.model.errors import Origin

# Rows of the table, each with the place that it is about.
Found: TypeAlias = Iterator[tuple[str, Origin]]
