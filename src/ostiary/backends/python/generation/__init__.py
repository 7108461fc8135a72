"""Compiles each way to ask for new objects."""

from collections.abc import Iterable

from ostiary.backends.python.compiled import Produce
from ostiary.ir.expressions import Cel
from ostiary.ir.generation import Creator, ObjectTemplate


def compile_creators(creators: Iterable[Creator]) -> Produce:
    producers = list(map(_compile_creator, creators))
    return lambda scope: [creation for produce in producers for creation in produce(scope)]


def _compile_creator(creator: Creator) -> Produce:
    if isinstance(creator, Cel | ObjectTemplate):
        from ostiary.backends.python.generation.templates import compile_cel_creator

        return compile_cel_creator(creator)
    from ostiary.backends.python.generation.objects import compile_objects

    return compile_objects(creator)
