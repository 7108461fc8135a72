"""Writes explanations for a person to read."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from ostiary.tools.explaining.stories import Cause, PolicyStory
from ostiary.tools.terminal import coloured, indented, one_line

_MAX_EXPRESSION = 400


def as_text(stories: Sequence[PolicyStory], colour: bool) -> Iterator[str]:
    for resource, group in groupby(stories, key=lambda story: story.resource):
        yield one_line(resource.removeprefix("/"))
        for story in group:
            yield f"  {story.policy} ({story.phase})"
            for rule in story.rules:
                if not rule.aside:
                    yield f"    {f'rule {rule.rule}' if rule.rule else 'verdict'}: {coloured(rule.verdict, colour)}"
                    yield from (indented(line, 3) for cause in rule.causes for line in _lines(cause))
                    if rule.message:
                        yield f"      message: {one_line(rule.message)}"
            yield from (indented(diff, 2) for diff in story.diffs)
        yield ""


def _lines(cause: Cause) -> Iterator[str]:
    yield f"{cause.step}: {one_line(cause.text)}" + (f"  ({cause.place})" if cause.place else "")
    if expression := one_line(cause.expression):
        yield f"  | {expression[:_MAX_EXPRESSION]}{' ...' if len(expression) > _MAX_EXPRESSION else ''}"
    for clue in cause.clues:
        yield f"  {one_line(clue.text)}  =>  {one_line(clue.seen)}"
