"""Compiles an expression to a Program."""

from ostiary.lang.cel.environment import Environment
from ostiary.lang.program import Program


def compile_cel(source: str, environment: Environment, *, gives: tuple[str, ...] = ()) -> Program:
    """Compile, or raise SourceError.

    `gives` names the CEL types that the caller accepts, such as `("string", "null_type")`. An expression
    that evidently has another type is refused; the value of any other is for the caller to check.
    """
    raise NotImplementedError
