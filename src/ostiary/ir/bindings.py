"""What a rule computes before its effect: named values, and the conditions for going on."""

from typing import TypeAlias

from msgspec import Struct

from ostiary.ir.expressions import Cel, Constant, JmesPath
from ostiary.model.errors import Origin

Expression: TypeAlias = Constant | Cel | JmesPath


class Binding(Struct, frozen=True):
    """A name whose value is computed when first read. It sees only the bindings before it."""

    name: str
    value: Expression
    origin: Origin = Origin()


class Condition(Struct, frozen=True):
    """Must give true for a rule to go on. One that gives false outweighs another's error."""

    name: str
    test: Expression
    origin: Origin = Origin()
