"""The checks that are written in CEL or in Rego."""

from typing import TYPE_CHECKING

from ostiary.ir.expressions import Cel
from ostiary.ir.node import Node
from ostiary.model.errors import Origin

if TYPE_CHECKING:
    from ostiary.lang.rego.tree import Source


class Holds(Node, frozen=True):
    """An expression must give true."""

    test: Cel
    message: str = ""
    computed_message: Cel | None = None  # takes the place of `message` if it gives usable text
    one_line: bool = False  # only a short, single line is usable
    reason: str = ""  # a Kubernetes StatusReason
    error_fails: bool = False  # an error in the test is a failure, with the error as its message
    origin: Origin = Origin()


class Violations(Node, frozen=True, weakref=True):
    """The rule `violation` of the first Rego module must be empty. It reads the names `input` and `data`."""

    modules: tuple[str, ...]
    origin: Origin = Origin()

    @property
    def trees(self) -> "list[Source]":
        from ostiary.lang.rego.parser import parse

        return [parse(text) for text in self.modules]
