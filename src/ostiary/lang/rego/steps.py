"""A body as a row of tests and loops, and the Python that runs it."""

import ast
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ostiary.codegen import nodes

# CPython allows twenty nested blocks.
MAX_LOOPS = 18


class LoopStep(NamedTuple):
    names: tuple[str, ...]
    iterable: ast.expr


Step: TypeAlias = ast.expr | LoopStep  # A test assigns what it computes, with `:=`.


def loops_in(steps: Sequence[Step]) -> int:
    return sum(isinstance(step, LoopStep) for step in steps)


def for_each_solution(steps: Sequence[Step], action: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Run the action once for each way in which all the steps hold."""
    statements = list(action)
    tests: list[ast.expr] = []
    for step in reversed(steps):
        if not isinstance(step, LoopStep):
            tests.append(step)
            continue
        targets: list[ast.expr] = [nodes.store(name) for name in step.names]
        target = targets[0] if len(targets) == 1 else ast.Tuple(targets, ast.Store())
        statements, tests = [ast.For(target, step.iterable, _guarded(tests, statements), [])], []
    return _guarded(tests, statements)


def _guarded(last_first: list[ast.expr], statements: list[ast.stmt]) -> list[ast.stmt]:
    return [nodes.when(nodes.all_of(*reversed(last_first)), statements)] if last_first else statements
